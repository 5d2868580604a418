"""The rows that a student learns from a classified corpus."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ray_relex.data.formats import parquet
from ray_relex.data.schema import TYPED_PAIR
from ray_relex.data.shards import part
from ray_relex.learning.methods import Method, Targets
from ray_relex.model.candidates import GROUPS
from ray_relex.pipeline.stages import Stage
from ray_relex.storage import Location

_ROWS_READ_FOR_EACH = 16
_LEAST_SHARDS = 64


@dataclass(frozen=True)
class Pool:
    """`sizes` has, for each shard, the number of rows in each group."""

    folder: Location
    sizes: list[list[int]]
    method: Method
    threshold: float
    max_candidates: int
    max_rows: int

    @classmethod
    def of(cls, classified: Stage, method: Method, max_rows: int) -> Pool:
        chosen, sizes = classified.summary["metrics"], classified.summary["sizes"]
        return cls(classified.folder / "corpus", sizes, method, chosen["threshold"], chosen["max_candidates"], max_rows)

    def targets(self, probabilities: np.ndarray) -> Targets:
        return Targets.of_teacher(probabilities, self.method, self.threshold, self.max_candidates)

    def draw(self, count: int, groups: Sequence[int], seed: int) -> tuple[pa.Table, np.ndarray] | None:
        """Up to `count` rows of these groups, with the teacher's probabilities, holding one shard at a time.

        They are drawn evenly from shards that are drawn at random, so the work does not grow with the corpus.
        """
        count, usable = min(count, self.max_rows), np.array(self.sizes)[:, groups].sum(axis=1)
        if not usable.sum():
            return None
        random = np.random.default_rng([seed, 4])
        order = random.permutation(np.flatnonzero(usable))
        enough = np.searchsorted(usable[order].cumsum(), _ROWS_READ_FOR_EACH * count) + 1
        usable[order[max(_LEAST_SHARDS, int(enough)) :]] = 0
        chosen = np.sort(random.choice(usable.sum(), min(count, usable.sum()), replace=False))
        ends = usable.cumsum()
        tables = []
        for shard, rows in enumerate(np.split(chosen, np.searchsorted(chosen, ends[:-1]))):
            if len(rows):
                table = parquet.read_table(part(self.folder, shard), [*TYPED_PAIR, "group", "probabilities"])
                kept = np.flatnonzero(np.isin(table["group"].to_pylist(), [GROUPS[group] for group in groups]))
                tables.append(table.take(kept[rows - (ends[shard] - usable[shard])]))
        table = pa.concat_tables(tables)
        return table, table["probabilities"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
