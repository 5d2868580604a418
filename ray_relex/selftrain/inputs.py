"""What a run learns from and is scored on."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ray_relex.data.definitions import Definition, symmetric_relations
from ray_relex.data.labels import Labels, labels_in
from ray_relex.data.schema import IDENTIFIED_PAIR, LABEL_COLUMNS, PAIR, TYPES, Record, pair_key, pairs_of
from ray_relex.data.shards import Shards
from ray_relex.data.symmetry import gold_of
from ray_relex.learning.bags import Seeds
from ray_relex.model.signatures import Signature, typed_signatures

MADE = "definition"  # The label source of a seed that was made from the definitions.


@dataclass(frozen=True)
class Inputs:
    """`held_out` has the dev and test sets that were given. The corpus has no label columns.

    `sampled` has the seeds that were drawn at random from the corpus, if there are any.
    """

    labels: Labels
    seeds: Shards
    corpus: Shards | None
    held_out: dict[str, Shards]
    sampled: Shards | None = None
    has_distant_rows: bool = False
    definitions: tuple[Definition, ...] = ()

    @cached_property
    def signatures(self) -> tuple[Signature, ...]:
        return typed_signatures(self.seeds.tables(TYPES))

    @cached_property
    def known(self) -> Seeds:
        """What is known of each seed. Distant rows and a crowd's labels are learnt, but never judge a model."""
        bags: dict[tuple[str, str], int] = defaultdict(lambda: len(bags))
        records = labelled_records(self.seeds)
        candidates = np.zeros((len(records), len(self.labels)), dtype=bool)
        for row, record in enumerate(records):
            candidates[row, self.labels.numbers(labels_in(record))] = True
        numbers = [bags[pair_key(record)] if record["label_source"] == "distant" else -1 for record in records]
        vouched = [record["label_source"] not in ("distant", "crowd", MADE) for record in records]
        typical = np.array([record["label_source"] != "crowd" for record in records])
        # Without the rows that the crowd relabelled, the distant rows would be only the easy ones.
        typical[self.seeds.manifest.get("overruling", [])] = True
        return Seeds(candidates, np.array(numbers), np.array(vouched) & (candidates.sum(axis=1) == 1), typical)

    @cached_property
    def sampled_share(self) -> float | None:
        """The no-relation share of the sampled rows, by Laplace's rule."""
        if not self.sampled:
            return None
        return float(((self.gold(self.sampled) == self.labels.negative).sum() + 1) / (len(self.sampled) + 2))

    @cached_property
    def is_sampled(self) -> np.ndarray:
        """For each seed."""
        if not self.sampled:
            return np.zeros(len(self.seeds), bool)
        drawn = {pair for table in self.sampled.tables(PAIR) for pair in pairs_of(table)}
        return np.array([pair in drawn for table in self.seeds.tables(PAIR) for pair in pairs_of(table)])

    def folds(self, count: int, seed: int) -> tuple[tuple[int, ...], ...]:
        """The seeds that each fold holds out. There is no fold where too few seeds can judge a model."""
        folds = self.known.folds(self.seeds.column("text"), count, seed, self.labels)
        return tuple(tuple(rows.tolist()) for rows in folds)

    def gold(self, rows: Shards) -> np.ndarray:
        return gold_of(rows, self.labels, symmetric_relations(self.definitions))

    def sizes(self) -> dict[str, int]:
        sizes = {"labeled": len(self.seeds) - self.seeds.manifest.get("made", 0)} | {
            name: len(rows) for name, rows in self.held_out.items()
        }
        if self.corpus:
            sizes |= {"unlabeled": len(self.corpus), "rejected": self.corpus.manifest["rejected"]}
            sizes |= {"unfit": self.corpus.manifest["unfit"]} if self.definitions else {}
        return sizes


def labelled_records(rows: Shards) -> list[Record]:
    return list(rows.records([*IDENTIFIED_PAIR, *TYPES, *LABEL_COLUMNS]))
