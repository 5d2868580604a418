"""Stages: steps whose results are stored under a key made from everything they depend on."""

import os
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ray_relex.data.shards import SCRATCH, part
from ray_relex.distributed.engine import Engine
from ray_relex.distributed.placement import Work
from ray_relex.distributed.work import Advance, Summary
from ray_relex.pipeline.progress import Progress
from ray_relex.storage import Location, digest

if TYPE_CHECKING:
    from ray_relex.reporting.tracking import Tracker

# Raise this when a stage's result would change for the same inputs, so that older results are not reused.
REVISION = 5
_DONE = "done.json"

type ShardWork = Callable[[Location, int], Summary]
"""Picklable work that writes the result for one shard into a stage's folder. Doing a shard twice is harmless."""


@dataclass(frozen=True)
class Stage:
    folder: Location
    key: str
    summary: Summary


@dataclass(frozen=True)
class Stages:
    """A folder of stages, with the engine that runs them. `used` collects the folders asked for."""

    folder: Location
    engine: Engine = field(default_factory=Engine)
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
                    (folder / SCRATCH).delete()
                elif first_use:
                    self.progress.note(f"{title}: finished earlier")
            summary = (folder / _DONE).read_json()
            if tracker:
                tracker.log_metrics(summary["metrics"])
        return Stage(folder, folder.name, summary)

    def compute(
        self, kind: str, title: str, inputs: Any, work: Callable[[Location], Summary], wants_gpu: bool = False
    ) -> Stage:
        """A stage of one bounded, picklable piece of work with a model. On a cluster, a worker does it."""
        return self.run(kind, title, inputs, lambda folder, _: self.engine.call(partial(work, folder), wants_gpu))

    def over_shards(
        self,
        kind: str,
        title: str,
        inputs: Any,
        work: ShardWork,
        sizes: Sequence[int],
        nature: Work,
        summarise: Callable[[dict[int, Summary]], Summary],
        **how: Any,
    ) -> Stage:
        """A stage that is one `map`, whose shards' summaries make its own."""

        def mapped(folder: Location, advance: Advance) -> Summary:
            return summarise(self.map(folder, work, sizes, nature, advance, **how))

        return self.run(kind, title, inputs, mapped)

    def map(
        self,
        folder: Location,
        work: ShardWork,
        sizes: Sequence[int],
        nature: Work,
        advance: Advance,
        reads: Sequence[Location] = (),
        order: Sequence[int] | None = None,
        enough: Callable[[Summary], bool] | None = None,
    ) -> dict[int, Summary]:
        """Do `work(folder, shard)` for each shard, here or on Ray, and return the summaries by rising number.

        `sizes` are the shards' rows, or an estimate of them. Each summary is stored as its shard ends, so a broken
        stage resumes. The work stays here if some node cannot reach the folder, or the files that it `reads`.
        `order` names the shards to do. `enough` is shown their summaries in that order, and ends the work by
        returning true; later shards are then left out of the result, even if they were finished.
        """
        order = range(len(sizes)) if order is None else order
        stored = {file.name for file in (folder / SCRATCH).children()}
        files = {shard: part(folder / SCRATCH, shard, "json") for shard in order}
        found = {shard: file.read_json() for shard, file in files.items() if file.name in stored}
        pending = [shard for shard in order if shard not in found]
        if nature is not Work.TABLES and not enough:
            pending.sort(key=lambda shard: -sizes[shard])  # The small ones go last, so that actors end together.
        total, left = sum(sizes[shard] for shard in order), sum(sizes[shard] for shard in pending)
        kept = {}
        with closing(self.engine.map(partial(_finish, work, folder), pending, left, nature, [folder], reads)) as ended:
            for shard in order:
                while shard not in found:
                    advance(total - left, 0 if enough else total)
                    number, found[number] = next(ended)
                    left -= sizes[number]
                kept[shard] = found[shard]
                if enough and enough(kept[shard]):
                    break
        return dict(sorted(kept.items()))

    def drop_unused(self) -> None:
        for folder in self.folder.children():
            if folder.path not in self.used:
                folder.delete()


def _finish(work: ShardWork, folder: Location, shard: int) -> Summary:
    """Ray repeats the whole of a lost worker's task, which may have finished some of its shards."""
    file = part(folder / SCRATCH, shard, "json")
    if file.exists():
        return dict(file.read_json())
    summary = work(folder, shard) | {"process": f"{socket.gethostname()}:{os.getpid()}"}
    file.write_json(summary)
    return summary
