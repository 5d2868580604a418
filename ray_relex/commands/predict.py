"""`relex predict` and `relex evaluate`."""

import tempfile
from dataclasses import asdict, replace
from typing import Any

from ray_relex.config.settings import Settings
from ray_relex.data.reading import Check
from ray_relex.data.schema import IDENTIFIED_PAIR, LABEL_COLUMNS, Record
from ray_relex.data.shards import Shards, part
from ray_relex.data.writing import check_output, rejects_beside, write_tables
from ray_relex.distributed.engine import Advance, Engine, Summary, engine_for
from ray_relex.distributed.job import lasting
from ray_relex.errors import RowError
from ray_relex.learning.metrics import score_probabilities
from ray_relex.learning.pair_metrics import score_pairs
from ray_relex.model.candidates import with_predictions
from ray_relex.model.card import FILE_NAME, Card
from ray_relex.model.tokens import PairTokenizer
from ray_relex.pipeline.ingest import Source, store
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.scratch import on_this_machine, scratch_stages
from ray_relex.pipeline.shard_work import Encode, read_arrays
from ray_relex.pipeline.stages import Stage, Stages
from ray_relex.storage import Location


def predict(model: str, source: str, out: str, settings: Settings, progress: Progress | None = None) -> int:
    folder, rows, target = Location.of(model), Source.of(source), lasting(out)
    card = Card.read(folder)
    check_output(target, rows.place)
    with scratch_stages(target, progress or Progress()) as stages:
        corpus = read_for_model(stages, rows, folder, card, settings, [], rejects_beside(target))
        labelled = label_shards(stages, folder, corpus, settings)
        write_tables(
            (
                with_predictions(table, part(labelled.folder, index, "npy").read_array(), card)
                for index, table in enumerate(corpus.tables())
            ),
            target,
        )
    return len(corpus)


def evaluate(
    model: str, source: str, settings: Settings, per_pair: bool = False, progress: Progress | None = None
) -> dict[str, Any]:
    """Every row counts, so a bad one is an error however large the file."""
    folder = Location.of(model)
    card = Card.read(folder)
    with tempfile.TemporaryDirectory() as scratch:
        stages = Stages(Location.of(scratch), Engine(), progress or Progress())
        checks: list[Check] = [card.labels.check_given] if per_pair else [_by_sentence, card.labels.check]
        rows = read_for_model(stages, Source.of(source), folder, card, settings, checks, None)
        probabilities = read_arrays(label_shards(stages, folder, rows, on_this_machine(settings)).folder, rows)
        if per_pair:
            return score_pairs(rows.records([*IDENTIFIED_PAIR, *LABEL_COLUMNS]), probabilities, card.labels)
        return score_probabilities(card.labels.numbers(rows.column("relation")), probabilities, card.labels)


def model_files(model: Location) -> list[Any]:
    """Tells a model from another without reading its weights."""
    return [(file.path, info.size, info.mtime_ns) for file in model.children() for info in [file.info()]]


def _by_sentence(record: Record) -> None:
    if record.get("label_source") == "distant":
        raise RowError("a distant label is true of its entity pair, not of each sentence; pass --per-pair")


def read_for_model(
    stages: Stages,
    source: Source,
    model: Location,
    card: Card,
    settings: Settings,
    checks: list[Check],
    rejects: Location | None,
) -> Shards:
    checks = [*checks, PairTokenizer.load(model, card).check]
    return store(stages, "Read the input", source, checks, asdict(card), settings.corpus, rejects)


def label_shards(stages: Stages, model: Location, corpus: Shards, settings: Settings) -> Stage:
    def work(folder: Location, advance: Advance) -> Summary:
        encode = Encode(model, corpus, folder, settings.cluster.gpu, settings.precision)
        with engine_for(len(corpus), settings.cluster) as engine:
            engine.check_reach([folder], [model / FILE_NAME])
            replace(stages, engine=engine).map(encode, corpus.sizes, encode.pending(), advance, small=False)
        return {}

    return stages.run("label", "Predict", [corpus.key, model_files(model), settings.precision], work)
