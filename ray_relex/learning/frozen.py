"""The closed-form teacher: ridge regression on frozen features, self-trained class by class."""

import math

import numpy as np
import torch
from torch.nn.functional import one_hot

from ray_relex.learning.ridge import fit_ridge
from ray_relex.model.heads import SpanHead

_TRUSTED_SHARES = (0.15, 0.3, 0.5, 0.7, 0.85)
_SEED_WEIGHT = 100.0
_SEEDS_ONLY_PENALTY = 0.3
_PENALTY = 3.0
_TEMPERATURE = 0.1


@torch.no_grad()
def fit_frozen(head: SpanHead, seeds: np.ndarray, labels: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Set the head from the pooled vectors of the seeds and of the pool, which may be empty.

    Returns the pool's probabilities. Each row's come from a fit that leaves it out, so that a wrong
    label cannot confirm itself.
    """
    pooled = torch.from_numpy(np.concatenate([seeds, pool]))
    head.standardise_on(pooled)
    seed_features, pool_features = head.features(pooled).split([len(seeds), len(pool)])
    classes = head.linear.out_features
    seed_targets = one_hot(torch.from_numpy(labels), classes).float()
    ridge = fit_ridge(seed_features, seed_targets, torch.ones(len(seeds)), _SEEDS_ONLY_PENALTY)
    scores = ridge.scores(pool_features)
    for share in _TRUSTED_SHARES if len(pool) else ():
        trusted = _best_of_each_class(scores, share)
        ridge = fit_ridge(
            torch.cat([seed_features, pool_features[trusted]]),
            torch.cat([seed_targets, one_hot(scores[trusted].argmax(1), classes)]),
            torch.cat([torch.full((len(seeds),), _SEED_WEIGHT), torch.ones(len(trusted))]),
            _PENALTY,
        )
        scores = ridge.scores(pool_features)
        scores[trusted] = ridge.held_out[len(seeds) :]
    head.linear.weight.copy_(ridge.weight.T / _TEMPERATURE)
    head.linear.bias.copy_(ridge.bias / _TEMPERATURE)
    return (scores / _TEMPERATURE).softmax(1).numpy()


def _best_of_each_class(scores: torch.Tensor, share: float) -> torch.Tensor:
    """That share of each predicted class, so that easy classes cannot crowd out the others."""
    top, predicted = scores.max(1)
    order = top.argsort(descending=True, stable=True)
    ranked = [order[predicted[order] == label] for label in predicted.unique()]
    return torch.cat([rows[: math.ceil(share * len(rows))] for rows in ranked])
