"""The device, the precision to compute in, and the use of its cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch

from ray_relex.config.settings import Precision

BATCH_TOKENS = {"cpu": 384, "cuda": 32768}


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
    return _cpu_has("avx512_bf16", "amx_bf16")


def uses_int8(device: torch.device, precision: Precision) -> bool:
    """Without VNNI, a CPU sums int8 products in 16 bits, which overflow."""
    return precision == "auto" and device.type == "cpu" and _cpu_has("avx512_vnni", "avx_vnni", "amx_int8")


def map_batches[Item, Result](
    work: Callable[[Item], Result], batches: Sequence[Item], device: torch.device
) -> list[Result]:
    """On a CPU each core takes whole batches, which keeps them in its cache and spares it waiting for the others."""
    threads = torch.get_num_threads()
    if device.type != "cpu" or not 1 < threads <= len(batches):
        return list(map(work, batches))
    try:
        with ThreadPoolExecutor(threads, initializer=_use_one_core) as pool:
            return list(pool.map(work, batches))
    finally:
        torch.set_num_threads(threads)  # The workers' number has become the default for new threads.


def _use_one_core() -> None:
    torch.get_num_threads()  # Torch sets a thread up at its first call, which would undo the next line.
    torch.set_num_threads(1)


def _cpu_has(*features: str) -> bool:
    return any(map(torch.cpu.get_capabilities().get, features))
