"""A dictionary of names, with aliases, types and ids, and finding them in text."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from unicodedata import normalize

from ahocorasick_rs import AhoCorasick

from ray_relex.data.columns import Columns, folded_name
from ray_relex.data.entities import is_blank
from ray_relex.data.files import ending, read_text
from ray_relex.data.formats.raw import Raw
from ray_relex.data.offsets import is_whole
from ray_relex.data.reading import parse_row, read_plain
from ray_relex.data.records import single_value
from ray_relex.data.schema import Record
from ray_relex.errors import RowError
from ray_relex.extraction.mentions import Mention
from ray_relex.storage import Location

_COLUMNS = Columns(
    "name",
    {"name": ["entity"], "aliases": ["alias", "synonyms"], "type": ["entity_type", "label"], "id": ["entity_id"]},
    "start with a header row of name and, if you have them, aliases, type and id",
    closed=True,
)
_CHARACTER = re.compile(r"(\s+)|.")
_UNUSUAL = re.compile(r"\s\s|[^\S ]")
_PLAIN = str.maketrans("\u2018\u2019\u2010\u2011", "''--")


class Entry(NamedTuple):
    name: str
    aliases: tuple[str, ...] = ()
    type: str | None = None
    id: str | None = None


def read_dictionary(source: Location, encoding: str = "utf-8") -> list[Entry]:
    """A table, or a .txt file of one name a line."""
    if ending(source) == "txt" and source.exists():
        lines = read_text(source, encoding=encoding).splitlines()
        cells = (folded_name(cell) for line in lines[:20] for cell in re.split("[,;|]", line))
        is_text = any(map(str.strip, lines)) and "\0" not in lines[0]
        if is_text and _COLUMNS.key not in cells and not any("\t" in line.strip() for line in lines):
            rows = (Raw(f"line {number}", {"name": line}) for number, line in enumerate(lines, 1) if line.strip())
            return [parse_row(source, row, _COLUMNS, _entry) for row in rows]
    return read_plain(source, _COLUMNS, _entry, encoding)


@dataclass(frozen=True)
class Dictionary:
    """Finds the longest whole-word names, from left to right. A name of several entities gets no id."""

    entries: Sequence[Entry]
    ignore_case: bool = False

    def __call__(self, sentences: Sequence[str]) -> list[list[Mention]]:
        return [self._find(sentence) for sentence in sentences]

    @cached_property
    def _index(self) -> tuple[AhoCorasick, list[tuple[str | None, ...]]]:
        meanings = defaultdict(set)
        for entry in self.entries:
            for words in (entry.name, *entry.aliases):
                for form in {normalize("NFC", words), normalize("NFD", words)}:
                    meanings[self._searchable(form)[0]].add((entry.type, entry.id, entry.name))
        agreed = [tuple(map(_only, zip(*found, strict=True))) for found in meanings.values()]
        return AhoCorasick(list(meanings)), agreed

    def _find(self, sentence: str) -> list[Mention]:
        automaton, meanings = self._index
        text, places = self._searchable(sentence)
        matches = automaton.find_matches_as_indexes(text, overlapping=True)
        mentions, free = [], 0
        for pattern, start, end in sorted(matches, key=lambda match: (match[1], -match[2])):
            if start >= free and is_whole(text, start, end):
                mentions.append(Mention(places[start], places[end - 1] + 1, *meanings[pattern]))
                free = end
        return mentions

    def _searchable(self, text: str) -> tuple[str, Sequence[int]]:
        """The text with plain spaces, apostrophes and hyphens, and where each of its characters was."""
        places: Sequence[int] = range(len(text))
        if _UNUSUAL.search(text):
            found = list(_CHARACTER.finditer(text))
            text, places = "".join(" " if one[1] else one[0] for one in found), [one.start() for one in found]
        if self.ignore_case:
            text = text.replace("\u0130", "i").lower().replace("\u03c2", "\u03c3")  # Keeps each character's place.
        return text.translate(_PLAIN), places


def _only(values: Sequence[str | None]) -> str | None:
    given = set(values) - {None}
    return given.pop() if len(given) == 1 else None


def _entry(row: Record) -> Entry:
    name, kind, key = (single_value(column, row.get(column)) for column in ("name", "type", "id"))
    if name is None:
        raise RowError("name is empty; give every entity one")
    return Entry(" ".join(name.split()), _aliases(row.get("aliases")), kind, key)


def _aliases(written: Any) -> tuple[str, ...]:
    if is_blank(written):
        return ()
    if not isinstance(written, list):
        cell = str(written).strip()
        if cell.startswith("[") and cell.endswith("]"):
            try:
                written = json.loads(cell)
            except ValueError:
                raise RowError(f"aliases is {cell!r}, which is not a JSON list; put | between aliases") from None
        elif len(written := cell.split("|" if "|" in cell else ";")) == 1 and re.search(r",(?!\d)", cell):
            raise RowError(f"aliases is {cell!r}, which may be one or several; put | between them, or after the one")
    return tuple(alias for part in written if (alias := single_value("an alias", part)))
