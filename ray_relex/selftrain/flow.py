"""Self-training as stages: a teacher, the corpus labelled and classified, a student."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ray_relex.config.settings import PAPER_THRESHOLD, Settings, Training
from ray_relex.data.schema import PAIR, TYPED_PAIR
from ray_relex.data.shards import Shards
from ray_relex.distributed.engine import Advance, Summary
from ray_relex.learning.bags import UNDECIDED
from ray_relex.learning.calibration import at_temperature
from ray_relex.learning.methods import Targets, threshold_from_pool
from ray_relex.learning.metrics import score_probabilities
from ray_relex.learning.no_relation import entities_between
from ray_relex.learning.teacher import TeacherInputs, fit_teacher
from ray_relex.model.card import Card
from ray_relex.model.network import Network
from ray_relex.pipeline import steps
from ray_relex.pipeline.fine_tuning import FineTune
from ray_relex.pipeline.pool import Pool
from ray_relex.pipeline.shard_work import Known, read_arrays
from ray_relex.pipeline.stages import Stage, Stages
from ray_relex.pipeline.steps import MODEL, Model
from ray_relex.selftrain.blueprint import Blueprint
from ray_relex.selftrain.inputs import Inputs
from ray_relex.storage import Location

_SAMPLE_PROBABILITIES = "sample.npy"
_SEED_LABELS = "seeds.npy"
_REHEARSAL_STEPS = 50
_INT8_PAYS_FROM_ROWS = 5000


@dataclass(frozen=True)
class Flow:
    """What the first teacher makes goes to `shared`, for other trials and methods to reuse; the rest to `own`.

    No model learns from the seeds that are `held_out`. With `sample_only`, the teacher's sample stands in for
    the corpus, and students take few steps. `prefix` starts each stage's title.
    """

    blueprint: Blueprint
    inputs: Inputs
    shared: Stages
    own: Stages
    held_out: tuple[int, ...] = ()
    sample_only: bool = False
    prefix: str = ""

    @property
    def settings(self) -> Settings:
        return self.blueprint.settings

    @cached_property
    def teacher(self) -> Stage:
        if self.blueprint.method.head == "spans":
            return self._frozen_teacher()
        return self._fine_tune(self.shared, "teacher", "Train the teacher", self._untrained, self.settings.paper)

    def rounds(self, until: float = 1.0) -> list[tuple[Stage, Stage]]:
        """Each round's classified corpus and student. With `until`, the last student pauses at that share."""
        rounds, teacher = [], self.teacher
        count = self.settings.rounds if self.blueprint.method.has_student and self.inputs.corpus else 0
        for number in range(1, count + 1):
            suffix = f", round {number}" if count > 1 else ""
            classified = self._classify(teacher, suffix)
            teacher = self._student(teacher, classified, suffix, until if number == count else 1.0)
            rounds.append((classified, teacher))
        return rounds

    def last_model(self, until: float = 1.0) -> Stage:
        rounds = self.rounds(until)
        return rounds[-1][1] if rounds else self.teacher

    def probabilities(self, stage: Stage, rows: Shards, name: str, as_delivered: bool = False) -> np.ndarray:
        title = f"{self.prefix}Score the {self._role(stage)} on {name}"
        model = self.as_delivered(stage) if as_delivered else Model.of(stage)
        is_frozen = stage == self.teacher and self.blueprint.method.head == "spans" and not model.ranges
        # Every closed-form teacher reads the same features. Those of a large set would take too much room.
        features = self._features(rows, name).folder if is_frozen and len(rows) <= self.settings.corpus.sample else None
        scored = steps.encode(self._of(stage), "predictions", title, model, rows, self.settings, features=features)
        return read_arrays(scored.folder, rows)

    def score(self, model: Stage, name: str, temperature: float = 1.0, as_delivered: bool = False) -> dict[str, Any]:
        """On the dev or the test set."""
        rows = self.inputs.held_out[name]
        probabilities = at_temperature(self.probabilities(model, rows, name, as_delivered), temperature)
        return score_probabilities(self.inputs.gold(rows), probabilities, self.inputs.labels)

    def as_delivered(self, stage: Stage) -> Model:
        return steps.in_int8(self._of(stage), self._role(stage), Model.of(stage), self.inputs.corpus, self.settings)

    def on_held_out(self, model: Stage) -> tuple[np.ndarray, np.ndarray]:
        """The held-out seeds' labels and probabilities."""
        seeds, rows = self.inputs.seeds, list(self.held_out)
        return self.inputs.known.as_given()[rows], self.probabilities(model, seeds, "held-out seeds")[rows]

    def card(self, probabilities: np.ndarray | None = None) -> Card:
        """With this run's T and N. The closed-form teacher's T is set from its pool's `probabilities`."""
        card = self.blueprint.card(self.inputs.labels, self.inputs.signatures)
        threshold = self.settings.threshold or PAPER_THRESHOLD
        if card.head == "spans":
            if probabilities is None:
                probabilities = (self.teacher.folder / _SAMPLE_PROBABILITIES).read_array()
            if len(probabilities):
                threshold = threshold_from_pool(probabilities, self.settings.threshold)
        return replace(card, threshold=threshold, max_candidates=self.settings.max_candidates or card.max_candidates)

    def _role(self, model: Stage) -> str:
        return "teacher" if model == self.teacher else "student"

    def _of(self, model: Stage) -> Stages:
        return self.shared if model == self.teacher else self.own

    @cached_property
    def _untrained(self) -> Model:
        card = self.blueprint.card(self.inputs.labels, self.inputs.signatures)
        return steps.untrained(self.shared, self.blueprint, card)

    @cached_property
    def _taught(self) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.inputs.seeds)), self.held_out)

    @cached_property
    def _sample(self) -> tuple[Shards, np.ndarray]:
        assert self.inputs.corpus
        return steps.sample(self.shared, self.inputs.corpus, self.settings)

    def _features(self, rows: Shards, name: str) -> Stage:
        """They depend on the pretrained encoder alone, so a run with more seeds or other labels reuses them."""
        title = f"{self.prefix}Encode the {name}" + " set" * (name in self.inputs.held_out)
        encoder = replace(self._untrained, key=[self.blueprint.key, self.settings.precision])
        return steps.encode(self.shared, "features", title, encoder, rows, self.settings)

    def _frozen_teacher(self) -> Stage:
        parts = {"seeds": self.inputs.seeds} | ({"sample": self._sample[0]} if self.inputs.corpus else {})
        pooled = {name: self._features(rows, name) for name, rows in parts.items()}
        settings, inputs = self.settings, self.inputs
        share = inputs.sampled_share if settings.no_relation_share is None else settings.no_relation_share

        def work(folder: Location, advance: Advance) -> Summary:
            tables = list(inputs.seeds.take(self._taught, TYPED_PAIR))
            arrays, between = [read_arrays(pooled["seeds"].folder, inputs.seeds, self._taught)], [np.zeros(0)]
            if corpus := inputs.corpus:
                sample, rows = self._sample
                tables += sample.tables(TYPED_PAIR)
                arrays.append(read_arrays(pooled["sample"].folder, sample))
                between += [entities_between(corpus.read(shard, PAIR), at) for shard, at in corpus.locate(rows)]
            seeds = inputs.known[self._taught]
            given = TeacherInputs(
                pa.concat_tables(tables), np.concatenate(arrays), seeds, np.concatenate(between), share
            )
            network = Network.load(self._untrained.folder)
            taught = fit_teacher(network, given, settings)
            network.save(folder / MODEL)
            (folder / _SAMPLE_PROBABILITIES).write_array(taught.probabilities)
            (folder / _SEED_LABELS).write_array(taught.labels)
            sizes = {"seeds": int((taught.labels != UNDECIDED).sum()), "pool": len(taught.probabilities)}
            return {"metrics": {name: {"rows": size} for name, size in sizes.items()}, "found": taught.found}

        key = [self._untrained.key, [s.key for s in pooled.values()], self.held_out, asdict(settings.teacher), share]
        return self.shared.run("teacher", f"{self.prefix}Fit the teacher", [key, settings.distant.training], work)

    def _classify(self, teacher: Stage, suffix: str) -> Stage:
        corpus = self._sample[0] if self.sample_only else self.inputs.corpus
        assert corpus
        known, unknown = None, len(corpus)
        if self.blueprint.method.head == "spans" and teacher == self.teacher:
            rows = np.arange(len(corpus)) if self.sample_only else self._sample[1]
            known, unknown = Known(rows, teacher.folder / _SAMPLE_PROBABILITIES), unknown - len(rows)
        model = self.as_delivered(teacher) if unknown >= _INT8_PAYS_FROM_ROWS else Model.of(teacher)
        kind, title = "predictions" if self.sample_only else "label", f"{self.prefix}Label the corpus{suffix}"
        labelled = steps.encode(self._of(teacher), kind, title, model, corpus, self.settings, known)
        card = self.card(
            None if known else read_arrays(labelled.folder, corpus, corpus.sample(10_000, self.settings.seed))
        )
        return steps.classify(self.own, f"{self.prefix}Classify the corpus{suffix}", corpus, labelled, card)

    def _student(self, teacher: Stage, classified: Stage, suffix: str, until: float) -> Stage:
        """The paper's student starts from the pretrained encoder; ours is a copy of its teacher."""
        method, settings = self.blueprint.method, self.settings
        pool = Pool.of(classified, method, settings.corpus.max_student_rows)
        start, training = (
            (Model.of(teacher), settings.student) if method.head == "spans" else (self._untrained, settings.paper)
        )
        if self.sample_only:
            training = replace(
                training, max_pool_steps=min(_REHEARSAL_STEPS, training.max_pool_steps or _REHEARSAL_STEPS)
            )
        return self._fine_tune(self.own, "student", f"Train the student{suffix}", start, training, pool, until)

    def _seed_targets(self) -> Targets:
        """The closed-form teacher has decided which distant rows state their facts."""
        seeds = self.inputs.known[self._taught]
        spans = self.blueprint.method.head == "spans"
        labels = (self.teacher.folder / _SEED_LABELS).read_array() if spans else seeds.as_given()
        return Targets.of_seeds(labels, seeds.possible(self.inputs.labels.negative))

    def _fine_tune(
        self,
        stages: Stages,
        kind: str,
        title: str,
        start: Model,
        training: Training,
        pool: Pool | None = None,
        until: float = 1.0,
    ) -> Stage:
        seeds = pa.concat_tables(self.inputs.seeds.take(self._taught, TYPED_PAIR)), self._seed_targets()
        fit = FineTune(start.folder, pool, seeds, training, self.settings, until)
        key = [start.key, self.inputs.seeds.key, self.held_out]
        # A rehearsal or a trial fits again and again; on one machine that needs no new workers.
        small = bool(self.held_out) or self.own.folder != self.shared.folder
        return steps.fine_tune(stages, kind, self.prefix + title, fit, key, small)
