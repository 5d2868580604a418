"""What the peers share: the text with four markers in it, in padded batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from ray_relex.data.schema import OFFSETS, Record

_MARKERS = ("[E1]", "[/E1]", "[E2]", "[/E2]")
_MOST_TOKENS = 512


@dataclass(frozen=True)
class Padded:
    """`ids` and `mask` are [rows, longest], and `opening` [rows, 2] has the columns of the opening markers."""

    rows: np.ndarray
    ids: np.ndarray
    mask: np.ndarray
    opening: np.ndarray


class Marker:
    def __init__(self, model: Path, fixed_width: int | None = None) -> None:
        self._tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
        self._tokenizer.add_special_tokens(list(_MARKERS))
        self._tokenizer.enable_truncation(fixed_width or _MOST_TOKENS)
        self._width = fixed_width

    def batches(self, rows: Sequence[Record], size: int, sort: bool = True) -> list[Padded]:
        ids = [encoding.ids for encoding in self._tokenizer.encode_batch_fast(list(map(_marked, rows)))]
        order = np.argsort([-len(row) * sort for row in ids], kind="stable")
        return [self._pad(ids, order[start : start + size]) for start in range(0, len(order), size)]

    def _pad(self, ids: list[list[int]], rows: np.ndarray) -> Padded:
        lengths = np.array([len(ids[row]) for row in rows])
        mask = np.arange(self._width or lengths.max()) < lengths[:, None]
        padded = np.zeros(mask.shape, np.int64)
        padded[mask] = np.concatenate([ids[row] for row in rows])
        opening = [(padded == self._tokenizer.token_to_id(marker)).argmax(1) for marker in _MARKERS[::2]]
        return Padded(rows, padded, mask, np.column_stack(opening))


def in_order(batches: Sequence[Padded], labels: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate(labels)[np.concatenate([batch.rows for batch in batches]).argsort()]


def _marked(row: Record) -> str:
    text: str = row["text"]
    # From the right, and where the entities touch, one closes before the other opens.
    for at in sorted(range(4), key=lambda at: (row[OFFSETS[at]], at % 2 == 0), reverse=True):
        text = text[: row[OFFSETS[at]]] + _MARKERS[at] + text[row[OFFSETS[at]] :]
    return text
