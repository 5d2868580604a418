"""The device, the precision to compute in, and how to keep a GPU busy."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from ray_relex.config.settings import Precision
from ray_relex.errors import StoppedError

_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 384, 32768
_LEAST_DRIVER = {"12": 525, "13": 580}


def pick_device(gpu: bool | None = None) -> torch.device:
    """The current GPU if there is one, unless `gpu` is False. If `gpu` is True, there must be one that works."""
    if gpu is False or not (gpu or torch.cuda.is_available()):
        return torch.device("cpu")
    try:
        # A GPU that is too old for this build counts as available, and fails at its first kernel.
        return torch.ones(1, device="cuda").device
    except (AssertionError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise StoppedError(
            f"This process cannot use its GPU ({cause}). {_driver_advice()}. To use the CPU, set cluster.gpu=false"
        ) from error


def _driver_advice() -> str:
    build, cuda = f"torch {torch.__version__}", torch.version.cuda
    if cuda is None:
        return f"{build} is built without CUDA: install a CUDA build, and the NVIDIA driver that it needs"
    least = _LEAST_DRIVER.get(cuda.partition(".")[0])
    return (
        f"{build} needs {f'NVIDIA driver {least} or later' if least else f'an NVIDIA driver for CUDA {cuda}'}: "
        "check with nvidia-smi, then upgrade the driver or install a build of torch that suits it and the GPU"
    )


def batch_tokens(device: torch.device) -> int:
    return _CPU_BATCH_TOKENS if device.type == "cpu" else _GPU_BATCH_TOKENS


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """A copy from pinned memory joins the GPU's queue. Any other waits for the queue to empty."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=device.type == "cuda")


def attention_kernels(device: torch.device) -> AbstractContextManager[object]:
    """All but cuDNN's, which plans anew for each shape, when nearly every batch has a new one."""
    if device.type == "cpu":
        return nullcontext()
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Random draws on the device follow from the seed within the block, and the caller's go on as before after it."""
    gpus = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(gpus, device_type=device.type):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.get_device_module(gpu).manual_seed(seed)
        yield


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


def _cpu_has(*features: str) -> bool:
    return any(map(torch.cpu.get_capabilities().get, features))
