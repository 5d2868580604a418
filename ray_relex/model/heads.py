"""From the encoder's token vectors to a score for each class."""

import torch
from torch import nn
from torch.nn.functional import embedding_bag, normalize

from ray_relex.model.batches import Batch
from ray_relex.model.lexical import LexicalScorer

_BETWEEN_WEIGHT = 1.4


class MarkerHead(nn.Module):
    """Classifies the two opening markers' vectors, concatenated (Soares et al. 2019)."""

    def __init__(self, width: int, classes: int, hidden_layer: bool) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(2 * width, width), nn.Tanh()) if hidden_layer else nn.Identity()
        self.dropout = nn.Dropout(0.1)
        self.linear = nn.Linear(width if hidden_layer else 2 * width, classes)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, std=0.02)
                nn.init.zeros_(layer.bias)

    def pool(self, states: list[torch.Tensor], batch: Batch) -> torch.Tensor:
        return states[-1][batch.spans[:, ::2]].flatten(1).float()

    def forward(self, pooled: torch.Tensor, batch: Batch) -> torch.Tensor:
        return self.linear(self.dropout(self.hidden(pooled)))


class SpanHead(nn.Module):
    """A linear layer over the mean vectors of the head, the tail and the tokens between, plus lexical scores."""

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, width: int, layers: int, classes: int, lexical: LexicalScorer) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(layers, 3, width))
        self.register_buffer("deviation", torch.ones(layers, 3, width))
        self.linear = nn.Linear(layers * 4 * width, classes)
        self.lexical = lexical

    def pool(self, states: list[torch.Tensor], batch: Batch) -> torch.Tensor:
        """[pairs, layers * 3 * width + 1]: the mean vectors, then 1 if the head comes first and 0 if not."""
        spans = batch.spans
        means = [embedding_bag(batch.span_tokens, s.float(), batch.span_offsets).view(len(spans), -1) for s in states]
        return torch.cat([*means, (spans[:, 0] <= spans[:, 2])[:, None]], 1)

    def standardise_on(self, pooled: torch.Tensor) -> None:
        deviation, mean = torch.std_mean(pooled[:, :-1], dim=0, correction=0)
        self.mean.copy_(mean.view_as(self.mean))
        # The floor keeps a dimension that is constant in a tiny corpus from blowing up on new text.
        self.deviation.copy_(deviation.clamp(min=0.05 * float(deviation.mean()) + 1e-6).view_as(self.mean))

    def features(self, pooled: torch.Tensor) -> torch.Tensor:
        """[pairs, layers * 4 * width], of length 1. "Between" takes one of two slots, by direction."""
        mean, deviation = self.mean.to(pooled.device), self.deviation.to(pooled.device)  # Closed-form fits use the CPU.
        vectors = normalize((pooled[:, :-1].unflatten(1, mean.shape) - mean) / deviation, dim=-1)
        forward = pooled[:, -1, None, None, None]
        between = _BETWEEN_WEIGHT * vectors[:, :, 2:]
        return normalize(torch.cat([vectors[:, :, :2], between * forward, between * (1 - forward)], 2).flatten(1))

    def forward(self, pooled: torch.Tensor, batch: Batch) -> torch.Tensor:
        return self.linear(self.features(pooled)) + self.lexical(batch)
