"""The folder that a run writes to, and the rules that keep what is in it safe."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from ray_relex.config.settings import Tracking
from ray_relex.distributed.job import lasting
from ray_relex.errors import InputError
from ray_relex.lease import held
from ray_relex.model import card
from ray_relex.model.card import Card
from ray_relex.pipeline.models import Model
from ray_relex.storage import Location

FORMAT_VERSION = 1
STATE_FILE, STORE_FILE = "run.json", "mlflow.db"
_OURS: tuple[str, ...] = ("model", "stages", "trials", "cells", "config.yaml", "metrics.json", "report.html")
_OURS += ("rejects.jsonl", "rejects.distant.jsonl", "results.json", "results.md")


@dataclass(frozen=True)
class RunFolder:
    place: Location

    @property
    def model(self) -> Location:
        return self.place / "model"

    @property
    def rejects(self) -> Location:
        return self.place / "rejects.jsonl"

    @property
    def default_store(self) -> Location:
        return self._shared(STORE_FILE)

    @property
    def answers(self) -> Location:
        """The judges' cache."""
        return self._shared("judge-answers")

    def _shared(self, name: str) -> Location:
        """Beside the run, so that all the runs of a folder share it. A run that has its own keeps that."""
        own = self.place / name
        shares = self.place.is_local and not own.exists() and os.access(self.place.parent.path, os.W_OK)
        return self.place.parent / name if shares else own

    @property
    def state(self) -> dict[str, Any]:
        file = self.place / STATE_FILE
        state: dict[str, Any] = file.read_json() if file.exists() else {"format_version": FORMAT_VERSION}
        if state.get("format_version") != FORMAT_VERSION:
            raise InputError(f"{file} is from another program or a later release; choose another folder, or upgrade")
        return state

    def remember(self, **values: Any) -> None:
        (self.place / STATE_FILE).write_json(self.state | values)

    def protect(self, job: str, overwrite: bool) -> None:
        """`job` identifies the data and the settings of the run or search that is about to begin."""
        if (self.model / card.FILE_NAME).exists() and self.state.get("job") != job and not overwrite:
            raise InputError(
                f"{self.place} holds a finished model made from other data or settings; "
                "choose another --out, or pass --overwrite"
            )

    def keep_model(self, model: Model, model_card: Card, job: str) -> None:
        """An earlier model stays until now. The card goes first and comes last, so no mixture ever loads."""
        made = {"job": job, "stage": model.folder.parent.name}
        if made.items() <= self.state.items() and (self.model / card.FILE_NAME).exists():
            return
        (self.model / card.FILE_NAME).delete()
        self.remember(**made)
        copy_model(model.folder, model_card, self.model, model.ranges)

    def tracking_uri(self, tracking: Tracking) -> str:
        uri = tracking.uri or os.environ.get("MLFLOW_TRACKING_URI")
        if uri and uri.startswith("sqlite:///"):
            return f"sqlite:///{lasting(uri.removeprefix('sqlite:///'))}"
        if not uri and not self.place.is_local:
            raise InputError(f"An MLflow store cannot be kept in {self.place}; pass --tracking-uri")
        return uri or f"sqlite:///{self.default_store}"

    def needed_for(self, uri: str) -> tuple[list[Location], tuple[str, int] | None]:
        """The folders, and the MLflow server's host and port, that every node must reach for a run that logs there."""
        address, written = urlsplit(uri), [self.place]
        if address.scheme == "sqlite" and uri != f"sqlite:///{self.default_store}":
            written.append(Location.of(uri.removeprefix("sqlite:///")).parent)
        if not (port := {"http": 80, "https": 443}.get(address.scheme)):
            return written, None
        try:
            return written, (address.hostname or "", address.port or port)
        except ValueError:
            raise InputError(f"The tracking URI {uri} has no valid port; write / in a password as %2F") from None


def copy_model(model: Location, model_card: Card, target: Location, ranges: Location | None = None) -> None:
    target.delete()
    for file in [*model.children(), *filter(None, [ranges])]:
        if file.name != card.FILE_NAME:
            file.copy_to(target / file.name)
    model_card.write(target)


@contextmanager
def hold_folder(out: str, inputs: Sequence[Location]) -> Iterator[RunFolder]:
    """Hold the folder for this run alone."""
    run = RunFolder(lasting(out))
    if run.place.exists() and not run.place.is_folder():
        raise InputError(f"--out {out} is a file; name a folder")
    for source in inputs:
        if source.contains(run.place) or any((run.place / name).contains(source) for name in _OURS):
            raise InputError(f"The run's files in {run.place} would mix with the input {source}; choose another --out")
    if not (run.place / STATE_FILE).exists():
        for name in (name for name in _OURS if (run.place / name).exists()):
            raise InputError(
                f"{run.place} is not a run's folder, and its {name} would be replaced; choose another --out"
            )
    with held(run.place, run.place):
        run.remember(made=run.state.get("made", time.time()))  # Tells it from a deleted run in the same place.
        yield run
