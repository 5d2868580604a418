"""One fine-tuning job, as a stage and as each training worker runs it."""

from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import torch

from ray_relex.config.settings import Training
from ray_relex.data.schema import TYPED_PAIR
from ray_relex.data.shards import Shards
from ray_relex.data.symmetry import gold_of
from ray_relex.distributed.placement import Work
from ray_relex.distributed.work import Advance, Summary
from ray_relex.learning.counterexamples import reject_counterexamples
from ray_relex.learning.methods import Method, Targets
from ray_relex.learning.metrics import micro_f1
from ray_relex.learning.no_relation import match_rejections
from ray_relex.learning.schedule import Phase
from ray_relex.learning.training import train, worker_rank
from ray_relex.model.candidates import GROUPS
from ray_relex.model.hardware import pick_device
from ray_relex.model.network import Network
from ray_relex.pipeline.models import MODEL, Hardware, Model
from ray_relex.pipeline.pool import Pool
from ray_relex.pipeline.quota import Quota, rows_learnt
from ray_relex.pipeline.stages import Stages
from ray_relex.storage import Location

_MATCHED_ROWS = 2000


@dataclass(frozen=True)
class PoolPhase:
    """At most `max_rows` of the pool, learnt as the `method` says."""

    pool: Pool
    method: Method
    max_rows: int
    quota: Quota | None

    @property
    def key(self) -> list[object]:
        return [self.pool.stage.key, asdict(self.method), self.max_rows, self.quota and asdict(self.quota)]


@dataclass(frozen=True)
class SeedPhase:
    table: pa.Table
    targets: Targets
    epochs: int
    key: object


@dataclass(frozen=True)
class FineTune:
    """From the model at `start`: learn the pool and then the seeds, or pause after the share `until` of that.

    With a `dev` set, each of the two ends with its best epoch.
    """

    start: Model
    pool: PoolPhase | None
    seeds: SeedPhase | None
    training: Training
    seed: int
    hardware: Hardware
    checkpoint_seconds: float
    until: float = 1.0
    dev: Shards | None = None
    counterexamples: bool = False

    def run(self, stages: Stages, kind: str, title: str, nature: Work = Work.FIT) -> Model:
        # Without a pool its settings are unused, and so are kept out of the key.
        training = self.training if self.pool else replace(self.training, pool_epochs=1, max_pool_steps=None)
        phases = [phase and phase.key for phase in (self.pool, self.seeds)]
        key = [self.start.key, *phases, asdict(training), self.seed, self.hardware.precision]
        key += [self.dev and self.dev.key, self.counterexamples]
        # A paused fit leaves its checkpoint where the whole fit will look for it.
        checkpoint = stages.place(kind, [key, 1.0]) / "checkpoint.pt"

        def work(folder: Location, advance: Advance) -> Summary:
            fit = partial(self._fit, checkpoint, folder / MODEL)
            return stages.engine.fit(fit, training.batch_size, nature, folder / "ray", advance)

        stage = stages.run(kind, title, [key, self.until], work)
        if self.until == 1:
            checkpoint.delete()
        return Model.of(stage)

    def _fit(self, checkpoint: Location, out: Location, advance: Advance) -> Summary:
        network = Network.load(self.start.folder).place(pick_device(self.hardware.gpu), self.hardware.precision)
        phases = self._phases(network)
        dev_score = self.dev and partial(_micro_f1, self.dev)
        pauses = self.until, self.checkpoint_seconds
        losses = train(network, phases, self.training, self.seed, checkpoint, advance, *pauses, dev_score or None)
        rank, workers = worker_rank()
        if rank == 0:
            if network.card.head == "spans" and not network.card.closed_set:
                self._set_line(network)
            network.save(out)
        metrics: Summary = {"workers": workers}
        for phase in phases:
            steps = phase.steps(self.training.batch_size)
            metrics[phase.name] = {"rows": len(phase.tokenised), "loss": losses[:steps]}
            losses = losses[steps:]
        return {"metrics": metrics}

    def _set_line(self, network: Network) -> None:
        """Fine-tuning moves the line between related and unrelated pairs, and forgets the teacher's counterexamples."""
        if self.pool:
            drawn = self.pool.pool.draw(min(_MATCHED_ROWS, self.pool.max_rows), range(len(GROUPS)), self.seed)
            assert drawn
            table, taught = drawn[0].select(TYPED_PAIR), drawn[1]
        else:
            assert self.seeds
            rows = np.random.default_rng(self.seed).permutation(len(self.seeds.table))[:_MATCHED_ROWS]
            table, taught = self.seeds.table.take(rows), self.seeds.targets.weights[rows]
        pooled = network.run(table, pooled=True)
        logits = torch.from_numpy(network.logits(table, pooled))
        if self.counterexamples:
            logits = reject_counterexamples(network, table, pooled, logits, np.zeros(0, int), self.seed)
        if self.pool:
            match_rejections(network, logits, taught)

    def _phases(self, network: Network) -> list[Phase]:
        training, phases = self.training, []
        if self.pool:
            pool, method = self.pool.pool, self.pool.method
            if drawn := pool.draw(rows_learnt(training, self.pool.max_rows), method.groups, self.seed, self.pool.quota):
                targets = Targets.of_teacher(drawn[1], method, pool.card.threshold, pool.card.max_candidates)
                tokenised = network.tokenizer(drawn[0])
                phases.append(Phase("pool", tokenised, targets, training.pool_epochs, training.max_pool_steps))
        if self.seeds:
            phases.append(Phase("seeds", network.tokenizer(self.seeds.table), self.seeds.targets, self.seeds.epochs))
        return phases


def _micro_f1(dev: Shards, network: Network) -> float:
    card, predicted = network.card, network.run(pa.concat_tables(dev.tables(TYPED_PAIR))).argmax(1)
    return micro_f1(gold_of(dev, card.labels, card.symmetric), predicted, card.labels)
