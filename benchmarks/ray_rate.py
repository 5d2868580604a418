"""The whole of `relex predict` on Ray Data, beside the bare predictor on the same cores.

The corpus is the input over and over. No shard is longer than the input, so none has a sentence twice.
"""

import argparse
import time
from pathlib import Path

import pyarrow as pa
from measuring import RELEX, measure

from ray_relex import Extractor
from ray_relex.data.reading import read_table
from ray_relex.data.schema import PAIR
from ray_relex.data.writing import write_tables
from ray_relex.storage import Location

BARE_ROWS = 5000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--input", required=True, help="thousands of distinct sentences")
    parser.add_argument("--rows", type=int, required=True)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    table, extractor = read_table(Location.of(options.input)).select(PAIR), Extractor.load(options.model)
    corpus = pa.concat_tables([table] * (options.rows // len(table) + 1))[: options.rows]
    write_tables([corpus], Location.of(options.out / "corpus.jsonl"))
    some = table.take(list(range(0, len(table), max(1, len(table) // BARE_ROWS))))

    def bare() -> float:
        started = time.perf_counter()
        extractor.predict(some)
        return len(some) / (time.perf_counter() - started)

    extractor.predict(some[:500])
    before = bare()
    files = ["--input", options.out / "corpus.jsonl", "--out", options.out / "predictions.parquet", "--overwrite"]
    blocks = f"corpus.block_rows={min(8192, len(table))}"
    seconds = measure(*RELEX, "predict", "--model", options.model, *files, "--set", blocks).seconds
    after, rate = bare(), options.rows / seconds
    print(f"Bare: {before:.0f} and {after:.0f} pairs a second. On Ray: {rate:.0f}, over {seconds:.0f} s")
    print(f"Share of the bare mean: {2 * rate / (before + after):.1%}")


if __name__ == "__main__":
    main()
