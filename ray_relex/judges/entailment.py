"""An entailment model as the judge (Sainz et al. 2021): the sentence is the premise, the statement the hypothesis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from ray_relex.config.settings import JUDGE, Precision
from ray_relex.errors import InputError
from ray_relex.judges.protocol import Question
from ray_relex.model.batches import in_sorted_batches
from ray_relex.model.hardware import attention_kernels, batch_tokens, pick_device, uses_bf16
from ray_relex.model.pretrained import Pretrained, load_model, quietly
from ray_relex.model.threads import map_batches

_LEAST_BATCH_TOKENS = 1024  # DeBERTa projects its table of distances anew for each batch.


@dataclass(frozen=True)
class EntailmentJudge:
    """`entailment` is the number of that class among the model's outputs."""

    source: str
    fingerprint: str
    max_tokens: int
    entailment: int
    gpu: bool | None = None
    precision: Precision = "auto"

    @classmethod
    def find(cls, name: str, gpu: bool | None = None, precision: Precision = "auto") -> EntailmentJudge:
        found = Pretrained.find(name, "judge")
        classes = AutoConfig.from_pretrained(found.source, trust_remote_code=False).id2label
        entailment = [number for number, label in classes.items() if label.lower().startswith("entail")]
        if len(entailment) != 1:
            raise InputError(
                f"{name} is not an entailment model, as none of its classes is named so; choose one such as {JUDGE}. "
                "For a language model, pass its server's address as --judge-url"
            )
        return cls(found.source, found.fingerprint, found.max_tokens, entailment[0], gpu, precision)

    @property
    def key(self) -> object:
        return ["entailment", self.fingerprint]

    def __call__(self, questions: Sequence[Question]) -> np.ndarray:
        tokenizer, model = self._parts
        encoded = tokenizer(*map(list, zip(*questions, strict=True)), truncation=True, max_length=self.max_tokens)

        @torch.inference_mode()
        def answer(rows: np.ndarray) -> torch.Tensor:
            batch = tokenizer.pad({name: [part[row] for row in rows] for name, part in encoded.items()})
            with attention_kernels(model.device):
                logits = model(**batch.convert_to_tensors("pt").to(model.device)).logits.float()
            others = [number for number in range(logits.shape[1]) if number != self.entailment]
            return torch.as_tensor(logits[:, self.entailment] - logits[:, others].logsumexp(1))

        size = max(_LEAST_BATCH_TOKENS, batch_tokens(model.device))
        batches = in_sorted_batches(np.array([len(ids) for ids in encoded["input_ids"]]), size)
        return torch.cat(map_batches(answer, batches, model.device)).cpu().numpy()[np.concatenate(batches).argsort()]

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        device = pick_device(self.gpu)
        dtype = torch.bfloat16 if uses_bf16(device, self.precision) else torch.float32
        with quietly():
            tokenizer = AutoTokenizer.from_pretrained(self.source, padding_side="right", split_special_tokens=True)
        return tokenizer, load_model(AutoModelForSequenceClassification, self.source, dtype=dtype).to(device).eval()
