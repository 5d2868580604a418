"""Pairs a second, from text to labels: a stored model beside a marker BERT-base in plain transformers.

The peer runs in bf16 on batches sorted by length, at the best of several batch sizes. Its head is untrained,
which does not change its speed. The two take turns, and each keeps its best time.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import torch
from transformers import AutoModel, AutoTokenizer

from ray_relex import Extractor
from ray_relex.data.reading import read_table
from ray_relex.data.schema import OFFSETS, Record
from ray_relex.settings import PAPER_ENCODER
from ray_relex.storage import Location

MARKERS = ("[E1]", "[/E1]", "[E2]", "[/E2]")


class MarkerBert:
    def __init__(self, classes: int) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(PAPER_ENCODER)
        self.tokenizer.add_tokens(list(MARKERS), special_tokens=True)
        self.encoder = AutoModel.from_pretrained(PAPER_ENCODER, dtype=torch.bfloat16, add_pooling_layer=False).eval()
        self.encoder.resize_token_embeddings(len(self.tokenizer), mean_resizing=False)
        self.head = torch.nn.Linear(2 * self.encoder.config.hidden_size, classes, dtype=torch.bfloat16)

    @torch.inference_mode()
    def predict(self, rows: list[Record], batch_size: int) -> list[int]:
        ids = self.tokenizer([marked(row) for row in rows], truncation=True)["input_ids"]
        order = sorted(range(len(ids)), key=lambda row: len(ids[row]))
        opening, labels = self.tokenizer.convert_tokens_to_ids(MARKERS[::2]), torch.empty(len(ids), dtype=torch.long)
        for start in range(0, len(order), batch_size):
            chosen = order[start : start + batch_size]
            batch = self.tokenizer.pad({"input_ids": [ids[row] for row in chosen]}, return_tensors="pt")
            states = self.encoder(**batch).last_hidden_state
            at = [(batch["input_ids"] == marker).int().argmax(1) for marker in opening]
            labels[chosen] = self.head(torch.cat([states[range(len(chosen)), column] for column in at], 1)).argmax(1)
        return labels.tolist()


def marked(row: Record) -> str:
    text = row["text"]
    for offset, marker in sorted(zip((row[name] for name in OFFSETS), MARKERS, strict=True), reverse=True):
        text = text[:offset] + marker + text[offset:]
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--input", required=True)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--turns", type=int, default=2)
    options = parser.parse_args()
    rows = read_table(Location.of(options.input))[: options.rows].to_pylist()
    ours = Extractor.load(options.model, device="cpu")
    peer = MarkerBert(len(ours.labels))
    runners: dict[str, Callable] = {"ray-relex": ours.predict}
    runners |= {f"marker BERT, batch {size}": partial(peer.predict, batch_size=size) for size in (16, 32, 64)}
    rates = dict.fromkeys(runners, 0.0)
    for _ in range(options.turns):
        for name, run in runners.items():
            started = time.perf_counter()
            run(rows)
            rates[name] = max(rates[name], len(rows) / (time.perf_counter() - started))
    for name, rate in rates.items():
        print(f"{name}: {rate:.0f} pairs a second")
    print(f"Ratio to the fastest peer: {rates.pop('ray-relex') / max(rates.values()):.2f}")


if __name__ == "__main__":
    main()
