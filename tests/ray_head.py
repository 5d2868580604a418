import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
from helpers import ROOT

BIN = Path(sys.executable).parent


@dataclass
class Head:
    url: str
    environment: dict
    process: psutil.Process

    def submit(self, *entrypoint, working_dir=True):
        folder = ["--working-dir", ".", "--"] if working_dir else []
        command = [BIN / "ray", "job", "submit", "--address", self.url, *folder, *map(str, entrypoint)]
        return subprocess.Popen(
            command, cwd=ROOT, env=self.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def run(self, *entrypoint, working_dir=True):
        job = self.submit(*entrypoint, working_dir=working_dir)
        output, _ = job.communicate(timeout=900)
        return job.returncode, output

    def driver(self, script):
        """The Python process, under this head, that runs the script."""
        below = self.process.children(recursive=True)
        return next(p for p in below if p.is_running() and p.name().startswith("python") and script in p.cmdline()[:2])


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds, process):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process.poll() is None, process.stdout.read() if process.stdout else "the process ended"
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)


@contextmanager
def started_head():
    environment = os.environ | {
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "off",
    }
    assert Path(environment["HOME"], "ray_bootstrap_config.yaml").exists()
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as scratch:
        port, log = free_port(), Path(scratch, "start.log")
        command = [BIN / "ray", "start", "--head", "--block", "--num-cpus=2", "--disable-usage-stats"]
        command += [f"--port={free_port()}", f"--dashboard-port={port}", f"--temp-dir={scratch}"]
        command += [f"--dashboard-agent-listen-port={free_port()}", f"--ray-client-server-port={free_port()}"]
        with log.open("w") as output:
            process = subprocess.Popen(command, cwd=ROOT, env=environment, stdout=output, stderr=subprocess.STDOUT)
        started = psutil.Process(process.pid)
        try:
            wait_for(lambda: "Ray runtime started" in log.read_text(), 120, process)
            yield Head(f"http://127.0.0.1:{port}", environment, started)
        finally:
            below = started.children(recursive=True)
            process.terminate()
            for left in psutil.wait_procs([started, *below], timeout=20)[1]:
                left.kill()
