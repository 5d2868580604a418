"""Finding the input files and recognising their formats."""

import io
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain

import pyarrow as pa

from ray_relex.data.columns import RECORDS, Columns
from ray_relex.data.formats import brat, delimited, gids, json_rows, parquet, semeval
from ray_relex.data.formats.raw import Raw, Remark, placed
from ray_relex.errors import InputError
from ray_relex.storage import Location

log = logging.getLogger(__name__)

MAX_ROW_CHARACTERS = 10_000_000
_ENDING = re.compile(r"\.(parquet|pq|jsonl|ndjson|json|csv|tsv|txt|ann)(\.(gz|bz2|zst|lz4))?$", re.IGNORECASE)


def ending(file: Location) -> str | None:
    """The part of the name that tells the format, without any compression."""
    match = _ENDING.search(file.name)
    return match[1].lower() if match else None


def list_files(source: Location, wanted: Callable[[Location], object] = ending) -> list[Location]:
    """The file itself, or the data files under a folder in the order of their names."""
    if not source.exists():
        raise InputError(f"{source} does not exist; check the path")
    if not source.is_folder():
        return [source]
    files = list(_walk(source))
    found = [file for file in files if wanted(file)]
    if not found:
        raise InputError(f"{source} holds no .jsonl, .json, .csv, .tsv, .txt or .parquet file; add the data")
    if skipped := [file.name for file in files if not wanted(file) and not file.name.endswith(".conf")]:
        log.warning(f"Not read, having no data file's ending: {len(skipped)} in {source}, as {skipped[0]}")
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


def read_rows(file: Location, types: dict[str, pa.DataType]) -> Iterator[Raw | Remark]:
    """Rows that stand for records, in any format."""
    with _named(file):
        if ending(file) in ("parquet", "pq"):
            yield from parquet.read(file, types)
        elif ending(file) == "ann":
            lines, text = read_text(file).split("\n"), read_text(_text_of(file))
            yield from placed("the annotations", file.name, brat.to_rows(lines, text, file.name[:-4]))
        else:
            with _peeked(file, MAX_ROW_CHARACTERS) as (first, rest):
                if semeval.SENTENCE.fullmatch(first):
                    yield from semeval.read(rest)
                elif gids.ROW.fullmatch(first):
                    yield from gids.read(rest)
                elif rows := _json_rows(file, first, rest):
                    yield from json_rows.to_native(rows)
                elif first:
                    yield from delimited.read(rest, RECORDS)


def read_plain_rows(file: Location, columns: Columns) -> Iterator[Raw]:
    """Rows as they are written, in Parquet, JSON, CSV or TSV."""
    with _named(file):
        if ending(file) in ("parquet", "pq"):
            yield from parquet.read(file, {})
        else:
            # Escapes make a line longer than its cell.
            with _peeked(file, max(MAX_ROW_CHARACTERS, 2 * columns.longest_cell)) as (first, rest):
                if first:
                    yield from _json_rows(file, first, rest) or delimited.read(rest, columns)


def read_text(file: Location, most: int = -1) -> str:
    with _open(file) as text:
        return text.read(most)


def _text_of(annotations: Location) -> Location:
    return annotations.parent / f"{annotations.name[:-4]}.txt"


def _walk(folder: Location) -> Iterator[Location]:
    for child in folder.children():
        if not child.name.startswith((".", "_")):
            yield from _walk(child) if child.is_folder() else [child]


def _open(file: Location) -> io.TextIOWrapper:
    stream = file.filesystem.open_input_stream(file.path)
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape", newline="")


@contextmanager
def _named(file: Location) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        raise InputError(f"{file}: {error}") from None


@contextmanager
def _peeked(file: Location, longest: int) -> Iterator[tuple[str, Iterator[str]]]:
    """The first line that is not blank, if there is one, and all the lines."""
    with _open(file) as text:
        lines, top = _lines(text, longest, ending(file) == "json"), []
        for line in lines:
            top.append(line)
            if line.strip():
                break
        first = top[-1].strip() if top else ""
        if "\0" in first:
            raise InputError(f"line {len(top)} is not UTF-8 text; save the file as CSV or JSON, in UTF-8")
        yield first, chain(top, lines)


def _lines(text: io.TextIOWrapper, longest: int, is_json: bool) -> Iterator[str]:
    """An overlong line is refused before it is all in memory. A JSON document may be one line of any length."""
    for number, line in enumerate(iter(lambda: text.readline(longest + 1), ""), 1):
        if len(line) > longest:
            if not (is_json or line.lstrip().startswith("[")):
                raise InputError(f"line {number} is over {longest:,} characters long; write one short row a line")
            line += "" if line.endswith(("\n", "\r")) else text.readline()
        yield line


def _json_rows(file: Location, first: str, lines: Iterator[str]) -> Iterator[Raw] | None:
    if json_rows.is_one_row(first) or (ending(file) in ("jsonl", "ndjson") and not first.startswith("[")):
        return json_rows.read_lines(lines)
    if first.startswith(("[", "{")) and ending(file) not in ("csv", "tsv"):
        return json_rows.read_document("".join(lines))
    return None
