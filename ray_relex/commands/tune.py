"""`relex tune`."""

from dataclasses import dataclass, replace
from typing import Any

from ray_relex.config.loading import changed, model_settings
from ray_relex.config.settings import Settings
from ray_relex.config.spaces import Point, Range, Space, absolute_encoder, extremes, grid, read_space
from ray_relex.distributed.work import Advance
from ray_relex.errors import InputError, require_extra
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.run import Finished, open_run
from ray_relex.pipeline.sources import Sources
from ray_relex.reporting.tracking import Tracker
from ray_relex.selftrain.blueprint import Blueprint, check_max_candidates
from ray_relex.selftrain.default_space import default_space
from ray_relex.selftrain.inputs import Inputs
from ray_relex.selftrain.job import Job
from ray_relex.selftrain.loop import read_inputs, self_train
from ray_relex.selftrain.reader import Reader
from ray_relex.selftrain.trials import Record, Trials
from ray_relex.storage import digest

_DEFAULT_SAMPLES = 20
_FIRST_CHECK = 1 / 3


@dataclass(frozen=True)
class Search:
    """With `samples`, or bounds in the space, Optuna picks the points; otherwise all of the grid is tried."""

    space_file: str | None = None
    samples: int | None = None
    folds: int = 4
    early_stop: bool = True


def tune(sources: Sources, settings: Settings, plan: Search, out: str, overwrite: bool, progress: Progress) -> Finished:
    if not settings.cluster.ray:
        raise InputError("A search runs on Ray Tune; set cluster.ray to true")
    settings = replace(settings, encoder=absolute_encoder(settings.encoder))
    space = read_space(plan.space_file, settings) if plan.space_file else None
    ranges = any(isinstance(values, Range) for values in (space or {}).values())
    if samples := plan.samples or (_DEFAULT_SAMPLES if ranges else None):
        require_extra("optuna", "optuna")
    blueprint = Blueprint.of(settings)
    key = digest([blueprint.run_key(sources), repr(space), plan.folds, plan.early_stop, bool(samples)])
    with open_run(out, digest([key, samples]), sources.places, settings, overwrite, progress) as run:
        inputs = read_inputs(Reader(blueprint, sources, run.stages, run.folder.rejects))
        _check_space(space or {}, blueprint, inputs)
        folds = () if sources.dev else inputs.folds(plan.folds, settings.seed)
        if not sources.dev and not folds:
            raise InputError("Trials need held-out rows; label at least two sentences a class, or pass --dev")
        space = space or default_space(Job(blueprint, inputs, run.stages, run.stages))
        trials = Trials(
            settings=blueprint.settings,
            inputs=replace(inputs, held_out={name: rows for name, rows in inputs.held_out.items() if name == "dev"}),
            shared=run.stages.folder,
            folder=run.folder.place / "trials" / key,
            folds=folds,
            shares=(_FIRST_CHECK, 1.0) if plan.early_stop else (1.0,),
            at_once=run.stages.engine.plan().fits_at_once(),
        )
        params = {**model_settings(settings), "space": space, "data": sources.fingerprints("test")}
        with run.tracked(params, " search") as search:
            tracker = search.tracker
            assert tracker
            with progress.task("Search") as advance:
                _run(trials, space, samples, plan.early_stop, tracker, advance)
            summary = _summarise(trials)
            best = changed(settings, summary["best"])
            with run.tracked({**model_settings(best), "data": sources.fingerprints()}) as stages:
                outcome = self_train(
                    Job(Blueprint.of(best), inputs, stages, stages.at(trials.stages_of(summary["best"])))
                )
                outcome.results["search"] = summary
                finished = run.finish(stages, outcome, best, sources)
            run.folder.remember(mlflow_run_id=tracker.run_id)
            tracker.log_metrics({"best": {"micro_f1": summary["score"], **summary["best"]}})
            for name in ("config.yaml", "report.html"):
                tracker.log_file(run.folder.place / name)
    return finished


def _check_space(space: Space, blueprint: Blueprint, inputs: Inputs) -> None:
    for point in extremes(space):
        check_max_candidates(changed(blueprint.settings, point), inputs.labels)
    if space.keys() <= {"threshold", "max_candidates"} and not (inputs.corpus and blueprint.method.has_student):
        raise InputError(
            "T and N choose a student's rows, and this run has no student; "
            "pass --unlabeled and a method that has one, or search other settings with --space"
        )


def _run(
    trials: Trials, space: Space, samples: int | None, early_stop: bool, tracker: Tracker, advance: Advance
) -> None:
    from ray_relex.distributed.tune import Sampling, run_trials

    earlier = [record["point"] for record in trials.all()]
    points = Sampling(space, samples, earlier, trials.settings.seed) if samples else grid(space)
    total, ended = points.count if isinstance(points, Sampling) else len(points), []

    def on_end(point: Point, crashed: bool) -> None:
        record = trials.read(point)
        if crashed:
            record |= {"status": "failed", "error": record["error"] or "its process died"}
        else:
            record["status"] = "finished" if len(record["scores"]) == trials.checks else "stopped"
        trials.write(record)
        _log(record, tracker)
        records = trials.all()
        for other in records:
            if other["status"] in ("finished", "stopped") and other is not _best(records):
                trials.stages_of(other["point"]).delete()
        ended.append(point)
        advance(len(ended), total)

    advance(0, total)
    # One fold of a few seeds says too little to stop a trial on.
    first_stop = min(2 if trials.folds else 1, trials.checks) if early_stop else trials.checks
    run_trials(trials, points, trials.checks, first_stop, trials.at_once, trials.folder.parent / "tune", on_end)


def _log(record: Record, tracker: Tracker) -> None:
    name = ", ".join(f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in record["point"].items())
    times = record["started"], record["started"] + record.get("seconds", 0)
    with tracker.run(name, digest(record["point"]), times) as child:
        child.log_params(record["point"])
        child.log_tags({"outcome": record["status"], "error": record["error"] or ""})
        final = {"micro_f1": record["scores"][-1]} if record["status"] == "finished" else {}
        child.log_metrics({"micro_f1_at_check": record["scores"], **final})
        if record["status"] == "failed":
            child.end("FAILED")


def _best(records: list[Record]) -> Record | None:
    finished = [record for record in records if record["status"] == "finished"]
    return max(finished, key=lambda record: record["scores"][-1], default=None)


def _summarise(trials: Trials) -> dict[str, Any]:
    records = trials.all()
    best = _best(records)
    if best is None:
        cause = next((record["error"] for record in records if record["error"]), "unknown")
        raise InputError(f"No trial finished. The first failure: {cause}")
    shown = ("point", "threshold", "max_candidates", "status", "scores", "error")
    return {
        "scored_on": f"over {len(trials.folds)} folds of the seeds" if trials.folds else "on dev",
        "best": best["point"],
        "score": best["scores"][-1],
        "trials": [{name: record[name] for name in shown} for record in records],
    }
