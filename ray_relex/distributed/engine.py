"""Runs work where `placement` says. Ray's modules are imported late, after `connect` has set their switches."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Self

from ray_relex.config.settings import Cluster
from ray_relex.distributed.connection import connect, has_cluster, is_connected
from ray_relex.distributed.placement import Runner, Surroundings, Work, place
from ray_relex.distributed.resources import ROWS_A_GPU, Group, Plan
from ray_relex.distributed.work import Advance, Summary
from ray_relex.errors import InputError
from ray_relex.storage import Location

if TYPE_CHECKING:
    from ray_relex.distributed.waiting import Wait

_FILES_TO_LOOK_FOR = 8
_ROWS_A_TASK = 1_000_000  # A worker idles between tasks, so each should last some seconds.
_DOING = {
    Work.TABLES: "Rows are read and written",
    Work.SAMPLE: "Small sets are scored",
    Work.CORPUS: "Rows are labelled",
    Work.JUDGE: "The judge is asked",
}


class Engine:
    """A private Ray starts when some work needs it, and ends with the engine's `with` block.

    `tell` is given a line for the user, and whether it matters even in brief output. `fits_at_once` is the number of
    engines, one a trial, that share the cluster in a search. All work that is handed over must be picklable.
    """

    def __init__(
        self, cluster: Cluster | None = None, tell: Callable[[str, bool], None] | None = None, fits_at_once: int = 1
    ) -> None:
        self._cluster = cluster = cluster or Cluster(ray=False)
        if not cluster.ray and ((cluster.workers or 1) > 1 or (cluster.actors or 1) > 1 or cluster.address):
            raise InputError("Workers, actors and an address need Ray; leave them out, or set cluster.ray to true")
        self._tell, self._fits_at_once = tell or (lambda text, always: None), fits_at_once
        self._joined, self._stack = cluster.ray and has_cluster(cluster), ExitStack()
        self._told: set[str] = set()
        self._shared: list[Location] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def check_request(self) -> None:
        """Refuse now what the cluster can never do. A private Ray is not started just to confirm the defaults."""
        asked = self._cluster.workers or self._cluster.actors or self._cluster.gpu
        if self._cluster.ray and asked and not (plan := self._survey()).open_ended:
            plan.workers(batch_size=1)
            plan.actors(shards=1, runs_model=True)

    def check_reach(
        self, written: Sequence[Location], read: Sequence[Location] = (), server: tuple[str, int] | None = None
    ) -> None:
        """Refuse folders, files, or a server's host and port, that some node cannot reach."""
        if fault := self._unreached(written, read, server):
            raise InputError(
                f"On this cluster, {fault}. On several machines, keep the output and any model in a place that all "
                "share, such as s3://, and pass an MLflow server that all can reach as --tracking-uri"
            )

    def plan(self) -> Plan:
        """Under an autoscaler whose limits are unknown, a first worker is started to see what kind it gives."""
        plan, gpus = self._survey(), int(bool(self._cluster.gpu))
        if plan.open_ended and not any(node.cpus and node.gpus >= gpus for node in plan.nodes):
            self._room_for(Group(1, 1, gpus))
            return self._survey()
        return plan

    def map[Result](
        self,
        work: Callable[[int], Result],
        shards: Sequence[int],
        rows: int,
        kind: Work,
        writes: Sequence[Location] = (),
        reads: Sequence[Location] = (),
    ) -> Generator[tuple[int, Result]]:
        """Each shard with its result, in any order. Work stays here if some node cannot reach its places."""
        runner = self._place(kind, rows, len(shards), writes, reads) if shards else Runner.HERE
        if runner is Runner.HERE:
            with nullcontext() if kind is Work.TABLES else self._all_cores():
                yield from ((shard, work(shard)) for shard in shards)
            return
        if runner is Runner.WORKER:
            yield from self._on_worker(lambda: [(shard, work(shard)) for shard in shards], wants_gpu=True)
            return
        group = self.plan().actors(len(shards), runs_model=kind is not Work.TABLES)
        from ray_relex.distributed.data import map_on_actors, map_on_tasks

        wait = self._room_for(replace(group, size=1))
        if kind is Work.TABLES:
            tasks = min(len(shards), group.size * max(2, round(rows / _ROWS_A_TASK / group.size)))
            yield from wait.for_items(map_on_tasks(work, shards, group.size, tasks))
        else:
            yield from wait.for_items(map_on_actors(work, shards, group, alone=self._fits_at_once == 1))

    def call[Result](self, work: Callable[[], Result], wants_gpu: bool, reads: Sequence[Location] = ()) -> Result:
        """One bounded piece of work with a model."""
        if self._place(Work.SAMPLE, 0, 1, (), reads) is Runner.WORKER:
            return self._on_worker(work, wants_gpu)
        with self._all_cores():
            return work()

    def fit(
        self, fit: Callable[[Advance], Summary], batch_size: int, kind: Work, scratch: Location, advance: Advance
    ) -> Summary:
        """`fit` is called once in every worker, and the first worker's summary counts."""
        import torch

        gpus = 0 if self._cluster.gpu is False else torch.cuda.device_count()
        if self._place(kind, 0, min(gpus, batch_size // ROWS_A_GPU)) is Runner.HERE:
            with self._all_cores():
                return fit(advance)
        workers = self.plan().workers(batch_size, self._fits_at_once)
        from ray_relex.distributed.train import fit_on_workers

        return fit_on_workers(fit, self._room_for(workers), scratch, advance)

    def exclusive(self, name: str) -> AbstractContextManager[None]:
        """Keep other trials of a search from doing the named work at the same time."""
        if self._fits_at_once == 1:
            return nullcontext()
        from ray_relex.distributed.lock import cluster_lock

        return cluster_lock(name)

    def _place(
        self, kind: Work, rows: int, pieces: int, writes: Sequence[Location] = (), reads: Sequence[Location] = ()
    ) -> Runner:
        around = Surroundings(self._joined, self._joined or is_connected(), self._spread())
        runner, reason = place(kind, rows, pieces, self._cluster, around)
        if runner is not Runner.HERE and (fault := self._unreached(writes, reads)):
            runner, reason = Runner.HERE, fault
        text = f"{_DOING.get(kind, 'Models are trained')} {runner.value}, because {reason}"
        if text not in self._told:
            self._told.add(text)
            self._tell(text, runner is not Runner.HERE)
        return runner

    def _survey(self) -> Plan:
        if not is_connected():
            self._stack.enter_context(connect(self._cluster))
        from ray_relex.distributed.nodes import live_nodes, survey

        return survey(self._cluster) if self._joined else Plan(self._cluster, live_nodes())

    def _spread(self) -> bool:
        return self._joined and ((plan := self._survey()).open_ended or len(plan.nodes) > 1 or plan.gpu)

    def _unreached(
        self, written: Sequence[Location], read: Sequence[Location], server: tuple[str, int] | None = None
    ) -> str | None:
        written, read = ([p for p in some if not any(s.contains(p) for s in self._shared)] for some in (written, read))
        if not (written or read or server) or not self._spread():
            return None
        from ray_relex.distributed.nodes import live_nodes
        from ray_relex.distributed.reach import unreached

        if not any(node.cpus for node in live_nodes()):  # The autoscaler must start a node to try from.
            self._room_for(Group(1, 1, int(self.plan().gpu)))
        fault = unreached(written, read[:: 1 + len(read) // _FILES_TO_LOOK_FOR], server)
        self._shared += [] if fault else [*written, *read[:_FILES_TO_LOOK_FOR]]
        return fault

    def _room_for(self, group: Group) -> Wait:
        from ray_relex.distributed.waiting import Wait

        wait = Wait(group, self._cluster.wait_seconds, lambda text: self._tell(text, True))
        wait.for_room()
        return wait

    def _on_worker[Result](self, work: Callable[[], Result], wants_gpu: bool) -> Result:
        worker = self.plan().task(wants_gpu, self._fits_at_once)
        from ray_relex.distributed.data import call_on_worker

        return self._room_for(worker).for_result(partial(call_on_worker, work, worker))

    @contextmanager
    def _all_cores(self) -> Iterator[None]:
        """Ray gives a job's driver one thread. While it works on a cluster of one node, it uses all the cores."""
        import torch

        before = torch.get_num_threads()
        torch.set_num_threads(self._survey().nodes[0].cpus if self._joined and not self._spread() else before)
        try:
            yield
        finally:
            torch.set_num_threads(before)
