"""What a search ranges over: for each setting, its choices or its bounds."""

from dataclasses import dataclass
from typing import Any

Point = dict[str, Any]


@dataclass(frozen=True)
class Range:
    """Both ends are included. Two whole numbers make a range of whole numbers."""

    low: float
    high: float
    log: bool = False


Space = dict[str, list[Any] | Range]
