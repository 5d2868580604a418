"""How much of a pool has a relation, and how much of it to give one.

There are two witnesses. Seeds that are a fair sample fall evenly over the related part of the pool, so their ranks
measure it. Typed or clear seeds outrank nearly all of it, and measure nothing. The pool's entities need no seeds:
a sentence's relations grow with its entities, while its pairs grow with their square. A pool of one pair a sentence
hides the other entities, so there they say nothing.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

_RELATIONS_PER_ENTITY = 0.5
_MOST_RELATED = 0.85
UNKNOWN_SHARE = 0.5
_CLEAR_SEEDS = 0.5
_HARD_SEEDS = 0.2
_SMOOTHING = 0.3
_PULL = 0.5
_REACH = (0.5, 0.8)
_LEAD = (1.2, 2.0)
_GAP = (0.1, 0.3)
_LENGTH = (0.25, 0.35)


@dataclass(frozen=True)
class Shares:
    """The shares of the pool that have a relation and that get one. `fairness`, from 0 to 1, is the seeds' say."""

    related: float
    kept: float
    fairness: float


@dataclass(frozen=True)
class Ranking:
    """How far the best relation is ahead of no relation, in the `pool` and for the `seeds` that have a relation.

    `right` marks the seeds whose best relation is their own, and `weights` keep one class from speaking for all.
    """

    pool: np.ndarray
    seeds: np.ndarray
    right: np.ndarray
    weights: np.ndarray

    def shares(self, expected: float | None, likeness: float, known: float | None) -> Shares:
        """`expected` is the related share by the entities, and `likeness` that of the seeds' lengths to the pool's."""
        ranks = ranks_in(self.pool, self.seeds)
        lead = (self._mean(self.seeds, 0, _HARD_SEEDS) - np.median(self.pool)) / (self.pool.std() + 1e-9)
        has_hard = float(np.interp(lead, _LEAD, (1, 0)))
        if share := known or expected:
            has_hard = min(has_hard, float(np.interp(self._mean(ranks, 1 - _HARD_SEEDS, 1) / share, _REACH, (0, 1))))
        fairness = likeness * max(has_hard, self._stand_apart())
        # The worst ranks are of seeds that the model misses, so are left out.
        by_seeds = min(1.0, 2 * self._mean(ranks, 0, _CLEAR_SEEDS) / _CLEAR_SEEDS)
        say = fairness * (1 - _PULL) if expected and by_seeds > expected else fairness
        related = known or _between(expected or UNKNOWN_SHARE, by_seeds, say)
        return Shares(related, _between(related, self._best_kept(ranks, related), fairness), fairness)

    def _mean(self, values: np.ndarray, low: float, high: float) -> float:
        """The weighted mean of the seeds' values between two quantiles."""
        order = np.argsort(values)
        edges = np.pad(self.weights[order].cumsum() / self.weights.sum(), (1, 0))
        return float(np.average(values[order], weights=np.diff(edges.clip(low, high))))

    def _stand_apart(self) -> float:
        """1 if a gap parts the rows that score like the seeds from the bulk: then there are no hard ones to miss."""
        bulk = np.median(self.pool)
        scaled = (self.pool - bulk) / max(self._mean(self.seeds, 0.25, 0.75) - bulk, 1e-9)
        between, above = np.histogram(scaled, [0.4, 0.7, np.inf])[0]
        return float(np.interp((between + 1) / (above + 1), _GAP, (1, 0)))

    def _best_kept(self, ranks: np.ndarray, related: float) -> float:
        """The share to give a relation for the best F1, with recall read off the seeds' ranks."""
        kept = ndtr(np.linspace(-3, 2.3, 107))
        found = ndtr((ndtri(kept)[:, None] - ndtri(ranks)) / _SMOOTHING) * self.right
        recall = np.average(found, axis=1, weights=self.weights)
        return float(kept[(np.minimum(recall * related, kept) / (related + kept)).argmax()])


def ranks_in(pool: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the share of the pool that is above it. Ties count half."""
    ordered = np.sort(pool)
    below = (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) / 2
    return (len(pool) - below + 0.5) / (len(pool) + 1)


def expected_share(entities_per_pair: float) -> float | None:
    """The related share if each entity takes part in one relation. None if nearly every sentence has a lone pair."""
    share = _RELATIONS_PER_ENTITY * entities_per_pair
    return share if share < _MOST_RELATED else None


def judged_share(found: float, entities_per_pair: float) -> float:
    """A judge also finds what a sentence only implies, so the entities may lower its share. They never raise it."""
    return min(found, _between(found, expected_share(entities_per_pair) or found, 0.5))


def length_likeness(pool: np.ndarray, seeds: np.ndarray) -> float:
    """From 1 down to 0, as the seeds' texts are shorter than the pool's. Examples that people make up or pick are."""
    return float(np.interp(1 - ranks_in(pool, seeds).mean(), _LENGTH, (0, 1)))


def _between(start: float, end: float, weight: float) -> float:
    return float(start ** (1 - weight) * end**weight)
