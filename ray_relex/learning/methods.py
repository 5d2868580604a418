"""The method table. The students of Yu et al. 2022 differ only in what they make of ambiguous rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ray_relex.config.settings import PAPER_THRESHOLD, MethodName
from ray_relex.model.candidates import AMBIGUOUS, CONFIDENT, HARD, classify
from ray_relex.model.card import HeadName

_CONFIDENT_SHARE = 0.7
_LEAST_CONFIDENT_SHARE = 0.1


@dataclass(frozen=True)
class Method:
    """`target` is what an ambiguous row is labelled with (None drops it), and `negative` picks its loss.

    With `soft`, every row is labelled with the teacher's distribution, whatever its group.
    """

    head: HeadName
    has_student: bool = True
    target: Literal["top", "distribution", "candidates"] | None = None
    negative: bool = False
    soft: bool = False

    @property
    def groups(self) -> tuple[int, ...]:
        if self.soft:
            return CONFIDENT, AMBIGUOUS, HARD
        return (CONFIDENT, AMBIGUOUS) if self.target else (CONFIDENT,)


METHODS: dict[MethodName, Method] = {
    "supervised": Method("markers", has_student=False),
    "self_training": Method("markers"),
    "hard_pseudo": Method("markers", target="top"),
    "soft_pseudo": Method("markers", target="distribution"),
    "neg_hard": Method("markers", target="top", negative=True),
    "pos_partial": Method("markers", target="candidates"),
    "neg_partial": Method("markers", target="candidates", negative=True),
    "frozen": Method("spans", has_student=False),
    "auto": Method("spans", target="candidates", negative=True),
}


@dataclass(frozen=True)
class Targets:
    """`weights` [rows, classes] sum to 1 in each row.

    Where `negative` [rows] is set, the row teaches only that the labels of weight 0 are wrong.
    """

    weights: np.ndarray
    negative: np.ndarray

    @classmethod
    def of_labels(cls, labels: np.ndarray, classes: int) -> Targets:
        return cls(np.eye(classes, dtype=np.float32)[labels], np.zeros(len(labels), dtype=bool))

    @classmethod
    def of_seeds(cls, labels: np.ndarray, possible: np.ndarray) -> Targets:
        """A row with no label teaches only that it has none but the `possible` ones."""
        undecided = labels < 0
        weights = cls.of_labels(labels, possible.shape[1]).weights
        weights[undecided] = (possible / possible.sum(axis=1, keepdims=True))[undecided]
        return cls(weights, undecided)

    @classmethod
    def of_teacher(cls, probabilities: np.ndarray, method: Method, threshold: float, max_candidates: int) -> Targets:
        """Targets for rows that are in the method's groups."""
        if method.soft:
            return cls(probabilities, np.zeros(len(probabilities), dtype=bool))
        candidates, groups = classify(probabilities, threshold, max_candidates)
        ambiguous = groups == AMBIGUOUS
        weights = cls.of_labels(probabilities.argmax(axis=1), probabilities.shape[1]).weights
        if method.target == "distribution":
            weights[ambiguous] = probabilities[ambiguous]
        elif method.target == "candidates":
            weights[ambiguous] = (candidates / candidates.sum(axis=1, keepdims=True))[ambiguous]
        return cls(weights, ambiguous & method.negative)


def threshold_from_pool(probabilities: np.ndarray, wanted: float | None) -> float:
    """A T that leaves confident rows: 70% of the pool by default, and at least 10% where T is given."""
    top = probabilities.max(axis=1).astype(np.float64)

    def keeping(share: float) -> float:
        # Just under a row's own confidence, since Algorithm 1 wants it strictly above T.
        return float(np.quantile(top, 1 - share, method="lower")) - 1e-6

    if wanted is None:
        return min(PAPER_THRESHOLD, keeping(_CONFIDENT_SHARE))
    return min(wanted, keeping(_LEAST_CONFIDENT_SHARE))
