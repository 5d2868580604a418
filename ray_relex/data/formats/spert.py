"""SpERT (Eberts and Ulges 2020): a sentence's tokens, entities by token with exclusive ends, and relations."""

from collections.abc import Iterator, Mapping
from typing import Any

from ray_relex.data.formats.annotated import Entity, Link, pairs_of
from ray_relex.data.formats.raw import Remark
from ray_relex.data.formats.tokens import Tokens


def matches(row: Mapping[str, Any]) -> bool:
    return {"tokens", "entities", "relations"} <= row.keys()


def to_rows(row: Mapping[str, Any]) -> Iterator[dict[str, Any] | Remark]:
    tokens = Tokens([row["tokens"]])
    entities = {at: Entity(*tokens.span(e["start"], e["end"]), e.get("type")) for at, e in enumerate(row["entities"])}
    links = [Link(relation["head"], relation["tail"], relation["type"]) for relation in row["relations"]]
    return pairs_of(tokens.text, entities, links, row.get("orig_id"), tokens.sentences)
