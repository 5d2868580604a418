"""What shows only in a whole file: counts of what its rows had, and the verdicts on them."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ray_relex.data.offsets import MISCOUNTS, Span, is_whole, mending
from ray_relex.errors import InputError

log = logging.getLogger(__name__)

# A clue is counted for a verdict, and is never a warning.
_CLUE = "clue: "
SPANS = f"{_CLUE}spans that only their offsets give"
MOVED = f"{_CLUE}spans that would move if "
_MENDED = f"{_CLUE}cut spans that would be whole if "
TEXTS = f"{_CLUE}annotated texts"
RELATED_TEXTS = f"{_CLUE}annotated texts with a relation"
TOKEN_SPANS = f"{_CLUE}spans with inclusive ends"
ONE_TOKEN = f"{_CLUE}spans of one token"
OVERRUN = f"{_CLUE}names that end in a word that is no name"
_CUT = "entities start or end inside a word; check their offsets"

_MANY_SPANS = 10
_SURE_SPANS = 2000
_LONG_RUN = 100


@dataclass
class Findings:
    """How often each thing was found, and where first. The findings of a file's parts add up to the file's."""

    counts: Counter[str] = field(default_factory=Counter)
    first: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_json(cls, stored: Sequence[Sequence[Any]], moved: Callable[[str], str] = str) -> Findings:
        """`moved` rewrites each place."""
        findings = cls()
        for what, place, count in stored:
            findings.add(what, moved(place), count)
        return findings

    def as_json(self) -> list[list[Any]]:
        return [[what, self.first.get(what, ""), count] for what, count in self.counts.items()]

    def add(self, what: str, place: str = "", count: int = 1) -> None:
        if count:
            self.counts[what] += count
            if place:
                self.first.setdefault(what, place)

    def update(self, later: Findings) -> None:
        self.counts.update(later.counts)
        self.first = later.first | self.first

    def add_spans(self, text: str, spans: Sequence[Span], place: str) -> None:
        """For spans that have no words to be checked against."""
        self.add(SPANS, count=len(spans))
        for convention in MISCOUNTS:
            self.add(MOVED + convention.cause, count=convention.moves(text, spans))
        if cut := [span for span in spans if not is_whole(text, *span)]:
            example = f"{place}: {text[slice(*cut[0])][:80]!r}"
            self.add(_CUT, example, len(cut))
            for convention in mending(text, spans):
                self.add(_MENDED + convention.cause, example, convention.moves(text, cut))

    def judge_offsets(self, finished: bool = True) -> None:
        """Real spans seldom cut words. Before the end of the file, only a great many that do are refused."""
        counts = self.counts
        if not finished and counts[_CUT] < _SURE_SPANS:
            return
        mended = {convention.cause: counts[_MENDED + convention.cause] for convention in MISCOUNTS}
        likely = [c for c, count in mended.items() if count > counts[MOVED + c] / (10 if count >= _MANY_SPANS else 2)]
        if cause := max(likely, key=mended.__getitem__, default=None):
            raise self._miscounted(self.first[_MENDED + cause], cause)
        if counts[_CUT] > counts[SPANS] / 2:
            raise self._miscounted(self.first[_CUT], "the text may have been edited since they were counted")
        overrun = counts[OVERRUN] > counts[TOKEN_SPANS] / 2
        if not counts[ONE_TOKEN] and (overrun or counts[TOKEN_SPANS] >= _LONG_RUN):
            raise InputError(
                f"{self.first[TOKEN_SPANS]}: no entity of this file is one token long, so its ends look exclusive, "
                "and TACRED's are inclusive; take 1 from subj_end and obj_end"
            )

    def judge_relations(self) -> None:
        if self.counts[TEXTS] and not self.counts[RELATED_TEXTS]:
            raise InputError(
                f"{self.first[TEXTS]}: no text has a relation, here or later, so every pair would be no_relation; "
                "export the annotations again with their relations"
            )

    def warn(self) -> None:
        for what, count in self.counts.items():
            if not what.startswith(_CLUE):
                log.warning(f"{count:,} {what} (the first: {self.first[what]})")

    def _miscounted(self, example: str, cause: str) -> InputError:
        return InputError(
            f"{example} starts or ends inside a word, as {self.counts[_CUT]:,} of {self.counts[SPANS]:,} entities do: "
            f"{cause}. Count characters from 0, with the end exclusive. If the offsets are right, give the "
            "entities' words too: as head and tail in a record, or as text in a span"
        )
