"""The three ways in which a record can say where its entities are: offsets, tags and words."""

import re
from typing import Any
from unicodedata import category, normalize

from ray_relex.data.schema import OFFSETS, Record, folded_words
from ray_relex.errors import RowError

_TAG = re.compile(r"</?e[12]>", re.IGNORECASE)
_TAG_ORDER = ("<e1>", "</e1>", "<e2>", "</e2>")
_WHOLE_NUMBER = re.compile(r"\s*([+-]?\d{1,18})(?:[.,]0{1,2})?\s*")
# Thai, Lao, Burmese, Khmer and CJK put no space between a name and the next word.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ud7af\uf900-\ufaff]")

HOW_TO_MARK = (
    "give head_start, head_end, tail_start and tail_end, or put <e1>..</e1> and <e2>..</e2> in the text, "
    "or give the entities' words as head and tail"
)


def locate(record: Record) -> None:
    """Set the record's four offsets, removing any tags from its text."""
    if all(is_blank(record.get(name)) for name in OFFSETS) and _TAG.search(record["text"]):
        _read_tags(record)
    for entity in ("head", "tail"):
        record[f"{entity}_start"], record[f"{entity}_end"] = _span(record, entity)
    if (record["head_start"], record["head_end"]) == (record["tail_start"], record["tail_end"]):
        raise RowError("the head and the tail are the same words; mark two different entities")


def is_blank(value: Any) -> bool:
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def is_whole(text: str, start: int, end: int) -> bool:
    """Whether neither end of the span lies inside a word, in the scripts that show where words end."""

    def in_word(at: int) -> bool:
        return 0 <= at < len(text) and category(text[at])[0] in "LMN" and not _UNSPACED.match(text, at)

    return not any(in_word(edge - 1) and in_word(edge) for edge in (start, end))


def _read_tags(record: Record) -> None:
    offsets, removed = {}, 0
    tags = list(_TAG.finditer(record["text"]))
    for tag in tags:
        offsets[tag.group().lower()] = tag.start() - removed
        removed += len(tag.group())
    if len(tags) != 4 or len(offsets) != 4:
        found = " ".join(tag.group() for tag in tags[:8])
        raise RowError(f"the text has the tags {found}; it needs each of {' '.join(_TAG_ORDER)} once")
    record["text"] = _TAG.sub("", record["text"])
    record.update(zip(OFFSETS, (offsets[tag] for tag in _TAG_ORDER), strict=True))


def _span(record: Record, entity: str) -> tuple[int, int]:
    text = record["text"]
    start, end = whole_number(record, f"{entity}_start"), whole_number(record, f"{entity}_end")
    given = record.get(entity)
    words = str(given).strip() if isinstance(given, str | int) else ""
    if words and start is None and end is None:
        start, end = _find(text, words, entity)
    if words and start is not None and end is None:
        end = start + len(words)
    if start is None or end is None:
        raise RowError(f"{entity}_{'start' if start is None else 'end'} is missing; {HOW_TO_MARK}")
    if not 0 <= start < end <= len(text):
        raise RowError(
            f"the {entity}'s offsets {start} to {end} are out of range for a text of {len(text)} characters; "
            "count characters from 0, with the end exclusive"
        )
    found = text[start:end].strip()
    if not any(character.isprintable() for character in found):
        raise RowError(f"the {entity}'s offsets {start} to {end} cover only blank space; correct them")
    if words and folded_words(found) != folded_words(words):
        raise RowError(f"the {entity} is {words!r} but its offsets cover {found!r}; correct one of the two")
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
