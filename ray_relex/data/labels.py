"""The classes of a model, and the checks on labelled rows."""

import re
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ray_relex.data.checks import Screened, of_label
from ray_relex.data.schema import Record
from ray_relex.errors import InputError, RowError

MAX_LABELS = 1000
MAX_LABEL_CHARACTERS = 200
DIRECTION = re.compile(r"\((e1,e2|e2,e1)\)$")
_MARKS = str.maketrans("", "", "/.#")


def _folded(label: str) -> str:
    return re.sub(r"[\s_-]+", "_", label.casefold())


def is_no_relation(label: str, spellings: Iterable[str]) -> bool:
    """`N/A`, `#N/A` and `n.a.` all spell `NA`."""
    return _folded(label).translate(_MARKS) in (_folded(spelling).translate(_MARKS) for spelling in spellings)


def labels_in(record: Record) -> list[str]:
    """The row's label or, without one, its set of candidates."""
    return [record["relation"]] if record.get("relation") else list(record.get("relation_set") or [])


def label_of(record: Record) -> str:
    if record.get("relation") is None:
        state = "empty" if "relation" in record else "missing"
        raise RowError(f"relation is {state}; every row here needs one (no_relation, if there is none)")
    return str(record["relation"])


@dataclass(frozen=True)
class Labels:
    """`names` are the classes in the order of the model's outputs; `no_relation` lists spellings."""

    names: tuple[str, ...]
    no_relation: tuple[str, ...]

    @classmethod
    def of_seeds(cls, relations: Iterable[str], no_relation: tuple[str, ...]) -> Labels:
        """All spellings of "no relation" are one class, named as the first such row spells it."""
        distinct = list(dict.fromkeys(relations))
        negative = [name for name in distinct if is_no_relation(name, no_relation)]
        names = sorted(set(distinct) - set(negative[1:]))
        if len(names) < 2:
            raise InputError(f"The labelled rows have one class only, {names[0]!r}; label at least two")
        return cls(tuple(names), no_relation)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def negative(self) -> int | None:
        """The number of the no-relation class. A closed set has none, and a stored model may have `N/A` beside it."""
        found = [number for number, name in enumerate(self.names) if is_no_relation(name, self.no_relation)]
        return min(found, key=lambda at: _folded(self.names[at]) not in map(_folded, self.no_relation), default=None)

    @property
    def relations(self) -> list[str]:
        return [name for number, name in enumerate(self.names) if number != self.negative]

    @property
    def hold_direction(self) -> bool:
        """As in SemEval, where the head is just the entity that comes first and `(e2,e1)` turns a relation round."""
        return all(map(DIRECTION.search, self.relations))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    def number(self, label: str) -> int:
        if label in self._numbers:
            return self._numbers[label]
        if self.negative is not None and is_no_relation(label, self.no_relation):
            return self.negative
        raise RowError(
            f"the label {label!r} is unknown to the model, which has {', '.join(self.names)}; "
            "correct it, remove the row, or train with rows that have it"
        )

    def numbers(self, labels: Iterable[str]) -> np.ndarray:
        return np.array([self.number(label) for label in labels], dtype=np.int64)

    @property
    def check(self) -> Screened:
        """That a record has a label, and that it is one of these."""
        return of_label(self._has_label)

    @property
    def check_given(self) -> Screened:
        """That any labels that a record has are among these."""
        return of_label(self._knows_labels)

    def _has_label(self, record: Record) -> None:
        self.number(label_of(record))

    def _knows_labels(self, record: Record) -> None:
        self.numbers(labels_in(record))


class OneSpelling:
    """Checks that every row has a label, and that `Founded by` and `founded_by` are not both in use."""

    def __init__(self, no_relation: tuple[str, ...], needs: Literal["label", "label or set", None] = "label") -> None:
        self._no_relation = no_relation
        self._needs = needs
        self._spellings: dict[str, str] = {}

    def __call__(self, record: Record) -> None:
        labels = labels_in(record)
        if self._needs == "label" or (self._needs and not labels):
            label_of(record)
        for label in labels:
            if len(label) > MAX_LABEL_CHARACTERS:
                raise RowError(f"a label is over {MAX_LABEL_CHARACTERS} characters long; check the column relation")
            if len(self._spellings) == MAX_LABELS and _folded(label) not in self._spellings:
                raise RowError(f"{label!r} is one more than the limit of {MAX_LABELS:,} labels; merge or drop some")
            earlier = self._spellings.setdefault(_folded(label), label)
            if earlier != label and not is_no_relation(label, self._no_relation):
                raise RowError(f"the label {label!r} is spelled {earlier!r} in an earlier row; use one spelling")

    def allows(self, tables: Iterable[pa.Table]) -> bool:
        """Whether all the labels of these tables would pass. Nothing is remembered of them."""
        trial = deepcopy(self)
        try:
            for table in tables:
                for labels in (table["relation"], pc.list_flatten(table["relation_set"])):
                    trial({"relation_set": labels.drop_null().unique().to_pylist()})
        except RowError:
            return False
        return True
