"""Joining a cluster, or starting a private Ray that nothing outside this machine can reach."""

import logging
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ray_relex.config.settings import Cluster
from ray_relex.errors import InputError

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",  # Switched off, Ray would still post a report that says so.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_SCHEDULER_EVENTS": "0",  # A wait for the autoscaler has a message of our own.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Its handler would make an interrupted search look finished.
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def cluster_address(cluster: Cluster) -> str | None:
    address = cluster.address or os.environ.get("RAY_ADDRESS")
    return None if address == "local" else address


def is_connected() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


def has_cluster(cluster: Cluster) -> bool:
    """Whether there is a Ray to join, so that no private one would be started."""
    return bool(cluster_address(cluster)) or is_connected()


@contextmanager
def connect(cluster: Cluster) -> Iterator[None]:
    """Ray reads some switches as it is imported, so nothing may import it before this runs."""
    if is_connected():
        yield
        return
    with ExitStack() as stack:
        # Ray's core prints a notice, as an error, for each actor pool. A user's own choice of level stands.
        level = {"RAY_BACKEND_LOG_LEVEL": os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")}
        stack.enter_context(_environment(_QUIET | level))
        if address := cluster_address(cluster):
            _join(address)
        else:
            _start_private(stack)
        stack.callback(sys.modules["ray"].shutdown)
        yield


def _join(address: str) -> None:
    if "://" in address:
        raise InputError(
            f"The Ray address {address} is for clients outside the cluster; send the job with `ray job submit`, "
            "or unset RAY_ADDRESS to run on this machine"
        )
    import ray

    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except ConnectionError as error:
        raise InputError(f"No Ray cluster answers at {address} ({error}); start one, or drop the address") from None


def _start_private(stack: ExitStack) -> None:
    """Ray probes cloud metadata addresses unless its home holds a cluster file, so it gets a home of its own.

    Workers get the user's home back, with its credentials and model cache. The token lives in memory only.
    """
    home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="relex-home-")))
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    private = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On every system, this keeps Ray's listeners on loopback.
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    stack.enter_context(_environment(private))
    import ray

    users_home = str(Path.home())
    with _environment({"HOME": str(home), "PYTHONUSERBASE": site.getuserbase()}):
        ray.init(
            "local",
            include_dashboard=False,
            logging_level=logging.ERROR,
            log_to_driver=False,
            object_store_memory=256 * 2**20,  # Rows travel as files, so the store holds only summaries.
            runtime_env={"env_vars": {"HOME": users_home}},
        )


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
