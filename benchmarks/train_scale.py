"""Time and memory of `relex train` with the two-layer BERT on Ray, as the corpus grows."""

import argparse
import json
from pathlib import Path

from measuring import RELEX, measure
from sample_text import write_corpus

from ray_relex.demo.corpus import sample_corpus

ENCODER = "google/bert_uncased_L-2_H-128_A-2"
COLUMNS = (
    "Rows",
    "Labelled",
    "Seconds",
    "Read",
    "Label",
    "Classify",
    "Student",
    "Driver, MiB",
    "Worker, MiB",
    "Disk, MiB",
)
STAGES = ("rows", "label", "classify", "student")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    options = parser.parse_args()
    options.out.mkdir(parents=True)
    given = []
    for name, part in (("labeled", "labeled"), ("dev", "test")):
        (options.out / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in sample_corpus()[part]))
        given += [f"--{name}", options.out / f"{name}.jsonl"]
    print(f"| {' | '.join(COLUMNS)} |\n" + "| --- " * len(COLUMNS) + "|")
    for rows in options.rows:
        corpus, run = options.out / f"{rows}.jsonl", options.out / f"run-{rows}"
        write_corpus(corpus, rows)
        cost = measure(
            *RELEX, "train", *given, "--unlabeled", corpus, "--encoder", ENCODER, "--workers", 1, "--out", run
        )
        stages = [
            sum(json.loads(file.read_text())["metrics"]["seconds"] for file in run.glob(f"stages/{kind}-*/done.json"))
            for kind in STAGES
        ]
        disk = sum(file.stat().st_size for kind in STAGES[:3] for file in run.glob(f"stages/{kind}-*/**/part-*"))
        labelled = sum(json.loads((run / "metrics.json").read_text())["rounds"][0]["groups"].values())
        figures = (rows, labelled, cost.seconds, *stages, cost.driver, cost.child, disk / 2**20)
        print("| " + " | ".join(f"{figure:,.0f}" for figure in figures) + " |", flush=True)


if __name__ == "__main__":
    main()
