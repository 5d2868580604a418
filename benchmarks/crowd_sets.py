"""Extractors trained on each silver set of a distant CoNLL04 model, as in Figure 3 of Abad et al. (2017).

Each set's labels are learnt as they stand, and the rest of the pool is unknown. As in the paper, the rows that are
predicted as no relation all belong to the annotation set.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from distant import label_conll04

from ray_relex.commands.train import train
from ray_relex.config.loading import load_settings, parse_assignments
from ray_relex.config.settings import Distant, Settings
from ray_relex.crowd.mining import ANNOTATION, INSTRUCTION, QUIZ, mine
from ray_relex.data.reading import read_table
from ray_relex.data.schema import LABEL_COLUMNS, without
from ray_relex.data.writing import write_tables
from ray_relex.model.card import Card
from ray_relex.pipeline.in_memory import predicted
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.sources import Source, Sources
from ray_relex.reporting.spread import mean_and_spread
from ray_relex.storage import Location


def run(data: Location, settings: Settings, work: Location) -> dict[str, list[float]]:
    def learn(file: Location, chosen: Settings):
        sources = Sources(distant=Source.of(file), test=Source.of(data / "conll04" / "test.jsonl"))
        return train(sources, chosen, str(work / "run"), True, Progress())

    work.delete()
    pool, model = data / "conll04" / "train.jsonl", learn(label_conll04(data, settings, work), settings).run.model
    table, labels, found = read_table(pool), Card.read(model).labels, {}
    with predicted(model, Source.of(pool), [], settings, Progress()) as (_, probabilities):
        said, gold = probabilities.argmax(axis=1), labels.numbers(table["relation"].to_pylist())
    roles = mine(probabilities, labels.negative, said == labels.negative, settings.crowd, settings.seed).roles
    for role in (INSTRUCTION, QUIZ, ANNOTATION):
        silver = pa.array(np.array(labels.names)[said], mask=roles != role)
        write_tables([without(table, LABEL_COLUMNS).append_column("relation", silver)], work / "set.jsonl")
        scores = learn(work / "set.jsonl", replace(settings, distant=Distant(training="every_row"))).results["test"]
        right = np.mean((said == gold)[(roles == role) & (said != labels.negative)])
        found[role] = [right, *(scores[key] for key in ("precision", "recall", "micro_f1"))]
    work.delete()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds conll04/")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_args()
    settings = load_settings(None, {"method": "frozen", "cluster.ray": False} | parse_assignments(options.set))
    data, work = Location.of(options.data), Location.of(options.out) / "work"
    runs = [run(data, replace(settings, seed=seed), work) for seed in range(1, options.seeds + 1)]
    print("| Set | Its relations right | Precision | Recall | F1 |\n" + "| --- " * 5 + "|")
    for role in runs[0]:
        columns = zip(*(found[role] for found in runs), strict=True)
        print(f"| {role} | " + " | ".join(map(mean_and_spread, columns)) + " |")


if __name__ == "__main__":
    main()
