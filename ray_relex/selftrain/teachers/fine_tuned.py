"""The teacher of Yu et al. 2022: a marker model fine-tuned on the seeds. Each student starts afresh."""

import numpy as np

from ray_relex.config.settings import PAPER_THRESHOLD, PaperTraining, Settings
from ray_relex.errors import InputError
from ray_relex.pipeline.models import Model
from ray_relex.selftrain.inputs import Inputs
from ray_relex.selftrain.job import Job, Trained
from ray_relex.selftrain.reader import Reader


class FineTunedTeacher:
    def read(self, reader: Reader) -> Inputs:
        method = reader.blueprint.settings.method
        if reader.sources.distant:
            raise InputError(f"{method} cannot learn from distant rows; use the method auto or frozen")
        if reader.sources.definitions:
            raise InputError(f"{method} cannot learn from definitions; use the method auto or frozen")
        if reader.blueprint.method.has_student and not reader.sources.unlabeled:
            raise InputError(f"{method} learns from a corpus; pass --unlabeled, or use supervised")
        if reader.blueprint.settings.paper.best_on_dev and not reader.sources.dev:
            raise InputError("paper.best_on_dev keeps the epoch that is best on a dev set; pass --dev, or drop it")
        return reader.from_seeds()

    def fit(self, job: Job) -> Trained:
        labels = job.inputs.known[job.learnt_seeds].as_given()
        return job.fine_tune("teacher", "Train the teacher", job.untrained(), job.settings.paper, labels)

    def threshold(self, settings: Settings, probabilities: np.ndarray) -> float:
        return settings.threshold or PAPER_THRESHOLD

    def student_training(self, job: Job) -> PaperTraining:
        return job.settings.paper

    def student_start(self, job: Job, teacher: Trained) -> Model:
        return job.untrained()
