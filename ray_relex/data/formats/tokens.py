"""Text and offsets for the formats that count in tokens."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from ray_relex.data.offsets import Span
from ray_relex.data.schema import folded_words
from ray_relex.errors import RowError

_SLIPS = {
    (0, 1): "the ends look inclusive",
    (-1, -1): "they seem to count from 1",
    (-1, 0): "they seem to count from 1",
}


class Tokens:
    """The tokens of some sentences, joined by spaces."""

    def __init__(self, sentences: Sequence[Sequence[str]]) -> None:
        if any(isinstance(sentence, str) for sentence in sentences):
            raise RowError("a sentence is a string; write it as a list of tokens")
        self._tokens = [token for sentence in sentences for token in sentence]
        self._starts = [0, *accumulate(len(token) + 1 for token in self._tokens)]
        self._edges = list(pairwise([0, *accumulate(map(len, sentences))]))
        self.text = " ".join(self._tokens)

    @property
    def sentences(self) -> list[Span]:
        return [self.span(start, end) for start, end in self._edges if start < end]

    def of_sentence(self, number: int) -> range:
        if not 0 <= number < len(self._edges):
            raise RowError(f"sentence {number} is out of range for {len(self._edges)} sentences; count from 0")
        return range(*self._edges[number])

    def span(self, start: int, end: int, name: str | None = None) -> Span:
        """`end` is exclusive. A `name` may be an alias, so is a fault only where it lies one token away."""
        if name and not self._spell(start, end, name):
            for (by_start, by_end), cause in _SLIPS.items():
                if self._spell(start + by_start, end + by_end, name):
                    raise RowError(
                        f"the entity {name!r} is not at its tokens {start} to {end}: {cause}; "
                        "count from 0, with the end exclusive"
                    )
        if not 0 <= start < end <= len(self._tokens):
            raise RowError(
                f"an entity's tokens {start} to {end - 1} are out of range for {len(self._tokens)} tokens; correct them"
            )
        return self._starts[start], self._starts[end] - 1

    def pair(self, head: Sequence[Any], tail: Sequence[Any]) -> dict[str, Any]:
        """A record's text and offsets, from the arguments of `span` for each entity."""
        fields: dict[str, Any] = {"text": self.text}
        for entity, written in (("head", head), ("tail", tail)):
            fields[f"{entity}_start"], fields[f"{entity}_end"] = self.span(*written)
        return fields

    def _spell(self, start: int, end: int, name: str) -> bool:
        found = folded_words("".join(self._tokens[start:end])) if start >= 0 else ""
        return found.replace(" ", "") == folded_words(name).replace(" ", "")
