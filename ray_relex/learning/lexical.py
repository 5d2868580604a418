"""Fitting the lexical features to the seeds.

Mean vectors blur a relation that hangs on one word, such as "inhibits". Counting words does not, but is far
weaker elsewhere, so it gets any weight only where it holds its own on seeds that it has not seen.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from tokenizers import Tokenizer
from torch.nn.functional import cross_entropy, normalize, one_hot

from ray_relex.model.batches import by_length, pack
from ray_relex.model.lexical import nearby_words
from ray_relex.model.signatures import UNTYPED
from ray_relex.model.tokens import Tokenised

_STEM_LETTERS = 6
_LEAST_SENTENCES = 5
_MOST_STEMS = 2000
_DAMPING = 0.3
_LEAST_WEIGHT = 0.3
_MOST_WEIGHT = 0.5  # The corpus teaches the vectors and not the words, so the seeds alone overrate the words.
_RARE_TYPES = 0.05


@dataclass(frozen=True)
class Words:
    """`counts` [rows, stems] is (token counts @ `stems` - `mean`) / `deviation`."""

    counts: torch.Tensor
    stems: sparse.csr_array
    mean: torch.Tensor
    deviation: torch.Tensor

    @classmethod
    def count(cls, tokenised: Tokenised, tokenizer: Tokenizer) -> Words:
        size = tokenizer.get_vocab_size()
        pieces = [(tokenizer.id_to_token(token) or "").lstrip("Ġ▁").lower()[:_STEM_LETTERS] for token in range(size)]
        stem = np.unique(np.array(pieces, dtype=object), return_inverse=True)[1]
        sentences = np.bincount(np.concatenate([np.unique(stem[ids]) for ids in tokenised.sequences]))
        kept = np.argsort(-sentences, kind="stable")[:_MOST_STEMS]
        stems = sparse.csr_array((np.ones(size, np.float32), (np.arange(size), stem)))
        stems = stems[:, kept[sentences[kept] >= min(_LEAST_SENTENCES, int(sentences.max()))]]
        counts = torch.empty(len(tokenised), stems.shape[1])
        for rows in by_length(tokenised, 32768):
            ids, weights = (part.numpy() for part in nearby_words(pack(tokenised, rows, torch.device("cpu"))))
            cells = np.arange(len(rows)).repeat(ids.shape[1]), ids.ravel()
            tokens = sparse.csr_array((weights.ravel(), cells), (len(rows), size))
            counts[rows] = torch.from_numpy((tokens @ stems).toarray())
        deviation, mean = torch.std_mean(counts, dim=0, correction=0)
        return cls((counts - mean) / (deviation + _DAMPING), stems, mean, deviation + _DAMPING)

    def fit(self, rows: torch.Tensor, labels: torch.Tensor, classes: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Weights [stems, classes], and every row's scores, with each of these `rows` left out of its own."""

        def weigh(sums: torch.Tensor) -> torch.Tensor:
            # Squaring favours the few words that many seeds of a class share.
            return normalize(sums.clamp(min=0) ** 2)

        own = self.counts[rows]
        sums = one_hot(labels, classes).float().T @ own
        scores = self.counts @ weigh(sums).T
        scores[rows, labels] = (weigh(sums[labels] - own) * own).sum(1)
        return weigh(sums).T, scores

    def by_token(self, weights: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The same scores as weights [vocabulary, classes] and a bias."""
        weights = weights / self.deviation[:, None]
        return torch.from_numpy(self.stems @ weights.numpy()), -self.mean @ weights


def spread(scores: torch.Tensor) -> float:
    return float((scores - scores.mean(1, keepdim=True)).square().mean().sqrt()) + 1e-9


def lexical_weight(vectors: torch.Tensor, words: torch.Tensor, labels: torch.Tensor) -> float:
    """The words' share of the mixture that best explains the labels, given two kinds of left-out scores."""
    weights, scales = torch.linspace(0, 0.8, 9), torch.logspace(-0.5, 1, 12)
    vectors, words = vectors / spread(vectors), words / spread(words)
    losses = [
        min(cross_entropy(scale * torch.lerp(vectors, words, weight), labels) for scale in scales) for weight in weights
    ]
    weight = float(weights[torch.stack(losses).argmin()])
    return min(weight, _MOST_WEIGHT) if weight > _LEAST_WEIGHT else 0.0


def type_penalties(signatures: torch.Tensor, labels: torch.Tensor, shape: torch.Size) -> torch.Tensor:
    """The log of the chance that a relation takes types that its seeds lack (Good-Turing), and 0 elsewhere.

    Among many seeds, types that very few have count as lacking: one wrong label would otherwise allow them.
    """
    counts = torch.zeros(shape).index_put_((signatures, labels), torch.ones(len(labels)), accumulate=True)
    counts[UNTYPED] = 0
    rare = counts < _RARE_TYPES * counts.sum(0)
    chance = ((counts * (rare | (counts == 1))).sum(0) + 0.1) / (counts.sum(0) + 0.1)
    penalties = chance.log() * (rare | (counts == 0))
    penalties[UNTYPED] = 0
    return penalties
