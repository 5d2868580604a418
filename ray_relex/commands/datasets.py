"""`relex convert` and `relex split`."""

import tempfile
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from ray_relex.config.settings import Settings
from ray_relex.data.labels import OneSpelling, is_no_relation
from ray_relex.data.reading import read_table
from ray_relex.data.schema import LABEL_COLUMNS, without
from ray_relex.data.splits import draw_dev, draw_per_class, top_relations, unordered_pair
from ray_relex.data.writing import check_output, rejects_beside, write_tables
from ray_relex.distributed.engine import Engine
from ray_relex.distributed.job import lasting
from ray_relex.errors import InputError
from ray_relex.pipeline.ingest import Source, store
from ray_relex.pipeline.stages import Stages
from ray_relex.storage import Location


def convert(source: str, out: str, settings: Settings) -> int:
    """Returns the number of rows written. They pass through shards, since any row may add a column."""
    rows, target = Source.of(source), lasting(out)
    check_output(target, rows.place)
    with tempfile.TemporaryDirectory() as scratch:
        stages = Stages(Location.of(scratch), Engine())
        shards = store(stages, "Read the input", rows, [], None, settings.corpus, rejects_beside(target))
        write_tables(shards.tables(), target)
    return len(shards)


def split(
    train: Location,
    k: int,
    seed: int,
    no_relation: tuple[str, ...],
    top: int | None = None,
    dev_rows: int = 0,
    others: Mapping[str, Location] | None = None,
) -> dict[str, pa.Table]:
    """`labeled`, `unlabeled` and `dev` from the training file, and `others` cut to the same relations."""
    spelling = OneSpelling(no_relation)
    tables = {name: read_table(source, [spelling]) for name, source in {"train": train, **(others or {})}.items()}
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
    files = {name: out / f"{name}.jsonl" for name in tables}
    for file in files.values():
        for source in sources:
            check_output(file, source)
        if file.exists() and not overwrite:
            raise InputError(f"{file} exists; choose another --out, or pass --overwrite")
    for name, table in tables.items():
        write_tables([table], files[name])
    return files
