"""The line between related and unrelated pairs, and what a pair's sentence says of its side."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from ray_relex.data.schema import PAIR
from ray_relex.learning.calibration import logits_of
from ray_relex.model.network import Network

LONE_PAIR = 2.0  # The entities for each pair, in a sentence that has one pair.

type _Offsets = dict[str, set[tuple[int, ...]]]


def margins(scores: torch.Tensor, negative: int) -> tuple[torch.Tensor, torch.Tensor]:
    """How far each row's best relation is ahead of no relation, and which relation that is."""
    best, relation = scores.index_fill(1, torch.tensor(negative), -torch.inf).max(1)
    return best - scores[:, negative], relation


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
    chosen = table.take(rows)
    entities, _ = _sentences(table, chosen)
    return np.array(
        [
            sum(min(head_end, tail_end) <= start and end <= max(head, tail) for start, end in entities[text])
            for text, head, head_end, tail, tail_end in _pairs(chosen)
        ]
    )


def entities_per_pair(table: pa.Table, rows: np.ndarray) -> np.ndarray:
    """For each of these rows, the number of its sentence's entities over the number of that sentence's pairs."""
    chosen = table.take(rows)
    entities, pairs = _sentences(table, chosen)
    return np.array([len(entities[text]) / len(pairs[text]) for text in chosen["text"].to_pylist()])


def _sentences(table: pa.Table, chosen: pa.Table) -> tuple[_Offsets, _Offsets]:
    """The distinct entities and pairs that the table has for each chosen text."""
    entities: _Offsets = defaultdict(set)
    pairs: _Offsets = defaultdict(set)
    for text, *offsets in _pairs(table.filter(pc.is_in(table["text"], chosen["text"]))):
        entities[text] |= {tuple(offsets[:2]), tuple(offsets[2:])}
        pairs[text].add(tuple(offsets))
    return entities, pairs


def _pairs(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    return zip(*(table[name].to_pylist() for name in PAIR), strict=True)
