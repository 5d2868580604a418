"""Setting up a run, and ending it with its model, its report and its record in MLflow."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from ray_relex.config.loading import model_settings, write_settings
from ray_relex.config.settings import Settings
from ray_relex.distributed.engine import Engine
from ray_relex.model.card import FILE_NAME, Card
from ray_relex.pipeline.models import Model
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.run_folder import FORMAT_VERSION, RunFolder, hold_folder
from ray_relex.pipeline.sources import Sources
from ray_relex.pipeline.stages import Stages
from ray_relex.reporting.advice import failure
from ray_relex.reporting.report import render_report
from ray_relex.reporting.tracking import Tracker
from ray_relex.storage import Location, digest

_HEADLINES = ("micro_f1", "macro_f1", "precision", "recall", "semeval_f1", "calibration_error")


@dataclass(frozen=True)
class Outcome:
    """`results` is what a run's `metrics.json` holds."""

    model: Model
    card: Card
    results: dict[str, Any]


@dataclass(frozen=True)
class Finished:
    run: RunFolder
    results: dict[str, Any]
    tracking_uri: str


@dataclass(frozen=True)
class Run:
    """`key` identifies the data and the settings that have a say in the model."""

    folder: RunFolder
    key: str
    stages: Stages
    experiment: Tracker
    tracking_uri: str

    @contextmanager
    def tracked(self, params: Mapping[str, Any], suffix: str = "") -> Iterator[Stages]:
        """The stages, logging to an MLflow run with these parameters. A resumed run goes on in the one it began."""
        place = self.folder.place
        key = [self.key, repr(params), str(place), self.folder.state.get("made")]
        with self.experiment.run(place.name + suffix, digest(key)) as tracker:
            tracker.log_params(params)
            yield replace(self.stages, tracker=tracker)

    def finish(self, stages: Stages, outcome: Outcome, settings: Settings, sources: Sources) -> Finished:
        place, tracker = self.folder.place, stages.tracker
        assert tracker
        results: dict[str, Any] = {"format_version": FORMAT_VERSION, **outcome.results}
        results["failure"] = failure(results, settings.no_relation_share)
        with stages.progress.task("Save the model and the report"):
            self.folder.keep_model(outcome.model, outcome.card, self.key)
            write_settings(settings, place / "config.yaml")
            (place / "metrics.json").write_json(results)
            (place / "report.html").write_text(render_report(place.name, results, model_settings(settings)))
            places = {name: list(map(str, source.places)) for name, source in sources.given.items()}
            self.folder.remember(mlflow_run_id=tracker.run_id, sources=places)
            tracker.log_metrics(tracked_metrics(results))
            tracker.log_tags({"delivered": results["delivered"], "reason": results["reason"]})
            for name in ("config.yaml", "metrics.json", "report.html"):
                tracker.log_file(place / name)
            tracker.log_model(self.folder.model)
        return Finished(self.folder, results, self.tracking_uri)


@contextmanager
def open_run(
    out: str,
    key: str,
    inputs: Sequence[Location],
    settings: Settings,
    overwrite: bool,
    progress: Progress,
    model: Location | None = None,
) -> Iterator[Run]:
    """Hold the folder, and refuse before any work what the cluster cannot do or reach. `model` is one that it reads."""
    with (
        hold_folder(out, [*inputs, *filter(None, [model])]) as folder,
        Engine(settings.cluster, progress.note) as engine,
    ):
        folder.protect(key, overwrite)
        uri = folder.tracking_uri(settings.tracking)
        engine.check_request()
        written, server = folder.needed_for(uri)
        engine.check_reach(written, [model / FILE_NAME] if model else [], server)
        stages = Stages(folder.place / "stages", engine, progress)
        yield Run(folder, key, stages, Tracker.open(uri, settings.tracking.experiment), uri)


def tracked_metrics(results: dict[str, Any]) -> dict[str, Any]:
    """`test.micro_f1` is the final model's, and `teacher.test.micro_f1` the teacher's."""

    def headlines(by_set: dict[str, Any]) -> dict[str, Any]:
        return {name: {key: scores[key] for key in _HEADLINES if key in scores} for name, scores in by_set.items()}

    return {
        **headlines({name: results[name] for name in ("dev", "test") if name in results}),
        **{role: headlines(by_set) for role, by_set in results["scores"].items()},
        "found": {name: value for name, value in (results["teacher"] or {}).items() if name != "shares"},
        "rows": results["rows"],
        "groups": results["rounds"][-1]["groups"] if results["rounds"] else {},
    }
