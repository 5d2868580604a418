"""From sentences to candidate pairs, counting all that is left out."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import pyarrow as pa

from ray_relex.config.settings import Extract
from ray_relex.data.definitions import Definition
from ray_relex.data.schema import SCHEMA, TYPED_PAIR, Record, folded_words
from ray_relex.errors import RowError
from ray_relex.extraction.mentions import Finder, Mention
from ray_relex.model.card import Card
from ray_relex.model.signatures import KnownTypes, Signature

PAIRS = pa.schema(
    [SCHEMA.field(name) for name in ("id", *TYPED_PAIR, "head_id", "tail_id")]
    + [("head_name", pa.string()), ("tail_name", pa.string()), ("doc_id", pa.string()), ("sentence_start", pa.int64())]
)
_UNKNOWN_TYPE = "entities of the unknown type "


@dataclass(frozen=True)
class Pairing:
    """Of the `finders`, an earlier one's entities keep a later one's out; with none, sentences bring their own.

    `signatures` are the pairs of types to keep. A type that none of them has may be another name for one that
    they have, so it pairs with all. With `in_order`, the head is always the entity that comes first. A model's
    `definitions` take the signatures' place, and allow no other types.
    """

    finders: Sequence[Finder]
    settings: Extract
    signatures: Sequence[Signature] = ()
    in_order: bool = False
    definitions: Sequence[Definition] = ()

    def for_model(self, card: Card) -> Pairing:
        settings = replace(self.settings, symmetric=tuple(dict.fromkeys([*self.settings.symmetric, *card.symmetric])))
        typed = card.definitions if card.known_types.declared else ()
        return Pairing(self.finders, settings, () if typed else card.signatures, card.labels.hold_direction, typed)

    @cached_property
    def known_types(self) -> KnownTypes:
        return KnownTypes.of_definitions(self.definitions) if self.definitions else KnownTypes.of(self._allowed)

    def __call__(
        self, sentences: Sequence[Record], counts: Counter[str], check: Callable[[Record], None] | None = None
    ) -> pa.Table:
        """`check` raises `RowError` for a pair that is too long for the model."""
        rows = []
        for sentence, found in zip(sentences, self._mentions(sentences), strict=True):
            for head, tail in self._pairs(sentence["text"], self._typed(found, counts), counts):
                row = _row(sentence, head, tail)
                try:
                    if check:
                        check(row)
                    rows.append(row)
                except RowError:
                    counts["pairs left out as too long for the model"] += 1
        counts["pairs"] += len(rows)
        return pa.Table.from_pylist(rows, PAIRS)

    @cached_property
    def _allowed(self) -> set[Signature]:
        return {(head.casefold(), tail.casefold()) for head, tail in self.settings.type_pairs or self.signatures}

    @cached_property
    def _renamed(self) -> dict[str, str | None]:
        return {name.casefold(): new for name, new in self.settings.types.items()}

    def _mentions(self, sentences: Sequence[Record]) -> list[list[Mention]]:
        found = [[Mention(**entity) for entity in sentence["entities"]] for sentence in sentences]
        for finder in self.finders:
            for earlier, later in zip(found, finder([sentence["text"] for sentence in sentences]), strict=True):
                taken = {at for mention in earlier for at in range(mention.start, mention.end)}
                earlier += [mention for mention in later if taken.isdisjoint(range(mention.start, mention.end))]
        return found

    def _typed(self, found: list[Mention], counts: Counter[str]) -> list[Mention]:
        mentions = []
        for mention in sorted({mention[:2]: mention for mention in reversed(found)}.values()):
            kind = mention.type and self._renamed.get(mention.type.casefold(), mention.type)
            if mention.type and not kind:
                counts["entities left out by type"] += 1
                continue
            if self.known_types.lack(kind) and not self.settings.type_pairs:
                counts[f"{_UNKNOWN_TYPE}{kind}"] += 1
            mentions.append(mention._replace(type=kind))
        counts["entities"] += len(mentions)
        return mentions

    def _fits(self, head: str, tail: str) -> bool:
        """Types that the user listed are all there are; the seeds' are only a sample."""

        def wild(kind: str) -> bool:
            return not kind or (self.known_types.lack(kind) and not self.settings.type_pairs)

        if self.definitions and not any(any(one.fits(head, tail)) for one in self.definitions):
            return False
        return not self._allowed or any(
            (wild(head) or head == first) and (wild(tail) or tail == second) for first, second in self._allowed
        )

    def _pairs(self, text: str, mentions: list[Mention], counts: Counter[str]) -> Iterator[tuple[Mention, Mention]]:
        """Neighbours come first, so that the cap leaves out the pairs with most entities between them."""
        kinds = [(mention.type or "").casefold() for mention in mentions]
        fitting = {pair for pair in product(set(kinds), repeat=2) if self._fits(*pair)}
        names = [mention.id or folded_words(mention.name or text[mention.start : mention.end]) for mention in mentions]
        left, kept = len(mentions) * (len(mentions) - 1) // (2 if self.in_order else 1), 0
        for gap in range(1, len(mentions)):
            for first in range(len(mentions) - gap):
                for head, tail in [(first, first + gap), (first + gap, first)][: 1 if self.in_order else 2]:
                    if kept == self.settings.max_pairs:
                        counts["pairs left out by the cap on a sentence"] += left
                        return
                    left -= 1
                    if (kinds[head], kinds[tail]) not in fitting:
                        counts["pairs left out by type"] += 1
                    elif names[head] == names[tail] and not _share_only_an_id(mentions[head], mentions[tail]):
                        counts["pairs left out as one entity twice"] += 1
                    else:
                        kept += 1
                        yield mentions[head], mentions[tail]


def unknown_types_in(counted: Iterable[str]) -> list[str]:
    """The types that the model does not know, from the names of a pairing's counts."""
    return [name.removeprefix(_UNKNOWN_TYPE) for name in counted if name.startswith(_UNKNOWN_TYPE)]


def _share_only_an_id(one: Mention, other: Mention) -> bool:
    """Each type may number its entities from 1."""
    return bool(one.id and one.type and other.type and one.type.casefold() != other.type.casefold())


def _row(sentence: Record, head: Mention, tail: Mention) -> Record:
    row = {name: sentence[name] for name in ("text", "doc_id", "sentence_start")}
    places = []
    for entity, (start, end, kind, key, name) in (("head", head), ("tail", tail)):
        row |= {f"{entity}_start": start, f"{entity}_end": end, f"{entity}_type": kind, f"{entity}_id": key}
        row[f"{entity}_name"] = name or " ".join(row["text"][start:end].split())
        places.append(f"{row['sentence_start'] + start}-{row['sentence_start'] + end}")
    return row | {"id": ":".join([row["doc_id"] or "", *places])}
