"""DocRED (Yao et al. 2019): each entity lists its mentions, and a relation holds between entities."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from ray_relex.data.formats.annotated import Entity, Link, pairs_of
from ray_relex.data.formats.raw import Remark
from ray_relex.data.formats.tokens import Tokens
from ray_relex.errors import RowError


def matches(row: Mapping[str, Any]) -> bool:
    return {"sents", "vertexSet"} <= row.keys()


def to_rows(row: Mapping[str, Any]) -> Iterator[dict[str, Any] | Remark]:
    """A relation is given to each pair of its entities' mentions that share a sentence."""
    tokens, title = Tokens(row["sents"]), row.get("title")
    mentions = {number: dict(enumerate(listed)) for number, listed in enumerate(row["vertexSet"])}
    entities = {
        (number, at): Entity(*_span(tokens, mention), mention.get("type"), title and f"{title}#{number}")
        for number, listed in mentions.items()
        for at, mention in listed.items()
    }
    links = []
    for label in row.get("labels") or []:
        head, tail = label["h"], label["t"]
        near = [
            Link((head, one), (tail, other), label["r"])
            for one, other in product(mentions[head], mentions[tail])
            if mentions[head][one]["sent_id"] == mentions[tail][other]["sent_id"]
        ]
        links += near
        if not near:
            yield Remark("relations are between entities that share no sentence, and are left out")
    yield from pairs_of(tokens.text, entities, links if "labels" in row else None, title, tokens.sentences)


def _span(tokens: Tokens, mention: Mapping[str, Any]) -> tuple[int, int]:
    sentence, (start, end) = tokens.of_sentence(mention["sent_id"]), mention["pos"]
    if start < 0 or end > len(sentence):
        raise RowError(f"a mention's tokens {start} to {end} are out of range for its sentence; correct them")
    return tokens.span(sentence.start + start, sentence.start + end, mention.get("name"))
