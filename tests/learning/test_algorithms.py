"""Algorithm 1, the losses, ridge regression and the choice of model, against worked values."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ray_relex.learning.evidence import Evidence
from ray_relex.learning.losses import draw_negatives, joint_loss, negative_loss
from ray_relex.learning.methods import METHODS, Targets, threshold_from_pool
from ray_relex.learning.ridge import fit_ridge
from ray_relex.model.candidates import CONFIDENT, GROUPS, classify

TABLE_1 = np.array([[0.56, 0.42, 0.02]], np.float32)


@pytest.mark.parametrize(
    ("probabilities", "threshold", "size", "candidates", "group"),
    [
        ([0.01, 0.96, 0.03], 0.95, 2, [1], "confident"),
        ([0.56, 0.42, 0.02], 0.95, 2, [0, 1], "ambiguous"),
        ([0.56, 0.42, 0.02], 0.95, 1, [0, 1], "hard"),
        ([0.3, 0.4, 0.3], 0.95, 2, [0, 1, 2], "hard"),
        ([0.125, 0.75, 0.125], 0.75, 2, [0, 1], "ambiguous"),  # The sum must be strictly above T.
        ([0.5, 0.25, 0.2499], 0.99999, 3, [0, 1, 2], "ambiguous"),  # Rounding never passes T.
    ],
)
def test_algorithm_1(probabilities, threshold, size, candidates, group):
    mask, groups = classify(np.array([probabilities]), threshold, size)
    assert (np.flatnonzero(mask[0]).tolist(), GROUPS[groups[0]]) == (candidates, group)


@given(st.integers(0, 1000), st.floats(0.01, 0.99), st.integers(2, 9))
def test_a_candidate_set_is_the_smallest_whose_sum_passes_t(seed, threshold, classes):
    row = np.random.default_rng(seed).dirichlet(np.full(classes, 0.5))
    (mask,), _ = classify(row[None], threshold, classes)
    assert row[mask].sum() > threshold >= row[mask].sum() - row[mask].min()
    assert mask.all() or row[mask].min() >= row[~mask].max()


@pytest.mark.parametrize(
    ("method", "possible_losses"),
    [
        ("hard_pseudo", [-math.log(0.5)]),
        ("soft_pseudo", [-(0.56 * math.log(0.5) + 0.42 * math.log(0.3) + 0.02 * math.log(0.2))]),
        ("pos_partial", [-(math.log(0.5) + math.log(0.3)) / 2]),
        ("neg_partial", [-math.log(1 - 0.2)]),
        ("neg_hard", [-math.log(1 - 0.2), -math.log(1 - 0.3)]),
    ],
)
def test_each_loss_on_the_papers_ambiguous_row_beside_a_confident_one(method, possible_losses):
    teacher = np.concatenate([TABLE_1, [[0.01, 0.98, 0.01]]], dtype=np.float32)
    targets = Targets.of_teacher(teacher, METHODS[method], 0.95, 2)
    logits = torch.tensor([[0.5, 0.3, 0.2]] * 2).log() + 7
    random, seen = np.random.default_rng(0), set()
    for _ in range(20):
        given_ = (targets.weights, targets.negative, draw_negatives(targets.weights, random))
        ambiguous, confident = joint_loss(logits, *map(torch.from_numpy, given_)).tolist()
        assert confident == pytest.approx(-math.log(0.3), abs=1e-5)
        seen.add(ambiguous)
    assert sorted(seen) == pytest.approx(possible_losses, abs=1e-5)


def test_self_training_drops_ambiguous_rows():
    assert METHODS["self_training"].groups == (CONFIDENT,)


def test_a_candidate_set_of_all_labels_teaches_nothing():
    wrong = draw_negatives(np.full((1, 3), 1 / 3), np.random.default_rng(0))
    assert negative_loss(torch.tensor([[1.0, 2.0, 3.0]]), torch.from_numpy(wrong)).item() == 0


def test_the_negative_loss_is_finite_and_pushes_back_when_the_wrong_label_is_certain():
    logits = torch.tensor([[200.0, 0.0, 0.0]], requires_grad=True)
    loss = negative_loss(logits, torch.tensor([0]))
    loss.backward()
    assert loss.item() == pytest.approx(200 - math.log(2))
    assert logits.grad[0].tolist() == pytest.approx([1, -0.5, -0.5])


@given(st.integers(0, 1000), st.integers(1, 50), st.sampled_from([None, 0.5, 0.999]), st.sampled_from([0.01, 100]))
def test_the_threshold_of_auto_always_selects_something(seed, rows, wanted, evenness):
    probabilities = np.random.default_rng(seed).dirichlet(np.full(10, evenness), rows).astype(np.float32)
    _, groups = classify(probabilities, threshold_from_pool(probabilities, wanted), 5)
    assert (groups == CONFIDENT).mean() >= 0.1


@pytest.mark.parametrize("width", [3, 30], ids=["over features", "over rows"])
def test_ridge_minimises_its_loss_and_scores_each_row_as_if_left_out(width):
    torch.manual_seed(0)
    features, targets, weights = torch.randn(12, width), torch.randn(12, 2), torch.rand(12) + 0.5
    ridge = fit_ridge(features, targets, weights, 0.7)
    residuals = (ridge.scores(features) - targets) * weights[:, None]
    torch.testing.assert_close(features.T @ residuals, -0.7 * ridge.weight, atol=1e-4, rtol=0)
    without_first = fit_ridge(features[1:], targets[1:], weights[1:], 0.7)
    torch.testing.assert_close(ridge.held_out[:1], without_first.scores(features[:1]), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("wins", "losses", "student_f1", "chance", "delivered"),
    [
        (0, 0, 0.8, 0.5, True),
        (0, 1, 0.9, 0.25, True),
        (2, 0, 0.9, 0.875, True),
        (2, 0, 0.7, 0.875, False),
        (1, 3, 0.7, 0.1875, False),
    ],
)
def test_the_student_is_delivered_only_on_evidence(wins, losses, student_f1, chance, delivered):
    evidence = Evidence(rows=50, teacher_f1=0.8, student_f1=student_f1, wins=wins, losses=losses)
    assert (evidence.chance, evidence.favours_student) == (pytest.approx(chance), delivered)
