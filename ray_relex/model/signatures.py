"""A pair's signature: the types of its head and its tail, in any case."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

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
    known = {name for signature in signatures for name in signature}
    numbers = {signature: number for number, signature in enumerate(signatures, FIRST_SIGNATURE)}
    return np.array([numbers.get(pair, UNSEEN if known.issuperset(pair) else UNTYPED) for pair in signatures_of(table)])


def unknown_types(tables: Iterable[pa.Table], signatures: Sequence[Signature]) -> set[str]:
    """The rows' types, as they are written, that no seed had. Where the seeds had no types, none is unknown."""
    known = {name for signature in signatures for name in signature}
    columns = (table[name] for table in tables for name in TYPES if known and name in table.column_names)
    return {name for column in columns for name in column.unique().to_pylist() if name and name.casefold() not in known}


def warn_of_types(unknown: Iterable[str], signatures: Sequence[Signature], place: str) -> None:
    if names := sorted(unknown):
        known = sorted({name for signature in signatures for name in signature})
        log.warning(
            f"No seed has the entity type {' or '.join(names[:10])}, which {place} has; the seeds have "
            f"{', '.join(known[:20])}. The model ignores a type that it does not know, which costs accuracy. If two "
            "names mean one type, use one of them in both"
        )
