"""A pretrained encoder, cut off above the last layer that is read."""

from pathlib import Path

import torch
from transformers import AutoConfig, AutoModel

from ray_relex.model import attention, int8
from ray_relex.model.batches import Batch
from ray_relex.model.pretrained import first_position, load_model, packs, quietly


class Encoder(torch.nn.Module):
    def __init__(self, source: str | Path, layers: tuple[int, ...]) -> None:
        super().__init__()
        with quietly():
            config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        if layers[-1] < config.num_hidden_layers:
            config.num_hidden_layers = layers[-1]
            if getattr(config, "layer_types", None):
                config.layer_types = config.layer_types[: layers[-1]]
        self.model = load_model(AutoModel, source, config=config, dtype=torch.float32)
        if getattr(self.model, "pooler", None) is not None:
            self.model.pooler = None
        self.layers = layers
        self.rounded = False
        self.packs = packs(config)
        if self.packs:
            self.model.set_attn_implementation(attention.NAME)

    @property
    def width(self) -> int:
        return int(self.model.config.hidden_size)

    @property
    def affinities(self) -> int:
        """How many numbers `forward` can give of a pair's attention."""
        return 2 * self.layers[-1] * int(self.model.config.num_attention_heads)

    def forward(self, batch: Batch, affinities: list[torch.Tensor] | None = None) -> list[torch.Tensor]:
        """[tokens, width] for each layer that is read. A packed encoder adds every layer's to `affinities`."""
        if self.packs:
            positions = batch.positions[None] + first_position(self.model.config)
            if self.rounded:
                embedded = self.model.embeddings(batch.ids[None], position_ids=positions)[0]
                return self._through_int8(embedded, batch, affinities)
            inputs = {
                "input_ids": batch.ids[None],
                "position_ids": positions,
                "packed": batch,
                "affinities": affinities,
            }
        else:
            filled = torch.ones_like(batch.grid, dtype=torch.bool) if batch.filled is None else batch.filled
            ids = batch.ids[batch.grid].masked_fill(~filled, self.model.config.pad_token_id or 0)
            inputs = {"input_ids": ids, "attention_mask": filled.long()}
        output = self.model(**inputs, output_hidden_states=len(self.layers) > 1)
        states = [output.hidden_states[layer] for layer in self.layers[:-1]] + [output.last_hidden_state]
        return [state[0] if self.packs else state.flatten(0, 1)[batch.slots] for state in states]

    def round_to_int8(self, ranges: int8.Ranges) -> None:
        """The result can be neither trained nor saved."""
        stack = self.model.encoder.layer
        for number in range(len(stack)):
            stack[number] = int8.Layer(stack[number], ranges, number)
        self.rounded = True

    def _through_int8(
        self, states: torch.Tensor, batch: Batch, affinities: list[torch.Tensor] | None
    ) -> list[torch.Tensor]:
        read = []
        for depth, layer in enumerate(self.model.encoder.layer, 1):
            states = layer(states, batch, batch.spanned() if depth == self.layers[-1] else None, affinities)
            read += [states] * (depth in self.layers)
        return read

    def freeze_below(self, share: float) -> None:
        """Stop training the embeddings and that share of the layers, which then need no backward pass."""
        depth = self.layers[-1]
        stacks = [m for m in self.model.modules() if isinstance(m, torch.nn.ModuleList) and len(m) == depth]
        if share and stacks:
            self.model.requires_grad_(False)
            stacks[0][int(share * depth) :].requires_grad_(True)

    def save(self, folder: Path) -> None:
        with quietly():
            self.model.save_pretrained(folder)
