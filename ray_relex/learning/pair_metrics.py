"""Scores for each entity pair, which is how far a distant label can be believed."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from ray_relex.data.labels import Labels, labels_in
from ray_relex.data.schema import Record, pair_key

_CURVE_POINTS = 200


def score_pairs(
    records: Iterable[Record], probabilities: np.ndarray, labels: Labels, symmetric: Collection[str] = ()
) -> dict[str, Any]:
    """A fact is as likely as its likeliest sentence, and is predicted if it is some sentence's best label.

    A fact that the labels lack counts as wrong, so precision is a lower bound where pairs are unknown. A `symmetric`
    fact counts once, whichever way it is labelled or predicted.
    """
    numbers: dict[tuple[str, str], int] = defaultdict(lambda: len(numbers))
    rows = [(numbers[pair_key(record)], labels.numbers(labels_in(record))) for record in records]
    pair = np.array([number for number, _ in rows])
    likelihood: np.ndarray = np.zeros((len(numbers), len(labels)))
    gold, predicted = likelihood > 0, likelihood > 0
    for number, given in rows:
        gold[number, given] = True
    np.maximum.at(likelihood, pair, probabilities)
    predicted[pair, probabilities.argmax(axis=1)] = True
    unknown, relation = int((~gold.any(axis=1)).sum()), np.arange(len(labels)) != labels.negative
    both_ways = [(at, other) for key, at in numbers.items() if (other := numbers.get(key[::-1], -1)) > at]
    kept, dropped = (np.ix_(side, labels.numbers(symmetric)) for side in np.array(both_ways, int).reshape(-1, 2).T)
    for values in (gold, predicted, likelihood):
        values[kept], values[dropped] = np.maximum(values[kept], values[dropped]), 0
    gold, predicted, likelihood = (
        gold[:, relation].ravel(),
        predicted[:, relation].ravel(),
        likelihood[:, relation].ravel(),
    )

    order = np.argsort(-likelihood, kind="stable")
    ends = np.flatnonzero(np.diff(likelihood[order], append=-1))  # Equal scores pass a threshold together.
    hits, facts, right = gold[order].cumsum()[ends], int(gold.sum()), int((gold & predicted).sum())
    precision, recall = hits / (ends + 1), hits / max(facts, 1)
    shown = np.unique(np.minimum(np.searchsorted(recall, np.linspace(0, 1, _CURVE_POINTS + 1)[1:]), len(ends) - 1))
    return {
        "rows": len(rows),
        "pairs": len(numbers),
        "unknown_pairs": unknown,
        "facts": facts,
        "pr_auc": float(precision @ np.diff(recall, prepend=0)),
        "precision": right / max(int(predicted.sum()), 1),
        "recall": right / max(facts, 1),
        "micro_f1": 2 * right / max(facts + int(predicted.sum()), 1),
        "curve": {
            "threshold": likelihood[order][ends][shown].tolist(),
            "precision": precision[shown].tolist(),
            "recall": recall[shown].tolist(),
        },
    }
