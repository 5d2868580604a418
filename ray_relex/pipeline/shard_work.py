"""The work that actors do on each shard. Torch is imported only by an actor that comes to need it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ray_relex.config.settings import Precision
from ray_relex.data.formats import parquet
from ray_relex.data.schema import PAIR, TYPED_PAIR, without
from ray_relex.data.shards import Shards, part
from ray_relex.distributed.engine import Summary
from ray_relex.model.candidates import AMBIGUOUS, GROUPS, classify, with_predictions
from ray_relex.model.card import Card
from ray_relex.storage import Location

if TYPE_CHECKING:
    from ray_relex.model.network import Network

EXAMPLES = 5
_EXAMPLE_COLUMNS = (*PAIR, "predicted_relation", "confidence", "candidates")


@dataclass(frozen=True)
class Known:
    """Probabilities that are already computed: `file` has a line for each of the corpus's `rows`."""

    rows: np.ndarray
    file: Location


@dataclass(frozen=True)
class Encode:
    """Writes each shard's probabilities, or the head's input if `pooled`, as an array.

    `features` is a folder of such inputs, from a model with the same encoder.
    """

    model: Location
    corpus: Shards
    out: Location
    gpu: bool | None
    precision: Precision
    pooled: bool = False
    known: Known | None = None
    ranges: Location | None = None
    features: Location | None = None

    @property
    def encodes(self) -> bool:
        return self.features is None and (self.known is None or len(self.known.rows) < len(self.corpus))

    def pending(self) -> list[int]:
        return self.corpus.unwritten(self.out, "npy")

    def __call__(self, shard: int) -> Summary:
        table = self.corpus.read(shard, TYPED_PAIR)
        missing = np.ones(len(table), dtype=bool)
        pieces = []
        if self.known:
            at = self.known.rows - self.corpus.starts[shard]
            here = (at >= 0) & (at < len(table))
            missing[at[here]] = False
            pieces.append(self._known_values[here])
        if missing.any():
            inputs = part(self.features, shard, "npy").read_array() if self.features else None
            pieces.append(self._network.run(table.filter(missing), self.pooled, inputs))
        order = np.argsort(missing, kind="stable").argsort()
        part(self.out, shard, "npy").write_array(np.concatenate(pieces)[order])
        return {"encoded": int(missing.sum())}

    @cached_property
    def _known_values(self) -> np.ndarray:
        assert self.known
        return self.known.file.read_array()

    @cached_property
    def _network(self) -> Network:
        return load_network(self.model, self.encodes and self.gpu, self.precision, self.ranges)


@dataclass(frozen=True)
class Classify:
    """Writes each shard with its predictions, groups and probabilities, as Parquet."""

    corpus: Shards
    probabilities: Location
    card: Card
    out: Location
    encodes = False

    def __call__(self, shard: int) -> Summary:
        probabilities = part(self.probabilities, shard, "npy").read_array()
        table = with_predictions(self.corpus.read(shard), probabilities, self.card)
        column = pa.FixedSizeListArray.from_arrays(probabilities.ravel(), probabilities.shape[1])
        table = without(table, ["probabilities"]).append_column("probabilities", column)
        parquet.write_table(table, part(self.out, shard))
        candidates, groups = classify(probabilities, self.card.threshold, self.card.max_candidates)
        ambiguous = candidates[groups == AMBIGUOUS]
        shown = table.select(_EXAMPLE_COLUMNS)
        return {
            "sizes": np.bincount(groups, minlength=len(GROUPS)).tolist(),
            "ambiguous_per_class": (ambiguous / ambiguous.sum(axis=1, keepdims=True)).sum(axis=0).tolist(),
            "examples": [shown.filter(groups == group).slice(0, EXAMPLES).to_pylist() for group in range(len(GROUPS))],
        }


def load_network(model: Location, gpu: bool | None, precision: Precision, ranges: Location | None = None) -> Network:
    from ray_relex.model import int8
    from ray_relex.model.hardware import pick_device
    from ray_relex.model.network import Network

    return Network.load(model).for_inference(pick_device(gpu), precision, int8.read(ranges) if ranges else None)


def read_arrays(folder: Location, corpus: Shards, rows: np.ndarray | None = None) -> np.ndarray:
    """What `Encode` wrote, for all rows or for those with these rising numbers."""
    wanted = corpus.locate(np.arange(len(corpus)) if rows is None else rows)
    return np.concatenate([part(folder, shard, "npy").read_array()[chosen] for shard, chosen in wanted])
