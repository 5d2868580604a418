"""Records to a file in the format that its ending names, or to a folder of Parquet files."""

import re
from collections.abc import Callable, Iterable
from functools import partial

import pyarrow as pa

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


def check_output(out: Location, source: Location) -> None:
    """Refuse, before any work, an output that has no format or would harm other files."""
    if source.contains(out) or out.contains(source):
        raise InputError(f"The output {out} would replace or mix with the input {source}; choose another")
    if out.is_folder():
        if strangers := [file.name for file in _visible(out) if not _PART.fullmatch(file.name)]:
            raise InputError(f"{out} already holds {strangers[0]}; name a file, or an empty or new folder")
    elif ending(out) not in _WRITERS and ("." in out.name or out.exists()):
        raise InputError(f"Cannot write {out.name}; end it in .jsonl, .csv, .tsv or .parquet, or name a folder")


def beside(out: Location, what: str) -> Location:
    """A second output of the same format: `facts.mentions.csv` for `facts.csv`, and `facts-mentions` for a folder."""
    at = out.name.lower().rfind(f".{ending(out)}")
    return out.parent / (f"{out.name[:at]}.{what}{out.name[at:]}" if ending(out) else f"{out.name}-{what}")


def rejects_beside(out: Location) -> Location:
    return out.parent / f"{out.name}.rejects.jsonl"


def write_tables(tables: Iterable[pa.Table], out: Location) -> None:
    """The tables share one schema. An earlier output in the same place is replaced."""
    out.drop_drafts()
    if ending(out) in _WRITERS and not out.is_folder():
        with out.create() as stream:
            _WRITERS[ending(out)](tables, stream)
        return
    for part in _visible(out):
        part.delete()
    for index, table in enumerate(tables):
        parquet.write_table(table, out / f"relex-{index:06}.parquet")


def _visible(folder: Location) -> list[Location]:
    return [file for file in folder.children() if not file.name.startswith(".")]
