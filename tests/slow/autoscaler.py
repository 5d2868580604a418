"""A real Ray autoscaler on this machine: a head with no CPUs, and up to two workers of one CPU each. Needs root.

The cluster has its own processes and its own network, with only loopback. It shares this machine's files.
"""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml
from helpers import ROOT
from ray_head import BIN, wait_for

JOBS = "http://127.0.0.1:8265"
MAX_WORKERS = 2
_HEAD_ID = "f" * 51 + "0" * 5
_PASSED_ON = ("HF_HOME", "HF_HUB_OFFLINE", "LANG", "PYTHONPATH")
_ENVIRONMENT = {
    "AUTOSCALER_UPDATE_INTERVAL_S": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "PATH": f"{BIN}:/usr/sbin:/usr/bin:/bin",
    "RAY_AUTH_MODE": "token",
    "RAY_CLOUD_INSTANCE_ID": _HEAD_ID,
    "RAY_FAKE_CLUSTER": "1",
    "RAY_OVERRIDE_NODE_ID_FOR_TESTING": _HEAD_ID,
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
    "RAY_enable_autoscaler_v2": "1",
}
_GET_NODES = f"""
import os, urllib.request as web
token = {{"Authorization": "Bearer " + os.environ["RAY_AUTH_TOKEN"]}}
print(web.urlopen(web.Request("{JOBS}/api/v0/nodes", headers=token)).read().decode())
"""


def cluster_file(idle_seconds):
    memory = {"object_store_memory": 200_000_000}
    return {
        "cluster_name": "relex-test",
        "max_workers": MAX_WORKERS,
        "idle_timeout_minutes": idle_seconds / 60,
        "provider": {
            "type": "external",
            "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
            "launch_multiple": True,
            "head_node_id": _HEAD_ID,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "worker": {
                "resources": {"CPU": 1, **memory},
                "node_config": {},
                "min_workers": 0,
                "max_workers": MAX_WORKERS,
            },
        },
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        "initialization_commands": [],
        "setup_commands": [],
        "head_setup_commands": [],
        "worker_setup_commands": [],
        "head_start_ray_commands": [],
        "worker_start_ray_commands": [],
    }


@dataclass
class Autoscaler:
    """Ray's logs are under `folder`, in `ray/session_latest/logs`."""

    folder: Path
    environment: dict
    process: psutil.Popen

    def submit(self, program, *options):
        """With no --working-dir: these nodes share one /tmp, where each would unpack it again under the driver."""
        program = ROOT / program if program.startswith("jobs/") else program
        return self._inside(BIN / "ray", "job", "submit", "--address", JOBS, "--", program, *options)

    def run(self, *entrypoint):
        job = self.submit(*entrypoint)
        output, _ = job.communicate(timeout=900)
        return job.returncode, output

    def workers(self):
        """Whether each worker that ever came up is still alive, by its node id."""
        request = self._inside(sys.executable, "-c", _GET_NODES)
        output, _ = request.communicate(timeout=60)
        assert request.returncode == 0, output
        nodes = json.loads(output)["data"]["result"]["result"]
        return {node["node_id"]: node["state"] == "ALIVE" for node in nodes if not node["is_head_node"]}

    def wait_for_zero_workers(self):
        wait_for(lambda: not any(self.workers().values()), 180, self.process)

    def _inside(self, *command):
        enter = ["nsenter", f"--target={self.process.pid}", "--net"]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([*enter, *map(str, command)], cwd=ROOT, env=self.environment, **output)


@contextmanager
def started_autoscaler(limits_known=True, idle_seconds=10):
    """With `limits_known`, the cluster file is where `ray up` leaves it. A worker ends after `idle_seconds`."""
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        bootstrap, log = folder / "ray_bootstrap_config.yaml", folder / "start.log"
        bootstrap.write_text("{}\n")  # Or Ray probes cloud metadata addresses.
        file = bootstrap if limits_known else folder / "elsewhere.yaml"
        file.write_text(yaml.safe_dump(cluster_file(idle_seconds)))
        environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ} | _ENVIRONMENT
        environment |= {"HOME": scratch, "RAY_TMPDIR": scratch, "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        apart = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
        start = "ip link set lo up && ray start --head --block --num-cpus=0 --object-store-memory=200000000"
        start += f" --disable-usage-stats --autoscaling-config={file}"
        with log.open("w") as output:
            process = psutil.Popen(
                [*apart, "sh", "-c", start], cwd=scratch, env=environment, stdout=output, stderr=output
            )
        try:
            wait_for(lambda: "Ray runtime started" in log.read_text() or process.poll() is not None, 180, process)
            assert process.poll() is None, log.read_text()
            yield Autoscaler(folder, environment, process)
        finally:
            if process.poll() is None:
                inside = process.children(recursive=True)
                process.kill()
                psutil.wait_procs([process, *inside], timeout=20)
