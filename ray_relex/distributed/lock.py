"""A lock across the cluster."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray

from ray_relex.distributed.nodes import beside_driver


class _Holder:
    """Ray refuses a second actor of one name, and ends an actor whose owner dies, so no lock is left behind."""


@contextmanager
def cluster_lock(name: str) -> Iterator[None]:
    while True:
        try:
            holder: Any = ray.remote(_Holder).options(name=f"relex-lock-{name}", **beside_driver()).remote()
            break
        except ValueError:
            time.sleep(0.5)
    try:
        yield
    finally:
        ray.kill(holder)
