"""CSV and TSV, with a header row."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

import pyarrow as pa

from ray_relex.data.columns import Columns
from ray_relex.data.formats.raw import Raw, Remark
from ray_relex.data.records import check_utf8
from ray_relex.data.schema import to_json, to_records
from ray_relex.errors import InputError

HEADER_WITHIN = 20
_JOINED = "rows are joined from several lines by quotation marks; if those are stray, remove or double them"
# A spreadsheet would run such a cell as a formula. Writing adds an apostrophe; reading removes it.
_FORMULA = re.compile(r"'*(?![+-]\d+(\.\d+)?\Z)[=+\-@\t\r]")


class Header(NamedTuple):
    """`lines` counts the header and any above it. In a `spaced` file, a space follows each delimiter."""

    lines: int
    written: str
    delimiter: str
    spaced: bool
    names: list[str]


def read(lines: Iterator[str], columns: Columns) -> Iterator[Raw | Remark]:
    top = list(islice(lines, HEADER_WITHIN))
    header = find_header(top, columns)
    number = header.lines + 1
    for cells, taken in _rows(chain(top[header.lines :], lines), header):
        yield from _named(cells, taken, header, number)
        number += len(taken)


def read_row(lines: Iterator[str], header: Header, number: int) -> tuple[list[Raw | Remark], int]:
    """What the row that starts at line `number` gives, and how many lines it takes."""
    cells, taken = next(_rows(lines, header))
    return list(_named(cells, taken, header, number)), len(taken)


def header_names(cells: Sequence[str], columns: Columns, place: str) -> list[str] | None:
    """The columns that these cells name, if the key is one of them."""
    names = columns.names([_unescape(cell.strip()) for cell in cells])
    if columns.key not in names:
        return None
    if repeated := sorted({name for name in names if name and names.count(name) > 1}):
        raise InputError(f"{place} names the column {repeated[0]!r} twice; keep one")
    return names


def named_cells(names: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    return {
        name or f"column_{index}": _unescape(cell)
        for index, (name, cell) in enumerate(zip(names, chain(cells, repeat("")), strict=False), 1)
        if name or cell.strip()
    }


def write(tables: Iterable[pa.Table], stream: pa.NativeFile, delimiter: str) -> None:
    for index, table in enumerate(tables):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=delimiter)
        if index == 0:
            writer.writerow(map(_cell, table.column_names))
        writer.writerows(map(_cell, record.values()) for record in to_records(table))
        stream.write(text.getvalue().encode())


def find_header(top: list[str], columns: Columns) -> Header:
    """The first line that names the key column, and the delimiter under which it does."""
    csv.field_size_limit(max(csv.field_size_limit(), columns.longest_cell))
    for number, line in enumerate(top, 1):
        for delimiter in ",\t;|":
            cells = next(csv.reader([line[:65536]], delimiter=delimiter, skipinitialspace=True), [])
            names = header_names(cells, columns, f"line {number}")
            if names and (len(names) > 1 or not re.search("[,\t;|]", line)):
                spaced = len(names) > 1 and line.count(f"{delimiter} ") >= len(names) - 1
                return Header(number, line.rstrip("\r\n"), delimiter, spaced, names)
    first = next(line.strip() for line in top if line.strip())
    check_utf8({"the header": first})
    raise InputError(f"the column {columns.key} is missing (the file begins {first[:80]!r}); {columns.advice}")


def _named(cells: list[str] | None, taken: list[str], header: Header, number: int) -> Iterator[Raw | Remark]:
    names, delimiter = header.names, header.delimiter
    place, written = f"line {number}", "".join(taken).rstrip("\r\n")
    if cells is None:
        yield Raw(place, written, 'a quoted cell is unclosed or too long; double each " inside quotes')
    elif any(cell.strip() for cell in cells[len(names) :]):
        yield Raw(place, written, f"{len(cells)} cells under {len(names)} columns; quote cells that hold {delimiter!r}")
    elif any(cell.strip() for cell in cells) and written != header.written:
        if len(taken) > 1 and (delimiter == "\t" or all(line.count(delimiter) >= len(names) - 1 for line in taken)):
            yield Remark(_JOINED, place)
        yield Raw(place, named_cells(names, cells))


def _rows(lines: Iterator[str], header: Header) -> Iterator[tuple[list[str] | None, list[str]]]:
    """Each row's cells and lines. Broken quoting costs one line, never the next ones."""
    parse = partial(csv.reader, delimiter=header.delimiter, strict=True)
    returned: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while (line := returned.popleft() if returned else next(lines, None)) is not None:
            taken.append(line)
            yield line

    while True:
        cells: list[str] | None
        try:
            cells = next(parse(feed(), skipinitialspace=header.spaced))
        except StopIteration:
            return
        except csv.Error:
            returned.extendleft(reversed(taken[1:]))
            del taken[1:]
            # Most programs write TSV without quoting, so there a quotation mark is just text.
            cells = taken[0].rstrip("\r\n").split("\t") if header.delimiter == "\t" else None
        if cells and header.delimiter != "\t" and f'{header.delimiter} "' in taken[0]:
            # A quoted cell with a space before it was typed so, whatever the header shows.
            with suppress(csv.Error):
                cells = next(parse(taken, skipinitialspace=True)) if any(c.startswith(' "') for c in cells) else cells
        yield cells, taken.copy()
        taken.clear()


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return to_json(value)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
