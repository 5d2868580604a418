"""Which rows teach, which test, and in what order the others are voted on."""

import math
from dataclasses import dataclass

import numpy as np

from ray_relex.config.settings import Crowd
from ray_relex.data.splits import place_in_run

INSTRUCTION, QUIZ, ANNOTATION, RANDOM = "instruction", "quiz", "annotation", "random"


@dataclass(frozen=True)
class Sets:
    """Each row's role, and its rank: rows of one role are shown in rising rank."""

    roles: np.ndarray
    ranks: np.ndarray


def mine(probabilities: np.ndarray, negative: int | None, taken: np.ndarray, settings: Crowd, seed: int) -> Sets:
    """Of each predicted label, the surest rows are instructions and the next the quiz. `taken` rows are neither.

    The random share is drawn from the whole pool, and is the same in every turn. Voting on `taken` rows has begun, so
    they come first.
    """
    size, draw = len(probabilities), np.random.default_rng([seed, 6])
    predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    roles, ranks = np.full(size, ANNOTATION, dtype=object), np.zeros(size)
    drawn = draw.permutation(size)[: round(settings.random_share * size)]
    roles[drawn] = RANDOM
    for label in set(predicted.tolist()):
        rows = np.flatnonzero((predicted == label) & (roles == ANNOTATION) & ~taken)
        rows = rows[np.argsort(-confidence[rows], kind="stable")]
        first, second = (math.ceil(share * len(rows)) for share in (settings.instruction_share, settings.quiz_share))
        roles[rows[:first]], roles[rows[first : first + second]] = INSTRUCTION, QUIZ
    shuffled, rows = draw.random(size), roles == INSTRUCTION
    ranks[rows] = -confidence[rows]
    rows = roles == QUIZ
    ranks[rows] = in_turns(predicted[rows], shuffled[rows])
    ranks[taken] = -1
    rows, drawn = (roles == ANNOTATION) & ~taken, drawn[~taken[drawn]]
    ranks[rows] = _by_doubt(probabilities[rows], negative) if settings.order == "doubt" else _ranks(shuffled[rows])
    # The random rows lie evenly among the others, from the first rank to the last.
    ranks[drawn] = (np.arange(len(drawn)) + 0.5) * max(rows.sum(), 1) / max(len(drawn), 1)
    return Sets(roles, ranks)


def in_turns(groups: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Ranks that take the lowest key of each group, then the second lowest of each, and so on."""
    order = np.lexsort((keys, groups))
    turn = np.empty(len(groups))
    turn[order] = place_in_run(groups[order])
    return np.lexsort((keys, turn)).argsort()


def _by_doubt(probabilities: np.ndarray, negative: int | None) -> np.ndarray:
    """The closest calls first, from each relation in turn, so that a rare one is not left waiting."""
    top = np.sort(probabilities, axis=1)
    relation = np.where(np.arange(probabilities.shape[1]) == negative, -1, probabilities).argmax(axis=1)
    return in_turns(relation, top[:, -1] - top[:, -2])


def _ranks(keys: np.ndarray) -> np.ndarray:
    return keys.argsort().argsort()
