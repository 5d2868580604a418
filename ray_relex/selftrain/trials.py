"""One trial of a search. Its record is stored after each check, so a resumed search only replays it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ray_relex.config.loading import changed
from ray_relex.config.settings import Settings
from ray_relex.config.spaces import Point
from ray_relex.distributed.ray_engine import RayEngine
from ray_relex.errors import last_line
from ray_relex.learning.metrics import score
from ray_relex.pipeline.stages import Stages
from ray_relex.selftrain.blueprint import Blueprint
from ray_relex.selftrain.flow import Flow
from ray_relex.selftrain.inputs import Inputs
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
        try:
            flow = self._flow(point)
            for check in range(len(record["scores"]), self.checks):
                record["scores"].append(
                    self._on_folds(flow, check, record) if self.folds else self._on_dev(flow, check)
                )
                self.write(record)
                yield record["scores"][-1]
        except Exception as error:
            self.write(record | {"error": last_line(error)})
            raise

    def _flow(self, point: Point) -> Flow:
        engine = RayEngine(self.settings.cluster, self.at_once)
        engine.prepare()
        shared = Stages(self.shared, engine)
        return Flow(Blueprint.of(changed(self.settings, point)), self.inputs, shared, shared.at(self.stages_of(point)))

    def _on_dev(self, flow: Flow, check: int) -> float:
        return float(flow.score(flow.last_model(self.shares[check]), "dev")["micro_f1"])

    def _on_folds(self, flow: Flow, check: int, record: Record) -> float:
        """Micro-F1 over all the seeds held out so far."""
        fold = replace(flow, held_out=self.folds[check])
        gold, probabilities = fold.on_held_out(fold.last_model())
        flow.own.folder.delete()
        record.setdefault("held_out", []).extend(np.column_stack([gold, probabilities.argmax(axis=1)]).tolist())
        gold, predicted = np.array(record["held_out"]).T
        return float(score(gold, predicted, self.inputs.labels)["micro_f1"])
