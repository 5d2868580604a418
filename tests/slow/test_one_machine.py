"""Faults on one machine, with a private Ray."""

import os
import signal
import subprocess
import sys

import psutil
import pytest
from faults import new_traps
from helpers import read_json, records

from ray_relex import Extractor, InputError

pytestmark = pytest.mark.slow


@pytest.fixture
def traps():
    with new_traps() as traps:
        yield traps


def started(traps, *arguments):
    command = [sys.executable, "-m", "ray_relex", *map(str, arguments)]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}

    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    options = {"start_new_session": True, "preexec_fn": as_in_a_terminal}
    return psutil.Popen(command, env=os.environ | traps.environment, **options, **output)


def ended(process, status):
    output, _ = process.communicate(timeout=400)
    assert process.returncode == status, output
    assert "Traceback" not in output, output
    return output


def learning(files, encoder):
    inputs = [part for name in ("labeled", "unlabeled", "dev") for part in (f"--{name}", files[name])]
    return ["train", *inputs, "--encoder", encoder, "--set", "precision=fp32", "--set", "cluster.checkpoint_seconds=0"]


@pytest.mark.parametrize("during", ["labelling", "training"])
def test_ctrl_c_leaves_no_process_and_the_command_resumes(traps, trained, files, encoder, tmp_path, during):
    if during == "labelling":
        out, pattern = tmp_path / "out.jsonl", r"label-\w+/part-"
        command = ["predict", "--model", trained / "model", "--input", files["unlabeled"], "--actors", 1]
        command += ["--set", "corpus.block_rows=64"]
    else:
        out, pattern, command = tmp_path / "run", r"checkpoint\.pt", [*learning(files, encoder), "--workers", 1]
    traps.set("hang", pattern, count=4)
    process = started(traps, *command, "--out", out)
    traps.sprung(process)
    below = process.children(recursive=True)
    assert "Another run is writing" in ended(started(traps, *command, "--out", out), 2)
    os.killpg(process.pid, signal.SIGINT)
    ended(process, 130)
    assert len(below) > 3
    assert not [left for left in psutil.wait_procs(below, timeout=20)[1] if left.status() != psutil.STATUS_ZOMBIE]
    ended(started(traps, *command, "--out", out), 0)
    assert set(traps.written(r"label-\w+/part-|done\.json").values()) == {1}
    assert not list(tmp_path.rglob(".????????-*"))
    if during == "labelling":
        assert [row["id"] for row in records(out)] == [row["id"] for row in records(files["unlabeled"])]
    else:
        (summary,) = map(read_json, out.glob("stages/student-*/done.json"))
        steps = sum(len(summary["metrics"][phase]["loss"]) for phase in ("pool", "seeds"))
        assert sum(traps.written(pattern).values()) == steps


def test_a_full_disk_stops_the_run_at_any_point_and_more_room_lets_it_finish(traps, files, encoder, tmp_path):
    disk, command = tmp_path / "disk", learning(files, encoder)
    disk.mkdir()
    ended(started(traps, *command, "--out", tmp_path / "whole"), 0)
    traps.clear()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "none", disk], check=True)
    try:
        stops = []
        for size in ("200k", "10m", "30m", "45m", "56m", "68m", "85m", "300m"):
            subprocess.run(["mount", "-o", f"remount,size={size}", disk], check=True)
            process = started(traps, *command, "--out", disk / "run")
            output, _ = process.communicate(timeout=400)
            if process.returncode == 0:
                break
            assert process.returncode == 1, output
            assert "Traceback" not in output, output
            assert "disk is full" in output or "No space left" in output, output
            stops.append(output)
            if not (disk / "run" / "metrics.json").exists():
                with pytest.raises(InputError):
                    Extractor.load(disk / "run" / "model")
        assert len(stops) >= 5
        assert process.returncode == 0
        assert set(traps.written(r"done\.json").values()) == {1}
        assert (
            read_json(disk / "run" / "metrics.json")["scores"]
            == read_json(tmp_path / "whole" / "metrics.json")["scores"]
        )
    finally:
        subprocess.run(["umount", disk], check=True)
