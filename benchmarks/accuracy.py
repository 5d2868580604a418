"""The micro-F1 of whole runs with no dev set, as a Markdown table.

Each benchmark has one fixed split. The draw picks the labelled rows, and the corpus is the whole training part without
its labels, so it is encoded once. A rerun fills what is missing.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ray_relex.config.loading import load_settings, model_settings, parse_assignments
from ray_relex.config.settings import Settings
from ray_relex.data.reading import read_table
from ray_relex.data.splits import draw_dev, draw_per_class, top_relations
from ray_relex.data.writing import write_tables
from ray_relex.pipeline.sources import Source, Sources
from ray_relex.pipeline.stages import REVISION, Stages
from ray_relex.selftrain.blueprint import Blueprint
from ray_relex.selftrain.job import Job
from ray_relex.selftrain.loop import read_inputs, self_train
from ray_relex.selftrain.reader import Reader
from ray_relex.storage import Location, digest

DRAWS = {"dev": (1, 2, 3), "test": (11, 12, 13)}
CLOSED = ("SemEval-10", "FewRel-16", "ChemProt-5")
ROWS = (
    *(f"{name}:ten" for name in ("SemEval-10", "SemEval-19", "FewRel-16", "ChemProt-5", "CoNLL04", "music", "ai")),
    "CoNLL04:all",
    *(f"{name}:{start}" for name in ("CoNLL04", "ChemProt-5", "music", "ai") for start in ("definitions", "both")),
)
COLUMNS = ("Corpus", "Start", "Delivered", "Worst", "Teacher", "Student", "Student delivered", "Minutes")
DEFINITIONS = {"CoNLL04": "conll04.csv", "ChemProt-5": "chemprot.csv", "ai": "ai.csv"}


def read_benchmark(name: str, data: Location) -> dict[str, pa.Table]:
    """The parts `train`, `dev` and `test`."""
    if name.startswith("SemEval"):
        train, test = (read_table(data / "semeval" / file) for file in ("TRAIN_FILE.TXT", "TEST_FILE_FULL.TXT"))
        if name == "SemEval-10":
            kept = top_relations(train["relation"].to_pylist(), 10, Settings.no_relation)
            train, test = (part.filter(np.isin(part["relation"].to_pylist(), kept)) for part in (train, test))
        is_dev = draw_dev(train["text"].to_pylist(), 976 if name == "SemEval-10" else 1493, 0)
        return {"train": train.filter(~is_dev), "dev": train.filter(is_dev), "test": test}
    if name in ("music", "ai"):
        return {part: read_table(data / "crossre" / name / f"{part}.jsonl.gz") for part in ("train", "dev", "test")}
    if name == "FewRel-16":
        rows = read_table(data / "fewrel" / "val_wiki.json")
        rows = rows.take(np.random.default_rng(0).permutation(len(rows)))
        return {"train": rows[:5000], "dev": rows[5000:6200], "test": rows[-2000:]}
    folder = data / ("chemprot" if name == "ChemProt-5" else "conll04")
    train, dev, test = (read_table(folder / f"{part}.jsonl") for part in ("train", "dev", "test"))
    return {"train": train, "dev": dev[:1500] if name == "ChemProt-5" else dev, "test": test[:2000]}


def job_for(row: str, data: Location, settings: Settings, scored: str, out: Location) -> Job:
    """A row starts from `ten` seeds a class, `definitions`, `both`, or `all` labels or that many, with no corpus."""
    name, start = row.split(":")
    parts, folder = read_benchmark(name, data), out / f"{name}-{start}-{settings.seed}"
    train, tables = parts["train"], {"test": parts[scored]}
    if start == "all" or start.isdigit():
        texts = train["text"].to_pylist()
        tables["labeled"] = train if start == "all" else train.filter(draw_dev(texts, int(start), settings.seed))
    else:
        tables["unlabeled"] = train.drop_columns("relation")
    if start in ("ten", "both"):
        tables["labeled"] = train.filter(draw_per_class(np.array(train["relation"].to_pylist()), 10, settings.seed))
    files = {part: folder / f"{part}.jsonl" for part in tables}
    for part, table in tables.items():
        write_tables([table], files[part])
    if start in ("definitions", "both"):
        ours = Location.of(Path(__file__).with_name("definitions"))
        files["definitions"] = (
            ours / DEFINITIONS[name] if name in DEFINITIONS else data / "crossre/music/definitions.csv"
        )
    blueprint, stages = Blueprint.of(replace(settings, closed_set=name in CLOSED)), Stages(out / "stages")
    sources = Sources(**{part: Source.of(file) for part, file in files.items()})
    return Job(blueprint, read_inputs(Reader(blueprint, sources, stages, folder / "rejects.jsonl")), stages, stages)


def run(row: str, data: Location, settings: Settings, scored: str, out: Location) -> dict:
    file = out / "cells" / f"{row.replace(':', '-')}-{scored}-{digest([REVISION, model_settings(settings)])}.json"
    if not file.exists():
        started, job = time.monotonic(), job_for(row, data, settings, scored, out)
        file.write_json(self_train(job).results | {"seconds": time.monotonic() - started})
        for stage in job.shared.folder.children():
            if stage.name.startswith(("encoder-", "teacher-", "student-")):
                stage.delete()
    return file.read_json()


def table_row(row: str, cells: list[dict]) -> list[str]:
    delivered = [100 * cell["test"]["micro_f1"] for cell in cells]
    by_role = (
        [100 * cell["scores"][role]["test"]["micro_f1"] for cell in cells if role in cell["scores"]]
        for role in ("teacher", "student")
    )
    return [
        *row.split(":"),
        f"{np.mean(delivered):.1f}",
        f"{min(delivered):.1f}",
        *(f"{np.mean(scores):.1f}" if scores else "" for scores in by_role),
        f"{sum(cell['delivered'] == 'student' for cell in cells)} of {len(cells)}",
        f"{max(cell['seconds'] for cell in cells) / 60:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="holds semeval/, fewrel/, chemprot/, conll04/, crossre/"
    )
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--only", nargs="+", metavar="CORPUS:START", default=ROWS, help=f"by default {' '.join(ROWS)}")
    parser.add_argument("--score", choices=DRAWS, default="test", help="make choices on dev")
    parser.add_argument("--draws", type=int, nargs="+", help="by default 11 12 13 on test, and 1 2 3 on dev")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_args()
    settings = load_settings(None, parse_assignments(options.set))
    data, out, draws = Location.of(options.data), Location.of(options.out), options.draws or DRAWS[options.score]
    print(f"| {' | '.join(COLUMNS)} |\n" + "| --- " * len(COLUMNS) + "|")
    for row in options.only:
        cells = [run(row, data, replace(settings, seed=draw), options.score, out) for draw in draws]
        print(f"| {' | '.join(table_row(row, cells))} |", flush=True)


if __name__ == "__main__":
    main()
