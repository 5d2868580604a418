"""The three ways in which a record can say where its entities are: offsets, tags and words."""

import re
from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

from ray_relex.data.offsets import Span, is_neat, is_whole, likely_cause
from ray_relex.data.schema import OFFSETS, Record, folded_words
from ray_relex.errors import RowError

TAG = re.compile(r"</?e[12]>", re.IGNORECASE)
TAG_ORDER = ("<e1>", "</e1>", "<e2>", "</e2>")
_WHOLE_NUMBER = re.compile(r"\s*([+-]?\d{1,18})(?:[.,]0{1,2})?\s*")
ENTITIES = ("head", "tail")
NAME_ENDINGS = ("_text", "_name")

HOW_TO_MARK = (
    "give head_start, head_end, tail_start and tail_end, or put <e1>..</e1> and <e2>..</e2> in the text, "
    "or give the entities' words as head and tail"
)


def locate(record: Record) -> list[Span]:
    """Set the record's four offsets, removing any tags from its text. Returns the spans that no words confirm."""
    tagged = _read_tags(record)
    spans = {entity: _span(record, entity) for entity in ENTITIES}
    if spans["head"] == spans["tail"]:
        raise RowError("the head and the tail are the same words; mark two different entities")
    record.update(zip(OFFSETS, (*spans["head"], *spans["tail"]), strict=True))
    bare = {entity: span for entity, span in spans.items() if not (tagged or _words(record, entity))}
    return _unnamed(record, bare)


def is_marked(row: Mapping[str, Any]) -> bool:
    """Whether a row says in one of these ways where its entities are."""
    return bool(row.keys() & {"head", "head_start"} or TAG.search(str(row.get("text"))))


def misplaced_error(text: str, span: Span, words: str, subject: str = "an entity") -> RowError:
    return RowError(
        f"{subject} is {words!r} but its offsets cover {text[slice(*span)].strip()!r}"
        f"{likely_cause(text, [span], words)}; correct one of the two"
    )


def is_blank(value: Any) -> bool:
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def _read_tags(record: Record) -> bool:
    """Offsets beside the tags must agree with them, counted with the tags or without."""
    tags = list(TAG.finditer(record["text"]))
    if not tags:
        return False
    given = {name: number for name in OFFSETS if (number := whole_number(record, name)) is not None}
    plain, written, removed = {}, {}, 0
    for tag in tags:
        name = tag.group().lower()
        plain[name], written[name] = tag.start() - removed, tag.start() if "/" in name else tag.end()
        removed += len(name)
    if len(tags) != 4 or len(plain) != 4:
        if given:
            return False
        found = " ".join(tag.group() for tag in tags[:8])
        raise RowError(f"the text has the tags {found}; it needs each of {' '.join(TAG_ORDER)} once")
    readings = [dict(zip(OFFSETS, map(at.get, TAG_ORDER), strict=True)) for at in (plain, written)]
    if not any(given.items() <= reading.items() for reading in readings):
        raise RowError("the text's tags and the offsets disagree; remove the tags, or empty the offsets")
    record.update(readings[0], text=TAG.sub("", record["text"]))
    return True


def _words(record: Record, column: str) -> str:
    given = record.get(column)
    return str(given).strip() if isinstance(given, str | int) else ""


def _unnamed(record: Record, spans: Mapping[str, Span]) -> list[Span]:
    """The spans that `head_name` and its like do not confirm. A name may be an alias, so need not be in the text.

    It shows an edit where the span is not whole words, or where the name itself has slid off the span.
    """
    text, unnamed, slides = record["text"], [], set[int]()
    for entity, (start, end) in spans.items():
        column = next((entity + ending for ending in NAME_ENDINGS if _words(record, entity + ending)), entity)
        name = _words(record, column)
        if name and folded_words(name) == folded_words(text[start:end]):
            continue
        unnamed.append((start, end))
        if name:
            places = re.finditer(re.escape(name), text) if len(name) == end - start else ()
            slid = {place.start() - start for place in places}
            if not is_neat(text, start, end) or slid & slides or any(abs(by) < len(name) for by in slid):
                raise RowError(
                    f"{column} is {name!r} but is not at its offsets, which cover {text[start:end]!r}"
                    f"{likely_cause(text, [(start, end)], name) or ' (the text may have been edited)'}; "
                    "correct the offsets, or empty them and put <e1>..</e1> and <e2>..</e2> in the text"
                )
            slides = slid
    return unnamed


def _span(record: Record, entity: str) -> tuple[int, int]:
    text = record["text"]
    start, end = whole_number(record, f"{entity}_start"), whole_number(record, f"{entity}_end")
    words = _words(record, entity)
    if words and start is None and end is None:
        start, end = _find(text, words, entity)
    if words and start is not None and end is None:
        end = start + len(words)
    if start is None or end is None:
        raise RowError(f"{entity}_{'start' if start is None else 'end'} is missing; {HOW_TO_MARK}")
    if not 0 <= start < end <= len(text):
        raise RowError(
            f"the {entity}'s offsets {start} to {end} are out of range for a text of {len(text)} characters"
            f"{likely_cause(text, [(start, end)], words)}; count characters from 0, with the end exclusive"
        )
    found = text[start:end].strip()
    if not any(character.isprintable() for character in found):
        cause = likely_cause(text, [(start, end)], words)
        raise RowError(f"the {entity}'s offsets {start} to {end} cover only blank space{cause}; correct them")
    if words and folded_words(found) != folded_words(words):
        raise misplaced_error(text, (start, end), words, f"the {entity}")
    return start, end


def whole_number(record: Record, name: str) -> int | None:
    value = record.get(name)
    if type(value) is int:
        return value
    if is_blank(value):
        return None
    if match := _WHOLE_NUMBER.fullmatch(str(value)):
        return int(match[1])
    raise RowError(f"{name} is {value!r}; it must be a whole number")


def _find(text: str, words: str, entity: str) -> tuple[int, int]:
    """Any space matches any other, and an accent matches whether it is a character of its own or not."""
    forms = dict.fromkeys((words, normalize("NFC", words), normalize("NFD", words)))
    pattern = "|".join(r"\s+".join(map(re.escape, form.split())) for form in forms)
    for flags in (re.NOFLAG, re.IGNORECASE):
        spans = [match.span(1) for match in re.finditer(f"(?=({pattern}))", text, flags)]
        spans = [span for span in spans if is_whole(text, *span)]
        if len(spans) == 1:
            return spans[0]
        if spans:
            raise RowError(
                f"the {entity} {words!r} occurs {len(spans)} times in the text, which is ambiguous; "
                f"add {entity}_start, or mark both entities with <e1>..</e1> and <e2>..</e2>"
            )
    raise RowError(f"the {entity} {words!r} is not in the text as whole words; spell it as the text does")
