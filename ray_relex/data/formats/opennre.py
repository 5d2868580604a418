"""OpenNRE (Han et al. 2019): `pos` counts tokens, or characters where the row has `text`; ends exclusive."""

from collections.abc import Iterator, Mapping
from typing import Any

from ray_relex.data.formats.raw import others
from ray_relex.data.formats.tokens import Tokens


def matches(row: Mapping[str, Any]) -> bool:
    return isinstance(row.get("h"), dict) and "pos" in row["h"]


def to_rows(row: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    record = others(row, "token", "h", "t")
    spans = []
    for entity, written in (("head", row["h"]), ("tail", row["t"])):
        start, end = written["pos"]
        spans.append((start, end, written.get("name")))
        record |= {f"{entity}_start": start, f"{entity}_end": end}
        record |= {f"{entity}_{name}": written[name] for name in ("id", "type") if name in written}
    if "token" in row:
        record |= Tokens([row["token"]]).pair(*spans)
    yield record
