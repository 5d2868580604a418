"""What a person should look at in a model that nobody has scored."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ray_relex.data.definitions import Definition
from ray_relex.data.labels import Labels
from ray_relex.data.schema import PAIR, pairs_of
from ray_relex.learning.judging import Verdicts

_EXAMPLES, _CONFUSIONS, _SUSPECTS = 3, 5, 10
_CLOSE_SECOND = 0.5
_SURE, _UNLIKELY = 0.7, 0.1


def finds(table: pa.Table, probabilities: np.ndarray, labels: Labels) -> dict[str, Any]:
    """For each relation, how many of these rows get it, with the surest and the most doubtful. Copies show once."""
    predicted, confidence, found = probabilities.argmax(1), probabilities.max(1), {}
    pairs = pairs_of(table)
    for name in labels.relations:
        rows = np.flatnonzero(predicted == labels.number(name))
        distinct = list({pairs[row]: row for row in rows[np.argsort(-confidence[rows], kind="stable")]}.values())
        shown = {"surest": distinct[:_EXAMPLES], "doubtful": distinct[_EXAMPLES:][::-1][:_EXAMPLES]}
        found[name] = {"rows": len(rows)} | {
            kind: [dict(zip(PAIR, pairs[row], strict=True), confidence=float(confidence[row])) for row in some]
            for kind, some in shown.items()
        }
    return found


def confusions(probabilities: np.ndarray, labels: Labels) -> list[dict[str, Any]]:
    """The two labels that the model most often wavers between, with the number of such rows."""
    best = np.argsort(-probabilities, axis=1, kind="stable")[:, :2]
    first, second = np.take_along_axis(probabilities, best, axis=1).T
    pairs, counts = np.unique(np.sort(best[second >= _CLOSE_SECOND * first], axis=1), axis=0, return_counts=True)
    return [
        {"labels": [labels.names[number] for number in pairs[at]], "rows": int(counts[at])}
        for at in np.argsort(-counts, kind="stable")[:_CONFUSIONS]
    ]


def by_definition(
    definitions: Sequence[Definition],
    pool: pa.Table,
    of_pool: Verdicts,
    seeds: pa.Table,
    of_seeds: Verdicts,
    gold: np.ndarray,
) -> list[dict[str, Any]]:
    """For each definition, what the judge found with it, and the seeds that it is at odds with.

    It has `missed` a seed of its relation that no definition finds, and `taken` one of another label.
    """
    labels, found = of_pool.labels, []

    def shown(table: pa.Table, rows: np.ndarray, strength: np.ndarray) -> list[dict[str, Any]]:
        return list(
            table.take(np.flatnonzero(rows)[np.argsort(-strength[rows], kind="stable")[:_EXAMPLES]]).to_pylist()
        )

    pool = pool.select(PAIR)
    seeds = seeds.select(PAIR).append_column("relation", pa.array(labels.names).take(gold))
    for at, (one, number) in enumerate(zip(definitions, of_pool.classes, strict=True)):
        answers, on_seeds = (np.fmax.reduce(some.answers[:, at], axis=1) for some in (of_pool, of_seeds))
        own = gold == number
        clashes = {
            "missed": own & (on_seeds <= 0) & (of_seeds.by_class()[:, number] <= 0),
            "taken": ~own & (on_seeds > 0),
            "other_types": own & ~of_seeds.fit[:, of_seeds.classes == number].any((1, 2)),
        }
        found.append(
            {"relation": one.relation, "definition": one.text, "asked": int((~np.isnan(answers)).sum())}
            | {"found": int((answers > 0).sum()), "surest": shown(pool, answers > 0, answers)}
            | {"seeds": int((own & ~np.isnan(on_seeds)).sum())}
            | {
                name: {"rows": int(rows.sum()), "examples": shown(seeds, rows, np.abs(on_seeds))}
                for name, rows in clashes.items()
            }
        )
    return found


def suspects(seeds: pa.Table, given: np.ndarray, held_out: np.ndarray, labels: Labels) -> list[dict[str, Any]]:
    """Seeds to which a model that never saw them firmly gives another label. A row of NaN was not held out."""
    own = held_out[np.arange(len(given)), given]
    rows = np.flatnonzero((own < _UNLIKELY) & (held_out.max(1) > _SURE))
    rows = rows[np.argsort(own[rows], kind="stable")][:_SUSPECTS]
    return [
        pair | {"relation": labels.names[given[row]], "predicted_relation": labels.names[held_out[row].argmax()]}
        for row, pair in zip(rows, seeds.select(PAIR).take(rows).to_pylist(), strict=True)
    ]
