"""What workflows ask of the machines, and the engine that does it all in this process."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Protocol

from ray_relex.config.settings import Cluster
from ray_relex.errors import InputError
from ray_relex.storage import Location

Summary = dict[str, Any]
Advance = Callable[[int, int], None]
"""Told how much is done, and of how much."""


RAY_FROM_ROWS = 20_000


class ShardWork(Protocol):
    """Picklable work that reads one shard and writes its result. Doing a shard twice is harmless."""

    @property
    def encodes(self) -> bool:
        """Whether it runs the encoder, and so wants a GPU."""

    def __call__(self, shard: int) -> Summary: ...


class Fit(Protocol):
    """A picklable fit, called once in every worker. The first worker's summary counts."""

    @property
    def batch_size(self) -> int: ...

    def __call__(self, advance: Advance) -> Summary: ...


class Engine:
    def map(self, work: ShardWork, shards: Sequence[int], rows: int, small: bool) -> Iterator[tuple[int, Summary]]:
        """Each shard with its summary, in any order. `small` work is not worth new processes on one machine."""
        for shard in shards:
            yield shard, work(shard) | {"process": str(os.getpid())}

    def fit(self, fit: Fit, scratch: Location, advance: Advance, small: bool) -> Summary:
        return fit(advance)

    def check_reach(
        self, written: Sequence[Location], read: Sequence[Location], server: tuple[str, int] | None = None
    ) -> None:
        """Refuse folders, or a server's host and port, that some node cannot reach."""

    def exclusive(self, name: str) -> AbstractContextManager[None]:
        """Keep other trials of a search from doing the named work at the same time."""
        return nullcontext()


@contextmanager
def open_engine(cluster: Cluster) -> Iterator[Engine]:
    """The engine that the settings ask for. A private Ray starts at its first use and ends with the block."""
    if not cluster.ray:
        if (cluster.workers or 1) > 1 or (cluster.actors or 1) > 1 or cluster.address:
            raise InputError("Workers, actors and an address need Ray; leave them out, or set cluster.ray to true")
        yield Engine()
        return
    from ray_relex.distributed.ray_engine import RayEngine

    engine = RayEngine(cluster)
    try:
        engine.prepare()
        yield engine
    finally:
        engine.close()


def engine_for(rows: int, cluster: Cluster) -> AbstractContextManager[Engine]:
    """For one pass over some rows. A small one is over before Ray would have started."""
    on_ray = cluster.ray and (rows >= RAY_FROM_ROWS or bool(cluster.actors))
    return open_engine(cluster) if on_ray else nullcontext(Engine())
