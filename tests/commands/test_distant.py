"""Joining a fact table to a corpus, learning from it, and scoring for each entity pair."""

import json

import numpy as np
import pytest
from helpers import entities, read_json, read_jsonl, records, stages, table_of, write_jsonl
from sklearn.metrics import average_precision_score

from ray_relex.config.settings import Settings
from ray_relex.data.labels import Labels
from ray_relex.extraction.dictionary import Entry
from ray_relex.extraction.fact_table import Fact, FactTable, Party
from ray_relex.learning.bags import UNDECIDED, Seeds, at_least_one
from ray_relex.learning.pair_metrics import score_pairs
from ray_relex.pipeline.sources import Source, Sources
from ray_relex.pipeline.stages import Stages
from ray_relex.selftrain.blueprint import Blueprint
from ray_relex.selftrain.loop import read_inputs
from ray_relex.selftrain.reader import Reader
from ray_relex.storage import Location


def label(table, head, tail, **ids):
    (row,) = table_of({"text": f"<e1>{head}</e1> and <e2>{tail}</e2>", **ids}).to_pylist()
    labelled = table.label(row)
    return labelled["relation"] or labelled["relation_set"]


def test_pairs_join_by_id_name_or_alias_and_the_rest_are_unknown():
    ada, acme, bo = Party("Ada Lee", "Q1"), Party("Acme", None), Party("Bo", None)
    facts = [Fact(ada, "founded", acme), Fact(ada, "leads", acme), Fact(bo, "NA", acme), Fact(ada, "wed", bo)]
    table = FactTable(facts, [Entry("Acme Corp", ("Acme", "ACM"))], ["wed"], ("NA",))
    assert label(table, "ADA  LEE", "ACM") == label(table, "she", "Acme", head_id="Q1") == ["founded", "leads"]
    assert (label(table, "Bo", "Acme"), label(table, "Bo", "Ada Lee")) == ("NA", "wed")
    assert (label(table, "Acme", "Ada Lee"), label(table, "Ada Lee", "Acme", head_id="Q2")) == (None, None)


def test_each_fact_gets_a_sentence_and_other_sentences_may_state_none():
    """Classes are a, b and no relation. Bag 0 has the fact a, bag 1 has a and b, and bag 2 is marked unrelated."""
    candidates = np.array([[1, 0, 0]] * 3 + [[1, 1, 0]] * 3 + [[0, 0, 1]], dtype=bool)
    logits = np.array([[1, 9, 3], [2, 0, 3], [0, 0, 3], [5, 1, 0], [4, 3, 0], [4, 0, 0], [9, 0, 0]], dtype=float)
    seeds = Seeds(candidates, np.array([0, 0, 0, 1, 1, 1, 2]), *np.zeros((2, 7), dtype=bool))
    assert at_least_one(logits, seeds, 2).tolist() == [UNDECIDED, 0, UNDECIDED, 0, 1, 0, 2]


