"""Records to a file in the format that its ending names, or to a folder of Parquet files."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ray_relex.data.files import ending
from ray_relex.data.formats import delimited, json_rows, parquet
from ray_relex.errors import InputError
from ray_relex.storage import Location

_WRITERS: dict[str | None, Callable[[Iterable[pa.Table], pa.NativeFile], None]] = {
    "jsonl": json_rows.write,
    "ndjson": json_rows.write,
    "csv": partial(delimited.write, delimiter=","),
    "tsv": partial(delimited.write, delimiter="\t"),
    "parquet": parquet.write,
}
_PART = re.compile(r"relex-\d{6}\.parquet")
_SIGNED_BYTES = 2**20


def format_of(out: Location) -> str | None:
    """None stands for a folder of Parquet files."""
    return ending(out) if ending(out) in _WRITERS and not out.is_folder() else None


def beside(out: Location, what: str) -> Location:
    """A second output of the same format: `facts.mentions.csv` for `facts.csv`, and `facts-mentions` for a folder."""
    at = out.name.lower().rfind(f".{ending(out)}")
    return out.parent / (f"{out.name[:at]}.{what}{out.name[at:]}" if ending(out) else f"{out.name}-{what}")


def rejects_beside(out: Location) -> Location:
    return out.parent / f"{out.name}.rejects.jsonl"


def check_output(out: Location, inputs: Iterable[Location]) -> None:
    """Refuse, before any work, an output that has no format or would harm other files."""
    for source in inputs:
        if source.contains(out) or out.contains(source):
            raise InputError(f"The output {out} would replace or mix with the input {source}; choose another")
    if out.is_folder():
        if strangers := [file.name for file in _visible(out) if not _PART.fullmatch(file.name)]:
            raise InputError(f"{out} already holds {strangers[0]}; name a file, or an empty or new folder")
    elif not format_of(out) and ("." in out.name or out.exists()):
        raise InputError(f"Cannot write {out.name}; end it in .jsonl, .csv, .tsv or .parquet, or name a folder")


def check_replaceable(out: Location, overwrite: bool) -> None:
    for file in _files(out):
        if not overwrite:
            raise InputError(f"{out} exists already; choose another output, or pass --overwrite to replace it")
        if file.is_local and not os.stat(file.path).st_mode & 0o222:
            raise InputError(f"{file} is read-only; choose another output, or make it writable")


def signature(out: Location) -> str:
    """Tells an output from one that the user has since put in its place, and survives a move."""
    signed = hashlib.sha256()
    for file in _files(out):
        with file.open() as stream:
            signed.update(str(stream.size()).encode() + stream.read(_SIGNED_BYTES))
    return signed.hexdigest()


def write_tables(tables: Iterable[pa.Table], out: Location) -> None:
    """One file, whose tables share a schema."""
    with out.create() as stream:
        _WRITERS[ending(out)](tables, stream)


def write_piece(piece: Callable[[int], Iterable[pa.Table]], kind: str | None, folder: Location, number: int) -> int:
    """One part of an output, with a header only if it is the first. Returns its number of rows."""
    rows = 0

    def counted() -> Iterator[pa.Table]:
        nonlocal rows
        for table in piece(number):
            rows += len(table)
            yield table

    with (folder / f"relex-{number:06}.{kind or 'parquet'}").create() as stream:
        if kind in (None, "parquet"):
            parquet.write(counted(), stream)
        else:
            for at, table in enumerate(counted()):
                stream.write(_text(table, kind).slice(len(_text(table[:0], kind)) if number or at else 0))
    return rows


def join_pieces(folder: Location, kind: str | None, out: Location) -> None:
    folder.drop_drafts()
    if kind is None:
        folder.move_to(out)
    elif kind == "parquet":
        write_tables((table for piece in folder.children() for table in _row_groups(piece)), out)
    else:
        with out.create() as stream:
            for piece in folder.children():
                with piece.open() as source:
                    shutil.copyfileobj(source, stream, 2**22)


def put_in_place(draft: Location, out: Location, trash: Location) -> None:
    """A folder takes the place of an earlier one in one step, unless that one must itself stay."""
    if not (draft.is_folder() and out.is_folder()):
        draft.move_to(out)
    elif (
        out.is_local
        and out.children() == _visible(out)
        and not (os.path.ismount(out.path) or Path().samefile(out.path))
    ):
        out.move_to(trash / out.name)
        draft.move_to(out)
    else:
        for file in _visible(out):
            file.delete()
        for file in draft.children():
            file.move_to(out / file.name)


def _text(table: pa.Table, kind: str | None) -> pa.Buffer:
    stream = pa.BufferOutputStream()
    _WRITERS[kind]([table], stream)
    return stream.getvalue()


def _row_groups(file: Location) -> Iterator[pa.Table]:
    with file.open() as stream:
        reader = pq.ParquetFile(stream)
        yield from map(reader.read_row_group, range(reader.num_row_groups))


def _files(out: Location) -> list[Location]:
    return _visible(out) if out.is_folder() else [out] * out.exists()


def _visible(folder: Location) -> list[Location]:
    return [file for file in folder.children() if not file.name.startswith(".")]
