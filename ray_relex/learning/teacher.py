"""Fitting the closed-form teacher into a network, with the checks that need no dev set.

Once seeds have labelled the pool, leaving one out no longer hides it. So each fold repeats all of the
self-training without its seeds.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from ray_relex.data.schema import PAIR
from ray_relex.learning.bags import UNDECIDED, Seeds, pick_sentences
from ray_relex.learning.calibration import fit_sharpness
from ray_relex.learning.cues import Words
from ray_relex.learning.evidence import Evidence
from ray_relex.learning.frozen import Lesson, Study
from ray_relex.learning.metrics import estimate_f1
from ray_relex.learning.ridge import principal_directions
from ray_relex.model.heads import SpanHead
from ray_relex.model.network import Network
from ray_relex.settings import Settings

_FOLDS = 5
_HARMFUL_CHANCE = 0.1
_UNVOUCHED_TRUST = 0.03


@dataclass(frozen=True)
class Material:
    """`table` and `pooled` have the seeds, and then the pool. See `Study` for the rest."""

    table: pa.Table
    pooled: np.ndarray
    seeds: Seeds
    between: np.ndarray
    share: float | None


@dataclass(frozen=True)
class Taught:
    """The pool's probabilities, the label that each seed was learnt with, and what was found along the way."""

    probabilities: np.ndarray
    labels: np.ndarray
    found: dict[str, Any]


@torch.no_grad()
def fit_teacher(network: Network, material: Material, settings: Settings) -> Taught:
    """Set the network's head."""
    head, labels = network.head, network.card.labels
    assert isinstance(head, SpanHead)
    pooled, tokenised = torch.from_numpy(material.pooled), network.tokenizer(material.table)
    head.standardise_on(pooled)
    features = head.features(pooled)
    basis = principal_directions(features, min(max(600, 20 * len(labels)), 2000))
    study = Study(
        labels=labels,
        gold=torch.from_numpy(material.seeds.as_given()),
        features=features @ basis,
        words=Words.count(tokenised, network.tokenizer.tokenizer),
        signatures=torch.from_numpy(tokenised.signatures),
        signature_count=len(head.cues.types),
        between=torch.from_numpy(material.between).float(),
        trust=torch.where(torch.from_numpy(material.seeds.vouched), 1.0, _UNVOUCHED_TRUST),
        typical=torch.from_numpy(material.seeds.typical),
        twins=_twins(material.table, len(material.seeds.bags)),
        share=material.share,
    )
    if settings.distant.training == "at_least_one" and (material.seeds.bags >= 0).any():
        study = replace(study, gold=torch.from_numpy(pick_sentences(study, material.seeds, settings.seed)))
    given = study.gold.numpy()
    seeds = np.flatnonzero(given != UNDECIDED)
    folds = material.seeds.folds(material.table["text"][: len(given)].to_pylist(), _FOLDS, settings.seed, labels)
    steps = settings.teacher.steps if len(study.pool) else 0
    found: dict[str, Any] = {"estimate": None, "self_training": None}
    if folds:
        gold = given[np.concatenate(folds)]
        held_out = {count: _held_out_logits(study, seeds, folds, count) for count in {0, steps}}
        if steps:
            evidence = Evidence.weigh(gold, held_out[0].argmax(1), held_out[steps].argmax(1), labels)
            steps = 0 if evidence.chance < _HARMFUL_CHANCE else steps
            found["self_training"] = {"kept": bool(steps), "wins": evidence.wins, "losses": evidence.losses}
    lesson, sharpness = study.teach(torch.from_numpy(seeds), steps), 1.0
    shares = _class_shares(study, lesson)
    if folds:
        sharpness = fit_sharpness(held_out[steps], gold, shares)
        found["estimate"] = estimate_f1(gold, held_out[steps].argmax(1), shares, labels)
    words, word_bias = study.words.by_token(lesson.words)
    for part, values in (
        (head.linear.weight, (basis @ lesson.ridge.weight).T),
        (head.linear.bias, lesson.ridge.bias + lesson.bias),
        (head.cues.words, words),
        (head.cues.word_bias, word_bias),
        (head.cues.types, lesson.types),
    ):
        part.copy_(sharpness * values)
    found |= {"no_relation_share": lesson.share, "say_of_words": lesson.say_of_words, "shares": shares.tolist()}
    return Taught((sharpness * lesson.logits[study.pool]).softmax(1).numpy(), given, found)


def _twins(table: pa.Table, seeds: int) -> torch.Tensor:
    pairs = list(zip(*(table[name].to_pylist() for name in PAIR), strict=True))
    in_pool = {pair: row for row, pair in enumerate(pairs[seeds:], seeds)}
    return torch.tensor([in_pool.pop(pair, -1) for pair in pairs[:seeds]])


def _held_out_logits(study: Study, seeds: np.ndarray, folds: list[np.ndarray], steps: int) -> np.ndarray:
    return np.concatenate([study.teach(torch.from_numpy(np.setdiff1d(seeds, f)), steps).logits[f] for f in folds])


def _class_shares(study: Study, lesson: Lesson) -> np.ndarray:
    """How common each class is in the pool or, without one, among the seeds."""
    labels = lesson.logits[study.pool].argmax(1) if len(study.pool) else study.gold[study.gold != UNDECIDED]
    counts = np.bincount(labels.numpy(), minlength=len(study.labels)) + 0.5
    if lesson.share is None:
        return np.asarray(counts / counts.sum())
    counts[study.negative] = 0
    shares = (1 - lesson.share) * counts / counts.sum()
    shares[study.negative] = lesson.share
    return np.asarray(shares)
