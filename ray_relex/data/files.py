"""Finding the input files and recognising their formats."""

import codecs
import io
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa

from ray_relex.data.columns import RECORDS, Columns
from ray_relex.data.findings import Findings
from ray_relex.data.formats import brat, delimited, gids, json_rows, parquet, semeval, workbook
from ray_relex.data.formats.raw import Raw, Remark, placed
from ray_relex.data.records import HOW_TO_DECODE
from ray_relex.errors import InputError
from ray_relex.storage import Location

log = logging.getLogger(__name__)

MAX_ROW_CHARACTERS = 10_000_000
_TOP_CHARACTERS = 2**18
_UTF8 = "utf-8-sig"
_WORKBOOKS = ("xlsx", "xlsm", "xls", "ods")
_ENDING = re.compile(
    rf"\.(parquet|pq|jsonl|ndjson|json|csv|tsv|txt|ann|{'|'.join(_WORKBOOKS)})(\.(gz|bz2|zst|lz4))?$", re.IGNORECASE
)
_SIGNATURES = {b"PAR1": "parquet", b"PK\3\4": "xlsx"}
# Hidden files, Excel's locks, and the bookkeeping of Spark, Delta Lake, Hadoop, macOS and Python.
_NOT_DATA = re.compile(
    r"\.|~\$|(_SUCCESS|_temporary|_logs|_delta_log|_(common_|spark_)?metadata|_(started|committed)_\w+|__MACOSX"
    r"|__pycache__)$"
)


class UnreadableError(InputError):
    """The file could not be fetched or unpacked, which another try may mend."""


class Layout(NamedTuple):
    """A UTF-8 file of records that is read line by line. Without a `header`, it is JSON Lines."""

    header: delimited.Header | None


def ending(file: Location) -> str | None:
    """The part of the name that tells the format, without any compression."""
    match = _ENDING.search(file.name)
    return match[1].lower() if match else None


def format_of(file: Location) -> str | None:
    """As `ending`, in one spelling. A file without one, as a link's target often is, may start with a signature."""
    if found := ending(file):
        return "xlsx" if found in _WORKBOOKS else {"pq": "parquet", "ndjson": "jsonl"}.get(found, found)
    with file.filesystem.open_input_stream(file.path) as stream:
        return _SIGNATURES.get(stream.read(4))


def is_compressed(file: Location) -> bool:
    return file.name.endswith((".gz", ".bz2", ".zst", ".lz4"))


def layout_of(file: Location, encoding: str) -> Layout | None:
    """None for a file that only `read_rows` reads, or whose first lines do not tell."""
    if format_of(file) in ("parquet", "xlsx", "ann"):
        return None
    with _open(file, encoding) as text:
        if text.encoding != _UTF8:
            return None
        top = list(islice(io.StringIO(text.read(_TOP_CHARACTERS), newline=""), delimited.HEADER_WITHIN + 1))[:-1]
    first = next((line.strip() for line in top if line.strip()), "")
    if not first or "\0" in first or semeval.SENTENCE.fullmatch(first) or gids.ROW.fullmatch(first):
        return None
    if _is_json_lines(file, first):
        return Layout(None)
    with suppress(InputError):
        return None if _is_json_document(file, first) else Layout(delimited.find_header(top, RECORDS))
    return None


def overlong(number: int, longest: int) -> InputError:
    return InputError(f"line {number} is over {longest:,} characters long; write one short row a line")


def list_files(source: Location, wanted: Callable[[Location], object] = ending) -> list[Location]:
    """The file itself, or the data files under a folder in the order of their names."""
    if not source.exists():
        raise InputError(f"{source} does not exist; check the path")
    if not source.is_folder():
        return [source]
    found: list[Location] = []
    skipped: list[Location] = []
    for file in _walk(source):
        (found if wanted(file) and not _NOT_DATA.match(file.name) else skipped).append(file)
    if not found:
        raise InputError(f"{source} holds no .jsonl, .json, .csv, .tsv, .txt, .xlsx or .parquet file; add the data")
    if names := [file.name for file in skipped if not file.name.endswith(".conf")]:
        log.warning(f"Not read, being hidden or having no data file's ending: {len(names)} in {source}, as {names[0]}")
    marked = {_text_of(file).path for file in found if ending(file) == "ann"}
    return [file for file in found if file.path not in marked]


def with_texts(files: Iterable[Location]) -> Iterator[Location]:
    """The files, and the text that each brat file marks."""
    for file in files:
        yield file
        if ending(file) == "ann":
            if not _text_of(file).exists():
                raise InputError(f"{file} marks a text, {_text_of(file).name}, that is missing; put it beside it")
            yield _text_of(file)


