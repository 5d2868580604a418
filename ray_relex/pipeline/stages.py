"""Stages: steps whose results are stored under a key made from everything they depend on."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ray_relex.distributed.engine import Advance, Engine, ShardWork, Summary
from ray_relex.pipeline.progress import Progress
from ray_relex.storage import Location, digest

if TYPE_CHECKING:
    from ray_relex.reporting.tracking import Tracker

# Raise this when a stage's result would change for the same inputs, so that older results are not reused.
REVISION = 2
_DONE = "done.json"


@dataclass(frozen=True)
class Stage:
    folder: Location
    key: str
    summary: Summary


@dataclass(frozen=True)
class Stages:
    """A folder of stages, with the engine that runs them. `used` collects the folders asked for."""

    folder: Location
    engine: Engine
    progress: Progress = field(default_factory=Progress)
    tracker: Tracker | None = None
    used: set[str] = field(default_factory=set)

    def at(self, folder: Location) -> Stages:
        return replace(self, folder=folder)

    def place(self, kind: str, inputs: Any) -> Location:
        return self.folder / f"{kind}-{digest([REVISION, kind, inputs])}"

    def run(self, kind: str, title: str, inputs: Any, work: Callable[[Location, Advance], Summary]) -> Stage:
        """Do the work unless it was finished before. After a break, it finds its folder as it left it.

        The summary's `metrics` go to a child run in MLflow.
        """
        folder = self.place(kind, inputs)
        first_use = folder.path not in self.used
        self.used.add(folder.path)
        child = self.tracker.run(title, folder.name) if self.tracker and first_use else nullcontext()
        with child as tracker:
            with nullcontext() if (folder / _DONE).exists() else self.engine.exclusive(folder.name):
                if not (folder / _DONE).exists():
                    started = time.monotonic()
                    folder.drop_drafts()
                    with self.progress.task(title) as advance:
                        summary = work(folder, advance)
                    folder.drop_drafts()
                    summary.setdefault("metrics", {})["seconds"] = time.monotonic() - started
                    (folder / _DONE).write_json(summary)
                elif first_use:
                    self.progress.note(f"{title}: finished earlier")
            summary = (folder / _DONE).read_json()
            if tracker:
                tracker.log_metrics(summary["metrics"])
        return Stage(folder, folder.name, summary)

    def map(
        self, work: ShardWork, sizes: Sequence[int], shards: Sequence[int], advance: Advance, small: bool
    ) -> list[Summary]:
        """The summaries of these shards, in order. Progress is in rows, and counts other shards as done."""
        done = sum(sizes) - sum(sizes[shard] for shard in shards)
        advance(done, sum(sizes))
        summaries = {}
        # The small shards go last, so that the actors end together.
        largest_first = sorted(shards, key=lambda shard: -sizes[shard])
        for shard, summary in self.engine.map(work, largest_first, sum(sizes) - done, small):
            summaries[shard] = summary
            done += sizes[shard]
            advance(done, sum(sizes))
        return [summaries[shard] for shard in shards]

    def drop_unused(self) -> None:
        for folder in self.folder.children():
            if folder.path not in self.used:
                folder.delete()
