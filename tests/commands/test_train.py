"""`relex train`, without Ray."""

import re
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
from filelock import FileLock
from helpers import mlflow_runs, read_json, read_jsonl, records, stages, write_jsonl
from safetensors.numpy import load_file

from ray_relex import Extractor
from ray_relex.learning import training
from ray_relex.learning.methods import METHODS
from ray_relex.model.network import Network
from ray_relex.pipeline import fine_tuning
from ray_relex.selftrain import selection

FROZEN = ("--method", "frozen")
QUICK = ["--set", "paper.learning_rate=1e-3", "--set", "paper.seed_epochs=10", "--set", "paper.pool_epochs=1"]


def weights(model):
    return {
        f"{file.name}:{name}": array for file in model.glob("*.safetensors") for name, array in load_file(file).items()
    }


def same_weights(one, other):
    return all(
        np.array_equal(array, weights(other)[name]) for name, array in weights(one).items() if "int8" not in name
    )


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_without_a_dev_set(train, tmp_path, method):
    assert train(tmp_path, "--method", method, "-T", 0.6, *QUICK)[0] == 0
    results = read_json(tmp_path / "metrics.json")
    assert results["test"]["micro_f1"] > 0.45  # Guessing scores about 0.17.
    assert ("student" in results["scores"]) == (method not in ("supervised", "frozen"))
    if method not in ("supervised", "frozen", "auto"):
        (student,) = stages(tmp_path, "student").values()
        groups = results["rounds"][0]["groups"]
        assert min(groups["confident"], groups["ambiguous"]) > 0
        assert student["metrics"]["pool"]["rows"] == groups["confident"] + groups["ambiguous"] * (
            method != "self_training"
        )


def test_auto_reports_both_models_and_its_choice(trained):
    results = read_json(trained / "metrics.json")
    assert {role: list(by_set) for role, by_set in results["scores"].items()} == {
        "teacher": ["test"],
        "student": ["test"],
    }
    assert results["test"] == results["scores"][results["delivered"]]["test"]
    assert "of the finds that its teacher is surest of" in results["reason"]
    for role in ("teacher", "student"):
        assert [stage["metrics"]["seeds"]["rows"] for stage in stages(trained, role).values()] == [60]


def test_many_seeds_of_a_closed_set_train_a_student_that_is_compared_on_seeds_it_never_saw(
    train, files, tmp_path, monkeypatch
):
    monkeypatch.setattr(selection, "MANY_SEEDS", 100)
    assert "no corpus to teach a student" in train(tmp_path, labeled=files["dev"], unlabeled=None)[1]
    closed = ["--set", "no_relation=[]", "--closed-set", "--overwrite"]
    assert train(tmp_path, *closed, labeled=files["dev"], unlabeled=None)[0] == 0
    results, (student,) = read_json(tmp_path / "metrics.json"), stages(tmp_path, "student").values()
    learnt = student["metrics"]["seeds"]
    assert 0 < results["evidence"]["rows"] == 100 - learnt["rows"] < 20
    assert len(learnt["loss"]) == 4 * 3
    assert sorted(s["metrics"]["seeds"]["rows"] for s in stages(tmp_path, "teacher").values()) == [learnt["rows"], 100]


def test_the_papers_methods_can_keep_the_epoch_that_is_best_on_dev(train, files, tmp_path, monkeypatch):
    seen, score = [], fine_tuning.micro_f1

    def second_is_best(gold, predicted, labels):
        seen.append(score(gold, predicted, labels))
        return float(len(seen) == 2)

    options = ["--method", "supervised", "--set", "paper.best_on_dev=true", "--set", "precision=fp32", *QUICK]
    assert "pass --dev" in train(tmp_path, *options)[2]
    monkeypatch.setattr(fine_tuning, "micro_f1", second_is_best)
    train(tmp_path, *options, dev=files["dev"])
    assert len(seen) == 10
    assert read_json(tmp_path / "metrics.json")["dev"]["micro_f1"] == pytest.approx(seen[1])
    assert seen[-1] > seen[1] + 0.05


