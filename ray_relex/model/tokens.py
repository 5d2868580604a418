"""Text to token sequences, with each pair's entities located in them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer

from ray_relex.data.checks import Screened
from ray_relex.data.schema import OFFSETS, PAIR, Record, entity_words, to_table
from ray_relex.data.texts import Texts
from ray_relex.model.card import Card, HeadName
from ray_relex.model.signatures import Signature, signature_numbers
from ray_relex.model.windows import Span, shift, window
from ray_relex.storage import Location

if TYPE_CHECKING:
    import torch

FILE_NAME = "tokenizer.json"
MARKERS = 4
_TEXTS_AT_ONCE = 2048
_SPACES = re.compile(r"\s+")


@dataclass(frozen=True)
class Tokenised:
    """Pairs that share their tokens share a sequence, which is then encoded once.

    `sequence` [pairs] indexes `sequences`; `spans` [pairs, 4] has the head's and the tail's start and end.
    With markers, a span starts at its opening marker. `signatures` [pairs] numbers the entities' types.
    """

    sequences: list[np.ndarray]
    sequence: np.ndarray
    spans: np.ndarray
    signatures: np.ndarray

    def __len__(self) -> int:
        return len(self.sequence)


class PairTokenizer:
    def __init__(
        self, tokenizer: Tokenizer, head: HeadName, max_tokens: int, signatures: Sequence[Signature] = ()
    ) -> None:
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True  # A literal "[SEP]" in the user's text stays text.
        self.tokenizer = tokenizer
        self._signatures = signatures
        probe = tokenizer.encode("a")
        text = [index for index, special in enumerate(probe.special_tokens_mask) if not special]
        self._prefix, self._suffix = probe.ids[: text[0]], probe.ids[text[-1] + 1 :]
        self._markers = head == "markers"
        # Markers take the ids after the vocabulary, where no text can reach them.
        self.first_marker: int = tokenizer.get_vocab_size()
        self._room = max_tokens - len(self._prefix) - len(self._suffix) - MARKERS * self._markers

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.tokenizer.encode_special_tokens = True  # Pickling loses this.

    @classmethod
    def load(cls, folder: Location, card: Card) -> PairTokenizer:
        with (folder / FILE_NAME).open() as stream:
            return cls(Tokenizer.from_buffer(stream.read()), card.head, card.max_tokens, card.signatures)

    def masked(self, ids: torch.Tensor, chosen: torch.Tensor) -> torch.Tensor:
        """With the encoder's mask token, if it has one, for those chosen that are text."""
        mask = self.tokenizer.token_to_id("[MASK]") or self.tokenizer.token_to_id("<mask>")
        for special in (*self._prefix, *self._suffix):
            chosen = chosen & (ids != special)
        return ids if mask is None else ids.masked_fill(chosen & (ids < self.first_marker), mask)

    @property
    def check(self) -> Screened:
        """That a record's entities alone would fit."""
        return Screened(self._fits, self._surely_fit)

    def _surely_fit(self, table: pa.Table) -> np.ndarray:
        """A token takes at least one byte, so entities of ordinary length need no tokenising."""
        texts, most = Texts(table["text"]), np.full(len(table), 2)
        for start, end in np.reshape([table[name].to_numpy() for name in OFFSETS], (2, 2, -1)):
            most += np.asarray(pc.binary_length(pc.utf8_normalize(texts.slices(start, end), "NFKD"))) + end - start
        return most <= self._room

    def _fits(self, record: Record) -> None:
        words = "".join(entity_words(record, e) for e in ("head", "tail"))
        if len(normalize("NFKD", words).encode()) + len(words) + 2 > self._room:
            self(to_table([{name: record[name] for name in PAIR}]))

    def __call__(self, table: pa.Table) -> Tokenised:
        texts = table["text"].to_pylist()
        offsets = np.column_stack([table[name].to_numpy() for name in OFFSETS]).tolist()
        rows_of: dict[str, list[int]] = {}
        for row, text in enumerate(texts):
            rows_of.setdefault(text, []).append(row)
        distinct = list(rows_of)
        sequences: list[np.ndarray] = []
        sequence, spans = np.empty(len(texts), np.int64), np.empty((len(texts), 4), np.int64)
        for at in range(0, len(distinct), _TEXTS_AT_ONCE):
            chunk = distinct[at : at + _TEXTS_AT_ONCE]
            tidied = [_tidy(text).rstrip() for text in chunk]
            encodings = self.tokenizer.encode_batch(tidied, add_special_tokens=False)
            for text, tidy, encoding in zip(chunk, tidied, encodings, strict=True):
                ids, (starts, ends) = encoding.ids, list(zip(*encoding.offsets, strict=True)) or ((), ())
                made: dict[tuple[int, ...], int] = {}
                for row in rows_of[text]:
                    moved = offsets[row] if tidy == text else [len(_tidy(text[:at])) for at in offsets[row]]
                    head_start, head_end, tail_start, tail_end = moved
                    head = bisect_right(ends, head_start), bisect_left(starts, head_end)
                    tail = bisect_right(ends, tail_start), bisect_left(starts, tail_end)
                    kept, head, tail = self._sequence(ids, head, tail)
                    if kept not in made:
                        made[kept] = len(sequences)
                        sequences.append(np.array([*self._prefix, *kept, *self._suffix], np.int32))
                    sequence[row], spans[row] = made[kept], (*head, *tail)
        return Tokenised(sequences, sequence, spans + len(self._prefix), signature_numbers(table, self._signatures))

    def _sequence(self, ids: list[int], head: Span, tail: Span) -> tuple[tuple[int, ...], Span, Span]:
        if len(ids) > self._room:
            stretches = window(len(ids), head, tail, self._room)
            ids = [token for start, end in stretches for token in ids[start:end]]
            head, tail = shift(head, stretches), shift(tail, stretches)
        if not self._markers:
            return tuple(ids), head, tail
        # Where the entities touch, one closes before the other opens.
        order = sorted(range(MARKERS), key=lambda marker: ((*head, *tail)[marker], marker % 2 == 0))
        ids, at = list(ids), [0] * MARKERS
        for inserted, marker in enumerate(order):
            at[marker] = (*head, *tail)[marker] + inserted
            ids.insert(at[marker], self.first_marker + marker)
        return tuple(ids), (at[0], at[1] + 1), (at[2], at[3] + 1)


def _tidy(text: str) -> str:
    """Some tokenizers tell a line break or a no-break space from a space, and an accent that is typed apart."""
    return _SPACES.sub(" ", normalize("NFC", text.lstrip()))
