"""Instance classification: Algorithm 1 of Yu et al. 2022, "Self-Training with Ambiguous Data"."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count

import numpy as np
import pyarrow as pa

from ray_relex.data.schema import Record, without
from ray_relex.model.card import Card

GROUPS = ("confident", "ambiguous", "hard")
CONFIDENT, AMBIGUOUS, HARD = range(3)
PREDICTED = ("predicted_relation", "confidence", "candidates", "group")


def classify(probabilities: np.ndarray, threshold: float, max_candidates: int) -> tuple[np.ndarray, np.ndarray]:
    """Add labels in falling probability until their sum is above T; the number of labels sets the group.

    Takes [rows, classes] and returns the candidate sets as a mask of that shape, and [rows] of groups.
    """
    order = np.argsort(-probabilities, axis=1, kind="stable")
    passed = np.take_along_axis(probabilities, order, axis=1).cumsum(axis=1, dtype=np.float64) > threshold
    passed[:, -1] = True  # All labels sum to 1, even where rounding says less.
    sizes = passed.argmax(axis=1) + 1
    groups = np.select([sizes == 1, sizes <= max_candidates], [CONFIDENT, AMBIGUOUS], HARD)
    return order.argsort(axis=1) < sizes[:, None], groups


def with_predictions(table: pa.Table, probabilities: np.ndarray, card: Card) -> pa.Table:
    """The table with the four prediction columns, replacing those of an earlier prediction."""
    candidates, groups = classify(probabilities, card.threshold, card.max_candidates)
    order = np.argsort(-probabilities, axis=1, kind="stable")
    names = pa.array(card.labels.names)
    columns = {
        "predicted_relation": names.take(order[:, 0]),
        "confidence": pa.array(probabilities.max(axis=1).astype(np.float64)),
        "candidates": pa.ListArray.from_arrays(
            np.cumsum([0, *candidates.sum(axis=1)], dtype=np.int32),
            names.take(order[np.take_along_axis(candidates, order, axis=1)]),
        ),
        "group": pa.array(GROUPS).take(groups),
    }
    return with_columns(without(table, columns) if is_prediction(table.column_names) else table, columns)


def is_prediction(names: Iterable[str]) -> bool:
    return set(PREDICTED) <= set(names)


def with_columns(table: pa.Table, columns: Mapping[str, pa.Array]) -> pa.Table:
    table = table.rename_columns(out_of_the_way(table.column_names, columns))
    for name, values in columns.items():
        table = table.append_column(name, values)
    return table


def with_fields(record: Record, fields: Record) -> Record:
    return dict(zip(out_of_the_way(list(record), fields), record.values(), strict=True)) | fields


def out_of_the_way(names: Sequence[str], added: Iterable[str]) -> list[str]:
    """The names of the user's columns, with `input_` before each that an added column would replace."""
    renamed = list(names)
    for name in added:
        if name in renamed:
            free = next(new for times in count(1) if (new := "input_" * times + name) not in renamed)
            renamed[renamed.index(name)] = free
    return renamed
