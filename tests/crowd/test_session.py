"""Mining, and an annotator's way through a campaign, with no server."""

from collections import Counter

import numpy as np
import pytest
from campaigns import LABELS, Annotator, import_rows, make_campaign, opinions, passed
from hypothesis import given, settings
from hypothesis import strategies as st

from ray_relex.config.settings import Crowd
from ray_relex.crowd import imports, people
from ray_relex.crowd.exchange import vote_rows
from ray_relex.crowd.mining import mine
from ray_relex.crowd.results import Results
from ray_relex.crowd.status import status
from ray_relex.crowd.turns import end_turn


def test_each_label_is_split_10_10_80_by_confidence_and_the_closest_calls_come_first():
    sets = mine(opinions(300), 2, np.zeros(300, dtype=bool), Crowd(random_share=0), 1)
    for label in range(3):
        assert sets.roles[label::3].tolist() == ["annotation"] * 80 + ["quiz"] * 10 + ["instruction"] * 10
    assert max(np.flatnonzero((sets.ranks < 6) & (sets.roles == "annotation"))) < 12


def test_the_random_share_comes_from_the_whole_pool_and_outlasts_the_model():
    one, other = (mine(p, 2, np.zeros(3000, dtype=bool), Crowd(), 1) for p in (opinions(3000), opinions(3000)[::-1]))
    drawn = np.flatnonzero(one.roles == "random")
    assert (len(drawn), drawn.tolist()) == (300, np.flatnonzero(other.roles == "random").tolist())
    assert np.mean(drawn >= 2400) == pytest.approx(0.2, abs=0.06)


def test_each_turn_adds_its_share_of_random_items():
    first = mine(opinions(3000), 2, np.zeros(3000, dtype=bool), Crowd(), 1)
    taken = np.isin(first.roles, ["annotation", "random"]) & (first.ranks < 300)
    second = mine(opinions(3000)[::-1], 2, taken, Crowd(), 1)
    assert np.sum((second.roles == "random") & ~taken & (second.ranks < 300)) == pytest.approx(42, abs=3)


def test_a_failed_quiz_is_retaken_with_new_questions_until_the_attempts_run_out(tmp_path):
    annotator, asked = Annotator(make_campaign(tmp_path, questions=4, attempts=2), "a"), []
    for _ in range(2):
        asked += [annotator.answer(off_by=off_by).item for off_by in (0, 0, 1, 1)]
        assert annotator.do("step").page == "result"
        annotator.do("go_on", "result")
    assert (annotator.do("step").page, len(set(asked))) == ("result", 8)


def test_a_small_quiz_set_is_enough(tmp_path):
    annotator = Annotator(make_campaign(tmp_path, size=9, random_share=0), "a")
    assert annotator.do("standing").size == 3
    annotator.answer(3, off_by=1)
    annotator.do("go_on", "result")
    annotator.answer(3)
    assert annotator.do("step").task.kind == "vote"


def test_an_answer_that_many_dispute_counts_against_no_one_and_is_put_to_a_vote(tmp_path):
    store = make_campaign(tmp_path, questions=2, pass_mark=1, check_share=0)
    silent, *disputing = (Annotator(store, name) for name in "abcd")
    item = silent.answer(off_by=1).item
    silent.answer()
    for annotator in disputing:
        assert silent.do("step").page == "result"
        annotator.answer(off_by=1, dispute=True)
    assert (silent.do("step").task.kind, silent.do("step").task.item) == ("vote", item)
    assert passed(store, "e")[0].do("step").task.item == item


def withdraw_next_question(store, off_by):
    """Newcomers give one other answer to the first question, and dispute it. Returns its item."""
    before = status(store)["withdrawn"]
    while (found := status(store))["withdrawn"] == before:
        item = Annotator(store, f"newcomer {len(found['annotators'])}").answer(off_by=off_by, dispute=True).item
    return item


