"""Lines of JSON or CSV that Arrow reads exactly as Python does. A pattern admits them, and Arrow parses only those."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json

from ray_relex.data.formats.delimited import Header
from ray_relex.data.formats.json_rows import dialect_of

Plain = tuple[np.ndarray, pa.Table]
"""The places of some lines, and their columns as written."""

_SHAPES = 8
_MOST_COLUMNS = 100
_END = r"\r?\n?$"
_HEX = "[0-9a-fA-F]"
# A surrogate is admitted only as half of a pair.
_CODE = rf"[0-9a-cA-CefEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_STRING = rf'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u(?:{_CODE}))*"'
_WHOLE = "(?:0|[1-9][0-9]{0,14})"
_VALUES: dict[type, tuple[pa.DataType, str]] = {
    type(None): (pa.null(), "null"),
    str: (pa.string(), _STRING),
    bool: (pa.bool_(), "true|false"),
    int: (pa.int64(), f"-?{_WHOLE}"),
    float: (pa.float64(), rf"-?{_WHOLE}\.[0-9]{{1,20}}(?:e-[0-9]{{1,2}})?"),
}


def of_json(lines: pa.Array, open_lines: np.ndarray) -> Iterator[Plain]:
    """Of the `open_lines`, those that have the keys and the types of one of the first few."""
    left = np.flatnonzero(open_lines)
    for _ in range(_SHAPES):
        if not len(left):
            return
        fits = np.zeros(len(left), bool)
        if shape := _shape(lines[left[0]].as_py()):
            fields = " *, *".join(rf'"\Q{name}\E" *: *(?:null|{value})' for name, (_, value) in shape.items())
            fits = _matching(lines.take(left), rf"^\{{ *{fields} *\}} *{_END}")
        if shape and fits.any():
            content = _content(lines.take(left[fits]))
            schema = pa.schema({name: kind for name, (kind, _) in shape.items()})
            reading = pyarrow.json.ReadOptions(use_threads=False, block_size=content.size + 1)
            yield (
                left[fits],
                pyarrow.json.read_json(pa.BufferReader(content), reading, pyarrow.json.ParseOptions(schema)),
            )
        fits[0] = True
        left = left[~fits]


def whole_rows(lines: pa.Array, header: Header) -> np.ndarray:
    """The lines that, if a row begins there, are all of it, with no apostrophe or spaced quote opening a cell."""
    if header.spaced or not all(header.names) or len(header.names) > _MOST_COLUMNS:
        return np.zeros(len(lines), bool)
    delimiter = f"\\x{ord(header.delimiter):02x}"
    bare = rf"""(?:(?:[^"' {delimiter}\r\n\xef]|\xef[^\xbb]| +[^" {delimiter}\r\n])[^{delimiter}\r\n]*)?"""
    cell = rf"""(?:{bare}|"(?:(?:[^"'\r\n]|"")(?:[^"\r\n]|"")*)?")"""
    return _matching(lines, f"^{delimiter.join([cell] * len(header.names))}{_END}")


def of_delimited(lines: pa.Array, chosen: np.ndarray, header: Header) -> Iterator[Plain]:
    """`chosen` marks lines that are whole rows."""
    if chosen.any():
        content = _content(lines.filter(chosen))
        reading = pyarrow.csv.ReadOptions(use_threads=False, block_size=content.size + 1, column_names=header.names)
        parsing = pyarrow.csv.ParseOptions(delimiter=header.delimiter, ignore_empty_lines=False)
        as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(header.names, pa.string()))
        yield np.flatnonzero(chosen), pyarrow.csv.read_csv(pa.BufferReader(content), reading, parsing, as_text)


def _shape(line: bytes) -> dict[str, tuple[pa.DataType, str]] | None:
    try:
        row: Any = json.loads(line.decode())
    except ValueError, RecursionError:
        return None
    if not isinstance(row, dict) or len(row) > _MOST_COLUMNS or dialect_of(row | {"text": ""}):
        return None
    is_flat = all(re.fullmatch(r"[\w .:-]+", name, re.ASCII) and type(value) in _VALUES for name, value in row.items())
    return {name: _VALUES[type(value)] for name, value in row.items()} if is_flat else None


def _matching(lines: pa.Array, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(lines, pattern))


def _content(lines: pa.Array) -> pa.Buffer:
    """The bytes of lines that were just taken from an array, so lie side by side."""
    return lines.buffers()[2].slice(0, pc.sum(pc.binary_length(lines)).as_py())
