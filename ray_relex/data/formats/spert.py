"""SpERT (Eberts and Ulges 2020): a sentence's tokens, entities by token with exclusive ends, and relations."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

from ray_relex.data.formats.annotated import Entity, Link, pairs_of
from ray_relex.data.formats.raw import Remark
from ray_relex.errors import RowError


def matches(row: Mapping[str, Any]) -> bool:
    return {"tokens", "entities", "relations"} <= row.keys()


def to_rows(row: Mapping[str, Any]) -> Iterator[dict[str, Any] | Remark]:
    starts = [0, *accumulate(len(token) + 1 for token in row["tokens"])]
    entities = {}
    for number, entity in enumerate(row["entities"]):
        if not 0 <= entity["start"] < entity["end"] < len(starts):
            raise RowError(f"entity {number} is out of range for {len(row['tokens'])} tokens; correct it")
        entities[number] = Entity(starts[entity["start"]], starts[entity["end"]] - 1, entity.get("type"))
    links = [Link(relation["head"], relation["tail"], relation["type"]) for relation in row["relations"]]
    return pairs_of(" ".join(row["tokens"]), entities, links, row.get("orig_id"), split=False)
