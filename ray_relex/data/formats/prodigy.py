"""Prodigy's `rel.manual` export. A relation holds its two spans, which need not be among the text's `spans`."""

from collections.abc import Iterator, Mapping
from typing import Any

from ray_relex.data.entities import is_marked
from ray_relex.data.formats.annotated import Entity, Link, located, pairs_of
from ray_relex.data.formats.raw import Remark
from ray_relex.data.offsets import CODE_POINTS, OF_BROWSERS, Span


def matches(row: Mapping[str, Any]) -> bool:
    annotated = row.keys() & {"spans", "tokens"} and row.keys() & {"relations", "answer"}
    return bool(annotated) and "text" in row and not is_marked(row)


def to_rows(row: Mapping[str, Any]) -> Iterator[dict[str, Any] | Remark]:
    if row.get("answer", "accept") != "accept":
        yield Remark("tasks were rejected or ignored, so give no row")
        return
    relations = row.get("relations") or []
    spans = [relation[end] for relation in relations for end in ("head_span", "child_span")] + (row.get("spans") or [])
    entities = {_key(span): Entity(*_key(span), span.get("label"), words=span.get("text")) for span in spans}
    links = [Link(_key(link["head_span"]), _key(link["child_span"]), link["label"]) for link in relations]
    yield from pairs_of(row["text"], located(row["text"], entities, (CODE_POINTS, *OF_BROWSERS)), links, row.get("id"))


def _key(span: Mapping[str, Any]) -> Span:
    return span["start"], span["end"]
