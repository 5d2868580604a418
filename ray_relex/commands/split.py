"""`relex split`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from ray_relex.config.settings import Settings
from ray_relex.data.labels import OneSpelling, is_no_relation
from ray_relex.data.reading import read_table
from ray_relex.data.schema import LABEL_COLUMNS, without
from ray_relex.data.splits import draw_dev, draw_per_class, top_relations, unordered_pair
from ray_relex.data.writing import check_output, check_replaceable, write_tables
from ray_relex.storage import Location

_PARTS = ("labeled", "unlabeled", "dev", "test")


def split(
    train: Location,
    k: int,
    settings: Settings,
    top: int | None = None,
    dev_rows: int = 0,
    others: Mapping[str, Location] | None = None,
) -> dict[str, pa.Table]:
    """`labeled`, `unlabeled` and `dev` from the training file, and `others` cut to the same relations."""
    seed, no_relation = settings.seed, settings.no_relation
    spelling = OneSpelling(no_relation)
    places = {"train": train, **(others or {})}
    tables = {name: read_table(place, [spelling], settings.encoding) for name, place in places.items()}
    if top:
        kept = top_relations(tables["train"]["relation"].to_pylist(), top, no_relation)
        tables = {name: table.filter(np.isin(table["relation"].to_pylist(), kept)) for name, table in tables.items()}
    rest = tables.pop("train")
    if dev_rows:
        rows = rest.to_pylist()
        by_pair = any(row.get("label_source") == "distant" for row in rows)
        is_dev = draw_dev([unordered_pair(row) if by_pair else row["text"] for row in rows], dev_rows, seed)
        tables["dev"], rest = rest.filter(is_dev), rest.filter(~is_dev)
    relations = rest["relation"].to_pylist()
    classes = ["" if is_no_relation(relation, no_relation) else relation for relation in relations]
    is_seed = draw_per_class(np.array(classes), k, seed)
    return {
        "labeled": rest.filter(is_seed),
        "unlabeled": without(rest.filter(~is_seed), LABEL_COLUMNS),
        **tables,
    }


def write_split(
    tables: dict[str, pa.Table], out: Location, overwrite: bool, sources: Sequence[Location] = ()
) -> dict[str, Location]:
    """All parts are written before any appears, and a part of an earlier split that this one lacks goes."""
    files = {name: out / f"{name}.jsonl" for name in _PARTS if name in tables or out / f"{name}.jsonl" not in sources}
    for file in files.values():
        check_output(file, sources)
        check_replaceable(file, overwrite)
    draft = (out if out.exists() else out.parent) / f".{out.name}.relex"
    try:
        draft.delete()
        for name, table in tables.items():
            write_tables([table], draft / files[name].name)
        if not out.exists() and out.is_local:
            draft.move_to(out)
        else:
            for file in files.values():
                file.delete()
            for file in draft.children():
                file.move_to(out / file.name)
    finally:
        with suppress(OSError):
            draft.delete()
    return {name: files[name] for name in tables}
