"""The line between related and unrelated pairs, and what a pair's sentence says of its side."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from ray_relex.data.schema import pairs_of
from ray_relex.model.network import Network

LONE_PAIR = 2.0  # The entities for each pair, in a sentence that has one pair.


def margins(scores: torch.Tensor, negative: int) -> tuple[torch.Tensor, torch.Tensor]:
    """How far each row's best relation is ahead of no relation, and which relation that is."""
    best, relation = scores.index_fill(1, torch.tensor(negative), -torch.inf).max(1)
    return best - scores[:, negative], relation


def best_threshold(scores: torch.Tensor, gold: torch.Tensor, negative: int | None) -> float:
    """The margin from which to give a relation, for the best F1 on these rows."""
    assert negative is not None
    margin, relation = margins(scores, negative)
    order = margin.argsort(descending=True)
    f1 = (relation == gold)[order].cumsum(0) / (torch.arange(1, len(gold) + 1) + (gold != negative).sum())
    return float(margin[order[f1.argmax() :][:2]].mean())


@torch.no_grad()
def match_rejections(student: Network, logits: torch.Tensor, taught: np.ndarray) -> None:
    """Move the student's threshold so that it rejects as many rows as its teacher did. `logits` are its own of them.

    Most confident rows have no relation, so learning them moves the threshold that the teacher set for the best F1.
    """
    negative = student.card.labels.negative
    assert negative is not None
    if 0 < (share := float((taught.argmax(1) == negative).mean())) < 1:
        margin, _ = margins(logits, negative)
        student.head.linear.bias[negative] += float(margin.nan_to_num().quantile(share))


def neighbours(table: pa.Table, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of these rows, from all its sentence's pairs: the entities between its own, and the entities a pair."""
    chosen = table.take(rows)
    entities, pairs = (defaultdict[str, set[tuple[int, ...]]](set) for _ in range(2))
    for text, *offsets in pairs_of(table.filter(pc.is_in(table["text"], chosen["text"]))):
        entities[text] |= {tuple(offsets[:2]), tuple(offsets[2:])}
        pairs[text].add(tuple(offsets))
    between, per_pair = [], []
    for text, head, head_end, tail, tail_end in pairs_of(chosen):
        between.append(
            sum(min(head_end, tail_end) <= start and end <= max(head, tail) for start, end in entities[text])
        )
        per_pair.append(len(entities[text]) / len(pairs[text]))
    return np.array(between), np.array(per_pair)
