"""One trial of a search. Its record is stored after each check, so a resumed search only replays it."""

import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ray_relex.config.loading import changed
from ray_relex.config.settings import Settings
from ray_relex.config.spaces import Point
from ray_relex.distributed.engine import Engine
from ray_relex.errors import last_line, redacted
from ray_relex.learning.metrics import score
from ray_relex.pipeline.stages import Stages
from ray_relex.selftrain.blueprint import Blueprint
from ray_relex.selftrain.inputs import Inputs
from ray_relex.selftrain.job import Job
from ray_relex.selftrain.loop import train_models
from ray_relex.storage import Location, digest

Record = dict[str, Any]


@dataclass(frozen=True)
class Trials:
    """With `folds` of held-out seeds, a trial is checked after each fold.

    Without, it is checked on dev after each of these `shares` of the student's steps.
    """

    settings: Settings
    inputs: Inputs
    shared: Location
    folder: Location
    folds: tuple[tuple[int, ...], ...]
    shares: tuple[float, ...]
    at_once: int

    def __post_init__(self) -> None:
        assert "test" not in self.inputs.held_out

    @property
    def checks(self) -> int:
        return len(self.folds or self.shares)

    def stages_of(self, point: Point) -> Location:
        return self.folder / digest(point) / "stages"

    def read(self, point: Point) -> Record:
        file = self.folder / digest(point) / "trial.json"
        if file.exists():
            return dict(file.read_json())
        settings = changed(self.settings, point)
        chosen = {"threshold": settings.threshold, "max_candidates": settings.max_candidates}
        return {"point": point, **chosen, "started": time.time(), "status": "running", "scores": [], "error": None}

    def write(self, record: Record) -> None:
        (self.folder / digest(record["point"]) / "trial.json").write_json(record)

    def all(self) -> list[Record]:
        files = [folder / "trial.json" for folder in self.folder.children()]
        return sorted((file.read_json() for file in files if file.exists()), key=lambda record: record["started"])

    def __call__(self, point: Point) -> Iterator[float]:
        record = self.read(point)
        yield from record["scores"]
        if record["status"] in ("finished", "stopped"):
            return
        record |= {"status": "running", "error": None}
        self.write(record)
        began = time.monotonic() - record.get("seconds", 0)
        try:
            job = self._job(point)
            for check in range(len(record["scores"]), self.checks):
                record["scores"].append(self._on_folds(job, check, record) if self.folds else self._on_dev(job, check))
                record["seconds"] = time.monotonic() - began
                self.write(record)
                yield record["scores"][-1]
        except Exception as error:
            record["seconds"] = time.monotonic() - began
            self.write(record | {"error": last_line(error), "traceback": redacted(traceback.format_exc())})
            raise

    def _job(self, point: Point) -> Job:
        engine = Engine(self.settings.cluster, fits_at_once=self.at_once)
        shared = Stages(self.shared, engine)
        return Job(Blueprint.of(changed(self.settings, point)), self.inputs, shared, shared.at(self.stages_of(point)))

    def _on_dev(self, job: Job, check: int) -> float:
        return float(job.score(train_models(job, self.shares[check])[-1], "dev")["micro_f1"])

    def _on_folds(self, job: Job, check: int, record: Record) -> float:
        """Micro-F1 over all the seeds held out so far."""
        fold = replace(job, held_out=self.folds[check])
        gold, probabilities = fold.on_held_out(train_models(fold)[-1])
        job.own.folder.delete()
        record.setdefault("held_out", []).extend(np.column_stack([gold, probabilities.argmax(axis=1)]).tolist())
        gold, predicted = np.array(record["held_out"]).T
        return float(score(gold, predicted, self.inputs.labels)["micro_f1"])
