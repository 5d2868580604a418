"""FewRel (Han et al. 2018): rows listed under their relation; an entity is [name, id, mentions]."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from ray_relex.data.formats.raw import check_crowding, others
from ray_relex.data.formats.tokens import Tokens


def is_document(document: Any) -> bool:
    return (
        isinstance(document, dict)
        and bool(document)
        and all(isinstance(rows, list) for rows in document.values())
        and all(isinstance(row, dict) for rows in document.values() for row in rows)
    )


def items(document: Mapping[str, list[dict[str, Any]]]) -> Iterator[tuple[str, dict[str, Any]]]:
    for relation, rows in document.items():
        for number, row in enumerate(rows, 1):
            yield f"{relation} item {number}", {**row, "relation": relation}


def matches(row: Mapping[str, Any]) -> bool:
    return "tokens" in row and isinstance(row.get("h"), list)


def to_rows(row: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Of several mentions, takes the two that lie closest together without overlapping."""
    (_, head_id, heads), (_, tail_id, tails) = row["h"], row["t"]
    check_crowding(len(heads) + len(tails))
    head, tail = min(
        product(heads, tails),
        key=lambda pair: (bool(set(pair[0]) & set(pair[1])), abs(pair[0][0] - pair[1][0])),
    )
    pair = Tokens([row["tokens"]]).pair((head[0], head[-1] + 1), (tail[0], tail[-1] + 1))
    yield {**others(row, "tokens", "h", "t"), **pair, "head_id": head_id, "tail_id": tail_id}
