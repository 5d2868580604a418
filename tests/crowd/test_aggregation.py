"""Dawid-Skene on simulated votes."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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
    return np.mean([found[item].label == truth for item, truth in enumerate(TRUTH)])


def test_careful_workers_outweigh_a_majority_who_guess():
    votes, counts = simulated([0.9, 0.9, 0, 0, 0]), np.zeros((len(TRUTH), CLASSES))
    for vote in votes:
        counts[vote.item, vote.label] += 1
    assert accuracy(aggregate(votes, CLASSES, {}, {})) > np.mean(counts.argmax(axis=1) == TRUTH) + 0.08


def test_a_good_models_opinion_helps_and_a_random_one_does_little_harm():
    votes = simulated([0.6, 0.6])
    alone = accuracy(aggregate(votes, CLASSES, {}, {}))
    assert accuracy(aggregate(votes, CLASSES, dict(enumerate(TRUTH)), {})) > alone + 0.1
    assert accuracy(aggregate(votes, CLASSES, dict(enumerate(TRUTH[::-1])), {})) > alone - 0.05


def test_known_labels_show_which_worker_to_believe():
    votes = [vote._replace(item=vote.item - 100) for vote in simulated([0, 1])]
    found = aggregate(votes, CLASSES, {}, dict(enumerate(TRUTH[:100], -100)))
    assert np.mean([found[item].label == truth for item, truth in enumerate(TRUTH[100:])]) > 0.95


def test_only_items_and_labels_with_a_vote_get_probability():
    found = aggregate([Vote(7, 30, 0), Vote(7, 5, 2), Vote(3, 5, 2), Vote(-1, 5, 1)], CLASSES, {9: 1, 3: 3}, {-1: 3})
    assert found.keys() == {3, 7}
    assert (found[7].probabilities[[0, 2]].sum(), found[3].probabilities[2]) == pytest.approx((1, 1))
    assert found[3].confidence < 0.95
    assert aggregate([], CLASSES, {0: 1}, {}) == aggregate([Vote(-1, 0, 0)], CLASSES, {}, {}) == {}


def test_careless_workers_are_outweighed_where_each_sees_few_items():
    random, skill = np.random.default_rng(0), np.repeat([0.9, 0.0], [6, 6])
    votes = [
        Vote(item, worker, label if random.random() < skill[worker] else random.integers(4))
        for item, label in enumerate(TRUTH)
        for worker in random.choice(12, 4, replace=False)
    ]
    majority = [Counter(vote.label for vote in votes[at : at + 4]).most_common(1)[0][0] for at in range(0, 1600, 4)]
    model = {item: label if random.random() < 0.8 else random.integers(4) for item, label in enumerate(TRUTH)}
    alone, helped = (accuracy(aggregate(votes, 4, given, {})) for given in ({}, model))
    assert np.mean(majority == TRUTH) + 0.05 < alone < helped


@settings(max_examples=100)
@given(
    skills=st.lists(st.floats(0.6, 1), min_size=1, max_size=6),
    unrelated=st.floats(0, 0.97),
    strength=st.floats(0, 1),
    classes=st.integers(3, 6),
)
def test_the_aggregate_is_never_worse_than_the_majority(skills, unrelated, strength, classes):
    """Over five campaigns of 300 items, each after a quiz whose keys are the model's. A tie is a fair guess.

    Either side wins a single close call by luck, so the two may differ by one item in 500.
    """
    lead = 0.0
    for seed in range(5):
        random, numbers = np.random.default_rng(seed), np.arange(-20, 300)
        truth = np.where(random.random(320) < unrelated, 0, random.integers(1, classes, 320))
        model, *said = (
            np.where(random.random(320) < skill, truth, (truth + random.integers(1, classes, 320)) % classes)
            for skill in (strength, *skills)
        )
        votes = [
            Vote(n, worker, label) for worker, own in enumerate(said) for n, label in zip(numbers, own, strict=True)
        ]
        found = aggregate(votes, classes, dict(zip(numbers, model, strict=True)), {})
        counts, truth = np.eye(classes)[np.array(said)].sum(axis=0)[20:], truth[20:]
        top, labels = counts == counts.max(axis=1, keepdims=True), np.array([found[n].label for n in range(300)])
        lead += (labels == truth).sum() - (top[np.arange(300), truth] / top.sum(axis=1)).sum()
        agreed = counts.max(axis=1) == len(skills)
        assert (labels == counts.argmax(axis=1))[agreed].all()
    assert lead >= -3
