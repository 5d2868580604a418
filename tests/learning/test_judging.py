"""Choosing a judge's questions, and joining its answers to a teacher's."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from ray_relex.data.labels import Labels
from ray_relex.learning.judging import Verdicts, temperature_by_judge, with_judge
from ray_relex.model.candidates import AMBIGUOUS, CONFIDENT, classify

LABELS = Labels(("a", "b", "none"), ("none",))
NAN = np.nan


def verdicts_of(answers):
    """One definition for each of a and b, asked one way."""
    both = np.stack([answers, np.full_like(answers, NAN, dtype=float)], 2).astype(np.float32)
    return Verdicts(both, np.broadcast_to([True, False], both.shape), np.arange(2), LABELS)


@given(st.integers(0, 10**6), st.integers(0, 300))
def test_questions_are_new_fit_their_rows_and_fill_the_budget_without_passing_it(seed, count):
    random = np.random.default_rng(seed)
    fit = random.random((60, 3, 2)) < 0.6
    answers = np.where(fit & (random.random(fit.shape) < 0.3), 1, NAN).astype(np.float32)
    verdicts = Verdicts(answers, fit, np.array([0, 0, 1]), LABELS)
    wanted, unasked = verdicts.next_questions(softmax(random.normal(size=(60, 3)), 1), count), fit & np.isnan(answers)
    assert not (wanted & ~unasked).any()
    assert min(count - 3, unasked.sum()) <= wanted.sum() <= count


def test_the_doubtful_rows_are_asked_about_and_so_is_a_relation_that_the_teacher_never_finds():
    logits = np.column_stack([np.linspace(-10, 10, 101), np.linspace(-30, -40, 101), np.zeros(101)])
    wanted = verdicts_of(np.full((101, 2), NAN)).next_questions(softmax(logits, 1), 17)[..., 0]
    assert np.flatnonzero(wanted[:, 0]).tolist() == [*range(44, 57), 99, 100]
    assert np.flatnonzero(wanted[:, 1]).tolist() == [0, 1]


def test_confidence_becomes_the_chance_that_the_judge_agrees():
    logits = np.tile(np.array([8, -50, 0], np.float32), (1000, 1))
    answers = np.full((1000, 2), NAN)
    answers[:400, 0], answers[400:500, 0] = 3, -3
    temperature = temperature_by_judge(logits, verdicts_of(answers))
    assert 0.78 < softmax(logits[0] / temperature)[0] < 0.83


def test_where_they_disagree_the_row_is_ambiguous_between_their_two_labels():
    logits = np.array([[5, 0, 0], [5, 0, 0], [0, 0, 5], [5, 0, 0], [5, 0, 0], [5, 0, 0]], np.float32)
    answers = [[4, NAN], [-4, NAN], [NAN, 3], [-1, 2], [NAN, NAN], [NAN, -3]]
    probabilities, disputed = with_judge(logits, verdicts_of(np.array(answers)))
    candidates, groups = classify(probabilities, 0.9, 2)
    assert disputed.tolist() == [False, True, True, True, False, False]
    assert groups.tolist() == [CONFIDENT, *[AMBIGUOUS] * 3, CONFIDENT, CONFIDENT]
    assert candidates[disputed].tolist() == [[1, 0, 1], [0, 1, 1], [1, 1, 0]]
