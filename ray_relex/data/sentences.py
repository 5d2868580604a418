"""Where a document's sentences are."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate

from sentencex import get_sentence_boundaries

from ray_relex.data.offsets import Span

MAX_SENTENCE_CHARACTERS = 2000
_CHARACTERS_AT_ONCE = 50_000
_PARAGRAPH_BREAK = re.compile(r"(?:\r\n|\r(?!\n)|\n)[^\S\r\n]*[\r\n]|[\f\u2029]")
_LINE_BREAK = re.compile(r"[\r\n\f\u2029]")
_SPACE = re.compile(r"\s")


def sentence_spans(text: str, language: str = "en", lines: bool = False, whole: Iterable[Span] = ()) -> Iterator[Span]:
    """Sentences without the space around them. With `lines`, each line is one. No span of `whole` is parted.

    A blank line always ends a sentence and a single line break never does, as text is often wrapped.
    """
    kept = sorted(whole)
    starts, reach = [start for start, _ in kept], list(accumulate((end for _, end in kept), max))
    start = 0
    for end in _ends(text, language, lines):
        before = bisect_right(starts, end - 1)
        if before and reach[before - 1] > end:
            continue
        first, last = trimmed(text, start, end)
        if first < last:
            yield first, last
        start = end


def trimmed(text: str, start: int, end: int) -> Span:
    """The span without the space at its edges."""
    piece = text[start:end]
    start += len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())


def _ends(text: str, language: str, lines: bool) -> Iterator[int]:
    start = 0
    for end in (*(found.end() for found in (_LINE_BREAK if lines else _PARAGRAPH_BREAK).finditer(text)), len(text)):
        for stop in [end] if lines else _in_paragraph(text, start, end, language):
            while stop - start > MAX_SENTENCE_CHARACTERS:
                limit = start + MAX_SENTENCE_CHARACTERS
                start = text.rfind(" ", start, limit) + 1 or limit
                yield start
            yield (start := stop)


def _in_paragraph(text: str, start: int, end: int, language: str) -> Iterator[int]:
    """A long paragraph goes a piece at a time, and a piece's unfinished last sentence starts the next."""
    while start < end:
        stop = min(end, start + _CHARACTERS_AT_ONCE)
        found = get_sentence_boundaries(language, _SPACE.sub(" ", text[start:stop]))
        ends = [start + sentence["end_index"] for sentence in found[:-1]]
        ends += [stop] if stop == end or not ends else []
        yield from ends
        start = ends[-1]
