"""What an owner gets from a campaign: its labels, its turns, taking votes back, and its end."""

import numpy as np
import pytest
from campaigns import LABELS, Annotator, Simulated, import_rows, item_in, make_campaign, opinions, passed, work_in_turns
from fastapi.testclient import TestClient

from ray_relex.crowd import imports, people
from ray_relex.crowd.exchange import task_rows, vote_rows
from ray_relex.crowd.results import Results
from ray_relex.crowd.status import status
from ray_relex.crowd.turns import end_turn
from ray_relex.crowd.web import make_app
from ray_relex.crowd.wording import progress_in_words
from ray_relex.errors import InputError


def finish(*annotators, **how):
    for annotator in annotators:
        while annotator.do("step").page == "task":
            annotator.answer(**how)


def outcome(store):
    found = status(store)
    totals = [found[name] for name in ("sets", "settled", "open", "votes", "agreement", "precision", "done")]
    return Results.of(store).records(), list(task_rows(store, None)), sorted(map(str, vote_rows(store))), totals


@pytest.mark.parametrize(("unrelated", "strength"), [(0.9, 0.1), (0.8, 0.5)])
def test_a_weak_models_quiz_does_not_overrule_careful_annotators(tmp_path, unrelated, strength):
    random = np.random.default_rng(1)
    truth = np.where(random.random(200) < unrelated, 2, random.integers(2, size=200))
    guessed = np.where(random.random(200) < strength, truth, random.integers(3, size=200))
    store = make_campaign(tmp_path, model=opinions(600)[3 * np.arange(200) + guessed], pass_mark=0, check_share=0.2)
    with TestClient(make_app(store)) as client:
        links = [f"/a/{people.invite(store, name)}" for name in "abc"]
        work_in_turns([Simulated(link, client, lambda sentence: truth[item_in(sentence)]) for link in links])
    found, rows = status(store), Results.of(store).records()
    assert max(one["accuracy"] for one in found["annotators"]) < 0.7  # The model's keys are that wrong.
    assert (found["done"], len(rows)) == (True, found["to_annotate"])
    assert [row["relation"] for row in rows] == [LABELS.names[truth[int(row["id"][1:])]] for row in rows]


def test_split_votes_become_a_candidate_set(tmp_path):
    store = make_campaign(tmp_path, questions=1, check_share=0, random_share=0.5)
    one, other = passed(store, "a", "b")
    one.answer(20), other.answer(20)
    while (item := one.answer().item) not in Results.of(store).random_share()[0]:
        other.answer()
    other.answer(off_by=1)
    (split,) = [row for row in Results.of(store).records() if not row["relation"]]
    assert set(split["relation_set"]) == {LABELS.names[item % 3], LABELS.names[(item + 1) % 3]}


def test_a_new_model_changes_no_earlier_label_and_never_teaches_with_an_item_that_was_voted_on(tmp_path):
    store = make_campaign(tmp_path, questions=4, random_share=0, check_share=0.2)
    for seed, annotator in enumerate(passed(store, "a", "b")):
        for off_by in np.random.default_rng(seed).choice([0, 0, 1], 40):
            annotator.answer(off_by=int(off_by))
    before = Results.of(store).records()
    assert end_turn(store, np.roll(opinions(300)[::-1], 1, axis=0)).adopted
    results = Results.of(store)
    assert results.records() == before
    assert any(item.answer != item.opinion for item in results.voted)
    assert {item.role for item in results.voted} == {"annotation"}


def test_the_better_model_on_the_random_share_is_kept_and_both_are_shown(tmp_path):
    fair, poor = opinions(300), np.roll(opinions(300), 1, axis=0)
    fair[:100] = poor[:100]
    store = make_campaign(tmp_path, model=fair, random_share=0.3)
    import_rows(store, [(item, "elsewhere", item) for item in range(200)])
    before, worse = outcome(store), end_turn(store, poor)
    assert (worse.adopted, worse.new_f1, outcome(store)) == (False, 0, before)
    assert not end_turn(store, opinions(300), usable=False).adopted
    better, found = end_turn(store, opinions(300)), status(store)
    assert (better.adopted, better.earlier_f1, better.new_f1) == (True, worse.earlier_f1, 1)
    assert (found["precision"]["share"], found["model"]) == (1, str(tmp_path / "turn-3" / "model"))
    said = f"0.0 for the new model and {100 * worse.earlier_f1:.1f} for the earlier one. The earlier model stays"
    assert said in progress_in_words(found)[0]
    end_turn(store, poor)
    assert status(store)["model"] == found["model"]


