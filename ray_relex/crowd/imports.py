"""Votes from other platforms. Each file's votes are kept, so that its import can be undone and redone."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from ray_relex.crowd import label_studio
from ray_relex.crowd.exchange import answer_of
from ray_relex.crowd.people import enrol
from ray_relex.crowd.store import VOTE, Store, annotators, imports, items, tasks
from ray_relex.crowd.tally import tally
from ray_relex.data.columns import Columns
from ray_relex.data.reading import read_plain
from ray_relex.data.records import single_value
from ray_relex.data.schema import Record
from ray_relex.errors import InputError, RowError
from ray_relex.storage import Location

_VOTES = Columns(
    "item",
    {
        "item": ["id", "task", "input.id"],
        "worker": ["annotator", "workerid", "worker_id"],
        "label": ["relation", "choice", "answer"],
    },
    "start with a header row of id, worker and label",
)
_ANSWERS = sa.select(tasks.c.item, tasks.c.annotator, tasks.c.answer).where(
    tasks.c.kind == VOTE, tasks.c.answer.is_not(None)
)


@dataclass(frozen=True)
class Imported:
    """`repeated` votes were there already. A file with no `new` one is not kept, so has no `number`."""

    number: int | None
    new: int
    repeated: int


def import_votes(store: Store, source: Location, encoding: str = "utf-8") -> Imported:
    """All or nothing."""
    votes, rows = dict[tuple[int, str], int](), 0
    with store.reading() as database:
        ids = sa.select(items.c.record["id"].as_string(), items.c.id).where(~items.c.gold)
        numbers: dict[str, int] = dict(database.execute(ids).all())
        names = _names(database)
        earlier = {(item, names[annotator]): answer for item, annotator, answer in database.execute(_ANSWERS)}

    def add(row: Record) -> None:
        nonlocal rows
        for key, worker, label in _votes_in(row):
            if key not in numbers:
                raise RowError(f"the campaign has no item {key!r}; use the ids of `relex crowd export --what tasks`")
            vote, answer, rows = (numbers[key], worker), answer_of(label, store.facts.labels), rows + 1
            if votes.setdefault(vote, earlier.get(vote, answer)) != answer:
                raise RowError(f"{worker} already has another answer to {key}; keep one, or undo the earlier import")

    read_plain(source, _VOTES, add, encoding)
    if votes.keys() <= earlier.keys():
        return Imported(None, 0, rows)
    with store.writing() as database:
        people = {name: enrol(database, name) for name in dict.fromkeys(name for _, name in votes)}
        kept = [[item, people[name], answer] for (item, name), answer in votes.items()]
        number = database.execute(
            imports.insert().values(name=source.name, votes=kept).returning(imports.c.id)
        ).scalar_one()
        new = _cast(database, number, kept)
        tally(database, store.facts.settings, set(new))
    return Imported(number, len(new), rows - len(new))


def set_undone(store: Store, number: int, undone: bool) -> int:
    """Undo an import, or redo it. A vote that another import has too stays. Returns how many votes came or went."""
    with store.writing() as database:
        if number not in database.scalars(sa.select(imports.c.id)).all():
            raise InputError(f"There is no import {number}; `relex crowd status` lists them")
        database.execute(imports.update().filter_by(id=number).values(undone=undone))
        theirs = tasks.delete().filter_by(imported=number).returning(tasks.c.item)
        gone = list(database.scalars(theirs)) if undone else []
        standing = database.execute(sa.select(imports.c.id, imports.c.votes).where(~imports.c.undone)).all()
        came = [item for one in standing for item in _cast(database, one.id, one.votes)]
        tally(database, store.facts.settings, {*gone, *came})
    return abs(len(came) - len(gone))


def listed(database: Connection) -> list[dict[str, Any]]:
    size = sa.func.json_array_length(imports.c.votes).label("votes")
    query = sa.select(imports.c.id.label("number"), imports.c.name, size, imports.c.undone).order_by(imports.c.id)
    return [dict(row) for row in database.execute(query).mappings()]


def _votes_in(row: Record) -> Iterator[tuple[str, str, str]]:
    for vote in label_studio.votes_of(row) if label_studio.is_task(row) else [row]:
        key, worker, label = (single_value(name, vote.get(name)) for name in _VOTES.known)
        if not (key and worker and label):
            raise RowError("id, worker or label is empty or missing; every vote needs all three")
        yield key, worker, label


def _cast(database: Connection, number: int, votes: Sequence[Sequence[int]]) -> list[int]:
    """Add those of an import's votes that are not there, and return their items."""
    there = {(item, annotator): answer for item, annotator, answer in database.execute(_ANSWERS)}
    new = []
    for item, annotator, answer in votes:
        if (item, annotator) not in there:
            new.append({"item": item, "annotator": annotator, "answer": answer})
        elif there[item, annotator] != answer:
            key = database.scalar(sa.select(items.c.record["id"].as_string()).filter_by(id=item))
            raise InputError(
                f"{_names(database)[annotator]} has since given another answer to {key}; nothing is changed"
            )
    if new:
        on_screen = tasks.delete().filter_by(kind=VOTE, item=sa.bindparam("item"), annotator=sa.bindparam("annotator"))
        database.execute(on_screen, new)
        database.execute(tasks.insert().values(kind=VOTE, served=time.time(), imported=number), new)
    return [vote["item"] for vote in new]


def _names(database: Connection) -> dict[int, str]:
    return dict(database.execute(sa.select(annotators.c.id, annotators.c.name)).all())
