"""How many workers and actors fit the cluster. Ray would wait for ever on a request that does not."""

from collections.abc import Sequence
from dataclasses import dataclass

from ray_relex.config.settings import Cluster
from ray_relex.errors import InputError

_ACTOR_THREADS, _TASK_THREADS = 4, 8
# With fewer rows of a batch each, workers spend longer on exchanging gradients than they save.
ROWS_A_GPU, _ROWS_A_CPU_NODE = 128, 8
_ACTORS_TO_ASK_FOR, _TRIALS_TO_ASK_FOR = 64, 4


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int


@dataclass(frozen=True)
class Group:
    """`size` processes, each with these resources."""

    size: int
    cpus: int
    gpus: int

    @property
    def each(self) -> dict[str, float]:
        return {"CPU": self.cpus} | ({"GPU": self.gpus} if self.gpus else {})

    def __str__(self) -> str:
        each = " and ".join(f"{count} {name}{'s' * (count > 1)}" for name, count in self.each.items())
        return f"{self.size} worker{'s' * (self.size > 1)} with {each}"


@dataclass(frozen=True)
class Plan:
    """`nodes` is the cluster at its largest, so includes those that an autoscaler may add.

    Where it is `open_ended`, the autoscaler's limits are unknown, and `nodes` are only those that are up.
    """

    cluster: Cluster
    nodes: Sequence[Node]
    open_ended: bool = False

    @property
    def gpu(self) -> bool:
        found = any(node.gpus for node in self.nodes)
        if self.cluster.gpu and not found:
            raise InputError("cluster.gpu is true but the cluster has no GPU; add one, or leave the setting out")
        return found and self.cluster.gpu is not False

    @property
    def slots(self) -> int:
        """The most processes that can compute at once."""
        return sum(min(node.gpus, node.cpus) if self.gpu else node.cpus for node in self.nodes)

    def workers(self, batch_size: int, fits_at_once: int = 1) -> Group:
        """By default a worker per GPU, or per CPU node, while each still gets enough rows of a batch."""
        default = min(self._machines // fits_at_once, batch_size // (ROWS_A_GPU if self.gpu else _ROWS_A_CPU_NODE))
        return self._group(self._checked(self.cluster.workers or max(1, default), "workers"), fits_at_once)

    def actors(self, shards: int, runs_model: bool) -> Group:
        """By default an actor per GPU, or per few cores: several small ones beat one with many threads."""
        if not runs_model:
            return Group(min(shards, self.cluster.actors or self._more(sum(node.cpus for node in self.nodes))), 1, 0)
        default = self.slots if self.gpu else max(min(2, self.slots), self._machines, self.slots // _ACTOR_THREADS)
        size = self._checked(self.cluster.actors or default, "actors")
        group = self._group(min(shards, size))
        return Group(min(shards, self.cluster.actors or self._more(size)), group.cpus, group.gpus)

    def task(self, wants_gpu: bool, fits_at_once: int = 1) -> Group:
        """One process for a bounded piece of work."""
        if wants_gpu and self.gpu:
            return self._group(1)
        return Group(1, min(_TASK_THREADS, self._cpus_each(fits_at_once)), 0)

    def fits_at_once(self) -> int:
        """How many trials of a search run side by side."""
        return max(_TRIALS_TO_ASK_FOR if self.open_ended else 1, self._machines // (self.cluster.workers or 1))

    @property
    def _machines(self) -> int:
        return self.slots if self.gpu else sum(node.cpus > 0 for node in self.nodes)

    def _more(self, size: int) -> int:
        """Processes that wait for room are what makes an autoscaler add nodes."""
        return max(size, _ACTORS_TO_ASK_FOR) if self.open_ended else size

    def _checked(self, size: int, name: str) -> int:
        if size > self.slots and not self.open_ended:
            raise InputError(
                f"cluster.{name} is {size} but the cluster has {self.slots} {'GPUs' if self.gpu else 'CPUs'} at most; "
                "ask for fewer, or add nodes"
            )
        return size

    def _group(self, size: int, copies: int = 1) -> Group:
        if self.gpu:  # The CPUs tokenise while the GPU works.
            return Group(size, max(1, min(_ACTOR_THREADS, *(n.cpus // n.gpus for n in self.nodes if n.gpus))), 1)
        return Group(size, self._cpus_each(size * copies), 0)

    def _cpus_each(self, processes: int) -> int:
        counts = range(max(node.cpus for node in self.nodes), 0, -1)
        return next((c for c in counts if sum(node.cpus // c for node in self.nodes) >= processes), 1)
