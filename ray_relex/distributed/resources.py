"""How many workers and actors fit the cluster. Ray would wait for ever on a request that does not."""

from collections.abc import Sequence
from dataclasses import dataclass

from ray_relex.config.settings import Cluster
from ray_relex.errors import InputError

_ACTOR_THREADS = 4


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


@dataclass(frozen=True)
class Plan:
    """`nodes` is the cluster at its largest, so includes those that an autoscaler may add."""

    cluster: Cluster
    nodes: Sequence[Node]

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
        """By default a worker per GPU, or per CPU node, while each still gets eight rows of a batch."""
        default = min(self._machines // fits_at_once, batch_size // 8)
        return self._group(self.cluster.workers or max(1, default), "workers", fits_at_once)

    def actors(self, shards: int, encodes: bool) -> Group:
        """By default an actor per GPU, or per few cores: several small ones beat one with many threads."""
        if not encodes:
            return Group(min(shards, self.cluster.actors or sum(node.cpus for node in self.nodes)), 1, 0)
        default = self.slots if self.gpu else max(min(2, self.slots), self.slots // _ACTOR_THREADS)
        return self._group(min(shards, self._checked(self.cluster.actors or default, "actors")), "actors")

    def fits_at_once(self) -> int:
        """How many trials of a search run side by side."""
        return max(1, self._machines // (self.cluster.workers or 1))

    @property
    def _machines(self) -> int:
        return self.slots if self.gpu else sum(node.cpus > 0 for node in self.nodes)

    def _checked(self, size: int, name: str) -> int:
        if size > self.slots:
            raise InputError(
                f"cluster.{name} is {size} but the cluster has {self.slots} {'GPUs' if self.gpu else 'CPUs'}; "
                "ask for fewer, or add nodes"
            )
        return size

    def _group(self, size: int, name: str, copies: int = 1) -> Group:
        self._checked(size, name)
        if self.gpu:
            return Group(size, 1, 1)
        largest = max(node.cpus for node in self.nodes)
        fitting = (c for c in range(largest, 0, -1) if sum(n.cpus // c for n in self.nodes) >= size * copies)
        return Group(size, next(fitting, 1), 0)