def test_an_excluded_annotator_counts_for_nothing_until_included_again(tmp_path):
    store = make_campaign(tmp_path, questions=2, check_share=0.2)
    passed(store, "a")[0].answer(30)
    alone, (other,) = outcome(store), passed(store, "b")
    other.answer(10), other.answer(30, off_by=1)
    both, task = outcome(store), other.do("step").task
    assert both != alone
    assert people.set_excluded(store, "b", True) == status(store)["annotators"][1]["votes"] > 25
    assert (outcome(store), other.do("step").page, other.do("answer", task.id, 0)) == (alone, "paused", False)
    people.set_excluded(store, "b", False)
    assert (outcome(store), other.do("step").page) == (both, "task")


def test_an_import_is_undone_and_redone_whole(tmp_path):
    store = make_campaign(tmp_path, questions=1, check_share=0)
    passed(store, "a")[0].answer(20)
    before = outcome(store)
    first = import_rows(store, [(item, worker, item + 1) for item in range(300) for worker in "xy"])
    after = outcome(store)
    assert (imports.set_undone(store, first.number, True), outcome(store)) == (600, before)
    assert (imports.set_undone(store, first.number, False), outcome(store)) == (600, after)
    assert imports.set_undone(store, first.number, False) == 0
    with pytest.raises(InputError, match="no import 9"):
        imports.set_undone(store, 9, True)


def test_undoing_an_import_spares_anothers_votes_and_makes_room_for_a_correction(tmp_path):
    store = make_campaign(tmp_path)
    first, second = (import_rows(store, [(item, "x", 0) for item in some]) for some in ([1, 2], [2, 3]))
    assert (second.new, second.repeated, imports.set_undone(store, first.number, True)) == (1, 1, 1)
    import_rows(store, [(1, "x", 1)])
    with pytest.raises(InputError, match="x has since given another answer to r1"):
        imports.set_undone(store, first.number, False)
    assert {row["id"]: row["label"] for row in vote_rows(store)} == {"r1": "leads", "r2": "founded", "r3": "founded"}
    assert [one["undone"] for one in status(store)["imports"]] == [True, False, False]


def test_after_a_retrain_every_open_item_can_be_given_and_the_campaign_ends(tmp_path):
    store = make_campaign(tmp_path, size=90, questions=3, check_share=0.3)
    annotators = passed(store, "a", "b")
    annotators[0].answer(20), annotators[1].answer(20)
    met = {task.item for task in Results.of(store).answers if task.kind == "question"}
    assert end_turn(store, opinions(90)[::-1, ::-1]).adopted
    assert met <= {int(row["id"][1:]) for row in task_rows(store, None)}
    assert not status(store)["done"]
    finish(*annotators, *annotators)
    found = status(store)
    assert (found["done"], found["open"], found["settled"]) == (True, 0, found["to_annotate"])
    assert progress_in_words(found)[0] == "Done: every item is settled."


def test_links_change_neither_what_is_settled_nor_that_a_campaign_is_done(tmp_path):
    def progress():
        found = status(store)
        return found["done"], found["settled"], found["open"]

    store = make_campaign(tmp_path, size=60, questions=1, check_share=0)
    one, other = passed(store, "a", "b")
    finish(one), other.answer(5, off_by=1)
    assert not progress()[0]
    finish(other)
    done = progress()
    assert (done[0], done[2]) == (True, 5)
    assert "5 have too few votes to settle" in progress_in_words(status(store))[0]
    for change, name in ((people.invite, "c"), (people.revoke, "a"), (people.revoke, "b"), (people.revoke, "c")):
        change(store, name)
        assert progress() == done
    (newcomer := Annotator(store, "d")).answer(2)
    assert not progress()[0]
    finish(newcomer)
    assert progress()[0]
