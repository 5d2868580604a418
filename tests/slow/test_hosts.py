"""Jobs on separate hosts, with and without faults."""

import json
import os
import re
import shutil
import subprocess
from contextlib import suppress

import numpy as np
import psutil
import pytest
from faults import new_traps
from helpers import ROOT, read_jsonl, records, write_jsonl
from hosts import ADDRESSES, BIN, BUCKET, JOBS, MLFLOW, started_hosts, until

from ray_relex import Extractor, InputError
from ray_relex.reporting.tracking import open_client
from ray_relex.storage import Location

pytestmark = pytest.mark.slow

STORE = f"s3://{BUCKET}"
SETTINGS = ("precision=fp32", "corpus.sample=100", "student.learning_rate=1e-3", "cluster.checkpoint_seconds=0")
LEARN = [
    *("--labeled", f"{STORE}/labeled.jsonl", "--unlabeled", f"{STORE}/unlabeled.jsonl", "--dev", f"{STORE}/dev.jsonl"),
    *("--encoder", "/tmp/encoder", *(part for setting in SETTINGS for part in ("--set", setting))),
]
OUR_PROCESSES = re.compile(r"jobs/\w+\.py|ray::.*(ShardActor|MapWorker|TrainWorker|TrainController|Queue|ImplicitFunc)")


@pytest.fixture(scope="module")
def all_traps():
    with new_traps() as traps:
        yield traps


@pytest.fixture(scope="module")
def cluster(all_traps, encoder, files):
    with started_hosts(all_traps.environment) as hosts:
        shutil.copytree(encoder, hosts.disk("head") / "encoder")
        for file in files.values():
            Location.of(file).copy_to(Location.of(f"{STORE}/{file.name}"))
        yield hosts


@pytest.fixture
def traps(all_traps, cluster, unbroken):
    """Afterwards, no process of the job may be left."""
    all_traps.clear()
    yield all_traps
    for name in {"mlflow", "one", "two"} - cluster.running.keys():
        cluster.start(name)
        cluster.wait(name)
    until(lambda: not ours(cluster, "head", "one", "two"), 90, "the job's processes to end")


def ours(cluster, *names):
    found = []
    for process in (process for name in names for process in cluster.processes(name)):
        with suppress(psutil.Error):
            found += [process] * bool(OUR_PROCESSES.search(" ".join(process.cmdline())))
    return found


def submit(cluster, *entrypoint):
    command = [BIN / "ray", "job", "submit", "--address", JOBS, "--working-dir", ".", "--", *map(str, entrypoint)]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, cwd=ROOT, env=os.environ | cluster.client, **output)


def ended(job, status=0):
    output, _ = job.communicate(timeout=600)
    assert job.returncode == status, output
    assert "Traceback" not in output, output
    return output


def train(cluster, out):
    return submit(cluster, "jobs/self_train.py", *LEARN, "--tracking-uri", MLFLOW, "--out", out)


def extract(cluster, unbroken, out):
    options = ["--input", "/tmp/texts.jsonl", "--dictionary", "/tmp/names.jsonl", "--set", "corpus.block_rows=32"]
    return submit(cluster, "jobs/extract.py", "--model", unbroken / "model", *options, "--actors", 2, "--out", out)


def student(run):
    (folder,) = (stage for stage in (run / "stages").children() if stage.name.startswith("student-"))
    return folder


def confidences(run, files):
    rows = Extractor.load(str(student(run) / "model"), precision="fp32").predict(read_jsonl(files["test"]))
    return np.array([row["confidence"] for row in rows])


def dev_f1(run):
    return (run / "metrics.json").read_json()["scores"]["student"]["dev"]["micro_f1"]


def everything(folder):
    return [file for child in folder.children() for file in (everything(child) if child.is_folder() else [child])]


def leftovers(run):
    return [file.path for file in everything(run) if file.name.startswith(".") or "checkpoint" in file.path]


@pytest.fixture(scope="module")
def unbroken(cluster):
    run = Location.of(f"{STORE}/unbroken")
    ended(train(cluster, run))
    return run


