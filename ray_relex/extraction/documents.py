"""Documents, from text files or a table's text column, cut into sentences."""

import json
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from ray_relex.config.settings import Extract
from ray_relex.data.columns import Columns, folded_name
from ray_relex.data.entities import is_blank, misplaced_error, whole_number
from ray_relex.data.files import ending, format_of, read_plain_rows, read_text
from ray_relex.data.findings import Findings
from ray_relex.data.formats.raw import Raw
from ray_relex.data.offsets import likely_cause
from ray_relex.data.reading import parse_row
from ray_relex.data.records import HOW_TO_DECODE, single_value
from ray_relex.data.schema import Record, tables_of
from ray_relex.data.sentences import sentence_spans, trimmed
from ray_relex.errors import InputError, RowError
from ray_relex.extraction.mentions import MENTION, Mention
from ray_relex.storage import Location

MAX_DOCUMENT_CHARACTERS = 100_000_000
MAX_OWN_ENTITIES = 1000
SENTENCES = pa.schema(
    {"doc_id": pa.string(), "sentence_start": pa.int64(), "text": pa.string(), "entities": pa.list_(MENTION)}
)
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")
_SPAN = Columns(
    "start",
    {
        "start": ["start_offset", "start_char"],
        "end": ["end_offset", "end_char"],
        "type": ["label"],
        "id": ["kb_id"],
        "text": ["word", "words", "mention"],
    },
    "give each entity a start and an end",
)


class Document(NamedTuple):
    id: str | None
    text: str
    entities: Sequence[Mention] = ()


def is_document_file(file: Location) -> bool:
    return ending(file) not in (None, "ann") or file.name.lower().endswith((".md", ".text"))


def documents_of(
    root: Location,
    file: Location,
    text_column: str,
    own_spans: bool,
    encoding: str,
    overall: Findings,
    some_rows: Iterable[Raw] | None = None,
) -> Iterator[Document]:
    """A text file is one document, named by its path. So is each row of a table, by its id or its place.

    A whole file's spans are judged here. Those of `some_rows` are only added to `overall`.
    """
    key = folded_name(text_column)
    advice = "name the documents' column text, or pass --text-column"
    columns = Columns(key, {"doc_id": ["id"], "entities": ["ents", "spans"], key: []}, advice, MAX_DOCUMENT_CHARACTERS)
    name = file.path.removeprefix(f"{root.path}/") if file != root else file.name
    if format_of(file) in (None, "txt"):
        if own_spans:
            raise InputError(f"{file} is plain text, with no entities marked; pass --dictionary or --ner")
        yield Document(name, _plain_text(file, encoding))
        return
    findings = Findings()
    for row in some_rows or read_plain_rows(file, columns, encoding, findings):
        spans = partial(own_entities, findings=findings, place=f"{file}, {row.place}") if own_spans else None
        yield parse_row(file, row, columns, partial(_document, columns, f"{name}, {row.place}", spans))
        if not some_rows:
            findings.judge_offsets(finished=False)
    if not some_rows:
        findings.judge_offsets()
    overall.update(findings)


def sentences_of(document: Document, settings: Extract) -> Iterator[Record]:
    entities = sorted(document.entities, key=lambda entity: entity[:2])
    starts = [entity.start for entity in entities]
    for start, end in sentence_spans(document.text, settings.language, settings.lines, (e[:2] for e in entities)):
        inside = entities[bisect_right(starts, start - 1) : bisect_right(starts, end - 1)]
        if len(inside) > MAX_OWN_ENTITIES:
            raise InputError(
                f"{document.id or 'The text'}: the sentence at character {start} has {len(inside):,} entities and the "
                f"limit is {MAX_OWN_ENTITIES:,}; list fewer"
            )
        yield {
            "doc_id": document.id,
            "sentence_start": start,
            "text": document.text[start:end],
            "entities": [{"start": e.start - start, "end": e.end - start, "type": e.type, "id": e.id} for e in inside],
        }


def sentence_tables(documents: Iterable[Document], settings: Extract, counts: Counter[str]) -> Iterator[pa.Table]:
    def sentences() -> Iterator[Record]:
        for document in documents:
            counts["documents"] += 1
            counts["empty documents"] += not document.text.strip()
            yield from sentences_of(document, settings)

    for table in tables_of(sentences(), SENTENCES):
        counts["sentences"] += len(table)
        yield table


def own_entities(text: str, written: Any, findings: Findings | None = None, place: str = "") -> list[Mention]:
    """From a list of `{start, end, type, id}` or of `[start, end, type, id]`; the last two are optional.

    Spans that come without their `text` are added to `findings`, to be judged with the rest of their file.
    """
    try:
        spans = [] if is_blank(written) else json.loads(written) if isinstance(written, str) else written
        records = [_SPAN.record(s) if isinstance(s, dict) else dict(zip(_SPAN.known, s, strict=False)) for s in spans]
    except TypeError, ValueError, RecursionError:
        raise RowError('entities must be a list such as [{"start": 0, "end": 3, "type": "PER"}]') from None
    mentions, bare = [], []
    for span in records:
        start, end = whole_number(span, "start"), whole_number(span, "end")
        if start is None or end is None or not 0 <= start < end <= len(text) or not text[start:end].strip():
            cause = "" if start is None or end is None else likely_cause(text, [(start, end)])
            raise RowError(
                f"an entity's offsets {start} to {end} cover no words of a text of {len(text)} characters{cause}; "
                "count characters from 0, with the end exclusive"
            )
        if not span.get("text"):
            bare.append((start, end))
        elif str(span["text"]).split() != text[start:end].split():
            raise misplaced_error(text, (start, end), str(span["text"]))
        labels = (single_value(name, span.get(name)) for name in ("type", "id"))
        mentions.append(Mention(*trimmed(text, start, end), *labels))
    if findings is not None:
        findings.add_spans(text, bare, place)
    return mentions


def _document(columns: Columns, place: str, spans: Callable[[str, Any], list[Mention]] | None, row: Record) -> Document:
    text = row.get(columns.key)
    if columns.key not in row or not isinstance(text, str | None):
        raise RowError(f"the row has no text under {columns.key}; {columns.advice}")
    if len(text or "") > MAX_DOCUMENT_CHARACTERS:
        raise RowError(f"the text is over {MAX_DOCUMENT_CHARACTERS:,} characters long; split it")
    if spans and "entities" not in row:
        raise RowError("entities is missing; list the text's entities there, or pass --dictionary or --ner")
    entities = spans(text or "", row["entities"]) if spans else []
    return Document(single_value("doc_id", row.get("doc_id")) or place, text or "", entities)


def _plain_text(file: Location, encoding: str) -> str:
    text = read_text(file, MAX_DOCUMENT_CHARACTERS + 1, encoding)
    if len(text) > MAX_DOCUMENT_CHARACTERS:
        raise InputError(f"{file} is over {MAX_DOCUMENT_CHARACTERS:,} characters long; split it into several files")
    if found := _NOT_TEXT.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise InputError(f"{file}, line {line}: this is not UTF-8 text; {HOW_TO_DECODE}")
    return text
