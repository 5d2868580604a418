"""The engine that works on Ray. Ray's modules are imported late, after `connect` has set their switches."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cached_property

from ray_relex.config.settings import Cluster
from ray_relex.distributed.connection import connect, has_cluster
from ray_relex.distributed.engine import RAY_FROM_ROWS, Advance, Engine, Fit, ShardWork, Summary
from ray_relex.distributed.resources import Plan
from ray_relex.storage import Location

_ENCODED_BY_DRIVER = 500
_PRIVATE_RAY_FROM_ROWS = 100_000  # One process already uses every core, so a private Ray pays late.


class RayEngine(Engine):
    """`fits_at_once` is the number of engines, one a trial, that share the cluster in a search."""

    def __init__(self, cluster: Cluster, fits_at_once: int = 1) -> None:
        self._cluster = cluster
        self._fits_at_once = fits_at_once
        self._stack = ExitStack()
        self._has_cluster = has_cluster(cluster)

    @cached_property
    def plan(self) -> Plan:
        self._stack.enter_context(connect(self._cluster))
        from ray_relex.distributed.nodes import possible_nodes

        return Plan(self._cluster, possible_nodes())

    def close(self) -> None:
        self._stack.close()

    def prepare(self) -> None:
        """Refuse now what the cluster cannot do. A private Ray is not started just to confirm the defaults."""
        if self._cluster.workers or self._cluster.actors or self._cluster.gpu or self._has_cluster:
            self.plan.workers(batch_size=1)
            self.plan.actors(shards=1, encodes=True)
        self._use_all_cores()

    def map(self, work: ShardWork, shards: Sequence[int], rows: int, small: bool) -> Iterator[tuple[int, Summary]]:
        # New actors take ten seconds or more to start, which the driver can spend on the work itself.
        if not self._has_cluster:
            brief = rows < _PRIVATE_RAY_FROM_ROWS and not self._cluster.actors
        elif work.encodes:
            brief = small and rows < _ENCODED_BY_DRIVER and not self.plan.gpu
        else:
            brief = small and rows < RAY_FROM_ROWS
        if not shards or brief or (small and self._can_work_here()):
            return super().map(work, shards, rows, small)
        actors = self.plan.actors(len(shards), work.encodes)
        from ray_relex.distributed.data import map_on_actors

        return map_on_actors(work, shards, actors, alone=self._fits_at_once == 1)

    def fit(self, fit: Fit, scratch: Location, advance: Advance, small: bool) -> Summary:
        """Without a cluster, Ray is started only for workers that were asked for, or for several GPUs."""
        import torch

        spare = small if self._has_cluster else self._cluster.gpu is False or torch.cuda.device_count() < 2
        if spare and not self._cluster.workers and self._can_work_here():
            return fit(advance)
        workers = self.plan.workers(fit.batch_size, self._fits_at_once)
        from ray_relex.distributed.train import fit_on_workers

        return fit_on_workers(fit, workers, scratch, advance)

    def check_reach(
        self, written: Sequence[Location], read: Sequence[Location], server: tuple[str, int] | None = None
    ) -> None:
        if self._has_cluster and len(self.plan.nodes) > 1:
            from ray_relex.distributed.reach import check_reach

            check_reach(written, read, server, {"num_cpus": 1, "num_gpus": int(self.plan.gpu)})

    def exclusive(self, name: str) -> AbstractContextManager[None]:
        if self._fits_at_once == 1:
            return nullcontext()
        from ray_relex.distributed.lock import cluster_lock

        return cluster_lock(name)

    def _use_all_cores(self) -> None:
        """Ray gives a job's driver one thread. With a single node, the driver does the small work."""
        if self._has_cluster and len(self.plan.nodes) == 1:
            import torch

            torch.set_num_threads(max(1, self.plan.nodes[0].cpus))

    def _can_work_here(self) -> bool:
        """A cluster's GPUs are Ray's to hand out, and its head may be a small machine."""
        if not self._has_cluster:
            return True
        return len(self.plan.nodes) == 1 and not self.plan.gpu