@pytest.fixture(scope="module")
def mentions(cluster, unbroken, files):
    """What an unbroken extraction finds."""
    rows = records(files["unlabeled"])
    names = {row["text"][row[f"{e}_start"] : row[f"{e}_end"]] for row in rows for e in ("head", "tail")}
    write_jsonl(cluster.disk("head") / "texts.jsonl", [{"text": row["text"]} for row in rows])
    write_jsonl(cluster.disk("head") / "names.jsonl", [{"name": name} for name in sorted(names)])
    ended(extract(cluster, unbroken, f"{STORE}/unbroken.jsonl"))
    return records(f"{STORE}/unbroken.mentions.jsonl")


@pytest.fixture
def run(unbroken, request):
    """A run that has got as far as its student, which spares each test the stages before."""
    run = Location.of(f"{STORE}/run-{abs(hash(request.node.name))}")
    for file in everything(unbroken / "stages"):
        if not re.search("/(student|predictions)-", file.path):
            file.copy_to(run / file.path.removeprefix(unbroken.path + "/"))
    (run / "run.json").write_json({"format_version": 1})
    return run


def statuses(run):
    client, parent = open_client(MLFLOW), (run / "run.json").read_json()["mlflow_run_id"]
    found = client.get_run(parent)
    children = client.search_runs([found.info.experiment_id], f"tags.`mlflow.parentRunId` = '{parent}'")
    return {one.info.run_name: one.info.status for one in (found, *children)}


def test_training_spans_both_workers_and_is_tracked(unbroken, files):
    assert (student(unbroken) / "done.json").read_json()["metrics"]["workers"] == 2
    assert dev_f1(unbroken) > 0.6
    corpus = Location.of((unbroken / "metrics.json").read_json()["rounds"][0]["corpus"])
    assert [row["id"] for row in records(corpus)] == [row["id"] for row in records(files["unlabeled"])]
    assert set(statuses(unbroken).values()) == {"FINISHED"}
    assert not leftovers(unbroken)


def test_a_search_runs_on_hosts_that_have_no_encoder(cluster, traps, run):
    (cluster.disk("head") / "space.yaml").write_text("T: [0.5, 0.9]\n")
    options = ["--space", "/tmp/space.yaml", "--no-early-stop", "--tracking-uri", MLFLOW, "--out", run]
    ended(submit(cluster, "jobs/tune.py", *LEARN, *options))
    assert [trial["status"] for trial in (run / "metrics.json").read_json()["search"]["trials"]] == ["finished"] * 2
    assert len(Extractor.load(str(run / "model")).labels) == 6


@pytest.mark.parametrize(
    ("out", "uri", "message"),
    [
        ("/tmp/run", MLFLOW, "cannot reach /tmp/run"),
        (f"{STORE}/refused", "sqlite:////tmp/store/mlflow.db", "cannot reach /tmp/store"),
        (f"{STORE}/refused", f"http://{ADDRESSES['head']}:5000", "cannot reach the MLflow server"),
    ],
)
def test_what_a_node_cannot_reach_is_refused_before_any_work(cluster, traps, out, uri, message):
    (cluster.disk("one") / "run").mkdir(exist_ok=True)
    assert message in ended(submit(cluster, "jobs/self_train.py", *LEARN, "--tracking-uri", uri, "--out", out), 1)
    assert not traps.written("/stages/")


@pytest.mark.parametrize("victim", ["worker", "node"])
def test_training_outlives_a_kill_in_a_checkpoint(cluster, traps, unbroken, run, victim):
    traps.set("die" if victim == "worker" else "hang", r"checkpoint\.pt", count=5)
    job = train(cluster, run)
    host = traps.sprung(job)
    if victim == "node":
        cluster.kill(host)
    assert "going on from the last checkpoint" in ended(job)
    losses, whole = ((student(one) / "done.json").read_json()["metrics"] for one in (run, unbroken))
    assert sum(traps.written(r"checkpoint\.pt").values()) == len(whole["pool"]["loss"] + whole["seeds"]["loss"])
    assert losses["pool"]["loss"][:4] == pytest.approx(whole["pool"]["loss"][:4], rel=1e-3)
    assert losses["workers"] == 1 or victim == "worker"
    assert dev_f1(run) == pytest.approx(dev_f1(unbroken), abs=0.03)
    assert not leftovers(run)


