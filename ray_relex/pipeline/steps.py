"""The stages that self-training and distilling are both made of."""

import logging
from dataclasses import asdict, dataclass, replace

import numpy as np
import pyarrow as pa
import torch

from ray_relex.config.settings import Settings
from ray_relex.data.schema import TYPED_PAIR
from ray_relex.data.shards import Shards, write_shards
from ray_relex.distributed.engine import Advance, Summary
from ray_relex.learning import quantization
from ray_relex.model import int8
from ray_relex.model.candidates import GROUPS
from ray_relex.model.card import Card
from ray_relex.model.network import Network
from ray_relex.pipeline.fine_tuning import FineTune
from ray_relex.pipeline.shard_work import EXAMPLES, Classify, Encode, Known
from ray_relex.pipeline.stages import Stage, Stages
from ray_relex.selftrain.blueprint import Blueprint
from ray_relex.storage import Location

log = logging.getLogger(__name__)

MODEL = "model"


@dataclass(frozen=True)
class Model:
    """A stored model. `ranges` is the file that lets it run in int8, where that is not in its folder."""

    folder: Location
    key: object
    ranges: Location | None = None
    int8_check: Summary | None = None

    @classmethod
    def of(cls, stage: Stage) -> Model:
        return cls(stage.folder / MODEL, stage.key)


def untrained(stages: Stages, blueprint: Blueprint, card: Card) -> Model:
    """The pretrained encoder with a new head. Workers load it from here, so they need no model hub."""
    settings = blueprint.settings

    def work(folder: Location, advance: Advance) -> Summary:
        torch.manual_seed(settings.seed)
        Network.pretrained(card, blueprint.pretrained.tokenizer).save(folder / MODEL)
        return {}

    key = [blueprint.key, asdict(card), settings.seed, settings.precision]
    return Model.of(stages.run("encoder", "Load the encoder", key, work))


def sample(stages: Stages, corpus: Shards, settings: Settings) -> tuple[Shards, np.ndarray]:
    """The bounded part of the corpus that a closed-form fit learns from, and its row numbers."""
    rows = corpus.sample(settings.corpus.sample, seed=0)  # One sample for all seeds, so it is encoded once.
    if len(rows) == len(corpus):
        return corpus, rows

    def work(folder: Location, advance: Advance) -> Summary:
        return write_shards(corpus.take(rows, TYPED_PAIR), folder, settings.corpus.block_rows)

    stage = stages.run("sample", "Sample the corpus", [corpus.key, len(rows)], work)
    return Shards(stage.folder, stage.key, stage.summary), rows


def encode(
    stages: Stages,
    kind: str,
    title: str,
    model: Model,
    rows: Shards,
    settings: Settings,
    known: Known | None = None,
    features: Location | None = None,
) -> Stage:
    """`kind` is `features` or `predictions` for a bounded set of rows, and `label` for a whole corpus."""

    def work(folder: Location, advance: Advance) -> Summary:
        gpu, pooled = settings.cluster.gpu, kind == "features"
        task = Encode(model.folder, rows, folder, gpu, settings.precision, pooled, known, model.ranges, features)
        done = stages.map(task, rows.sizes, task.pending(), advance, small=kind != "label")
        encoded, processes = sum(shard["encoded"] for shard in done), {shard["process"] for shard in done}
        return {"metrics": {"rows": len(rows), "encoded": encoded, "actors": len(processes)}}

    return stages.run(kind, title, [model.key, rows.key, bool(known)], work)


def in_int8(stages: Stages, role: str, model: Model, corpus: Shards | None, settings: Settings) -> Model:
    """The model, with ranges for int8 if its labels of the corpus stay the same with them."""
    if settings.precision != "auto" or not corpus or len(corpus) < quantization.LEAST_ROWS:
        return model

    def work(folder: Location, advance: Advance) -> Summary:
        table = pa.concat_tables(corpus.take(corpus.sample(quantization.ROWS, seed=1), TYPED_PAIR))
        return {"metrics": quantization.check_int8(model.folder, table, folder / int8.FILE_NAME)}

    stage = stages.run("int8", f"Check the {role} in int8", [model.key, corpus.key], work)
    check = {name: value for name, value in stage.summary["metrics"].items() if name != "seconds"}
    if not check["used"]:
        return replace(model, int8_check=check)
    return Model(model.folder, stage.key, stage.folder / int8.FILE_NAME, check)


def classify(stages: Stages, title: str, corpus: Shards, labelled: Stage, card: Card) -> Stage:
    def work(folder: Location, advance: Advance) -> Summary:
        task = Classify(corpus, labelled.folder, card, folder / "corpus")
        shards = stages.map(task, corpus.sizes, range(len(corpus.sizes)), advance, small=True)
        sizes = [shard["sizes"] for shard in shards]
        ambiguous = np.sum([shard["ambiguous_per_class"] for shard in shards], axis=0)
        return {
            "metrics": {
                "threshold": card.threshold,
                "max_candidates": card.max_candidates,
                "groups": dict(zip(GROUPS, np.sum(sizes, axis=0).tolist(), strict=True)),
            },
            "sizes": sizes,
            "ambiguous_per_class": dict(zip(card.labels.names, ambiguous.tolist(), strict=True)),
            "examples": {
                name: [row for shard in shards for row in shard["examples"][group]][:EXAMPLES]
                for group, name in enumerate(GROUPS)
            },
        }

    stage = stages.run("classify", title, [labelled.key, card.threshold, card.max_candidates], work)
    if not stage.summary["metrics"]["groups"]["confident"]:
        log.warning(f"No row of the corpus is confident at T = {card.threshold}; lower T, or use the method auto")
    return stage


def fine_tune(stages: Stages, kind: str, title: str, fit: FineTune, sources_key: object, small: bool) -> Stage:
    """`sources_key` identifies the model that it starts from, and the seeds."""
    pool, training = fit.pool, fit.training
    if pool is None:
        training = replace(training, pool_epochs=1, max_pool_steps=None)  # Unused, so kept out of the key.
    key = [sources_key, asdict(training), pool and [pool.folder.parent.name, asdict(pool.method), pool.max_rows]]
    # A paused fit leaves its checkpoint where the whole fit will look for it.
    checkpoint = stages.place(kind, [key, 1.0]) / "checkpoint.pt"

    def work(folder: Location, advance: Advance) -> Summary:
        return stages.engine.fit(fit.writing(checkpoint, folder / MODEL), folder / "ray", advance, small)

    stage = stages.run(kind, title, [key, fit.until], work)
    if fit.until == 1:
        checkpoint.delete()
    return stage
