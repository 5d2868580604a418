"""MLflow runs side by side. Runs that differ only in their seed share a column."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from ray_relex.errors import InputError
from ray_relex.reporting.spread import mean_and_spread
from ray_relex.reporting.tracking import open_client

# A split made by seed has other seeds, another pool and perhaps another dev set. The test set must match.
_BY_SEED = ("seed", "data.labeled", "data.unlabeled", "data.dev")


@dataclass(frozen=True)
class Run:
    name: str
    params: dict[str, str]
    metrics: dict[str, float]


def fetch_runs(uris: Sequence[str], run_id: str) -> list[Run]:
    """The run or, for a search or a reproduction, its trials or cells, from the first store that has it."""
    from mlflow.exceptions import MlflowException

    for client in map(open_client, uris):
        with suppress(MlflowException):
            parent = client.get_run(run_id)
            break
    else:
        raise InputError(f"The run {run_id} is not in the MLflow store; pass its own store as --tracking-uri")
    runs, page = [], None
    while "delivered" not in parent.data.tags:
        query = f"tags.`mlflow.parentRunId` = '{parent.info.run_id}' and attributes.status = 'FINISHED'"
        found = client.search_runs([parent.info.experiment_id], query, order_by=["start_time"], page_token=page)
        runs += [run for run in found if run.data.params]
        if not (page := found.token):
            break
    if not runs and parent.info.status != "FINISHED":
        raise InputError(f"The run {parent.info.run_name} has not finished; resume it, or leave it out")
    return [Run(run.info.run_name, parent.data.params | run.data.params, run.data.metrics) for run in runs or [parent]]


def comparison(runs: Sequence[Run]) -> list[list[str]]:
    """A header and rows: the settings that differ, then each F1 as mean ± standard deviation."""
    groups: dict[object, list[Run]] = defaultdict(list)
    for run in runs:
        shared = tuple(sorted((name, value) for name, value in run.params.items() if name not in _BY_SEED))
        # Two runs with one seed differ in their data or are repeats; either way they are not averaged.
        copy = 0
        while any(other.params.get("seed") == run.params.get("seed") for other in groups[shared, copy]):
            copy += 1
        groups[shared, copy].append(run)
    columns = list(groups.values())
    settings = sorted({name for run in runs for name in run.params} - set(_BY_SEED))
    differing = [name for name in settings if len({run.params.get(name) for run in runs}) > 1]
    scores = sorted({name for run in runs for name in run.metrics if name.endswith("_f1")})
    return [
        ["", *(column[0].name + (f" and {len(column) - 1} more" if column[1:] else "") for column in columns)],
        ["seeds", *(", ".join(run.params.get("seed", "") for run in column) for column in columns)],
        *([name, *(column[0].params.get(name, "") for column in columns)] for name in differing),
        *(
            [name, *(mean_and_spread([r.metrics[name] for r in column if name in r.metrics]) for column in columns)]
            for name in scores
        ),
    ]
