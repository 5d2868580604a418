"""The closed-form teacher: ridge regression on frozen features, self-trained class by class."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import one_hot

from ray_relex.data.labels import Labels
from ray_relex.learning.lexical import Words, lexical_weight, spread, type_penalties
from ray_relex.learning.no_relation import estimate_share, margins, ranks_in, share_to_reject
from ray_relex.learning.ridge import Ridge, fit_ridge
from ray_relex.model.lexical import objections

_TEMPERATURE = 0.1
LEAST_POOL = 100
_LAST_TRUSTED, _FIRST_TRUSTED, _TRUSTED_NEGATIVES = 0.9, 0.15, 0.93
_SEED_WEIGHT = 100.0
_MANY_SEEDS = 300
_FIRST_PENALTY, _PENALTY = 0.3, 2.0
_POOL_AS_CLASSES = 1.5
_CROWDING_WEIGHT = 0.5


@dataclass(frozen=True)
class RidgeTeacher:
    """A fitted teacher. `logits` [rows, classes] come, for each row, from a fit that leaves it out.

    `share` is the pool's no-relation share, where there is such a class and a pool to tell it from.
    """

    logits: torch.Tensor
    ridge: Ridge
    words: torch.Tensor
    types: torch.Tensor
    bias: torch.Tensor
    share: float | None
    lexical_weight: float


@dataclass(frozen=True)
class Dataset:
    """What a teacher learns from. Rows are the seeds, which `gold` labels, and then the pool.

    `signatures` number each row's types, of `signature_count`. `between` has, for each row of the pool, the
    number of other entities between its own. `share` is the no-relation share, if it is known.

    For each seed, `trust` weighs it against one that is vouched for, `typical` says that it was not picked for
    being hard, and `twins` is the row of the pool that is the same pair, or -1.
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
    share: float | None = None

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
            types[:, self.labels.negative] = 0
        ridge, vectors = self._first_fit(seeds)
        words, word_scores = self.words.fit(seeds, gold, classes)
        word_scores = self._with_twins(word_scores, seeds)
        weight = self._lexical_weight(vectors[seeds], word_scores[seeds], gold)

        def word_scale() -> float:
            return weight / (1 - weight) * spread(vectors) / spread(word_scores)

        def combined() -> torch.Tensor:
            return vectors + word_scale() * objections(word_scores, self.labels.negative) + types[self.signatures]

        share, rejected = self._shares(combined(), seeds)
        for trusted_share in np.linspace(_LAST_TRUSTED, _FIRST_TRUSTED, steps)[::-1]:
            logits = combined()[pool]
            if negative is not None:
                crowding = self.between.log1p()
                logits[:, negative] += _CROWDING_WEIGHT * spread(vectors) * crowding / (crowding.std() + 0.1)
                logits += self._bias(logits, rejected)
            trusted = self._most_confident(logits, trusted_share)
            weights = torch.cat([_SEED_WEIGHT * self.trust[seeds], torch.ones(len(trusted))])
            rows, targets = torch.cat([seeds, pool[trusted]]), torch.cat([gold, logits[trusted].argmax(1)])
            ridge, vectors = self._fit_ridge(rows, targets, weights, _PENALTY)
        bias = self._bias(combined()[pool], rejected)
        if steps and len(gold) - gold.tolist().count(negative) < _MANY_SEEDS:
            # A threshold that few seeds set is there to hold relations back, never to force one on a pair.
            bias = bias.clamp(min=0)
        return RidgeTeacher(combined() + bias, ridge, words * word_scale(), types, bias, share, weight)

    def _first_fit(self, seeds: torch.Tensor) -> tuple[Ridge, torch.Tensor]:
        """The whole pool stands in, lightly, for no relation: a relation is what sets its seeds apart from it."""
        rows, targets, weights = seeds, self.gold[seeds], torch.ones(len(seeds))
        if self.negative is not None:
            size = len(self.pool)
            weight = _POOL_AS_CLASSES * float((targets != self.negative).sum()) / (len(self.labels) - 1) / size
            rows, targets = torch.cat([rows, self.pool]), torch.cat([targets, torch.full((size,), self.negative)])
            weights = torch.cat([weights, torch.full((size,), weight)])
        return self._fit_ridge(rows, targets, weights, _FIRST_PENALTY)

    def _fit_ridge(
        self, rows: torch.Tensor, labels: torch.Tensor, weights: torch.Tensor, penalty: float
    ) -> tuple[Ridge, torch.Tensor]:
        """Each row's logits come from a fit that leaves it out, so that a wrong label cannot confirm itself.

        A seed's twin in the pool would undo that, so it is not fitted, and takes the seed's logits.
        """
        seeds = rows[rows < len(self.gold)]
        kept = ~torch.isin(rows, self.twins[seeds])
        targets = one_hot(labels[kept], len(self.labels)) / _TEMPERATURE
        ridge = fit_ridge(self.features[rows[kept]], targets, weights[kept], penalty)
        logits = ridge.scores(self.features).index_copy(0, rows[kept], ridge.held_out)
        return ridge, self._with_twins(logits, seeds)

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

    def _shares(self, logits: torch.Tensor, seeds: torch.Tensor) -> tuple[float | None, float]:
        """The pool's no-relation share, and the share to call so. After self-training, the seeds could not tell."""
        if self.negative is None or not len(related := seeds[self.gold[seeds] != self.negative]):
            return None, 0.0
        related = related[self.typical[related]] if self.typical[related].any() else related
        margin, relation = margins(logits, self.negative)
        ranks = ranks_in(margin[self.pool], margin[related])
        share = estimate_share(ranks) if self.share is None else self.share
        return share, share_to_reject(ranks, (relation[related] == self.gold[related]).numpy(), share)

    def _bias(self, pool_logits: torch.Tensor, rejected: float) -> torch.Tensor:
        bias = torch.zeros(len(self.labels))
        if self.negative is not None:
            bias[self.negative] = margins(pool_logits, self.negative)[0].quantile(rejected)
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
