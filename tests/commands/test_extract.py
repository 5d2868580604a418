"""`relex extract`, `relex pairs` and `FactExtractor`."""

import csv
import json
import shutil

import pyarrow.parquet as pq
import pytest
from helpers import entities, overridden, read_json, read_jsonl, records, write_jsonl

from ray_relex import FactExtractor
from ray_relex.model.network import Network

TEXT = (
    "News\r\n\r\nAda Tirrell was born in Eastmere in 1990. It rained. Records show that Tirrell was born in Eastmere."
)
BORN = ("Ada Tirrell", "born_in", "Eastmere")


@pytest.fixture
def given(tmp_path, trained):
    (tmp_path / "docs" / "old").mkdir(parents=True)
    (tmp_path / "docs" / "old" / "a.txt").write_bytes(TEXT.encode())
    (tmp_path / "docs" / "empty.md").touch()
    (tmp_path / "names.csv").write_text("name,aliases,type,id\nAda Tirrell,Tirrell,person,P1\nEastmere,,town,\n")
    options = ["--input", tmp_path / "docs", "--dictionary", tmp_path / "names.csv", "--pair", "person:town"]
    return ["--model", trained / "model", *options, "--set", "precision=fp32"]


def test_documents_become_facts_with_evidence(relex, given, trained, tmp_path):
    status, output, _ = relex("extract", *given, "--out", tmp_path / "facts.jsonl")
    (fact,) = read_jsonl(tmp_path / "facts.jsonl")
    assert (status, fact["head"], fact["relation"], fact["tail"], fact["mentions"]) == (0, *BORN, 2)
    assert {(row["doc_id"], TEXT[row["head_start"] : row["head_end"]]) for row in fact["evidence"]} == {
        ("old/a.txt", "Ada Tirrell"),
        ("old/a.txt", "Tirrell"),
    }
    assert [entities(row)[0] for row in records(tmp_path / "facts.mentions.jsonl")] == ["Ada Tirrell", "Tirrell"]
    assert ["Pairs", "left", "out", "by", "type", "2"] in map(str.split, output.splitlines())
    assert not list(tmp_path.glob(".*"))

    reader = FactExtractor.load(trained / "model", tmp_path / "names.csv", type_pairs=[("person", "town")])
    assert reader.triples(TEXT) == [BORN]
    assert BORN in FactExtractor.load(trained / "model").triples(TEXT, [(8, 19), (32, 40)])


@pytest.mark.parametrize(("sure", "count"), [(0, 1), (1, 0)])
def test_every_format_holds_the_facts_even_if_there_are_none(relex, given, tmp_path, sure, count):
    for name in ("facts.csv", "facts.parquet", "facts"):
        assert relex("extract", *given, "--min-confidence", sure, "--out", tmp_path / name)[0] == 0
    table = pq.read_table(tmp_path / "facts.parquet")
    rows = csv.DictReader((tmp_path / "facts.csv").read_text().splitlines())
    assert [json.loads(row["evidence"]) for row in rows] == table["evidence"].to_pylist()
    assert (len(table), pq.read_table(tmp_path / "facts")) == (count, table)


def test_a_text_column_with_its_own_spans_makes_a_pool(relex, tmp_path):
    rows = [{"ID": 7, "Body": TEXT, "entities": [{"start": 8, "end": 20, "label": "P"}, [32, 40]]}]
    source = write_jsonl(tmp_path / "docs.jsonl", rows)
    assert relex("pairs", "--input", source, "--text-column", "body", "--out", tmp_path / "pool.csv")[0] == 0
    assert [(*entities(row), row["head_type"], row["doc_id"]) for row in records(tmp_path / "pool.csv")] == [
        ("Ada Tirrell", "Eastmere", "P", "7"),
        ("Eastmere", "Ada Tirrell", None, "7"),
    ]


def test_a_broken_run_resumes_and_ends_as_an_unbroken_one(relex, given, tmp_path, monkeypatch):
    def breaking(network, table):
        calls.append(1)
        if len(calls) == 2:
            raise RuntimeError("broken")
        return run(network, table)

    (tmp_path / "docs" / "long.txt").write_text("\n\n".join([TEXT] * 90))
    relex("extract", *given, "--out", tmp_path / "whole.jsonl")
    run, calls = Network.run, []
    monkeypatch.setattr(Network, "run", breaking)
    with pytest.raises(RuntimeError, match="broken"):
        relex("extract", *given, "--out", tmp_path / "resumed.jsonl")
    relex("extract", *given, "--out", tmp_path / "resumed.jsonl")
    assert (len(calls), read_jsonl(tmp_path / "resumed.jsonl")) == (3 + 1, read_jsonl(tmp_path / "whole.jsonl"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"fine\ncaf\xe9", [], "bad.txt, line 2: this is not UTF-8"),
        (b"", ["--symmetric", "wed"], "'wed' is unknown to the model"),
        (b"", ["--type", "PER"], "needs one ="),
        (b"", ["--dictionary", "/no/such.csv"], "does not exist"),
    ],
)
def test_bad_input_is_refused(relex, given, tmp_path, content, options, message):
    (tmp_path / "docs" / "bad.txt").write_bytes(content)
    status, _, errors = relex("extract", *overridden(given, *options), "--out", tmp_path / "facts.csv")
    assert status == 2
    assert message in errors
    assert list(tmp_path.glob("*facts*")) == []


def test_a_closed_set_model_is_refused_unless_allowed(relex, given, trained, tmp_path):
    card = shutil.copytree(trained / "model", tmp_path / "closed") / "relex.json"
    stored = read_json(card)
    card.write_text(json.dumps(stored | {"labels": stored["labels"] | {"no_relation": []}}))
    command = ["extract", *overridden(given, "--model", card.parent), "--out", tmp_path / "facts.csv"]
    assert "--allow-closed-set" in relex(*command)[2]
    assert relex(*command, "--allow-closed-set")[0] == 0


@pytest.mark.ray
def test_the_job_finds_on_actors_what_one_process_does(head, relex, given, tmp_path):
    (tmp_path / "docs" / "long.txt").write_text("\n\n".join([TEXT] * 200))
    relex("extract", *given, "--out", tmp_path / "one.jsonl")
    status, output = head.run("jobs/extract.py", *given, "--actors", 2, "--out", tmp_path / "two.jsonl")
    assert status == 0, output
    assert "on Ray Data" in output
    one, two = (read_jsonl(tmp_path / f"{name}.mentions.jsonl") for name in ("one", "two"))
    assert [row["id"] for row in two] == [row["id"] for row in one]
    assert [fact["mentions"] for fact in read_jsonl(tmp_path / "two.jsonl")] == [402]