def test_the_labelled_corpus_has_each_row_once_and_the_sample_is_not_encoded_again(trained, files):
    corpus = pq.read_table(read_json(trained / "metrics.json")["rounds"][0]["corpus"])
    assert corpus["id"].to_pylist() == [row["id"] for row in records(files["unlabeled"])]
    assert sum(summary["metrics"]["encoded"] for summary in stages(trained, "label").values()) == 400 - 300
    folder = next(f for f, summary in stages(trained, "teacher").items() if summary["metrics"]["seeds"]["rows"] == 60)
    direct = Extractor.load(folder / "model", precision="fp32").predict(corpus.select(range(6)))
    agree = [
        row["predicted_relation"] == label
        for row, label in zip(direct, corpus["predicted_relation"].to_pylist(), strict=True)
    ]
    assert np.mean(agree) > 0.95  # Sampled rows have their leave-one-out labels.


def test_the_student_starts_as_its_teachers_exact_copy(train, files, tmp_path, monkeypatch):
    monkeypatch.setattr(fine_tuning, "train", lambda *arguments: [])
    monkeypatch.setattr(fine_tuning.FineTune, "_set_line", lambda *arguments: None)
    train(tmp_path, dev=files["dev"])
    (teacher,), (student,) = stages(tmp_path, "teacher"), stages(tmp_path, "student")
    assert same_weights(teacher / "model", student / "model")


def test_a_harmed_student_is_not_delivered(train, tmp_path):
    _, output, _ = train(tmp_path, "--set", "student.learning_rate=0.05", "--set", "student.frozen_share=0")
    results = read_json(tmp_path / "metrics.json")
    assert results["scores"]["student"]["test"]["micro_f1"] < results["test"]["micro_f1"] - 0.1
    assert "Chosen:    the teacher, because" in output


def test_a_better_student_is_delivered(train, files, tmp_path):
    """The dev set's labels are the student's own answers, so it beats its teacher wherever they differ."""
    options = ["--set", "precision=fp32", "--set", "student.learning_rate=2e-3", "--overwrite"]
    train(tmp_path, *options, dev=files["dev"])
    (student,) = stages(tmp_path, "student")
    answers = Extractor.load(student / "model", precision="fp32").predict(read_jsonl(files["test"]))
    dev = write_jsonl(
        tmp_path.with_suffix(".jsonl"), [row | {"relation": row["predicted_relation"]} for row in answers]
    )
    train(tmp_path, *options, dev=dev)
    results = read_json(tmp_path / "metrics.json")
    assert results["evidence"]["wins"] > results["evidence"]["losses"] == 0
    assert results["delivered"] == "student"
    (teacher,), (student,) = stages(tmp_path, "teacher"), stages(tmp_path, "student")
    assert same_weights(tmp_path / "model", student / "model")
    assert not same_weights(tmp_path / "model", teacher / "model")


def test_labels_in_the_corpus_and_the_test_set_have_no_effect(train, files, trained, tmp_path):
    rows = [row | {"relation": "founded"} for row in read_jsonl(files["unlabeled"])]
    options = ["--set", "corpus.sample=300", "--set", "precision=fp32"]
    train(tmp_path / "run", *options, unlabeled=write_jsonl(tmp_path / "pool.jsonl", rows), test=None)
    assert same_weights(tmp_path / "run" / "model", trained / "model")
    assert (
        "relation"
        not in pq.read_table(read_json(tmp_path / "run" / "metrics.json")["rounds"][0]["corpus"]).column_names
    )


def test_each_round_is_taught_by_the_last_student(train, files, tmp_path):
    train(tmp_path, "--rounds", 2, dev=files["dev"])
    first, second = (pq.read_table(round_["corpus"]) for round_ in read_json(tmp_path / "metrics.json")["rounds"])
    taught = [
        Extractor.load(folder / "model").predict(second.select(range(6))) for folder in stages(tmp_path, "student")
    ]
    matches = [np.allclose([row["confidence"] for row in rows], second["confidence"], atol=1e-2) for rows in taught]
    assert any(matches)
    assert not np.allclose(first["confidence"], second["confidence"], atol=1e-2)


