"""Attention over a packed batch, plugged into transformers' own encoders."""

from typing import Any

import torch
from torch.nn.functional import embedding_bag, scaled_dot_product_attention
from transformers import AttentionInterface

from ray_relex.model.batches import Batch

NAME = "relex_packed"


def packed_attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    packed: Batch,
    dropout: float = 0.0,
    scaling: float | None = None,
    sliding_window: int | None = None,
    affinities: list[torch.Tensor] | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """[1, heads, tokens, width] in, [1, tokens, heads, width] out.

    Only this step, a few percent of the work, sees padding: one call then serves all the sequences.
    The layer's `entity_affinities` are added to `affinities`, if that is given.
    """
    if affinities is not None:
        affinities.append(entity_affinities(query[0].transpose(0, 1), key[0].transpose(0, 1), packed))
    count, longest = packed.grid.shape
    # On a CPU, attention's backward pass is far slower in bf16.
    dtype = torch.float32 if query.requires_grad and query.is_cpu else value.dtype

    def spread(states: torch.Tensor) -> torch.Tensor:
        states = states[0].transpose(0, 1).to(dtype)
        if packed.filled is not None:
            states = states.index_select(0, packed.grid.flatten())
        return states.unflatten(0, (count, longest)).transpose(1, 2)

    mask = None if packed.filled is None else packed.filled[:, None, None, :]
    if sliding_window is not None and longest > sliding_window:
        columns = torch.arange(longest, device=query.device)
        near = (columns[:, None] - columns).abs() < sliding_window
        # Padding attends to itself, so that no row of the mask is empty.
        mask = near if mask is None else (mask & near) | (columns[:, None] == columns)
    with torch.autocast(query.device.type, enabled=False):
        output = scaled_dot_product_attention(
            spread(query), spread(key), spread(value), mask, dropout_p=dropout, scale=scaling
        )
    output = output.transpose(1, 2).flatten(0, 1)
    if packed.filled is not None:
        output = output.index_select(0, packed.slots)
    return output[None].to(value.dtype), None


def entity_affinities(query: torch.Tensor, key: torch.Tensor, batch: Batch) -> torch.Tensor:
    """[tokens, heads, width] in, [pairs, 2, heads] out: the attention logit from the head to the tail, and back.

    Each is measured from the logit of the first token, on which an attention head rests when it has nothing to say.
    """
    queries, keys = (
        embedding_bag(batch.entity_tokens, states.flatten(1).float(), batch.entity_offsets).view(-1, 3, *key.shape[1:])
        for states in (query, key)
    )
    return (queries[:, :2] * (keys[:, :2].flip(1) - keys[:, 2:])).sum(-1)


AttentionInterface.register(NAME, packed_attention)
