"""Seconds a million rows for reading, checking and sharding a corpus, on one core and on Ray Data with two.

A small corpus is read before the clock starts, so that Ray's start and the imports are left out. One core and two take
turns, and the medians are shown.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np
from measuring import measure
from sample_text import write_corpus
from train_scale import ENCODER

from ray_relex.config.settings import Cluster, Corpus
from ray_relex.distributed.engine import Engine
from ray_relex.model.pretrained import Pretrained
from ray_relex.model.tokens import PairTokenizer
from ray_relex.pipeline.ingest import ingest
from ray_relex.pipeline.sources import Source
from ray_relex.pipeline.stages import Stages
from ray_relex.storage import Location

WARM_UP = "warm-up.jsonl"
COLUMNS = ("Rows", "One core", "Two cores", "Gain", "Driver with one, MiB", "Driver with two, MiB", "Rerun, s")


def read(corpus: Path, cores: int) -> None:
    """Writes the seconds of the first reading and of a second beside the corpus."""
    folder = Location.of(corpus.with_suffix(""))
    check = PairTokenizer(Pretrained.find(ENCODER).tokenizer, "spans", 128).check
    folder.delete()
    seconds = []
    with Engine(Cluster(actors=cores) if cores > 1 else Cluster(ray=False)) as engine:
        for file in (corpus.with_name(WARM_UP), corpus, corpus):
            started = time.perf_counter()
            ingest(Stages(folder, engine), "", Source.of(file), [check], None, Corpus(), folder / "rejects.jsonl")
            seconds.append(time.perf_counter() - started)
    folder.delete()
    Location.of(corpus.with_suffix(".seconds")).write_json(seconds[1:])


def timed(corpus: Path, cores: list[int]) -> tuple[float, float, float]:
    """In a new process on these cores: the seconds of a first reading and of a second, and the driver's peak."""
    os.sched_setaffinity(0, cores)
    peak = measure(sys.executable, __file__, "--out", corpus, "--cores", len(cores)).driver
    first, again = Location.of(corpus.with_suffix(".seconds")).read_json()
    return first, again, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--cores", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.cores:
        read(options.out, options.cores)
        return
    options.out.mkdir(parents=True, exist_ok=True)
    print(f"| {' | '.join(COLUMNS)} |\n" + "| --- " * len(COLUMNS) + "|")
    write_corpus(options.out / WARM_UP, 400_000)
    cores = sorted(os.sched_getaffinity(0))
    for rows in options.rows:
        corpus = options.out / f"{rows}.jsonl"
        write_corpus(corpus, rows)
        turns = [[timed(corpus, cores[:count]) for count in (1, 2)] for _ in range(options.turns)]
        first, again, peaks = np.median(turns, axis=0).T
        rates = [f"{x:.2f}" for x in (*(first / rows * 1e6), first[0] / first[1])]
        print(f"| {' | '.join([f'{rows:,}', *rates, *(f'{x:,.0f}' for x in peaks)])} | {again.max():.3f} |", flush=True)


if __name__ == "__main__":
    main()
