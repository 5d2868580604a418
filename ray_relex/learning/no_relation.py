"""How much of a pool has no relation, and where to set the threshold.

Ten seeds a class say nothing about how common each class is. Where the seeds that have a relation rank among
the pool does: if a share p of the pool has one, they fall evenly over its top p.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from scipy.special import ndtr, ndtri

from ray_relex.data.schema import PAIR
from ray_relex.learning.calibration import logits_of
from ray_relex.model.network import Network

_CLEAR_SEEDS = 0.7
_SMOOTHING = 0.3


def margins(scores: torch.Tensor, negative: int) -> tuple[torch.Tensor, torch.Tensor]:
    """How far each row's best relation is ahead of no relation, and which relation that is."""
    best, relation = scores.index_fill(1, torch.tensor(negative), -torch.inf).max(1)
    return best - scores[:, negative], relation


def ranks_in(pool: torch.Tensor, seeds: torch.Tensor) -> np.ndarray:
    """For each seed's margin, the share of the pool that is above it."""
    return (len(pool) - np.searchsorted(np.sort(pool.numpy()), seeds.numpy()) + 0.5) / (len(pool) + 1)


def estimate_share(ranks: np.ndarray) -> float:
    """The pool's no-relation share. The worst ranks are of seeds that the model misses, so are left out."""
    clear = np.sort(ranks)[: math.ceil(_CLEAR_SEEDS * len(ranks))]
    return float(max(0, 1 - 2 * clear.mean() / _CLEAR_SEEDS))


def share_to_reject(ranks: np.ndarray, right: np.ndarray, share: float) -> float:
    """The share of the pool to call no relation for the best F1, with recall read off the seeds' ranks.

    This is less than the true `share` where no relation is hard to tell from the rest. `right` marks the
    seeds whose best relation is their own.
    """
    kept = ndtr(np.linspace(-3, 2.3, 107))
    recall = (ndtr((ndtri(kept)[:, None] - ndtri(ranks)) / _SMOOTHING) * right).mean(axis=1)
    related = 1 - share
    return float(1 - kept[(np.minimum(recall * related, kept) / (related + kept)).argmax()])


@torch.no_grad()
def match_rejections(student: Network, table: pa.Table, taught: np.ndarray) -> None:
    """Move the student's threshold so that it calls as many of these rows no relation as its teacher did.

    Most confident rows have no relation, so learning them moves the threshold that the teacher set for the best F1.
    """
    negative = student.card.labels.negative
    assert negative is not None
    if 0 < (share := float((taught.argmax(1) == negative).mean())) < 1:
        margin, _ = margins(torch.from_numpy(logits_of(student.run(table))), negative)
        student.head.linear.bias[negative] += float(margin.quantile(share)) * student.card.temperature


def entities_between(table: pa.Table, rows: np.ndarray) -> np.ndarray:
    """For each of these rows, how many entities of the sentence's other pairs lie between its own two."""

    def pairs(table: pa.Table) -> Iterator[tuple[Any, ...]]:
        return zip(*(table[name].to_pylist() for name in PAIR), strict=True)

    chosen = table.take(rows)
    entities: dict[str, set[tuple[int, ...]]] = defaultdict(set)
    for text, *offsets in pairs(table.filter(pc.is_in(table["text"], chosen["text"]))):
        entities[text] |= {tuple(offsets[:2]), tuple(offsets[2:])}
    return np.array(
        [
            sum(min(head_end, tail_end) <= start and end <= max(head, tail) for start, end in entities[text])
            for text, head, head_end, tail, tail_end in pairs(chosen)
        ]
    )
