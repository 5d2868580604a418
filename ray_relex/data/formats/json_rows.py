"""JSON Lines and JSON documents, whose rows may be native or in the dialect of a benchmark or an annotation tool."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from ray_relex.data.formats import doccano, docred, dygie, fewrel, label_studio, opennre, prodigy, spert, tacred
from ray_relex.data.formats.raw import Raw, Remark, placed
from ray_relex.data.schema import to_json, to_records
from ray_relex.errors import InputError, RowError

_DIALECTS = {
    "TACRED": tacred,
    "OpenNRE": opennre,
    "FewRel": fewrel,
    "SpERT": spert,
    "doccano": doccano,
    "Label Studio": label_studio,
    "Prodigy": prodigy,
    "DocRED": docred,
    "DyGIE++ or PURE": dygie,
}


def is_one_row(line: str) -> bool:
    try:
        value = json.loads(line)
    except ValueError, RecursionError:
        return False
    return isinstance(value, dict) and not fewrel.is_document(value)


def read_lines(lines: Iterable[str], first: int = 1) -> Iterator[Raw]:
    for number, line in enumerate(lines, first):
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
            yield _object(f"line {number}", row)


def read_document(text: str) -> Iterator[Raw]:
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(
            f"line {error.lineno} is not valid JSON ({error.msg}); write a list of objects, or one a line"
        ) from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply; write a list of objects") from None
    except RowError:
        raise
    except ValueError:
        raise InputError("the JSON has a number with thousands of digits; put it in quotes") from None
    if fewrel.is_document(document):
        yield from (Raw(place, row) for place, row in fewrel.items(document))
    else:
        rows = document if isinstance(document, list) else [document]
        yield from (_object(f"item {number}", row) for number, row in enumerate(rows, 1))


def dialect_of(row: Mapping[str, Any]) -> str | None:
    return next((name for name, dialect in _DIALECTS.items() if dialect.matches(row)), None)


def to_native(rows: Iterable[Raw]) -> Iterator[Raw | Remark]:
    for row in rows:
        yield from [row] if row.error else placed(row.place, row.values, _translated(row.values))


def write(tables: Iterable[pa.Table], stream: pa.NativeFile) -> None:
    for table in tables:
        stream.write("".join(to_json(record) + "\n" for record in to_records(table)).encode())


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) != len(pairs):
        names = [name for name, _ in pairs]
        raise RowError(f"the key {max(row, key=names.count)!r} is there twice; keep one")
    return row


def _object(place: str, row: Any) -> Raw:
    return Raw(place, row, None if isinstance(row, dict) else "expected a JSON object; write one for each row")


def _translated(row: dict[str, Any]) -> Iterator[Mapping[str, Any] | Remark]:
    name = dialect_of(row)
    try:
        yield from _DIALECTS[name].to_rows(row) if name else [row]
    except RowError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise RowError(f"a {name} row with a missing or malformed field ({error}); mend it") from None
