"""Training steps as contenders: our own loop, and transformers with bf16 and fused AdamW."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ray_relex.config.settings import Settings
from ray_relex.data.schema import Record, to_table
from ray_relex.learning.methods import Targets
from ray_relex.learning.schedule import Phase
from ray_relex.learning.training import train
from ray_relex.model.hardware import uses_bf16
from ray_relex.model.network import Network
from ray_relex.speed.marking import Marker
from ray_relex.speed.torch_peers import MarkerModel
from ray_relex.storage import Location

BATCH = 32


class OurSteps:
    """With the default schedule of the model's head. Each call also pays for a new optimiser's state."""

    tunings = (None,)

    def __init__(self, model: Path, device: str) -> None:
        self._network = Network.load(Location.of(model)).place(torch.device(device), "auto")
        self._training = Settings.student if self._network.card.head == "spans" else Settings.paper
        self._no_checkpoint = Location.of(model / "none")

    def __call__(self, rows: Sequence[Record], tuning: None) -> None:
        targets = Targets.of_labels(np.arange(len(rows)) % 2, len(self._network.card.labels))
        phase = Phase("pool", self._network.tokenizer(to_table(rows)), targets, epochs=1)
        training = replace(self._training, batch_size=BATCH)
        train(self._network, [phase], training, 0, self._no_checkpoint, lambda done, total: None)


class TransformersSteps:
    """Each batch is padded to its longest row, and the gradient is clipped, as its `Trainer` does."""

    tunings = (None,)

    def __init__(self, model: Path, device: str) -> None:
        self._device, self._marker = torch.device(device), Marker(model)
        self._model = MarkerModel(model).train().to(self._device)
        self._optimizer = torch.optim.AdamW(self._model.parameters(), Settings.paper.learning_rate, fused=True)

    def __call__(self, rows: Sequence[Record], tuning: None) -> None:
        for batch in self._marker.batches(rows, BATCH, sort=False):
            with torch.autocast(self._device.type, torch.bfloat16, enabled=uses_bf16(self._device, "auto")):
                logits = self._model(batch)
            loss = torch.nn.functional.cross_entropy(logits.float(), torch.from_numpy(batch.rows % 2).to(self._device))
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self._model.parameters(), 1.0, foreach=True)
            self._optimizer.step()
            self._optimizer.zero_grad()
        loss.item()
