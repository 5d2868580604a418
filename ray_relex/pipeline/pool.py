"""The labelled corpus, classified into confident, ambiguous and hard rows, and the rows that a student draws."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ray_relex.data.formats import parquet
from ray_relex.data.schema import PAIR, TYPED_PAIR
from ray_relex.data.shards import part
from ray_relex.distributed.placement import Work
from ray_relex.distributed.work import Summary
from ray_relex.model import candidates
from ray_relex.model.candidates import AMBIGUOUS, GROUPS, with_columns, with_predictions
from ray_relex.model.card import Card
from ray_relex.pipeline.labelling import Encoded
from ray_relex.pipeline.quota import MOST_LABELLED_FOR_EACH, Quota
from ray_relex.pipeline.stages import Stage, Stages
from ray_relex.storage import Location

log = logging.getLogger(__name__)

_EXAMPLES = 5
_EXAMPLE_COLUMNS = (*PAIR, "predicted_relation", "confidence", "candidates")
_LEAST_SHARDS = 64


@dataclass(frozen=True)
class Pool:
    """`sizes` has, for each of the corpus's shards, the number of its rows in each group."""

    stage: Stage
    card: Card

    @property
    def folder(self) -> Location:
        return self.stage.folder / "corpus"

    def describe(self) -> dict[str, Any]:
        """One of the `rounds` of `metrics.json`."""
        summary = self.stage.summary
        return {
            **{name: summary["metrics"][name] for name in ("threshold", "max_candidates", "groups")},
            **{name: summary[name] for name in ("ambiguous_per_class", "examples")},
            "corpus": str(self.folder),
        }

    def draw(
        self, count: int, groups: Sequence[int], seed: int, quota: Quota | None = None
    ) -> tuple[pa.Table, np.ndarray] | None:
        """Up to `count` rows of these groups, with the teacher's probabilities, holding one shard at a time.

        They are drawn evenly from shards that are drawn at random, so the work does not grow with the corpus. A
        `quota` then fills the rare relations from those shards.
        """
        usable = np.array(self.stage.summary["sizes"])[:, groups].sum(axis=1)
        if not usable.sum():
            return None
        random = np.random.default_rng([seed, 4])
        order = random.permutation(np.flatnonzero(usable))
        enough = np.searchsorted(usable[order].cumsum(), MOST_LABELLED_FOR_EACH * count) + 1
        usable[order[max(_LEAST_SHARDS, int(enough)) :]] = 0
        chosen = np.sort(random.choice(usable.sum(), min(count, usable.sum()), replace=False))

        def read(shard: Any, *columns: str) -> pa.Table:
            table = parquet.read_table(part(self.folder, shard), ["group", *columns])
            return table.filter(pc.field("group").isin([GROUPS[group] for group in groups]))

        if quota:
            classes = [_probabilities(read(shard, "probabilities")).argmax(1) for shard in np.flatnonzero(usable)]
            chosen = quota.fill(np.concatenate(classes), chosen, random)
        ends = usable.cumsum()
        table = pa.concat_tables(
            read(shard, *TYPED_PAIR, "probabilities").take(rows - (ends[shard] - usable[shard]))
            for shard, rows in enumerate(np.split(chosen, np.searchsorted(chosen, ends[:-1])))
            if len(rows)
        )
        return table, _probabilities(table)


def classify(stages: Stages, title: str, labelled: Encoded, card: Card) -> Pool:
    """Algorithm 1 on each labelled row, with the card's T and N."""

    def summarise(shards: dict[int, Summary]) -> Summary:
        sizes = [shards[at]["sizes"] if at in shards else [0] * len(GROUPS) for at in range(len(labelled.rows.sizes))]
        ambiguous = np.sum([shard["ambiguous_per_class"] for shard in shards.values()], axis=0)
        groups = dict(zip(GROUPS, np.sum(sizes, axis=0).tolist(), strict=True))
        return {
            "metrics": {"threshold": card.threshold, "max_candidates": card.max_candidates, "groups": groups},
            "sizes": sizes,
            "ambiguous_per_class": dict(zip(card.labels.names, ambiguous.tolist(), strict=True)),
            "examples": {
                name: [row for shard in shards.values() for row in shard["examples"][group]][:_EXAMPLES]
                for group, name in enumerate(GROUPS)
            },
        }

    key, work = [labelled.stage.key, card.threshold, card.max_candidates], partial(_classify, labelled, card)
    stage = stages.over_shards(
        "classify", title, key, work, labelled.rows.sizes, Work.TABLES, summarise, order=labelled.shards
    )
    if not stage.summary["metrics"]["groups"]["confident"]:
        log.warning(f"No row of the corpus is confident at T = {card.threshold}; lower T, or use the method auto")
    return Pool(stage, card)


def _classify(labelled: Encoded, card: Card, folder: Location, shard: int) -> Summary:
    probabilities = labelled.shard(shard)
    table = with_predictions(labelled.rows.read(shard), probabilities, card)
    column = pa.FixedSizeListArray.from_arrays(probabilities.ravel(), probabilities.shape[1])
    parquet.write_table(with_columns(table, {"probabilities": column}), part(folder / "corpus", shard))
    sets, groups = candidates.classify(probabilities, card.threshold, card.max_candidates)
    ambiguous, shown = sets[groups == AMBIGUOUS], table.select(_EXAMPLE_COLUMNS)
    return {
        "sizes": np.bincount(groups, minlength=len(GROUPS)).tolist(),
        "ambiguous_per_class": (ambiguous / ambiguous.sum(axis=1, keepdims=True)).sum(axis=0).tolist(),
        "examples": [shown.filter(groups == group).slice(0, _EXAMPLES).to_pylist() for group in range(len(GROUPS))],
    }


def _probabilities(table: pa.Table) -> np.ndarray:
    return np.asarray(table["probabilities"].combine_chunks().flatten().to_numpy().reshape(len(table), -1))
