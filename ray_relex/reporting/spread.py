"""Scores over several seeds, as text."""

from collections.abc import Sequence
from statistics import mean, stdev


def mean_and_spread(shares: Sequence[float], sign: str = "") -> str:
    """In points: the mean, and the sample standard deviation if there are two or more."""
    if not shares:
        return ""
    return f"{100 * mean(shares):{sign}.1f}" + (f" ± {100 * stdev(shares):.1f}" if len(shares) > 1 else "")
