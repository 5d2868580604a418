"""Fitting the closed-form teacher into a network, with the checks that need no dev set.

Once seeds have labelled the pool, leaving one out no longer hides it. So each fold repeats all of the
self-training without its seeds.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from scipy.special import softmax

from ray_relex.config.settings import Settings
from ray_relex.data.definitions import allowed_classes
from ray_relex.data.labels import Labels
from ray_relex.data.schema import pairs_of
from ray_relex.learning.bags import UNDECIDED, Seeds, pick_sentences, without_fold
from ray_relex.learning.calibration import fit_temperature
from ray_relex.learning.counterexamples import reject_counterexamples
from ray_relex.learning.evidence import Evidence
from ray_relex.learning.frozen import Dataset, RidgeTeacher
from ray_relex.learning.judging import Verdicts, temperature_by_judge, with_judge
from ray_relex.learning.lexical import Words
from ray_relex.learning.metrics import estimate_f1
from ray_relex.learning.no_relation import LONE_PAIR
from ray_relex.learning.ridge import principal_directions
from ray_relex.model.heads import SpanHead
from ray_relex.model.network import Network

_FOLDS = 5
_HARMFUL_CHANCE = 0.1
_UNVOUCHED_TRUST = 0.03
_LEAST_SAMPLED_RELATIONS = 10
_MOST_ERROR = 0.1


@dataclass(frozen=True)
class TeacherInputs:
    """`table` and `pooled` have the seeds, and then the pool. See `Dataset` for the rest.

    `sampled` marks the seeds that were drawn at random from the corpus, if any were. `verdicts` are a judge's, of the
    pool.
    """

    table: pa.Table
    pooled: np.ndarray
    seeds: Seeds
    between: np.ndarray
    share: float | None
    entities_per_pair: float = LONE_PAIR
    sampled: np.ndarray | None = None
    verdicts: Verdicts | None = None

    def reordered(self, seeds: np.ndarray) -> TeacherInputs:
        rows = np.concatenate([seeds, np.arange(len(seeds), len(self.table))])
        sampled = None if self.sampled is None else self.sampled[seeds]
        return replace(
            self, table=self.table.take(rows), pooled=self.pooled[rows], seeds=self.seeds[seeds], sampled=sampled
        )


@dataclass(frozen=True)
class TeacherOutputs:
    """The pool's probabilities, the label that each seed was learnt with, and what was found along the way.

    `held_out` has each seed's probabilities from a fit that never saw it, or NaN.
    """

    probabilities: np.ndarray
    labels: np.ndarray
    held_out: np.ndarray
    found: dict[str, Any]


@torch.no_grad()
def fit_teacher(network: Network, inputs: TeacherInputs, settings: Settings) -> TeacherOutputs:
    """Set the network's head."""
    in_order, places = _sorted(inputs)
    outputs = _fit(network, in_order, settings)
    return replace(outputs, labels=outputs.labels[places], held_out=outputs.held_out[places])


@torch.no_grad()
def draft_teacher(network: Network, inputs: TeacherInputs, settings: Settings) -> np.ndarray:
    """The pool's probabilities from one fit with no checks, which is enough to choose a judge's questions by."""
    dataset, _ = _dataset(network, _sorted(inputs)[0])
    seeds = (dataset.gold != UNDECIDED).nonzero()[:, 0]
    return dataset.fit(seeds, settings.teacher.steps).logits[dataset.pool].softmax(1).numpy()


def _sorted(inputs: TeacherInputs) -> tuple[TeacherInputs, np.ndarray]:
    """With the seeds sorted, so that their order in the file has no say, and where each seed then is."""
    keys = list(zip(pairs_of(inputs.table[: len(inputs.seeds.bags)]), inputs.seeds.candidates.tolist(), strict=True))
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
    return inputs.reordered(order), order.argsort()


