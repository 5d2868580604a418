"""Fitting the closed-form teacher into a network, with the checks that need no dev set.

Once seeds have labelled the pool, leaving one out no longer hides it. So each fold repeats all of the
self-training without its seeds.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from ray_relex.config.settings import Settings
from ray_relex.data.schema import PAIR
from ray_relex.learning.bags import UNDECIDED, Seeds, pick_sentences
from ray_relex.learning.calibration import fit_temperature
from ray_relex.learning.evidence import Evidence
from ray_relex.learning.frozen import Dataset, RidgeTeacher
from ray_relex.learning.lexical import Words
from ray_relex.learning.metrics import estimate_f1
from ray_relex.learning.ridge import principal_directions
from ray_relex.model.heads import SpanHead
from ray_relex.model.network import Network

_FOLDS = 5
_HARMFUL_CHANCE = 0.1
_UNVOUCHED_TRUST = 0.03


@dataclass(frozen=True)
class TeacherInputs:
    """`table` and `pooled` have the seeds, and then the pool. See `Dataset` for the rest."""

    table: pa.Table
    pooled: np.ndarray
    seeds: Seeds
    between: np.ndarray
    share: float | None


@dataclass(frozen=True)
class TeacherOutputs:
    """The pool's probabilities, the label that each seed was learnt with, and what was found along the way."""

    probabilities: np.ndarray
    labels: np.ndarray
    found: dict[str, Any]


@torch.no_grad()
def fit_teacher(network: Network, inputs: TeacherInputs, settings: Settings) -> TeacherOutputs:
    """Set the network's head."""
    head, labels = network.head, network.card.labels
    assert isinstance(head, SpanHead)
    pooled, tokenised = torch.from_numpy(inputs.pooled), network.tokenizer(inputs.table)
    head.standardise_on(pooled)
    features = head.features(pooled)
    basis = principal_directions(features, min(max(600, 20 * len(labels)), 2000))
    dataset = Dataset(
        labels=labels,
        gold=torch.from_numpy(inputs.seeds.as_given()),
        features=features @ basis,
        words=Words.count(tokenised, network.tokenizer.tokenizer),
        signatures=torch.from_numpy(tokenised.signatures),
        signature_count=len(head.lexical.types),
        between=torch.from_numpy(inputs.between).float(),
        trust=torch.where(torch.from_numpy(inputs.seeds.vouched), 1.0, _UNVOUCHED_TRUST),
        typical=torch.from_numpy(inputs.seeds.typical),
        twins=_twins(inputs.table, len(inputs.seeds.bags)),
        share=inputs.share,
    )
    if settings.distant.training == "at_least_one" and (inputs.seeds.bags >= 0).any():
        dataset = replace(dataset, gold=torch.from_numpy(pick_sentences(dataset, inputs.seeds, settings.seed)))
    given = dataset.gold.numpy()
    seeds = np.flatnonzero(given != UNDECIDED)
    folds = inputs.seeds.folds(inputs.table["text"][: len(given)].to_pylist(), _FOLDS, settings.seed, labels)
    steps = settings.teacher.steps if len(dataset.pool) else 0
    found: dict[str, Any] = {"estimate": None, "self_training": None}
    if folds:
        gold = given[np.concatenate(folds)]
        held_out = {count: _held_out_logits(dataset, seeds, folds, count) for count in {0, steps}}
        if steps:
            evidence = Evidence.weigh(gold, held_out[0].argmax(1), held_out[steps].argmax(1), labels)
            steps = 0 if evidence.chance < _HARMFUL_CHANCE else steps
            found["self_training"] = {"kept": bool(steps), "wins": evidence.wins, "losses": evidence.losses}
    fitted, temperature = dataset.fit(torch.from_numpy(seeds), steps), 1.0
    shares = _class_shares(dataset, fitted)
    if folds:
        temperature = fit_temperature(held_out[steps], gold, shares)
        found["estimate"] = estimate_f1(gold, held_out[steps].argmax(1), shares, labels)
    words, word_bias = dataset.words.by_token(fitted.words)
    for part, values in (
        (head.linear.weight, (basis @ fitted.ridge.weight).T),
        (head.linear.bias, fitted.ridge.bias + fitted.bias),
        (head.lexical.words, words),
        (head.lexical.word_bias, word_bias),
        (head.lexical.types, fitted.types),
    ):
        part.copy_(values / temperature)
    found |= {"no_relation_share": fitted.share, "say_of_words": fitted.lexical_weight, "shares": shares.tolist()}
    return TeacherOutputs((fitted.logits[dataset.pool] / temperature).softmax(1).numpy(), given, found)


def _twins(table: pa.Table, seeds: int) -> torch.Tensor:
    pairs = list(zip(*(table[name].to_pylist() for name in PAIR), strict=True))
    in_pool = {pair: row for row, pair in enumerate(pairs[seeds:], seeds)}
    return torch.tensor([in_pool.pop(pair, -1) for pair in pairs[:seeds]])


def _held_out_logits(dataset: Dataset, seeds: np.ndarray, folds: list[np.ndarray], steps: int) -> np.ndarray:
    return np.concatenate([dataset.fit(torch.from_numpy(np.setdiff1d(seeds, f)), steps).logits[f] for f in folds])


def _class_shares(dataset: Dataset, fitted: RidgeTeacher) -> np.ndarray:
    """How common each class is in the pool or, without one, among the seeds."""
    labels = fitted.logits[dataset.pool].argmax(1) if len(dataset.pool) else dataset.gold[dataset.gold != UNDECIDED]
    counts = np.bincount(labels.numpy(), minlength=len(dataset.labels)) + 0.5
    if fitted.share is None:
        return np.asarray(counts / counts.sum())
    counts[dataset.negative] = 0
    shares = (1 - fitted.share) * counts / counts.sum()
    shares[dataset.negative] = fitted.share
    return np.asarray(shares)
