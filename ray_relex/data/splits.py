"""Seeded draws of rows: k per class, a development set, cross-validation folds."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ray_relex.data.labels import is_no_relation
from ray_relex.data.schema import Record, pair_key, to_json
from ray_relex.errors import InputError
from ray_relex.storage import digest


def top_relations(relations: Sequence[str], count: int, no_relation: Sequence[str]) -> list[str]:
    """The most frequent relations, ties going by name. "No relation" is never one of them."""
    sizes = Counter(relations)
    names = [name for name in sizes if not is_no_relation(name, no_relation)]
    if count > len(names):
        raise InputError(f"--top {count} asks for more than the {len(names)} relations in the data; lower it")
    return sorted(names, key=lambda name: (-sizes[name], name))[:count]


def draw_dev(texts: Sequence[str], count: int, seed: int) -> np.ndarray:
    """A mask of `count` rows, or a few more: rows with one text, or one key in its place, are never parted."""
    if count >= len(texts):
        raise InputError(f"--dev-rows {count} would take all of the {len(texts)} rows; lower it")
    _, sentence, sizes = np.unique(np.array(texts, dtype=object), return_inverse=True, return_counts=True)
    order = np.random.default_rng([seed, 0]).permutation(len(sizes))
    before = np.cumsum(sizes[order]) - sizes[order]
    return np.isin(sentence, order[before < count])


def unordered_pair(record: Record) -> str:
    return to_json(sorted(pair_key(record)))


def pair_draw(record: Record, seed: int) -> float:
    """A random number from 0 to 1 that is the same for all rows of two entities, whichever is the head."""
    return int(digest([seed, unordered_pair(record)]), 16) / 2**64


def draw_per_class(classes: np.ndarray, count: int, seed: int) -> np.ndarray:
    """A mask of `count` rows of each class, or all rows of a smaller class."""
    return _rank_in_class(classes, np.random.default_rng([seed, 1])) < count


def draw_folds(classes: np.ndarray, texts: Sequence[str], count: int, seed: int) -> list[np.ndarray]:
    """The rows that each fold holds out, spread evenly over the classes.

    Pairs of one sentence are held out together. A fold never holds out the whole of a class.
    """
    _, first, sentence = np.unique(np.array(texts, dtype=object), return_index=True, return_inverse=True)
    rank = _rank_in_class(classes[first], np.random.default_rng([seed, 2]))
    fold = ((rank + classes[first]) % count)[sentence]
    masks = [(fold == index) & np.isin(classes, classes[fold != index]) for index in range(count)]
    return [np.flatnonzero(mask) for mask in masks if mask.any()]


def place_in_run(values: np.ndarray) -> np.ndarray:
    """How many equal values come before each of these sorted ones."""
    return np.asarray(np.arange(len(values)) - np.searchsorted(values, values))


def _rank_in_class(classes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    rank = np.empty(len(classes), dtype=np.int64)
    for name in np.unique(classes):
        members = np.flatnonzero(classes == name)
        rank[members] = random.permutation(len(members))
    return rank
