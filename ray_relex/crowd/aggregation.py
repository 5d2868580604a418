"""From votes to probabilities: Dawid and Skene (1979) on crowd-kit, with a prior for workers who voted little."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene
from scipy.special import softmax

_OPINION = -1
_TURNS = 30
_PRIOR_VOTES = 5.0
_PRIOR_ACCURACY = 0.8
_CORRELATION = 0.1


class Vote(NamedTuple):
    """Numbers, from 0."""

    item: int
    worker: int
    label: int


class _Smoothed(DawidSkene):
    """crowd-kit fits each worker's errors to that worker's votes alone, so that a few votes make it certain.

    Here they start as the whole crowd's, made more random for a worker who is less often right.
    """

    def __init__(self, classes: int) -> None:
        super().__init__(n_iter=_TURNS, tol=-np.inf)
        self._classes, self._started = classes, False

    @staticmethod
    def _e_step(data: pd.DataFrame, priors: pd.Series, errors: pd.DataFrame) -> pd.DataFrame:
        """A hard sentence misleads all its readers, so n votes count as n / (1 + (n - 1) * correlation)."""
        voted = data["worker"] != _OPINION
        weights = 1 / (1 + (voted.groupby(data["task"]).transform("sum") - 1) * _CORRELATION * voted)
        evidence = data.join(np.log(errors), on=["worker", "label"])[errors.columns].mul(weights, axis=0)
        scores = evidence.groupby(data["task"]).sum() + np.log(priors.reindex(errors.columns).fillna(0) + 1e-10)
        return pd.DataFrame(softmax(scores, axis=1), scores.index, scores.columns)

    def _m_step(self, data: pd.DataFrame, probas: pd.DataFrame, *_: Any) -> pd.DataFrame:  # type: ignore[override]
        size, voted = self._classes, data[data["worker"] != _OPINION]
        if not self._started:  # The model has no say in the first guess, or it would vouch for itself.
            probas, self._started = pd.crosstab(voted["task"], voted["label"], normalize="index"), True
        workers, worker = np.unique(data["worker"], return_inverse=True)
        counts = np.zeros((len(workers), size, size))  # [worker, answer, truth]
        truths = probas.reindex(index=data["task"], columns=range(size), fill_value=0).to_numpy()
        np.add.at(counts, (worker, data["label"].to_numpy()), truths)
        usual = np.where(np.eye(size), _PRIOR_ACCURACY, (1 - _PRIOR_ACCURACY) / (size - 1))
        crowd = counts[workers != _OPINION].sum(axis=0) + _PRIOR_VOTES * usual
        lead = max(crowd.trace() / crowd.sum() - 1 / size, 1e-6)
        own_lead = (counts.trace(axis1=1, axis2=2) - counts.sum(axis=(1, 2)) / size + _PRIOR_VOTES * lead) / (
            counts.sum(axis=(1, 2)) + _PRIOR_VOTES
        )
        care = (own_lead / lead).clip(0, 1)[:, None, None]
        counts += _PRIOR_VOTES * (care * crowd / crowd.sum(axis=0) + (1 - care) / size)
        errors = (counts / counts.sum(axis=1, keepdims=True)).reshape(-1, size)
        return pd.DataFrame(errors, pd.MultiIndex.from_product([workers, range(size)], names=["worker", "label"]))[
            sorted(set(data["label"]))
        ]


def aggregate(
    votes: Sequence[Vote], classes: int, opinions: Mapping[int, int], known: Mapping[int, int]
) -> dict[int, np.ndarray]:
    """Probabilities [classes] for each item that has a vote.

    `opinions` are a model's labels, weighed as one more worker's. `known` labels, such as a quiz's, rate workers.
    """
    if not votes:
        return {}
    items = {vote.item for vote in votes}
    given = [*votes, *((item, _OPINION, label) for item, label in opinions.items() if item in items)]
    data = pd.DataFrame(given, columns=["task", "worker", "label"])
    seen = set(data["label"])
    anchors = pd.Series({item: label for item, label in known.items() if item in items and label in seen}, dtype=int)
    with warnings.catch_warnings(action="ignore"):  # crowd-kit passes pandas an argument that it has deprecated.
        found = _Smoothed(classes).fit_predict_proba(data, anchors if len(anchors) else None)
    return dict(zip(found.index.tolist(), found.reindex(columns=range(classes), fill_value=0).to_numpy(), strict=True))
