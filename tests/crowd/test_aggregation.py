"""Dawid-Skene on simulated votes."""

import numpy as np
import pytest

from ray_relex.crowd.aggregation import Vote, aggregate

CLASSES = 4
TRUTH = np.random.default_rng(0).integers(CLASSES, size=400)


def simulated(accuracies):
    """A worker who does not know the answer guesses."""
    random = np.random.default_rng(1)
    return [
        Vote(item, worker, int(truth if random.random() < accuracy else random.integers(CLASSES)))
        for worker, accuracy in enumerate(accuracies)
        for item, truth in enumerate(TRUTH)
    ]


def accuracy(found):
    return np.mean([found[item].argmax() == truth for item, truth in enumerate(TRUTH)])


def test_careful_workers_outweigh_a_majority_who_guess():
    votes, counts = simulated([0.9, 0.9, 0, 0, 0]), np.zeros((len(TRUTH), CLASSES))
    for vote in votes:
        counts[vote.item, vote.label] += 1
    assert accuracy(aggregate(votes, CLASSES, {}, {})) > accuracy(counts) + 0.08


def test_a_good_models_opinion_helps_and_a_random_one_does_little_harm():
    votes = simulated([0.6, 0.6])
    alone = accuracy(aggregate(votes, CLASSES, {}, {}))
    assert accuracy(aggregate(votes, CLASSES, dict(enumerate(TRUTH)), {})) > alone + 0.1
    assert accuracy(aggregate(votes, CLASSES, dict(enumerate(TRUTH[::-1])), {})) > alone - 0.05


def test_known_labels_stand_and_show_which_worker_to_believe():
    found = aggregate(simulated([0, 1]), CLASSES, {}, dict(enumerate(TRUTH[:100])))
    np.testing.assert_array_equal([found[item] for item in range(100)], np.eye(CLASSES)[TRUTH[:100]])
    assert accuracy(found) > 0.95


def test_only_items_and_labels_with_a_vote_get_probability():
    found = aggregate([Vote(7, 30, 0), Vote(7, 5, 2), Vote(3, 5, 2)], CLASSES, {9: 1}, {9: 1, 3: 3})
    assert found.keys() == {3, 7}
    for probabilities in found.values():
        assert probabilities[[0, 2]].sum() == pytest.approx(1)
    assert aggregate([], CLASSES, {0: 1}, {}) == {}
