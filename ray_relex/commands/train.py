"""`relex train`."""

from dataclasses import dataclass, replace
from typing import Any

from ray_relex.config.loading import model_settings, write_settings
from ray_relex.config.settings import Settings
from ray_relex.distributed.engine import open_engine
from ray_relex.pipeline.ingest import Source, Sources
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.run_folder import FORMAT_VERSION, RunFolder, open_run
from ray_relex.pipeline.stages import Stages
from ray_relex.reporting.report import render_report
from ray_relex.reporting.tracking import Tracker
from ray_relex.selftrain.blueprint import Blueprint
from ray_relex.selftrain.flow import Flow
from ray_relex.selftrain.learn import Outcome, learn
from ray_relex.storage import digest

_HEADLINES = ("micro_f1", "macro_f1", "precision", "recall", "semeval_f1", "calibration_error")


@dataclass(frozen=True)
class Finished:
    run: RunFolder
    results: dict[str, Any]
    tracking_uri: str


def self_train(
    sources: Sources, settings: Settings, out: str, overwrite: bool = False, progress: Progress | None = None
) -> Finished:
    if settings.method == "supervised":
        sources = replace(sources, unlabeled=None)
    fingerprints = sources.fingerprints()
    with open_run(out, sources.places) as run:
        blueprint = Blueprint.of(settings)
        key = model_key(blueprint, sources)
        run.protect(key, overwrite)
        with open_engine(settings.cluster) as engine:
            experiment = run.connect(settings.tracking, engine)
            stages = Stages(run.place / "stages", engine, progress or Progress())
            inputs = blueprint.read(sources, stages, run.rejects)
            with experiment.run(run.place.name, digest([key, fingerprints, str(run.place)])) as tracker:
                stages = replace(stages, tracker=tracker)
                results = train_and_deliver(Flow(blueprint, inputs, stages, stages), sources, run, key, tracker)
                stages.drop_unused()
    return Finished(run, results, run.tracking_uri(settings.tracking))


def model_key(blueprint: Blueprint, sources: Sources) -> str:
    """The test set is not part of it, having no say in the model."""
    return digest([model_settings(blueprint.settings), blueprint.key, sources.fingerprints("test")])


def train_and_deliver(
    flow: Flow,
    sources: Sources,
    run: RunFolder,
    job: str,
    tracker: Tracker,
    search: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Fill the run's folder and its MLflow run. `search` describes the search that chose the settings."""
    settings = flow.settings
    tracker.log_params({**model_settings(settings), "data": sources.fingerprints()})
    outcome = learn(flow)
    if search:
        outcome = replace(outcome, results=outcome.results | {"search": search})
    with flow.own.progress.task("Save the model and the report"):
        return deliver(run, outcome, settings, sources.given, job, tracker)


def deliver(
    run: RunFolder, outcome: Outcome, settings: Settings, sources: dict[str, Source], job: str, tracker: Tracker
) -> dict[str, Any]:
    results: dict[str, Any] = {"format_version": FORMAT_VERSION, **outcome.results}
    run.deliver(outcome.model, outcome.card, job)
    write_settings(settings, run.place / "config.yaml")
    (run.place / "metrics.json").write_json(results)
    (run.place / "report.html").write_text(render_report(run.place.name, results, model_settings(settings)))
    places = {name: list(map(str, source.places)) for name, source in sources.items()}
    run.remember(mlflow_run_id=tracker.run_id, sources=places)
    tracker.log_metrics(tracked_metrics(results))
    tracker.log_tags({"delivered": results["delivered"], "reason": results["reason"]})
    for name in ("config.yaml", "metrics.json", "report.html"):
        tracker.log_file(run.place / name)
    tracker.log_model(run.model)
    return results


def tracked_metrics(results: dict[str, Any]) -> dict[str, Any]:
    """`test.micro_f1` is the delivered model's, and `teacher.test.micro_f1` the teacher's."""

    def headlines(by_set: dict[str, Any]) -> dict[str, Any]:
        return {name: {key: scores[key] for key in _HEADLINES if key in scores} for name, scores in by_set.items()}

    return {
        **headlines({name: results[name] for name in ("dev", "test") if name in results}),
        **{role: headlines(by_set) for role, by_set in results["scores"].items()},
        "found": {name: value for name, value in (results["teacher"] or {}).items() if name != "shares"},
        "rows": results["rows"],
        "groups": results["rounds"][-1]["groups"] if results["rounds"] else {},
    }