def read_rows(file: Location, types: dict[str, pa.DataType], encoding: str = "utf-8") -> Iterator[Raw | Remark]:
    """Rows that stand for records, in any format."""
    with named(file):
        kind = format_of(file)
        if kind == "parquet":
            yield from parquet.read(file, types)
        elif kind == "xlsx":
            yield from workbook.read(file, RECORDS)
        elif kind == "ann":
            lines, text = read_text(file, encoding=encoding).split("\n"), read_text(_text_of(file), encoding=encoding)
            yield from placed("the annotations", file.name, brat.to_rows(lines, text, file.name[:-4]))
        else:
            with _peeked(file, MAX_ROW_CHARACTERS, encoding) as (first, rest):
                if semeval.SENTENCE.fullmatch(first):
                    yield from semeval.read(rest)
                elif gids.ROW.fullmatch(first):
                    yield from gids.read(rest)
                elif rows := _json_rows(file, first, rest):
                    yield from json_rows.to_native(rows)
                elif first:
                    yield from delimited.read(rest, RECORDS)


def read_plain_rows(
    file: Location, columns: Columns, encoding: str = "utf-8", overall: Findings | None = None
) -> Iterator[Raw]:
    """Rows as they are written, in Parquet, a workbook, JSON, CSV or TSV. Remarks go to `overall`, or to the log."""
    findings = overall or Findings()
    with named(file):
        for row in _plain_rows(file, columns, encoding):
            if isinstance(row, Remark):
                findings.add(row.what, f"{file}, {row.place}")
            else:
                yield row
    if not overall:
        findings.warn()


def read_text(file: Location, most: int = -1, encoding: str = "utf-8") -> str:
    with named(file), _open(file, encoding) as text:
        return text.read(most)


@contextmanager
def named(file: Location) -> Iterator[None]:
    """Puts the file's name before an error in reading it."""
    try:
        yield
    except UnicodeError as error:
        raise InputError(f"{file}: not text in the encoding that is set ({error}); {HOW_TO_DECODE}") from None
    except (InputError, OSError) as error:
        kind = UnreadableError if isinstance(error, OSError | UnreadableError) else InputError
        raise kind(f"{file}: {str(error).removeprefix(f'{file}: ')}") from None


def _plain_rows(file: Location, columns: Columns, encoding: str) -> Iterator[Raw | Remark]:
    kind = format_of(file)
    if kind == "parquet":
        yield from parquet.read(file, {})
    elif kind == "xlsx":
        yield from workbook.read(file, columns)
    else:
        # Escapes make a line longer than its cell.
        with _peeked(file, max(MAX_ROW_CHARACTERS, 2 * columns.longest_cell), encoding) as (first, rest):
            if first:
                yield from _json_rows(file, first, rest) or delimited.read(rest, columns)


def _text_of(annotations: Location) -> Location:
    return annotations.parent / f"{annotations.name[:-4]}.txt"


def _walk(folder: Location) -> Iterator[Location]:
    for child in folder.children():
        yield from _walk(child) if child.is_folder() and not _NOT_DATA.match(child.name) else [child]


def _open(file: Location, encoding: str) -> io.TextIOWrapper:
    """JSON is UTF-8 by its standard, and so is a file that starts with UTF-8's byte-order mark."""
    stream = io.BufferedReader(file.filesystem.open_input_stream(file.path))
    try:
        is_utf8 = codecs.lookup(encoding).name == "utf-8" or ending(file) in ("json", "jsonl", "ndjson")
        codec = _UTF8 if is_utf8 or stream.peek().startswith(codecs.BOM_UTF8) else encoding
        return io.TextIOWrapper(stream, encoding=codec, errors="surrogateescape", newline="")
    except LookupError:
        raise InputError(f"the setting encoding is {encoding!r}; use a name such as utf-8, cp1252 or utf-16") from None


@contextmanager
def _peeked(file: Location, longest: int, encoding: str) -> Iterator[tuple[str, Iterator[str]]]:
    """The first line that is not blank, if there is one, and all the lines."""
    with _open(file, encoding) as text:
        lines, top = _lines(text, longest, ending(file) == "json"), []
        for line in lines:
            top.append(line)
            if line.strip():
                break
        first = top[-1].strip() if top else ""
        if "\0" in first:
            raise InputError(f"line {len(top)} is not UTF-8 text; {HOW_TO_DECODE}")
        yield first, chain(top, lines)


def _lines(text: io.TextIOWrapper, longest: int, is_json: bool) -> Iterator[str]:
    """An overlong line is refused before it is all in memory. A JSON document may be one line of any length."""
    for number, line in enumerate(iter(lambda: text.readline(longest + 1), ""), 1):
        if len(line) > longest:
            if not (is_json or line.lstrip().startswith("[")):
                raise overlong(number, longest)
            line += "" if line.endswith(("\n", "\r")) else text.readline()
        yield line


def _json_rows(file: Location, first: str, lines: Iterator[str]) -> Iterator[Raw] | None:
    if _is_json_lines(file, first):
        return json_rows.read_lines(lines)
    return json_rows.read_document("".join(lines)) if _is_json_document(file, first) else None


def _is_json_lines(file: Location, first: str) -> bool:
    return json_rows.is_one_row(first) or (ending(file) in ("jsonl", "ndjson") and not first.startswith("["))


def _is_json_document(file: Location, first: str) -> bool:
    return first.startswith(("[", "{")) and ending(file) not in ("csv", "tsv")
