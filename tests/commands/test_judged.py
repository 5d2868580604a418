"""`relex train --definitions`, with a simulated judge behind a mock server."""

import json
from contextlib import closing

import pyarrow.parquet as pq
import pytest
from chat_server import chat_server, failure
from helpers import read_json, read_jsonl, write_jsonl
from oracle import DEFINITIONS, LABELLED_POOL, POOL, SEEDS, TEST, decide

from ray_relex import Extractor, FactExtractor
from ray_relex.crowd.store import Store
from ray_relex.model.card import Card
from ray_relex.pipeline import judging
from ray_relex.storage import Location

FROZEN = ("--method", "frozen")
OTHER_TYPES = {"text": "<e1>Eastmere</e1> hired <e2>Ada Tirrell</e2>.", "head_type": "town", "tail_type": "person"}


@pytest.fixture
def server():
    with chat_server(decide) as started:
        yield started


@pytest.fixture
def defined(train, server, tmp_path):
    def run(out, *options, definitions=DEFINITIONS, seeds=None, pool=POOL, url=None):
        (tmp_path / "definitions.csv").write_text(definitions)
        rows = {"labeled": seeds, "unlabeled": pool, "test": TEST}
        files = {name: some and write_jsonl(tmp_path / f"{name}.jsonl", some) for name, some in rows.items()}
        judge = ["--judge", "mock", "--judge-url", url or server.url]
        return train(tmp_path / out, *judge, *options, definitions=tmp_path / "definitions.csv", **files)

    return run


