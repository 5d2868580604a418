"""CSV and TSV, with a header row."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from ray_relex.data.columns import Columns
from ray_relex.data.formats.raw import Raw
from ray_relex.data.schema import to_json, to_records
from ray_relex.errors import InputError

_HEADER_WITHIN = 20
# A spreadsheet would run such a cell as a formula. Writing adds an apostrophe; reading removes it.
_FORMULA = re.compile(r"'*(?![+-]\d+(\.\d+)?\Z)[=+\-@\t\r]")


def read(lines: Iterator[str], columns: Columns) -> Iterator[Raw]:
    top = list(islice(lines, _HEADER_WITHIN))
    at, delimiter, names = _header(top, columns)
    csv.field_size_limit(max(csv.field_size_limit(), columns.longest_cell))
    for number, cells, written in _rows(chain(top[at + 1 :], lines), delimiter, at + 2):
        place = f"line {number}"
        if cells is None:
            yield Raw(place, written, 'a quoted cell is unclosed or too long; double each " inside quotes')
        elif any(cell.strip() for cell in cells[len(names) :]):
            problem = f"{len(cells)} cells under {len(names)} columns; quote cells that hold {delimiter!r}"
            yield Raw(place, written, problem)
        elif any(cell.strip() for cell in cells) and written != top[at].rstrip("\r\n"):
            cells += [""] * (len(names) - len(cells))
            values = {
                name or f"column_{index}": _unescape(cell)
                for index, (name, cell) in enumerate(zip(names, cells, strict=False), 1)
                if name or cell.strip()
            }
            yield Raw(place, values)


def write(tables: Iterable[pa.Table], stream: pa.NativeFile, delimiter: str) -> None:
    for index, table in enumerate(tables):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=delimiter)
        if index == 0:
            writer.writerow(map(_cell, table.column_names))
        writer.writerows(map(_cell, record.values()) for record in to_records(table))
        stream.write(text.getvalue().encode())


def _header(top: list[str], columns: Columns) -> tuple[int, str, list[str]]:
    """The first line that names the key column, and the delimiter under which it does."""
    for at, line in enumerate(top):
        for delimiter in ",\t;|":
            cells = next(csv.reader([line[:65536]], delimiter=delimiter, skipinitialspace=True), [])
            names = columns.names([_unescape(cell.strip()) for cell in cells])
            if columns.key in names and (len(names) > 1 or not re.search("[,\t;|]", line)):
                if repeated := sorted({name for name in names if name and names.count(name) > 1}):
                    raise InputError(f"line {at + 1} names the column {repeated[0]!r} twice; keep one")
                return at, delimiter, names
    first = next(line.strip() for line in top if line.strip())
    raise InputError(f"the column {columns.key} is missing (the file begins {first[:80]!r}); {columns.advice}")


def _rows(lines: Iterator[str], delimiter: str, number: int) -> Iterator[tuple[int, list[str] | None, str]]:
    """Each row's first line number, cells and text. Broken quoting costs one line, never the next ones."""
    returned: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while (line := returned.popleft() if returned else next(lines, None)) is not None:
            taken.append(line)
            yield line

    while True:
        cells: list[str] | None
        try:
            cells = next(csv.reader(feed(), delimiter=delimiter, strict=True))
        except StopIteration:
            return
        except csv.Error:
            returned.extendleft(reversed(taken[1:]))
            del taken[1:]
            # Most programs write TSV without quoting, so there a quotation mark is just text.
            cells = taken[0].rstrip("\r\n").split("\t") if delimiter == "\t" else None
        yield number, cells, "".join(taken).rstrip("\r\n")
        number += len(taken)
        taken.clear()


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return to_json(value)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
