"""Our models as contenders, and the most that the machine's matrix products would allow them."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ray_relex.config.settings import MethodName, Precision, Settings
from ray_relex.data.labels import Labels
from ray_relex.data.schema import Record, to_table
from ray_relex.model.extractor import Extractor
from ray_relex.model.hardware import batch_tokens, pick_device, uses_bf16, uses_int8
from ray_relex.model.int8 import FILE_NAME, QuantizedLinear
from ray_relex.model.network import Network
from ray_relex.model.threads import map_batches
from ray_relex.selftrain.blueprint import Blueprint
from ray_relex.storage import Location

_WIDTH = 768


class Ours:
    """Through the public interface, so that checking the rows and building the records are timed too."""

    tunings = (None,)

    def __init__(self, model: Path, device: str, precision: Precision) -> None:
        self._extractor = Extractor.load(model, device, precision)

    def __call__(self, rows: Sequence[Record], tuning: None) -> np.ndarray:
        numbers = {name: number for number, name in enumerate(self._extractor.labels)}
        return np.array([numbers[row["predicted_relation"]] for row in self._extractor.predict(rows)])


def hardware(gpu: bool | None) -> tuple[str, int]:
    return str(pick_device(gpu)), torch.get_num_threads()


def _number_format(model: Path, device: str) -> str:
    if (model / FILE_NAME).exists() and uses_int8(torch.device(device), "auto"):
        return "int8"
    return "bf16" if uses_bf16(torch.device(device), "auto") else "fp32"


def write_untrained(encoder: str, method: MethodName, labels: Labels, out: Path) -> None:
    blueprint = Blueprint.of(Settings(method=method, encoder=encoder))
    Network.pretrained(blueprint.card(labels), blueprint.pretrained.tokenizer).save(Location.of(out))


def ceiling(model: Path, device: str, rows: Sequence[Record]) -> dict[str, Any]:
    """The pairs a second if the model's matrix products ran at the machine's full rate, and nothing else took time."""
    network = Network.load(Location.of(model))
    weights = sum(one.weight.numel() for one in network.encoder.modules() if isinstance(one, torch.nn.Linear))
    tokens = sum(map(len, network.tokenizer(to_table(rows)).sequences))
    numbers = _number_format(model, device)
    rate = _operations_a_second(numbers, torch.device(device))
    return {"numbers": numbers, "operations_a_second": rate, "ceiling": rate * len(rows) / (2 * weights * tokens)}


@torch.inference_mode()
def _operations_a_second(numbers: str, device: torch.device) -> float:
    linear, states = torch.nn.Linear(4 * _WIDTH, _WIDTH), torch.rand(batch_tokens(device), 4 * _WIDTH)
    if numbers == "int8":
        ranges = torch.tensor([[0.0], [0.5], [1.0]]).expand(3, 4 * _WIDTH)
        work = partial(QuantizedLinear([linear], ranges).of_rounded, (255 * states).byte())
    else:
        dtype = torch.bfloat16 if numbers == "bf16" else torch.float32
        work = partial(torch.nn.functional.linear, states.to(device, dtype), linear.weight.to(device, dtype))
    count, seconds = 40 * torch.get_num_threads(), []
    for _ in range(5):
        started = time.perf_counter()
        map_batches(lambda _: work()[0, 0].clone(), range(count), device)[-1].item()
        seconds.append(time.perf_counter() - started)
    return 2 * count * len(states) * linear.weight.numel() / min(seconds)
