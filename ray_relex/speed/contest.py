"""Timing contenders. Each has a process of its own, and they take turns, so that a slow minute hits them all."""

import multiprocessing
import pkgutil
import resource
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from ray_relex.data.schema import Record
from ray_relex.pipeline.progress import Progress

_TUNING_ROWS = {"cpu": 128, "cuda": 4096}
_WARMING_ROWS = 32
_LONG_TURN_SECONDS = 20
_here: dict[str, Any] = {}


@dataclass(frozen=True)
class Entry:
    """`maker` names a class of this package as `module:Class`. A slow one is timed on `most_rows` only."""

    name: str
    maker: str
    arguments: tuple[Any, ...]
    most_rows: int | None = None


@dataclass(frozen=True)
class Timing:
    rate: float
    peak_mib: float
    tuning: Any
    labels: Any


def call(function: str, *arguments: Any) -> Any:
    """In a new process. The parent imports no torch, as its children's peak memory starts from its own."""
    with _process() as process:
        return process.submit(_call, function, *arguments).result()


def race(
    entries: Sequence[Entry], rows: list[Record], turns: int, device: str, progress: Progress
) -> dict[str, Timing]:
    """Each one's best turn, in rows a second. One that takes long has a single turn."""
    best: dict[str, Timing] = {}
    with ExitStack() as stack:
        processes = {entry.name: stack.enter_context(_process()) for entry in entries}
        for turn in range(turns):
            for entry in entries:
                some, process, earlier = rows[: entry.most_rows], processes[entry.name], best.get(entry.name)
                if earlier and len(some) / earlier.rate > _LONG_TURN_SECONDS:
                    continue
                with progress.task(f"Turn {turn + 1}: {entry.name}"):
                    if not earlier:
                        process.submit(_prepare, entry, some, _TUNING_ROWS[device.split(":")[0]]).result()
                    timing = process.submit(_turn, some).result()
                best[entry.name] = max(timing, earlier or timing, key=lambda one: one.rate)
    return best


def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _call(function: str, *arguments: Any) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{function}")(*arguments)


def _prepare(entry: Entry, rows: list[Record], tuning_rows: int) -> None:
    """Tunings are tried on rows of middling length, which need as little padding as a long sorted input does."""
    contender = _here["contender"] = _call(entry.maker, *entry.arguments)
    middling = sorted(rows, key=lambda row: len(row["text"]))[max(0, len(rows) - tuning_rows) // 2 :][:tuning_rows]
    rates = {}
    for tuning in contender.tunings:
        _here["tuning"] = tuning
        contender(rows[:_WARMING_ROWS], tuning)
        rates[tuning] = _turn(middling).rate if len(contender.tunings) > 1 else 0
    _here["tuning"] = max(rates, key=rates.__getitem__)
    contender(rows[:1], _here["tuning"])


def _turn(rows: list[Record]) -> Timing:
    started = time.perf_counter()
    labels = _here["contender"](rows, _here["tuning"])
    rate = len(rows) / (time.perf_counter() - started)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Timing(rate, peak, _here["tuning"], labels)
