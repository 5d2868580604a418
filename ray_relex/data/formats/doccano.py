"""doccano's relation export. Its offsets count UTF-16 units, unless the text was imported with them."""

from collections.abc import Iterator, Mapping
from typing import Any

from ray_relex.data.formats.annotated import Entity, Link, located, pairs_of
from ray_relex.data.formats.raw import Remark
from ray_relex.data.offsets import OF_BROWSERS


def matches(row: Mapping[str, Any]) -> bool:
    return {"text", "entities", "relations"} <= row.keys() and "head_start" not in row


def to_rows(row: Mapping[str, Any]) -> Iterator[dict[str, Any] | Remark]:
    entities = {
        e["id"]: Entity(e["start_offset"], e["end_offset"], e.get("label"), words=e.get("text"))
        for e in row["entities"]
    }
    links = [Link(relation["from_id"], relation["to_id"], relation["type"]) for relation in row["relations"]]
    return pairs_of(row["text"], located(row["text"], entities, OF_BROWSERS), links, row.get("id"))
