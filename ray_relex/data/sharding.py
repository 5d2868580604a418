"""The driver's part in reading an input: it hands out blocks, and puts their summaries together in order."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from ray_relex.data.block_work import BlockWork
from ray_relex.data.blocks import BLOCK_BYTES, ROW_BYTES, Block, Piece, plan_blocks, size_of
from ray_relex.data.checks import Screened
from ray_relex.data.findings import Findings
from ray_relex.data.ids import HASH_RANGES, renumber
from ray_relex.data.reading import conclude
from ray_relex.data.rejects import Rejects
from ray_relex.data.shards import join_manifests
from ray_relex.errors import InputError
from ray_relex.storage import Location

Summary = dict[str, Any]
Mapper = Callable[[str, Any, Callable[[int], Summary], Sequence[int]], list[Summary]]
"""Given a step's name, what else tells it from others, its work and each item's rows, returns each item's summary."""

IDS_AT_ONCE = 2**19


class Verdicts:
    """Adds up the findings of blocks, in order, and judges each file that was read in parts."""

    def __init__(self) -> None:
        self.overall, self._in_file = Findings(), Findings()

    def add(self, piece: Piece, findings: Findings) -> None:
        self.overall.update(findings)
        if not piece.is_whole:
            self._in_file = self._in_file if piece.start else Findings()
            self._in_file.update(findings)
            self._in_file.judge_offsets(finished=piece.last)


def shard_input(
    files: Sequence[Location], work: BlockWork, rejects: Rejects | None, run: Mapper, tell: Callable[[int], None]
) -> Summary:
    """Returns the shards' manifest. The rows, the errors and the rejects are those of reading the files in order."""
    verdicts, lines, groups = Verdicts(), 0, []
    for block, summary in _summaries(files, work, run, tell):
        piece = block[0]
        lines = lines if piece.start else 0
        moved = partial(_moved, str(piece.file), lines)
        if rejects:
            rejects.replay(work.rejects_of(summary["name"]), summary["rejected"], summary["accepted"], moved)
        if summary["error"]:
            raise InputError(moved(summary["error"]))
        verdicts.add(piece, Findings.from_json(summary["findings"], moved))
        lines += summary["lines"]
        groups += summary["groups"]
    conclude(files, verdicts.overall, bool(groups or (rejects and rejects.count)), labelled="relation" not in work.drop)
    _number_copies([group for group in groups if group["derived"]], work, run)
    return join_manifests(groups)


def _summaries(
    files: Sequence[Location], work: BlockWork, run: Mapper, tell: Callable[[int], None]
) -> Iterator[tuple[Block, Summary]]:
    """A small first block is read alone, so that a wholly wrong input is refused at once.

    A quoted cell may hold line ends, so a block may have begun inside a row. That shows when the block before it has
    ended elsewhere, and it is then read again from there.
    """
    in_parallel = all(isinstance(check, Screened) for check in work.checks)
    blocks = plan_blocks(files, work.encoding) if in_parallel else [[Piece.whole(file) for file in files]]
    if len(blocks) == 1:
        yield blocks[0], work.read(0, blocks[0], tell)
        return
    done: dict[int, Summary] = {}

    def read(numbers: Sequence[int]) -> None:
        chosen = [(number, blocks[number]) for number in numbers]
        key = [
            (number, block[0].start, block[0].stop, [str(piece.file) for piece in block]) for number, block in chosen
        ]
        sizes = [1 + size_of(block) // ROW_BYTES for _, block in chosen]
        done.update(zip(numbers, run("blocks", key, partial(_read, work, chosen), sizes), strict=True))

    def is_astray(number: int) -> bool:
        end = done[number - 1]["end"] if blocks[number][0].start else None
        return end is not None and done[number]["first"] != end

    for number in range(len(blocks)):
        if number not in done:
            read([0] if not number and size_of(blocks[0]) <= 2 * BLOCK_BYTES else range(number, len(blocks)))
        if is_astray(number):
            astray = list(filter(is_astray, range(number, len(blocks))))
            for later in astray:
                blocks[later] = [blocks[later][0]._replace(start=done[later - 1]["end"], aligned=True)]
            read(astray)
        yield blocks[number], done[number]


def _read(work: BlockWork, blocks: Sequence[tuple[int, Block]], item: int) -> Summary:
    return work.read(*blocks[item])


def _moved(file: str, lines: int, text: str) -> str:
    """A place, or a message that starts with one, in a block that has `lines` of its file before it."""
    return re.sub(rf"^((?:{re.escape(file)}[,:] )?line )(\d+)", lambda at: f"{at[1]}{int(at[2]) + lines}", text)


def _number_copies(groups: Sequence[Summary], work: BlockWork, run: Mapper) -> None:
    if len(groups) < 2:
        return
    rows, names = sum(group["derived"] for group in groups), [group["name"] for group in groups]
    count = min(HASH_RANGES, -(-rows // IDS_AT_ONCE))
    outs = [work.ids_of(f"copies-{bucket}") for bucket in range(count)]
    found = run("copies", names, partial(_renumber, list(map(work.ids_of, names)), outs), [rows // count] * count)
    if changed := sorted({number for bucket in found for number in bucket["groups"]}):
        chosen = [(groups[number], number) for number in changed]
        run("ids", names, partial(_mend, work, chosen, outs), [group["rows"] for group, _ in chosen])


def _renumber(saved: Sequence[Location], outs: Sequence[Location], bucket: int) -> Summary:
    ranges = range(HASH_RANGES * bucket // len(outs), HASH_RANGES * (bucket + 1) // len(outs))
    return {"groups": renumber(saved, ranges, outs[bucket])}


def _mend(work: BlockWork, groups: Sequence[tuple[Summary, int]], outs: Sequence[Location], item: int) -> Summary:
    return work.mend_ids(*groups[item], outs)
