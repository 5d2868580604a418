"""Precision, recall and F1, from 0 to 1. The no-relation class is never a hit."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ray_relex.data.labels import DIRECTION, Labels
from ray_relex.learning.calibration import calibration_error

_RESAMPLES = 1000
_LARGE = 1e6


def score(gold: np.ndarray, predicted: np.ndarray, labels: Labels) -> dict[str, Any]:
    """Everything that `evaluate` reports. Macro-F1 is over the relations that occur or are predicted."""
    size, confusion = len(labels), _confusion(gold, predicted, labels)
    hits, support, guesses = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    relation = np.arange(size) != labels.negative
    micro, macro = _f1_pair(hits, support, guesses, relation)
    resampled_micro, resampled_macro = _bootstrap(confusion, relation)
    scores = {
        "rows": len(gold),
        "micro_f1": float(micro),
        "macro_f1": float(macro),
        "micro_f1_interval": np.quantile(resampled_micro, [0.025, 0.975]).tolist(),
        "macro_f1_interval": np.quantile(resampled_macro, [0.025, 0.975]).tolist(),
        "precision": float(_ratio(hits[relation].sum(), guesses[relation].sum())),
        "recall": float(_ratio(hits[relation].sum(), support[relation].sum())),
        "per_relation": {
            labels.names[index]: {
                "precision": float(_ratio(hits[index], guesses[index])),
                "recall": float(_ratio(hits[index], support[index])),
                "f1": float(_ratio(2 * hits[index], support[index] + guesses[index])),
                "support": int(support[index]),
            }
            for index in np.flatnonzero(relation)
        },
        "confusion": {"labels": list(labels.names), "counts": confusion.tolist()},
    }
    if labels.hold_direction:
        scores["semeval_f1"] = semeval_f1([labels.names[i] for i in gold], [labels.names[i] for i in predicted])
    return scores


def micro_f1(gold: np.ndarray, predicted: np.ndarray, labels: Labels) -> float:
    hits = (gold == predicted) & (gold != labels.negative)
    return float(_ratio(2 * hits.sum(), (gold != labels.negative).sum() + (predicted != labels.negative).sum()))


def score_probabilities(gold: np.ndarray, probabilities: np.ndarray, labels: Labels) -> dict[str, Any]:
    predicted = probabilities.argmax(axis=1)
    error = calibration_error(probabilities.max(axis=1).astype(np.float64), predicted == gold)
    return score(gold, predicted, labels) | {"calibration_error": error}


def estimate_f1(gold: np.ndarray, predicted: np.ndarray, shares: np.ndarray, labels: Labels) -> dict[str, Any] | None:
    """Micro-F1 where the classes have these `shares`, from a few held-out rows of each.

    The interval is a Bayesian bootstrap whose prior allows for errors that so few rows did not show.
    """
    confusion, relation = _confusion(gold, predicted, labels), np.arange(len(labels)) != labels.negative
    seen = confusion.sum(axis=1) > 0
    if not seen[~relation].all() or not seen[relation].any():
        return None

    def micro_f1(counts: np.ndarray) -> float:
        cells = _LARGE * (shares * seen)[:, None] * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
        return float(_f1_pair(cells.diagonal(), cells.sum(axis=1), cells.sum(axis=0), relation)[0])

    random, prior = np.random.default_rng(0), np.where(np.eye(len(labels)), 0.25, 0.25 / (len(labels) - 1))
    point = micro_f1(confusion)
    low, high = np.quantile([micro_f1(random.gamma(confusion + prior)) for _ in range(_RESAMPLES)], [0.025, 0.975])
    return {"rows": len(gold), "micro_f1": point, "micro_f1_interval": [min(low, point), max(high, point)]}


def semeval_f1(gold: Sequence[str], predicted: Sequence[str | None]) -> float:
    """SemEval-2010 Task 8's official score: macro-F1 over the key's relations, whatever their direction.

    An answer with the wrong direction is wrong, and None is a row that was not answered.
    """

    def relations(labels: Sequence[str | None]) -> Counter[str]:
        return Counter(DIRECTION.sub("", label) for label in labels if label and DIRECTION.search(label))

    support, guesses = relations(gold), relations(predicted)
    hits = relations([label for label, guess in zip(gold, predicted, strict=True) if label == guess])
    return float(np.mean([2 * hits[name] / (support[name] + guesses[name]) for name in support] or [0]))


def _confusion(gold: np.ndarray, predicted: np.ndarray, labels: Labels) -> np.ndarray:
    return np.bincount(gold * len(labels) + predicted, minlength=len(labels) ** 2).reshape(len(labels), -1)


def _ratio(part: Any, whole: Any) -> Any:
    return part / np.maximum(whole, 1)


def _f1_pair(hits: np.ndarray, support: np.ndarray, guesses: np.ndarray, relation: np.ndarray) -> tuple[Any, Any]:
    """Micro and macro F1 from counts of shape [..., classes]."""
    doubled, total = 2 * hits[..., relation], (support + guesses)[..., relation]
    return _ratio(doubled.sum(-1), total.sum(-1)), _ratio(_ratio(doubled, total).sum(-1), (total > 0).sum(-1))


def _bootstrap(confusion: np.ndarray, relation: np.ndarray) -> tuple[Any, Any]:
    """Resampling rows is the same as resampling the matrix's cells, at a cost that rows do not add to."""
    gold, predicted = confusion.nonzero()
    counts = confusion[gold, predicted]
    draws = np.random.default_rng(0).multinomial(counts.sum(), counts / counts.sum(), _RESAMPLES).astype(float)
    of_gold, of_predicted = np.eye(len(confusion))[gold], np.eye(len(confusion))[predicted]
    return _f1_pair(draws @ (of_gold * of_predicted), draws @ of_gold, draws @ of_predicted, relation)
