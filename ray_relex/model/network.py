"""An encoder with its head and tokenizer: the thing that is trained, stored and run."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer

from ray_relex.config.settings import Precision
from ray_relex.data.definitions import allowed_classes
from ray_relex.errors import InputError, StoppedError
from ray_relex.model import int8, tokens
from ray_relex.model.batches import Batch, by_length, by_text, pack
from ray_relex.model.card import Card
from ray_relex.model.encoder import Encoder
from ray_relex.model.hardware import attention_kernels, batch_tokens, to_device, uses_bf16, uses_int8
from ray_relex.model.heads import MarkerHead, SpanHead
from ray_relex.model.lexical import LexicalScorer
from ray_relex.model.threads import map_batches
from ray_relex.storage import Location

_GPU_PART_TEXTS = 2048
_HEAD_FILE = "head.safetensors"
_STORED_AS = "cues."  # Model format 1 keeps the lexical scorer's tensors under this prefix.


class Network(torch.nn.Module):
    def __init__(self, card: Card, encoder: Encoder, tokenizer: tokens.PairTokenizer) -> None:
        super().__init__()
        self.card = card
        self.encoder = encoder
        self.tokenizer = tokenizer
        classes = len(card.labels)
        self.head: MarkerHead | SpanHead
        if card.head == "markers":
            self.head = MarkerHead(encoder.width, classes, card.hidden_layer)
        else:
            lexical = LexicalScorer(
                tokenizer.tokenizer.get_vocab_size(), len(card.signatures), classes, card.labels.negative
            )
            affinities = encoder.affinities if card.attention else 0
            self.head = SpanHead(encoder.width, len(card.layers), affinities, classes, lexical)
        self.device = torch.device("cpu")
        self.bf16 = False
        self._ranges: int8.Ranges | None = None

    @classmethod
    def pretrained(cls, card: Card, tokenizer: Tokenizer) -> Network:
        """The card's encoder with a new head, and new markers if the head reads them."""
        pair_tokenizer = tokens.PairTokenizer(tokenizer, card.head, card.max_tokens, card.signatures)
        network = cls(card, Encoder(card.encoder, card.layers), pair_tokenizer)
        if card.head == "markers":
            size = network.tokenizer.first_marker + tokens.MARKERS
            network.encoder.model.resize_token_embeddings(size, mean_resizing=False)
        return network

    @classmethod
    def load(cls, folder: Location) -> Network:
        card = Card.read(folder)
        try:
            with folder.on_disk() as path:
                tokenizer = tokens.PairTokenizer.load(Location.of(path), card)
                network = cls(card, Encoder(path, card.layers), tokenizer)
                head = _renamed(load_file(path / _HEAD_FILE), _STORED_AS, "lexical.")
                if isinstance(network.head, SpanHead) and "quadratic.centre" in head:
                    network.head.add_quadratic(len(head["quadratic.centre"]))
                network.head.load_state_dict(head)
                if (path / int8.FILE_NAME).exists():
                    network._ranges = int8.read(Location.of(path / int8.FILE_NAME))
        except (OSError, SafetensorError) as error:
            raise InputError(f"The model in {folder} is incomplete ({error}); copy it again") from None
        return network

    def save(self, folder: Location) -> None:
        with tempfile.TemporaryDirectory() as draft:
            try:
                self.encoder.save(Path(draft))
                save_file(_renamed(self.head.state_dict(), "lexical.", _STORED_AS), Path(draft, _HEAD_FILE))
            except SafetensorError as error:
                raise StoppedError(f"Cannot write a model to the temporary folder {draft}: {error}") from None
            self.tokenizer.tokenizer.save(str(Path(draft, tokens.FILE_NAME)))
            for file in Location.of(draft).children():
                file.copy_to(folder / file.name)
        self.card.write(folder)

    def place(self, device: torch.device, precision: Precision) -> Network:
        self.device, self.bf16 = device, uses_bf16(device, precision)
        return self.to(device)

    def for_inference(self, device: torch.device, precision: Precision, ranges: int8.Ranges | None = None) -> Network:
        """Rounds the weights once rather than for every batch, so the result is not for saving."""
        self.place(device, precision).eval()
        if (ranges := ranges or self._ranges) and uses_int8(device, precision):
            self.encoder.round_to_int8(ranges)
            self.bf16 = False
        for module in self.encoder.modules():
            if self.bf16 and isinstance(module, torch.nn.Linear):
                module.bfloat16()
        return self

    def pool(self, batch: Batch) -> torch.Tensor:
        affinities: list[torch.Tensor] = []
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16), attention_kernels(self.device):
            states = self.encoder(batch, affinities if self.card.attention else None)
        return self.head.pool(states, affinities, batch)

    def forward(self, batch: Batch) -> torch.Tensor:
        """Logits, [pairs, classes]. The head always runs in fp32."""
        return self.head(self.pool(batch), batch)

    def run(self, table: pa.Table, pooled: bool = False, inputs: np.ndarray | None = None) -> np.ndarray:
        """Probabilities [rows, classes] in the table's order, or the head's input if `pooled`.

        Given the head's `inputs` from an earlier run, the encoder is spared.
        """
        if pooled:
            return self._in_batches(table, True, inputs)
        return torch.from_numpy(self.logits(table, inputs) / self.card.temperature).softmax(1).numpy()

    def logits(self, table: pa.Table, inputs: np.ndarray | None = None) -> np.ndarray:
        """Minus infinity for a relation whose definitions do not fit the row's types."""
        logits = self._in_batches(table, False, inputs)
        if self.card.definitions:
            logits[~allowed_classes(table, self.card.definitions, self.card.labels)] = -np.inf
        return logits

    def _in_batches(self, table: pa.Table, pooled: bool, inputs: np.ndarray | None) -> np.ndarray:
        """Nothing waits for a GPU until the end, so it works on one part while the host tokenises the next."""

        @torch.inference_mode()
        def one(tokenised: tokens.Tokenised, part: np.ndarray, rows: np.ndarray) -> torch.Tensor:
            batch = pack(tokenised, rows, self.device)
            vectors = self.pool(batch) if inputs is None else to_device(inputs[part[rows]], self.device)
            return vectors if pooled else self.head(vectors, batch)

        outputs, order = [], []
        for part in [np.arange(len(table))] if self.device.type == "cpu" else by_text(table, _GPU_PART_TEXTS):
            tokenised = self.tokenizer(table if len(part) == len(table) else table.take(part))
            batches = by_length(tokenised, batch_tokens(self.device))
            outputs += map_batches(partial(one, tokenised, part), batches, self.device)
            order.append(part[np.concatenate(batches)])
        return torch.cat(outputs).cpu().numpy()[np.concatenate(order).argsort()]


def _renamed(tensors: dict[str, torch.Tensor], old: str, new: str) -> dict[str, torch.Tensor]:
    return {name.replace(old, new): tensor for name, tensor in tensors.items()}
