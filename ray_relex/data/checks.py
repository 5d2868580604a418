"""Further tests of valid records, and screens that spare most rows from them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ray_relex.data.schema import Record
from ray_relex.errors import RowError

Check = Callable[[Record], None]
"""Raises `RowError`. It may remember earlier rows, so it is given every row, in order and in one process."""


@dataclass(frozen=True)
class Screened:
    """A check that remembers nothing and can be pickled. It is not given the rows that `passes` marks in a table."""

    check: Check
    passes: Callable[[pa.Table], np.ndarray]

    def __call__(self, record: Record) -> None:
        self.check(record)


def of_label(check: Check) -> Screened:
    """For a check that looks only at a row's labels."""
    return Screened(check, partial(_labels_pass, check))


def _labels_pass(check: Check, table: pa.Table) -> np.ndarray:
    labels = table["relation"] if "relation" in table.column_names else pa.nulls(len(table), pa.string())
    good = []
    for label in labels.unique().to_pylist():
        with suppress(RowError):
            check({"relation": label})
            good.append(label)
    return np.asarray(pc.is_in(labels, pa.array(good, pa.string())))
