"""The end of a turn: the retrained model takes over, unless the random share shows that it is worse."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ray_relex.crowd.items import assign
from ray_relex.crowd.results import Results
from ray_relex.crowd.store import Store, set_state, state
from ray_relex.learning.metrics import score


@dataclass(frozen=True)
class Comparison:
    """Micro-F1 against the crowd's labels of `rows` random items, of the model in use and of this `turn`'s.

    Both are None until one of those items has a relation.
    """

    turn: int
    rows: int
    earlier_f1: float | None
    new_f1: float | None
    adopted: bool


def end_turn(store: Store, probabilities: np.ndarray, usable: bool = True) -> Comparison:
    """`probabilities` are the new model's view of the pool. If it is adopted, new sets are mined from them."""
    labels, (rows, crowd, earlier) = store.facts.labels, Results.of(store).random_share()
    earlier_f1 = new_f1 = None
    if (crowd != labels.negative).any():
        new = probabilities[rows].argmax(axis=1)
        earlier_f1, new_f1 = (score(crowd, predicted, labels)["micro_f1"] for predicted in (earlier, new))
    with store.writing() as database:
        stored = state(database)
        adopted = usable and (new_f1 or 0) >= (earlier_f1 or 0)
        comparison = Comparison(stored["turn"] + 1, len(rows), earlier_f1, new_f1, adopted)
        if adopted:
            assign(database, store.facts, probabilities)
        set_state(database, turn=comparison.turn, comparisons=[*stored.get("comparisons", []), asdict(comparison)])
    return comparison


def turn_folder(turn: int) -> str:
    return f"turn-{turn}"


def model_in_use(store: Store, stored: dict[str, Any]) -> str | None:
    """Its folder, given the campaign's state. A campaign that began in format 1 does not know its first model's."""
    passed_over = {one["turn"] for one in stored.get("comparisons", []) if not one["adopted"]}
    turn = max(set(range(stored["turn"] + 1)) - passed_over)
    return str(store.file.parent / turn_folder(turn) / "model") if turn else store.facts.trained_with.get("model")
