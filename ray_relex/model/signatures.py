"""A pair's signature: the types of its head and its tail, in any case."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from ray_relex.data.schema import TYPES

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
