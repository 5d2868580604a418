"""Results on standard output."""

import shlex
import sys
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from ray_relex.errors import InputError, redacted
from ray_relex.reporting.advice import next_steps, verdict

if TYPE_CHECKING:
    from ray_relex.pipeline.run import Finished


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], names: int = 1) -> None:
    """The first `names` columns hold names, and the others figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for index, title in enumerate(header):
        table.add_column(title, justify="left" if index < names else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 240).print(table)


def points(share: float) -> str:
    return f"{100 * share:.1f}"


def print_scores(scores: Mapping[str, Any]) -> None:
    print_table(
        ("Relation", "Rows", "Precision", "Recall", "F1"),
        (
            (name, row["support"], *(points(row[key]) for key in ("precision", "recall", "f1")))
            for name, row in scores["per_relation"].items()
        ),
    )
    low, high = map(points, scores["micro_f1_interval"])
    print(f"\nMicro-F1 {points(scores['micro_f1'])} (95% interval {low} to {high}) on {scores['rows']:,} rows")
    print(f"Macro-F1 {points(scores['macro_f1'])}")
    print(f"Calibration error {points(scores['calibration_error'])}")
    if "semeval_f1" in scores:
        print(f"SemEval's official score {100 * scores['semeval_f1']:.2f}")


def print_pair_scores(scores: Mapping[str, Any]) -> None:
    curve = scores["curve"]
    tenths = dict.fromkeys(min(bisect_left(curve["recall"], n / 10), len(curve["recall"]) - 1) for n in range(1, 11))
    rows = (
        (f"{curve['threshold'][at]:.3f}", points(curve["precision"][at]), points(curve["recall"][at])) for at in tenths
    )
    print_table(("Confidence", "Precision", "Recall"), rows, names=0)
    print(
        f"\nArea under the curve {points(scores['pr_auc'])}, on {scores['facts']:,} facts of {scores['pairs']:,} pairs"
    )
    print(f"As predicted: precision {points(scores['precision'])}, recall {points(scores['recall'])}", end="")
    print(f", F1 {points(scores['micro_f1'])}")
    if scores["unknown_pairs"]:
        print(f"Precision is a lower bound: {scores['unknown_pairs']:,} pairs have no label, and count as unrelated")


def print_run(finished: Finished) -> None:
    """A model that is of no use is kept to look at, but the command then ends with an error."""
    results, run = finished.results, finished.run
    print()
    rows = [
        (role, name, f"{scores['rows']:,}", points(scores["micro_f1"]), points(scores["macro_f1"]))
        for name in ("dev", "test")
        for role, by_set in results["scores"].items()
        if (scores := by_set.get(name))
    ]
    if rows:
        print_table(("Model", "Set", "Rows", "Micro-F1", "Macro-F1"), rows, names=2)
        print()
    found = results["teacher"] or {}
    print(f"Micro-F1:  {verdict(results)}")
    if (review := results["review"]) and review["rows"]:
        related = sum(one["rows"] for one in review["found"].values())
        print(f"Found:     a relation in {related:,} of {review['rows']:,} sampled rows of the corpus")
    if found.get("no_relation_share") is not None:
        print(f"Unrelated: the teacher takes {found['no_relation_share']:.0%} of the corpus to have no relation")
    if distant := results["distant"]:
        print("Distant:   {used:,} of {labelled:,} labelled rows, of {entity_pairs:,} entity pairs".format(**distant))
        print(f"Negatives: {', '.join(distant['negatives']) or 'none, as the set is closed'}")
    if judge := results["judge"]:
        print("Judge:     {model} answered {questions:,} questions, {new_questions:,} of them new".format(**judge))
    if unfit := results["rows"].get("unfit"):
        print(f"Left out:  {unfit:,} pairs of the corpus, whose types fit no definition")
    if found.get("self_training") and not found["self_training"]["kept"]:
        print("Teacher:   fitted to the seeds alone, because learning from the corpus did harm on held-out seeds")
    for round_ in results["rounds"]:
        groups = ", ".join(f"{size:,} {name}" for name, size in round_["groups"].items())
        labelled = f"{sum(round_['groups'].values()):,} of {results['rows']['unlabeled']:,} rows labelled"
        print(f"Corpus:    {labelled}: {groups} (T = {round_['threshold']:.3f}, N = {round_['max_candidates']})")
    if results["rows"].get("rejected"):
        print(f"Rejected:  {results['rows']['rejected']:,} rows, in {run.rejects}")
    print(f"Chosen:    the {results['delivered']}, because {results['reason']}")
    if rates := results.get("pairs_a_second"):
        print("Speed:     {student:,.0f} pairs a second, and its teacher {teacher:,.0f}".format(**rates))
    if (check := results["int8"]) and check["used"]:
        print(f"Int8:      used on CPUs: the same label for {check['agreement']:.1%} of {check['rows']:,} corpus rows")
    elif check:
        print(f"Int8:      not used: {check['reason']}")
    print(f"Model:     {run.model}")
    print(f"Report:    {run.place / 'report.html'}")
    print(f"MLflow:    {how_to_view(finished.tracking_uri)}")
    if results["failure"]:
        raise InputError(results["failure"])
    print(f"Next:      Open the report. {next_steps(results)[0]}")


def print_search(search: Mapping[str, Any]) -> None:
    def row(trial: Mapping[str, Any]) -> list[str]:
        values = ("default" if trial["point"][name] is None else trial["point"][name] for name in search["best"])
        status = "best" if trial["point"] == search["best"] else trial["status"]
        score = points(trial["scores"][-1]) if trial["scores"] else ""
        return [*(f"{value:.4g}" if isinstance(value, float) else str(value) for value in values), status, score]

    print()
    header = (*search["best"], "Status", f"Micro-F1 {search['scored_on']}")
    print_table(header, map(row, search["trials"]), names=len(header) - 1)
    for error in dict.fromkeys(trial["error"] for trial in search["trials"] if trial["error"]):
        print(f"Failed:    {error}")


def how_to_view(tracking_uri: str) -> str:
    if tracking_uri.startswith("sqlite"):
        return f"mlflow ui --backend-store-uri {shlex.quote(tracking_uri)}"
    return redacted(tracking_uri)
