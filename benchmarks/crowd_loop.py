"""Three turns of the loop on CoNLL04, from a distant model, with simulated annotators: test micro-F1 after each.

Nine annotators are right 82% of the time and the tenth answers at random; all must pass the quiz. The defaults get
half the answers that random order with five votes an item gets. Also scores models trained on each silver set.
"""

import argparse
import random
from contextlib import closing
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import pyarrow as pa
from distant import label_conll04

from ray_relex.commands import crowd
from ray_relex.commands.train import train as train_model
from ray_relex.config.loading import load_settings, parse_assignments
from ray_relex.config.settings import Crowd, Distant, Settings
from ray_relex.crowd import people
from ray_relex.crowd.mining import ANNOTATION, INSTRUCTION, QUIZ
from ray_relex.crowd.results import Results
from ray_relex.crowd.session import AnnotatorSession
from ray_relex.crowd.store import QUESTION, Store, items
from ray_relex.data.reading import read_table
from ray_relex.data.writing import write_tables
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.sources import Source, Sources
from ray_relex.reporting.spread import mean_and_spread
from ray_relex.storage import Location

ANSWERS_A_TURN = 1500
ARMS = {
    "The defaults": (Crowd(), ANSWERS_A_TURN // 2),
    "Random order, five votes an item": (Crowd(order="random", stop_early=False, random_share=0), ANSWERS_A_TURN),
}


def collect(store: Store, tokens: list[str], gold: dict[str, int], answers: int, draw: random.Random) -> None:
    """The annotators take turns until that many votes and checks are answered."""
    classes = range(len(store.facts.labels))
    for number, token in cycle(enumerate(tokens)):
        with store.writing() as database:
            session = AnnotatorSession.of(database, store.facts, token)
            step = session.step()
            if step.page != "task":
                session.go_on(step.page, step.task and step.task.id)
                continue
            truth = gold[step.task.record["id"]]
            careful = truth if draw.random() < 0.82 else draw.choice([label for label in classes if label != truth])
            session.answer(step.task.id, careful if number else draw.choice(classes))
        if not (answers := answers - (step.task.kind != QUESTION)):
            return


def score_sets(store: Store, gold: dict[str, int], test: Source, settings: Settings, out: Location) -> dict:
    """Each set's labels are learnt as they stand, and the rest of the pool is unknown."""
    with store.reading() as database:
        pool, found = database.execute(items.select()).all(), {}
    for role in (INSTRUCTION, QUIZ, ANNOTATION):
        labels = [store.facts.labels.names[item.answer] if item.role == role else None for item in pool]
        table = pa.Table.from_pylist([item.record for item in pool]).append_column("relation", pa.array(labels))
        write_tables([table], out / "set.jsonl")
        chosen = replace(settings, distant=Distant(training="every_row"))
        run = train_model(
            Sources(distant=Source.of(out / "set.jsonl"), test=test), chosen, str(out / role), True, Progress()
        )
        related = [item for item in pool if item.role == role and item.answer != store.facts.labels.negative]
        right = sum(gold[item.record["id"]] == item.answer for item in related) / len(related)
        found[role] = [right, *(run.results["test"][key] for key in ("precision", "recall", "micro_f1"))]
        (out / role).delete()
    return found


def run(data: Location, settings: Settings, out: Location) -> dict:
    file, work = out / f"seed-{settings.seed}.json", out / f"work-{settings.seed}"
    if file.exists():
        return file.read_json()
    work.delete()
    train, test = data / "conll04" / "train.jsonl", Source.of(data / "conll04" / "test.jsonl")
    sources = Sources(distant=Source.of(label_conll04(data, settings, work)), test=test)
    first, rows = train_model(sources, settings, str(work / "first"), True, Progress()), read_table(train).to_pylist()
    names = sorted({row["relation"] for row in rows})
    write_tables([pa.table({"relation": names, "definition": names})], work / "definitions.csv")
    found: dict = {"arms": {}}
    for arm, (chosen, answers) in ARMS.items():
        given = str(first.run.model), Source.of(train), str(work / "definitions.csv"), None, str(work / arm)
        with closing(crowd.create(*given, replace(settings, crowd=chosen), Progress())) as store:
            gold = {row["id"]: store.facts.labels.number(row["relation"]) for row in rows}
            found["sets"] = found.get("sets") or score_sets(store, gold, test, settings, work)
            tokens, draw = [people.invite(store, f"simulated {n}") for n in range(10)], random.Random(settings.seed)
            scores = [first.results["test"]["micro_f1"]]
            for _ in range(3):
                collect(store, tokens, gold, answers, draw)
                scores.append(crowd.retrain(store, {}, {}, Progress())[0].results["test"]["micro_f1"])
            truths = Results.of(store).truths
            right = sum(truth.argmax() == gold[rows[item]["id"]] for item, truth in truths.items()) / len(truths)
            found["arms"][arm] = [*scores, right]
        (work / arm).delete()
    file.write_json(found)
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
    places = Location.of(options.data), Location.of(options.out)
    runs = [run(places[0], replace(settings, seed=seed), places[1]) for seed in range(1, options.seeds + 1)]
    for part, header in (
        ("arms", ("Campaign", "At first", "Turn 1", "Turn 2", "Turn 3", "Aggregated labels right")),
        ("sets", ("Set", "Its relations right", "Precision", "Recall", "F1")),
    ):
        print("\n| " + " | ".join(header) + " |\n" + "| --- " * len(header) + "|")
        for name in runs[0][part]:
            columns = zip(*(found[part][name] for found in runs), strict=True)
            print(f"| {name} | " + " | ".join(map(mean_and_spread, columns)) + " |")


if __name__ == "__main__":
    main()
