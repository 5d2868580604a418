"""A fit on Ray Train workers."""

import logging
import os
import socket
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import ray
import torch
from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
from ray.train.backend import Backend
from ray.train.torch import TorchConfig, TorchTrainer
from ray.util.queue import Queue

from ray_relex.distributed.engine import Advance, Fit, Summary
from ray_relex.distributed.nodes import beside_driver, on_loopback
from ray_relex.distributed.resources import Group
from ray_relex.errors import StoppedError, last_line
from ray_relex.storage import Location

log = logging.getLogger(__name__)

_RESTARTS = 2


def fit_on_workers(fit: Fit, workers: Group, scratch: Location, advance: Advance) -> Summary:
    """A restarted group goes on from the fit's own checkpoint, and with fewer workers if a node is gone."""
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    with _relayed(advance) as progress, tempfile.TemporaryDirectory() as meeting_place:

        def attempt(size: Any, restarts: int) -> Summary:
            trainer: Any = _Trainer(
                _work,  # type: ignore[arg-type]  # Ray's annotations are those of its first version of Train.
                train_loop_config={"fit": fit, "progress": progress, "threads": workers.cpus},
                torch_config=_LoopbackConfig(folder=meeting_place) if on_loopback() else None,
                scaling_config=ScalingConfig(
                    num_workers=size,
                    use_gpu=bool(workers.gpus),
                    resources_per_worker={"CPU": workers.cpus} | ({"GPU": workers.gpus} if workers.gpus else {}),
                ),
                # Ray Train would take a run of the same name for finished, whatever its settings.
                run_config=RunConfig(
                    name=uuid.uuid4().hex,
                    storage_path=str(scratch),
                    failure_config=FailureConfig(max_failures=restarts),
                ),
            )
            return dict(trainer.fit().return_value)

        try:
            summary = attempt(workers.size, 0)
        except TrainingFailedError as error:
            log.warning(f"A training worker failed ({last_line(error)}); going on from the last checkpoint")
            try:
                summary = attempt((1, workers.size) if workers.size > 1 else 1, _RESTARTS)
            except TrainingFailedError as again:
                raise StoppedError(f"Training failed again and again: {last_line(again)}") from None
    scratch.delete()
    return summary


class _Trainer(TorchTrainer):
    def _register_sigint_handler(self, controller: Any) -> None:
        """Ray's handler may exit with status 0, and stays after the fit. The workers end with their driver anyway."""


def _work(config: dict[str, Any]) -> Summary:
    torch.set_num_threads(config["threads"])
    fit: Fit = config["fit"]
    return fit(lambda done, total: config["progress"].put_nowait((done, total)))


@contextmanager
def _relayed(advance: Advance) -> Iterator[Queue]:
    """A queue whose items reach `advance`; `ray.train.report` is too slow to call at every step."""
    queue = Queue(actor_options=beside_driver())

    def relay() -> None:
        while item := queue.get():
            advance(*item)

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield queue
    finally:
        queue.put(None)
        thread.join()
        queue.shutdown(force=True)


class _LoopbackBackend(Backend):
    """Workers on one machine meet through a file. Torch's usual meeting port listens on every interface."""

    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        backend = "nccl" if worker_group.get_resources_per_worker().get("GPU") else "gloo"
        store, size = f"file://{backend_config.folder}/{uuid.uuid4().hex}", len(worker_group)
        if size > 1:
            ray.get([worker_group.execute_single_async(r, _meet, backend, store, r, size) for r in range(size)])


@dataclass
class _LoopbackConfig(TorchConfig):
    folder: str = ""

    @property
    def backend_cls(self) -> type[Backend]:
        return _LoopbackBackend


def _meet(backend: str, store: str, rank: int, size: int) -> None:
    loopback = next(name for _, name in socket.if_nameindex() if name in ("lo", "lo0"))
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = loopback
    torch.distributed.init_process_group(backend, init_method=store, rank=rank, world_size=size)
