"""Column names, as people spell them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ray_relex.data.schema import SCHEMA, Record
from ray_relex.errors import RowError

_KNOWN = {*SCHEMA.names, "head", "tail"}


@lru_cache(maxsize=4096)
def folded_name(written: str) -> str:
    return re.sub(r"[\s-]+", "_", written.strip().lower())


def column_name(written: str) -> str:
    """`Head Start` means `head_start`. A column of the user's own keeps its spelling."""
    return folded_name(written) if folded_name(written) in _KNOWN else written


@dataclass(frozen=True)
class Columns:
    """A kind of table. Its header is the row that names `key`, and `advice` says how to write one.

    `known` has each column's other names, which count only where the column itself is missing.
    With `closed`, any other column is of no use, and a warning says so.
    """

    key: str
    known: Mapping[str, Sequence[str]]
    advice: str
    longest_cell: int = 131_072
    closed: bool = False

    def names(self, written: Sequence[str]) -> list[str]:
        folded = [folded_name(name) for name in written]
        meant = {name: name for name in self.known}
        for name, others in self.known.items():
            if name not in folded and (other := next((other for other in others if other in folded), None)):
                meant[other] = name
        return [meant.get(name, original) for name, original in zip(folded, written, strict=True)]

    def record(self, row: Mapping[str, Any]) -> Record:
        record = dict(zip(self.names(list(row)), row.values(), strict=True))
        if len(record) != len(row):
            raise RowError(f"two of the columns {', '.join(map(repr, row))} mean the same; keep one")
        return record


RECORDS = Columns(
    "text",
    dict.fromkeys(_KNOWN, ()) | {"text": ["sentence"], "head_start": ["head_offset"], "tail_start": ["tail_offset"]},
    "start with a header row that names the sentence's column text",
)