@pytest.mark.parametrize(("off_by", "page"), [(1, "task"), (2, "result")])
def test_a_withdrawn_question_is_right_for_those_who_answered_as_its_disputers_did(tmp_path, off_by, page):
    """Six right of the other nine would not pass."""
    store = make_campaign(tmp_path, attempts=1)
    annotator = Annotator(store, "a")
    annotator.answer(off_by=off_by), annotator.answer(3, off_by=1), annotator.answer(6)
    assert annotator.do("step").page == "result"
    withdraw_next_question(store, 1)
    assert annotator.do("step").page == page


def test_a_withdrawn_question_on_someones_screen_is_not_corrected(tmp_path):
    store = make_campaign(tmp_path, questions=2)
    annotator = Annotator(store, "a")
    task = annotator.do("step").task
    assert withdraw_next_question(store, 1) == task.item
    annotator.do("answer", task.id, (task.item + 2) % 3)
    assert annotator.do("step").page == "task"


@pytest.mark.parametrize("emptied_by", ["withdrawals", "an import"])
def test_a_quiz_with_no_questions_is_not_passed(tmp_path, emptied_by):
    store = make_campaign(tmp_path, size=9, random_share=0)
    if emptied_by == "withdrawals":
        while status(store)["has_quiz"]:
            withdraw_next_question(store, 1)
    else:
        import_rows(store, [(item, "elsewhere", item + 1) for item in range(9)])
    annotator = Annotator(store, "a")
    assert (annotator.do("step").page, annotator.do("standing").passed) == ("no_quiz", False)
    assert not status(store)["has_quiz"]


def test_imported_votes_for_the_quizs_own_answers_leave_it_whole(tmp_path):
    store = make_campaign(tmp_path)
    annotator = Annotator(store, "a")
    task = annotator.do("step").task
    import_rows(store, [(item, "a", item) for item in range(300) if item != task.item])
    assert annotator.do("step").task.id == task.id
    import_rows(store, [(item, "elsewhere", item) for item in range(300)])
    assert Annotator(store, "b").do("standing").size == 10


def mostly_unrelated(size=600, related=24):
    """The model finds a relation in a few rows. It still gives item n the label n % 3 there."""
    return np.where(np.arange(size)[:, None] < related, opinions(size), opinions(3 * size)[2::3])


@pytest.mark.parametrize("key", range(3))
def test_one_key_passes_no_quiz_and_scores_a_third_on_checks_that_never_run_out(tmp_path, key):
    store = make_campaign(tmp_path, model=mostly_unrelated(), check_share=0.3)
    lazy, turncoat = Annotator(store, "a"), Annotator(store, "b")
    assert {item.answer for item in lazy.do("examples")} == {0, 1, 2}
    for _ in range(3):
        while lazy.do("step").page == "task":
            lazy.answer(label=key)
        assert lazy.do("step").page == "result"
        lazy.do("go_on", "result")
    while (task := turncoat.do("step").task).kind == "question":
        turncoat.answer(label=task.key)
    assert status(store)["annotators"][1]["accuracy"] is None
    shown = [turncoat.answer(label=key) for _ in range(150)]
    found = status(store)["annotators"][1]
    assert {task.key for task in shown[-50:]} == {None, 0, 1, 2}
    assert found["checks"] == sum(task.kind == "check" for task in shown) > 30
    assert found["accuracy"] == pytest.approx(1 / 3, abs=0.05)


def test_not_sure_on_a_check_is_neither_wrong_nor_corrected(tmp_path):
    store = make_campaign(tmp_path, questions=1, check_share=0.5)
    (annotator,) = passed(store, "a")
    right = [annotator.answer().kind for _ in range(10)]
    unsure = [(annotator.answer(off_by=None).kind, annotator.do("step").page) for _ in range(10)]
    found = status(store)["annotators"][0]
    assert set(unsure) == {("vote", "task"), ("check", "task")}
    assert (found["checks"], found["accuracy"]) == (right.count("check"), 1)


