"""The parts of surviving a fault that need no cluster. `slow/` has the faults themselves."""

import os
import subprocess
import sys
import uuid

import numpy as np
import pytest
import torch
from filelock import Timeout
from helpers import mlflow_runs, read_json, records, stages
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from ray_relex import Extractor, lease, storage
from ray_relex.data.formats import parquet
from ray_relex.data.schema import to_table
from ray_relex.data.shards import part
from ray_relex.errors import StoppedError
from ray_relex.learning.no_relation import match_rejections
from ray_relex.model.network import Network
from ray_relex.pipeline.pool import Pool
from ray_relex.pipeline.stages import Stage
from ray_relex.storage import Location


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "BEAT_SECONDS", 0.2)
    return Location.of(tmp_path / "lease")


def test_a_lease_keeps_a_second_holder_out_until_it_ends(file):
    with lease.leased(file), pytest.raises(Timeout), lease.leased(file):
        pass
    assert not file.exists()


def test_a_dead_holders_lease_is_taken_over_and_a_stalled_holder_stops(file):
    file.write_json(["dead", 1])
    script = f"""
import time
from ray_relex import lease, storage
lease.BEAT_SECONDS, file = 0.2, storage.Location.of({file.path!r})
with lease.leased(file):
    for _ in range(1000):
        file.write_json(["another"])
        time.sleep(0.02)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 1
    assert "took over" in done.stderr
    assert file.read_json() == ["another"]


def test_only_drafts_are_dropped(tmp_path):
    for name in (".0123abcd-out.csv", ".0123abcd-other.csv", ".mine", "out.csv"):
        (tmp_path / name).touch()
    Location.of(tmp_path / "out.csv").drop_drafts()
    assert {file.name for file in tmp_path.iterdir()} == {".0123abcd-other.csv", ".mine", "out.csv"}


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no device that is always full")
def test_a_copy_that_cannot_be_written_fails(tmp_path, monkeypatch):
    (tmp_path / "source").write_bytes(b"x" * 100_000)
    monkeypatch.setattr(storage.uuid, "uuid4", lambda: uuid.UUID(int=0))
    (tmp_path / ".00000000-copy").symlink_to("/dev/full")
    with pytest.raises(StoppedError, match="disk is full"):
        Location.of(tmp_path / "source").copy_to(Location.of(tmp_path / "copy"))
    assert not (tmp_path / "copy").exists()


def test_the_model_is_delivered_without_mlflow_and_a_rerun_records_it(train, tmp_path, monkeypatch):
    def gone(*arguments, **named):
        raise MlflowException("API request to http://me:secret@host failed")

    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, "log_batch", gone)
        status, _, errors = train(tmp_path, "--method", "frozen")
    assert status == 1
    assert "The work is done and saved" in errors
    assert "secret" not in errors
    assert len(Extractor.load(tmp_path / "model").labels) == 6
    before = stages(tmp_path, "*")
    assert train(tmp_path, "--method", "frozen")[0] == 0
    client, runs = mlflow_runs(tmp_path)
    assert ({run.info.status for run in runs}, stages(tmp_path, "*")) == ({"FINISHED"}, before)
    assert "test.micro_f1" in client.get_run(read_json(tmp_path / "run.json")["mlflow_run_id"]).data.metrics


def test_a_students_draw_reads_a_bounded_number_of_shards(tmp_path, monkeypatch):
    row = {"head_start": 0, "head_end": 1, "tail_start": 1, "tail_end": 2, "group": "confident"}
    table = to_table([row | {"text": f"row {number}"} for number in range(100)])
    table = table.append_column("probabilities", [[[1.0, 0.0]] * 100])
    read = []
    monkeypatch.setattr(parquet, "read_table", lambda file, columns: read.append(file) or table)
    folder = Location.of(tmp_path)
    drawn, _ = Pool(Stage(folder, "", {"sizes": [[100, 0, 0]] * 10_000}), card=None).draw(1000, [0], seed=1)
    assert len(drawn) == 1000
    assert 100 < len(read) <= 160
    assert read[0].name < part(folder, 1000).name < part(folder, 9000).name < read[-1].name


def test_a_student_rejects_as_many_rows_as_its_teacher(trained, files):
    network, table = Network.load(Location.of(trained / "model")).eval(), to_table(records(files["unlabeled"]))
    taught, negative = network.run(table), network.card.labels.negative
    network.head.linear.bias.data[negative] += 5
    rejected = [(taught.argmax(1) == negative).sum(), (network.run(table).argmax(1) == negative).sum()]
    match_rejections(network, torch.from_numpy(network.logits(table)), taught)
    assert rejected[1] > rejected[0] + 20
    np.testing.assert_allclose((network.run(table).argmax(1) == negative).sum(), rejected[0], atol=1)
