"""Positive and negative training: Equations 2 to 6 of Yu et al. 2022."""

import numpy as np
import torch


def draw_negatives(weights: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each row, one of the labels of weight 0, chosen evenly; -1 where every label is a candidate."""
    draws = np.where(weights == 0, random.random(weights.shape), -1.0)
    return np.where(draws.max(axis=1) >= 0, draws.argmax(axis=1), -1)


def positive_loss(logits: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """Cross entropy for each row. Equal weights on a candidate set make it Equation 3."""
    return -(weights * logits.log_softmax(1)).sum(1)


def negative_loss(logits: torch.Tensor, wrong: torch.Tensor) -> torch.Tensor:
    """-log(1 - p) of each row's wrong label, or 0 where it has none.

    1 - p is summed from the other labels in log space, so it stays finite as p nears 1.
    """
    is_wrong = torch.arange(logits.shape[1], device=logits.device) == wrong[:, None]
    return logits.logsumexp(1) - logits.masked_fill(is_wrong, -torch.inf).logsumexp(1)


def joint_loss(
    logits: torch.Tensor, weights: torch.Tensor, negative: torch.Tensor, wrong: torch.Tensor
) -> torch.Tensor:
    """Equation 6, for each row: `negative` is its flag z."""
    return torch.where(negative, negative_loss(logits, wrong), positive_loss(logits, weights))