def test_a_fixed_t_that_selects_nothing_is_reported_and_the_student_learns_the_seeds(train, tmp_path):
    status, _, errors = train(tmp_path, "--method", "self_training", "--set", "paper.seed_epochs=1")
    (student,) = stages(tmp_path, "student").values()
    assert status == 0
    assert "No row of the corpus is confident" in errors
    assert "pool" not in student["metrics"]


def test_without_a_corpus_auto_delivers_the_teacher(train, tmp_path):
    _, output, _ = train(tmp_path, unlabeled=None)
    assert "no corpus to teach a student" in output


def test_a_rerun_repeats_nothing_and_other_settings_need_overwrite(train, files, relex, tmp_path):
    train(tmp_path, *FROZEN)
    before = {file: file.stat().st_mtime_ns for file in [*tmp_path.glob("stages/*/*"), *tmp_path.glob("model/*")]}
    runs = [run.info.run_id for run in mlflow_runs(tmp_path)[1]]
    inputs = [part for name in ("labeled", "unlabeled", "test") for part in (f"--{name}", files[name])]
    assert relex("train", *inputs, "--config", tmp_path / "config.yaml", "--out", tmp_path)[0] == 0
    for refused in (train(tmp_path, *FROZEN, "--seed", 2), train(tmp_path, *FROZEN, labeled=files["dev"])):
        assert refused[0] == 2
        assert "--overwrite" in refused[2]
    assert {file: file.stat().st_mtime_ns for file in before} == before
    assert [run.info.run_id for run in mlflow_runs(tmp_path)[1]] == runs
    old = weights(tmp_path / "model")["head.safetensors:linear.weight"]
    assert train(tmp_path, *FROZEN, "--overwrite", labeled=files["dev"])[0] == 0
    assert not np.array_equal(old, weights(tmp_path / "model")["head.safetensors:linear.weight"])
    assert len(stages(tmp_path, "teacher")) == 1


def test_a_run_broken_in_a_fit_and_in_a_pass_over_the_corpus_ends_as_an_unbroken_one(
    train, files, tmp_path, monkeypatch
):
    def break_at(owner, name, call):
        original, calls = getattr(owner, name), []

        def counted(*arguments, **named):
            calls.append(1)
            if len(calls) == call:
                raise RuntimeError("broken")
            return original(*arguments, **named)

        monkeypatch.setattr(owner, name, counted)
        return calls

    runs = break_at(Network, "run", 0)
    train(tmp_path / "whole", dev=files["dev"])
    whole_runs, runs = len(runs), break_at(Network, "run", 4)
    steps = break_at(training, "_own_loss", 6)
    for _ in range(2):
        with pytest.raises(RuntimeError, match="broken"):
            train(tmp_path / "broken", "--set", "cluster.checkpoint_seconds=0", dev=files["dev"])
    train(tmp_path / "broken", dev=files["dev"])
    ((whole, summary),), (resumed,) = (
        stages(tmp_path / "whole", "student").items(),
        stages(tmp_path / "broken", "student"),
    )
    assert same_weights(whole / "model", resumed / "model")
    assert len(steps) == sum(len(summary["metrics"][phase]["loss"]) for phase in ("pool", "seeds")) + 1
    assert len(runs) == whole_runs + 1, "only the pass that was broken is repeated"
    assert not list(tmp_path.glob("broken/stages/*/checkpoint.pt"))


def test_a_folder_that_is_in_use_or_has_the_users_files_is_refused(train, tmp_path):
    with FileLock(tmp_path / "busy" / ".lock"):
        assert "Another run is writing" in train(tmp_path / "busy")[2]
    (tmp_path / "config.yaml").write_text("mine")
    assert "its config.yaml would be replaced" in train(tmp_path, "--overwrite")[2]


def only(*relations):
    return lambda rows: [row for row in rows if row["relation"] in relations]


