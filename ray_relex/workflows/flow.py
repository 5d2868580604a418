"""Self-training as stages: a teacher, the corpus labelled and classified, a student."""

import logging
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from ray_relex.data.schema import PAIR, TYPED_PAIR
from ray_relex.data.shards import Shards, write_shards
from ray_relex.distributed.engine import Advance, Summary
from ray_relex.learning.bags import UNDECIDED
from ray_relex.learning.calibration import sharpened
from ray_relex.learning.methods import Targets, threshold_from_pool
from ray_relex.learning.metrics import score_probabilities
from ray_relex.learning.no_relation import entities_between
from ray_relex.learning.teacher import Material, fit_teacher
from ray_relex.model.candidates import GROUPS
from ray_relex.model.card import Card
from ray_relex.model.network import Network
from ray_relex.settings import PAPER_THRESHOLD, Settings, Training
from ray_relex.storage import Location
from ray_relex.workflows.blueprint import Blueprint
from ray_relex.workflows.fitting import FineTune, Pool
from ray_relex.workflows.inputs import Inputs
from ray_relex.workflows.shard_work import EXAMPLES, Classify, Encode, Known, read_arrays
from ray_relex.workflows.stages import Stage, Stages

log = logging.getLogger(__name__)

MODEL = "model"
_SAMPLE_PROBABILITIES = "sample.npy"
_SEED_LABELS = "seeds.npy"


