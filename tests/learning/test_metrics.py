import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from ray_relex.data.labels import Labels
from ray_relex.learning.metrics import score, semeval_f1

LABELS = Labels(("Other", "a", "b", "c"), ("other", "NA"))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=30))
def test_scores_agree_with_scikit_learn_leaving_out_no_relation(rows):
    gold, predicted = np.array([(1, 1), *rows]).T
    scores, relations = score(gold, predicted, LABELS), sorted({*gold, *predicted} - {0})
    for average in ("micro", "macro"):
        assert scores[f"{average}_f1"] == pytest.approx(f1_score(gold, predicted, labels=relations, average=average))


def test_the_interval_is_as_wide_as_sampling_theory_says():
    gold, predicted = np.ones(400, int), np.repeat([1, 2], [320, 80])
    assert score(gold, predicted, LABELS)["micro_f1_interval"] == pytest.approx([0.8 - 0.0392, 0.8 + 0.0392], abs=0.006)


@pytest.mark.parametrize(("case", "official"), [(1, 64.09), (2, 6.35)])
def test_the_official_scorers_cases(real_data, case, official):
    def answers(name):
        lines = (real_data / "semeval" / "scorer_cases" / f"{name}{case}.txt").read_text().splitlines()
        return dict(line.split() for line in lines)

    key, proposed = answers("answer_key"), answers("proposed_answer")
    assert round(100 * semeval_f1(list(key.values()), [proposed.get(row) for row in key]), 2) == official


def test_all_spellings_of_no_relation_are_one_class_that_keeps_the_users_spelling():
    labels = Labels.of_seeds(["founded", "None", "NA", "No Relation"], ("no_relation", "NA", "none"))
    assert labels.names == ("None", "founded")
    assert labels.numbers(["na", "no_relation", "founded"]).tolist() == [0, 0, 1]
