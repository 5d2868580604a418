"""Jobs submitted to a head with no CPUs and no workers, under a real autoscaler."""

import pytest
from autoscaler import MAX_WORKERS, started_autoscaler
from helpers import read_json, records, write_jsonl

from ray_relex import Extractor

pytestmark = pytest.mark.slow

SETTINGS = ("precision=fp32", "corpus.sample=100", "student.learning_rate=1e-3", "student.max_pool_steps=6")


@pytest.fixture(scope="module")
def cluster(request):
    with started_autoscaler(limits_known=request.param == "known limits") as started:
        yield started


def under(*limits):
    return pytest.mark.parametrize("cluster", limits, indirect=True, scope="module")


def workers_started_by(cluster, *entrypoint):
    """Run a job to its end, from zero workers."""
    cluster.wait_for_zero_workers()
    before = cluster.workers().keys()
    status, output = cluster.run(*entrypoint)
    assert status == 0, output
    assert "Traceback" not in output, output
    return len(cluster.workers().keys() - before)


def learning(files, encoder):
    inputs = [part for name in ("labeled", "unlabeled", "dev") for part in (f"--{name}", files[name])]
    return [*inputs, "--encoder", encoder, *(part for setting in SETTINGS for part in ("--set", setting))]


@under("known limits")
def test_a_task_that_needs_a_cpu_gets_a_worker(cluster):
    task = "import ray; ray.get(ray.remote(num_cpus=1)(lambda: None).remote())"
    assert workers_started_by(cluster, "python", "-c", task) >= 1


@under("known limits")
def test_more_workers_than_the_limit_are_refused_before_any_starts(cluster, files, encoder, tmp_path):
    before = cluster.workers().keys()
    options = ["--workers", MAX_WORKERS + 1, "--out", tmp_path]
    status, output = cluster.run("jobs/self_train.py", *learning(files, encoder), *options)
    assert status == 1, output
    assert f"cluster.workers is {MAX_WORKERS + 1}" in output
    assert cluster.workers().keys() == before


@under("known limits")
def test_tune_finishes_its_trials(cluster, files, encoder, tmp_path):
    space, out = tmp_path / "space.yaml", tmp_path / "search"
    space.write_text("T: [0.4, 0.8]\n")
    assert workers_started_by(cluster, "jobs/tune.py", *learning(files, encoder), "--space", space, "--out", out) >= 1
    trials = [read_json(file) for file in out.glob("trials/*/*/trial.json")]
    assert len(trials) == 2
    assert all(trial["scores"] for trial in trials)
    assert len(Extractor.load(out / "model").labels) == 6


@under("known limits")
def test_extract_grows_to_the_limit_and_finds_what_one_process_does(cluster, relex, trained, files, tmp_path):
    rows = records(files["unlabeled"])
    names = {row["text"][row[f"{e}_start"] : row[f"{e}_end"]] for row in rows for e in ("head", "tail")}
    options = ["--model", trained / "model", "--set", "corpus.block_rows=32", "--set", "precision=fp32"]
    options += ["--input", write_jsonl(tmp_path / "texts.jsonl", [{"text": row["text"]} for row in rows])]
    options += ["--dictionary", write_jsonl(tmp_path / "names.jsonl", [{"name": name} for name in sorted(names)])]
    job = ["jobs/extract.py", *options, "--actors", MAX_WORKERS, "--out", tmp_path / "job.jsonl"]
    assert workers_started_by(cluster, *job) >= MAX_WORKERS
    relex("extract", *options, "--set", "cluster.ray=false", "--out", tmp_path / "alone.jsonl")
    found, expected = (
        [(row["id"], row["predicted_relation"]) for row in records(tmp_path / f"{name}.mentions.jsonl")]
        for name in ("job", "alone")
    )
    assert len(expected) > 100
    assert found == expected


@under("known limits", "unknown limits")
def test_train_delivers_a_model(cluster, files, encoder, tmp_path):
    assert workers_started_by(cluster, "jobs/self_train.py", *learning(files, encoder), "--out", tmp_path) >= 1
    scores = read_json(tmp_path / "metrics.json")["scores"]
    assert scores["teacher"]["dev"]["micro_f1"] > 0.5
    assert scores["student"]["dev"]["micro_f1"] > 0.5
    assert len(Extractor.load(tmp_path / "model").labels) == 6
