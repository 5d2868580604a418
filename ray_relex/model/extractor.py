"""The Python interface to a stored model."""

import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

import pyarrow as pa
import torch

from ray_relex.config.settings import Precision
from ray_relex.data.records import Ids, to_record
from ray_relex.data.schema import TYPED_PAIR, Record, to_table
from ray_relex.errors import InputError, RowError
from ray_relex.model.candidates import is_prediction, with_fields, with_predictions
from ray_relex.model.hardware import pick_device
from ray_relex.model.network import Network
from ray_relex.storage import Location

Row = str | Mapping[str, Any]


class Extractor:
    """Predicts the relation between two marked entities of a sentence."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._warned_of: set[str] = set()

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str | None = None, precision: Precision = "auto") -> Extractor:
        """Open a run's `model` folder, on a GPU if there is one and `device` does not say otherwise."""
        network = Network.load(Location.of(path))
        return cls(network.for_inference(torch.device(device) if device else pick_device(), precision))

    @property
    def labels(self) -> tuple[str, ...]:
        return self._network.card.labels.names

    @property
    def closed_set(self) -> bool:
        """Whether the model gives every pair some relation, having no class for "no relation"."""
        return self._network.card.closed_set

    def predict(self, rows: Row | Iterable[Row] | pa.Table) -> list[Record]:
        """One record for each row, with `predicted_relation`, `confidence`, `candidates` and `group` added.

        A row is a record, or a string with `<e1>..</e1>` and `<e2>..</e2>` in it. An Arrow table or a
        pandas DataFrame of records works too. A bad row raises `InputError`.
        """
        records = []
        with closing(Ids()) as ids:
            for number, row in enumerate(_as_rows(rows), 1):
                try:
                    if not isinstance(row, str | Mapping):
                        raise RowError(f"it is of type {type(row).__name__}; give a dict or a tagged string")
                    record = to_record({"text": row} if isinstance(row, str) else row)
                    self._network.tokenizer.check(record)
                except RowError as error:
                    raise InputError(f"Row {number}: {error}") from None
                records.append(ids.fill(record))
        if not records:
            return []
        pairs = to_table([{name: record[name] for name in TYPED_PAIR if name in record} for record in records])
        known = self._network.card.known_types
        new = known.unknown([pairs]) - self._warned_of
        known.warn(new, "the input")
        self._warned_of |= new
        predicted = with_predictions(pairs, self._network.run(pairs), self._network.card)
        added = predicted.drop_columns(pairs.column_names).to_pylist()
        return [
            record | prediction if is_prediction(record) else with_fields(record, prediction)
            for record, prediction in zip(records, added, strict=True)
        ]


def _as_rows(rows: Any) -> Any:
    if isinstance(rows, str | Mapping):
        return [rows]
    if isinstance(rows, pa.Table):
        return rows.to_pylist()
    return rows.to_dict("records") if hasattr(rows, "to_dict") else rows
