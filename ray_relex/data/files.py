"""Finding the input files and recognising their formats."""

import io
import logging
import re
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa

from ray_relex.data.formats import delimited, json_rows, parquet, semeval
from ray_relex.data.formats.raw import Raw
from ray_relex.errors import InputError
from ray_relex.storage import Location

log = logging.getLogger(__name__)

_ENDING = re.compile(r"\.(parquet|pq|jsonl|ndjson|json|csv|tsv|txt)(\.(gz|bz2|zst|lz4))?$", re.IGNORECASE)


def ending(file: Location) -> str | None:
    """The part of the name that tells the format, without any compression."""
    match = _ENDING.search(file.name)
    return match[1].lower() if match else None


def list_files(source: Location) -> list[Location]:
    """The file itself, or the data files under a folder in the order of their names."""
    if not source.exists():
        raise InputError(f"{source} does not exist; check the path")
    if not source.is_folder():
        return [source]
    files = list(_walk(source))
    found = [file for file in files if ending(file)]
    if not found:
        raise InputError(f"{source} holds no .jsonl, .json, .csv, .tsv, .txt or .parquet file; add the data")
    if skipped := [file.name for file in files if not ending(file)]:
        log.warning(f"Not read, having no data file's ending: {len(skipped)} in {source}, as {skipped[0]}")
    return found


def read_rows(file: Location, types: dict[str, pa.DataType]) -> Iterator[Raw]:
    try:
        yield from parquet.read(file, types) if ending(file) in ("parquet", "pq") else _read_text(file)
    except (InputError, OSError) as error:
        raise InputError(f"{file}: {error}") from None


def _walk(folder: Location) -> Iterator[Location]:
    for child in folder.children():
        if not child.name.startswith((".", "_")):
            yield from _walk(child) if child.is_folder() else [child]


def _read_text(file: Location) -> Iterator[Raw]:
    stream = file.filesystem.open_input_stream(file.path)
    with io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape", newline="") as text:
        top = []
        for line in text:
            top.append(line)
            if line.strip():
                break
        else:
            return
        first, lines = top[-1].strip(), chain(top, text)
        if "\0" in first:
            raise InputError(f"line {len(top)} is not UTF-8 text; save the file as CSV or JSON, in UTF-8")
        if semeval.SENTENCE.fullmatch(first):
            yield from semeval.read(lines)
        elif json_rows.is_one_row(first) or (ending(file) in ("jsonl", "ndjson") and first[0] != "["):
            yield from json_rows.read_lines(lines)
        elif first[0] in "[{" and ending(file) not in ("csv", "tsv"):
            yield from json_rows.read_document("".join(lines))
        else:
            yield from delimited.read(lines)
