"""DyGIE++ (Wadden et al. 2019) and PURE (Zhong and Chen 2021): tokens count through a document, ends inclusive."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from ray_relex.data.formats.annotated import Entity, Link, pairs_of
from ray_relex.data.formats.raw import Remark
from ray_relex.data.formats.tokens import Tokens
from ray_relex.errors import RowError


def matches(row: Mapping[str, Any]) -> bool:
    return "sentences" in row and "text" not in row and bool(row.keys() & {"doc_key", "ner"})


def to_rows(row: Mapping[str, Any]) -> Iterator[dict[str, Any] | Remark]:
    tokens, types = Tokens(row["sentences"]), {}
    for number, listed in enumerate(row.get("ner") or []):
        for start, end, kind, *_ in listed:
            if start not in tokens.of_sentence(number):
                raise RowError(
                    f"token {start} is not in sentence {number + 1}, which lists it; count through the whole document"
                )
            types[start, end] = kind
    links = [Link((a, b), (c, d), label) for a, b, c, d, label, *_ in chain.from_iterable(row.get("relations") or [])]
    keys = chain(types, (key for link in links for key in link[:2]))
    entities = {key: Entity(*tokens.span(key[0], key[1] + 1), types.get(key)) for key in keys}
    return pairs_of(tokens.text, entities, links if "relations" in row else None, row.get("doc_key"), tokens.sentences)
