"""Mining, an annotator's way through a campaign, and aggregation, with no server."""

from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
from campaigns import LABELS, make_campaign, opinions
from hypothesis import given, settings
from hypothesis import strategies as st

from ray_relex.config.settings import Crowd
from ray_relex.crowd import items, people
from ray_relex.crowd.aggregation import Vote, aggregate
from ray_relex.crowd.exchange import vote_rows
from ray_relex.crowd.mining import mine
from ray_relex.crowd.results import Results
from ray_relex.crowd.session import AnnotatorSession
from ray_relex.crowd.store import NOT_SURE


class Annotator:
    def __init__(self, store, name):
        self.store, self.token = store, people.invite(store, name)
        self.do("go_on", "definitions")
        self.do("go_on", "examples")

    @contextmanager
    def session(self):
        with self.store.writing() as database:
            yield AnnotatorSession.of(database, self.store.facts, self.token)

    def do(self, action, *arguments):
        with self.session() as session:
            return getattr(session, action)(*arguments)

    def answer(self, count=1, off_by=0, dispute=False):
        """Returns the last task that it answered."""
        for _ in range(count):
            task = self.do("step").task
            self.do("answer", task.id, NOT_SURE if off_by is None else (task.item + off_by) % 3)
            if task.key is not None and off_by != 0:
                self.do("dispute", task.item) if dispute else self.do("go_on", "correction", task.id)
        return task


def passed(store, *names):
    annotators = [Annotator(store, name) for name in names]
    for annotator in annotators:
        annotator.answer(store.facts.settings.questions)
    return annotators


def test_each_relation_is_split_10_10_80_by_confidence_and_the_closest_calls_come_first():
    sets = mine(opinions(300), 2, np.zeros(300, dtype=bool), Crowd(random_share=0), 1)
    for label in (0, 1):
        assert sets.roles[label::3].tolist() == ["annotation"] * 80 + ["quiz"] * 10 + ["instruction"] * 10
    assert set(sets.roles[2::3]) == {"annotation"}
    assert max(np.flatnonzero((sets.ranks < 6) & (sets.roles == "annotation"))) < 12


def test_the_random_share_comes_from_the_whole_pool_and_outlasts_the_model():
    one, other = (mine(p, 2, np.zeros(3000, dtype=bool), Crowd(), 1) for p in (opinions(3000), opinions(3000)[::-1]))
    drawn = np.flatnonzero(one.roles == "random")
    assert (len(drawn), drawn.tolist()) == (300, np.flatnonzero(other.roles == "random").tolist())
    assert np.mean(drawn >= 2400) == pytest.approx(0.2, abs=0.06)


def test_a_failed_quiz_is_retaken_with_new_questions_until_the_attempts_run_out(tmp_path):
    annotator, asked = Annotator(make_campaign(tmp_path, questions=4, attempts=2), "a"), []
    for _ in range(2):
        asked += [annotator.answer(off_by=off_by).item for off_by in (0, 0, 1, 1)]
        assert annotator.do("step").page == "result"
        annotator.do("go_on", "result")
    assert (annotator.do("step").page, len(set(asked))) == ("result", 8)


def test_a_small_quiz_set_is_enough(tmp_path):
    annotator = Annotator(make_campaign(tmp_path, size=9, random_share=0), "a")
    annotator.answer(2, off_by=1)
    annotator.do("go_on", "result")
    annotator.answer(2)
    assert annotator.do("step").task.kind == "vote"


def test_an_answer_that_many_dispute_counts_against_no_one_and_is_put_to_a_vote(tmp_path):
    store = make_campaign(tmp_path, questions=2, pass_mark=1, check_share=0)
    silent, *disputing = (Annotator(store, name) for name in "abcd")
    item = silent.answer(off_by=1).item
    silent.answer()
    for annotator in disputing:
        assert silent.do("step").page == "result"
        annotator.answer(off_by=1, dispute=True)
    assert silent.do("step").task.kind == "vote"
    assert passed(store, "e")[0].do("step").task.item == item
    assert Results.of(store).status()["annotators"][0]["accuracy"] == 1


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


@settings(max_examples=20)
@given(
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["right", "wrong", "undo", "dispute", "on"])), max_size=40)
)
def test_any_order_of_actions_keeps_the_tallies_true(tmp_path_factory, actions):
    store = make_campaign(tmp_path_factory.mktemp("campaign"), size=15, questions=1, check_share=0.3)
    annotators = [Annotator(store, name) for name in "abc"]
    for who, action in actions:
        with annotators[who].session() as session:
            step = session.step()
            task, item = (step.task.id, step.task.item) if step.task else (0, 0)
            if action in ("right", "wrong"):
                session.answer(task, (item + (action == "wrong")) % 3)
            elif action == "on":
                session.go_on(step.page, task)
            else:
                getattr(session, action)(task if action == "undo" else item)
    votes = list(vote_rows(store))
    assert len({(row["id"], row["worker"]) for row in votes}) == len(votes)
    assert {row["id"]: row["votes"] for row in Results.of(store).records()} == Counter(row["id"] for row in votes)
    store.close()


def test_a_new_turn_keeps_the_votes_and_never_teaches_with_their_items(tmp_path):
    store = make_campaign(tmp_path, questions=1, check_share=0)
    passed(store, "a")[0].answer(20)
    before = list(vote_rows(store))
    items.assign(store, opinions(301)[:0:-1], 2, 1)
    results = Results.of(store)
    assert (list(vote_rows(store)), {item.role for item in results.voted}) == (before, {"annotation", "random"})


def test_careless_workers_are_outweighed():
    random = np.random.default_rng(0)
    truth, skill = random.integers(4, size=400), np.repeat([0.9, 0.0], [6, 6])
    votes = [
        Vote(item, worker, label if random.random() < skill[worker] else random.integers(4))
        for item, label in enumerate(truth)
        for worker in random.choice(12, 4, replace=False)
    ]
    majority = [Counter(vote.label for vote in votes[at : at + 4]).most_common(1)[0][0] for at in range(0, 1600, 4)]
    model = {item: label if random.random() < 0.8 else random.integers(4) for item, label in enumerate(truth)}
    alone, helped = (
        np.mean([found[item].argmax() == label for item, label in enumerate(truth)])
        for found in (aggregate(votes, 4, given, {}) for given in ({}, model))
    )
    assert np.mean(majority == truth) + 0.05 < alone < helped


def test_split_votes_become_a_candidate_set_and_a_lone_annotator_outweighs_the_model(tmp_path):
    store = make_campaign(tmp_path, questions=1, check_share=0, random_share=0.5)
    one, other = passed(store, "a", "b")
    one.answer(20), other.answer(20)
    while (item := one.answer().item) not in {task.id for task in Results.of(store).voted if task.role == "random"}:
        other.answer()
    other.answer(off_by=1)
    (split,) = [row for row in Results.of(store).records() if not row["relation"]]
    assert set(split["relation_set"]) == {LABELS.names[item % 3], LABELS.names[(item + 1) % 3]}
    votes = [Vote(item, 1, item % 3) for item in range(60)]
    found = aggregate(votes, 3, {item: (item + (item % 10 < 4)) % 3 for item in range(60)}, {})
    assert [found[item].argmax() for item in range(60)] == [vote.label for vote in votes]
