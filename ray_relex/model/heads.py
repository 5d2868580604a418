"""From the encoder's token vectors to a score for each class."""

import math

import torch
from torch import nn
from torch.nn.functional import embedding_bag, normalize

from ray_relex.model.batches import Batch
from ray_relex.model.lexical import LexicalScorer

_BETWEEN_WEIGHT = 1.4
_ATTENTION_WEIGHT = 0.7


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

    def pool(self, states: list[torch.Tensor], affinities: list[torch.Tensor], batch: Batch) -> torch.Tensor:
        return states[-1][batch.spans[:, ::2]].flatten(1).float()

    def forward(self, pooled: torch.Tensor, batch: Batch) -> torch.Tensor:
        return self.linear(self.dropout(self.hidden(pooled)))


class Quadratic(nn.Module):
    """A quadratic form for each class, in a few directions of the features. It is fitted, and never trained."""

    projection: torch.Tensor
    centre: torch.Tensor
    forms: torch.Tensor

    def __init__(self, features: int, directions: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("projection", torch.zeros(features, directions))
        self.register_buffer("centre", torch.zeros(directions))
        self.register_buffer("forms", torch.zeros(classes, directions, directions))

    def directions(self, features: torch.Tensor) -> torch.Tensor:
        return normalize(features @ self.projection - self.centre)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """[pairs, features] in, [pairs, classes] out."""
        directions = self.directions(features)
        products = (directions @ self.forms.flatten(0, 1).T).unflatten(1, self.forms.shape[:2])
        return (products * directions[:, None]).sum(2)


class SpanHead(nn.Module):
    """A linear layer over the mean vectors of the head, the tail and the tokens between, plus lexical scores.

    Mean vectors say little of whether two entities belong together, so it may also read their `affinities`. A
    teacher that had enough to learn from adds a `quadratic` term.
    """

    mean: torch.Tensor
    deviation: torch.Tensor
    affinity_moments: torch.Tensor

    def __init__(self, width: int, layers: int, affinities: int, classes: int, lexical: LexicalScorer) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(layers, 3, width))
        self.register_buffer("deviation", torch.ones(layers, 3, width))
        moments = torch.stack([torch.zeros(affinities), torch.ones(affinities)])
        self.register_buffer("affinity_moments", moments, persistent=bool(affinities))
        self.linear = nn.Linear(layers * 4 * width + affinities, classes)
        self.lexical = lexical
        self.quadratic: Quadratic | None = None

    def add_quadratic(self, directions: int) -> Quadratic:
        self.quadratic = Quadratic(self.linear.in_features, directions, self.linear.out_features)
        return self.quadratic.to(self.mean.device)

    def pool(self, states: list[torch.Tensor], affinities: list[torch.Tensor], batch: Batch) -> torch.Tensor:
        """[pairs, layers * 3 * width + affinities + 1]. The last is 1 if the head comes first, and 0 if not."""
        spans = batch.spans
        parts = [embedding_bag(batch.span_tokens, s.float(), batch.span_offsets).view(len(spans), -1) for s in states]
        parts += [torch.cat(affinities, 2).flatten(1)] if affinities else []
        return torch.cat([*parts, (spans[:, 0] <= spans[:, 2])[:, None]], 1)

    def turned(self, pooled: torch.Tensor) -> torch.Tensor:
        """What `pool` would give for each pair with its tail as the head."""
        vectors, affinities, forward = self._parts(pooled)
        back = affinities.roll(affinities.shape[1] // 2, 1)
        return torch.cat([vectors[:, :, [1, 0, 2]].flatten(1), back, 1 - forward], 1)

    def standardise_on(self, pooled: torch.Tensor) -> None:
        vectors, affinities, _ = self._parts(pooled)
        for values, moments in ((vectors, (self.mean, self.deviation)), (affinities, self.affinity_moments)):
            if values.numel():
                deviation, mean = torch.std_mean(values, dim=0, correction=0)
                moments[0].copy_(mean)
                # The floor keeps a dimension that is constant in a tiny corpus from blowing up on new text.
                moments[1].copy_(deviation.clamp(min=0.05 * float(deviation.mean()) + 1e-6))

    def features(self, pooled: torch.Tensor) -> torch.Tensor:
        """[pairs, layers * 4 * width + affinities], of length 1. "Between" takes one of two slots, by direction."""
        vectors, affinities, forward = self._parts(pooled)
        mean, deviation = self.mean.to(pooled.device), self.deviation.to(pooled.device)  # Closed-form fits use the CPU.
        vectors, forward = normalize((vectors - mean) / deviation, dim=-1), forward[..., None, None]
        between = _BETWEEN_WEIGHT * vectors[:, :, 2:]
        spans = normalize(torch.cat([vectors[:, :, :2], between * forward, between * (1 - forward)], 2).flatten(1))
        if not affinities.shape[1]:
            return spans
        mean, deviation = self.affinity_moments.to(pooled.device)
        attention = _ATTENTION_WEIGHT * normalize((affinities - mean) / deviation)
        return torch.cat([spans, attention], 1) / math.hypot(1, _ATTENTION_WEIGHT)

    def _parts(self, pooled: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        vectors, affinities, forward = pooled.tensor_split([self.mean.numel(), -1], 1)
        return vectors.unflatten(1, self.mean.shape), affinities, forward

    def forward(self, pooled: torch.Tensor, batch: Batch) -> torch.Tensor:
        features = self.features(pooled)
        return self.linear(features) + self.lexical(batch) + (self.quadratic(features) if self.quadratic else 0)
