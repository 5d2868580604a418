"""What the loop asks of a teacher."""

from typing import Protocol

import numpy as np

from ray_relex.config.settings import PaperTraining, Settings, StudentTraining
from ray_relex.pipeline.models import Model
from ray_relex.selftrain.inputs import Inputs
from ray_relex.selftrain.job import Job, Trained
from ray_relex.selftrain.reader import Reader


class Teacher(Protocol):
    def read(self, reader: Reader) -> Inputs:
        """The run's rows. Files that this teacher cannot learn from are refused."""

    def fit(self, job: Job) -> Trained:
        """Learn the job's seeds."""

    def threshold(self, settings: Settings, probabilities: np.ndarray) -> float:
        """Algorithm 1's T, given the probabilities of some of the corpus, which may be none."""

    def student_training(self, job: Job) -> PaperTraining | StudentTraining: ...

    def student_start(self, job: Job, teacher: Trained) -> Model:
        """The model that a student of this `teacher`, who may be an earlier student, starts from."""
