"""Shard work in a Ray Data actor pool.

The dataset's rows are shard numbers. Each actor reads its shard and writes one file for it, so a retry
or a resumed run can neither lose nor repeat a row.
"""

import gc
import json
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import ray
from ray.exceptions import RayError

from ray_relex.config.settings import OBJECTS_BETWEEN_COLLECTIONS
from ray_relex.distributed.engine import ShardWork, Summary
from ray_relex.distributed.resources import Group
from ray_relex.errors import StoppedError, last_line

_ACTOR_START_SECONDS = 120


class ShardActor:
    def __init__(self, work: ShardWork) -> None:
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        self._work = work

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[Any]]:
        shards = [int(shard) for shard in batch["item"]]
        process = {"process": ray.get_runtime_context().get_actor_id()}
        return {"shard": shards, "summary": [json.dumps(self._work(shard) | process) for shard in shards]}


def map_on_actors(work: ShardWork, shards: Sequence[int], actors: Group, alone: bool) -> Iterator[tuple[int, Summary]]:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    free = ray.available_resources()
    # Where all actors can start now, none should find the work gone. Otherwise work begins with the first.
    ready = (
        alone and free.get("CPU", 0) >= actors.size * actors.cpus and free.get("GPU", 0) >= actors.size * actors.gpus
    )
    context.wait_for_min_actors_s = _ACTOR_START_SECONDS if ready else -1
    dataset = ray.data.from_items(list(shards), override_num_blocks=len(shards)).map_batches(
        ShardActor,
        fn_constructor_args=(work,),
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
    try:
        for row in dataset.iter_rows():
            yield int(row["shard"]), json.loads(row["summary"])
    except RayError as error:
        raise StoppedError(f"An actor failed: {last_line(error)}") from None
