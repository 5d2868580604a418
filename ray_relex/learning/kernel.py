"""Ridge regression with a second-degree kernel. A linear model cannot say that this head goes with that tail."""

from dataclasses import dataclass

import torch

from ray_relex.learning.ridge import BIAS_KERNEL, groups_of, solve_dual
from ray_relex.model.heads import Quadratic

_MOST_ROWS = 7000  # The time grows with their cube.
_DIRECTIONS, _MOST_WEIGHTS = 256, 2**22
_PENALTY = 0.3


@dataclass(frozen=True)
class KernelRidge:
    """`logits` [rows, classes] come, for each row, from a fit that leaves it out."""

    weight: torch.Tensor
    bias: torch.Tensor
    quadratic: Quadratic
    logits: torch.Tensor


def fit_kernel(
    inputs: torch.Tensor,
    features: torch.Tensor,
    rows: torch.Tensor,
    targets: torch.Tensor,
    weights: torch.Tensor,
    groups: torch.Tensor,
) -> KernelRidge:
    """Linear in the `inputs`, and of second degree in the main directions of the `features`. It learns these `rows`.

    The result is stored as a matrix for each class, so its size and its speed do not depend on the number of rows.
    Where they are too many, it draws some by their weights. Rows with one key in `groups` are left out together.
    """
    chosen = (torch.rand(len(rows), generator=torch.Generator().manual_seed(0)) / weights).argsort()[:_MOST_ROWS]
    rows, targets, weights = rows[chosen], targets[chosen], weights[chosen]
    classes, centre = targets.shape[1], features[rows].mean(0)
    count = min(_DIRECTIONS, features.shape[1], int((_MOST_WEIGHTS / classes) ** 0.5))
    quadratic = Quadratic(features.shape[1], count, classes)
    quadratic.projection.copy_(torch.linalg.eigh(features[rows].T.cov()).eigenvectors[:, -count:])
    quadratic.centre.copy_(centre @ quadratic.projection)
    directions, learnt = quadratic.directions(features[rows]), inputs[rows]
    gram = (directions @ directions.T).square_().addmm_(learnt, learnt.T).add_(BIAS_KERNEL)
    dual, held_out = solve_dual(gram, targets, _PENALTY / weights, groups_of(groups[rows]))
    quadratic.forms.copy_(torch.stack([directions.T * column @ directions for column in dual.T]))
    weight, bias = learnt.T @ dual, BIAS_KERNEL * dual.sum(0)
    logits = inputs @ weight + bias + quadratic(features)
    return KernelRidge(weight, bias, quadratic, logits.index_copy(0, rows, held_out))