@dataclass(frozen=True)
class Flow:
    """What the first teacher makes goes to `shared`, for other trials and methods to reuse; the rest to `own`.

    No model learns from the seeds that are `held_out`. With `sample_only`, the teacher's sample stands in for
    the corpus. `prefix` starts each stage's title.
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

    def probabilities(self, model: Stage, rows: Shards, name: str) -> np.ndarray:
        title = f"Score the {'teacher' if model == self.teacher else 'student'} on {name}"
        return read_arrays(self._encode(model, rows, title).folder, rows)

    def score(self, model: Stage, name: str, sharpness: float = 1.0) -> dict[str, Any]:
        """On the dev or the test set."""
        rows = self.inputs.held_out[name]
        probabilities = sharpened(self.probabilities(model, rows, name), sharpness)
        return score_probabilities(self.inputs.gold(rows), probabilities, self.inputs.labels)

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

    @cached_property
    def _untrained(self) -> Stage:
        """The pretrained encoder with a new head. Workers load it from here, so they need no model hub."""
        card = self.blueprint.card(self.inputs.labels, self.inputs.signatures)

        def work(folder: Location, advance: Advance) -> Summary:
            torch.manual_seed(self.settings.seed)
            Network.pretrained(card, self.blueprint.pretrained.tokenizer).save(folder / MODEL)
            return {}

        key = [self.blueprint.key, asdict(card), self.settings.seed, self.settings.precision]
        return self.shared.run("encoder", "Load the encoder", key, work)

    @cached_property
    def _taught(self) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.inputs.seeds)), self.held_out)

    @cached_property
    def _sample(self) -> tuple[Shards, np.ndarray]:
        """The bounded part of the corpus that the closed-form teacher learns from, and its row numbers."""
        corpus, settings = self.inputs.corpus, self.settings
        assert corpus
        rows = corpus.sample(settings.corpus.sample, seed=0)  # One sample for all seeds, so it is encoded once.
        if len(rows) == len(corpus):
            return corpus, rows

        def work(folder: Location, advance: Advance) -> Summary:
            return write_shards(corpus.take(rows, TYPED_PAIR), folder, settings.corpus.block_rows)

        stage = self.shared.run("sample", "Sample the corpus", [corpus.key, len(rows)], work)
        return Shards(stage.folder, stage.key, stage.summary), rows

    def _frozen_teacher(self) -> Stage:
        parts = {"seeds": self.inputs.seeds} | ({"sample": self._sample[0]} if self.inputs.corpus else {})
        pooled = {
            name: self._encode(self._untrained, rows, f"Encode the {name}", pooled=True) for name, rows in parts.items()
        }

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
            material = Material(pa.concat_tables(tables), np.concatenate(arrays), seeds, np.concatenate(between), share)
            network = Network.load(self._untrained.folder / MODEL)
            taught = fit_teacher(network, material, settings)
            network.save(folder / MODEL)
            (folder / _SAMPLE_PROBABILITIES).write_array(taught.probabilities)
            (folder / _SEED_LABELS).write_array(taught.labels)
            sizes = {"seeds": int((taught.labels != UNDECIDED).sum()), "pool": len(taught.probabilities)}
            return {"metrics": {name: {"rows": size} for name, size in sizes.items()}, "found": taught.found}

        key = [self._untrained.key, [s.key for s in pooled.values()], self.held_out, asdict(settings.teacher), share]
        return self.shared.run("teacher", f"{self.prefix}Fit the teacher", [key, settings.distant.training], work)

    def _encode(
        self,
        model: Stage,
        rows: Shards,
        title: str,
        pooled: bool = False,
        known: Known | None = None,
        small: bool = True,
    ) -> Stage:
        stages = self.shared if self.shared.folder.contains(model.folder) else self.own

        def work(folder: Location, advance: Advance) -> Summary:
            settings = self.settings
            encode = Encode(model.folder / MODEL, rows, folder, settings.cluster.gpu, settings.precision, pooled, known)
            done = stages.map(encode, rows.sizes, encode.pending(), advance, small)
            encoded, processes = sum(shard["encoded"] for shard in done), {shard["process"] for shard in done}
            return {"metrics": {"rows": len(rows), "encoded": encoded, "actors": len(processes)}}

        kind = "features" if pooled else "predictions" if small else "label"
        # Features depend on the encoder alone, so a run with more seeds or other labels reuses the corpus's.
        source = [self.blueprint.key, self.settings.precision] if pooled else model.key
        return stages.run(kind, self.prefix + title, [source, rows.key, bool(known)], work)

    def _classify(self, teacher: Stage, suffix: str) -> Stage:
        corpus = self._sample[0] if self.sample_only else self.inputs.corpus
        assert corpus
        known = None
        if self.blueprint.method.head == "spans" and teacher == self.teacher:
            rows = np.arange(len(corpus)) if self.sample_only else self._sample[1]
            known = Known(rows, teacher.folder / _SAMPLE_PROBABILITIES)
        labelled = self._encode(teacher, corpus, f"Label the corpus{suffix}", known=known, small=self.sample_only)
        card = self.card(
            None if known else read_arrays(labelled.folder, corpus, corpus.sample(10_000, self.settings.seed))
        )

        def work(folder: Location, advance: Advance) -> Summary:
            classify = Classify(corpus, labelled.folder, card, folder / "corpus")
            # A search or a rehearsal classifies again and again; on one machine that needs no new actors.
            small = self.sample_only or self.own.folder != self.shared.folder
            shards = self.own.map(classify, corpus.sizes, range(len(corpus.sizes)), advance, small)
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

        key = [labelled.key, card.threshold, card.max_candidates]
        stage = self.own.run("classify", f"{self.prefix}Classify the corpus{suffix}", key, work)
        if not stage.summary["metrics"]["groups"]["confident"]:
            log.warning(f"No row of the corpus is confident at T = {card.threshold}; lower T, or use the method auto")
        return stage

    def _student(self, teacher: Stage, classified: Stage, suffix: str, until: float) -> Stage:
        """The paper's student starts from the pretrained encoder; ours is a copy of its teacher."""
        chosen, method = classified.summary["metrics"], self.blueprint.method
        pool = Pool(
            classified.folder / "corpus",
            classified.summary["sizes"],
            method,
            chosen["threshold"],
            chosen["max_candidates"],
            self.settings.corpus.max_student_rows,
        )
        start, training = (
            (teacher, self.settings.student) if method.head == "spans" else (self._untrained, self.settings.paper)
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
        start: Stage,
        training: Training,
        pool: Pool | None = None,
        until: float = 1.0,
    ) -> Stage:
        seeds, settings = self.inputs.seeds, self.settings
        if pool is None:
            training = replace(training, pool_epochs=1, max_pool_steps=None)  # Unused, so kept out of the key.
        pool_key = pool and [pool.folder.parent.name, asdict(pool.method), pool.max_rows]
        key = [start.key, seeds.key, self.held_out, asdict(training), pool_key]
        # A paused fit leaves its checkpoint where the whole fit will look for it.
        checkpoint = stages.place(kind, [key, 1.0]) / "checkpoint.pt"

        def work(folder: Location, advance: Advance) -> Summary:
            fit = FineTune(
                start=start.folder / MODEL,
                pool=pool,
                seeds=pa.concat_tables(seeds.take(self._taught, TYPED_PAIR)),
                targets=self._seed_targets(),
                training=training,
                seed=settings.seed,
                gpu=settings.cluster.gpu,
                precision=settings.precision,
                checkpoint=checkpoint,
                out=folder / MODEL,
                until=until,
            )
            summary = stages.engine.fit(fit, folder / "ray", advance)
            if until == 1:
                checkpoint.delete()
            return summary

        return stages.run(kind, self.prefix + title, [key, until], work)