def test_the_area_is_average_precision_over_each_pairs_best_sentence():
    random = np.random.default_rng(0)
    gold, probabilities = random.integers(3, size=40), random.dirichlet(np.ones(3), 80).round(1)
    labels = Labels(("a", "b", "NA"), ("NA",))
    rows = [{"head_id": str(at // 2), "tail_id": "t", "relation": labels.names[gold[at // 2]]} for at in range(80)]
    scores = score_pairs(rows, probabilities, labels)
    best = probabilities.reshape(40, 2, 3).max(axis=1)
    assert scores["pr_auc"] == pytest.approx(average_precision_score(np.eye(3)[gold, :2].ravel(), best[:, :2].ravel()))
    assert (scores["pairs"], scores["curve"]["recall"][-1]) == (40, 1)


@pytest.fixture
def labelled(relex, tmp_path):
    """The sample corpus, labelled by a table of half its facts. Each pair has a sentence that says nothing."""
    from ray_relex.demo.corpus import sample_corpus

    corpus = sample_corpus()
    rows = records(write_jsonl(tmp_path / "gold.jsonl", corpus["test"]))
    facts = [(*entities(row), row["relation"]) for row in rows[::2] if row["relation"] != "no_relation"]
    (tmp_path / "facts.csv").write_text("Subject,Object,Predicate\n" + "".join(",".join(f) + "\n" for f in facts))
    noise = [
        {"text": f"The index lists <e1>{h}</e1> on page two and <e2>{t}</e2> on page six."}
        for h, t in map(entities, rows)
    ]
    source = write_jsonl(tmp_path / "pairs.jsonl", [*corpus["test"], *noise, *noise[::-1][:50]])
    options = ["--input", source, "--facts", tmp_path / "facts.csv", "--out", tmp_path / "distant.csv"]
    assert relex("distant", *options, "--test-share", 0.2)[0] == 0
    return tmp_path / "distant.csv"


def test_no_entity_pair_is_on_both_sides_of_a_split(relex, labelled, tmp_path):
    def pairs(file):
        return {frozenset(entities(row)) for row in records(file)}

    held_out = tmp_path / "distant.test.csv"
    assert not pairs(labelled) & pairs(held_out)
    assert len(records(labelled)) + len(records(held_out)) == len(read_jsonl(tmp_path / "pairs.jsonl"))
    assert not any(row["relation"] == "no_relation" for row in records(labelled))
    known = write_jsonl(tmp_path / "known.jsonl", [row for row in records(labelled) if row["relation"]])
    relex("split", known, "--dev-rows", 50, "--out", tmp_path / "split")
    assert not pairs(tmp_path / "split" / "dev.jsonl") & pairs(tmp_path / "split" / "unlabeled.jsonl")


def test_a_fact_table_alone_teaches_a_model(train, relex, labelled, tmp_path):
    _, output, _ = train(tmp_path / "run", labeled=None, unlabeled=None, test=None, distant=labelled)
    assert "Negatives: positive-unlabelled" in output
    used = read_json(tmp_path / "run" / "metrics.json")["distant"]["used"]
    (teacher,) = stages(tmp_path / "run", "teacher").values()
    assert 0 < teacher["metrics"]["seeds"]["rows"] < used
    assert not stages(tmp_path / "run", "student"), "nothing could show that it is better"
    assert "pass --dev" in output
    options = ["evaluate", "--model", tmp_path / "run" / "model", "--input", tmp_path / "distant.test.csv"]
    assert "pass --per-pair" in relex(*options)[2]
    assert "lower bound" in relex(*options, "--per-pair")[1]
    options = ["evaluate", "--model", tmp_path / "run" / "model", "--input", tmp_path / "gold.jsonl", "--per-pair"]
    assert json.loads(relex(*options, "--json")[1])["pr_auc"] > 0.8


def test_seeds_join_the_bounded_distant_rows_and_only_they_judge(train, labelled, tmp_path):
    train(tmp_path / "run", "--method", "frozen", "--set", "distant.max_rows=50", distant=labelled, test=None)
    (teacher,) = stages(tmp_path / "run", "teacher")
    assert np.isfinite(np.load(teacher / "held-out.npy")[:, 0]).tolist() == [True] * 60 + [False] * 50
    results = read_json(tmp_path / "run" / "metrics.json")
    assert results["rows"]["labeled"] == 60 + 50
    assert results["distant"]["negatives"][0] == "the seeds"


def test_a_crowds_label_overrules_a_distant_one_and_takes_its_place_as_a_fair_sample(labelled, encoder, tmp_path):
    rows = records(labelled)
    known, unknown = (next(row for row in rows if bool(row["relation"]) == has) for has in (True, False))
    voted = [row | {"relation": "NA", "label_source": "crowd"} for row in (unknown, known)]
    sources = Sources(Source.of(write_jsonl(tmp_path / "votes.jsonl", voted)), distant=Source.of(labelled))
    place = Location.of(tmp_path)
    seeds = read_inputs(Reader(Blueprint.of(Settings(encoder=encoder)), sources, Stages(place), place / "bad")).known
    assert seeds.typical[:3].tolist() == [False, True, True]
    assert not (seeds.vouched.any())
    assert (seeds.bags >= 0).sum() == sum(bool(row["relation"]) for row in rows) - 1


def test_a_table_that_matches_nothing_is_refused(relex, files, tmp_path):
    (tmp_path / "facts.csv").write_text("head,relation,tail\nNo,one,Here\n")
    options = ["--input", files["unlabeled"], "--facts", tmp_path / "facts.csv", "--out", tmp_path / "out.csv"]
    assert "No pair of" in relex("distant", *options)[2]


def test_a_second_spelling_among_the_distant_rows_is_named_by_its_line(train, labelled, tmp_path):
    rows = [row for row in records(labelled) if row["relation"] == "founded"]
    file = write_jsonl(tmp_path / "mixed.jsonl", [*rows, rows[0] | {"relation": "Founded"}])
    assert f"line {len(rows) + 1}: the label 'Founded' is spelled 'founded'" in train(tmp_path / "run", distant=file)[2]


def test_people_and_firms_numbered_alike_get_only_their_own_facts(relex, tmp_path):
    names = "name,type,id\nMira,person,1\nBo,person,2\nThornby,firm,1\nEastway,firm,2\n"
    (tmp_path / "names.csv").write_text(names)
    (tmp_path / "doc.txt").write_text("Mira and Bo visited Thornby and Eastway.")
    (tmp_path / "facts.csv").write_text("head,head_id,relation,tail,tail_id\nMira,1,works_for,Eastway,2\n")
    pool, out = tmp_path / "pool.jsonl", tmp_path / "out.jsonl"
    relex("pairs", "--input", tmp_path / "doc.txt", "--dictionary", tmp_path / "names.csv", "--out", pool)
    relex("distant", "--input", pool, "--facts", tmp_path / "facts.csv", "--out", out)
    assert len(records(out)) == 12
    assert [entities(row) for row in records(out) if row.get("relation")] == [("Mira", "Eastway")]
