"""A new span head that starts by imitating another model, so that fine-tuning need not begin from noise."""

import numpy as np
import torch

from ray_relex.learning.calibration import logits_of
from ray_relex.learning.ridge import fit_ridge, principal_directions
from ray_relex.model.heads import SpanHead

_PENALTY = 0.3
_DIRECTIONS = 1000
_LEAST_LOGIT = -8.0


@torch.no_grad()
def imitate(head: SpanHead, pooled: np.ndarray, probabilities: np.ndarray) -> None:
    """Regress the other model's logits on these rows. How far behind a hopeless label lies is not worth learning."""
    head.standardise_on(torch.from_numpy(pooled))
    features = head.features(torch.from_numpy(pooled))
    basis = principal_directions(features, _DIRECTIONS)
    logits = torch.from_numpy(logits_of(probabilities)).clamp(min=_LEAST_LOGIT)
    ridge = fit_ridge(features @ basis, logits - logits.mean(1, keepdim=True), torch.ones(len(logits)), _PENALTY)
    head.linear.weight.copy_((basis @ ridge.weight).T)
    head.linear.bias.copy_(ridge.bias)
