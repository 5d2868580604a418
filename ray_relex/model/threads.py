"""Batches side by side on a CPU's cores."""

import ctypes
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import torch


def map_batches[Item, Result](
    work: Callable[[Item], Result], batches: Sequence[Item], device: torch.device
) -> list[Result]:
    """On a CPU each core takes whole batches, which keeps them in its cache and spares it waiting for the others."""
    threads = torch.get_num_threads()
    if device.type != "cpu" or not 1 < threads <= len(batches) or not _thread_limits():
        return list(map(work, batches))
    with ThreadPoolExecutor(threads, initializer=_use_one_core) as pool:
        return list(pool.map(work, batches))


def _use_one_core() -> None:
    torch.get_num_threads()  # Torch sets a thread up at its first call, which would undo the limits.
    for limit in _thread_limits():
        limit(1)


@cache
def _thread_limits() -> list[Callable[[int], object]]:
    """OpenMP's and MKL's calls bind the calling thread alone. `torch.set_num_threads` binds every later one too."""
    libraries = [ctypes.CDLL(file) for file in Path(torch.__file__).parent.glob("lib/libtorch_cpu.*")]
    names = "omp_set_num_threads", "MKL_Set_Num_Threads_Local"
    return [getattr(library, name) for library in libraries for name in names if hasattr(library, name)]
