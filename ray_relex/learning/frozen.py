"""The closed-form teacher: ridge regression on frozen features, self-trained class by class."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch.nn.functional import one_hot

from ray_relex.data.labels import Labels
from ray_relex.learning.kernel import KernelRidge, fit_kernel
from ray_relex.learning.lexical import Words, lexical_weight, spread, type_penalties
from ray_relex.learning.no_relation import best_threshold, margins
from ray_relex.learning.ridge import fit_ridge, groups_of
from ray_relex.learning.shares import UNKNOWN_SHARE, Ranking, Shares, expected_share, judged_share, length_likeness
from ray_relex.model.heads import Quadratic
from ray_relex.model.lexical import objections
from ray_relex.model.signatures import UNTYPED

_TEMPERATURE = 0.1
LEAST_POOL = 100
_LAST_TRUSTED, _FIRST_TRUSTED, _TRUSTED_NEGATIVES = 0.9, 0.15, 0.93
_SEED_WEIGHT = 100.0
_MANY_SEEDS = 300
_FIRST_PENALTY, _FIRST_PENALTY_WITH_POOL, _PENALTY = 0.3, 0.6, 2.0
_POOL_AS_CLASSES = 1.5
_CROWDING_WEIGHT = 0.8
_SIGNATURE_SCALE = 0.15
_TYPE_WEIGHT = 2.0
_ANCHOR = 0.5
_LEVELLING = 0.9
_FEW_SEEDS = 10.0
_BARRED = 50.0
_KERNEL_SEEDS = 200
_UNJUDGED_WEIGHT = 0.05


@dataclass(frozen=True)
class Linear:
    """`weight` is [features, classes]. `logits` [rows, classes] come, for each row, from a fit that leaves it out."""

    weight: torch.Tensor
    bias: torch.Tensor
    logits: torch.Tensor

    def towards(self, other: Linear, share: float) -> Linear:
        return Linear(
            self.weight.lerp(other.weight, share),
            self.bias.lerp(other.bias, share),
            self.logits.lerp(other.logits, share),
        )


@dataclass(frozen=True)
class RidgeTeacher:
    """A fitted teacher. `logits` [rows, classes] come, for each row, from a fit that leaves it out.

    `weight` is [features, classes]. It has `shares` where there is a no-relation class and a pool to tell it from.
    """

    logits: torch.Tensor
    weight: torch.Tensor
    bias: torch.Tensor
    words: torch.Tensor
    types: torch.Tensor
    shares: Shares | None
    lexical_weight: float
    quadratic: Quadratic | None = None


@dataclass(frozen=True)
class Dataset:
    """What a teacher learns from. Rows are the seeds, which `gold` labels, and then the pool.

    `signatures` number each row's types, of `signature_count`. `between` has, for each row of the pool, the
    number of other entities between its own. `share` is the no-relation share, if it is known. `lengths` are those of
    each row's text, and `entities_per_pair` is the mean over the pool's sentences.

    For each seed, `trust` weighs it against one that is vouched for, `typical` says that it was not picked for
    being hard, and `twins` is the row of the pool that is the same pair, or -1. `sentences` numbers each
    row's text: a row of new text gets no help from the other pairs of its sentence, so they are left out with it.

    `barred` [rows, classes] marks what declared types rule out. `judged` [pool, classes] is a judge's evidence, which
    has a say in the labels that the pool is given, and is no part of the fitted teacher.
    """

    labels: Labels
    gold: torch.Tensor
    features: torch.Tensor
    words: Words
    signatures: torch.Tensor
    signature_count: int
    between: torch.Tensor
    trust: torch.Tensor
    typical: torch.Tensor
    twins: torch.Tensor
    sentences: torch.Tensor
    lengths: np.ndarray
    entities_per_pair: float
    share: float | None = None
    barred: torch.Tensor | None = None
    judged: torch.Tensor | None = None

    @property
    def pool(self) -> torch.Tensor:
        return torch.arange(len(self.gold), len(self.features))

    @property
    def negative(self) -> int | None:
        """The no-relation class, if the pool is large enough to say how common it is."""
        return self.labels.negative if len(self.pool) >= LEAST_POOL else None

    def fit(self, seeds: torch.Tensor, steps: int) -> RidgeTeacher:
        """Learn these seeds, then in each step a larger, most confident share of each predicted class."""
        classes, gold, pool, negative = len(self.labels), self.gold[seeds], self.pool, self.negative
        types = type_penalties(self.signatures[seeds], gold, torch.Size([self.signature_count, classes]))
        if self.labels.negative is not None:
            types *= _TYPE_WEIGHT
            types[:, self.labels.negative] = 0
        if self.barred is not None:
            types.zero_()  # The declared types are all that there are.
        balance = self._balance(seeds)
        linear = first = self._first_fit(seeds, balance)
        words, word_scores = self.words.fit(seeds, gold, classes)
        word_scores = self._with_twins(word_scores, seeds)
        weight = self._lexical_weight(first.logits[seeds], word_scores[seeds], gold)

        def word_scale() -> float:
            return weight / (1 - weight) * spread(linear.logits) / spread(word_scores)

        def combined() -> torch.Tensor:
            lexical = word_scale() * objections(word_scores, self.labels.negative) + types[self.signatures]
            return linear.logits + lexical - (0 if self.barred is None else _BARRED * self.barred)

        shares = self._shares(combined(), seeds, balance)
        kept = shares.kept if shares else 1.0
        if negative is not None:
            line = self._bias(combined()[pool], kept)
            anchor = Linear(first.weight, first.bias + line, first.logits + line)
        for trusted_share in np.linspace(_LAST_TRUSTED, _FIRST_TRUSTED, steps)[::-1]:
            logits = combined()[pool]
            if negative is not None:
                logits = self._adjusted(logits, spread(linear.logits - linear.logits.mean(0)), kept)
            if self.judged is not None:
                logits = logits + self.judged
            trusted = self._most_confident(logits, trusted_share)
            weights = torch.cat([_SEED_WEIGHT * self.trust[seeds] * balance, torch.ones(len(trusted))])
            rows, targets = torch.cat([seeds, pool[trusted]]), torch.cat([gold, logits[trusted].argmax(1)])
            linear = self._fit_ridge(rows, targets, weights, _PENALTY)
            if negative is not None:
                # Where relations are rare, self-training drifts to the unrelated pairs that look like them.
                linear = linear.towards(anchor, _ANCHOR * (1 - kept))
        quadratic, bias = None, self._bias(combined()[pool], kept)
        if self._learns_enough(balance, steps):
            beliefs = combined()[pool] + bias + (0 if self.judged is None else self.judged)
            if shares and self.judged is not None and self.share is None:
                found = max(1, len(pool) - beliefs.argmax(1).tolist().count(negative)) / len(pool)
                kept = judged_share(found, self.entities_per_pair)
                shares, beliefs = Shares(kept, kept, shares.fairness), beliefs + self._bias(beliefs, kept)
            kernel = self._fit_kernel(seeds, balance, beliefs)
            linear = Linear(kernel.weight, kernel.bias, self._with_twins(kernel.logits, seeds))
            quadratic, bias = kernel.quadratic, self._bias(combined()[pool], kept)
            if not shares and self.judged is None:
                bias[self.labels.negative] = best_threshold(combined()[seeds], gold, self.labels.negative)
        elif steps and len(gold) - gold.tolist().count(negative) < _MANY_SEEDS:
            # A threshold that few seeds set is there to hold relations back, never to force one on a pair.
            bias = bias.lerp(bias.clamp(min=0), shares.fairness if shares else 1.0)
        of_features, of_signatures = linear.weight.tensor_split([self.features.shape[1]])
        return RidgeTeacher(
            logits=combined() + bias,
            weight=of_features,
            bias=linear.bias + bias,
            words=words * word_scale(),
            types=types + self._signature_features @ of_signatures,
            shares=shares,
            lexical_weight=weight,
            quadratic=quadratic,
        )

    def _learns_enough(self, balance: torch.Tensor, steps: int) -> bool:
        """Whether a kernel pays. It tells related pairs from others, given some hundreds of labels or a judge."""
        enough = self.judged is not None or float(balance.sum()) >= _KERNEL_SEEDS
        return enough and self.labels.negative is not None and bool(steps or not len(self.pool))

    def _fit_kernel(self, seeds: torch.Tensor, balance: torch.Tensor, beliefs: torch.Tensor) -> KernelRidge:
        """To the seeds' labels, and to these logits of the pool."""
        unseen = ~torch.isin(self.pool, self.twins[seeds])
        rows = torch.cat([seeds, self.pool[unseen]])
        targets = torch.cat([one_hot(self.gold[seeds], len(self.labels)), beliefs[unseen].softmax(1)]) / _TEMPERATURE
        of_pool = torch.full((len(rows) - len(seeds),), _UNJUDGED_WEIGHT if self.judged is None else 1.0)
        return fit_kernel(self._inputs, self.features, rows, targets, torch.cat([balance, of_pool]), self.sentences)

    @cached_property
    def _signature_features(self) -> torch.Tensor:
        """[signatures, features]: indicators, from which ridge learns what types are mostly unrelated in the pool.

        They are centred, so that a row without types is average. Types that the pool lacks would only mark a seed.
        """
        counts = torch.bincount(self.signatures[self.pool], minlength=self.signature_count)
        counts[UNTYPED] = 0
        used = (counts > 0) & (self.negative is not None)
        return (_SIGNATURE_SCALE * (torch.eye(len(counts)) - counts / counts.sum().clamp(min=1)) * used[:, None])[
            :, used
        ]

    @cached_property
    def _inputs(self) -> torch.Tensor:
        return torch.cat([self.features, self._signature_features[self.signatures]], 1)

    def _balance(self, seeds: torch.Tensor) -> torch.Tensor:
        """Weights by which no relation outweighs the median one: how many seeds it has is its labeller's choice.

        Distant and crowd rows come from the pool, and without a pool nothing else tells the classes' shares.
        """
        gold = self.gold[seeds]
        chosen = (self.trust[seeds] == 1) & torch.tensor([label != self.labels.negative for label in gold.tolist()])
        if len(self.pool) < LEAST_POOL or not chosen.any():
            return torch.ones(len(seeds))
        counts = torch.bincount(gold[chosen], minlength=len(self.labels)).float()
        most = max(float(counts[counts > 0].median()), _FEW_SEEDS)
        return torch.where(chosen, (most / counts[gold]).clamp(max=1), 1.0)

    def _first_fit(self, seeds: torch.Tensor, weights: torch.Tensor) -> Linear:
        """The whole pool stands in, lightly, for no relation: a relation is what sets its seeds apart from it."""
        rows, targets = seeds, self.gold[seeds]
        if self.negative is not None:
            size = len(self.pool)
            weight = _POOL_AS_CLASSES * float(weights[targets != self.negative].sum()) / (len(self.labels) - 1) / size
            rows, targets = torch.cat([rows, self.pool]), torch.cat([targets, torch.full((size,), self.negative)])
            weights = torch.cat([weights, torch.full((size,), weight)])
        return self._fit_ridge(
            rows, targets, weights, _FIRST_PENALTY if self.negative is None else _FIRST_PENALTY_WITH_POOL
        )

    def _fit_ridge(self, rows: torch.Tensor, labels: torch.Tensor, weights: torch.Tensor, penalty: float) -> Linear:
        """Each row's logits come from a fit that leaves it out, so that a wrong label cannot confirm itself.

        A seed's twin in the pool would undo that, so it is not fitted, and takes the seed's logits.
        """
        seeds = rows[rows < len(self.gold)]
        kept = ~torch.isin(rows, self.twins[seeds])
        targets = one_hot(labels[kept], len(self.labels)) / _TEMPERATURE
        # A row of the pool weighs too little to help its neighbours.
        groups = groups_of(torch.where(rows < len(self.gold), self.sentences[rows], -1)[kept])
        ridge = fit_ridge(self._inputs[rows[kept]], targets, weights[kept], penalty, groups)
        logits = ridge.scores(self._inputs).index_copy(0, rows[kept], ridge.held_out)
        return Linear(ridge.weight, ridge.bias, self._with_twins(logits, seeds))

    def _with_twins(self, scores: torch.Tensor, seeds: torch.Tensor) -> torch.Tensor:
        seeds = seeds[self.twins[seeds] >= 0]
        return scores.index_copy(0, self.twins[seeds], scores[seeds])

    def _lexical_weight(self, vectors: torch.Tensor, words: torch.Tensor, gold: torch.Tensor) -> float:
        relations = torch.tensor([label for label in range(len(self.labels)) if label != self.labels.negative])
        rows = torch.isin(gold, relations)
        if len(relations) < 2 or not rows.any():
            return 0.0
        among = torch.searchsorted(relations, gold[rows])
        return lexical_weight(vectors[rows][:, relations], words[rows][:, relations], among)

    def _shares(self, logits: torch.Tensor, seeds: torch.Tensor, weights: torch.Tensor) -> Shares | None:
        """From the first fit: after self-training, the seeds' ranks could not tell."""
        if self.negative is None or not (related := self.gold[seeds] != self.negative).any():
            return None
        if (typical := related & self.typical[seeds]).any():
            related = typical
        rows, expected = seeds[related], expected_share(self.entities_per_pair)
        margin, relation = margins(logits, self.negative)
        # Long sentences have the most unrelated pairs, so seeds are compared with the rows that seem related.
        likely = self.pool[margin[self.pool].topk(math.ceil((expected or UNKNOWN_SHARE) * len(self.pool))).indices]
        likeness = length_likeness(self.lengths[likely.numpy()], self.lengths[rows.numpy()])
        right = relation[rows] == self.gold[rows]
        ranking = Ranking(margin[self.pool].numpy(), margin[rows].numpy(), right.numpy(), weights[related].numpy())
        return ranking.shares(expected, likeness, None if self.share is None else 1 - self.share)

    def _adjusted(self, pool_logits: torch.Tensor, scale: float, kept: float) -> torch.Tensor:
        """The logits to label the pool by.

        A pair with other entities between its own is less likely related. A relation whose seeds are less like the
        pool scores low throughout, so each goes part of the way to the offset that would give it an equal share.
        """
        assert self.negative is not None
        crowding, logits = self.between.log1p(), pool_logits.clone()
        logits[:, self.negative] += _CROWDING_WEIGHT * scale * crowding / (crowding.std() + 0.1)
        offsets = (logits - logits[:, self.negative, None]).quantile(1 - kept / (len(self.labels) - 1), 0)
        if self.barred is not None:  # The types may allow a relation fewer rows than that share.
            offsets = offsets.clamp(min=-scale)
        logits -= _LEVELLING * (1 - kept) * offsets
        return logits + self._bias(logits, kept)

    def _bias(self, pool_logits: torch.Tensor, kept: float) -> torch.Tensor:
        """What to add to the logits for that share of the pool to get a relation."""
        bias = torch.zeros(len(self.labels))
        if self.negative is not None:
            bias[self.negative] = margins(pool_logits, self.negative)[0].quantile(1 - kept)
        return bias

    def _most_confident(self, logits: torch.Tensor, share: float) -> torch.Tensor:
        """That share of each predicted class, so that easy classes cannot crowd out the others."""
        top, predicted = logits.max(1)
        if self.negative is not None:
            top = margins(logits, self.negative)[0].abs()
        order = top.argsort(descending=True, stable=True)
        chosen = []
        for label in predicted.unique().tolist():
            rows = order[predicted[order] == label]
            chosen.append(rows[: math.ceil((_TRUSTED_NEGATIVES if label == self.negative else share) * len(rows))])
        return torch.cat(chosen)
