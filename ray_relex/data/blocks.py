"""Cutting an input into blocks that can be read side by side. Only the files' sizes and first bytes are read."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ray_relex.data.files import Layout, format_of, is_compressed, layout_of, named
from ray_relex.data.formats import parquet
from ray_relex.errors import InputError
from ray_relex.storage import Location

BLOCK_BYTES = 2**23
ROW_BYTES = 128
_PACKING = 4
_MOST_FILES = 256


class Piece(NamedTuple):
    """A file, or its bytes or Parquet row groups from `start` to `stop`. `size` is about that of its rows as text.

    It is `aligned` where a row is known to begin at `start`, and `last` where it ends the file.
    """

    file: Location
    size: int
    start: int = 0
    stop: int | None = None
    aligned: bool = True
    last: bool = True

    @classmethod
    def whole(cls, file: Location) -> Piece:
        with named(file):
            packed = is_compressed(file) or format_of(file) == "parquet"
        return cls(file, (file.info().size or 0) * (_PACKING if packed else 1))

    @property
    def is_whole(self) -> bool:
        return self.stop is None


Block = Sequence[Piece]
"""Some whole files, or one part of a file."""
Divisible = Callable[[Location, Layout], bool]


def plan_blocks(files: Iterable[Location], encoding: str = "utf-8", divisible: Divisible | None = None) -> list[Block]:
    """In the order of the rows. Large Parquet files are cut, and so are text files that are `divisible`, or all."""
    blocks: list[Block] = []
    group: list[Piece] = []
    for piece in map(Piece.whole, files):
        parts = list(_parts(piece, encoding, divisible)) if piece.size > BLOCK_BYTES else []
        if group and (parts or len(group) == _MOST_FILES or size_of([*group, piece]) > BLOCK_BYTES):
            blocks.append(group)
            group = []
        blocks += [[part] for part in parts]
        group += [] if parts else [piece]
    return [*blocks, group] if group else blocks


def size_of(block: Block) -> int:
    return sum(piece.size for piece in block)


def lines_of(piece: Piece, longest: int) -> Iterator[str]:
    """The lines of a UTF-8 file that start in this part of it."""
    with piece.file.open() as stream:
        position = stream.seek(max(0, piece.start - 1))
        text = io.TextIOWrapper(io.BufferedReader(stream), "latin-1", newline="")  # One character for each byte.
        while position < (piece.stop or 0) and (line := text.readline(longest + 1)):
            if len(line) > longest:
                raise InputError(f"the line at byte {position:,} is over {longest:,} bytes long; write one row a line")
            if position >= piece.start:
                yield line.encode("latin-1").decode(errors="surrogateescape")
            position += len(line)


def _parts(piece: Piece, encoding: str, divisible: Divisible | None) -> Iterator[Piece]:
    file = piece.file
    with named(file):
        if format_of(file) == "parquet":
            sizes, start = parquet.group_sizes(file), 0
            for stop in range(1, len(sizes) + 1):
                if (size := ROW_BYTES * sum(sizes[start:stop])) >= BLOCK_BYTES or stop == len(sizes):
                    yield Piece(file, size, start, stop, last=stop == len(sizes))
                    start = stop
        elif not is_compressed(file) and (layout := layout_of(file, encoding)):
            if divisible and not divisible(file, layout):
                return
            count = -(-piece.size // BLOCK_BYTES)
            for start, stop in pairwise(piece.size * at // count for at in range(count + 1)):
                yield Piece(file, stop - start, start, stop, aligned=not start, last=stop == piece.size)
