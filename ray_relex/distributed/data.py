"""Work on shards through Ray Data, and on one worker through a Ray task.

The dataset's rows are the numbers of shards, or of blocks of the input. A worker reads its shard itself and writes
whole files for it, so no row passes through the driver, and a retry can neither lose nor repeat one.
"""

import logging
import pickle
from collections.abc import Callable, Generator, Sequence
from functools import lru_cache, partial
from typing import Any

import ray
from ray.exceptions import RayError

from ray_relex.distributed.resources import Group
from ray_relex.distributed.work import Failure, attempted, prepare_worker, result_of
from ray_relex.errors import StoppedError

_ACTOR_START_SECONDS = 120


class ShardActor:
    """Keeps its model from shard to shard."""

    def __init__(self, work: Sequence[ray.ObjectRef], group: Group) -> None:
        self._work, self._failure = work, attempted(partial(prepare_worker, group))

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[Any]]:
        return _work_on(batch, self._work, self._failure)


def map_on_actors[Result](
    work: Callable[[int], Result], shards: Sequence[int], actors: Group, alone: bool
) -> Generator[tuple[int, Result]]:
    free = ray.available_resources()
    # Where all actors can start now, none should find the work gone. Otherwise work begins with the first.
    ready = alone and all(free.get(name, 0) >= actors.size * count for name, count in actors.each.items())
    dataset = _numbers(shards, len(shards), _ACTOR_START_SECONDS if ready else -1).map_batches(
        ShardActor,
        fn_constructor_args=([ray.put(work)], actors),
        compute=ray.data.ActorPoolStrategy(
            min_size=actors.size if ready else 1,
            initial_size=actors.size,
            max_size=actors.size,
            max_tasks_in_flight_per_actor=1,
        ),
        batch_size=1,
        num_cpus=actors.cpus,
        num_gpus=actors.gpus,
    )
    yield from _results(dataset)


def map_on_tasks[Result](
    work: Callable[[int], Result], shards: Sequence[int], at_once: int, tasks: int
) -> Generator[tuple[int, Result]]:
    """For work that needs no model. Tasks reuse Ray's idle processes, where actors would start new ones."""
    dataset = _numbers(shards, tasks).map_batches(
        partial(_work_on, work=[ray.put(work)]), compute=ray.data.TaskPoolStrategy(at_once), batch_size=None, num_cpus=1
    )
    yield from _results(dataset)


def call_on_worker[Result](work: Callable[[], Result], worker: Group) -> Result:
    def prepared() -> Result:
        prepare_worker(worker)
        return work()

    try:
        # Without a strategy, a trial's task would have to fit in the trial's own placement group, which has no CPU.
        task: Any = ray.remote(attempted).options(
            num_cpus=worker.cpus, num_gpus=worker.gpus, scheduling_strategy="DEFAULT"
        )
        return result_of(ray.get(task.remote(prepared)))
    except RayError as error:
        raise StoppedError(f"A worker was lost.\n{error}") from error


def _numbers(shards: Sequence[int], blocks: int, start_seconds: int = -1) -> ray.data.Dataset:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    context.wait_for_min_actors_s = start_seconds
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    return ray.data.from_items(list(shards), override_num_blocks=blocks)


@lru_cache(maxsize=1)
def _fetched(work: ray.ObjectRef) -> Any:
    return ray.get(work)


def _work_on(
    batch: dict[str, Any], work: Sequence[ray.ObjectRef], failure: Failure | None = None
) -> dict[str, list[Any]]:
    shards = [int(shard) for shard in batch["item"]]
    outcomes = (failure or attempted(partial(_fetched(work[0]), shard)) for shard in shards)
    return {"shard": shards, "outcome": [pickle.dumps(outcome) for outcome in outcomes]}


def _results(dataset: ray.data.Dataset) -> Generator[tuple[int, Any]]:
    try:
        for row in dataset.iter_rows():
            yield int(row["shard"]), result_of(pickle.loads(row["outcome"]))
    except RayError as error:
        raise StoppedError(f"A worker was lost.\n{error}") from error
