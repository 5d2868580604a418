"""Weighted ridge regression with leave-one-out scores from the same solve."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

BIAS_KERNEL = 0.1


@dataclass(frozen=True)
class Ridge:
    """`weight` is [features, classes]. `held_out` [rows, classes] scores each row as if it were left out."""

    weight: torch.Tensor
    bias: torch.Tensor
    held_out: torch.Tensor

    def scores(self, features: torch.Tensor) -> torch.Tensor:
        return features @ self.weight + self.bias


def fit_ridge(
    features: torch.Tensor,
    targets: torch.Tensor,
    weights: torch.Tensor,
    penalty: float,
    groups: Sequence[torch.Tensor] = (),
) -> Ridge:
    """Solves over the rows or over the features, whichever are fewer. The rows of a group are left out together."""
    inputs = torch.cat([features, features.new_full((len(features), 1), BIAS_KERNEL**0.5)], 1)
    if len(inputs) <= inputs.shape[1]:
        dual, held_out = solve_dual(inputs @ inputs.T, targets, penalty / weights, groups)
        solution = inputs.T @ dual
    else:
        weighted = inputs * weights[:, None]
        inverse = _inverse(weighted.T @ inputs, torch.tensor(penalty))
        solution, pull = inverse @ (weighted.T @ targets), weighted @ inverse
        errors = targets - inputs @ solution
        held_out = targets - errors / (1 - (pull * inputs).sum(1, keepdim=True))
        for rows in groups:
            leverage = inputs[rows] @ pull[rows].T
            held_out[rows] = targets[rows] - torch.linalg.solve(torch.eye(len(rows)) - leverage, errors[rows])
    return Ridge(solution[:-1], solution[-1] * BIAS_KERNEL**0.5, held_out)


def solve_dual(
    gram: torch.Tensor, targets: torch.Tensor, penalties: torch.Tensor, groups: Sequence[torch.Tensor] = ()
) -> tuple[torch.Tensor, torch.Tensor]:
    """Each row's coefficients, and its scores as if it or its group were left out. `gram` is overwritten."""
    inverse = _inverse(gram, penalties)
    dual = inverse @ targets
    held_out = targets - dual / inverse.diagonal()[:, None]
    for rows in groups:
        held_out[rows] = targets[rows] - torch.linalg.solve(inverse[rows[:, None], rows], dual[rows])
    return dual, held_out


def groups_of(keys: torch.Tensor) -> list[torch.Tensor]:
    """The places of each key that occurs more than once. A negative key is in no group."""
    order = keys.argsort(stable=True)[int((keys < 0).sum()) :]
    return [
        rows for rows in order.split(keys[order].unique_consecutive(return_counts=True)[1].tolist()) if len(rows) > 1
    ]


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
