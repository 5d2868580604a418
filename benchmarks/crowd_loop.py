"""Three turns of the loop on CoNLL04, from ten seeds a class, with simulated annotators: micro-F1 after each.

The annotators go through the app's pages, from the definitions and the quiz on. Nine are right 82% of the time, and
dispute a correction of a right answer. The tenth answers at random. Each score is of the model that is in use.
"""

import argparse
import random
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
from fastapi.testclient import TestClient
from markupsafe import Markup

from ray_relex.commands import crowd
from ray_relex.commands.split import split, write_split
from ray_relex.commands.train import train
from ray_relex.config.loading import load_settings, parse_assignments
from ray_relex.config.settings import Settings
from ray_relex.crowd import people
from ray_relex.crowd.results import Results
from ray_relex.crowd.status import status
from ray_relex.crowd.store import Store
from ray_relex.crowd.web import make_app
from ray_relex.data.reading import read_table
from ray_relex.data.schema import PAIR, Record, marked_pieces
from ray_relex.data.writing import write_tables
from ray_relex.model.network import Network
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.sources import Source, Sources
from ray_relex.reporting.spread import mean_and_spread
from ray_relex.storage import Location, digest

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from campaigns import Simulated, work_in_turns

ANNOTATORS, SKILL, TURNS = 10, 0.82, 3


@contextmanager
def encoding_once(file: Path) -> Iterator[None]:
    """Every seed and every turn has the same frozen encoder and the same pairs, so their features are kept."""
    features, run_network = dict(zip(*np.load(file).values(), strict=True)) if file.exists() else {}, Network.run

    def run(network: Network, table: pa.Table, pooled: bool = False, inputs: np.ndarray | None = None) -> np.ndarray:
        if not pooled:
            return run_network(network, table, pooled, inputs)
        keys = list(map(digest, table.select(PAIR).to_pylist()))
        if new := [at for at, key in enumerate(keys) if key not in features]:
            features.update(zip((keys[at] for at in new), run_network(network, table.take(new), True), strict=True))
            np.savez(file, list(features), list(features.values()))
        return np.array([features[key] for key in keys])

    with patch.object(Network, "run", run):
        yield


def as_shown(row: Record) -> str:
    mark = Markup('<mark class="{1}">{0}</mark>')
    return Markup().join(mark.format(*piece) if piece[1] else piece[0] for piece in marked_pieces(row))


def annotators(store: Store, client: TestClient, rows: list[Record], seed: int) -> list[Simulated]:
    labels, draw = store.facts.labels, random.Random(seed)
    gold, classes = {as_shown(row): labels.number(row["relation"]) for row in rows}, range(len(labels))

    def careful(sentence: str) -> int:
        return gold[sentence] if draw.random() < SKILL else draw.choice([n for n in classes if n != gold[sentence]])

    first, *links = (f"/a/{people.invite(store, f'simulated {number}')}" for number in range(ANNOTATORS))
    careless = Simulated(first, client, lambda _: draw.choice(classes))
    return [careless, *(Simulated(link, client, careful, lambda shown, said: gold[shown] == said) for link in links)]


def run(data: Location, settings: Settings, answers: int, scored_on: str, out: Location) -> dict:
    work, file = out / f"seed-{settings.seed}", data / "conll04" / "train.jsonl"
    parts = write_split(split(file, 10, settings), work / "data", True)
    labeled, pool, held_out = map(Source.of, (parts["labeled"], parts["unlabeled"], file.parent / f"{scored_on}.jsonl"))
    first = train(Sources(labeled, pool, test=held_out), settings, str(work / "first"), True, Progress())
    rows, in_use, trained = read_table(file).to_pylist(), [first.results["test"]["micro_f1"]], []
    names = sorted({row["relation"] for row in rows})
    write_tables([pa.table({"relation": names, "definition": names})], work / "definitions.csv")
    (work / "campaign").delete()
    given = str(first.run.model), pool, str(work / "definitions.csv"), None, str(work / "campaign")
    with closing(crowd.create(*given, settings, Progress())) as store, TestClient(make_app(store)) as client:
        simulated = annotators(store, client, rows, settings.seed)
        for _ in range(TURNS):
            work_in_turns(simulated, answers)
            finished, comparison = crowd.retrain(store, {}, {}, Progress())
            trained.append(finished.results["test"]["micro_f1"])
            in_use.append(trained[-1] if comparison.adopted else in_use[-1])
        gold, found = {row["id"]: row["relation"] for row in rows}, status(store)
        right = np.mean([row["relation"] == gold[row["id"]] for row in Results.of(store).records()])
    passed, adopted = sum(one["passed"] for one in found["annotators"]), sum(c["adopted"] for c in found["comparisons"])
    print(f"Seed {settings.seed}: {passed} passed the quiz, {found['withdrawn']} answers were withdrawn, ", end="")
    print(f"{right:.1%} of the labels are right, and {adopted} of the {TURNS} models were adopted", flush=True)
    return {"In use": [*in_use, in_use[-1] - in_use[0]], "Newest": [in_use[0], *trained, trained[-1] - in_use[0]]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds conll04/")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--answers", type=int, default=750, help="in each turn, after the quiz")
    parser.add_argument("--on", choices=["dev", "test"], default="test")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="any but the method")
    options = parser.parse_args()
    settings = load_settings(None, parse_assignments(options.set) | {"method": "frozen", "cluster.ray": False})
    data, out, seeds = Location.of(options.data), Location.of(options.out), range(1, options.seeds + 1)
    with encoding_once(options.out / f"features-{digest([settings.encoder, settings.max_tokens])}.npz"):
        runs = [run(data, replace(settings, seed=seed), options.answers, options.on, out) for seed in seeds]
    header = "Model", "At first", *(f"Turn {turn + 1}" for turn in range(TURNS)), "Gain"
    print("\n| " + " | ".join(header) + " |\n" + "| --- " * len(header) + "|")
    for name in runs[0]:
        columns = zip(*(found[name] for found in runs), strict=True)
        print(f"| {name} | " + " | ".join(map(mean_and_spread, columns)) + " |")


if __name__ == "__main__":
    main()
