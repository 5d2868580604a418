"""The default teacher: ridge regression on a frozen encoder's features. Its student starts as its copy."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import pyarrow as pa

from ray_relex.config.settings import PAPER_THRESHOLD, Settings, StudentTraining
from ray_relex.data.schema import PAIR, TYPED_PAIR
from ray_relex.data.shards import Shards
from ray_relex.distributed.work import Summary
from ray_relex.learning.bags import UNDECIDED
from ray_relex.learning.judging import Verdicts
from ray_relex.learning.methods import threshold_from_pool
from ray_relex.learning.no_relation import LONE_PAIR, neighbours
from ray_relex.learning.teacher import TeacherInputs, fit_teacher
from ray_relex.model.network import Network
from ray_relex.pipeline.labelling import Encoded, Known, features_of
from ray_relex.pipeline.models import MODEL, Model
from ray_relex.selftrain.inputs import Inputs
from ray_relex.selftrain.job import Job, Trained
from ray_relex.selftrain.reader import Reader
from ray_relex.selftrain.selection import seeds_can_teach_the_encoder
from ray_relex.storage import Location

_SAMPLE_PROBABILITIES = "sample.npy"
_SEED_LABELS = "seeds.npy"
_HELD_OUT = "held-out.npy"
_EPOCHS_ON_MANY, _MOST_SEED_ROWS_SEEN = 4, 64_000


class ClosedFormTeacher:
    def read(self, reader: Reader) -> Inputs:
        return reader.from_seeds()

    def fit(self, job: Job) -> Trained:
        return self.fit_with(job, None)

    def fit_with(self, job: Job, verdicts: Verdicts | None) -> Trained:
        settings, (key, load) = job.settings, teacher_inputs(job, verdicts)
        rows = job.sample()[1] if job.inputs.corpus else np.zeros(0, dtype=int)

        def work(folder: Location) -> Summary:
            network, inputs = load()
            fitted = fit_teacher(network, inputs, settings)
            network.save(folder / MODEL)
            (folder / _SAMPLE_PROBABILITIES).write_array(fitted.probabilities)
            (folder / _SEED_LABELS).write_array(fitted.labels)
            (folder / _HELD_OUT).write_array(fitted.held_out)
            sizes = {"seeds": int((fitted.labels != UNDECIDED).sum()), "pool": len(fitted.probabilities)}
            return {"metrics": {name: {"rows": size} for name, size in sizes.items()}, "found": fitted.found}

        stage = job.shared.compute("teacher", "Fit the teacher", key, work)
        return Trained(
            "teacher",
            Model.of(stage),
            job.shared,
            seed_labels=(stage.folder / _SEED_LABELS).read_array(),
            held_out=(stage.folder / _HELD_OUT).read_array(),
            known=Known(rows, (stage.folder / _SAMPLE_PROBABILITIES).read_array()),
            features=partial(_features_if_small, job),
            findings={"teacher": stage.summary["found"]},
        )

    def threshold(self, settings: Settings, probabilities: np.ndarray) -> float:
        if not len(probabilities):
            return settings.threshold or PAPER_THRESHOLD
        return threshold_from_pool(probabilities, settings.threshold)

    def student_training(self, job: Job) -> StudentTraining:
        training, most = job.settings.student, max(1, _MOST_SEED_ROWS_SEEN // len(job.inputs.seeds))
        epochs = min(_EPOCHS_ON_MANY, most) if seeds_can_teach_the_encoder(job) else 1
        return replace(training, seed_epochs=training.seed_epochs or epochs)

    def student_start(self, job: Job, teacher: Trained) -> Model:
        return teacher.model


def teacher_inputs(job: Job, verdicts: Verdicts | None) -> tuple[object, Callable[[], tuple[Network, TeacherInputs]]]:
    """All that a fit depends on, and a function that loads it wherever the fit runs."""
    settings, inputs, learnt, untrained = job.settings, job.inputs, job.learnt_seeds, job.untrained()
    sample, rows = job.sample() if inputs.corpus else (None, np.zeros(0, dtype=int))
    seeds, pool = _features(job, inputs.seeds, "seeds"), sample and _features(job, sample, "sample")
    share = inputs.sampled_share if settings.no_relation_share is None else settings.no_relation_share

    def load() -> tuple[Network, TeacherInputs]:
        tables, arrays = list(inputs.seeds.take(learnt, TYPED_PAIR)), [seeds.read(learnt)]
        between, entities = np.zeros(0), LONE_PAIR
        if pool and (corpus := inputs.corpus):
            tables += pool.rows.tables(TYPED_PAIR)
            arrays.append(pool.read())
            between, entities = _neighbours(corpus, rows)
        given = pa.concat_tables(tables), np.concatenate(arrays), inputs.known[learnt], between, share, entities
        return Network.load(untrained.folder).eval(), TeacherInputs(*given, inputs.is_sampled[learnt], verdicts)

    key = [untrained.key, seeds.stage.key, pool and pool.stage.key, job.held_out, asdict(settings.teacher), share]
    key += [settings.distant.training, inputs.sampled and inputs.sampled.key]
    return [*key, None if verdicts is None else hashlib.sha256(verdicts.answers.tobytes()).hexdigest()], load


def _neighbours(corpus: Shards, rows: np.ndarray) -> tuple[np.ndarray, float]:
    """The entities between each row's own, and the mean entities a pair. A sample lacks its sentences' other pairs."""
    found = (neighbours(corpus.read(shard, PAIR), at) for shard, at in corpus.locate(rows))
    between, per_pair = zip(*found, strict=True)
    return np.concatenate(between), float(np.concatenate(per_pair).mean())


def _features(job: Job, rows: Shards, name: str) -> Encoded:
    """They depend on the pretrained encoder alone, so a run with more seeds or other labels reuses them."""
    title = f"Encode the {name}" + " set" * (name in job.inputs.held_out)
    return features_of(job.shared, title, replace(job.untrained(), key=job.blueprint.key), rows, job.hardware)


def _features_if_small(job: Job, rows: Shards, name: str) -> Encoded | None:
    """Those of a large set would take too much room."""
    return _features(job, rows, name) if len(rows) <= job.settings.corpus.sample else None
