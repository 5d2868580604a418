"""Running a model over shards: the features of a sample, the probabilities of a small set, the labels of a corpus."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ray_relex.config.settings import Corpus
from ray_relex.data.schema import TYPED_PAIR
from ray_relex.data.shards import Shards, part, write_shards
from ray_relex.distributed.placement import Work
from ray_relex.distributed.work import Advance, Summary
from ray_relex.pipeline.models import Hardware, Model
from ray_relex.pipeline.quota import Quota
from ray_relex.pipeline.stages import Stage, Stages
from ray_relex.storage import Location

if TYPE_CHECKING:
    from ray_relex.model.network import Network


@dataclass(frozen=True)
class Known:
    """Probabilities that are already computed, for the corpus's rows with these rising numbers."""

    rows: np.ndarray
    probabilities: np.ndarray


@dataclass(frozen=True)
class Encoded:
    """A stage that holds an array for each of some `rows`' shards, or for each that a quota needed."""

    stage: Stage
    rows: Shards

    @property
    def shards(self) -> list[int]:
        return list(self.stage.summary["shards"])

    def shard(self, index: int) -> np.ndarray:
        return part(self.stage.folder, index, "npy").read_array()

    def read(self, rows: np.ndarray | None = None) -> np.ndarray:
        """For all rows, or for those with these rising numbers."""
        wanted = self.rows.locate(np.arange(len(self.rows)) if rows is None else rows)
        return np.concatenate([self.shard(index)[some] for index, some in wanted])

    def sample(self, count: int, seed: int) -> np.ndarray:
        if len(self.shards) == len(self.rows.sizes):
            return self.read(self.rows.sample(count, seed))
        return np.random.default_rng(seed).permutation(np.concatenate([self.shard(i) for i in self.shards]))[:count]


@dataclass(frozen=True)
class Predictor:
    """Loads its model in the process that first calls it."""

    model: Model
    hardware: Hardware

    @cached_property
    def network(self) -> Network:
        return self.model.load(self.hardware)


@dataclass(frozen=True)
class _Encode(Predictor):
    """Writes each shard's probabilities, or the head's input if `pooled`. `features` are such inputs, from before."""

    rows: Shards
    pooled: bool = False
    known: Known | None = None
    features: Encoded | None = None

    def __call__(self, folder: Location, shard: int) -> Summary:
        table = self.rows.read(shard, TYPED_PAIR)
        missing, pieces = np.ones(len(table), dtype=bool), []
        if self.known:
            at = self.known.rows - self.rows.starts[shard]
            here = (at >= 0) & (at < len(table))
            missing[at[here]] = False
            pieces.append(self.known.probabilities[here])
        if missing.any():
            features = self.features.shard(shard) if self.features else None
            pieces.append(self.network.run(table.filter(missing), self.pooled, features))
        array = np.concatenate(pieces)[np.argsort(missing, kind="stable").argsort()]
        part(folder, shard, "npy").write_array(array)
        classes = [] if self.pooled else np.bincount(array.argmax(1), minlength=array.shape[1]).tolist()
        return {"rows": len(array), "encoded": int(missing.sum()), "classes": classes}


def sample(stages: Stages, corpus: Shards, settings: Corpus) -> tuple[Shards, np.ndarray]:
    """The bounded part of the corpus that a closed-form fit learns from, and its row numbers."""
    rows = corpus.sample(settings.sample, seed=0)  # One sample for all seeds, so it is encoded once.
    return corpus if len(rows) == len(corpus) else chosen(stages, "Sample the corpus", corpus, rows, settings), rows


def chosen(stages: Stages, title: str, source: Shards, rows: np.ndarray, settings: Corpus) -> Shards:
    """The pairs with these rising row numbers, as shards of their own."""

    def work(folder: Location, advance: Advance) -> Summary:
        return write_shards(source.take(rows, TYPED_PAIR), folder, settings.block_rows)

    stage = stages.run("sample", title, [source.key, rows.tolist()], work)
    return Shards(stage.folder, stage.key, stage.summary)


def features_of(stages: Stages, title: str, model: Model, rows: Shards, hardware: Hardware) -> Encoded:
    return _encode(stages, "features", title, _Encode(model, hardware, rows, pooled=True), Work.SAMPLE)


def probabilities_of(
    stages: Stages, title: str, model: Model, rows: Shards, hardware: Hardware, features: Encoded | None = None
) -> Encoded:
    """For a bounded set of rows. With their `features`, from a model with the same encoder, only the head runs."""
    return _encode(stages, "predictions", title, _Encode(model, hardware, rows, features=features), Work.SAMPLE)


def label(
    stages: Stages,
    title: str,
    model: Model,
    corpus: Shards,
    hardware: Hardware,
    known: Known | None = None,
    quota: Quota | None = None,
) -> Encoded:
    """With a `quota`, shards are labelled in a random order, and only until it is met."""
    work = _Encode(model, hardware, corpus, known=known)
    nature = Work.TABLES if known and len(known.rows) == len(corpus) else Work.CORPUS
    if quota is None:
        return _encode(stages, "label", title, work, nature)
    order = quota.order(corpus.sizes)
    return _encode(stages, "label", title, work, nature, vars(quota), order=order, enough=quota.counter())


def _encode(stages: Stages, kind: str, title: str, work: _Encode, nature: Work, key: Any = None, **how: Any) -> Encoded:
    def summarise(shards: dict[int, Summary]) -> Summary:
        counts = {name: sum(shard[name] for shard in shards.values()) for name in ("rows", "encoded")}
        return {"shards": list(shards), "metrics": counts | {"actors": len({s["process"] for s in shards.values()})}}

    inputs = [work.model.key, work.rows.key, work.hardware.precision, bool(work.known), key]
    return Encoded(stages.over_shards(kind, title, inputs, work, work.rows.sizes, nature, summarise, **how), work.rows)
