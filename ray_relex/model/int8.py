"""A BERT-style encoder's layers with int8 products, for inference on a CPU.

Each input channel is rounded over the range that it had on a sample of the run's own text. Part of that range
moves into the weights (Xiao et al. 2023, SmoothQuant), so that a few large channels do not cost the rest their
precision. The ranges are fixed, so a row's result does not depend on its batch.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from safetensors.torch import load, save
from torch import nn

from ray_relex.model.attention import entity_affinities
from ray_relex.model.batches import Batch
from ray_relex.storage import Location

Ranges = dict[str, torch.Tensor]
"""For each product, [3, inputs]: each input channel's least, mean and greatest value."""

FILE_NAME = "int8.safetensors"
MODEL_TYPES = ("bert", "roberta", "xlm-roberta")
_PRODUCTS = ("attention.self.query", "attention.output.dense", "intermediate.dense", "output.dense")
_SMOOTHING = 0.8


def fits(config: Any) -> bool:
    return config.model_type in MODEL_TYPES and config.hidden_act == "gelu" and not getattr(config, "is_decoder", False)


def read(file: Location) -> Ranges:
    with file.open() as stream:
        return load(stream.read())


def write(ranges: Ranges, file: Location) -> None:
    with file.create() as stream:
        stream.write(save(ranges))


@contextmanager
def watching(layers: nn.ModuleList) -> Iterator[Ranges]:
    """The ranges of what passes through the layers within the block, filled in as it ends."""
    seen: dict[str, list[torch.Tensor]] = {f"{at}.{name}": [] for at in range(len(layers)) for name in _PRODUCTS}
    ranges: Ranges = {}
    with ExitStack() as hooks:
        for name, batches in seen.items():

            def note(module: nn.Module, inputs: tuple[torch.Tensor], batches: list[torch.Tensor] = batches) -> None:
                values = inputs[0][0].float()
                batches.append(torch.stack([values.amin(0), values.mean(0), values.amax(0)]))

            hooks.enter_context(layers.get_submodule(name).register_forward_pre_hook(note))
        yield ranges
    for name, batches in seen.items():
        # Threads finish in any order, so the means are sorted to make their sum repeatable.
        low, mean, high = torch.stack(batches).unbind(1)
        ranges[name] = torch.stack([low.amin(0), mean.sort(0).values.mean(0), high.amax(0)])


class QuantizedLinear:
    """Linear layers that share their input, as one product.

    This is the only use of `torch.ops.onednn`, which is private: torch's public int8 layers are slower, and deprecated.
    """

    def __init__(self, linears: list[nn.Linear], ranges: torch.Tensor) -> None:
        weight, bias = (torch.cat([getattr(one, part).detach() for one in linears]) for part in ("weight", "bias"))
        low, mean, high = ranges
        reach = (high - low).clamp(min=1e-3) / 2
        step = reach**_SMOOTHING / weight.abs().amax(0).clamp(min=1e-5) ** (1 - _SMOOTHING)
        step *= (reach / step).max() / 127
        self._scale = 1 / step
        self._shift = 128 - (high + low) / 2 / step
        scaled = weight * step
        self._steps = scaled.abs().amax(1).clamp(min=1e-12) / 127
        rounded = scaled.div_(self._steps[:, None]).round_()
        # The mean input gets its exact output, whatever the weights lost in rounding.
        self._bias = bias + weight @ mean - self._steps * (rounded @ (mean * self._scale + self._shift))
        self._shift += 0.5  # Casting rounds down.
        self._weight = torch.ops.onednn.qlinear_prepack(rounded.to(torch.int8), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, states: torch.Tensor, activation: str = "none", spent: bool = False) -> torch.Tensor:
        """`spent` states are overwritten, which keeps them in the cache."""
        scaled = torch.addcmul(self._shift, states, self._scale, out=states if spent else None)
        # oneDNN is quick only on unsigned input, and torch casts to that faster in two steps than in one.
        return self.of_rounded(scaled.clamp_(0, 255).short().byte(), activation)

    def of_rounded(self, rounded: torch.Tensor, activation: str = "none") -> torch.Tensor:
        weights = self._weight, self._steps, self._zeros, self._bias
        output: torch.Tensor = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, 0, *weights, 1.0, 0, torch.float32, activation, [], "none"
        )
        return output


class Layer(nn.Module):
    def __init__(self, layer: Any, ranges: Ranges, number: int) -> None:
        super().__init__()
        attention = layer.attention.self
        linears = [[attention.query, attention.key, attention.value]]
        linears += [[layer.get_submodule(name)] for name in _PRODUCTS[1:]]
        self._spread, self._gather, self._up, self._down = (
            QuantizedLinear(group, ranges[f"{number}.{name}"]) for group, name in zip(linears, _PRODUCTS, strict=True)
        )
        self._heads = attention.num_attention_heads
        self.first_norm, self.second_norm = layer.attention.output.LayerNorm, layer.output.LayerNorm

    def forward(
        self, states: torch.Tensor, batch: Batch, wanted: torch.Tensor | None, affinities: list[torch.Tensor] | None
    ) -> torch.Tensor:
        """[tokens, width] in and out. Tokens that are not `wanted` are passed through."""
        spread = self._spread(states)
        if affinities is not None:
            query, key, _ = spread.unflatten(1, (3, self._heads, -1)).unbind(1)
            affinities.append(entity_affinities(query, key, batch))
        attended, kept = self._attend(spread, batch), states
        if wanted is not None:
            attended, kept = attended[wanted], states[wanted]
        kept = self.first_norm(self._gather(attended, spent=True).add_(kept))
        kept = self.second_norm(self._down(self._up(kept, "gelu"), spent=True).add_(kept))
        return kept if wanted is None else states.index_copy(0, wanted, kept)

    def _attend(self, packed: torch.Tensor, batch: Batch) -> torch.Tensor:
        """Sequences of one length lie together, so none is padded. At these sizes, plain products beat SDPA."""
        output = packed.new_empty(len(packed), packed.shape[1] // 3)
        start = 0
        for count, length in batch.runs:
            rows = slice(start, start := start + count * length)
            query, key, value = packed[rows].view(count, length, 3, self._heads, -1).permute(2, 0, 3, 1, 4)
            weights = (query @ key.mT).mul_(query.shape[-1] ** -0.5).softmax(-1)
            output[rows].view(count, length, self._heads, -1).copy_((weights @ value).transpose(1, 2))
        return output