@pytest.mark.parametrize(
    ("name", "change", "options", "message"),
    [
        ("labeled", only("founded"), ["--closed-set"], "one class only"),
        ("labeled", only("founded", "acquired"), [], "Label some unrelated pairs no_relation or.*--closed-set"),
        ("labeled", lambda rows: [], [], "is empty"),
        ("labeled", lambda rows: [{"text": rows[0]["text"]}], [], "line 1: relation is missing"),
        ("labeled", lambda rows: [*rows, rows[0] | {"relation": "Founded"}], [], "line 61: .*use one spelling"),
        ("test", lambda rows: [rows[0] | {"relation": "married"}], [], "line 1: the label 'married' is unknown"),
        ("unlabeled", lambda rows: [*rows, {"text": "a b", "head": "a", "tail": "c"}], [], "line 401"),
        ("unlabeled", None, ["--method", "neg_partial"], "pass --unlabeled"),
        ("test", None, ["-T", 1], r"threshold \(T\) is 1.0"),
        ("test", None, ["-T", "nan"], r"threshold \(T\) is nan"),
        ("test", None, ["-N", 0], r"max_candidates \(N\) is 0"),
        ("test", None, ["-N", 7], "from 1 to 6"),
        ("test", None, ["--set", "student.epochs=2"], "no setting 'student.epochs'"),
        ("test", None, ["--encoder", "/no/such/folder"], "Cannot load the encoder"),
        ("test", None, ["--workers", 2], "need Ray"),
    ],
)
def test_bad_input_is_refused_before_any_training(train, files, tmp_path, name, change, options, message):
    file = change and write_jsonl(tmp_path / "rows.jsonl", change(read_jsonl(files[name])))
    status, _, errors = train(tmp_path / "run", *options, **{name: file})
    assert status == 2
    assert re.search(message, errors)
    assert all(folder.name.startswith("rows-") for folder in tmp_path.glob("run/stages/*"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2", "line 2: seed is set twice"),
        ("T: 0,9", "valid number"),
        ("a: [", "line 1"),
        ("seed:2", "name: value"),
    ],
)
def test_a_bad_config_is_refused(train, tmp_path, text, message):
    (tmp_path / "settings.yaml").write_text(text)
    status, _, errors = train(tmp_path / "run", "--config", tmp_path / "settings.yaml")
    assert status == 2
    assert "settings.yaml" in errors
    assert message in errors


def test_a_closed_set_model_says_so(train, files, tmp_path):
    seeds = write_jsonl(tmp_path / "seeds.jsonl", only("founded", "acquired")(read_jsonl(files["labeled"])))
    train(tmp_path / "run", *FROZEN, "--closed-set", labeled=seeds, test=None)
    assert Extractor.load(tmp_path / "run" / "model").closed_set


def test_mlflow_has_a_parent_with_a_child_for_each_stage(trained):
    client, runs = mlflow_runs(trained)
    (parent,) = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    children = {run.info.run_name: run for run in runs if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id}
    results = read_json(trained / "metrics.json")
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert {"Fit the teacher", "Label the corpus", "Classify the corpus", "Train the student"} <= children.keys()
    assert (parent.data.params["method"], len(parent.data.params["data.unlabeled"])) == ("auto", 16)
    assert parent.data.metrics["student.test.micro_f1"] == results["scores"]["student"]["test"]["micro_f1"]
    assert (
        children["Classify the corpus"].data.metrics["groups.confident"] == results["rounds"][0]["groups"]["confident"]
    )
    assert len(client.get_metric_history(children["Train the student"].info.run_id, "pool.loss")) > 5
    assert "report.html" in [artifact.path for artifact in client.list_artifacts(parent.info.run_id)]


def test_the_logged_model_loads_and_predicts_in_a_new_process(trained, tmp_path):
    text = "<e1>Ada Tirrell</e1> was born in <e2>Eastmere</e2> in 1990."
    script = f"""
import mlflow, pandas
mlflow.set_tracking_uri("sqlite:///{trained.parent}/mlflow.db")
model = mlflow.pyfunc.load_model("runs:/{read_json(trained / "run.json")["mlflow_run_id"]}/model")
print(model.predict(pandas.DataFrame({{"text": [{text!r}]}}))["predicted_relation"][0])
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1:] == ["born_in"], done.stderr
