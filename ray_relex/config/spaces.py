"""Search spaces: read from YAML, and checked before any trial runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from ray_relex.config.loading import changed, dotted, read_yaml
from ray_relex.config.settings import Settings
from ray_relex.errors import InputError
from ray_relex.storage import Location

MAX_GRID = 10_000
# These say what the data means or where things run, so trials that differ in them cannot be compared.
_FIXED = (
    "closed_set",
    "no_relation",
    "encoding",
    "cluster",
    "tracking",
    "extract",
    "crowd",
    "distant.max_rows",
    "corpus.block_rows",
    "corpus.max_bad_share",
)

Point = dict[str, Any]


@dataclass(frozen=True)
class Range:
    """Both ends are included. Two whole numbers make a range of whole numbers."""

    low: float
    high: float
    log: bool = False


Space = dict[str, list[Any] | Range]


def read_space(file: str, settings: Settings) -> Space:
    space: Space = {}
    for name, written in dotted(read_yaml(Location.of(file))).items():
        if name in _FIXED or name.partition(".")[0] in _FIXED:
            raise InputError(f"{file}: {name} cannot be searched; set it with --set or --config")

        def valid(value: Any, name: str = name) -> Any:
            checked: Any = changed(settings, {name: value}, f"{file}: ")
            for step in name.split("."):
                checked = getattr(checked, step)
            return absolute_encoder(checked) if name == "encoder" else checked

        if isinstance(written, list) and written:
            space[name] = list(dict.fromkeys(map(valid, written)))
        elif isinstance(written, dict) and {"low", "high"} <= written.keys() <= {"low", "high", "log"}:
            space[name] = bounds = Range(valid(written["low"]), valid(written["high"]), bool(written.get("log")))
            if type(bounds.low) not in (int, float) or not bounds.low < bounds.high or (bounds.log and not bounds.low):
                raise InputError(f"{file}: {name} needs numbers with low under high, and above 0 if log is set")
        else:
            raise InputError(f"{file}: give {name} a list such as [1, 2], or bounds such as {{low: 1, high: 2}}")
    if not space:
        raise InputError(f"{file} is empty; name a setting to search, such as `T: [0.8, 0.9]`")
    return space


def absolute_encoder(name: str) -> str:
    """Trials run in folders of their own, where a relative path would mean something else."""
    return str(Path(name).resolve()) if Path(name).is_dir() else name


def extremes(space: Space) -> Iterator[Point]:
    """Each choice and each bound, on its own."""
    for name, values in space.items():
        yield from ({name: value} for value in ([values.low, values.high] if isinstance(values, Range) else values))


def grid(space: Space) -> list[Point]:
    choices = [values for values in space.values() if isinstance(values, list)]
    if len(choices) < len(space) or prod(map(len, choices)) > MAX_GRID:
        raise InputError(f"A grid needs lists of values, and at most {MAX_GRID:,} points; pass --trials to sample")
    return [dict(zip(space, values, strict=True)) for values in product(*choices)]
