"""Documents as shards of sentences, a block of the input at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from ray_relex.config.settings import Extract
from ray_relex.data.blocks import ROW_BYTES, Block, Piece, lines_of, plan_blocks, size_of
from ray_relex.data.files import Layout, UnreadableError, format_of, named
from ray_relex.data.findings import Findings
from ray_relex.data.formats import json_rows, parquet
from ray_relex.data.formats.raw import Raw
from ray_relex.data.sharding import Mapper, Summary, Verdicts
from ray_relex.data.shards import cut, join_manifests, write_parts
from ray_relex.errors import InputError
from ray_relex.extraction.documents import MAX_DOCUMENT_CHARACTERS, Document, documents_of, sentence_tables
from ray_relex.storage import Location

_LONGEST_LINE = 6 * MAX_DOCUMENT_CHARACTERS  # An escape takes six bytes.


class _Task(NamedTuple):
    root: Location
    block: Block
    first_line: int = 1


@dataclass(frozen=True)
class DocumentWork:
    folder: Location
    settings: Extract
    own_spans: bool
    shard_rows: int
    encoding: str = "utf-8"

    def read(self, tasks: Sequence[_Task], number: int, tell: Callable[[int], None] | None = None) -> Summary:
        """A fault is part of the summary, so that the driver reports the first."""
        counts, findings = Counter[str](), Findings()

        def tables() -> Iterator[pa.Table]:
            for table in sentence_tables(self._documents(tasks[number], findings), self.settings, counts):
                if tell:
                    tell(counts["sentences"])
                if len(table):
                    yield table

        try:
            manifest = write_parts(cut(tables(), self.shard_rows, grow=not number), self.folder, f"{number:06}")
        except UnreadableError:
            raise
        except InputError as error:
            return {"error": str(error)}
        return manifest | {"error": None, "counts": counts, "findings": findings.as_json()}

    def _documents(self, task: _Task, findings: Findings) -> Iterator[Document]:
        for piece in task.block:
            rows = None if piece.is_whole else _rows(piece, task.first_line)
            column = self.settings.text_column
            yield from documents_of(task.root, piece.file, column, self.own_spans, self.encoding, findings, rows)


def shard_documents(
    inputs: Sequence[tuple[Location, Sequence[Location]]], work: DocumentWork, run: Mapper, tell: Callable[[int], None]
) -> Summary:
    """`inputs` are files, after the root that names them. Returns the shards' manifest, with `counts`.

    A document without an id is named by its line, so the lines of a file's parts are counted first.
    """
    tasks = [_Task(root, block) for root, files in inputs for block in plan_blocks(files, work.encoding, _is_divisible)]
    sizes = [1 + size_of(task.block) // ROW_BYTES for task in tasks]
    pieces = [task.block[0] for task in tasks]
    if counted := [at for at, piece in enumerate(pieces) if not piece.last and format_of(piece.file) != "parquet"]:
        lines = run("lines", None, partial(_count, [pieces[at] for at in counted]), [sizes[at] for at in counted])
        for at, summary in zip(counted, lines, strict=True):
            tasks[at + 1] = tasks[at + 1]._replace(first_line=tasks[at].first_line + summary["lines"])
    read = partial(work.read, tasks)
    summaries = [read(0, tell)] if len(tasks) == 1 else run("blocks", None, read, sizes)
    verdicts, counts = Verdicts(), Counter[str]()
    for piece, summary in zip(pieces, summaries, strict=True):
        if summary["error"]:
            raise InputError(summary["error"])
        verdicts.add(piece, Findings.from_json(summary["findings"]))
        counts.update(summary["counts"])
    verdicts.overall.warn()
    return join_manifests(summaries) | {"counts": counts}


def _is_divisible(file: Location, layout: Layout) -> bool:
    return layout.header is None and format_of(file) in ("json", "jsonl")


def _count(pieces: Sequence[Piece], item: int) -> Summary:
    with named(pieces[item].file):
        return {"lines": sum(1 for _ in lines_of(pieces[item], _LONGEST_LINE))}


def _rows(piece: Piece, first_line: int) -> Iterator[Raw]:
    with named(piece.file):
        if format_of(piece.file) == "parquet":
            yield from parquet.read(piece.file, {}, piece.start, piece.stop)
        else:
            yield from json_rows.read_lines(lines_of(piece, _LONGEST_LINE), first_line)
