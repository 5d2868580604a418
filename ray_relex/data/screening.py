"""Validates plainly clean rows a table at a time. Any other row is left to the validator in `records`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ray_relex.data.columns import column_name
from ray_relex.data.entities import ENTITIES, NAME_ENDINGS, TAG, TAG_ORDER
from ray_relex.data.findings import MOVED, SPANS, Findings
from ray_relex.data.offsets import MISCOUNTS, in_word
from ray_relex.data.records import MAX_TEXT_CHARACTERS
from ray_relex.data.schema import OFFSETS, OPTIONAL_TEXT, SCHEMA, in_order
from ray_relex.data.texts import Texts

_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
_TRIGGERS = "|".join(convention.trigger for convention in MISCOUNTS if convention.trigger)


class Clean(NamedTuple):
    """`rows` are the places of the `records` in the table that was screened."""

    rows: np.ndarray
    records: pa.Table


class _NotPlainError(Exception):
    """The columns are of a kind that only the row validator takes."""


def screen(written: pa.Table, screens: Sequence[Callable[[pa.Table], np.ndarray]], findings: Findings) -> Clean | None:
    """The clean rows that pass all `screens`, as records. Their spans are added to `findings`."""
    columns = {
        column_name(name): column.combine_chunks() for name, column in zip(written.column_names, written, strict=True)
    }
    if len(columns) < written.num_columns or "text" not in columns:
        return None
    try:
        clean, bare = _validate(columns)
    except _NotPlainError:
        return None
    rows = np.flatnonzero(clean)
    records = pa.table({name: columns[name] for name in in_order(columns)}).filter(clean)
    for passes in screens:
        if len(rows):
            passed = passes(records)
            rows, records = rows[passed], records.filter(passed)
    if not len(rows):
        return None
    _count_spans(records, bare[:, rows], findings)
    return Clean(rows, records)


def _validate(columns: dict[str, pa.Array]) -> tuple[np.ndarray, np.ndarray]:
    """Turns the columns into those of records. Returns which rows are clean, and which of their spans are bare."""
    texts, tagged = Texts(_strings(columns["text"]).fill_null("")), columns.keys().isdisjoint(OFFSETS)
    clean = (texts.lengths > 0) & (texts.lengths <= MAX_TEXT_CHARACTERS)
    if tagged:
        texts, offsets = _read_tags(texts)
    else:
        offsets = np.stack([_numbers(columns.get(name)) for name in OFFSETS])
        clean &= ~np.asarray(pc.match_substring_regex(texts.strings, TAG.pattern, ignore_case=True))
    clean &= (offsets[:2] != offsets[2:]).any(axis=0)
    bare = np.full((2, len(clean)), not tagged)
    for entity, (start, end), is_bare in zip(ENTITIES, offsets.reshape(2, 2, -1), bare, strict=True):
        clean &= (start >= 0) & (start < end) & (end <= texts.lengths)
        clean &= texts.test(start, _is_visible) & texts.test(end - 1, _is_visible)
        for name in (entity + ending for ending in ("", *NAME_ENDINGS) if entity + ending in columns):
            words = _strings(columns[name]).fill_null("")
            same = np.asarray(pc.equal(words, texts.slices(start * clean, end * clean)))
            clean &= same | np.asarray(pc.equal(words, ""))
            is_bare &= ~same
        for edge in (start, end):
            clean &= ~(is_bare & texts.test(edge - 1, in_word) & texts.test(edge, in_word))
    columns.update(zip(OFFSETS, map(pa.array, offsets), strict=True), text=texts.strings)
    columns.update({name: _single_values(columns[name]) for name in OPTIONAL_TEXT if name in columns})
    if (sets := columns.get("relation_set")) is not None:
        clean &= np.asarray(pc.equal(sets, "").fill_null(True) if sets.type == pa.string() else sets.is_null())
        columns["relation_set"] = pa.nulls(len(clean), SCHEMA.field("relation_set").type)
    return clean, bare


def _is_visible(character: str) -> bool:
    return character.isprintable() and not character.isspace()


def _strings(column: pa.Array) -> pa.Array:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if kind not in (pa.string(), pa.large_string(), pa.null()):
        raise _NotPlainError
    return column.cast(pa.string())


def _numbers(column: pa.Array | None) -> np.ndarray:
    """With -1 for whatever is not plainly a whole number."""
    if column is None:
        raise _NotPlainError
    if not pa.types.is_integer(column.type):
        digits = _strings(column)
        column = pc.if_else(pc.and_(pc.ascii_is_decimal(digits), pc.less(pc.binary_length(digits), 10)), digits, None)
    return np.asarray(column.cast(pa.int64(), safe=False).fill_null(-1))


def _single_values(column: pa.Array) -> pa.Array:
    if pa.types.is_integer(column.type):
        return column.cast(pa.string())
    values = pc.utf8_trim(_strings(column), _SPACES)
    return pc.if_else(pc.equal(values, ""), None, values)


def _read_tags(texts: Texts) -> tuple[Texts, np.ndarray]:
    """The texts without their tags, and the four offsets. Those are -1 unless each tag is there once."""
    places = np.flatnonzero(texts.points == ord("<"))
    rows = np.searchsorted(texts.edges, places, "right") - 1
    following = texts.points.take(places + np.arange(max(map(len, TAG_ORDER)))[:, None], mode="clip")
    following[following == ord("E")] = ord("e")
    kinds, widths = np.zeros(len(places), np.int64), np.zeros(len(places), np.int64)
    room = texts.edges[rows + 1] - places
    for kind, tag in enumerate(TAG_ORDER):
        codes = np.frombuffer(tag.encode(), np.uint8)[:, None]
        found = (following[: len(tag)] == codes).all(axis=0) & (len(tag) <= room)
        kinds[found], widths[found] = kind, len(tag)
    places, rows, kinds, widths = (values[widths > 0] for values in (places, rows, kinds, widths))
    removed = np.cumsum(widths) - widths
    plain = Texts(texts.without(np.repeat(places - removed, widths) + np.arange(widths.sum())))
    offsets = np.empty((len(TAG_ORDER), len(plain.lengths)), np.int64)
    offsets[kinds, rows] = places - removed - plain.edges[rows]
    counts = np.bincount(kinds * offsets.shape[1] + rows, minlength=offsets.size).reshape(offsets.shape)
    return plain, np.where((counts == 1).all(axis=0), offsets, -1)


def _count_spans(records: pa.Table, bare: np.ndarray, findings: Findings) -> None:
    """As `Findings.add_spans` does, for spans that are whole words."""
    if not (count := int(bare.sum())):
        return
    findings.add(SPANS, count=count)
    odd = np.asarray(pc.match_substring_regex(records["text"], _TRIGGERS))
    texts, prefixes = Texts(records["text"].filter(odd)), []
    for entity, is_bare in zip(ENTITIES, bare[:, odd], strict=True) if odd.any() else ():
        ends = np.asarray(records[f"{entity}_end"])[odd]
        prefixes.append(texts.slices(0 * ends, ends).filter(is_bare))
    for cause, _, trigger in MISCOUNTS:
        moved = sum(pc.match_substring_regex(some, trigger).true_count for some in prefixes) if trigger else count
        findings.add(MOVED + cause, count=moved)
