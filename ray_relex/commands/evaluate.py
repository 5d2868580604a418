"""`relex evaluate`."""

from typing import Any

import numpy as np
import pyarrow as pa

from ray_relex.config.settings import Settings
from ray_relex.data.checks import Check, Screened
from ray_relex.data.schema import IDENTIFIED_PAIR, LABEL_COLUMNS, TYPES, Record
from ray_relex.data.symmetry import gold_of
from ray_relex.errors import RowError
from ray_relex.learning.metrics import score_probabilities
from ray_relex.learning.pair_metrics import score_pairs
from ray_relex.model.card import Card
from ray_relex.pipeline.in_memory import predicted
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.sources import Source
from ray_relex.storage import Location


def evaluate(model: str, source: Source, settings: Settings, per_pair: bool, progress: Progress) -> dict[str, Any]:
    """Every row counts, so a bad one is an error however large the file."""
    card = Card.read(Location.of(model))
    labels = card.labels
    checks: list[Check] = [labels.check_given] if per_pair else [Screened(_by_sentence, _are_not_distant), labels.check]
    with predicted(Location.of(model), source, checks, settings, progress) as (rows, probabilities):
        if per_pair:
            records = rows.records([*IDENTIFIED_PAIR, *TYPES, *LABEL_COLUMNS])
            return score_pairs(records, probabilities, labels, card.symmetric)
        return score_probabilities(gold_of(rows, labels, card.symmetric), probabilities, labels)


def _by_sentence(record: Record) -> None:
    if record.get("label_source") == "distant":
        raise RowError("a distant label is true of its entity pair, not of each sentence; pass --per-pair")


def _are_not_distant(table: pa.Table) -> np.ndarray:
    sources = table["label_source"].to_pylist() if "label_source" in table.column_names else [None] * len(table)
    return np.array([source != "distant" for source in sources])
