"""The device and the precision to compute in."""

import torch

from ray_relex.settings import Precision

BATCH_TOKENS = {"cpu": 1024, "cuda": 32768}


def pick_device(gpu: bool | None = None) -> torch.device:
    """The current GPU if there is one, unless `gpu` is False."""
    if gpu is not False and torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


def uses_bf16(device: torch.device, precision: Precision) -> bool:
    """`auto` means bf16 only where it is native: emulated, it is several times slower than fp32."""
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))
