"""The ways in which tools count offsets, and telling which of them some spans were counted in."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple
from unicodedata import category

Span = tuple[int, int]

# Thai, Lao, Burmese, Khmer and CJK put no space between a name and the next word.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ud7af\uf900-\ufaff]")
_WORD = re.compile(r"\w+|\S")
_ASTRAL = "[\U00010000-\U0010ffff]"


class Convention(NamedTuple):
    """`convert` gives a text's spans in code points. With a `trigger`, only spans after a match of it move."""

    cause: str
    convert: Callable[[str, Sequence[Span]], list[Span]]
    trigger: str | None = None

    def moves(self, text: str, spans: Sequence[Span]) -> int:
        """How many of these spans it would move."""
        if self.trigger is None:
            return len(spans)
        found = re.search(self.trigger, text)
        return sum(end > found.start() for _, end in spans) if found else 0


def in_word(character: str) -> bool:
    """Whether it is a letter, mark or digit of a script that shows where words end."""
    return category(character)[0] in "LMN" and not _UNSPACED.match(character)


def is_whole(text: str, start: int, end: int) -> bool:
    """Whether neither end of the span lies inside a word."""
    return not any(0 < at < len(text) and in_word(text[at - 1]) and in_word(text[at]) for at in (start, end))


def is_neat(text: str, start: int, end: int) -> bool:
    """Whether the span lies in the text and is whole words with no space around them."""
    inside = 0 <= start < end <= len(text)
    return inside and not text[start].isspace() and not text[end - 1].isspace() and is_whole(text, start, end)


def _shifted(by_start: int, by_end: int, text: str, spans: Sequence[Span]) -> list[Span]:
    return [(start + by_start, end + by_end) for start, end in spans]


def _after_indent(text: str, spans: Sequence[Span]) -> list[Span]:
    indent = len(text) - len(text.lstrip())
    return _shifted(indent, indent, text, spans)


def _from_words(text: str, spans: Sequence[Span]) -> list[Span]:
    """Tokenisers differ, so this shows only that the spans could be words."""
    words = [word.span() for word in _WORD.finditer(text)]
    return [(words[a][0], words[max(a, b - 1)][1]) if 0 <= a <= b <= len(words) > a else (0, 0) for a, b in spans]


def _in_units(cause: str, odd: str, width: Callable[[str], int]) -> Convention:
    """Each match of `odd` counts as `width` units, and any other character as one."""

    def convert(text: str, spans: Sequence[Span]) -> list[Span]:
        units, points = [0], [0]
        for found in re.finditer(odd, text):
            units.append(units[-1] + found.start() - points[-1] + width(found[0]))
            points.append(found.end())

        def point(unit: int) -> int:
            passed = bisect_right(units, unit, 1) - 1
            return points[passed] + unit - units[passed]

        return [(point(start), point(end)) for start, end in spans]

    return Convention(cause, convert, odd)


CODE_POINTS = Convention("the offsets count code points", partial(_shifted, 0, 0))
UTF16 = _in_units("the offsets seem to count UTF-16 units, where an emoji is two", _ASTRAL, lambda _: 2)
_CRLF = _in_units("the offsets seem to count a CRLF line end as one character", "\r\n", lambda _: 1)
_BROWSER = _in_units(
    "the offsets seem to count UTF-16 units, and a CRLF line end as one",
    f"\r\n|{_ASTRAL}",
    lambda odd: 1 if odd == "\r\n" else 2,
)
OF_BROWSERS = (UTF16, CODE_POINTS, _BROWSER, _CRLF)
MISCOUNTS = (
    Convention("the ends look inclusive", partial(_shifted, 0, 1)),
    Convention("the offsets seem to count from 1", partial(_shifted, -1, -1)),
    Convention("the offsets seem to count from 1, with inclusive ends", partial(_shifted, -1, 0)),
    Convention("the offsets seem not to count the space that starts the text", _after_indent, r"^[ \t\r\n]"),
    UTF16,
    _CRLF,
    _BROWSER,
    _in_units("the offsets seem to count UTF-8 bytes", r"[^\x00-\x7f]", lambda odd: len(odd.encode(errors="replace"))),
    Convention("the offsets look like word positions", _from_words),
)


def mending(text: str, spans: Sequence[Span]) -> Iterator[Convention]:
    """The miscounts that would explain these spans, by making whole words of them all."""
    for convention in MISCOUNTS:
        if convention.moves(text, spans) and all(is_neat(text, *span) for span in convention.convert(text, spans)):
            yield convention


def likely_cause(text: str, spans: Sequence[Span], words: str = "") -> str:
    """A clause for the error about spans that do not fit, or nothing. `words` are those of the first span."""
    for convention in mending(text, spans):
        start, end = convention.convert(text, spans)[0]
        if not words or text[start:end].split() == words.split():
            return f" ({convention.cause})"
    return ""


def best_reading(text: str, spans: Sequence[Span], conventions: Iterable[Convention]) -> list[Span]:
    """The spans as read by the first of the conventions that leaves fewest of them outside the text or in a word."""

    def faults(reading: list[Span]) -> int:
        return sum(end > len(text) or not is_whole(text, start, end) for start, end in reading)

    return min((convention.convert(text, spans) for convention in conventions), key=faults)
