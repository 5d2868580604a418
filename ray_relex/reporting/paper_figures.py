"""Figures 3 and 4 of Yu et al. 2022."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import mean

from matplotlib.figure import Figure

from ray_relex.reporting.paper_tables import Cell, by_benchmark, by_seed
from ray_relex.storage import Location


def draw_figures(cells: Sequence[Cell], folder: Location) -> None:
    for benchmark, found in by_benchmark(cells).items():
        for number, figure in ((3, candidate_sizes(found)), (4, ambiguous_rows_and_gain(found))):
            if figure:
                figure.suptitle(benchmark)
                with (folder / f"figure-{number}-{benchmark.lower()}.png").create() as stream:
                    figure.savefig(stream, format="png", dpi=130)


def candidate_sizes(cells: Sequence[Cell]) -> Figure | None:
    """Dev micro-F1 against N."""
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for method in ("hard_pseudo", "neg_partial"):
        scores = defaultdict(list)
        for cell in (cell for cell in cells if cell["method"] == method):
            scores[cell["rounds"][-1]["max_candidates"]].append(100 * cell["dev"]["micro_f1"])
        if len(scores) > 1:
            axes.plot(sorted(scores), [mean(scores[size]) for size in sorted(scores)], marker="o", label=method)
    if not axes.lines:
        return None
    if baseline := by_seed(cells, "self_training").values():
        level = mean(100 * cell["dev"]["micro_f1"] for cell in baseline)
        axes.axhline(level, color="grey", linestyle="--", label="self_training")
    axes.set(xlabel="N, the largest candidate set", ylabel="Dev micro-F1")
    axes.legend()
    return figure


def ambiguous_rows_and_gain(cells: Sequence[Cell]) -> Figure | None:
    """For each relation, its share of the ambiguous rows, and `neg_partial`'s gain over `self_training`."""
    ours, baseline = by_seed(cells, "neg_partial"), by_seed(cells, "self_training")
    seeds = ours.keys() & baseline.keys()
    if not seeds:
        return None
    relations = list(ours[min(seeds)]["test"]["per_relation"])
    rows = {r: mean(ours[seed]["rounds"][-1]["ambiguous_per_class"][r] for seed in seeds) for r in relations}
    relations.sort(key=rows.__getitem__, reverse=True)

    def f1(method: dict[int, Cell], relation: str) -> float:
        return float(mean(100 * method[seed]["test"]["per_relation"][relation]["f1"] for seed in seeds))

    figure = Figure(figsize=(7, 5), layout="constrained")
    bars = figure.subplots()
    bars.bar(range(len(relations)), [rows[relation] for relation in relations], color="#b9cde8")
    bars.set_xticks(range(len(relations)), relations, rotation=40, ha="right")
    bars.set_ylabel("Ambiguous rows (bars)")
    line = bars.twinx()
    line.plot([f1(ours, relation) - f1(baseline, relation) for relation in relations], marker="o", color="#b4452f")
    line.axhline(0, color="grey", linewidth=0.6)
    line.set_ylabel("Test F1 of neg_partial over self_training, points (line)")
    return figure
