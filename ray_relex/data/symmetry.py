"""A symmetric relation holds whichever entity is the head."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from ray_relex.data.labels import Labels
from ray_relex.data.schema import PAIR, pairs_of
from ray_relex.data.shards import Shards

_OTHER = {"head_": "tail_", "tail_": "head_"}


def turned_names(names: Sequence[str]) -> list[str]:
    """The columns' names, with the head's and the tail's exchanged."""
    return [_OTHER.get(name[:5], name[:5]) + name[5:] for name in names]


def turned(table: pa.Table) -> pa.Table:
    """Each row with its tail as the head. The table must have each such column for both."""
    return table.rename_columns(turned_names(table.column_names)).select(table.column_names)


def gold_of(rows: Shards, labels: Labels, symmetric: Collection[str]) -> np.ndarray:
    """Each row's class. Labellers often mark a symmetric relation one way only, and leave the other as no relation."""
    gold = labels.numbers(rows.column("relation"))
    if symmetric and labels.negative is not None:
        table = pa.concat_tables(rows.tables(PAIR))
        stated = np.flatnonzero(np.isin(gold, labels.numbers(symmetric)))
        other_way = dict(zip(pairs_of(turned(table.take(stated))), gold[stated], strict=True))
        unrelated = np.flatnonzero(gold == labels.negative)
        gold[unrelated] = [other_way.get(pair, labels.negative) for pair in pairs_of(table.take(unrelated))]
    return gold
