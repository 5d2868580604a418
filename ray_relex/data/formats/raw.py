"""What every format yields."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ray_relex.errors import RowError

MAX_SENTENCE_ENTITIES = 100


class Raw(NamedTuple):
    """A row before validation. If it could not be parsed, `values` is what was written."""

    place: str
    values: Any
    error: str | None = None


class Checked(dict[str, Any]):
    """A row whose offsets were found by the entities' words, or checked against them."""


class Remark(NamedTuple):
    """Something that a reader could not take as it stood. `what` follows a count: "3 tasks have ..."."""

    what: str
    place: str = ""


def placed(place: str, written: Any, rows: Iterable[Mapping[str, Any] | Remark]) -> Iterator[Raw | Remark]:
    """All that one annotated text gives, or the fault in it."""
    try:
        found = list(rows)
    except RowError as error:
        yield Raw(place, written, str(error))
    else:
        yield from (Remark(row.what, place) if isinstance(row, Remark) else Raw(place, row) for row in found)


def check_crowding(count: int) -> None:
    """The pairs of a sentence grow with the square of its entities."""
    if count > MAX_SENTENCE_ENTITIES:
        raise RowError(f"a sentence has {count} entities and the limit is {MAX_SENTENCE_ENTITIES}; split it")


def others(row: Mapping[str, Any], *used: str) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name not in used}
