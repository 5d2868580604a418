"""What each relation means, as a sentence about HEAD and TAIL, and which types of entities it joins."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ray_relex.data.columns import Columns
from ray_relex.data.labels import Labels, OneSpelling, is_no_relation, label_of
from ray_relex.data.reading import read_plain
from ray_relex.data.records import single_value
from ray_relex.data.schema import TYPES, Record, entity_words
from ray_relex.errors import InputError, RowError
from ray_relex.storage import Location

MAX_DEFINITIONS, MAX_CHARACTERS = 2000, 500
_PLACEHOLDER = re.compile(r"(?<![A-Za-z0-9_])(HEAD|TAIL)(?![A-Za-z0-9_])")
_YES, _NO = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0")
_COLUMNS = Columns(
    "relation",
    {
        "relation": ["label", "name"],
        "definition": ["description", "meaning"],
        "head_type": ["head_types"],
        "tail_type": ["tail_types"],
        "symmetric": ["symmetrical"],
    },
    "start with a header row of relation and definition",
    closed=True,
)


@dataclass(frozen=True)
class Definition:
    """One way to say a relation. Without types, an entity of any type fits."""

    relation: str
    text: str
    head_types: tuple[str, ...] = ()
    tail_types: tuple[str, ...] = ()
    symmetric: bool = False

    @classmethod
    def of_stored(cls, stored: dict[str, Any]) -> Definition:
        types = tuple(stored["head_types"]), tuple(stored["tail_types"])
        return cls(stored["relation"], stored["text"], *types, stored["symmetric"])

    def as_record(self, record: Record, turned: bool = False) -> Record:
        """The definition, said of the record's two entities, with where it first names each."""
        made: Record = {"text": ""}
        for at, piece in enumerate(_PLACEHOLDER.split(self.text)):
            if at % 2:
                entity = "head" if (piece == "HEAD") != turned else "tail"
                piece = " ".join(entity_words(record, entity).split())
                made = {f"{entity}_start": len(made["text"]), f"{entity}_end": len(made["text"] + piece)} | made
            made["text"] += piece
        return made

    def statement(self, record: Record, turned: bool = False) -> str:
        return str(self.as_record(record, turned)["text"])

    def fits(self, head: str | None, tail: str | None) -> tuple[bool, bool]:
        """Whether entities of these types fit as they are, and turned round. One that has no type fits any."""

        def among(kind: str | None, allowed: tuple[str, ...]) -> bool:
            return not kind or not allowed or kind.casefold() in map(str.casefold, allowed)

        turned = self.symmetric and among(tail, self.head_types) and among(head, self.tail_types)
        return among(head, self.head_types) and among(tail, self.tail_types), turned


def read_definitions(
    source: Location, no_relation: tuple[str, ...], encoding: str = "utf-8", for_people: Labels | None = None
) -> tuple[Definition, ...]:
    """In an order of their own.

    Those that explain a model's labels `for_people` need not name HEAD and TAIL, and may describe no relation too.
    """
    spelling, symmetric, found = OneSpelling(no_relation), dict[str, bool](), set[Definition]()

    def add(row: Record) -> None:
        name, text, heads, tails, flag = (single_value(column, row.get(column)) for column in _COLUMNS.known)
        relation = label_of({"relation": name})
        spelling({"relation": relation})
        if not text:
            raise RowError(f"{relation} has no definition; write a sentence such as 'HEAD works for TAIL.'")
        if len(found) == MAX_DEFINITIONS:
            raise RowError(f"this is one more than the limit of {MAX_DEFINITIONS:,} definitions; drop some")
        if flag and symmetric.setdefault(relation, _truth(flag)) != _truth(flag):
            raise RowError(f"{relation} is symmetric in one row and not in another; give all its rows one value")
        if for_people:
            for_people.number(relation)
            found.add(Definition(relation, text, _types(heads), _types(tails)))
        elif not is_no_relation(relation, no_relation):
            found.add(Definition(relation, _sentence(text), _types(heads), _types(tails)))

    read_plain(source, _COLUMNS, add, encoding)
    if not found:
        raise InputError(f"{source} defines no relation; add a row such as works_for,HEAD works for TAIL.")
    ordered = sorted((one.relation, one.text, one.head_types, one.tail_types) for one in found)
    return tuple(Definition(*row, symmetric.get(row[0], False)) for row in ordered)


def fitting(table: pa.Table, definitions: Sequence[Definition]) -> np.ndarray:
    """[rows, definitions, 2]: whether the row's types fit the definition as they are, and turned round."""
    kinds, numbers = [], []
    for name in TYPES:
        column = (
            table[name].cast(pa.string()).fill_null("") if name in table.column_names else pa.repeat("", len(table))
        )
        kinds.append(column.unique())
        numbers.append(np.asarray(pc.index_in(column, kinds[-1])))
    used, of_row = np.unique(numbers[0].astype(np.int64) * len(kinds[1]) + numbers[1], return_inverse=True)
    pairs = [(kinds[0][at // len(kinds[1])].as_py(), kinds[1][at % len(kinds[1])].as_py()) for at in used.tolist()]
    fits = [one.fits(*pair) for pair, one in product(pairs, definitions)]
    return np.array(fits, bool).reshape(len(pairs), len(definitions), 2)[of_row]


def allowed_classes(table: pa.Table, definitions: Sequence[Definition], labels: Labels) -> np.ndarray:
    """[rows, classes]. A class that has no definition is always allowed, and so is each where a row would have none."""
    classes = np.eye(len(labels), dtype=bool)[labels.numbers(one.relation for one in definitions)]
    allowed = fitting(table, definitions).any(2) @ classes | ~classes.any(0)
    return np.asarray(allowed | ~allowed.any(1, keepdims=True))


def symmetric_relations(definitions: Sequence[Definition]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(one.relation for one in definitions if one.symmetric))


def _sentence(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise RowError(f"the definition is over {MAX_CHARACTERS} characters long; say it in one short sentence")
    text = re.sub(r"(?i)[{<\[](head|tail)[}>\]]", lambda found: found[1].upper(), " ".join(text.split()))
    if missing := [name for name in ("HEAD", "TAIL") if name not in _PLACEHOLDER.findall(text)]:
        raise RowError(
            f"the definition {text!r} does not have {' or '.join(missing)}, in capitals; "
            "write a sentence such as 'HEAD works for TAIL.'"
        )
    return text + "." * text[-1].isalnum()


def _types(cell: str | None) -> tuple[str, ...]:
    return tuple(sorted({name.strip() for name in (cell or "").split("|")} - {""}))


def _truth(cell: str) -> bool:
    if cell.casefold() not in (*_YES, *_NO):
        raise RowError(f"symmetric is {cell!r}; write yes or no, or leave it empty")
    return cell.casefold() in _YES
