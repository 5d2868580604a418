"""The answers that a judge has given, kept so that no question is paid for twice."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ray_relex.judges.protocol import Question
from ray_relex.storage import Location

_ROW = np.dtype([("question", "V16"), ("answer", np.float32)])


@dataclass
class Answers:
    """A folder for one judge. It holds hashes and numbers, and none of the user's text.

    Each block of answers is a file that appears whole, so several runs may share the folder.
    """

    folder: Location
    _known: dict[bytes, float] = field(default_factory=dict)
    _files: set[str] = field(default_factory=set)

    def of(self, questions: Sequence[Question]) -> np.ndarray:
        """NaN for a question that was never asked."""
        for file in self.folder.children():
            if file.name not in self._files and not file.name.startswith("."):
                self._files.add(file.name)
                self._known.update(file.read_array().tolist())
        return np.array([self._known.get(_hash(question), np.nan) for question in questions], np.float32)

    def add(self, questions: Sequence[Question], answers: np.ndarray) -> None:
        rows = np.array(list(zip(map(_hash, questions), answers, strict=True)), _ROW)
        (self.folder / f"{hashlib.sha256(rows['question'].tobytes()).hexdigest()[:24]}.npy").write_array(rows)


def _hash(question: Question) -> bytes:
    return hashlib.sha256(json.dumps(question).encode()).digest()[:16]
