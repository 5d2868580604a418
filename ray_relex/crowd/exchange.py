"""Votes from other platforms, and tasks and votes for them."""

import time
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from ray_relex.crowd.items import tally
from ray_relex.crowd.mining import ANNOTATION, INSTRUCTION, QUIZ
from ray_relex.crowd.store import NOT_SURE, VOTE, Store, annotators, items, tasks
from ray_relex.data.columns import Columns, folded_name
from ray_relex.data.reading import read_plain
from ray_relex.data.records import single_value
from ray_relex.data.schema import PAIR, Record, entity_words
from ray_relex.errors import RowError
from ray_relex.storage import Location

_NOT_SURE = "not_sure"
_ENTITIES = ("head", "tail")
_VOTES = Columns(
    "item",
    {
        "item": ["id", "task", "input.id"],
        "worker": ["annotator", "workerid", "worker_id"],
        "label": ["relation", "choice", "answer"],
    },
    "start with a header row of id, worker and label",
)


def import_votes(store: Store, source: Location, encoding: str = "utf-8") -> tuple[int, int]:
    """All or nothing. Returns how many votes are new, and how many the campaign already had."""
    facts, votes = store.facts, dict[tuple[int, str], int]()
    with store.reading() as database:
        ids = sa.select(items.c.record["id"].as_string(), items.c.id).where(~items.c.gold)
        numbers: dict[str, int] = dict(database.execute(ids).all())
        shown = sa.select(tasks.c.item, annotators.c.name, tasks.c.kind, tasks.c.answer).join(annotators)
        earlier = {(item, name): (kind, answer) for item, name, kind, answer in database.execute(shown)}

    def add(row: Record) -> None:
        key, worker, label = (single_value(name, row.get(name)) for name in _VOTES.known)
        if not (key and worker and label):
            raise RowError("id, worker or label is empty or missing; every vote needs all three")
        if key not in numbers:
            raise RowError(f"the campaign has no item {key!r}; use the ids of `relex crowd export --what tasks`")
        vote, answer = (
            (numbers[key], worker),
            NOT_SURE if folded_name(label) == _NOT_SURE else facts.labels.number(label),
        )
        if votes.setdefault(vote, answer) != answer or earlier.get(vote, (VOTE, None)) not in (
            (VOTE, None),
            (VOTE, answer),
        ):
            raise RowError(f"{worker} already has another answer to {key}; keep one")

    rows = len(read_plain(source, _VOTES, add, encoding))
    new = {vote: answer for vote, answer in votes.items() if earlier.get(vote) != (VOTE, answer)}
    with store.writing() as database:
        for name in dict.fromkeys(name for _, name in new):
            database.execute(insert(annotators).values(name=name).on_conflict_do_nothing())
        people = dict(database.execute(sa.select(annotators.c.name, annotators.c.id)).all())
        added = insert(tasks).values(kind=VOTE, served=time.time())
        given = [{"item": item, "annotator": people[name], "answer": answer} for (item, name), answer in new.items()]
        if given:
            waiting: dict[str, Any] = {"set_": {"answer": added.excluded.answer}, "where": tasks.c.answer.is_(None)}
            database.execute(added.on_conflict_do_update(["item", "annotator", "attempt"], **waiting), given)
        silver = items.c.role.in_([INSTRUCTION, QUIZ]) & items.c.id.in_(sa.select(tasks.c.item).filter_by(kind=VOTE))
        database.execute(items.update().where(silver).values(role=ANNOTATION))
        for item in {item for item, _ in new}:
            tally(database, facts, item)
    return len(new), rows - len(new)


def vote_rows(store: Store) -> Iterator[Record]:
    """In the form that `import_votes` reads."""
    columns = items.c.record["id"].as_string(), annotators.c.name, tasks.c.answer
    query = sa.select(*columns).select_from(tasks.join(items).join(annotators)).order_by(tasks.c.id)
    with store.reading() as database:
        for key, worker, answer in database.execute(query.where(tasks.c.kind == VOTE, tasks.c.answer.is_not(None))):
            label = _NOT_SURE if answer == NOT_SURE else store.facts.labels.names[answer]
            yield {"id": key, "worker": worker, "label": label}


def task_rows(store: Store, limit: int | None) -> Iterator[Record]:
    """The items that still need votes, in the order that annotators get them, and without the model's opinion."""
    query = sa.select(items.c.record).where(items.c.open).order_by(items.c.rank).limit(limit)
    with store.reading() as database:
        for record in database.scalars(query):
            words = {entity: entity_words(record, entity) for entity in _ENTITIES}
            yield {name: record[name] for name in ("id", *PAIR)} | words


def for_label_studio(row: Record) -> Record:
    """The entities come as a prediction, so that they are shown marked. Its export has a column `id` of its own."""
    result = []
    for entity in _ENTITIES:
        start, end = row[f"{entity}_start"], row[f"{entity}_end"]
        value = {"start": start, "end": end, "text": row[entity], "labels": [entity.upper()]}
        result.append({"id": entity, "from_name": "entities", "to_name": "text", "type": "labels", "value": value})
    data = {"item": row["id"], **{name: row[name] for name in ("text", *_ENTITIES)}}
    return {"data": data, "predictions": [{"result": result}]}
