"""A pretrained encoder, cut off above the last layer that is read."""

from pathlib import Path

import torch
from transformers import AutoConfig, AutoModel

from ray_relex.model import attention, int8
from ray_relex.model.batches import Batch
from ray_relex.model.pretrained import first_position, load_model, quietly

PACKED_TYPES = ("bert", "roberta", "xlm-roberta", "modernbert")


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
        self.packs = config.model_type in PACKED_TYPES and not getattr(config, "is_decoder", False)
        if self.packs:
            self.model.set_attn_implementation(attention.NAME)

    @property
    def width(self) -> int:
        return int(self.model.config.hidden_size)

    def forward(self, batch: Batch) -> list[torch.Tensor]:
        """[tokens, width] for each layer that is read."""
        if self.packs:
            positions = batch.positions[None] + first_position(self.model.config)
            if self.rounded:
                return self._through_int8(self.model.embeddings(batch.ids[None], position_ids=positions)[0], batch)
            inputs = {"input_ids": batch.ids[None], "position_ids": positions, "packed": batch}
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

    def _through_int8(self, states: torch.Tensor, batch: Batch) -> list[torch.Tensor]:
        read = []
        for depth, layer in enumerate(self.model.encoder.layer, 1):
            states = layer(states, batch, batch.spanned() if depth == self.layers[-1] else None)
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
