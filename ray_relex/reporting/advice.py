"""What a run's results mean, and what to do next, in plain words."""

from collections.abc import Mapping
from typing import Any

_LEAST_ROWS = 100
_NEXT_TO_NOTHING = 0.001


def verdict(results: Mapping[str, Any]) -> str:
    """How good the model is, by the best evidence that the run has."""
    for name in ("test", "dev"):
        if name in results:
            flattered = name == "dev" and len(results["scores"]) > 1
            return f"{_figure(results[name])} on the {name} set" + ", which also chose the model" * flattered
    if estimate := (results["teacher"] or {}).get("estimate"):
        return f"{_figure(estimate)} for the teacher, estimated from {estimate['rows']:,} held-out labelled rows"
    return (
        "unknown, because too few labelled rows are a fair sample of the corpus. To measure it, label a few hundred "
        "rows drawn at random, and pass them as --dev"
    )


def failure(results: Mapping[str, Any], no_relation_share: float | None) -> str | None:
    """Why the model is of no use, if it finds next to nothing where the user did not say to expect that."""
    review = results.get("review")
    if not review or review["rows"] < _LEAST_ROWS:
        return None
    found, expected = sum(one["rows"] for one in review["found"].values()), 1 - (no_relation_share or 0)
    if found >= min(_NEXT_TO_NOTHING, expected / 10) * review["rows"]:
        return None
    return (
        f"The model finds a relation in {found} of {review['rows']:,} rows of the corpus, which is next to nothing. "
        "Check that the corpus has these relations, with head and tail as in the seeds or definitions, and add "
        "seeds from the corpus itself. If you know the share of its pairs that are unrelated, set no_relation_share"
    )


def next_steps(results: Mapping[str, Any]) -> list[str]:
    """The most useful first."""
    review, steps = results.get("review") or {}, []
    if review.get("suspect_seeds"):
        steps.append("Check the seeds that look mislabelled, and correct any that are wrong.")
    if doubtful := [one for one in (results.get("judge") or {}).get("definitions", ()) if _is_doubtful(one)]:
        steps.append(f'Check the definition "{doubtful[0]["definition"]}" It finds nothing, or clashes with the seeds.')
    if missing := [name for name, found in review.get("found", {}).items() if not found["rows"]]:
        steps.append(f"Nothing was found for {', '.join(missing[:10])}. Add seeds that are worded as the corpus is.")
    if review.get("found"):
        steps.append("Read each relation's finds. Add the wrong ones to the seeds, with their right labels.")
    if review.get("confused"):
        steps.append("Add seeds that tell {} from {}.".format(*review["confused"][0]["labels"]))
    if "unlabeled" not in results["rows"] and results["method"] != "supervised":
        steps.append("Pass a corpus as --unlabeled, so that the model can learn from it too.")
    if not results.keys() & {"dev", "test"}:
        steps.append("Label a few hundred rows drawn at random, and pass them as --dev, to measure the model.")
    again = ["After any change, train again with --overwrite."] * bool(steps)
    return [*steps, *again, "When the finds look right, run relex extract on your documents."]


def _is_doubtful(definition: Mapping[str, Any]) -> bool:
    clashes = sum(definition[name]["rows"] for name in ("missed", "taken", "other_types"))
    return not definition["found"] or clashes > max(2, definition["seeds"] / 2)


def _figure(scores: Mapping[str, Any]) -> str:
    low, high = (100 * bound for bound in scores["micro_f1_interval"])
    return f"{100 * scores['micro_f1']:.1f} (95% interval {low:.1f} to {high:.1f})"
