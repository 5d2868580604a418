"""What every way of finding entities gives."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import pyarrow as pa

MENTION = pa.struct({"start": pa.int64(), "end": pa.int64(), "type": pa.string(), "id": pa.string()})


class Mention(NamedTuple):
    """`name` is the entity's usual name, where the words are one of its aliases."""

    start: int
    end: int
    type: str | None = None
    id: str | None = None
    name: str | None = None


class Finder(Protocol):
    def __call__(self, sentences: Sequence[str]) -> list[list[Mention]]: ...
