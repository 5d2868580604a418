"""A fit on Ray Train workers."""

import logging
import os
import socket
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import ray
import torch
from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
from ray.train.backend import Backend
from ray.train.torch import TorchConfig, TorchTrainer
from ray.util.queue import Queue

from ray_relex.distributed.nodes import beside_driver, on_loopback
from ray_relex.distributed.waiting import Wait
from ray_relex.distributed.work import Advance, Summary, prepare_worker
from ray_relex.errors import InputError, StoppedError, last_line
from ray_relex.storage import Location

log = logging.getLogger(__name__)

_RESTARTS = 2


def fit_on_workers(fit: Callable[[Advance], Summary], wait: Wait, scratch: Location, advance: Advance) -> Summary:
    """A restarted group goes on from the fit's own checkpoint, and with fewer workers if a node is gone."""
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    workers = wait.group
    with _relayed(advance) as progress, tempfile.TemporaryDirectory() as meeting_place:

        def work() -> Summary:
            prepare_worker(workers)
            return fit(lambda done, total: progress.put_nowait((done, total)))

        def attempt(size: Any, restarts: int) -> Summary:
            trainer: Any = TorchTrainer(
                work,  # type: ignore[arg-type]  # Ray's annotations are those of its first version of Train.
                torch_config=_LoopbackConfig(folder=meeting_place) if on_loopback() else None,
                scaling_config=ScalingConfig(
                    num_workers=size, use_gpu=bool(workers.gpus), resources_per_worker=workers.each
                ),
                # Ray Train would take a run of the same name for finished, whatever its settings.
                run_config=RunConfig(
                    name=uuid.uuid4().hex,
                    storage_path=scratch.path,
                    storage_filesystem=scratch.filesystem,
                    failure_config=FailureConfig(max_failures=restarts),
                ),
            )
            # Off the main thread, Ray Train installs no handler for Ctrl-C. Its own may exit with status 0.
            return dict(wait.for_result(trainer.fit).return_value)

        try:
            summary = attempt(workers.size, 0)
        except TrainingFailedError as error:
            for cause in getattr(error, "worker_failures", {}).values():
                if isinstance(cause, InputError | StoppedError):  # Another try would end the same way.
                    raise type(cause)(str(cause)) from error
            log.warning(f"A training worker failed ({last_line(error)}); going on from the last checkpoint")
            try:
                summary = attempt((1, workers.size) if workers.size > 1 else 1, _RESTARTS)
            except TrainingFailedError as again:
                raise StoppedError(f"Training failed {_RESTARTS + 2} times.\n{again}") from again
    scratch.delete()
    return summary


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
