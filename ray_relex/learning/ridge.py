"""Weighted ridge regression with leave-one-out scores from the same solve."""

from dataclasses import dataclass

import torch

_BIAS_KERNEL = 0.1


@dataclass(frozen=True)
class Ridge:
    """`weight` is [features, classes]. `held_out` [rows, classes] scores each row as if it were left out."""

    weight: torch.Tensor
    bias: torch.Tensor
    held_out: torch.Tensor

    def scores(self, features: torch.Tensor) -> torch.Tensor:
        return features @ self.weight + self.bias


def fit_ridge(features: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor, penalty: float) -> Ridge:
    """Solves over the rows or over the features, whichever are fewer."""
    inputs = torch.cat([features, features.new_full((len(features), 1), _BIAS_KERNEL**0.5)], 1)
    if len(inputs) <= inputs.shape[1]:
        dual, held_out = solve_dual(inputs @ inputs.T, targets, penalty / weights)
        solution = inputs.T @ dual
    else:
        weighted = inputs * weights[:, None]
        inverse = _inverse(weighted.T @ inputs, torch.tensor(penalty))
        solution = inverse @ (weighted.T @ targets)
        leverage = ((weighted @ inverse) * inputs).sum(1, keepdim=True)
        held_out = targets - (targets - inputs @ solution) / (1 - leverage)
    return Ridge(solution[:-1], solution[-1] * _BIAS_KERNEL**0.5, held_out)


def solve_dual(gram: torch.Tensor, targets: torch.Tensor, penalties: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each row's coefficients, and its scores as if it were left out. The `gram` matrix is overwritten."""
    inverse = _inverse(gram, penalties)
    dual = inverse @ targets
    return dual, targets - dual / inverse.diagonal()[:, None]


def principal_directions(features: torch.Tensor, count: int) -> torch.Tensor:
    """An orthonormal basis [features, at most `count`] near the top singular vectors, by subspace iteration."""
    order = torch.randperm(len(features), generator=torch.Generator().manual_seed(0))
    basis = torch.linalg.qr(features[order[:count]].T).Q
    for _ in range(2 if len(features) > count else 0):
        basis = torch.linalg.qr(features.T @ (features @ basis)).Q
    return torch.as_tensor(basis)


def _inverse(gram: torch.Tensor, penalty: torch.Tensor) -> torch.Tensor:
    gram.diagonal().add_(penalty)
    return torch.cholesky_inverse(torch.linalg.cholesky(gram))
