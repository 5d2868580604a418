"""`relex tune`."""

import re
from dataclasses import replace

import numpy as np
import pytest
from helpers import mlflow_runs, read_json, stages
from ray_head import wait_for

from ray_relex import Extractor
from ray_relex.config.settings import Settings
from ray_relex.config.spaces import Range, grid, read_space
from ray_relex.pipeline.sources import Source, Sources
from ray_relex.pipeline.stages import Stages
from ray_relex.selftrain.blueprint import Blueprint
from ray_relex.selftrain.default_space import default_space
from ray_relex.selftrain.job import Job
from ray_relex.selftrain.loop import read_inputs
from ray_relex.selftrain.reader import Reader
from ray_relex.selftrain.rounds import Round
from ray_relex.selftrain.teachers.closed_form import ClosedFormTeacher
from ray_relex.storage import Location


def trial_records(out):
    return {file: read_json(file) for file in out.glob("trials/*/*/trial.json")}


@pytest.mark.ray
@pytest.mark.acceptance_search
def test_a_search_that_is_killed_resumes_and_labels_the_corpus_once(head, relex, real_data, encoder, tmp_path):
    data, out = tmp_path / "data", tmp_path / "search"
    options = ["--top", 10, "--dev-rows", 300, "--test", real_data / "semeval" / "TEST_FILE_FULL.TXT"]
    relex("split", real_data / "semeval" / "TRAIN_FILE.TXT", *options, "--out", data)
    (tmp_path / "space.yaml").write_text("T: [0.4, 0.6, 0.8]\nN: [2, 5]\n")
    inputs = [
        part for name in ("labeled", "unlabeled", "dev", "test") for part in (f"--{name}", data / f"{name}.jsonl")
    ]
    settings = [
        "--closed-set",
        "--encoder",
        encoder,
        "--set",
        "corpus.sample=1000",
        "--set",
        "student.max_pool_steps=6",
    ]
    command = ["jobs/tune.py", *inputs, *settings, "--space", tmp_path / "space.yaml", "--out", out]

    job = head.submit(*command)
    wait_for(lambda: sum(bool(record["scores"]) for record in trial_records(out).values()) >= 3, 600, job)
    head.driver("jobs/tune.py").kill()
    job.communicate(timeout=120)
    ended = {file: record for file, record in trial_records(out).items() if record["status"] != "running"}
    labelled = {file: file.stat().st_mtime_ns for file in out.glob("stages/label-*/*")}
    assert job.returncode == 1
    assert 2 <= len(ended) < 6
    assert not ((out / "model").exists())

    status, output = head.run(*command)
    assert status == 0, output
    assert {file: file.stat().st_mtime_ns for file in out.glob("**/label-*/*")} == labelled
    assert [summary["metrics"]["rows"] for summary in stages(out, "label").values()] == [4889]
    assert ended.items() <= trial_records(out).items()
    search = read_json(out / "metrics.json")["search"]
    finished = [trial["scores"][-1] for trial in search["trials"] if trial["status"] == "finished"]
    assert (len(search["trials"]), search["score"]) == (6, max(finished))
    assert len(list(out.glob("trials/*/*/stages"))) == 1
    _, runs = mlflow_runs(out)
    parent = read_json(out / "run.json")["mlflow_run_id"]
    assert [run.info.status for run in runs if run.data.tags.get("mlflow.parentRunId") == parent] == ["FINISHED"] * 6
    assert all(run.info.end_time - run.info.start_time > 500 for run in runs)
    assert len(re.findall(r"<th>[TN] = ", (out / "report.html").read_text())) == 5
    assert "threshold=0.4" in relex("compare", out)[1]

    again = ["--config", out / "config.yaml", "--set", "cluster.ray=false", "--out", tmp_path / "again"]
    assert relex("train", *inputs, *again)[0] == 0
    scores = read_json(tmp_path / "again" / "metrics.json")["scores"]
    assert scores["student"]["dev"]["micro_f1"] == pytest.approx(search["score"], abs=0.011)


@pytest.mark.ray
def test_without_dev_optuna_cross_validates_and_a_failed_trial_does_not_end_it(head, files, encoder, tmp_path):
    """With this seed, Optuna draws the bad encoder first. Two-worker trials must not deadlock on two CPUs."""
    (tmp_path / "space.yaml").write_text(f"T: {{low: 0.5, high: 0.9}}\nencoder: [{encoder}, /no/such/encoder]\n")
    inputs = ["--labeled", files["labeled"], "--unlabeled", files["unlabeled"], "--encoder", encoder]
    options = ["--space", tmp_path / "space.yaml", "--trials", 2, "--folds", 2, "--workers", 2, "--seed", 2]
    status, output = head.run("jobs/tune.py", *inputs, *options, "--out", tmp_path / "search")
    assert status == 0, output
    trials = {record["status"]: record for record in trial_records(tmp_path / "search").values()}
    assert "Cannot load the encoder" in trials["failed"]["error"]
    assert len(trials["finished"]["held_out"]) == 60
    teachers = stages(tmp_path / "search", "teacher").values()
    assert sorted(summary["metrics"]["seeds"]["rows"] for summary in teachers) == [30, 30, 60]
    assert len(stages(tmp_path / "search", "label")) == 3
    assert len(Extractor.load(tmp_path / "search" / "model").labels) == 6


def test_the_default_grid_has_trains_own_point_and_values_of_t_that_select_other_rows(files, encoder, tmp_path):
    blueprint, kept = Blueprint.of(Settings(encoder=encoder)), Stages(Location.of(tmp_path))
    sources = Sources(Source.of(files["labeled"]), Source.of(files["unlabeled"]))
    job = Job(blueprint, read_inputs(Reader(blueprint, sources, kept, kept.folder / "bad")), kept, kept)
    space, confident = default_space(job), []
    assert {"threshold": None, "max_candidates": 5} in grid(space)
    teacher = ClosedFormTeacher()
    for threshold in space["threshold"]:
        trial = replace(job, blueprint=Blueprint.of(Settings(encoder=encoder, threshold=threshold)))
        first = Round(trial, teacher, 1, teacher.fit(trial))
        confident.append(first.classify(first.label_corpus()).describe()["groups"]["confident"])
    assert len(confident) == 3
    assert min(np.diff(sorted(confident))) >= 20


def test_a_space_takes_lists_bounds_and_sections(tmp_path):
    (tmp_path / "space.yaml").write_text("N: [2, 3]\nstudent:\n  learning_rate: {low: 1e-5, high: 1e-4, log: true}\n")
    assert read_space(str(tmp_path / "space.yaml"), Settings()) == {
        "max_candidates": [2, 3],
        "student.learning_rate": Range(1e-5, 1e-4, log=True),
    }


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("T: [0.5, 1.5]", "is 1.5"),
        ("T: 0.5", "give threshold a list"),
        ("T: {low: 0.9, high: 0.5}", "low under high"),
        ("tee: [1]", "no setting 'tee'"),
        ("cluster.workers: [1, 2]", "cannot be searched"),
        ("N: [2, 9]", "from 1 to 6"),
        ("", "is empty"),
    ],
)
def test_a_bad_space_is_refused_before_any_trial(relex, files, encoder, tmp_path, space, message):
    (tmp_path / "space.yaml").write_text(space)
    inputs = ["--labeled", files["labeled"], "--unlabeled", files["unlabeled"], "--encoder", encoder]
    status, _, errors = relex("tune", *inputs, "--space", tmp_path / "space.yaml", "--out", tmp_path / "search")
    assert status == 2
    assert message in errors
