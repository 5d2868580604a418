"""A pair's signature: the types of its head and its tail, in any case."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ray_relex.data.definitions import Definition
from ray_relex.data.schema import TYPES

log = logging.getLogger(__name__)

Signature = tuple[str, str]
UNTYPED, UNSEEN, FIRST_SIGNATURE = range(3)


def signatures_of(table: pa.Table) -> list[Signature]:
    """A missing type is an empty string."""
    heads, tails = (table[name].to_pylist() if name in table.column_names else [None] * len(table) for name in TYPES)
    return [((head or "").casefold(), (tail or "").casefold()) for head, tail in zip(heads, tails, strict=True)]


def typed_signatures(tables: Iterable[pa.Table]) -> tuple[Signature, ...]:
    """The distinct signatures of the rows that have both types."""
    return tuple(sorted({pair for table in tables for pair in signatures_of(table) if all(pair)}))


def signature_numbers(table: pa.Table, signatures: Sequence[Signature]) -> np.ndarray:
    """A type that the seeds never had counts as no type, since it may be another name for one that they had."""
    if not signatures:
        return np.full(len(table), UNTYPED)
    known = KnownTypes.of(signatures).names
    numbers = {signature: number for number, signature in enumerate(signatures, FIRST_SIGNATURE)}
    return np.array([numbers.get(pair, UNSEEN if known.issuperset(pair) else UNTYPED) for pair in signatures_of(table)])


@dataclass(frozen=True)
class KnownTypes:
    """The types of a model's seeds or, if they are `declared`, of its definitions. With none, no type is unknown."""

    names: frozenset[str]
    declared: bool = False

    @classmethod
    def of(cls, signatures: Iterable[Signature]) -> KnownTypes:
        return cls(frozenset(name for signature in signatures for name in signature))

    @classmethod
    def of_definitions(cls, definitions: Sequence[Definition]) -> KnownTypes:
        names = frozenset(name.casefold() for one in definitions for name in (*one.head_types, *one.tail_types))
        return cls(names, declared=bool(names))

    def lack(self, name: str | None) -> bool:
        return bool(name and self.names and name.casefold() not in self.names)

    def unknown(self, tables: Iterable[pa.Table]) -> set[str]:
        """The rows' other types, as they are written."""
        columns = (table[name] for table in tables for name in TYPES if self.names and name in table.column_names)
        return {name for column in columns for name in column.unique().to_pylist() if self.lack(name)}

    def warn(self, unknown: Iterable[str], place: str) -> None:
        source, effect = "seed", "The model ignores a type that it does not know, which costs accuracy"
        if self.declared:
            source, effect = "definition", "A relation is given only to the types that its definitions name"
        if names := sorted(unknown):
            log.warning(
                f"No {source} has the entity type {' or '.join(names[:10])}, which {place} has; the {source}s have "
                f"{', '.join(sorted(self.names)[:20])}. {effect}. If two names mean one type, use one of them in both"
            )
