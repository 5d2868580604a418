"""The product on a private Ray and through `ray job submit`."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
import torch
from helpers import overridden, read_json, read_jsonl, records, stages, write_jsonl
from oracle import DEFINITIONS, POOL
from safetensors.numpy import load_file
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from ray_relex import Extractor

pytestmark = pytest.mark.ray


def watched(*arguments):
    """Run the command; return it with the addresses that its processes listened on, and their homes."""
    command = [sys.executable, "-m", "ray_relex", *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    addresses, homes, seen = set(), {}, set()
    while True:
        with suppress(psutil.Error):
            for child in [process, *process.children(recursive=True)]:
                seen.add(child)
                addresses |= {c.laddr.ip for c in child.net_connections() if c.status == psutil.CONN_LISTEN}
                if any(part.endswith("dashboard.py") for part in child.cmdline()):
                    home = Path(child.environ()["HOME"])
                    homes.setdefault(home, (home / "ray_bootstrap_config.yaml").exists())
        with suppress(subprocess.TimeoutExpired):
            output, _ = process.communicate(timeout=1)
            assert not [p for p in psutil.wait_procs(seen, timeout=15)[1] if p.status() != psutil.STATUS_ZOMBIE]
            return process.returncode, output, addresses, homes


def test_a_private_ray_with_two_workers_learns_what_one_process_does(train, files, encoder, tmp_path):
    """Batches of 59 rows part unevenly, and the last batch of seeds leaves one worker with no row."""
    steady = shutil.copytree(encoder, tmp_path / "no-dropout")
    config = (steady / "config.json").read_text()
    (steady / "config.json").write_text(config.replace('dropout_prob": 0.1', 'dropout_prob": 0.0'))
    settings = ["precision=fp32", "corpus.sample=100", "student.batch_size=59", "student.learning_rate=1e-3", "T=0.99"]
    settings += ["student.masked_share=0"]
    options = ["--encoder", steady, "--dev", files["dev"], *(part for s in settings for part in ("--set", s))]
    train(tmp_path / "one", *options, test=None)
    inputs = ["--labeled", files["labeled"], "--unlabeled", files["unlabeled"], "--out", tmp_path / "two"]
    status, output, addresses, homes = watched("train", *inputs, *options, "--workers", 2, "--set", "cluster.actors=2")

    assert status == 0, output
    assert len([line for line in output.splitlines() if not re.search(r": \d+ of \d+$", line)]) < 40, output
    assert addresses
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert list(homes.values()) == [True]
    assert Path(os.environ["HOME"]) not in homes
    assert not Path(os.environ["HOME"], ".ray").exists()

    (labelling,) = stages(tmp_path / "two", "label").values()
    assert labelling["metrics"]["actors"] >= 2
    corpus = pq.read_table(read_json(tmp_path / "two" / "metrics.json")["rounds"][0]["corpus"])
    assert corpus["id"].to_pylist() == [row["id"] for row in records(files["unlabeled"])]
    assert "ambiguous" in corpus["group"].to_pylist()

    (one, alone), (two, together) = (next(iter(stages(tmp_path / run, "student").items())) for run in ("one", "two"))
    assert (alone["metrics"]["workers"], together["metrics"]["workers"]) == (1, 2)
    for phase in ("pool", "seeds"):
        assert together["metrics"][phase]["loss"] == pytest.approx(alone["metrics"][phase]["loss"], rel=1e-2)
    (teacher,) = stages(tmp_path / "one", "teacher")
    start, first, second = (
        np.concatenate([array.ravel() for array in load_file(folder / "model" / "model.safetensors").values()])
        for folder in (teacher, one, two)
    )
    assert np.linalg.norm(first - second) < 0.01 * np.linalg.norm(first - start)


def test_a_large_input_is_predicted_by_actors_as_it_is_in_one_process(trained, files, tmp_path):
    rows = [row | {"id": str(number)} for number, row in enumerate(read_jsonl(files["unlabeled"]) * 250)]
    source, out = write_jsonl(tmp_path / "in.jsonl", [*rows, {"text": "bad"}]), tmp_path / "out.parquet"
    options = ["--model", trained / "model", "--input", source, "--out", out, "--set", "precision=fp32"]
    status, output, addresses, _ = watched("predict", *options)
    assert status == 0, output
    assert bool(addresses), output
    assert "1 bad rows" in output, output
    written = pq.read_table(out)
    expected = Extractor.load(trained / "model", precision="fp32").predict(rows[:400]) * 250
    assert written["id"].to_pylist() == [row["id"] for row in rows]
    assert written["confidence"].to_pylist() == pytest.approx([row["confidence"] for row in expected], abs=1e-4)


def test_the_judge_answers_on_actors_as_it_does_in_one_process(train, encoder, tmp_path):
    torch.manual_seed(0)
    classes = dict(enumerate(["entailment", "not_entailment"]))
    AutoModelForSequenceClassification.from_pretrained(encoder, id2label=classes).save_pretrained(tmp_path / "judge")
    AutoTokenizer.from_pretrained(encoder).save_pretrained(tmp_path / "judge")
    (tmp_path / "definitions.csv").write_text(DEFINITIONS)
    options = ["--definitions", tmp_path / "definitions.csv", "--unlabeled", write_jsonl(tmp_path / "pool.jsonl", POOL)]
    options += ["--judge", tmp_path / "judge", "--encoder", encoder, "--method", "frozen", "--set", "precision=fp32"]
    train(tmp_path / "here" / "run", *options, labeled=None, test=None)
    _, output, *_ = watched("train", *options, "--set", "cluster.actors=2", "--out", tmp_path / "ray" / "run")
    assert "The judge is asked on Ray Data" in output, output
    here, on_ray = (
        np.sort(np.concatenate([np.load(file) for file in tmp_path.glob(f"{name}/judge-answers/*/*.npy")]))
        for name in ("here", "ray")
    )
    assert here["question"].tolist() == on_ray["question"].tolist()
    assert len(here) > 250
    np.testing.assert_allclose(on_ray["answer"], here["answer"], atol=1e-4)


def test_the_bare_job_runs_the_demo_and_says_where_the_results_are(head):
    status, output = head.run("--working-dir", ".", "jobs/self_train.py", working_dir=False)
    out = Path(os.environ["HOME"], "relex-demo").resolve()
    assert status == 0, output
    assert f"{out}/model" in output
    assert read_json(out / "metrics.json")["scores"]["student"]["test"]["micro_f1"] > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--out", "runs/lost"], "which Ray deletes after the job"), (["--workers", 3], "the cluster has 2 CPUs")],
)
def test_a_job_that_cannot_end_well_is_refused(head, files, encoder, tmp_path, options, message):
    inputs = ["--labeled", files["labeled"], "--encoder", encoder, "--out", tmp_path]
    status, output = head.run("jobs/self_train.py", *overridden(inputs, *options))
    assert status == 1, output
    assert message in output, output
    assert "Traceback" not in output, output
