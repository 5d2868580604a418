"""Validation: a row as it was written becomes a record, or a `RowError`."""

import hashlib
import json
import re
import sqlite3
from collections.abc import Mapping
from typing import Any

from ray_relex.data.columns import column_name
from ray_relex.data.entities import is_blank, locate
from ray_relex.data.offsets import Span
from ray_relex.data.schema import OPTIONAL_TEXT, PAIR, Record, to_json
from ray_relex.errors import RowError

MAX_TEXT_CHARACTERS = 100_000
HOW_TO_DECODE = (
    "save the file as UTF-8 or, for CSV, TSV and plain text, name its encoding: "
    "--set encoding=cp1252 for Excel's CSV, or --set encoding=utf-16 for its Unicode text"
)
# Bytes that are not UTF-8 arrive as lone surrogates, so that the row that has them can be named.
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def to_record(row: Mapping[str, Any]) -> Record:
    return validate(row)[0]


def validate(row: Mapping[str, Any]) -> tuple[Record, list[Span]]:
    """The record, and those of its spans that only their offsets give."""
    record = {column_name(str(name)): value for name, value in row.items()}
    if len(record) != len(row):
        raise RowError(f"two of the columns {', '.join(map(repr, row))} mean the same; keep one")
    text = record.get("text")
    if not isinstance(text, str) or not text.strip():
        problem = "empty" if "text" in record else f"missing (the row has {', '.join(map(repr, row))})"
        raise RowError(f"text is {problem if is_blank(text) else 'not a string'}; it must hold the sentence")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise RowError(
            f"the text has {len(text):,} characters and the limit is {MAX_TEXT_CHARACTERS:,}; split it into sentences"
        )
    check_utf8(record)
    bare = locate(record)
    for name in OPTIONAL_TEXT:
        if name in record:
            record[name] = single_value(name, record[name])
    if "relation_set" in record:
        record["relation_set"] = _relation_set(record["relation_set"])
    return record, bare


def check_utf8(row: Mapping[str, Any]) -> None:
    for name, value in row.items():
        written = to_json(value) if isinstance(value, list | dict) else value
        if _SURROGATE.search(name) or (isinstance(written, str) and _SURROGATE.search(written)):
            raise RowError(f"{name!a} is not valid UTF-8; {HOW_TO_DECODE}")


class Ids:
    """Derives missing ids from the text and offsets. The second copy of a pair ends in `-2`, and so on."""

    def __init__(self) -> None:
        # An unnamed SQLite database spills to disk, so memory does not grow with the corpus.
        self._seen = sqlite3.connect("")
        self._seen.execute("CREATE TABLE seen (pair BLOB PRIMARY KEY, copies INTEGER) WITHOUT ROWID")

    def fill(self, record: Record) -> Record:
        if record.get("id") is None:
            pair = hashlib.blake2b("\0".join(str(record[name]) for name in PAIR).encode(), digest_size=8)
            (copies,) = self._seen.execute(
                "INSERT INTO seen VALUES (?, 1) ON CONFLICT DO UPDATE SET copies = copies + 1 RETURNING copies",
                (pair.digest(),),
            ).fetchone()
            record["id"] = pair.hexdigest() + (f"-{copies}" if copies > 1 else "")
        return record

    def close(self) -> None:
        self._seen.close()


def single_value(column: str, value: Any) -> str | None:
    if isinstance(value, list | dict):
        raise RowError(f"{column} is {value!r}; it must be a single value")
    if is_blank(value):
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _relation_set(value: Any) -> list[str] | None:
    if is_blank(value):
        return None
    try:
        labels = json.loads(value) if isinstance(value, str) else value
    except ValueError, RecursionError:
        labels = None
    if not isinstance(labels, list) or not all(isinstance(label, str) for label in labels):
        raise RowError(f'relation_set is {value!r}; write it as a list, such as ["founded", "leads"]')
    return [label.strip() for label in labels]
