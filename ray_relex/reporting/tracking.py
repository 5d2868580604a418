"""MLflow runs. Only the driver writes to them."""

import logging
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import wraps
from importlib.metadata import version
from pathlib import Path
from typing import Any, Concatenate

# MLflow reads these as it is imported.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")  # It logs a traceback for errors that it also raises.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")  # The default takes four minutes to give up.

import mlflow
from filelock import FileLock
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException

from ray_relex.errors import InputError, StoppedError, redacted
from ray_relex.reporting.trees import flatten
from ray_relex.storage import Location

_KEY_TAG = "relex.key"
_MODEL_NEEDS = ("torch", "transformers", "tokenizers", "safetensors", "pyarrow", "numpy")


def open_client(uri: str) -> mlflow.MlflowClient:
    logging.getLogger("alembic").setLevel(logging.ERROR)
    try:
        client = mlflow.MlflowClient(uri)
        client.search_experiments(max_results=1)
    except Exception as error:  # A database's driver raises errors of its own, which quote the URI.
        raise InputError(f"Cannot use the MLflow store ({_cause(error)}); correct the tracking URI") from None
    return client


def _create_store(file: Location) -> None:
    """MLflow builds a store in many steps, and cannot open one that a full disk or a kill has cut short."""
    if not file.exists():
        with tempfile.TemporaryDirectory() as folder:
            open_client(f"sqlite:///{folder}/new.db")
            Location.of(f"{folder}/new.db").copy_to(file)


def _cause(error: Exception) -> str:
    return redacted(re.sub(r" with exception .*", "", str(error), flags=re.DOTALL))


@contextmanager
def _current_store(uri: str) -> Iterator[None]:
    """MLflow's choice of store is global, and would otherwise draw this process's later runs to it."""
    before: Any = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
    mlflow.set_tracking_uri(uri)
    try:
        yield
    finally:
        mlflow.set_tracking_uri(before)


def _unless_lost[**Given](
    log: Callable[Concatenate[Tracker, Given], None],
) -> Callable[Concatenate[Tracker, Given], None]:
    @wraps(log)
    def guarded(tracker: Tracker, /, *arguments: Given.args, **named: Given.kwargs) -> None:
        if not tracker.lost:
            with tracker.noting_loss():
                log(tracker, *arguments, **named)

    return guarded


@dataclass(frozen=True)
class Tracker:
    """An experiment, or a run in it. `finished` runs were completed earlier and need nothing logged again.

    Losing the store does not stop the work. `lost` gets the cause, which is raised when the outermost run ends.
    """

    client: mlflow.MlflowClient
    experiment_id: str
    run_id: str = ""
    finished: bool = False
    end_time: int | None = None
    lost: list[str] = field(default_factory=list)

    @classmethod
    def open(cls, uri: str, experiment: str) -> Tracker:
        """An SQLite store keeps its artifacts beside its file, not in the current folder."""
        if not uri.startswith("sqlite:///"):
            return cls._of_experiment(open_client(uri), experiment, None)
        file = Location.of(uri.removeprefix("sqlite:///"))
        file.parent.make_folder()
        with FileLock(file.parent.path + f"/.{file.name}.lock"):  # Runs that share the store may start together.
            _create_store(file)
            artifacts = Path(file.path).with_name("mlflow-artifacts").as_uri()
            return cls._of_experiment(open_client(uri), experiment, artifacts)

    @classmethod
    def _of_experiment(cls, client: mlflow.MlflowClient, experiment: str, artifacts: str | None) -> Tracker:
        if found := client.get_experiment_by_name(experiment):
            if found.lifecycle_stage != "active":
                raise InputError(f"The MLflow experiment {experiment!r} was deleted; restore it, or name another")
            return cls(client, found.experiment_id)
        return cls(client, client.create_experiment(experiment, artifacts))

    @contextmanager
    def run(self, name: str, key: str, times: tuple[float, float] | None = None) -> Iterator[Tracker]:
        """A child of this run. Work that is resumed under the same `key` goes on in the run that it began.

        `times` are the start and the end of work that is logged afterwards.
        """
        start, end = (int(1000 * moment) for moment in times) if times else (None, None)
        child = self
        with self.noting_loss():
            child = self if self.lost else replace(self._child(name, key, start), end_time=end)
        try:
            yield child
        except BaseException as error:
            child.end("KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED")
            raise
        child.end("FINISHED")
        if self.lost and not self.run_id:
            raise StoppedError(f"The work is done and saved, but MLflow has not recorded all of it: {self.lost[0]}")

    def _child(self, name: str, key: str, start: int | None) -> Tracker:
        tags = {_KEY_TAG: key} | ({"mlflow.parentRunId": self.run_id} if self.run_id else {})
        query = " and ".join(f"tags.`{tag}` = '{value}'" for tag, value in tags.items())
        earlier = self.client.search_runs([self.experiment_id], query, max_results=1)
        info = (earlier[0] if earlier else self.client.create_run(self.experiment_id, start, tags, name)).info
        if info.status != "FINISHED":
            self.client.update_run(info.run_id, status="RUNNING")
        return replace(self, run_id=info.run_id, finished=info.status == "FINISHED")

    @contextmanager
    def noting_loss(self) -> Iterator[None]:
        try:
            yield
        except MlflowException as error:
            self.lost.append(_cause(error))

    @_unless_lost
    def end(self, status: str) -> None:
        if not self.finished and self.client.get_run(self.run_id).info.status == "RUNNING":
            self.client.set_terminated(self.run_id, status, self.end_time)

    @_unless_lost
    def log_params(self, params: Mapping[str, Any]) -> None:
        self.client.log_batch(self.run_id, params=[Param(k, str(v)) for k, v in flatten(params).items()])

    @_unless_lost
    def log_tags(self, tags: Mapping[str, str]) -> None:
        for name, value in tags.items():
            self.client.set_tag(self.run_id, name, value)

    @_unless_lost
    def log_metrics(self, metrics: Mapping[str, Any]) -> None:
        """Every number in the tree. A list is a curve, with a point for each step."""
        now = int(time.time() * 1000)
        points = [
            Metric(re.sub(r"[^\w.-]+", "_", name), float(point), now, step)
            for name, value in flatten(metrics).items()
            for step, point in enumerate(value if isinstance(value, Sequence) else [value])
            if isinstance(point, int | float)
        ]
        if not self.finished:
            self.client.log_batch(self.run_id, metrics=points)

    @_unless_lost
    def log_file(self, file: Location) -> None:
        with tempfile.TemporaryDirectory() as folder:
            file.copy_to(Location.of(folder) / file.name)
            self.client.log_artifact(self.run_id, str(Path(folder, file.name)))

    @_unless_lost
    def log_model(self, model: Location) -> None:
        """As a pyfunc that brings this package's code with it. Logging it ends the run."""
        if self.finished:
            return
        with model.on_disk() as folder, _current_store(self.client.tracking_uri), mlflow.start_run(self.run_id):
            mlflow.pyfunc.log_model(
                name="model",
                python_model=str(Path(__file__).with_name("pyfunc_model.py")),
                artifacts={"model": str(folder)},
                code_paths=[str(Path(__file__).parents[1])],
                pip_requirements=[f"{name}=={version(name).split('+')[0]}" for name in _MODEL_NEEDS],
            )
