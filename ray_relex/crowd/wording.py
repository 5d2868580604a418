"""A campaign's status in words, the same on the owner's page and in the terminal."""

from typing import Any


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def progress_in_words(status: dict[str, Any]) -> list[str]:
    lines = []
    if status["done"] and status["open"]:
        lines.append(
            f"Done: every item has a vote, and no annotator has an item left. {status['open']:,} have too few votes to "
            "settle, and are exported with those that they have. Another annotator could settle them."
        )
    elif status["done"]:
        lines.append("Done: every item is settled.")
    elif not status["has_quiz"]:
        lines.append("The quiz has no question left, so nobody new can start. A retrain mines new ones.")
    return lines + [comparison_in_words(**one) for one in status["comparisons"]]


def comparison_in_words(turn: int, rows: int, earlier_f1: float | None, new_f1: float | None, adopted: bool) -> str:
    outcome = "The new model is in use." if adopted else "The earlier model stays in use."
    if earlier_f1 is None or new_f1 is None:
        return f"Turn {turn}: no random item has been voted a relation, so the models cannot be compared. {outcome}"
    scores = f"{100 * new_f1:.1f} for the new model and {100 * earlier_f1:.1f} for the earlier one"
    return f"Turn {turn}: micro-F1 on {rows:,} random items is {scores}. {outcome}"


def annotator_state(one: dict[str, Any]) -> str:
    quiz = "passed" if one["passed"] else "failed" if one["failed"] else ""
    left = "" if one["left"] is None else f"{one['left']:,} left" if one["left"] else "finished"
    states = [quiz, left, "no link" * (not one["has_link"]), "excluded" * one["excluded"]]
    return ", ".join(filter(None, states))
