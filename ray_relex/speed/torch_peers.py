"""A marker model in plain transformers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from transformers import AutoModel

from ray_relex.data.schema import Record
from ray_relex.model.card import Card
from ray_relex.model.hardware import attention_kernels, uses_bf16
from ray_relex.model.heads import MarkerHead
from ray_relex.model.pretrained import load_model
from ray_relex.model.threads import map_batches
from ray_relex.speed.marking import Marker, Padded, in_order
from ray_relex.storage import Location

_OPENNRE_WIDTH = 128


class MarkerModel(torch.nn.Module):
    def __init__(self, model: Path) -> None:
        super().__init__()
        card = Card.read(Location.of(model))
        self.encoder = load_model(AutoModel, model)
        self.encoder.pooler = None
        self.head = MarkerHead(self.encoder.config.hidden_size, len(card.labels), card.hidden_layer)
        self.head.load_state_dict(load_file(model / "head.safetensors"))

    def forward(self, batch: Padded) -> torch.Tensor:
        device = self.head.linear.weight.device
        ids, mask, opening = (torch.from_numpy(array).to(device) for array in (batch.ids, batch.mask, batch.opening))
        with attention_kernels(device):
            states = self.encoder(input_ids=ids, attention_mask=mask.long()).last_hidden_state
        markers = states[torch.arange(len(ids), device=device)[:, None], opening].flatten(1)
        logits: torch.Tensor = self.head.linear(self.head.hidden(markers))
        return logits


class Transformers:
    """Sorted batches in bf16, compiled on a GPU. A tuning is a batch size, and whether each core takes its own."""

    def __init__(self, model: Path, device: str, like_opennre: bool = False) -> None:
        self._device, self._sort = torch.device(device), not like_opennre
        self._marker = Marker(model, _OPENNRE_WIDTH if like_opennre else None)
        self._model = MarkerModel(model).eval().to(self._device)
        self.tunings = [(32, False)]
        if not like_opennre:
            self._model.to(torch.bfloat16 if uses_bf16(self._device, "auto") else torch.float32)
            self.tunings = [(size, apart) for size in (8, 16, 32) for apart in (False, True)]
            if self._device.type == "cuda":
                self._model.encoder.compile(dynamic=True)
                self.tunings = [(size, False) for size in (128, 256, 512)]

    def __call__(self, rows: Sequence[Record], tuning: tuple[int, bool]) -> np.ndarray:
        @torch.inference_mode()
        def one(batch: Padded) -> torch.Tensor:
            return self._model.forward(batch).argmax(1)

        batches = self._marker.batches(rows, tuning[0], self._sort)
        labels = map_batches(one, batches, self._device) if tuning[1] else list(map(one, batches))
        return in_order(batches, [some.cpu().numpy() for some in labels])
