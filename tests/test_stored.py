"""What earlier releases stored still opens. Add a new format's files to `stored/`, and never change the old ones."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
from campaigns import Simulated, make_campaign, work_in_turns
from fastapi.testclient import TestClient
from helpers import read_json

from ray_relex import Extractor, InputError
from ray_relex.config.loading import load_settings
from ray_relex.crowd import imports, people
from ray_relex.crowd.exchange import vote_rows
from ray_relex.crowd.results import Results
from ray_relex.crowd.status import status
from ray_relex.crowd.store import Store
from ray_relex.crowd.web import make_app
from ray_relex.model.hardware import uses_int8
from ray_relex.pipeline.run_folder import RunFolder
from ray_relex.storage import Location

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize(("name", "rows"), read_json(STORED / "predictions.json").items())
def test_a_model_predicts_as_it_did(name, rows):
    predicted = Extractor.load(STORED / name, precision="fp32").predict(rows)
    assert [row["predicted_relation"] for row in predicted] == [row["predicted_relation"] for row in rows]
    assert [row["confidence"] for row in predicted] == pytest.approx([row["confidence"] for row in rows], abs=1e-4)


@pytest.mark.skipif(not uses_int8(torch.device("cpu"), "auto"), reason="this CPU has no int8 instructions")
def test_a_model_runs_in_int8_as_it_did():
    rows = read_json(STORED / "predictions.json")["model-1-int8"]
    found = np.array([row["confidence"] for row in Extractor.load(STORED / "model-1-int8", "cpu").predict(rows)])
    in_int8, exact = (np.abs(found - [row[name] for row in rows]).mean() for name in ("int8_confidence", "confidence"))
    assert in_int8 < exact / 2


def test_a_model_from_a_later_release_is_refused(tmp_path):
    (tmp_path / "relex.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="upgrade ray-relex"):
        Extractor.load(tmp_path)


def test_a_runs_state_and_settings_are_read():
    assert RunFolder(Location.of(STORED / "run-1")).state["sources"]["labeled"] == ["labeled.jsonl"]
    assert load_settings(str(STORED / "run-1" / "config.yaml"), {}).paper.learning_rate == 0.01


def stored_campaign(name, folder):
    """The campaign, and its votes as the file had them before it was opened."""
    votes = """SELECT json_extract(record, '$.id'), name, tasks.answer FROM tasks JOIN items ON items.id = item
    JOIN annotators ON annotators.id = annotator WHERE kind = 'vote' AND tasks.answer IS NOT NULL ORDER BY tasks.id"""
    with closing(sqlite3.connect(folder / "campaign.db")) as database:
        database.executescript((STORED / f"{name}.sql").read_text())
        before = database.execute(votes).fetchall()
    store = Store.open(folder)
    names = [*store.facts.labels.names, "not_sure"]
    return store, [{"id": key, "worker": worker, "label": names[answer]} for key, worker, answer in before]


def layout(store):
    with store.reading() as database:
        columns = "SELECT t.name, c.name, c.type FROM sqlite_master t LEFT JOIN pragma_table_info(t.name) c"
        return set(database.exec_driver_sql(columns)), database.exec_driver_sql("PRAGMA user_version").scalar()


def test_a_campaign_keeps_its_votes_and_links(tmp_path):
    store, votes = stored_campaign("campaign-1", tmp_path)
    assert list(vote_rows(store)) == votes
    assert [(one["votes"], one["passed"]) for one in status(store)["annotators"]] == [(2, True), (3, True)]
    assert "3 answered" in TestClient(make_app(store)).get("/a/link-a").text
    assert layout(store) == layout(make_campaign(tmp_path / "new"))


def test_a_campaign_of_format_1_that_was_retrained_and_stuck_can_be_finished(tmp_path):
    """It has a withdrawal, a revoked link, and an import that came while a question was on a screen."""
    store, votes = stored_campaign("campaign-1-retrained", tmp_path)
    assert list(vote_rows(store)) == votes
    assert {item.opinion for item in Results.of(store).voted} == {None}  # Its model has learnt their votes.
    with TestClient(make_app(store)) as client:
        work_in_turns([Simulated(f"/a/{token}", client) for token in people.tokens(store).values()])
    assert (status(store)["done"], list(vote_rows(store))[: len(votes)]) == (True, votes)


def test_a_campaign_of_format_2_keeps_what_was_taken_back(tmp_path):
    store, votes = stored_campaign("campaign-2", tmp_path)
    assert list(vote_rows(store)) == [vote for vote in votes if vote["worker"] != "simulated b"] != votes
    people.set_excluded(store, "simulated b", False)
    assert list(vote_rows(store)) == votes
    assert imports.set_undone(store, 2, False) == 3
    assert [one["adopted"] for one in status(store)["comparisons"]] == [True]
    assert TestClient(make_app(store)).get("/a/ended-link").status_code == 410
