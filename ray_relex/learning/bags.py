"""Learning from a fact table as MultiR does (Hoffmann et al. 2011): some sentence of a pair states each fact.

The rows of one entity pair are a bag. Which of them state its facts is found by turns with the model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from ray_relex.data.labels import Labels
from ray_relex.data.splits import draw_folds
from ray_relex.learning.frozen import Dataset

UNDECIDED = -1
_TURNS = 3
_FOLDS = 4


@dataclass(frozen=True)
class Seeds:
    """What is known of each labelled row.

    `candidates` [rows, classes] marks its label, the set that holds it, or its pair's facts. `bags` [rows] numbers
    the entity pairs of distant rows, and is -1 for the others. `vouched` marks the rows whose label is to be believed,
    and `typical` those that are a fair sample of their class, as rows that were picked for being hard are not.
    """

    candidates: np.ndarray
    bags: np.ndarray
    vouched: np.ndarray
    typical: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Seeds:
        return Seeds(self.candidates[rows], self.bags[rows], self.vouched[rows], self.typical[rows])

    def as_given(self) -> np.ndarray:
        """Each row's label. The rows of a bag take its facts in turn, and any other set stays undecided."""
        sizes = self.candidates.sum(axis=1)
        wanted = np.arange(len(sizes)) % sizes
        labels = (self.candidates.cumsum(axis=1) > wanted[:, None]).argmax(axis=1)
        return np.where((sizes == 1) | (self.bags >= 0), labels, UNDECIDED)

    def folds(self, texts: Sequence[str], count: int, seed: int, labels: Labels) -> list[np.ndarray]:
        """Folds of the rows that are vouched for. Without one of no relation, they could show recall alone."""
        rows = np.flatnonzero(self.vouched)
        classes = self.candidates[rows].argmax(axis=1)
        if not len(rows) or (labels.negative is not None and labels.negative not in classes):
            return []
        return [rows[fold] for fold in draw_folds(classes, [texts[row] for row in rows.tolist()], count, seed)]

    def possible(self, negative: int | None) -> np.ndarray:
        """The labels that each row may have: a sentence need not state its pair's facts."""
        return self.candidates | ((self.bags >= 0)[:, None] & (np.arange(self.candidates.shape[1]) == negative))


def without_fold(rows: np.ndarray, fold: np.ndarray, sentences: np.ndarray, vouched: np.ndarray) -> np.ndarray:
    """Rows that nobody vouches for go with their sentence, since one may be a held-out seed turned round."""
    return np.asarray(rows[~np.isin(rows, fold) & (vouched[rows] | ~np.isin(sentences[rows], sentences[fold]))])


def pick_sentences(dataset: Dataset, seeds: Seeds, seed: int) -> np.ndarray:
    """Each seed's label, or `UNDECIDED`. A bag is judged by a model that never saw it, nor so learnt its names."""
    labels, in_bag = seeds.as_given(), seeds.bags >= 0
    folds = np.where(
        in_bag, np.random.default_rng([seed, 5]).permutation(seeds.bags.max() + 1)[seeds.bags] % _FOLDS, -1
    )
    for _ in range(_TURNS):
        logits = np.zeros(seeds.candidates.shape, np.float32)
        for fold in range(_FOLDS):
            if len(others := np.flatnonzero((folds != fold) & (labels != UNDECIDED))):
                fitted = replace(dataset, gold=torch.from_numpy(labels)).fit(torch.from_numpy(others), 0)
                logits[folds == fold] = fitted.logits[: len(labels)][folds == fold].numpy()
        labels[in_bag] = at_least_one(logits[in_bag], seeds[in_bag], dataset.labels.negative)
    return labels


def at_least_one(logits: np.ndarray, seeds: Seeds, negative: int | None) -> np.ndarray:
    """Each row takes its likeliest possible label; then each fact takes the row of its bag that loses least by it.

    A row that seems to state none of its pair's facts stays undecided: the model may simply have missed it.
    """
    allowed = np.where(seeds.possible(negative), logits, -np.inf)
    labels = allowed.argmax(axis=1)
    labels[~seeds.candidates[np.arange(len(labels)), labels]] = UNDECIDED
    rows, facts = seeds.candidates.nonzero()
    gain = allowed[rows, facts] - allowed.max(axis=1)[rows]
    stated, taken = set(), set()
    for at in np.lexsort((-allowed[rows, facts], -gain)):
        if (seeds.bags[rows[at]], facts[at]) not in stated and rows[at] not in taken:
            labels[rows[at]] = facts[at]
            stated.add((seeds.bags[rows[at]], facts[at]))
            taken.add(rows[at])
    return np.asarray(labels)
