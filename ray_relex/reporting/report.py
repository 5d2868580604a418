"""`report.html`: one page with no outside assets and no scripts."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ray_relex.data.schema import marked_pieces
from ray_relex.reporting.advice import next_steps, verdict
from ray_relex.reporting.trees import flatten

SET_TITLES = {"dev": "Dev", "test": "Test"}
_HEAT_MAP_ROWS = 12


def render_report(name: str, results: Mapping[str, Any], settings: Mapping[str, Any]) -> str:
    environment = Environment(
        loader=PackageLoader("ray_relex.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {
        "points": lambda share: f"{100 * share:.1f}",
        "count": "{:,}".format,
        "pieces": marked_pieces,
    }
    sets = [name for name in ("test", "dev") if name in results["scores"]["teacher"]]
    return environment.get_template("report.html").render(
        name=name,
        results=results,
        verdict=verdict(results),
        next_steps=next_steps(results),
        settings=flatten(settings),
        sets=sets,
        set_titles=SET_TITLES,
        heat_map=_heat_map(results["search"]["trials"]) if "search" in results else None,
    )


def _heat_map(trials: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The best trial at each T and N, finished ones first. Many values of T are put in steps of 0.05."""
    scored = [trial for trial in trials if trial["scores"]]
    many = len({trial["threshold"] for trial in scored}) > _HEAT_MAP_ROWS
    cells = defaultdict(list)
    for trial in scored:
        threshold = trial["threshold"] or 0
        cells[round(threshold * 20) / 20 if many else threshold, trial["max_candidates"] or 0].append(trial)
    best = {at: max(found, key=lambda t: (t["status"] == "finished", t["scores"][-1])) for at, found in cells.items()}
    finished = [trial["scores"][-1] for trial in best.values() if trial["status"] == "finished"]
    if not finished:
        return None
    return {
        "thresholds": sorted({threshold for threshold, _ in best}),
        "sizes": sorted({size for _, size in best}),
        "cells": best,
        "low": min(finished),
        "range": max(max(finished) - min(finished), 0.01),
    }
