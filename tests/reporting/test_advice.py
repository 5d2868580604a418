"""A run says what it knows of its model, and no more."""

import re

import numpy as np
import pytest
from helpers import read_json, read_jsonl, table_of, write_jsonl

from ray_relex import Extractor, FactExtractor
from ray_relex.data.labels import Labels
from ray_relex.learning import review
from ray_relex.model import signatures

FROZEN = ("--method", "frozen", "--set", "precision=fp32")


def test_without_labelled_rows_of_the_corpus_there_is_no_figure_but_there_are_finds(train, files, tmp_path):
    _, output, _ = train(tmp_path, *FROZEN, test=None)
    page, found = (tmp_path / "report.html").read_text(), read_json(tmp_path / "metrics.json")["review"]["found"]
    assert "Micro-F1:  unknown" in output
    assert "Micro-F1 is unknown" in page
    assert "not the chance of being right" in page
    predicted = Extractor.load(tmp_path / "model", precision="fp32").predict(read_jsonl(files["unlabeled"]))
    for relation, shown in found.items():
        scores = [row["confidence"] for row in predicted if row["predicted_relation"] == relation]
        assert shown["rows"] == len(scores)
        assert shown["surest"][0]["confidence"] == pytest.approx(max(scores), abs=1e-4)
        assert shown["doubtful"][0]["confidence"] == pytest.approx(min(scores), abs=1e-4)
        assert f"· {len(scores)} found" in page


def test_the_banner_and_the_table_give_one_figure(trained):
    page = (trained / "report.html").read_text()
    in_banner = re.search(r'class="verdict">Micro-F1 is ([\d.]+)', page)[1]
    assert re.search(rf'class="chosen"><td class="name">Test</td>.*\n<td>{in_banner}</td>', page)


def test_a_dev_set_calibrates_the_teacher(train, files, tmp_path):
    """Half of these labels are wrong, so a calibrated model is far less sure."""
    rows = read_jsonl(files["dev"])
    noisy = [row | {"relation": rows[at - at % 2 * 7]["relation"]} for at, row in enumerate(rows)]
    train(tmp_path / "plain", *FROZEN)
    train(tmp_path / "on-dev", *FROZEN, dev=write_jsonl(tmp_path / "dev.jsonl", noisy))
    plain, calibrated = (
        np.mean([row["confidence"] for row in Extractor.load(tmp_path / name / "model").predict(rows)])
        for name in ("plain", "on-dev")
    )
    assert calibrated < plain - 0.1


def test_a_mislabelled_seed_is_pointed_out(train, files, tmp_path):
    rows = read_jsonl(files["labeled"])
    wrong = {"text": "<e1>Ada Tirrell</e1> was born in <e2>Eastmere</e2> in 1990.", "relation": "acquired"}
    train(tmp_path / "run", *FROZEN, labeled=write_jsonl(tmp_path / "seeds.jsonl", [*rows, wrong]))
    suspects = read_json(tmp_path / "run" / "metrics.json")["review"]["suspect_seeds"]
    assert ("acquired", "born_in") in [(row["relation"], row["predicted_relation"]) for row in suspects]
    assert len(suspects) < 6
    assert "Seeds that look mislabelled" in (tmp_path / "run" / "report.html").read_text()


def test_a_run_that_finds_next_to_nothing_keeps_its_model_but_fails(train, files, tmp_path):
    """The paper's teacher takes no account of the corpus, and learns these seeds' share of no relation."""
    rows = read_jsonl(files["labeled"])
    seeds = [row | {"relation": "no_relation"} for row in rows] + [rows[0] | {"relation": "founded"}]
    options = ["--method", "self_training", "--set", "paper.learning_rate=1e-3", "--set", "paper.seed_epochs=3"]
    given = {"labeled": write_jsonl(tmp_path / "seeds.jsonl", seeds), "test": None}
    status, _, errors = train(tmp_path / "run", *options, "--set", "paper.max_pool_steps=2", **given)
    assert status == 2
    assert "a relation in 0 of 400 rows" in errors
    assert "next to nothing" in (tmp_path / "run" / "report.html").read_text()
    assert len(Extractor.load(tmp_path / "run" / "model").labels) == 2


def test_confusions_count_the_rows_with_a_close_second():
    probabilities = np.array([[0.5, 0.4, 0.1], [0.4, 0.6, 0], [0.9, 0.1, 0], [0, 0.45, 0.55]])
    assert review.confusions(probabilities, Labels(("a", "b", "c"), ())) == [
        {"labels": ["a", "b"], "rows": 2},
        {"labels": ["b", "c"], "rows": 1},
    ]


def test_copies_of_a_find_are_shown_once():
    table = table_of(*["<e1>a</e1> <e2>b</e2>"] * 9, "<e1>c</e1> <e2>d</e2>")
    found = review.finds(table, np.array([[0.9, 0.1]] * 9 + [[0.6, 0.4]]), Labels(("r", "NA"), ("NA",)))["r"]
    assert [row["text"] for row in found["surest"] + found["doubtful"]] == ["a b", "c d"]


def test_a_type_that_no_seed_has_is_named_by_each_command_and_in_python(train, relex, files, tmp_path, monkeypatch):
    def typed(name, kind):
        rows = [row | {"head_type": kind, "tail_type": "ORG"} for row in read_jsonl(files[name])]
        return write_jsonl(tmp_path / f"{name}-{kind}.jsonl", rows)

    said, model, other = "No seed has the entity type Peop,", tmp_path / "run" / "model", typed("test", "Peop")
    seeds = typed("labeled", "PER")
    assert said in train(tmp_path / "run", *FROZEN, labeled=seeds, unlabeled=typed("unlabeled", "Peop"))[2]
    assert said in relex("predict", "--model", model, "--input", other, "--out", tmp_path / "out.csv")[2]
    assert said in relex("evaluate", "--model", model, "--input", other)[2]
    assert "No seed" not in relex("evaluate", "--model", model, "--input", typed("test", "per"))[2]
    monkeypatch.setattr(signatures.log, "warning", (warnings := []).append)
    extractor, reader = Extractor.load(model), FactExtractor.load(model)
    for _ in range(2):
        extractor.predict(read_jsonl(other))
        reader.facts("Ada founded Acme.", [(0, 3, "Peop"), (12, 16, "ORG")])
    assert [said in warning for warning in warnings] == [True, True]
