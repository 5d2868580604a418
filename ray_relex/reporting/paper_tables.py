"""Tables 2 to 4 of Yu et al. 2022 in Markdown, with the paper's figures beside ours."""

from collections.abc import Iterable, Sequence
from typing import Any

from ray_relex.reporting.spread import mean_and_spread

Cell = dict[str, Any]

_COLUMNS = (("dev", "micro_f1"), ("test", "micro_f1"), ("dev", "macro_f1"), ("test", "macro_f1"))
# As the paper reports them, with BERT-base: Table 4 in the order of _COLUMNS, and Table 2.
_PAPER_SCORES = {
    "SemEval": {
        "supervised": (73.5, 76.0, 72.3, 75.5),
        "self_training": (81.5, 81.7, 80.9, 81.4),
        "hard_pseudo": (78.9, 80.0, 78.5, 79.6),
        "soft_pseudo": (80.0, 80.8, 79.0, 80.8),
        "neg_hard": (80.2, 80.7, 79.9, 80.9),
        "pos_partial": (79.0, 80.2, 78.0, 79.8),
        "neg_partial": (83.7, 84.1, 83.4, 83.9),
    },
    "Re-TACRED": {
        "supervised": (80.7, 84.7, 73.9, 74.3),
        "self_training": (85.4, 89.0, 77.2, 76.8),
        "hard_pseudo": (87.3, 90.5, 79.6, 77.8),
        "soft_pseudo": (86.5, 89.2, 78.7, 77.3),
        "neg_hard": (87.1, 89.6, 78.3, 77.3),
        "pos_partial": (72.7, 73.2, 71.5, 68.3),
        "neg_partial": (90.6, 92.8, 80.9, 79.7),
    },
}
_PAPER_ROWS = {"SemEval": (100, 976, 1829, 4212), "Re-TACRED": (100, 5863, 4153, 15635)}
_TABLE_3 = {"seeds": "supervised", "seeds + confident": "self_training", "seeds + confident + ambiguous": "hard_pseudo"}


def by_seed(cells: Iterable[Cell], method: str) -> dict[int, Cell]:
    """A method's cells of Table 4."""
    return {cell["seed"]: cell for cell in cells if cell["method"] == method and cell["in_table"]}


def by_benchmark(cells: Sequence[Cell]) -> dict[str, list[Cell]]:
    return {name: found for name in _PAPER_SCORES if (found := [c for c in cells if c["benchmark"] == name])}


def render_tables(cells: Sequence[Cell], encoder: str) -> str:
    parts = []
    for name, found in by_benchmark(cells).items():
        parts += [
            f"## {name}, {encoder}",
            "Mean ± standard deviation over the seeds. The paper's figures, for BERT-base, are in brackets.",
            "### Table 2: rows",
            _table_2(found, name),
            "### Table 3: which rows the student learns, on dev",
            _table_3(found, name),
            "### Table 4: methods",
            _table_4(found, name),
        ]
    return "\n\n".join(parts) + "\n"


def _table_2(cells: list[Cell], benchmark: str) -> str:
    names = ("labeled", "dev", "test", "unlabeled")
    rows = next(cell["rows"] for cell in cells if cell["in_table"])
    counts = [f"{rows[name]:,} ({paper:,})" for name, paper in zip(names, _PAPER_ROWS[benchmark], strict=True)]
    return _markdown(("Seeds", "Dev", "Test", "Unlabelled"), [counts])


def _table_3(cells: list[Cell], benchmark: str) -> str:
    rows = [[title, *_scores(cells, benchmark, method)[::2]] for title, method in _TABLE_3.items()]
    return _markdown(("Rows", "Micro-F1", "Macro-F1"), rows)


def _table_4(cells: list[Cell], benchmark: str) -> str:
    baseline, rows = by_seed(cells, "self_training"), []
    for method in (*_PAPER_SCORES[benchmark], "frozen", "auto"):
        if ours := by_seed(cells, method):
            paired = [] if method == "self_training" else ours.keys() & baseline.keys()
            gains = [ours[seed]["test"]["micro_f1"] - baseline[seed]["test"]["micro_f1"] for seed in paired]
            rows.append([f"`{method}`", len(ours), *_scores(cells, benchmark, method), mean_and_spread(gains, "+")])
    titles = [f"{name.capitalize()} {metric.replace('_f1', '-F1')}" for name, metric in _COLUMNS]
    return _markdown(("Method", "Seeds", *titles, "Test micro-F1 over `self_training`"), rows)


def _scores(cells: list[Cell], benchmark: str, method: str) -> list[str]:
    ours, paper = by_seed(cells, method).values(), _PAPER_SCORES[benchmark].get(method)
    return [
        (mean_and_spread([cell[name][metric] for cell in ours]) or "not run") + (f" ({paper[index]})" if paper else "")
        for index, (name, metric) in enumerate(_COLUMNS)
    ]


def _markdown(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])
