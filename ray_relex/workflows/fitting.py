"""One fine-tuning job, as each training worker runs it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ray_relex.data.formats import parquet
from ray_relex.data.schema import TYPED_PAIR
from ray_relex.data.shards import part
from ray_relex.distributed.engine import Advance, Summary
from ray_relex.learning.methods import Method, Targets
from ray_relex.learning.schedule import Phase
from ray_relex.learning.training import train, worker_rank
from ray_relex.model.candidates import GROUPS
from ray_relex.model.hardware import pick_device
from ray_relex.model.network import Network
from ray_relex.settings import Precision, Training
from ray_relex.storage import Location


@dataclass(frozen=True)
class Pool:
    """A classified corpus. `sizes` has, for each shard, the number of rows in each group."""

    folder: Location
    sizes: list[list[int]]
    method: Method
    threshold: float
    max_candidates: int
    max_rows: int

    def draw(self, count: int, seed: int) -> tuple[pa.Table, Targets] | None:
        """Up to `count` rows of the method's groups, drawn evenly, holding one shard at a time."""
        usable = np.array(self.sizes)[:, self.method.groups].sum(axis=1)
        if not usable.sum():
            return None
        random = np.random.default_rng([seed, 4])
        chosen = np.sort(random.choice(usable.sum(), min(count, self.max_rows, usable.sum()), replace=False))
        ends = usable.cumsum()
        tables = []
        for shard, rows in enumerate(np.split(chosen, np.searchsorted(chosen, ends[:-1]))):
            if len(rows):
                table = parquet.read_table(part(self.folder, shard), [*TYPED_PAIR, "group", "probabilities"])
                kept = np.flatnonzero(np.isin(table["group"].to_pylist(), [GROUPS[g] for g in self.method.groups]))
                tables.append(table.take(kept[rows - (ends[shard] - usable[shard])]))
        table = pa.concat_tables(tables)
        probabilities = table["probabilities"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
        return table, Targets.of_teacher(probabilities, self.method, self.threshold, self.max_candidates)


@dataclass(frozen=True)
class FineTune:
    """From the model at `start`: learn the pool, if there is one, then the seeds, and save to `out`."""

    start: Location
    pool: Pool | None
    seeds: pa.Table
    targets: Targets
    training: Training
    seed: int
    gpu: bool | None
    precision: Precision
    checkpoint: Location
    out: Location
    until: float = 1.0

    @property
    def batch_size(self) -> int:
        return self.training.batch_size

    def __call__(self, advance: Advance) -> Summary:
        network = Network.load(self.start).place(pick_device(self.gpu), self.precision)
        phases = self._phases(network)
        losses = train(network, phases, self.training, self.seed, self.checkpoint, advance, self.until)
        rank, workers = worker_rank()
        if rank == 0:
            network.save(self.out)
        metrics: Summary = {"workers": workers}
        for phase in phases:
            steps = phase.steps(self.batch_size)
            metrics[phase.name] = {"rows": len(phase.tokenised), "loss": losses[:steps]}
            losses = losses[steps:]
        return {"metrics": metrics}

    def _phases(self, network: Network) -> list[Phase]:
        training = self.training
        phases = [Phase("seeds", network.tokenizer(self.seeds), self.targets, training.seed_epochs)]
        if self.pool:
            seen = training.max_pool_steps * self.batch_size if training.max_pool_steps else self.pool.max_rows
            if drawn := self.pool.draw(seen, self.seed):
                tokenised = network.tokenizer(drawn[0])
                phases.insert(0, Phase("pool", tokenised, drawn[1], training.pool_epochs, training.max_pool_steps))
        return phases
