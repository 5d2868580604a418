"""How many of the model-written rows of `traps.csv` a model of CoNLL04's relations gets right, by their kind."""

import argparse
import csv
from collections import Counter
from pathlib import Path

from ray_relex import Extractor


def right_by_kind(model: str) -> dict[str, int]:
    """There are ten rows of each kind."""
    rows = csv.DictReader(Path(__file__).with_suffix(".csv").read_text().splitlines())
    right = Counter[str]()
    for row in Extractor.load(model).predict(rows):
        right[row["kind"]] += row["predicted_relation"] == row["relation"]
    return dict(right)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    print(", ".join(f"{kind} {count}" for kind, count in right_by_kind(parser.parse_args().model).items()))