def _fit(network: Network, inputs: TeacherInputs, settings: Settings) -> TeacherOutputs:
    head, labels = network.head, network.card.labels
    assert isinstance(head, SpanHead)
    dataset, basis = _dataset(network, inputs)
    if settings.distant.training == "at_least_one" and (inputs.seeds.bags >= 0).any():
        dataset = replace(dataset, gold=torch.from_numpy(pick_sentences(dataset, inputs.seeds, settings.seed)))
    given = dataset.gold.numpy()
    seeds = np.flatnonzero(given != UNDECIDED)
    folds = inputs.seeds.folds(inputs.table["text"][: len(given)].to_pylist(), _FOLDS, settings.seed, labels)
    steps = settings.teacher.steps if len(dataset.pool) else 0
    found: dict[str, Any] = {"estimate": None, "self_training": None}
    if folds:
        gold = given[np.concatenate(folds)]
        held_out = {steps: _held_out_logits(dataset, seeds, folds, steps)}
        if steps and inputs.verdicts is None:  # A judge is heard only through the pool.
            held_out[0] = _held_out_logits(dataset, seeds, folds, 0)
            evidence = Evidence.weigh(gold, held_out[0].argmax(1), held_out[steps].argmax(1), labels)
            steps = 0 if evidence.chance < _HARMFUL_CHANCE else steps
            found["self_training"] = {"kept": bool(steps), "wins": evidence.wins, "losses": evidence.losses}
    fitted, temperature = dataset.fit(torch.from_numpy(seeds), steps), 1.0
    shares, unseen = _class_shares(dataset, fitted), np.full((len(given), len(labels)), np.nan, np.float32)
    if folds:
        temperature = fit_temperature(held_out[steps], gold, shares)
        unseen[np.concatenate(folds)] = softmax(held_out[steps] / temperature, axis=1)
        found["estimate"] = _estimate(inputs, labels, np.concatenate(folds), held_out[steps].argmax(1), shares)
    words, word_bias = dataset.words.by_token(fitted.words)
    for part, values in (
        (head.linear.weight, (basis @ fitted.weight).T),
        (head.linear.bias, fitted.bias),
        (head.lexical.words, words),
        (head.lexical.word_bias, word_bias),
        (head.lexical.types, fitted.types),
    ):
        part.copy_(values / temperature)
    if fitted.quadratic:
        quadratic = head.add_quadratic(len(fitted.quadratic.centre))
        quadratic.projection.copy_(basis @ fitted.quadratic.projection)
        quadratic.centre.copy_(fitted.quadratic.centre)
        quadratic.forms.copy_(fitted.quadratic.forms / temperature)
    logits = fitted.logits / temperature
    if settings.teacher.counterexamples and labels.negative is not None:
        logits = reject_counterexamples(network, inputs.table, inputs.pooled, logits, given, settings.seed)
    probabilities = logits[dataset.pool].softmax(1).numpy()
    if inputs.verdicts is not None:
        probabilities, disputed = with_judge(logits[dataset.pool].numpy(), inputs.verdicts)
        found["disputed"] = int(disputed.sum())
        found["temperature"] = temperature_by_judge(logits[dataset.pool].numpy(), inputs.verdicts)
    found |= {
        "no_relation_share": fitted.shares and 1 - fitted.shares.related,
        "say_of_words": fitted.lexical_weight,
        "shares": shares.tolist(),
    }
    return TeacherOutputs(probabilities, given, unseen, found)


def _dataset(network: Network, inputs: TeacherInputs) -> tuple[Dataset, torch.Tensor]:
    """Also the basis [the head's features, the dataset's] that its features are in."""
    head, labels, texts, count = network.head, network.card.labels, inputs.table["text"], len(inputs.seeds.bags)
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
        twins=_twins(inputs.table, count),
        sentences=torch.tensor(pc.index_in(texts, texts.unique()).to_pylist()),
        lengths=np.array([len(text) for text in texts.to_pylist()]),
        entities_per_pair=inputs.entities_per_pair,
        share=inputs.share,
        judged=None if inputs.verdicts is None else torch.from_numpy(inputs.verdicts.evidence()),
    )
    if network.card.known_types.declared:
        barred = ~allowed_classes(inputs.table, network.card.definitions, labels)
        # A seed that the types rule out still shows what its relation is like, but is no sample of the pool.
        typical = dataset.typical & torch.from_numpy(~barred[np.arange(count), inputs.seeds.as_given()])
        barred[:count] = False
        dataset = replace(dataset, barred=torch.from_numpy(barred), typical=typical)
    return dataset, basis


def _estimate(
    inputs: TeacherInputs, labels: Labels, rows: np.ndarray, predicted: np.ndarray, shares: np.ndarray
) -> dict[str, Any] | None:
    """Micro-F1 from these held-out seeds, if they are enough to put it within ten points.

    Where pairs can be unrelated, only a random sample shows precision.
    """
    gold = inputs.seeds.as_given()[rows]
    if labels.negative is not None:
        drawn = np.zeros(len(rows), bool) if inputs.sampled is None else inputs.sampled[rows]
        if (gold[drawn] != labels.negative).sum() < _LEAST_SAMPLED_RELATIONS:
            return None
        gold, predicted = gold[drawn], predicted[drawn]
        shares = np.bincount(gold, minlength=len(labels)) / len(gold)
    found = estimate_f1(gold, predicted, shares, labels)
    return found if found and np.ptp(found["micro_f1_interval"]) <= 2 * _MOST_ERROR else None


def _twins(table: pa.Table, seeds: int) -> torch.Tensor:
    pairs = pairs_of(table)
    in_pool = {pair: row for row, pair in enumerate(pairs[seeds:], seeds)}
    return torch.tensor([in_pool.pop(pair, -1) for pair in pairs[:seeds]])


def _held_out_logits(dataset: Dataset, seeds: np.ndarray, folds: list[np.ndarray], steps: int) -> np.ndarray:
    vouched = (dataset.trust == 1).numpy()
    learnt = (without_fold(seeds, fold, dataset.sentences.numpy(), vouched) for fold in folds)
    fits = (dataset.fit(torch.from_numpy(rows), steps) for rows in learnt)
    return np.concatenate([fitted.logits[fold] for fitted, fold in zip(fits, folds, strict=True)])


def _class_shares(dataset: Dataset, fitted: RidgeTeacher) -> np.ndarray:
    """How common each class is in the pool or, without one, among the seeds."""
    labels = fitted.logits[dataset.pool].argmax(1) if len(dataset.pool) else dataset.gold[dataset.gold != UNDECIDED]
    counts = np.bincount(labels.numpy(), minlength=len(dataset.labels)) + 0.5
    if fitted.shares is None:
        return np.asarray(counts / counts.sum())
    counts[dataset.negative] = 0
    shares = fitted.shares.related * counts / counts.sum()
    shares[dataset.negative] = 1 - fitted.shares.related
    return np.asarray(shares)
