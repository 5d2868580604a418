"""Which rows each training step takes. Every worker derives the same plan from the seed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from ray_relex.learning.methods import Targets
from ray_relex.model.tokens import Tokenised


@dataclass(frozen=True)
class Phase:
    name: str
    tokenised: Tokenised
    targets: Targets
    epochs: int
    max_steps: int | None = None

    def steps_an_epoch(self, batch_size: int) -> int:
        return math.ceil(len(self.tokenised) / batch_size)

    def steps(self, batch_size: int) -> int:
        steps = self.epochs * self.steps_an_epoch(batch_size)
        return min(steps, self.max_steps or steps)


@dataclass(frozen=True)
class Step:
    """`progress` is the share of its phase that comes before this step."""

    phase: Phase
    rows: np.ndarray
    progress: float
    ends_epoch: bool
    ends_phase: bool


def plan(phases: Sequence[Phase], batch_size: int, seed: int) -> Iterator[Step]:
    for number, phase in enumerate(phases):
        steps = phase.steps(batch_size)
        batches = _shuffled(phase.tokenised, batch_size, np.random.default_rng([seed, number]))
        for done, rows in enumerate(islice(batches, steps), 1):
            ends_epoch = done == steps or done % phase.steps_an_epoch(batch_size) == 0
            yield Step(phase, rows, (done - 1) / steps, ends_epoch, done == steps)


def _shuffled(tokenised: Tokenised, batch_size: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Sequences are shuffled rather than pairs, so that a sentence's pairs share their encoder pass."""
    for _ in count():
        order = random.permutation(len(tokenised.sequences))[tokenised.sequence].argsort(kind="stable")
        yield from (order[start : start + batch_size] for start in range(0, len(order), batch_size))
