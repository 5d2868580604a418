"""JSON Lines and JSON documents, whose rows may be native, TACRED, OpenNRE or FewRel."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from ray_relex.data.formats import fewrel, opennre, tacred
from ray_relex.data.formats.raw import Raw
from ray_relex.data.schema import to_json, to_records
from ray_relex.errors import InputError, RowError

_DIALECTS = {"TACRED": tacred, "OpenNRE": opennre, "FewRel": fewrel}


def is_one_row(line: str) -> bool:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return False
    return isinstance(value, dict) and not fewrel.is_document(value)


def read_lines(lines: Iterable[str]) -> Iterator[Raw]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line.lstrip("\ufeff"), object_pairs_hook=_without_repeats)
        except RowError as error:
            yield Raw(f"line {number}", line.rstrip(), str(error))
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            yield Raw(f"line {number}", line.rstrip(), f"not valid JSON ({cause}); write one object a line")
        else:
            yield _native(f"line {number}", row)


def read_document(text: str) -> Iterator[Raw]:
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(
            f"line {error.lineno} is not valid JSON ({error.msg}); write a list of objects, or one a line"
        ) from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply; write a list of objects") from None
    if fewrel.is_document(document):
        yield from (_native(place, row) for place, row in fewrel.items(document))
    else:
        rows = document if isinstance(document, list) else [document]
        yield from (_native(f"item {number}", row) for number, row in enumerate(rows, 1))


def write(tables: Iterable[pa.Table], stream: pa.NativeFile) -> None:
    for table in tables:
        stream.write("".join(to_json(record) + "\n" for record in to_records(table)).encode())


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) != len(pairs):
        names = [name for name, _ in pairs]
        raise RowError(f"the key {max(row, key=names.count)!r} is there twice; keep one")
    return row


def _native(place: str, row: Any) -> Raw:
    if not isinstance(row, dict):
        return Raw(place, row, "expected a JSON object, with the sentence under text")
    for name, dialect in _DIALECTS.items():
        if dialect.matches(row):
            try:
                return Raw(place, dialect.to_native(row))
            except RowError as error:
                return Raw(place, row, str(error))
            except (LookupError, TypeError, ValueError) as error:
                return Raw(place, row, f"a {name} row with a missing or malformed field ({error}); mend it")
    return Raw(place, row)
