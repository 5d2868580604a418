"""Aggregation of real votes (CrowdTruth's medical relations), as F1 against the experts, who only score it.

Each relation is a yes-or-no question. Each seed draws five of every item's votes. The last row is a
ceiling: for each distant label, the experts' labels choose the number of votes that makes a yes, from one to five.
"""

import argparse
import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from ray_relex.crowd.aggregation import Vote, aggregate
from ray_relex.reporting.spread import mean_and_spread

MEANS = {"causes": {"causes", "symptom", "manifestation"}, "treats": {"treats", "prevents"}}


def scores(items: list[dict], votes: pd.DataFrame, relation: str) -> dict[str, float]:
    said = [int(bool(MEANS[relation] & set(choices.split("|")))) for choices in votes["choices"]]
    given = list(map(Vote, votes["item"], pd.factorize(votes["worker"])[0].tolist(), said, strict=False))
    distant = {number: int(item["distant_relation"] == relation) for number, item in enumerate(items)}
    yeses = pd.Series(said).groupby(votes["item"].to_numpy())
    labels = {
        "Majority": (yeses.mean() > 0.5).astype(int).to_dict(),
        "Aggregated": {item: found.label for item, found in aggregate(given, 2, {}, {}).items()},
        "Distant labels": distant,
        "Aggregated, with the distant label": {i: found.label for i, found in aggregate(given, 2, distant, {}).items()},
    }
    expert = {
        n: int(item[f"expert_{relation}"]) for n, item in enumerate(items) if item[f"expert_{relation}"] is not None
    }
    gold, counts = list(expert.values()), yeses.sum().to_dict()
    rules = ([counts[n] >= least[distant[n]] for n in expert] for least in product(range(1, 6), repeat=2))
    ceiling = {"The best count of votes that lets five who agree stand": max(f1_score(gold, rule) for rule in rules)}
    return {name: f1_score(gold, [found[n] for n in expert]) for name, found in labels.items()} | ceiling


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds items.jsonl and votes.csv")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    items = [json.loads(line) for line in (options.data / "items.jsonl").read_bytes().splitlines()]
    votes = pd.read_csv(options.data / "votes.csv", dtype=str, keep_default_na=False)
    votes["item"] = votes["id"].map({item["id"]: number for number, item in enumerate(items)})
    draws = [
        votes.sample(frac=1, random_state=np.random.default_rng(seed)).groupby("item").head(5)
        for seed in range(1, options.seeds + 1)
    ]
    columns = [[scores(items, drawn, relation) for drawn in draws] for relation in MEANS]
    print("| Labels | Causes | Treats |\n| --- | --- | --- |")
    for name in columns[0][0]:
        print(f"| {name} | " + " | ".join(mean_and_spread([run[name] for run in runs]) for runs in columns) + " |")


if __name__ == "__main__":
    main()
