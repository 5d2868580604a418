"""Entities from a Hugging Face token-classification model."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForTokenClassification, AutoTokenizer

from ray_relex.config.settings import Precision
from ray_relex.errors import InputError
from ray_relex.extraction.mentions import Mention
from ray_relex.model.batches import in_sorted_batches
from ray_relex.model.hardware import attention_kernels, batch_tokens, pick_device, uses_bf16
from ray_relex.model.pretrained import Pretrained, load_model, quietly

_INITIALS = re.compile(r"(?<![\w.])(?:[^\W\d]\.){2,}")
_TAG = re.compile(r"(?:([BIELSU])[-_])?(.*)")


@dataclass(frozen=True)
class Tagger:
    """A word takes its first token's tag. A sentence too long for the model is tagged a window at a time."""

    source: str
    fingerprint: str
    max_tokens: int
    gpu: bool | None = None
    precision: Precision = "auto"

    @classmethod
    def find(cls, name: str | Path, gpu: bool | None = None, precision: Precision = "auto") -> Tagger:
        found = Pretrained.find(str(name))
        kinds = AutoConfig.from_pretrained(found.source).architectures or []
        if not any(kind.endswith("ForTokenClassification") for kind in kinds):
            raise InputError(f"{name} is not a token-classification model; choose one such as dslim/bert-base-NER")
        return cls(found.source, found.fingerprint, found.max_tokens, gpu, precision)

    @torch.inference_mode()
    def __call__(self, sentences: Sequence[str]) -> list[list[Mention]]:
        if not sentences:
            return []
        tokenizer, model = self._parts
        windows = tokenizer(
            list(sentences), truncation=True, max_length=self.max_tokens, return_overflowing_tokens=True
        )
        ids = windows["input_ids"]
        tags: dict[int, list[int]] = {}
        for chosen in in_sorted_batches(np.array(list(map(len, ids))), batch_tokens(model.device)):
            batch = tokenizer.pad({"input_ids": [ids[window] for window in chosen]}, return_tensors="pt")
            with attention_kernels(model.device):
                logits = model(**batch.to(model.device)).logits
            tags |= dict(zip(chosen.tolist(), logits.argmax(2).tolist(), strict=True))
        words: list[dict[int, tuple[int, int, str]]] = [{} for _ in sentences]
        for window, sentence in enumerate(windows["overflow_to_sample_mapping"]):
            tokens = windows.encodings[window]
            for word, (start, end), tag in zip(tokens.word_ids, tokens.offsets, tags[window], strict=False):
                if word is not None:
                    first, _, label = words[sentence].get(word, (start, end, model.config.id2label[tag]))
                    words[sentence][word] = first, end, label
        return [
            decode(text, _with_initials(text, found.values())) for text, found in zip(sentences, words, strict=True)
        ]

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        device = pick_device(self.gpu)
        dtype = torch.bfloat16 if uses_bf16(device, self.precision) else torch.float32
        with quietly():
            tokenizer = AutoTokenizer.from_pretrained(self.source, padding_side="right", split_special_tokens=True)
        return tokenizer, load_model(AutoModelForTokenClassification, self.source, dtype=dtype).to(device).eval()


def _with_initials(text: str, words: Iterable[tuple[int, int, str]]) -> Iterator[tuple[int, int, str]]:
    """Tokenizers cut "U.S." into four words, which would become two entities."""
    ends, taken = {found.start(): found.end() for found in _INITIALS.finditer(text)}, 0
    for start, end, tag in words:
        if end > taken:
            yield max(start, taken), (taken := max(end, ends.get(start, 0))), tag


def decode(text: str, words: Iterable[tuple[int, int, str]]) -> list[Mention]:
    """Entities from each word's start, end and tag, in the IO, BIO, BIOES or BILOU scheme."""
    mentions: list[Mention] = []
    open_type = None
    for start, end, tag in words:
        prefix, kind = _TAG.match(tag).groups()  # type: ignore[union-attr]
        start = end - len(text[start:end].lstrip())
        if start == end:
            continue
        if tag != "O" and kind == open_type and prefix in (None, "I", "E", "L"):
            mentions[-1] = mentions[-1]._replace(end=end)
        elif tag != "O":
            mentions.append(Mention(start, end, kind))
        open_type = kind if tag != "O" and prefix in (None, "B", "I") else None
    return mentions
