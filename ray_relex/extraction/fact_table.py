"""A table of known facts, joined to pairs by id or by name through hash tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from ray_relex.data.columns import Columns
from ray_relex.data.labels import OneSpelling, is_no_relation
from ray_relex.data.reading import read_plain
from ray_relex.data.records import single_value
from ray_relex.data.schema import Record, entity_words, folded_words
from ray_relex.errors import RowError
from ray_relex.extraction.dictionary import Entry
from ray_relex.storage import Location

_COLUMNS = Columns(
    "relation",
    {
        "head": ["subject", "head_name"],
        "relation": ["predicate", "property"],
        "tail": ["object", "tail_name"],
        "head_id": ["subject_id"],
        "tail_id": ["object_id"],
    },
    "start with a header row of head, relation and tail; head_id and tail_id may join or replace the names",
)


class Party(NamedTuple):
    name: str | None
    id: str | None

    @property
    def key(self) -> str:
        return self.id or folded_words(self.name or "")


class Fact(NamedTuple):
    head: Party
    relation: str
    tail: Party


def read_facts(source: Location, no_relation: tuple[str, ...]) -> list[Fact]:
    spelling = OneSpelling(no_relation)

    def party(row: Record, entity: str) -> Party:
        found = Party(*(single_value(name, row.get(name)) for name in (entity, f"{entity}_id")))
        if not any(found):
            raise RowError(f"{entity} and {entity}_id are both empty or missing; give one")
        return found

    def fact(row: Record) -> Fact:
        relation = single_value("relation", row.get("relation"))
        spelling({"relation": relation})
        return Fact(party(row, "head"), str(relation), party(row, "tail"))

    return read_plain(source, _COLUMNS, fact)


class FactTable:
    """Where both sides have ids, the ids decide. Otherwise names do, in any case, with the dictionary's aliases."""

    def __init__(
        self, facts: Iterable[Fact], entries: Iterable[Entry], symmetric: Sequence[str], no_relation: tuple[str, ...]
    ) -> None:
        self._no_relation = no_relation
        self._relations: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._ids: set[str] = set()
        self._named: dict[str, set[str]] = defaultdict(set)
        for head, relation, tail in facts:
            self._relations[head.key, tail.key].add(relation)
            if relation in symmetric:
                self._relations[tail.key, head.key].add(relation)
            for party in (head, tail):
                self._ids.update([party.id] if party.id else [])
                if party.name:
                    self._named[folded_words(party.name)].add(party.key)
        meant = [(entry, self._keys(entry.id, entry.name, *entry.aliases)) for entry in entries]
        for entry, keys in meant:
            for name in (entry.name, *entry.aliases) if keys else ():
                self._named[folded_words(name)] |= keys
        self.matched: set[tuple[str, str]] = set()

    def __len__(self) -> int:
        """The number of entity pairs."""
        return len(self._relations)

    def label(self, pair: Record) -> Record:
        """The pair with its distant label, or its set of them. One that the table lacks has neither."""
        heads, tails = (self._keys(pair.get(f"{entity}_id"), *_names(pair, entity)) for entity in ("head", "tail"))
        found = [keys for keys in product(heads, tails) if keys in self._relations]
        self.matched.update(found)
        listed = sorted({relation for keys in found for relation in self._relations[keys]})
        relations = [name for name in listed if not is_no_relation(name, self._no_relation)] or listed[:1]
        # Aliases of one entity must be seen as one, in a bag and on either side of a split.
        ids = {
            name: pair.get(name) or (next(iter(keys)) if len(keys) == 1 else None)
            for name, keys in (("head_id", heads), ("tail_id", tails))
        }
        return (
            pair
            | ids
            | {
                "relation": relations[0] if len(relations) == 1 else None,
                "relation_set": relations if len(relations) > 1 else None,
                "label_source": "distant",
            }
        )

    def _keys(self, key: str | None, *names: str) -> set[str]:
        if key in self._ids:
            return {str(key)}
        # A table may well have ids in its head and tail columns.
        found = {other for name in (key, *names) if name for other in self._named.get(folded_words(name), ())}
        return found - self._ids if key else found


def _names(pair: Record, entity: str) -> list[str]:
    words = entity_words(pair, entity)
    return [words, str(pair.get(f"{entity}_name") or "")]
