"""`relex compare`."""

import os
from collections.abc import Sequence

from ray_relex.config.settings import Tracking
from ray_relex.errors import InputError
from ray_relex.pipeline.run_folder import STORE_FILE, RunFolder
from ray_relex.reporting.compare import comparison, fetch_runs
from ray_relex.storage import Location


def compare(runs: Sequence[str], tracking_uri: str | None) -> list[list[str]]:
    """Each of `runs` is a run's folder, or the id of a run in the store at `tracking_uri`."""
    return comparison([run for name in dict.fromkeys(runs) for run in fetch_runs(*_find(name, tracking_uri))])


def _find(name: str, tracking_uri: str | None) -> tuple[list[str], str]:
    """The stores that may have the run, and its id. A campaign's turn is logged beside the campaign."""
    uris = [uri for uri in (tracking_uri, os.environ.get("MLFLOW_TRACKING_URI")) if uri][:1]
    run = RunFolder(Location.of(name))
    if not run.place.is_folder():
        if not uris:
            raise InputError(f"{name} is not a run's folder; if it is an MLflow run's id, pass --tracking-uri")
        return uris, name
    if "mlflow_run_id" not in run.state:
        raise InputError(f"{name} holds no run; give the folder that was passed to --out")
    near = [run.place, run.place.parent, run.place.parent / "run", run.place.parent.parent] * run.place.is_local
    stores = [f"sqlite:///{folder / STORE_FILE}" for folder in near if (folder / STORE_FILE).exists()]
    if not (uris := uris if tracking_uri else [*stores, *uris]):
        raise InputError(f"{name} was logged to a store that is not beside it; pass that as --tracking-uri")
    return [run.tracking_uri(Tracking(uri)) for uri in uris], run.state["mlflow_run_id"]
