"""Cutting an input into blocks that can be read side by side. Only the files' sizes and first bytes are read."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ray_relex.data.files import format_of, is_compressed, layout_of, named
from ray_relex.data.formats import parquet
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


def plan_blocks(files: Iterable[Location], encoding: str = "utf-8", split: bool = True) -> list[Block]:
    """In the order of the rows. Without `split`, every file stays whole."""
    blocks: list[Block] = []
    group: list[Piece] = []
    for piece in map(Piece.whole, files):
        parts = list(_parts(piece, encoding)) if split and piece.size > BLOCK_BYTES else []
        if group and (parts or len(group) == _MOST_FILES or size_of([*group, piece]) > BLOCK_BYTES):
            blocks.append(group)
            group = []
        blocks += [[part] for part in parts]
        group += [] if parts else [piece]
    return [*blocks, group] if group else blocks


def size_of(block: Block) -> int:
    return sum(piece.size for piece in block)


def _parts(piece: Piece, encoding: str) -> Iterator[Piece]:
    file = piece.file
    with named(file):
        if format_of(file) == "parquet":
            sizes, start = parquet.group_sizes(file), 0
            for stop in range(1, len(sizes) + 1):
                if (size := ROW_BYTES * sum(sizes[start:stop])) >= BLOCK_BYTES or stop == len(sizes):
                    yield Piece(file, size, start, stop, last=stop == len(sizes))
                    start = stop
        elif not is_compressed(file) and layout_of(file, encoding):
            count = -(-piece.size // BLOCK_BYTES)
            for start, stop in pairwise(piece.size * at // count for at in range(count + 1)):
                yield Piece(file, stop - start, start, stop, aligned=not start, last=stop == piece.size)
