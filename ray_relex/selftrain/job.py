"""One pass of self-training: its data, where its stages are kept, and the steps that all teachers share."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from ray_relex.config.settings import PaperTraining, Settings, StudentTraining
from ray_relex.data.schema import TYPED_PAIR
from ray_relex.data.shards import Shards
from ray_relex.data.splits import draw_dev
from ray_relex.distributed.placement import Work
from ray_relex.learning.bags import without_fold
from ray_relex.learning.calibration import at_temperature
from ray_relex.learning.methods import Targets
from ray_relex.learning.metrics import score_probabilities
from ray_relex.model.card import Card
from ray_relex.pipeline import labelling
from ray_relex.pipeline.fine_tuning import FineTune, PoolPhase, SeedPhase
from ray_relex.pipeline.labelling import Encoded, Known
from ray_relex.pipeline.models import Hardware, Model, in_int8
from ray_relex.pipeline.pool import Pool
from ray_relex.pipeline.stages import Stages
from ray_relex.selftrain.blueprint import Blueprint
from ray_relex.selftrain.inputs import Inputs

_CHECKED_ROWS = 2000

type Role = Literal["teacher", "student"]


@dataclass(frozen=True)
class Trained:
    """A teacher or a student, with the `stages` that keep what is made from it.

    `seed_labels` are those that it learnt the seeds with, and `pool` is the corpus that a student learnt. A teacher
    may spare later work: `known` has probabilities for part of the corpus, and `features` gives its head's input for a
    named set of rows. `held_out` has each seed's probabilities from a fit that never saw it, or NaN. `findings` go into
    `metrics.json`.
    """

    role: Role
    model: Model
    stages: Stages
    seed_labels: np.ndarray
    pool: Pool | None = None
    known: Known | None = None
    features: Callable[[Shards, str], Encoded | None] = lambda rows, name: None
    held_out: np.ndarray | None = None
    findings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """What the first teacher makes goes to `shared`, for other trials and methods to reuse; the rest to `own`.

    No model learns from the seeds that are `held_out`.
    """

    blueprint: Blueprint
    inputs: Inputs
    shared: Stages
    own: Stages
    held_out: tuple[int, ...] = ()

    @property
    def settings(self) -> Settings:
        return self.blueprint.settings

    @property
    def hardware(self) -> Hardware:
        return Hardware.of(self.settings)

    @cached_property
    def card(self) -> Card:
        return self.blueprint.card(self.inputs.labels, self.inputs.signatures, self.inputs.definitions)

    @cached_property
    def learnt_seeds(self) -> np.ndarray:
        sentences = np.unique(np.array(self.inputs.seeds.column("text"), object), return_inverse=True)[1]
        return without_fold(
            np.arange(len(sentences)), np.array(self.held_out, int), sentences, self.inputs.known.vouched
        )

    def untrained(self) -> Model:
        return self.blueprint.untrained(self.shared, self.card)

    def sample(self) -> tuple[Shards, np.ndarray]:
        assert self.inputs.corpus
        return labelling.sample(self.shared, self.inputs.corpus, self.settings.corpus)

    def on_sample(self, trained: Trained) -> tuple[Shards, np.ndarray, np.ndarray]:
        """Rows of the sample, their places in it, and their probabilities. A model that must encode them gets fewer."""
        sample = self.sample()[0]
        rows = np.arange(len(sample))
        if len(sample) > _CHECKED_ROWS and not trained.features(sample, "sample"):
            rows = rows[draw_dev(sample.column("text"), _CHECKED_ROWS, 0)]
            sample = labelling.chosen(self.shared, "Choose rows to check on", sample, rows, self.settings.corpus)
        return sample, rows, self.probabilities(trained, sample, "sample")

    def fine_tune(
        self,
        role: Role,
        title: str,
        start: Model,
        training: PaperTraining | StudentTraining,
        seed_labels: np.ndarray,
        pool: PoolPhase | None = None,
        until: float = 1.0,
    ) -> Trained:
        inputs, settings, stages = self.inputs, self.settings, self.shared if role == "teacher" else self.own
        table = pa.concat_tables(inputs.seeds.take(self.learnt_seeds, TYPED_PAIR))
        targets = Targets.of_seeds(seed_labels, inputs.known[self.learnt_seeds].possible(inputs.labels.negative))
        assert training.seed_epochs
        seeds = SeedPhase(table, targets, training.seed_epochs, [inputs.seeds.key, self.held_out])
        dev = inputs.held_out["dev"] if isinstance(training, PaperTraining) and training.best_on_dev else None
        pauses = settings.cluster.checkpoint_seconds, until
        fit = FineTune(
            start, pool, seeds, training, settings.seed, self.hardware, *pauses, dev, settings.teacher.counterexamples
        )
        nature = Work.TRIAL_FIT if self.own.folder != self.shared.folder else Work.FIT
        model = fit.run(stages, role, title, nature)
        return Trained(role, model, stages, seed_labels, pool.pool if pool else None)

    def in_int8(self, trained: Trained) -> Trained:
        """As users will run it. Features that were stored in a higher precision then no longer serve."""
        model = in_int8(trained.stages, trained.role, trained.model, self.inputs.corpus, self.settings.precision)
        return replace(trained, model=model, features=(lambda *_: None) if model.ranges else trained.features)

    def probabilities(self, trained: Trained, rows: Shards, name: str) -> np.ndarray:
        title, features = f"Score the {trained.role} on {name}", trained.features(rows, name)
        return labelling.probabilities_of(trained.stages, title, trained.model, rows, self.hardware, features).read()

    def score(self, trained: Trained, name: str, temperature: float = 1.0) -> dict[str, Any]:
        """On the dev or the test set."""
        rows = self.inputs.held_out[name]
        probabilities = at_temperature(self.probabilities(trained, rows, name), temperature)
        return score_probabilities(self.inputs.gold(rows), probabilities, self.inputs.labels)

    def on_held_out(self, trained: Trained) -> tuple[np.ndarray, np.ndarray]:
        """The held-out seeds' labels and probabilities."""
        rows = np.array(self.held_out)
        held_out = labelling.chosen(self.shared, "Hold out seeds", self.inputs.seeds, rows, self.settings.corpus)
        return self.inputs.known.as_given()[rows], self.probabilities(trained, held_out, "held-out seeds")
