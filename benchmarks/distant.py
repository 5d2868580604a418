"""At-least-one training beside training on every distant label, scored for each entity pair, as a Markdown table.

GIDS lacks its training file, so its test.tsv is learnt, with a fifth of the entity pairs held out as dev, and its
dev.tsv is the test set. CoNLL04's fact table is a random half of the facts in its training rows.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ray_relex.commands.distant import distant
from ray_relex.config.loading import changed, load_settings, model_settings, parse_assignments
from ray_relex.config.settings import Settings
from ray_relex.data.reading import read_table
from ray_relex.data.schema import Record, entity_words
from ray_relex.data.writing import write_tables
from ray_relex.learning.pair_metrics import score_pairs
from ray_relex.pipeline.ingest import ingest
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.sources import Source, Sources
from ray_relex.pipeline.stages import Stages
from ray_relex.reporting.spread import mean_and_spread
from ray_relex.selftrain.blueprint import Blueprint
from ray_relex.selftrain.job import Job
from ray_relex.selftrain.loop import read_inputs, train_models
from ray_relex.selftrain.reader import Reader
from ray_relex.storage import Location, digest


def fact_of(row: Record) -> tuple[str, str, str]:
    head, tail = (entity_words(row, entity) for entity in ("head", "tail"))
    return head, row["relation"], tail


def label_conll04(data: Location, settings: Settings, out: Location) -> Location:
    train = data / "conll04" / "train.jsonl"
    facts = sorted({fact_of(row) for row in read_table(train).to_pylist() if row["relation"] != "no_relation"})
    half = [facts[at] for at in np.random.default_rng(settings.seed).permutation(len(facts))[: len(facts) // 2]]
    write_tables([pa.table(list(zip(*half, strict=True)), ["head", "relation", "tail"])], out / "facts.csv")
    distant(
        Source.of(train), Source.of(out / "facts.csv"), None, str(out / "conll04.jsonl"), 0, settings, True, Progress()
    )
    return out / "conll04.jsonl"


def prepare(name: str, data: Location, settings: Settings, out: Location) -> dict[str, Location]:
    if name == "CoNLL04":
        held_out = {part: data / "conll04" / f"{part}.jsonl" for part in ("dev", "test")}
        return {"distant": label_conll04(data, settings, out), **held_out}
    train = data / "gids" / "test.tsv"
    write_tables([read_table(train).select(["head_id", "relation", "tail_id"])], out / "facts.csv")
    distant(
        Source.of(train), Source.of(out / "facts.csv"), None, str(out / "gids.jsonl"), 0.2, Settings(), True, Progress()
    )
    return {"distant": out / "gids.jsonl", "dev": out / "gids.test.jsonl", "test": data / "gids" / "dev.tsv"}


def run(name: str, data: Location, settings: Settings, out: Location) -> dict:
    file = out / "cells" / f"{name}-{digest(model_settings(settings))}.json"
    if not file.exists():
        parts, blueprint = prepare(name, data, settings, out), Blueprint.of(settings)
        stages, scores = Stages(out / "stages"), {}
        sources = Sources(distant=Source.of(parts.pop("distant")))
        inputs = read_inputs(Reader(blueprint, sources, stages, out / "rejects.jsonl"))
        job = Job(blueprint, inputs, stages, stages)
        (teacher,) = train_models(job)
        for part, place in parts.items():
            rows = ingest(stages, part, Source.of(place), [], None, settings.corpus)
            probabilities = job.probabilities(teacher, rows, part)
            scores[part] = score_pairs(read_table(place).to_pylist(), probabilities, inputs.labels)
        file.write_json(scores)
        teacher.model.folder.parent.delete()
    return file.read_json()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds gids/ and conll04/")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3, help="for CoNLL04, whose fact table they draw")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_args()
    settings = load_settings(None, parse_assignments(options.set) | {"method": "frozen"})
    data, out = Location.of(options.data), Location.of(options.out)
    print("| Data | Training | Dev area | Dev F1 | Test area | Test F1 |\n" + "| --- " * 6 + "|")
    for name, seeds in (("CoNLL04", options.seeds), ("GIDS", 1)):
        for training in ("at_least_one", "every_row"):
            chosen = changed(settings, {"distant.training": training})
            cells = [run(name, data, replace(chosen, seed=seed), out) for seed in range(1, seeds + 1)]
            columns = [(part, key) for part in ("dev", "test") for key in ("pr_auc", "micro_f1")]
            figures = [mean_and_spread([cell[part][key] for cell in cells]) for part, key in columns]
            print("| " + " | ".join([name, f"`{training}`", *figures]) + " |", flush=True)


if __name__ == "__main__":
    main()
