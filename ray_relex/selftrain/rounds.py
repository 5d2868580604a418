"""The three steps of a round of self-training."""

from dataclasses import dataclass, replace

import numpy as np

from ray_relex.model.card import Card
from ray_relex.pipeline import pool
from ray_relex.pipeline.fine_tuning import PoolPhase
from ray_relex.pipeline.labelling import Encoded, label
from ray_relex.pipeline.quota import Quota
from ray_relex.selftrain.job import Job, Trained
from ray_relex.selftrain.teachers.protocol import Teacher

_INT8_PAYS_FROM_ROWS = 5000
_ROWS_THAT_SET_T = 10_000


@dataclass(frozen=True)
class Round:
    """`taught_by` is the first teacher, or the student of the round before."""

    job: Job
    teacher: Teacher
    number: int
    taught_by: Trained

    def label_corpus(self) -> Encoded:
        job, known = self.job, self.taught_by.known
        corpus = job.inputs.corpus
        assert corpus
        unknown = len(corpus) - (len(known.rows) if known else 0)
        labeller = job.in_int8(self.taught_by) if unknown >= _INT8_PAYS_FROM_ROWS else self.taught_by
        quota = None if job.settings.corpus.label_all else self._quota()
        title = self._title("Label the corpus")
        return label(labeller.stages, title, labeller.model, corpus, job.hardware, known, quota)

    def classify(self, labelled: Encoded) -> pool.Pool:
        job, known = self.job, self.taught_by.known
        probabilities = known.probabilities if known else labelled.sample(_ROWS_THAT_SET_T, job.settings.seed)
        title = self._title("Classify the corpus")
        return pool.classify(job.own, title, labelled, card_for(job, self.teacher, probabilities))

    def train_student(self, classified: pool.Pool | None, until: float) -> Trained:
        job, teacher = self.job, self.teacher
        training, most = teacher.student_training(job), job.settings.corpus.max_student_rows
        phase = PoolPhase(classified, job.blueprint.method, most, self._quota()) if classified else None
        title, start = self._title("Train the student"), teacher.student_start(job, self.taught_by)
        return job.fine_tune("student", title, start, training, self.taught_by.seed_labels, phase, until)

    def _quota(self) -> Quota | None:
        settings, inputs = self.job.settings, self.job.inputs
        rows = len(inputs.corpus) if inputs.corpus else 0
        return Quota.of(rows, self.teacher.student_training(self.job), settings.corpus, inputs.labels, settings.seed)

    def _title(self, text: str) -> str:
        return text + f", round {self.number}" * (self.job.settings.rounds > 1)


def card_for(job: Job, teacher: Teacher, probabilities: np.ndarray) -> Card:
    """The job's card with its own T and N."""
    size = job.settings.max_candidates or job.card.max_candidates
    return replace(job.card, threshold=teacher.threshold(job.settings, probabilities), max_candidates=size)
