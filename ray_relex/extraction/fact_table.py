"""A table of known facts, joined to pairs by id or by name through hash tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations, product
from typing import NamedTuple

from ray_relex.data.columns import Columns
from ray_relex.data.labels import OneSpelling, is_no_relation
from ray_relex.data.reading import read_plain
from ray_relex.data.records import single_value
from ray_relex.data.schema import Record, entity_words, folded_words
from ray_relex.errors import InputError, RowError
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
        "head_type": ["subject_type"],
        "tail_type": ["object_type"],
    },
    "start with a header row of head, relation and tail; head_id and tail_id may join or replace the names",
    closed=True,
)


type Bearer = tuple[str, str | None, tuple[str, str]]  # An id, with its entity's type and names.


class Party(NamedTuple):
    name: str | None
    id: str | None
    type: str | None = None

    @property
    def key(self) -> str:
        return self.id or folded_words(self.name or "")


class Fact(NamedTuple):
    head: Party
    relation: str
    tail: Party


def read_facts(source: Location, no_relation: tuple[str, ...], encoding: str = "utf-8") -> list[Fact]:
    spelling = OneSpelling(no_relation)

    def party(row: Record, entity: str) -> Party:
        found = Party(*(single_value(name, row.get(name)) for name in (entity, f"{entity}_id", f"{entity}_type")))
        if not (found.name or found.id):
            raise RowError(f"{entity} and {entity}_id are both empty or missing; give one")
        return found

    def fact(row: Record) -> Fact:
        relation = single_value("relation", row.get("relation"))
        spelling({"relation": relation})
        return Fact(party(row, "head"), str(relation), party(row, "tail"))

    return read_plain(source, _COLUMNS, fact, encoding)


class FactTable:
    """Where both sides have ids, the ids decide. Otherwise names do, in any case, with the dictionary's aliases.

    Once an id is seen to stand for entities of two types, an id counts only with its entity's name or type.
    """

    def __init__(
        self, facts: Iterable[Fact], entries: Iterable[Entry], symmetric: Sequence[str], no_relation: tuple[str, ...]
    ) -> None:
        self._no_relation = no_relation
        self._facts: dict[tuple[str, str], set[Fact]] = defaultdict(set)
        self._bearers: dict[str, dict[str, set[str]]] = defaultdict(dict)
        self._shared: set[str] = set()
        self._ids: set[str] = set()
        self._named: dict[str, set[str]] = defaultdict(set)
        for head, relation, tail in facts:
            self._facts[head.key, tail.key].add(Fact(head, relation, tail))
            if relation in symmetric:
                self._facts[tail.key, head.key].add(Fact(tail, relation, head))
            for party in (head, tail):
                self._ids.update([party.id] if party.id else [])
                self._note(party.id, party.type, [party.name or ""])
                if party.name:
                    self._named[folded_words(party.name)].add(party.key)
        meant = [(entry, self._keys(entry.id, entry.name, *entry.aliases)) for entry in entries]
        for entry, keys in meant:
            self._note(entry.id, entry.type, [entry.name, *entry.aliases])
            for name in (entry.name, *entry.aliases) if keys else ():
                self._named[folded_words(name)] |= keys

    def __len__(self) -> int:
        """The number of entity pairs."""
        return len(self._facts)

    @property
    def has_ids(self) -> bool:
        return bool(self._ids)

    def bearers(self, pairs: Iterable[Record]) -> set[Bearer]:
        """The entities of these pairs that bear one of the table's ids. `note` all before labelling any pair."""
        return {
            (pair[f"{entity}_id"], pair.get(f"{entity}_type"), _names(pair, entity))
            for pair, entity in product(pairs, ("head", "tail"))
            if pair.get(f"{entity}_id") in self._ids
        }

    def note(self, bearers: Iterable[Bearer]) -> None:
        for bearer in bearers:
            self._note(*bearer)

    def label(self, pair: Record, matched: set[tuple[str, str]] | None = None) -> Record:
        """The pair with its distant label, its set of them, or neither. The facts' keys are added to `matched`."""
        heads, tails = (self._keys(pair.get(f"{entity}_id"), *_names(pair, entity)) for entity in ("head", "tail"))
        found = [
            fact
            for keys in product(heads, tails)
            for fact in self._facts.get(keys, ())
            if self._is(fact.head, pair, "head") and self._is(fact.tail, pair, "tail")
        ]
        if matched is not None:
            matched.update((fact.head.key, fact.tail.key) for fact in found)
        listed = sorted({fact.relation for fact in found})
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

    def _note(self, key: str | None, kind: str | None, names: Iterable[str]) -> None:
        """One name under two types is one entity that a tagger typed in two ways."""
        if key and kind:
            bearers = self._bearers[key]
            bearers.setdefault(kind.casefold(), set()).update(folded_words(name) for name in names if name)
            differ = any(one.isdisjoint(other) for one, other in combinations(bearers.values(), 2))
            (self._shared.add if differ else self._shared.discard)(key)

    def _is(self, party: Party, pair: Record, entity: str) -> bool:
        """Whether a party that has the key of the pair's entity is that entity."""
        if not (self._shared and party.id):
            return True
        if not (party.name or party.type):
            if party.id in self._shared:
                kinds = " and ".join(sorted(self._bearers[party.id]))
                raise InputError(
                    f"The id {party.id} stands for entities of the types {kinds}; "
                    "add their names, or head_type and tail_type, to the fact table"
                )
            return True
        kind, names = (pair.get(f"{entity}_type") or "").casefold(), set(map(folded_words, _names(pair, entity)))
        same = {other: known for other, known in self._bearers[party.id].items() if other == kind or known & names}
        if party.type and party.type.casefold() in same:
            return True
        return bool(party.name) and folded_words(str(party.name)) in names.union(*same.values())

    def _keys(self, key: str | None, *names: str) -> set[str]:
        if key in self._ids:
            return {str(key)}
        # A table may well have ids in its head and tail columns.
        found = {other for name in (key, *names) if name for other in self._named.get(folded_words(name), ())}
        return found - self._ids if key else found


def _names(pair: Record, entity: str) -> tuple[str, str]:
    return entity_words(pair, entity), str(pair.get(f"{entity}_name") or "")
