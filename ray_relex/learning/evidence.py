"""Whether a student has earned its teacher's place."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from ray_relex.data.labels import Labels
from ray_relex.learning.metrics import score

NEEDED_CHANCE = 0.8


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
    def weigh(cls, gold: np.ndarray, teacher: np.ndarray, student: np.ndarray, labels: Labels) -> "Evidence":
        return cls(
            rows=len(gold),
            teacher_f1=score(gold, teacher, labels)["micro_f1"],
            student_f1=score(gold, student, labels)["micro_f1"],
            wins=int(((student == gold) & (teacher != gold)).sum()),
            losses=int(((teacher == gold) & (student != gold)).sum()),
        )

    @property
    def chance(self) -> float:
        """That the student is no worse: P(q > 1/2) for its share q of such rows, from a uniform prior."""
        return float(betainc(self.losses + 1, self.wins + 1, 0.5))

    @property
    def favours_student(self) -> bool:
        return self.chance >= NEEDED_CHANCE and self.student_f1 >= self.teacher_f1

    def __str__(self) -> str:
        return (
            f"the student scores {self.student_f1:.1%} micro-F1 and the teacher {self.teacher_f1:.1%}; "
            f"the student alone is right on {self.wins} and the teacher alone on {self.losses}, "
            f"a {self.chance:.0%} chance that it is no worse ({NEEDED_CHANCE:.0%} is needed, and no lower F1)"
        )
