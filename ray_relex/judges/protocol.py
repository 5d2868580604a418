"""What is asked of a judge."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np


class Question(NamedTuple):
    """Whether the sentence says that the statement is true."""

    sentence: str
    statement: str


class Judge(Protocol):
    """It is pickled to the workers that ask it, so it loads or connects only at its first call."""

    @property
    def key(self) -> object:
        """All that its answers depend on, for the cache."""

    def __call__(self, questions: Sequence[Question]) -> np.ndarray:
        """The log-odds of yes for each. An answer does not depend on the other questions."""
