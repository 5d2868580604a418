"""`relex reproduce`: the experiments of Yu et al. 2022, one stored cell at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ray_relex.commands.split import split, write_split
from ray_relex.config.loading import model_settings
from ray_relex.config.settings import PAPER_MAX_CANDIDATES, MethodName, Settings
from ray_relex.errors import require_extra
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.run import open_run, tracked_metrics
from ray_relex.pipeline.run_folder import FORMAT_VERSION, RunFolder
from ray_relex.pipeline.sources import Source, Sources
from ray_relex.pipeline.stages import REVISION, Stages
from ray_relex.reporting.paper_tables import render_tables
from ray_relex.reporting.tracking import Tracker
from ray_relex.selftrain.blueprint import Blueprint
from ray_relex.selftrain.job import Job
from ray_relex.selftrain.loop import read_inputs, self_train
from ray_relex.selftrain.reader import Reader
from ray_relex.storage import Location, digest

_RELATIONS = 10
_SEEDS_PER_RELATION = 10
_SEMEVAL_DEV_ROWS = 976
_FIGURE_3_SIZES = range(2, 10)
_FIGURE_3_METHODS: tuple[MethodName, ...] = ("hard_pseudo", "neg_partial")


@dataclass(frozen=True)
class Benchmark:
    """Where there is no `dev` file, `dev_rows` are drawn from the training file."""

    name: str
    train: Location
    test: Location
    dev: Location | None = None
    dev_rows: int = 0

    @classmethod
    def semeval(cls, folder: str) -> Benchmark:
        train, test = (Location.of(folder) / name for name in ("TRAIN_FILE.TXT", "TEST_FILE_FULL.TXT"))
        return cls("SemEval", train, test, dev_rows=_SEMEVAL_DEV_ROWS)

    @classmethod
    def retacred(cls, folder: str) -> Benchmark:
        train, test, dev = (Location.of(folder) / f"{name}.json" for name in ("train", "test", "dev"))
        return cls("Re-TACRED", train, test, dev)

    @property
    def key(self) -> str:
        return digest([Source.of([*filter(None, [self.train, self.dev, self.test])]).fingerprint, self.dev_rows])

    def write_split(self, settings: Settings, folder: Location) -> Sources:
        others = {name: file for name, file in (("dev", self.dev), ("test", self.test)) if file}
        tables = split(self.train, _SEEDS_PER_RELATION, settings, _RELATIONS, self.dev_rows, others)
        return Sources(**{name: Source.of(file) for name, file in write_split(tables, folder, overwrite=True).items()})


def reproduce(
    benchmarks: Sequence[Benchmark],
    methods: Sequence[MethodName],
    seeds: Sequence[int],
    figures: bool,
    settings: Settings,
    out: str,
    progress: Progress,
) -> str:
    """Returns the tables, which hold every cell in the folder that these data and settings made."""
    if figures:
        require_extra("matplotlib", "figures")
    settings = replace(settings, closed_set=True, method="auto", seed=0)
    keys = [benchmark.key for benchmark in benchmarks]
    job = digest([REVISION, model_settings(settings), Blueprint.of(settings).pretrained.fingerprint])
    inputs = [benchmark.train for benchmark in benchmarks]
    # No model is kept, so none can be overwritten.
    with open_run(out, job, inputs, settings, True, progress) as run, run.tracked(model_settings(settings)) as tracked:
        tracker, folders = tracked.tracker, [run.folder.place / "cells" / digest([job, key]) for key in keys]
        assert tracker
        run.folder.remember(mlflow_run_id=tracker.run_id)
        for benchmark, folder in zip(benchmarks, folders, strict=True):
            for seed in seeds:
                cells = dict(_cells(replace(settings, seed=seed), methods, figures))
                missing = {name: cell for name, cell in cells.items() if not (folder / name).exists()}
                _fill(benchmark, missing, run.stages.at(folder / f"stages-{seed}"), tracker)
                _write_results(run.folder, folders, settings)
        tables = _write_results(run.folder, folders, settings, figures)
        for file in run.folder.place.children():
            if file.name.startswith(("results.", "figure-")):
                tracker.log_file(file)
    return tables


def _cells(settings: Settings, methods: Sequence[MethodName], figures: bool) -> Iterator[tuple[str, Settings]]:
    for method in methods:
        yield f"{method}-{settings.seed}.json", replace(settings, method=method)
    for method in _FIGURE_3_METHODS if figures else ():
        for size in _FIGURE_3_SIZES if method in methods else ():
            # The table's own cell has the run's N.
            if size != (settings.max_candidates or PAPER_MAX_CANDIDATES):
                yield f"{method}-{settings.seed}-N{size}.json", replace(settings, method=method, max_candidates=size)


def _fill(benchmark: Benchmark, cells: dict[str, Settings], stages: Stages, tracker: Tracker) -> None:
    """One seed's cells share a teacher and its labels. Students are deleted once they are scored."""
    sources = None
    for name, settings in cells.items():
        sources = sources or benchmark.write_split(settings, stages.folder / "split")
        file, title = stages.folder.parent / name, f"{benchmark.name} {name.removesuffix('.json')}"
        stages.progress.note(f"== {title}")
        with tracker.run(title, digest(str(file))) as child:
            blueprint = Blueprint.of(settings)
            inputs = read_inputs(Reader(blueprint, sources, stages, stages.folder / "rejects.jsonl"))
            in_table = "-N" not in name
            if not in_table:
                inputs = replace(inputs, held_out={"dev": inputs.held_out["dev"]})
            own = stages.at(stages.folder.parent / f"students-{settings.seed}")
            # Only the paper's own methods choose on dev, as its authors' code does. Ours need no dev set.
            results = self_train(Job(blueprint, inputs, stages, own), judge_on_dev=False, for_use=False).results
            child.log_params({**model_settings(settings), "data": {"benchmark": benchmark.name}})
            child.log_metrics(tracked_metrics(results))
            file.write_json({"benchmark": benchmark.name, "seed": settings.seed, "in_table": in_table, **results})
        own.folder.delete()


def _write_results(run: RunFolder, folders: list[Location], settings: Settings, figures: bool = False) -> str:
    cells: list[dict[str, Any]] = [
        file.read_json() for folder in folders for file in folder.children() if file.name.endswith(".json")
    ]
    shared = {name: value for name, value in model_settings(settings).items() if name not in ("method", "seed")}
    (run.place / "results.json").write_json({"format_version": FORMAT_VERSION, "settings": shared, "cells": cells})
    tables = render_tables(cells, settings.encoder)
    (run.place / "results.md").write_text(tables)
    if figures:
        from ray_relex.reporting.paper_figures import draw_figures

        draw_figures(cells, run.place)
    return tables
