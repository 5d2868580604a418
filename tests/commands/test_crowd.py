"""`relex crowd`, from a trained model to the next."""

import csv
import json
import sqlite3
import sys
from contextlib import closing

import pytest
from campaigns import Simulated, make_campaign, served
from helpers import mlflow_runs, overridden, read_json, read_jsonl, records, stages, write_jsonl
from servers import free_port, running

from ray_relex.crowd import people
from ray_relex.crowd.exchange import vote_rows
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


def test_votes_from_elsewhere_close_the_loop(create, relex, trained, files, tmp_path):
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
        status, said, errors = relex("crowd", "retrain", campaign)
        assert status == 0, errors
        assert f"Turn {turn}: micro-F1 on" in said
        found = json.loads(relex("crowd", "status", campaign, "--json")[1])
        assert found["turn"] == turn
        assert found["votes"] == 80
        assert f"Model in use: {found['model']}" in said
        assert found["no_relation_share"]["rows"] > 0
        assert (campaign / f"turn-{turn}" / "model" / "relex.json").exists()
    learnt = read_jsonl(campaign / "turn-2" / "labels.jsonl")
    assert 30 < len(learnt) < 40  # The random share is held out.
    assert read_json(campaign / "turn-2" / "metrics.json")["rows"]["labeled"] == 60 + len(learnt)
    assert max(s["metrics"]["seeds"]["rows"] for s in stages(campaign / "run", "student").values()) == 60 + len(learnt)
    assert mlflow_runs(campaign / "turn-1", tmp_path)[1][0].data.tags["delivered"]
    assert "test.micro_f1" in relex("compare", campaign / "turn-1")[1]
    assert "test.micro_f1" in relex("compare", trained, campaign / "turn-1", campaign / "turn-2")[1]
    assert "=ann" in relex("crowd", "status", campaign)[1]


def gold_votes(file, rows):
    return write_votes(file, [(row["id"], worker, row["relation"]) for row in rows for worker in "ab"])


def test_a_retrain_encodes_only_the_votes_and_logs_to_an_mlflow_server(
    create, train, relex, files, tmp_path, monkeypatch
):
    from ray_relex.model.network import Network
    from ray_relex.reporting.tracking import open_client

    campaign, address = tmp_path / "campaign", f"http://127.0.0.1:{(port := free_port())}"
    train(tmp_path / "first", "--method", "frozen", "--set", "precision=fp32")
    create("--model", tmp_path / "first" / "model", "--set", "precision=fp32")
    relex("crowd", "import", campaign, gold_votes(tmp_path / "votes.csv", records(files["test"])[:20]))
    encoded, pool = [], Network.pool
    monkeypatch.setattr(Network, "pool", lambda self, batch: encoded.append(len(batch.spans)) or pool(self, batch))
    server = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    with running(
        server, f"{address}/health", tmp_path, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false", MLFLOW_MODEL_CATALOG_URI=""
    ):
        options = ["--set", "teacher.counterexamples=false", "--tracking-uri", address]
        status, _, errors = relex("crowd", "retrain", campaign, *options)
        assert status == 0, errors
        client, results = open_client(address), read_json(campaign / "turn-1" / "metrics.json")
        run = client.get_run(read_json(campaign / "turn-1" / "run.json")["mlflow_run_id"])
        assert (run.info.status, run.data.metrics["test.micro_f1"]) == ("FINISHED", results["test"]["micro_f1"])
        assert "report.html" in [file.path for file in client.list_artifacts(run.info.run_id)]
        assert "test.micro_f1" in relex("compare", campaign / "turn-1", "--tracking-uri", address)[1]
    assert sum(encoded) == results["rows"]["labeled"] < 80


def test_the_owner_limits_exports_and_takes_votes_back(create, relex, files, tmp_path):
    def exported(*options):
        relex("crowd", "export", campaign, "--out", tmp_path / "out.jsonl", "--overwrite", *options)
        return read_jsonl(tmp_path / "out.jsonl")

    campaign, rows = tmp_path / "campaign", records(files["test"])
    create()
    relex("crowd", "import", campaign, write_votes(tmp_path / "1.csv", [(r["id"], "c", "NA") for r in rows[5:15]]))
    said = relex("crowd", "import", campaign, gold_votes(tmp_path / "2.csv", rows[:10]))[1]
    assert f"undo-import {campaign} 2" in said
    confidences = sorted((row["confidence"] for row in exported()), reverse=True)
    assert (len(confidences), [row["confidence"] for row in exported("--limit", 4)]) == (15, confidences[:4])
    assert len(exported("--what", "votes", "--limit", 3)) == 3
    for *command, left in (("undo-import", 2, 10), ("redo-import", 2, 15), ("exclude", "c", 10), ("include", "c", 15)):
        assert relex("crowd", command[0], campaign, command[1])[0] == 0
        assert len(exported()) == left
    assert "Import 2: 2.csv, 20 votes" in relex("crowd", "status", campaign)[1]
    assert "no annotator 'd'" in relex("crowd", "exclude", campaign, "d")[2]


def test_an_invitation_names_the_address_that_is_served(relex, tmp_path):
    make_campaign(tmp_path)
    with served(tmp_path) as (_, address, _):
        link = relex("crowd", "invite", tmp_path, "a")[1].split()[1]
        assert link.startswith(address)
        assert Simulated(link).look().title == "The relations"
    with served(tmp_path, 0, "--url", "https://127.0.0.1:8443/"):
        assert "\thttps://127.0.0.1:8443/a/" in relex("crowd", "invite", tmp_path, "a")[1]
    assert "with no path" in relex("crowd", "serve", tmp_path, "--url", "https://127.0.0.1/crowd")[2]


def test_label_studios_export_gives_a_vote_for_each_annotator_who_did_not_skip(relex, tmp_path):
    def annotation(user, *choices, **more):
        return {"completed_by": user, "result": [{"value": {"choices": choices}}], **more}

    store = make_campaign(tmp_path / "campaign")
    given = [annotation(1, "none"), annotation(1, "leads"), annotation(2, was_cancelled=True)]
    tasks = [{"id": 7, "data": {"item": "r3"}, "annotations": [*given, annotation({"email": "b"}, "not_sure")]}]
    assert relex("crowd", "import", store.file.parent, write_jsonl(tmp_path / "tasks.jsonl", tasks))[0] == 0
    assert [(row["worker"], row["label"]) for row in vote_rows(store)] == [("1", "leads"), ("b", "not_sure")]
    for broken, message in ((annotation(3), "has 0 choices"), ({"result": []}, "missing or malformed")):
        file = write_jsonl(tmp_path / "tasks.jsonl", [tasks[0] | {"annotations": [broken]}])
        assert message in relex("crowd", "import", store.file.parent, file)[2]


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
