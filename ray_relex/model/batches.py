"""Packed batches: sequences laid end to end, with no padding."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from ray_relex.model.hardware import to_device
from ray_relex.model.tokens import Tokenised


@dataclass(frozen=True)
class Batch:
    """`ids` and `positions` are [tokens]; `spans` [pairs, 4] indexes them.

    `sequence` [pairs] is each pair's row of `grid`, and `signatures` [pairs] numbers its entities' types.
    `grid` [sequences, longest] says which token belongs in each cell of a padded layout, and `slots`
    [tokens] is the inverse. `filled` marks the cells that are not padding, and is None if all are filled.
    Sequences are in rising length, and `runs` has the count and the length of each group of equally long ones.
    `span_tokens` lists the tokens of each pair's head, its tail and the text between, starting at `span_offsets`.
    `entity_tokens` and `entity_offsets` do the same for its head, its tail and its sequence's first token.
    """

    ids: torch.Tensor
    positions: torch.Tensor
    spans: torch.Tensor
    sequence: torch.Tensor
    signatures: torch.Tensor
    grid: torch.Tensor
    slots: torch.Tensor
    filled: torch.Tensor | None
    runs: list[tuple[int, int]]
    span_tokens: torch.Tensor
    span_offsets: torch.Tensor
    entity_tokens: torch.Tensor
    entity_offsets: torch.Tensor

    def spanned(self) -> torch.Tensor:
        """The tokens that lie in or between some pair's entities. No head reads any other."""
        ones = torch.ones(len(self.spans), dtype=torch.long, device=self.spans.device)
        edges = ones.new_zeros(len(self.ids) + 1)
        edges.index_add_(0, self.spans.amin(1), ones).index_add_(0, self.spans.amax(1), -ones)
        return edges.cumsum(0).nonzero()[:, 0]


def pack(tokenised: Tokenised, rows: np.ndarray, device: torch.device) -> Batch:
    used, local = np.unique(tokenised.sequence[rows], return_inverse=True)
    lengths = np.array([len(tokenised.sequences[index]) for index in used])
    order = lengths.argsort(kind="stable")
    sequences, lengths, local = [tokenised.sequences[i] for i in used[order]], lengths[order], order.argsort()[local]
    starts = np.cumsum(lengths) - lengths
    columns = np.arange(lengths.max())
    filled = columns < lengths[:, None]
    spans = tokenised.spans[rows] + starts[local, None]
    span_tokens, span_offsets = _tokens_of(spans, spans[:, 1::2].min(1), spans[:, ::2].max(1))
    entity_tokens, entity_offsets = _tokens_of(spans, starts[local], starts[local] + 1)
    tensor = partial(to_device, device=device)
    return Batch(
        ids=tensor(np.concatenate(sequences, dtype=np.int64)),
        positions=tensor(np.broadcast_to(columns, filled.shape)[filled]),
        spans=tensor(spans),
        sequence=tensor(local),
        signatures=tensor(tokenised.signatures[rows]),
        grid=tensor(starts[:, None] + columns * filled),
        slots=tensor(np.flatnonzero(filled)),
        filled=None if filled.all() else tensor(filled),
        runs=[(count, length) for length, count in Counter(lengths.tolist()).items()],
        span_tokens=tensor(span_tokens),
        span_offsets=tensor(span_offsets),
        entity_tokens=tensor(entity_tokens),
        entity_offsets=tensor(entity_offsets),
    )


def _tokens_of(spans: np.ndarray, third_start: np.ndarray, third_end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their number depends on the data, so listing them on a GPU would make the host wait for it."""
    starts = np.column_stack([spans[:, ::2], third_start]).ravel()
    ends = np.column_stack([spans[:, 1::2], third_end]).ravel()
    sizes = (ends - starts).clip(min=0)
    offsets = sizes.cumsum() - sizes
    return (starts - offsets).repeat(sizes) + np.arange(sizes.sum()), offsets


def by_length(tokenised: Tokenised, max_tokens: int) -> list[np.ndarray]:
    """The rows of each inference batch: sequences of similar length, each with all its pairs."""
    batch_of = np.empty(len(tokenised.sequences), np.int64)
    for number, some in enumerate(in_sorted_batches(np.array(list(map(len, tokenised.sequences))), max_tokens)):
        batch_of[some] = number
    return _groups(batch_of[tokenised.sequence])


def in_sorted_batches(lengths: np.ndarray, max_tokens: int) -> list[np.ndarray]:
    """The sequences of each batch, longest first. Even padded, a batch of several has at most `max_tokens`."""
    order, batches = np.argsort(-lengths, kind="stable"), []
    while len(order):
        count = max(1, max_tokens // int(lengths[order[0]]))
        batches.append(order[:count])
        order = order[count:]
    return batches


def by_text(table: pa.Table, max_texts: int) -> list[np.ndarray]:
    """The rows of each part of a table, with all the pairs of a text in one part."""
    return _groups(pc.index_in(table["text"], table["text"].unique()).to_numpy() // max_texts)


def _groups(keys: np.ndarray) -> list[np.ndarray]:
    rows = np.argsort(keys, kind="stable")
    return np.split(rows, np.flatnonzero(np.diff(keys[rows])) + 1)
