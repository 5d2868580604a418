"""`relex compare`."""

import os
from collections.abc import Sequence

from ray_relex.config.settings import Tracking
from ray_relex.errors import InputError
from ray_relex.pipeline.run_folder import RunFolder
from ray_relex.reporting.compare import comparison, fetch_runs
from ray_relex.storage import Location


def compare(runs: Sequence[str], tracking_uri: str | None) -> list[list[str]]:
    """Each of `runs` is a run's folder, or the id of a run in the store at `tracking_uri`."""
    return comparison([run for name in dict.fromkeys(runs) for run in fetch_runs(*_find(name, tracking_uri))])


def _find(name: str, tracking_uri: str | None) -> tuple[str, str]:
    uri = tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
    run = RunFolder(Location.of(name))
    if not run.place.is_folder():
        if not uri:
            raise InputError(f"{name} is not a run's folder; if it is an MLflow run's id, pass --tracking-uri")
        return uri, name
    if "mlflow_run_id" not in run.state:
        raise InputError(f"{name} holds no run; give the folder that was passed to --out")
    if run.own_store.exists() and not tracking_uri:
        uri = f"sqlite:///{run.own_store}"
    if not uri:
        raise InputError(f"{name} was logged to a store outside it; pass that as --tracking-uri")
    return run.tracking_uri(Tracking(uri)), run.state["mlflow_run_id"]