@pytest.mark.parametrize("victim", ["actor", "node", "driver"])
def test_extraction_gives_each_row_once_after_a_kill_in_a_write(cluster, mentions, traps, unbroken, victim):
    out = Location.of(f"{STORE}/{victim}/facts.jsonl")
    pattern, count = (r"drafts/facts\.mentions", 1) if victim == "driver" else (r"read-\w+/part-\d+\.parquet", 4)
    traps.set("hang" if victim == "node" else "die", pattern, count)
    job = extract(cluster, unbroken, out)
    host = traps.sprung(job)
    if victim == "node":
        cluster.kill(host, unplug=True)
    if victim == "driver":
        ended(job, 1)
        assert not (out.parent / "facts.mentions.jsonl").exists()
        job = extract(cluster, unbroken, out)
    ended(job)
    assert len(mentions) > 100
    assert records(out.parent / "facts.mentions.jsonl") == mentions
    assert set(traps.written(r"read-\w+/(scratch/)?part-").values()) == {1}
    assert [file.name for file in everything(out.parent)] == ["facts.jsonl", "facts.mentions.jsonl"]


@pytest.mark.parametrize("victim", ["worker", "driver"])
def test_reading_gives_each_row_once_after_a_kill(cluster, traps, files, victim):
    """Each of the files is a block of its own, and the same pairs are in all of them."""
    source, out = Location.of(f"{STORE}/{victim}-in"), Location.of(f"{STORE}/{victim}-out/rows.parquet")
    text = "".join(json.dumps(row | {"mine": "x" * 12_000}) + "\n" for row in read_jsonl(files["unlabeled"]))
    for number in range(6):
        (source / f"{number}.jsonl").write_text(text)
    traps.set("die" if victim == "worker" else "hang", r"rows-\w+/part-00000[1-9]", count=3)
    command = ["relex", "convert", source, out, "--set", "cluster.actors=2"]
    job = submit(cluster, *command)
    assert traps.sprung(job) != "head"
    if victim == "driver":
        for process in cluster.processes("head"):
            with suppress(psutil.Error):
                if "convert" in process.cmdline():
                    process.kill()
        ended(job, 1)
        assert not out.exists()
        job = submit(cluster, *command)
    ended(job)
    assert [row["id"] for row in records(out)] == [row["id"] for row in records(source)]
    assert list(traps.written(r"scratch/blocks-\w+/scratch/part-").values()) == [1] * 6


def test_a_run_resumes_after_its_driver_is_killed_twice_and_a_second_run_is_refused(
    cluster, traps, unbroken, run, files
):
    traps.set("hang", r"checkpoint\.pt", count=5)
    job = train(cluster, run)
    traps.sprung(job)
    driver = [process for process in ours(cluster, "head") if "self_train" in " ".join(process.cmdline())]
    assert "Another run is writing" in ended(train(cluster, run), 1)
    for process in driver:
        process.kill()
    ended(job, 1)
    until(lambda: not ours(cluster, "head", "one", "two"), 90, "the workers to end with their driver")

    traps.set("die", f"{run.name}/model/model.safetensors")
    ended(train(cluster, run), 1)
    with pytest.raises(InputError, match="is not a model"):
        Extractor.load(str(run / "model"))

    assert "Train the student: finished earlier" in ended(train(cluster, run))
    np.testing.assert_allclose(confidences(run, files), confidences(unbroken, files), atol=1e-4)
    assert len(Extractor.load(str(run / "model")).labels) == 6
    assert set(traps.written("done.json").values()) == {1}
    assert set(statuses(run).values()) == {"FINISHED"}
    assert not leftovers(run)


def test_a_run_outlives_mlflow_and_a_rerun_fills_the_record(cluster, traps, unbroken, run, files):
    job = train(cluster, run)
    until(lambda: traps.written(r"checkpoint\.pt"), 300, "training to begin")
    cluster.kill("mlflow")
    assert "The work is done and saved, but MLflow" in ended(job, 1)
    assert dev_f1(run) == dev_f1(unbroken)
    cluster.start("mlflow")
    cluster.wait("mlflow")
    ended(train(cluster, run))
    assert set(traps.written("done.json").values()) == {1}
    recorded = statuses(run)
    assert set(recorded.values()) == {"FINISHED"}
    assert "Score the student on dev" in recorded
