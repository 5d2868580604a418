"""One fine-tuning job, as each training worker runs it."""

from dataclasses import dataclass

import pyarrow as pa

from ray_relex.config.settings import Settings, Training
from ray_relex.distributed.engine import Advance, Fit, Summary
from ray_relex.learning.methods import Targets
from ray_relex.learning.no_relation import match_rejections
from ray_relex.learning.schedule import Phase
from ray_relex.learning.training import train, worker_rank
from ray_relex.model.candidates import GROUPS
from ray_relex.model.hardware import pick_device
from ray_relex.model.network import Network
from ray_relex.pipeline.pool import Pool
from ray_relex.storage import Location

_MATCHED_ROWS = 2000


@dataclass(frozen=True)
class FineTune:
    """From the model at `start`: learn the pool and then the seeds, or pause after the share `until` of that."""

    start: Location
    pool: Pool | None
    seeds: tuple[pa.Table, Targets] | None
    training: Training
    settings: Settings
    until: float = 1.0

    def writing(self, checkpoint: Location, out: Location) -> Fit:
        return _Placed(self, checkpoint, out, self.training.batch_size)

    def run(self, checkpoint: Location, out: Location, advance: Advance) -> Summary:
        settings = self.settings
        network = Network.load(self.start).place(pick_device(settings.cluster.gpu), settings.precision)
        phases = self._phases(network)
        every = settings.cluster.checkpoint_seconds
        losses = train(network, phases, self.training, settings.seed, checkpoint, advance, self.until, every)
        rank, workers = worker_rank()
        if rank == 0:
            if self.pool and network.card.head == "spans" and not network.card.closed_set:
                drawn = self.pool.draw(_MATCHED_ROWS, range(len(GROUPS)), settings.seed)
                assert drawn
                match_rejections(network, *drawn)
            network.save(out)
        metrics: Summary = {"workers": workers}
        for phase in phases:
            steps = phase.steps(self.training.batch_size)
            metrics[phase.name] = {"rows": len(phase.tokenised), "loss": losses[:steps]}
            losses = losses[steps:]
        return {"metrics": metrics}

    def _phases(self, network: Network) -> list[Phase]:
        training, pool, phases = self.training, self.pool, []
        if pool:
            seen = training.max_pool_steps * training.batch_size if training.max_pool_steps else pool.max_rows
            if drawn := pool.draw(seen, pool.method.groups, self.settings.seed):
                tokenised, targets = network.tokenizer(drawn[0]), pool.targets(drawn[1])
                phases.append(Phase("pool", tokenised, targets, training.pool_epochs, training.max_pool_steps))
        if self.seeds:
            phases.append(Phase("seeds", network.tokenizer(self.seeds[0]), self.seeds[1], training.seed_epochs))
        return phases


@dataclass(frozen=True)
class _Placed:
    job: FineTune
    checkpoint: Location
    out: Location
    batch_size: int

    def __call__(self, advance: Advance) -> Summary:
        return self.job.run(self.checkpoint, self.out, advance)
