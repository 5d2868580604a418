"""`relex crowd`, from a trained model to the next."""

import csv
import json
import sqlite3
from contextlib import closing

import pytest
from helpers import mlflow_runs, overridden, read_json, read_jsonl, records, stages, write_jsonl

from ray_relex.crowd import people
from ray_relex.crowd.session import AnnotatorSession
from ray_relex.crowd.store import Store


@pytest.fixture
def create(relex, trained, files, tmp_path):
    relations = {row["relation"] for row in read_jsonl(files["labeled"])} - {"no_relation"}
    (tmp_path / "meanings.csv").write_text("relation,definition\n" + "".join(f"{r},HEAD {r} TAIL\n" for r in relations))
    given = ["--model", trained / "model", "--pool", files["test"], "--definitions", tmp_path / "meanings.csv"]
    return lambda *options: relex("crowd", "create", *overridden(given, *options), "--out", tmp_path / "campaign")


def write_votes(file, rows):
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows([("ID", "WorkerId", "Answer"), *rows])
    return file


def test_votes_from_elsewhere_close_the_loop(create, relex, files, tmp_path):
    campaign, gold = tmp_path / "campaign", {row["id"]: row["relation"] for row in records(files["test"])}
    assert create()[0] == 0
    assert "no votes to learn from" in relex("crowd", "retrain", campaign)[2]
    relex("crowd", "export", campaign, "--what", "tasks", "--limit", 40, "--out", tmp_path / "tasks.csv")
    tasks = records(tmp_path / "tasks.csv")
    assert len(tasks) == 40
    assert "relation" not in tasks[0]
    split = {task["id"] for task in tasks[:8]}
    votes = [(task["id"], "=ann", gold[task["id"]]) for task in tasks]
    votes += [(key, "bo", label) for key, _, label in votes if key not in split]
    votes += [(key, "bo", "founded" if gold[key] != "founded" else "acquired") for key in sorted(split)]
    file = write_votes(tmp_path / "votes.csv", votes)
    assert "Imported 80 votes" in relex("crowd", "import", campaign, file)[1]
    relex("crowd", "export", campaign, "--what", "votes", "--out", tmp_path / "again.csv")
    assert "'=ann" in (tmp_path / "again.csv").read_text()
    assert "Imported 0 votes; 80 more" in relex("crowd", "import", campaign, tmp_path / "again.csv")[1]

    for turn in (1, 2):
        status, _, errors = relex("crowd", "retrain", campaign)
        assert status == 0, errors
        found = json.loads(relex("crowd", "status", campaign, "--json")[1])
        assert found["turn"] == turn
        assert found["votes"] == 80
        assert found["no_relation_share"]["rows"] > 0
        assert (campaign / f"turn-{turn}" / "model" / "relex.json").exists()
    learnt = read_jsonl(campaign / "turn-2" / "labels.jsonl")
    assert 30 < len(learnt) < 40  # The random share is held out.
    assert read_json(campaign / "turn-2" / "metrics.json")["rows"]["labeled"] == 60 + len(learnt)
    assert max(s["metrics"]["seeds"]["rows"] for s in stages(campaign / "run", "student").values()) == 60 + len(learnt)
    assert mlflow_runs(campaign / "turn-1", tmp_path)[1][0].data.tags["delivered"]
    assert relex("compare", campaign / "turn-1", campaign / "turn-2")[0] == 0
    assert "=ann" in relex("crowd", "status", campaign)[1]


def test_a_set_of_labels_is_learnt_by_the_negative_loss(train, files, tmp_path, monkeypatch):
    from ray_relex.pipeline import fine_tuning

    phases = []
    monkeypatch.setattr(fine_tuning, "train", lambda network, given, *rest: phases.extend(given) or [])
    rows = read_jsonl(files["labeled"])
    rows.append(
        {"text": "<e1>A</e1> runs <e2>B</e2>", "relation_set": ["founded", "works_for"], "label_source": "crowd"}
    )
    train(tmp_path / "run", labeled=write_jsonl(tmp_path / "seeds.jsonl", rows), dev=files["dev"])
    targets = phases[-1].targets
    assert (targets.negative.nonzero()[0].tolist(), sorted(targets.weights[-1])[-3:]) == ([60], [0, 0.5, 0.5])


@pytest.mark.parametrize(
    ("row", "message"),
    [(("nope", "a", "founded"), "no item 'nope'"), ((0, "a", "wed"), "'wed' is unknown"), ((0, "a", "NA"), "another")],
)
def test_a_bad_vote_stops_the_whole_import(create, relex, files, tmp_path, row, message):
    create()
    key = records(files["test"])[0]["id"]
    file = write_votes(tmp_path / "votes.csv", [(key, "a", "founded"), (row[0] or key, *row[1:])])
    status, _, errors = relex("crowd", "import", tmp_path / "campaign", file)
    assert status == 2
    assert "line 3" in errors
    assert message in errors
    assert json.loads(relex("crowd", "status", tmp_path / "campaign", "--json")[1])["votes"] == 0


def test_a_gold_file_teaches_instead_and_the_pools_labels_are_never_stored(create, relex, files, tmp_path):
    create("--gold", files["labeled"])
    store = Store.open(tmp_path / "campaign")
    token = people.invite(store, "a")
    with store.writing() as database:
        examples = AnnotatorSession.of(database, store.facts, token).examples()
    assert [store.facts.labels.names[item.answer] for item in examples] == [i.record["relation"] for i in examples]
    found = json.loads(relex("crowd", "status", tmp_path / "campaign", "--json")[1])
    assert (len(examples), found["sets"]["quiz"], found["to_annotate"]) == (12, 48, 100)
    assert "relation" not in records(tmp_path / "campaign" / "pool.parquet")[0]
    relex("crowd", "export", tmp_path / "campaign", "--what", "label-studio", "--out", tmp_path / "tasks.json")
    task = read_json(tmp_path / "tasks.json")[0]
    head = task["predictions"][0]["result"][0]["value"]
    assert task["data"]["text"][head["start"] : head["end"]] == task["data"]["head"]


def test_a_campaign_is_never_replaced_half_made_or_read_by_an_older_release(create, relex, tmp_path):
    (tmp_path / "short.csv").write_text("relation,definition\nfounded,HEAD started TAIL\n")
    assert "does not define acquired" in create("--definitions", tmp_path / "short.csv")[2]
    twice = write_jsonl(tmp_path / "twice.jsonl", [{"id": 1, "text": "<e1>a</e1> <e2>b</e2>"}] * 2)
    assert "line 2: the id '1'" in create("--pool", twice)[2]
    assert not [*tmp_path.glob("campaign"), *tmp_path.glob(".relex*")]
    assert create()[0] == 0
    assert "already holds files" in create()[2]
    with closing(sqlite3.connect(tmp_path / "campaign" / "campaign.db")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "upgrade ray-relex" in relex("crowd", "status", tmp_path / "campaign")[2]
