"""Ids for rows that have none: a hash of the pair, then `-2` for its second copy, and so on.

Each group of shards numbers its own copies. Two exchanges of small arrays then renumber those that span groups.
"""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ray_relex.data.schema import PAIR, in_order
from ray_relex.data.splits import place_in_run
from ray_relex.data.texts import strings_of
from ray_relex.storage import Location

HASH_RANGES = 4096
_DIGITS = 16
_COPY = np.dtype([("pair", np.uint64), ("row", np.uint32), ("copy", np.uint32)])


class TableIds:
    """Does for a stream of tables what `records.Ids` does for single records."""

    def __init__(self) -> None:
        self._seen = np.empty(0, np.uint64)
        self._rows = 0
        self._copies = [np.empty(0, _COPY)]

    def fill(self, table: pa.Table) -> pa.Table:
        given = table["id"].combine_chunks() if "id" in table.column_names else pa.nulls(len(table), pa.string())
        first, self._rows = self._rows, self._rows + len(table)
        if not given.null_count:
            return table
        missing = given.is_null()
        parts = [column.cast(pa.string()) for column in table.select(PAIR).filter(missing)]
        pairs = pc.binary_join_element_wise(*parts, "\0").cast(pa.binary()).to_numpy(zero_copy_only=False)
        joined = b"".join([blake2b(pair, digest_size=_DIGITS // 2).digest() for pair in pairs])
        copies = np.empty(len(pairs), _COPY)
        copies["pair"], copies["row"] = np.frombuffer(joined, ">u8"), first + np.flatnonzero(missing)
        order = np.argsort(copies["pair"], kind="stable")
        hashes = copies["pair"][order]
        earlier = np.searchsorted(self._seen, hashes, "right") - np.searchsorted(self._seen, hashes)
        copies["copy"][order] = earlier + place_in_run(hashes) + 1
        self._seen = np.sort(np.concatenate([self._seen, hashes]), kind="stable")  # Merges the two sorted runs.
        self._copies.append(copies)
        digits = strings_of(joined.hex().encode(), _DIGITS * np.arange(len(hashes) + 1))
        ids = pc.replace_with_mask(given, missing, _numbered(digits, copies["copy"]))
        columns = dict(zip(table.column_names, table, strict=True)) | {"id": ids}
        return pa.table({name: columns[name] for name in in_order(columns)})

    def save(self, file: Location) -> int:
        """Store the derived ids for `renumber`, if there are any. Returns their number."""
        copies = np.concatenate(self._copies)
        if len(copies):
            _write_parts(file, copies, copies["pair"] // np.uint64(2**64 // HASH_RANGES), HASH_RANGES)
        return len(copies)


def renumber(saved: Sequence[Location], ranges: range, out: Location) -> list[int]:
    """Number the copies of the pairs in these hash ranges through all the groups, and store those that change.

    Returns the groups that have any.
    """
    parts = [_read_parts(file, ranges) for file in saved]
    copies, groups = np.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    order = np.argsort(copies["pair"], kind="stable")
    numbers = np.empty(len(copies), np.uint32)
    numbers[order] = place_in_run(copies["pair"][order]) + 1
    changed = numbers != copies["copy"]
    copies["copy"] = numbers
    _write_parts(out, copies[changed], groups[changed], len(parts))
    return np.unique(groups[changed]).tolist()


def changes(renumbered: Sequence[Location], group: int) -> np.ndarray:
    """What `renumber` changed in one group, in the order of its rows."""
    copies = np.concatenate([_read_parts(file, range(group, group + 1)) for file in renumbered])
    return copies[np.argsort(copies["row"])]


def with_copies(table: pa.Table, rows: np.ndarray, numbers: np.ndarray) -> pa.Table:
    """The table with these copy numbers in the ids of these rising rows. Doing it twice changes nothing."""
    ids, chosen = table["id"].combine_chunks(), np.zeros(len(table), bool)
    chosen[rows] = True
    numbered = _numbered(pc.utf8_slice_codeunits(ids.take(rows), 0, _DIGITS), numbers)
    return table.set_column(table.column_names.index("id"), "id", pc.replace_with_mask(ids, chosen, numbered))


def _numbered(hashes: pa.Array, numbers: np.ndarray) -> pa.Array:
    suffixes = pa.array(np.ascontiguousarray(numbers), mask=numbers == 1).cast(pa.string())
    return pc.binary_join_element_wise(hashes, suffixes, "-", null_handling="skip")


def _write_parts(file: Location, copies: np.ndarray, parts: np.ndarray, count: int) -> None:
    """The file starts with where each part lies, so that a reader fetches only its own."""
    parts = parts.astype(np.min_scalar_type(count))
    edges = 8 * (count + 1) + _COPY.itemsize * np.cumsum(np.append(0, np.bincount(parts, minlength=count)))
    with file.create() as stream:
        stream.write(edges.astype(np.int64).tobytes() + copies[np.argsort(parts, kind="stable")].tobytes())


def _read_parts(file: Location, parts: range) -> np.ndarray:
    with file.open() as stream:
        start, *_, end = np.frombuffer(stream.read_at(8 * (len(parts) + 1), 8 * parts.start), np.int64).tolist()
        return np.frombuffer(stream.read_at(end - start, start) if end > start else b"", _COPY)
