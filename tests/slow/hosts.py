#!/usr/bin/env python3
"""A Ray cluster of separate hosts on this machine, which share only an S3 store and an MLflow server. Needs root.

Each host has its own network, processes, name, /tmp, /dev/shm and home, and no route beyond the cluster.
Run as a script, it starts them, prints how to reach them, and removes them on Ctrl-C.
"""

import os
import secrets
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
from pyarrow import fs

BIN = Path(sys.executable).parent
NET = "10.231.77"
ADDRESSES = {name: f"{NET}.{at}" for at, name in enumerate(("client", "store", "mlflow", "head", "one", "two"), 1)}
S3, MLFLOW, JOBS = (
    f"http://{ADDRESSES[name]}:{port}" for name, port in (("store", 9000), ("mlflow", 5000), ("head", 8265))
)
BUCKET = "relex"
QUIET = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_ENDPOINT_URL": S3,
    "AWS_EC2_METADATA_DISABLED": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
}
# A host's own /tmp would hide a checkout or an environment that is kept there.
_HIDDEN = [path for path in (Path(__file__).resolve().parents[2], Path(sys.prefix)) if path.is_relative_to("/tmp")]
_BOOT = "".join(
    f'mount --mkdir --bind {shlex.quote(str(path))} "$0"/{shlex.quote(str(path.relative_to("/tmp")))}\n'
    for path in _HIDDEN
)
_BOOT += """
mount --rbind "$0" /tmp && mount -t tmpfs none /dev/shm && mount --bind /tmp/hosts /etc/hosts && hostname "$1"
shift && cd /tmp && "$@"
"""


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


def until(condition, seconds, what):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.3)
    return found


def listens(url):
    host, port = url.removeprefix("http://").split(":")
    with suppress(OSError), socket.create_connection((host, int(port)), 1):
        return True
    return False


class Hosts:
    def __init__(self, folder, environment):
        self.folder, self.running = folder, {}
        self.client = QUIET | {"RAY_AUTH_TOKEN": secrets.token_hex(32), "RAY_API_SERVER_ADDRESS": JOBS}
        self._environment = self.client | environment | {"HOME": "/tmp/home", "PATH": f"{BIN}:/usr/sbin:/usr/bin:/bin"}

    def disk(self, name):
        """What that host sees as /tmp."""
        return self.folder / name

    def start(self, name):
        disk, address = self.disk(name), ADDRESSES[name]
        (disk / "home").mkdir(parents=True, exist_ok=True)
        (disk / "home" / "ray_bootstrap_config.yaml").write_text("{}\n")  # Or Ray probes cloud metadata addresses.
        (disk / "hosts").write_text("127.0.0.1 localhost\n" + "".join(f"{a} {n}\n" for n, a in ADDRESSES.items()))
        ray = f"ray start --block --node-ip-address={address} --object-store-memory=200000000"
        command = {
            "store": f"moto_server --host {address} --port 9000",
            "mlflow": f"mlflow server --host {address} --port 5000 --workers 1 --backend-store-uri sqlite:////tmp/db",
            "head": f"{ray} --head --num-cpus=0 --dashboard-host={address} --disable-usage-stats",
        }.get(name, f"{ray} --num-cpus=1 --address={ADDRESSES['head']}:6379")
        apart = f"ip netns exec relex-{name} unshare --mount --uts --pid --mount-proc --fork --kill-child"
        ip(f"-n relex-{name} link set eth0 up")
        with (disk / "log").open("w") as log:
            self.running[name] = psutil.Popen(
                [*apart.split(), "sh", "-c", _BOOT, disk, name, *command.split()],
                env=self._environment | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
                stdout=log,
                stderr=log,
            )

    def wait(self, name):
        def is_up():
            log = (self.disk(name) / "log").read_text()
            assert self.running[name].poll() is None, log
            return listens(url) if (url := {"store": S3, "mlflow": MLFLOW}.get(name)) else "runtime started" in log

        until(is_up, 180, name)

    def kill(self, name, unplug=False):
        """Unplugged first, it cannot even close its connections."""
        if unplug:
            ip(f"-n relex-{name} link set eth0 down")
        inside = self.processes(name)
        self.running[name].kill()
        self.running.pop(name).wait()
        psutil.wait_procs(inside, timeout=20)

    def processes(self, name):
        return self.running[name].children(recursive=True)


@contextmanager
def started_hosts(environment=None):
    """`environment` is added to every host's."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="relex-hosts-", dir="/var/tmp")))
        ip("link add relex-switch type bridge")
        stack.callback(ip, "link delete relex-switch")
        ip(f"address add {ADDRESSES['client']}/24 dev relex-switch")
        ip("link set relex-switch up")
        for name in list(ADDRESSES)[1:]:
            ip(f"netns add relex-{name}")
            stack.callback(ip, f"netns delete relex-{name}")
            ip(f"link add relex-{name} type veth peer name eth0 netns relex-{name}")
            stack.callback(ip, f"link delete relex-{name}")
            ip(f"link set relex-{name} master relex-switch up")
            ip(f"-n relex-{name} address add {ADDRESSES[name]}/24 dev eth0")
            ip(f"-n relex-{name} link set lo up")
        hosts = Hosts(folder, environment or {})
        stack.callback(lambda: [hosts.kill(name) for name in list(hosts.running)])
        for together in (("store", "mlflow", "head"), ("one", "two")):
            for step in (hosts.start, hosts.wait):
                for name in together:
                    step(name)
        os.environ.update({name: value for name, value in QUIET.items() if name.startswith("AWS_")})
        fs.S3FileSystem(endpoint_override=S3, region="us-east-1", allow_bucket_creation=True).create_dir(BUCKET)
        yield hosts


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), started_hosts() as started:
        settings = started.folder / "env"
        settings.write_text("".join(f"export {k}={shlex.quote(v)}\n" for k, v in started.client.items()))
        print(f"The head sees {started.disk('head')} as /tmp; put an encoder and the inputs there. Then:")
        print(f"  . {settings}")
        print(f"  ray job submit --working-dir . -- jobs/self_train.py --out s3://{BUCKET}/run ...", end=" ")
        print(f"--tracking-uri {MLFLOW}")
        sys.stdout.flush()
        signal.pause()