def test_definitions_alone_give_a_model_that_needs_no_judge(defined, server, relex, tmp_path, monkeypatch):
    monkeypatch.setenv("RELEX_JUDGE_KEY", "sesame-1234")
    status, output, errors = defined("run", "-N", 2, pool=[*POOL, OTHER_TYPES])
    assert status == 0, errors
    results, model = read_json(tmp_path / "run" / "metrics.json"), tmp_path / "run" / "model"
    assert results["test"]["micro_f1"] > 0.7
    assert (results["rows"]["labeled"], results["rows"]["unfit"], len(results["scores"])) == (0, 1, 2)
    assert "Left out:  1 pairs" in output
    assert "at most 4,000 questions" in errors
    assert results["judge"]["questions"] == len(server.questions) == len(set(server.questions))
    assert not any(b"sesame-1234" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    ambiguous = pq.read_table(results["rounds"][0]["corpus"]).filter(
        pq.filters_to_expression([("confidence", "<", 0.52)])
    )
    assert len(ambiguous) >= results["teacher"]["disputed"] > 0
    assert set(ambiguous["group"].to_pylist()) == {"ambiguous"}

    asked = len(server.requests)
    born = {"text": "<e1>Ada Tirrell</e1> was born in <e2>Eastmere</e2> in 1990.", "tail_type": "town"}
    predicted = Extractor.load(model).predict([born | {"head_type": kind} for kind in ("Person", "town")])
    assert [row["predicted_relation"] for row in predicted] == ["born_in", "no_relation"]
    reader = FactExtractor.load(model)
    assert reader.triples("Ada Tirrell was born in Eastmere.", [(0, 11, "person"), (24, 32, "town")]) == [
        ("Ada Tirrell", "born_in", "Eastmere")
    ]
    assert (reader.counts["pairs"], reader.counts["pairs left out by type"], len(server.requests)) == (1, 1, asked)
    rows = [{"text": "Ada Tirrell was born in Eastmere.", "entities": [[0, 11, "PER"], [24, 32, "LOC"]]}]
    documents = write_jsonl(tmp_path / "documents.jsonl", rows)
    status, _, errors = relex("extract", "--model", model, "--input", documents, "--out", tmp_path / "facts.csv")
    assert (status, "--type PER=NEW" in errors, (tmp_path / "facts.csv").exists()) == (2, True, False)


@pytest.mark.parametrize("rows", [1, 40])
def test_a_tiny_corpus_gives_a_model_that_follows_the_judge(defined, tmp_path, rows):
    pool = POOL[:: len(POOL) // rows][:rows]
    status, output, errors = defined("run", pool=pool)
    assert status == 0, errors
    assert "leaves a student nothing new" in output
    labels = {row["text"]: row["relation"] for row in LABELLED_POOL}
    predicted = Extractor.load(tmp_path / "run" / "model").predict(pool)
    assert sum(row["predicted_relation"] == labels[row["text"]] for row in predicted) >= 0.8 * rows


def test_the_budget_holds_and_a_reworded_definition_alone_is_asked_again(defined, server, tmp_path):
    defined("small", *FROZEN, "--set", "judge.questions=50")
    assert 45 <= len(server.questions) <= 50
    defined("whole", *FROZEN)
    before = len(server.questions)
    assert before == len(set(server.questions))
    defined("reworded", *FROZEN, definitions=DEFINITIONS.replace("bought", "took over"))
    again = server.questions[before:]
    assert again
    assert all("took over" in question.statement for question in again)
    found = read_json(tmp_path / "reworded" / "metrics.json")["judge"]
    assert found["new_questions"] == len(again)
    assert [one["relation"] for one in found["definitions"] if not one["found"]] == ["acquired"]
    assert "Check the definition &#34;HEAD took over TAIL." in (tmp_path / "reworded" / "report.html").read_text()


def test_a_run_that_breaks_keeps_the_answers_it_had(defined, tmp_path, monkeypatch):
    monkeypatch.setattr(judging, "_BLOCK", 16)
    broken = [True]
    with chat_server(decide, lambda _: broken and len(judge.requests) > 100 and failure(401, "no")) as judge:
        assert defined("run", *FROZEN, url=judge.url)[0] != 0
        broken.clear()
        assert defined("run", *FROZEN, url=judge.url)[0] == 0
    assert len(judge.questions) - len(set(judge.questions)) <= 16


def test_the_report_shows_where_a_definition_and_the_seeds_clash(defined, tmp_path):
    at = next(at for at, row in enumerate(SEEDS) if row["relation"] == "founded")
    seeds = [
        *SEEDS[:at],
        SEEDS[at] | {"relation": "works_for"},
        *SEEDS[at + 1 :],
        OTHER_TYPES | {"relation": "acquired"},
    ]
    assert defined("run", *FROZEN, seeds=seeds)[0] == 0
    found = {one["relation"]: one for one in read_json(tmp_path / "run" / "metrics.json")["judge"]["definitions"]}
    clashes = {
        (name, kind) for name in found for kind in ("missed", "taken", "other_types") if found[name][kind]["rows"]
    }
    assert clashes == {("founded", "taken"), ("works_for", "missed"), ("acquired", "other_types")}
    assert found["founded"]["taken"]["examples"][0]["text"] == SEEDS[at]["text"]
    assert "Missed seeds" in (tmp_path / "run" / "report.html").read_text()


def test_a_symmetric_relation_is_asked_learnt_and_merged_both_ways(defined, server, relex, tmp_path):
    definitions = DEFINITIONS.replace("tail_type", "tail_type,symmetric").replace("\n", ",\n").replace("ic,\n", "ic\n")
    assert defined("run", *FROZEN, definitions=definitions.replace("company,company,", "company,company,yes"))[0] == 0
    model, said = tmp_path / "run" / "model", {question.statement for question in server.questions}
    assert Card.read(Location.of(model)).symmetric == ("acquired",)
    assert all(" bought ".join(one[:-1].split(" bought ")[::-1]) + "." in said for one in said if " bought " in one)
    rows = [{"text": "Foxglen Bank bought Ironvale Foods.", "entities": [[0, 12, "company"], [20, 34, "company"]]}]
    relex(
        "extract", "--model", model, "--input", write_jsonl(tmp_path / "d.jsonl", rows), "--out", tmp_path / "f.jsonl"
    )
    assert (len(read_jsonl(tmp_path / "f.mentions.jsonl")), len(read_jsonl(tmp_path / "f.jsonl"))) == (2, 1)


def test_a_campaign_takes_the_models_definitions_and_retrains_without_asking_again(defined, server, relex, tmp_path):
    defined("run", *FROZEN)
    asked, campaign = len(server.questions), tmp_path / "campaign"
    given = ["--model", tmp_path / "run" / "model", "--pool", tmp_path / "unlabeled.jsonl"]
    assert relex("crowd", "create", *given, "--out", campaign)[0] == 0
    with closing(Store.open(campaign)) as store:
        assert store.facts.definitions[store.facts.labels.number("acquired")] == "HEAD bought TAIL."
    relex("crowd", "export", campaign, "--what", "tasks", "--limit", 20, "--out", tmp_path / "tasks.jsonl")
    votes = [
        {"id": row["id"], "worker": "simulated", "label": "founded"} for row in read_jsonl(tmp_path / "tasks.jsonl")
    ]
    assert relex("crowd", "import", campaign, write_jsonl(tmp_path / "votes.jsonl", votes))[0] == 0
    status, _, errors = relex("crowd", "retrain", campaign, "--set", "cluster.ray=false")
    assert status == 0, errors
    assert len(server.questions) == asked


def test_types_that_fit_no_pair_are_reported_with_those_that_the_corpus_has(defined):
    status, _, errors = defined("some", *FROZEN, definitions=DEFINITIONS.replace("person,town", "person,city"))
    assert status == 0
    assert "No pair of the corpus fits 'HEAD was born in TAIL.', which is for person and city" in errors
    status, _, errors = defined("none", definitions=DEFINITIONS.replace("person", "PER").replace("company", "ORG"))
    assert (status, "No pair of the corpus has the types" in errors, "person:company" in errors) == (2, True, True)


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ((), {"seeds": [SEEDS[0], SEEDS[1] | {"relation": "owns"}]}, "line 2: the label 'owns' has no definition"),
        ((), {"pool": None}, "pass one as --unlabeled"),
        (("--method", "neg_partial"), {}, "cannot learn from definitions"),
        ((), {"url": "http://me:sesame@localhost:1/v1"}, "RELEX_JUDGE_KEY"),
    ],
)
def test_what_cannot_work_is_refused_before_any_question(defined, server, tmp_path, options, given, message):
    status, _, errors = defined("run", *options, **given)
    assert (status, message in errors, "sesame" in errors, server.requests) == (2, True, False, [])
    assert "sesame" not in json.dumps([file.read_text() for file in (tmp_path / "run").glob("*.*")])
