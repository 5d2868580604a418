"""Evidence that needs no encoder: the words near the entities, and the entities' types."""

import torch
from torch import nn
from torch.nn.functional import embedding_bag

from ray_relex.model.batches import Batch
from ray_relex.model.signatures import FIRST_SIGNATURE

_REACH = 8.0
_OUTSIDE_WEIGHT = 0.7


def nearby_words(batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
    """Each pair's token ids and their weights, both [pairs, longest]. Weight falls with distance from an entity."""
    at = batch.grid[batch.sequence]
    head_start, head_end, tail_start, tail_end = batch.spans.T[..., None]
    distance = torch.minimum(
        torch.maximum(head_start - 1 - at, at - head_end), torch.maximum(tail_start - 1 - at, at - tail_end)
    )
    between = (at >= torch.minimum(head_end, tail_end)) & (at < torch.maximum(head_start, tail_start))
    weights = torch.exp(-distance / _REACH) * torch.where(between, 1.0, _OUTSIDE_WEIGHT) * (distance >= 0)
    return batch.ids[at], weights if batch.filled is None else weights * batch.filled[batch.sequence]


def objections(scores: torch.Tensor, negative: int | None) -> torch.Tensor:
    """How far each relation is behind the best. Words tell relations apart, and leave "no relation" alone."""
    relation = torch.arange(scores.shape[1], device=scores.device) != (-1 if negative is None else negative)
    return (scores - scores.masked_fill(~relation, -torch.inf).amax(1, keepdim=True)) * relation


class LexicalScorer(nn.Module):
    """Fitted with the closed-form teacher, and never trained."""

    words: torch.Tensor
    word_bias: torch.Tensor
    types: torch.Tensor

    def __init__(self, vocabulary: int, signatures: int, classes: int, negative: int | None) -> None:
        super().__init__()
        self.register_buffer("words", torch.zeros(vocabulary, classes))
        self.register_buffer("word_bias", torch.zeros(classes))
        self.register_buffer("types", torch.zeros(FIRST_SIGNATURE + signatures, classes))
        self._negative = negative

    def forward(self, batch: Batch) -> torch.Tensor:
        """[pairs, classes], to add to the logits."""
        ids, weights = nearby_words(batch)
        scores = embedding_bag(ids, self.words, mode="sum", per_sample_weights=weights) + self.word_bias
        return objections(scores, self._negative) + self.types[batch.signatures]
