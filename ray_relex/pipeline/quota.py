"""How much of a large corpus a student needs, and how much of each relation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ray_relex.config.settings import Corpus, Training
from ray_relex.data.labels import Labels
from ray_relex.distributed.work import Summary

LARGE_CORPUS = 100_000
MOST_LABELLED_FOR_EACH = 16
_LEAST_LABELLED_FOR_EACH = 2  # Hard rows, and for some methods ambiguous ones, are labelled but not learnt.
_LEAST_SHARDS = 32  # A corpus is often sorted, by date or by source.
_RESERVED_SHARE = 0.25


@dataclass(frozen=True)
class Quota:
    """The student learns `rows` rows. A quarter of them is kept for the `relations`, in equal parts."""

    rows: int
    relations: tuple[int, ...]
    seed: int

    @classmethod
    def of(cls, corpus_rows: int, training: Training, corpus: Corpus, labels: Labels, seed: int) -> Quota | None:
        """There is none for a corpus that is small, or that the student can learn whole."""
        rows = rows_learnt(training, corpus.max_student_rows)
        relations = tuple(map(labels.number, labels.relations))
        return cls(rows, relations, seed) if corpus_rows > max(LARGE_CORPUS, rows) else None

    @property
    def of_each(self) -> int:
        return int(_RESERVED_SHARE * self.rows / len(self.relations))

    def order(self, sizes: Sequence[int]) -> list[int]:
        """Shards at random, as many as may be labelled in search of a rare relation."""
        order = np.random.default_rng([self.seed, 8]).permutation(len(sizes))
        most = int(np.searchsorted(np.array(sizes)[order].cumsum(), MOST_LABELLED_FOR_EACH * self.rows)) + 1
        return list(order[: max(_LEAST_SHARDS, most)].tolist())

    def counter(self) -> Callable[[Summary], bool]:
        """A function that is shown each labelled shard's summary, and tells when there are enough."""
        shards, classes = 0, np.zeros(1, dtype=int)

        def enough(summary: Summary) -> bool:
            nonlocal shards, classes
            shards, classes = shards + 1, classes + summary["classes"]
            if shards < _LEAST_SHARDS or classes.sum() < _LEAST_LABELLED_FOR_EACH * self.rows:
                return False
            return bool(classes[list(self.relations)].min() >= _LEAST_LABELLED_FOR_EACH * self.of_each)

        return enough

    def fill(self, classes: np.ndarray, drawn: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """As many rising row numbers as were `drawn`, with others of each short relation in place of common rows."""
        order = np.concatenate(
            [random.permutation(drawn), random.permutation(np.setdiff1d(range(len(classes)), drawn))]
        )
        reserved = np.zeros(len(order), dtype=bool)
        for relation in self.relations:
            reserved[np.flatnonzero(classes[order] == relation)[: self.of_each]] = True
        return np.sort(order[np.argsort(~reserved, kind="stable")[: len(drawn)]])


def rows_learnt(training: Training, most: int) -> int:
    return min(most, training.max_pool_steps * training.batch_size) if training.max_pool_steps else most
