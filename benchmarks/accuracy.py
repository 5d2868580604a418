"""Test micro-F1 from ten labelled rows a class and no dev set, as a Markdown table.

Each benchmark has one fixed split. The seed draws the labelled rows, and the corpus is the whole training
part without its labels, so it is encoded once. A rerun fills what is missing.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ray_relex.config.loading import changed, load_settings, model_settings, parse_assignments
from ray_relex.config.settings import Settings
from ray_relex.data.reading import read_table
from ray_relex.data.splits import draw_dev, draw_per_class, top_relations
from ray_relex.data.writing import write_tables
from ray_relex.pipeline.sources import Source, Sources
from ray_relex.pipeline.stages import REVISION, Stages
from ray_relex.reporting.spread import mean_and_spread
from ray_relex.selftrain.blueprint import Blueprint
from ray_relex.selftrain.job import Job
from ray_relex.selftrain.loop import read_inputs, self_train, train_models
from ray_relex.selftrain.reader import Reader
from ray_relex.storage import Location, digest

BENCHMARKS = ("SemEval-10", "SemEval-19", "FewRel-16", "ChemProt-5", "CoNLL04", "CoNLL04+100")
COLUMNS = (
    "Benchmark",
    "Delivered",
    "Seeds only",
    "Teacher",
    "Student",
    "Without negative loss",
    "Student delivered",
    "Estimate",
    "In its interval",
    "Calibration error",
)
CLOSED = ("SemEval-10", "FewRel-16", "ChemProt-5")


def read_benchmark(name: str, data: Location) -> dict[str, pa.Table]:
    """The parts `train`, `dev` and `test`."""
    if name.startswith("SemEval"):
        train, test = (read_table(data / "semeval" / file) for file in ("TRAIN_FILE.TXT", "TEST_FILE_FULL.TXT"))
        if name == "SemEval-10":
            kept = top_relations(train["relation"].to_pylist(), 10, Settings.no_relation)
            train, test = (part.filter(np.isin(part["relation"].to_pylist(), kept)) for part in (train, test))
        is_dev = draw_dev(train["text"].to_pylist(), 976 if name == "SemEval-10" else 1493, 0)
        return {"train": train.filter(~is_dev), "dev": train.filter(is_dev), "test": test}
    if name == "FewRel-16":
        rows = read_table(data / "fewrel" / "val_wiki.json")
        rows = rows.take(np.random.default_rng(0).permutation(len(rows)))
        return {"train": rows[:5000], "dev": rows[5000:6200], "test": rows[-2000:]}
    folder = data / ("chemprot" if name == "ChemProt-5" else "conll04")
    train, dev, test = (read_table(folder / f"{part}.jsonl") for part in ("train", "dev", "test"))
    return {"train": train, "dev": dev[:1500] if name == "ChemProt-5" else dev, "test": test[:2000]}


def run(name: str, data: Location, settings: Settings, scored: str, out: Location, ablate: bool = False) -> dict:
    """A run's results, with the score of a teacher that learns the seeds alone. To `ablate`, only the student's."""
    if ablate:
        settings = changed(settings, {"student.negative_loss": False})
    file = out / "cells" / f"{name}-{scored}-{digest([REVISION, model_settings(settings)])}.json"
    if not file.exists():
        parts = read_benchmark(name, data)
        train, test = parts["train"], parts[scored]
        is_seed = draw_per_class(np.array(train["relation"].to_pylist()), 10, settings.seed)
        tables = {"labeled": train.filter(is_seed), "unlabeled": train.drop_columns("relation"), "test": test}
        if name == "CoNLL04+100":
            tables["sampled"] = train.take(np.random.default_rng(settings.seed).choice(len(train), 100, replace=False))
        for part, table in tables.items():
            write_tables([table], out / f"{part}.jsonl")
        sources = Sources(**{part: Source.of(out / f"{part}.jsonl") for part in tables})
        blueprint, stages = Blueprint.of(replace(settings, closed_set=name in CLOSED)), Stages(out / "stages")
        job = Job(blueprint, read_inputs(Reader(blueprint, sources, stages, out / "rejects.jsonl")), stages, stages)
        if ablate:
            file.write_json(job.score(train_models(job)[-1], "test"))
        else:
            seeds_only = changed(blueprint.settings, {"teacher.steps": 0, "method": "frozen"})
            alone = replace(job, blueprint=Blueprint.of(seeds_only))
            file.write_json(self_train(job).results | {"seeds_only": alone.score(train_models(alone)[0], "test")})
        for stage in stages.folder.children():
            if stage.name.startswith(("encoder-", "teacher-", "student-")):
                stage.delete()
    return file.read_json()


def table_row(name: str, cells: list[dict], ablated: list[dict]) -> list[str]:
    def column(scores: list[dict], key: str = "micro_f1") -> str:
        return mean_and_spread([score[key] for score in scores])

    estimates = [cell["teacher"]["estimate"] for cell in cells]
    teachers, students = (
        [cell["scores"][role]["test"] for cell in cells if role in cell["scores"]] for role in ("teacher", "student")
    )
    covered = sum(
        estimate["micro_f1_interval"][0] <= teacher["micro_f1"] <= estimate["micro_f1_interval"][1]
        for estimate, teacher in zip(estimates, teachers, strict=True)
        if estimate
    )
    return [
        name,
        column([cell["test"] for cell in cells]),
        column([cell["seeds_only"] for cell in cells]),
        column(teachers),
        column(students),
        column(ablated),
        f"{sum(cell['delivered'] == 'student' for cell in cells)} of {len(cells)}",
        column([estimate for estimate in estimates if estimate]),
        f"{covered} of {sum(map(bool, estimates))}",
        column([cell["test"] for cell in cells], "calibration_error"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds semeval/, fewrel/, chemprot/ and conll04/")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--ablate", type=int, default=0, help="seeds to run without the negative loss too")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    parser.add_argument("--score", choices=("test", "dev"), default="test", help="make choices on dev")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_args()
    settings = load_settings(None, parse_assignments(options.set))
    data, out = Location.of(options.data), Location.of(options.out)
    print(f"| {' | '.join(COLUMNS)} |\n" + "| --- " * len(COLUMNS) + "|")
    for name in options.only:
        cells, ablated = (
            [run(name, data, replace(settings, seed=s), options.score, out, ablate) for s in range(1, count + 1)]
            for count, ablate in ((options.seeds, False), (options.ablate, True))
        )
        print("| " + " | ".join(table_row(name, cells, ablated)) + " |", flush=True)


if __name__ == "__main__":
    main()
