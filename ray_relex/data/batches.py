"""A piece of a file as batches of rows, with as many as possible in Arrow tables."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import batched
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ray_relex.data import files
from ray_relex.data.blocks import Piece
from ray_relex.data.formats import delimited, json_rows, parquet, plain_lines
from ray_relex.data.formats.raw import Raw, Remark
from ray_relex.data.records import MAX_TEXT_CHARACTERS
from ray_relex.data.schema import TABLE_ROWS
from ray_relex.data.texts import strings_of

BATCH_BYTES = 2**21
SMALL_FILE_BYTES = 2**14
_BATCH_ROWS = 16_384
_LF, _CR = b"\n\r"


class Batch(NamedTuple):
    """`plain` has some of the `size` places. `rows` gives what is at any place, as it was written."""

    size: int
    plain: list[plain_lines.Plain]
    rows: Callable[[int], Iterable[Raw | Remark]]


@dataclass
class Extent:
    """The bytes of a text file at which a piece's rows were found to begin and end, and the lines that it passed."""

    first: int | None = None
    end: int | None = None
    lines: int = 0


class _UnfinishedError(Exception):
    """A quoted cell runs on past the bytes at hand."""


def read_batches(piece: Piece, encoding: str, types: dict[str, pa.DataType], extent: Extent) -> Iterator[Batch]:
    """Also fills `types` and `extent`. A piece of a text file numbers its own first line 1."""
    file = piece.file
    if not piece.is_whole or piece.size > SMALL_FILE_BYTES:
        with files.named(file):
            if files.format_of(file) == "parquet":
                for number, table in parquet.batches(file, types, _BATCH_ROWS, piece.start, piece.stop):
                    yield _of_table(number, table)
                return
            if layout := files.layout_of(file, encoding):
                yield from _of_lines(piece, layout.header, extent)
                return
    for rows in batched(files.read_rows(file, types, encoding), TABLE_ROWS, strict=False):
        yield Batch(1, [], [rows].__getitem__)


def _of_table(number: int, table: pa.Table) -> Batch:
    rows = cache(table.to_pylist)
    return Batch(len(table), [(np.arange(len(table)), table)], lambda at: [Raw(f"row {number + at}", rows()[at])])


def _of_lines(piece: Piece, header: delimited.Header | None, extent: Extent) -> Iterator[Batch]:
    """The piece has the rows that start before its `stop`. Unless it is `aligned`, it takes a line to start a row."""
    file, position = piece.file, piece.start - (not piece.aligned)
    to_skip = int(not piece.aligned) if piece.start else header.lines if header else 0
    with file.filesystem.open_input_stream(file.path) if piece.is_whole else file.open() as stream:
        if position:
            stream.seek(position)
        content, more = b"", True
        while more:
            left = BATCH_BYTES if piece.stop is None else piece.stop - position - len(content) + SMALL_FILE_BYTES
            read = stream.read(max(min(BATCH_BYTES, left), len(content), len(codecs.BOM_UTF8)))
            content, more = content + read, bool(read)
            if not position and content.startswith(codecs.BOM_UTF8):
                content, position = content.removeprefix(codecs.BOM_UTF8), len(codecs.BOM_UTF8)
            edges = _line_edges(content, more)
            skipped = min(to_skip, len(edges) - 1)
            to_skip, edges = to_skip - skipped, edges[skipped:]
            extent.lines += 0 if piece.start else skipped
            if not to_skip and extent.first is None:
                extent.first = position + int(edges[0])
            ours = len(edges) - 1 if piece.stop is None else int(np.searchsorted(edges[:-1], piece.stop - position))
            batch = _Lines(content, edges, extent.lines + 1, more).batch(ours, header)
            yield batch
            extent.lines += batch.size
            content, position = content[edges[batch.size] :], position + int(edges[batch.size])
            if not to_skip and piece.stop is not None and position >= piece.stop:
                break
            if len(edges) == 1 and len(content) > 4 * files.MAX_ROW_CHARACTERS:
                raise files.overlong(extent.lines + 1, files.MAX_ROW_CHARACTERS)
    extent.end = position


def _line_edges(content: bytes, more: bool) -> np.ndarray:
    """Where each whole line starts, then where the last ends. With `more` to come, a last CR may be half a CRLF."""
    codes = np.frombuffer(content, np.uint8)
    ends = codes == _LF
    if _CR in content:
        ends[:-1] |= (codes[:-1] == _CR) & (codes[1:] != _LF)
    ends[-1:] |= not more
    return np.append(0, np.flatnonzero(ends) + 1)


class _Lines:
    def __init__(self, content: bytes, edges: np.ndarray, number: int, more: bool) -> None:
        self._content, self._edges, self._number, self._more = content, edges, number, more
        self._lines = strings_of(content, edges).view(pa.binary())

    def batch(self, count: int, header: delimited.Header | None) -> Batch:
        """The rows that start in the first `count` lines. Its size is the number of lines that they take."""
        plain = (np.diff(self._edges) <= MAX_TEXT_CHARACTERS) & self._decodable()
        plain[count:] = False
        if header is None:
            return Batch(count, list(plain_lines.of_json(self._lines, plain)), self._json)
        plain &= plain_lines.whole_rows(self._lines, header)
        others: dict[int, list[Raw | Remark]] = {}
        for at in np.flatnonzero(~plain[:count]).tolist():
            if at not in others:
                try:
                    rows, taken = delimited.read_row(self._from(at), header, self._number + at)
                except _UnfinishedError:
                    count, plain[at:] = at, False
                    break
                others |= {inside: [] for inside in range(at + 1, at + taken)} | {at: rows}
                count, plain[at : at + taken] = max(count, at + taken), False
        tables = list(plain_lines.of_delimited(self._lines, plain, header))
        return Batch(count, tables, partial(self._delimited, header, others))

    def _decodable(self) -> np.ndarray | bool:
        try:
            self._lines.cast(pa.string())
        except pa.ArrowInvalid:
            return np.array([line.decode(errors="ignore").encode() == line for line in self._lines.to_pylist()])
        return True

    def _json(self, at: int) -> Iterable[Raw | Remark]:
        return json_rows.to_native(json_rows.read_lines([next(self._from(at))], self._number + at))

    def _delimited(
        self, header: delimited.Header, others: dict[int, list[Raw | Remark]], at: int
    ) -> Iterable[Raw | Remark]:
        return others[at] if at in others else delimited.read_row(self._from(at), header, self._number + at)[0]

    def _from(self, first: int) -> Iterator[str]:
        for at in range(first, len(self._lines)):
            line = self._content[self._edges[at] : self._edges[at + 1]].decode(errors="surrogateescape")
            if len(line) > files.MAX_ROW_CHARACTERS:
                raise files.overlong(self._number + at, files.MAX_ROW_CHARACTERS)
            yield line
        if self._more:
            raise _UnfinishedError
