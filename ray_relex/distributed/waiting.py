"""Waits for the cluster that say what they wait for, and that end."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from typing import Any

from ray.util import placement_group, remove_placement_group

from ray_relex.distributed.nodes import live_nodes
from ray_relex.distributed.resources import Group
from ray_relex.errors import StoppedError

_SECONDS_BETWEEN_LOOKS, _LOOKS_BETWEEN_NOTES = 5, 12


@dataclass(frozen=True)
class Wait:
    """For room for a `group`, for at most `seconds`."""

    group: Group
    seconds: float
    tell: Callable[[str], None]

    def for_room(self) -> None:
        """Asking for the room is also what makes an autoscaler start nodes."""
        request = placement_group([self.group.each] * self.group.size)
        try:
            for _ in self._looks():
                if request.wait(_SECONDS_BETWEEN_LOOKS):
                    return
        finally:
            remove_placement_group(request)

    def for_items[Item](self, items: Generator[Item]) -> Generator[Item]:
        """Take the items on another thread, and give up if the cluster stays without any node that could make them."""
        made: SimpleQueue[tuple[Any, ...] | BaseException] = SimpleQueue()
        unwanted = threading.Event()

        def take() -> None:
            try:
                with closing(items):
                    for item in items:
                        if unwanted.is_set():
                            break
                        made.put((item,))
                made.put(())
            except BaseException as error:
                made.put(error)

        taker = threading.Thread(target=take, daemon=True)
        taker.start()
        try:
            while found := self._next(made):
                if isinstance(found, BaseException):
                    raise found
                yield found[0]
        except GeneratorExit:
            unwanted.set()
            taker.join(self.seconds)
            raise

    def for_result[Result](self, work: Callable[[], Result]) -> Result:
        (result,) = self.for_items(work() for _ in range(1))
        return result

    def _next[Item](self, made: SimpleQueue[Item]) -> Item:
        looks = None
        while True:
            try:
                return made.get(timeout=_SECONDS_BETWEEN_LOOKS)
            except Empty:
                if any(node.cpus >= self.group.cpus and node.gpus >= self.group.gpus for node in live_nodes()):
                    looks = None
                else:
                    next(looks := looks or replace(self, group=replace(self.group, size=1))._looks())

    def _looks(self) -> Iterator[None]:
        deadline, count = time.monotonic() + self.seconds, 0
        while True:
            yield
            if time.monotonic() > deadline:
                raise StoppedError(
                    f"The cluster had no room for {self.group} within {self.seconds:.0f} s. See `ray status` for the "
                    "cause; add nodes, ask for fewer workers, or raise cluster.wait_seconds"
                )
            if count % _LOOKS_BETWEEN_NOTES == 0:
                self.tell(f"Waiting for the cluster to have room for {self.group}, for up to {self.seconds:.0f} s")
            count += 1
