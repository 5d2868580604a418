"""Whether a student has earned its teacher's place."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from ray_relex.data.labels import Labels
from ray_relex.learning.metrics import estimate_f1, score

LEAST_AGREEMENT = 0.8


def agreement(taught: np.ndarray, predicted: np.ndarray, labels: Labels) -> float:
    """The share of a teacher's surest finds that get the same label, as the mean over its relations.

    They are the surer half of each relation's rows, by the `taught` probabilities.
    """
    best, confidence, shares = taught.argmax(1), taught.max(1), []
    for relation in set(best.tolist()) - {labels.negative}:
        surest = (best == relation) & (confidence >= np.median(confidence[best == relation]))
        shares.append((predicted[surest] == relation).mean())
    return float(np.mean(shares or [0]))


@dataclass(frozen=True)
class Evidence:
    """Both models on labelled rows that neither learnt from.

    `wins` counts the rows that only the student gets right, and `losses` those that only the teacher does.
    """

    rows: int
    teacher_f1: float
    student_f1: float
    wins: int
    losses: int

    @classmethod
    def weigh(
        cls,
        gold: np.ndarray,
        teacher: np.ndarray,
        student: np.ndarray,
        labels: Labels,
        shares: np.ndarray | None = None,
    ) -> Evidence:
        """With `shares`, F1 is that of a corpus with those classes' shares, which seeds are far from having."""

        def f1(predicted: np.ndarray) -> float:
            estimate = None if shares is None else estimate_f1(gold, predicted, shares, labels)
            return float((estimate or score(gold, predicted, labels))["micro_f1"])

        return cls(
            rows=len(gold),
            teacher_f1=f1(teacher),
            student_f1=f1(student),
            wins=int(((student == gold) & (teacher != gold)).sum()),
            losses=int(((teacher == gold) & (student != gold)).sum()),
        )

    @property
    def chance(self) -> float:
        """That the student is no worse: P(q > 1/2) for its share q of such rows, from a uniform prior."""
        return float(betainc(self.losses + 1, self.wins + 1, 0.5))

    @property
    def favours_student(self) -> bool:
        """By F1 alone. Most rows have no relation, so counting rows favours whichever model finds less."""
        return self.student_f1 >= self.teacher_f1

    def __str__(self) -> str:
        """With no figure for F1: on seeds it compares the two models, but does not say how good either is."""
        f1 = ("the same as", "above", "below")[int(np.sign(self.student_f1 - self.teacher_f1))]
        return (
            f"the student's micro-F1 is {f1} the teacher's and, of the rows that only one gets right, the student has "
            f"{self.wins} and the teacher {self.losses}"
        )
