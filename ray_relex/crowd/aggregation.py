"""From votes to labels: Dawid and Skene (1979), with a prior for workers who voted little."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

_ITERATIONS = 10  # Run to convergence on few votes, the estimates drift away from what the workers said.
_PRIOR_VOTES = 5.0
_PRIOR_ACCURACY = 0.8
_CORRELATION = 0.15


class Vote(NamedTuple):
    """`worker` and `label` are numbers from 0. An `item` below 0 is a test question, which only rates its workers."""

    item: int
    worker: int
    label: int


class Verdict(NamedTuple):
    """`probabilities` [classes] are 0 for a label that nobody voted for.

    `confidence` is the top label's probability before those are ruled out, so a lone vote has less than several.
    """

    probabilities: np.ndarray
    confidence: float

    @property
    def label(self) -> int:
        return int(self.probabilities.argmax())


def aggregate(
    votes: Sequence[Vote], classes: int, opinions: Mapping[int, int], known: Mapping[int, int]
) -> dict[int, Verdict]:
    """A verdict for each item from 0 that has a vote. It is one of the item's votes, so those who agree stand.

    `opinions` are a model's labels, weighed as one more worker's. Only labels that people vouch for are `known`.
    """
    items = sorted({vote.item for vote in votes})
    if not items or items[-1] < 0:
        return {}
    # A model is right far more often on test questions, which are its surest rows. There it is rated apart.
    given = np.array([*votes, *((item, -1 - (item < 0), opinions[item]) for item in items if item in opinions)])
    item, label, human = np.searchsorted(items, given[:, 0]), given[:, 2], given[:, 1] >= 0
    workers, worker = np.unique(given[:, 1], return_inverse=True)
    one_hot, is_test = np.eye(classes), np.array(items) < 0
    anchors = {at: known[one] for at, one in enumerate(items) if one in known}
    cast = _sums(one_hot[label[human]], item[human], len(items))

    # A hard sentence misleads all its readers, so n votes count as n / (1 + (n - 1) * correlation).
    weights = 1 / (1 + (cast.sum(axis=1)[item] - 1) * _CORRELATION * human)
    # The model has no say in the first guess at the truth, or it would vouch for itself.
    truths = cast / cast.sum(axis=1, keepdims=True)
    for _ in range(_ITERATIONS):
        truths[list(anchors)] = one_hot[list(anchors.values())]
        counts = _sums(truths[item], worker * classes + label, len(workers) * classes)
        confusion = _confusion_matrices(counts.reshape(-1, classes, classes), workers >= 0)
        scores = _sums(np.log(confusion)[worker, label] * weights[:, None], item, len(items))
        for group in (is_test, ~is_test):  # Test questions take the labels in turn; a pool does not.
            scores[group] += np.log(truths[group].sum(axis=0) + 1)
        truths = softmax(scores, axis=1)
    chosen = softmax(np.where(cast > 0, scores, -np.inf), axis=1)
    confidences = truths[np.arange(len(items)), chosen.argmax(axis=1)].tolist()
    return {one: Verdict(chosen[at], confidences[at]) for at, one in enumerate(items) if one >= 0}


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
    # The prior grows with the wrong labels. Otherwise chance gaps in equal workers' errors overrule their majority.
    counts = counts + _PRIOR_VOTES * (size - 1) * (care * crowd / crowd.sum(axis=0) + (1 - care) / size)
    return counts / counts.sum(axis=1, keepdims=True)


def _sums(rows: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    return np.column_stack([np.bincount(groups, column, count) for column in rows.T])
