"""From votes to probabilities: Dawid and Skene (1979), with a prior for workers who voted little."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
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


def aggregate(
    votes: Sequence[Vote], classes: int, opinions: Mapping[int, int], known: Mapping[int, int]
) -> dict[int, np.ndarray]:
    """Probabilities [classes] for each item that has a vote.

    `opinions` are a model's labels, weighed as one more worker's. `known` labels, such as a quiz's, rate workers.
    """
    if not votes:
        return {}
    items = sorted({vote.item for vote in votes})
    given = np.array([*votes, *((item, _OPINION, opinions[item]) for item in items if item in opinions)])
    item, label, human = np.searchsorted(items, given[:, 0]), given[:, 2], given[:, 1] != _OPINION
    workers, worker = np.unique(given[:, 1], return_inverse=True)
    one_hot, seen = np.eye(classes), np.isin(range(classes), label)
    anchors = {at: known[one] for at, one in enumerate(items) if one in known and seen[known[one]]}

    def anchored(truths: np.ndarray) -> np.ndarray:
        truths[list(anchors)] = one_hot[list(anchors.values())]
        return truths

    def shares(chosen: np.ndarray | slice) -> np.ndarray:
        counts = _sums(one_hot[label[chosen]], item[chosen], len(items))
        return counts / counts.sum(axis=1, keepdims=True)

    # A hard sentence misleads all its readers, so n votes count as n / (1 + (n - 1) * correlation).
    weights = 1 / (1 + (np.bincount(item, human)[item] - 1) * _CORRELATION * human)
    # The model has no say in the first guess at the truth, or it would vouch for itself.
    truths, prior = shares(human), anchored(shares(slice(None))).mean(axis=0)
    for _ in range(_TURNS):
        counts = _sums(truths[item], worker * classes + label, len(workers) * classes)
        confusion = _confusion_matrices(counts.reshape(-1, classes, classes), workers != _OPINION)
        scores = _sums(np.log(confusion)[worker, label] * weights[:, None], item, len(items)) + np.log(prior + 1e-10)
        truths = anchored(softmax(np.where(seen, scores, -np.inf), axis=1))
        prior = truths.mean(axis=0)
    return dict(zip(items, truths, strict=True))


def _confusion_matrices(counts: np.ndarray, human: np.ndarray) -> np.ndarray:
    """Each answer's probability from its count, both [worker, answer, truth].

    Fitted to a worker's own votes alone, a few would make it certain. So each starts as the whole crowd's, made more
    random for a worker who is less often right.
    """
    size = counts.shape[1]
    usual = np.where(np.eye(size), _PRIOR_ACCURACY, (1 - _PRIOR_ACCURACY) / (size - 1))
    crowd = counts[human].sum(axis=0) + _PRIOR_VOTES * usual
    lead = max(crowd.trace() / crowd.sum() - 1 / size, 1e-6)
    votes = counts.sum(axis=(1, 2))
    own_lead = (counts.trace(axis1=1, axis2=2) - votes / size + _PRIOR_VOTES * lead) / (votes + _PRIOR_VOTES)
    care = (own_lead / lead).clip(0, 1)[:, None, None]
    counts = counts + _PRIOR_VOTES * (care * crowd / crowd.sum(axis=0) + (1 - care) / size)
    return counts / counts.sum(axis=1, keepdims=True)


def _sums(rows: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    return np.column_stack([np.bincount(groups, column, count) for column in rows.T])