@pytest.mark.parametrize(
    ("answers", "votes"), [([0, 0, 0], 2), ([0, 1, 0], 3), ([0, 1, 0, 0, 0], 4), ([0, 1, None, 2, 0, 0, 0], 5)]
)
def test_voting_stops_when_a_label_leads_by_two_or_at_five_or_when_all_have_voted(tmp_path, answers, votes):
    store = make_campaign(tmp_path, questions=1, check_share=0)
    annotators = passed(store, *"abcdefg"[: len(answers)])
    voted_on = [annotator.answer(off_by=off_by).item for annotator, off_by in zip(annotators, answers, strict=True)]
    assert voted_on.count(voted_on[0]) == votes


def test_an_annotator_cannot_answer_anothers_task(tmp_path):
    store = make_campaign(tmp_path, questions=1, check_share=0)
    one, other = passed(store, "a", "b")
    other.do("answer", one.do("step").task.id, 0)
    assert list(vote_rows(store)) == []


def test_annotators_at_work_together_do_not_overfill_an_item(tmp_path):
    annotators = passed(make_campaign(tmp_path, questions=1, check_share=0), *"abcdef")
    assert list(Counter(annotator.do("step").task.item for annotator in annotators).values()) == [2, 2, 2]


def test_undo_takes_a_vote_back_but_not_a_check_whose_answer_was_shown(tmp_path):
    store = make_campaign(tmp_path, questions=1, check_share=0.5)
    (annotator,), kinds = passed(store, "a"), set()
    for _ in range(12):
        task = annotator.answer(off_by=1)
        waiting = annotator.do("step").task.id
        annotator.do("undo", waiting)
        annotator.do("undo", waiting)
        assert (annotator.do("step").task.id == task.id) == (task.kind == "vote")
        kinds.add(task.kind)
        if task.kind == "vote":
            annotator.answer()
    assert kinds == {"vote", "check"}
    assert all(row["label"] == LABELS.names[int(row["id"][1:]) % 3] for row in vote_rows(store))


ACTIONS = ["right"] * 4 + ["wrong"] * 3 + ["on", "undo", "dispute", "exclude", "import", "undo import", "retrain"]


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(ACTIONS)), min_size=20, max_size=50))
def test_after_any_order_of_actions_the_tallies_are_true_and_the_campaign_can_be_finished(tmp_path_factory, actions):
    store = make_campaign(tmp_path_factory.mktemp("campaign"), size=15, questions=2, pass_mark=0.5, check_share=0.3)
    annotators = [Annotator(store, name) for name in "abc"]
    for at, (who, action) in enumerate(actions):
        step, standing = annotators[who].do("step"), annotators[who].do("standing")
        task, item = (step.task.id, step.task.item) if step.task else (0, 0)
        if step.page == "task" and step.task.kind == "question":
            assert standing.answered < standing.size <= 2
        match action:
            case "right" | "wrong":
                annotators[who].do("answer", task, (item + (action == "wrong")) % 3)
            case "on":
                annotators[who].do("go_on", step.page, task)
            case "undo" | "dispute":
                annotators[who].do(action, task if action == "undo" else item)
            case "exclude":
                people.set_excluded(store, "abc"[who], step.page != "paused")
            case "import":
                import_rows(store, [(one, f"elsewhere {at}", one + who) for one in range(at % 5, 15, 5)])
            case "undo import" if files := status(store)["imports"]:
                imports.set_undone(store, files[-1]["number"], not files[-1]["undone"])
            case "retrain":
                end_turn(store, opinions(45)[np.arange(15) + 3 * ((np.arange(15) + at) % 10)])
    votes = list(vote_rows(store))
    assert len({(row["id"], row["worker"]) for row in votes}) == len(votes)
    assert {row["id"]: row["votes"] for row in Results.of(store).records()} == Counter(row["id"] for row in votes)
    while working := [(one, step) for one in annotators if (step := one.do("step")).task]:
        for one, step in working:
            one.answer() if step.page == "task" else one.do("go_on", step.page, step.task.id)
    pages = {one.do("step").page for one in annotators}
    assert "waiting" not in pages
    assert status(store)["done"] or "done" not in pages
    store.close()
