"""A campaign's tasks and votes, as rows for other platforms."""

from collections.abc import Iterator

import sqlalchemy as sa

from ray_relex.crowd.store import COUNTED, NOT_SURE, VOTE, Store, annotators, items, tasks
from ray_relex.data.columns import folded_name
from ray_relex.data.labels import Labels
from ray_relex.data.schema import PAIR, Record, entity_words

ENTITIES = ("head", "tail")
NOT_SURE_LABEL = "not_sure"


def answer_of(label: str, labels: Labels) -> int:
    return NOT_SURE if folded_name(label) == NOT_SURE_LABEL else labels.number(label)


def vote_rows(store: Store, limit: int | None = None) -> Iterator[Record]:
    """The votes that count, oldest first, in the form that an import reads."""
    columns = items.c.record["id"].as_string(), annotators.c.name, tasks.c.answer
    query = sa.select(*columns).select_from(tasks.join(items).join(annotators)).order_by(tasks.c.id).limit(limit)
    with store.reading() as database:
        for key, worker, answer in database.execute(query.where(tasks.c.kind == VOTE, COUNTED)):
            label = NOT_SURE_LABEL if answer == NOT_SURE else store.facts.labels.names[answer]
            yield {"id": key, "worker": worker, "label": label}


def task_rows(store: Store, limit: int | None) -> Iterator[Record]:
    """The items that still need votes, in the order that annotators get them, and without the model's opinion."""
    query = sa.select(items.c.record).where(items.c.open).order_by(items.c.rank).limit(limit)
    with store.reading() as database:
        for record in database.scalars(query):
            words = {entity: entity_words(record, entity) for entity in ENTITIES}
            yield {name: record[name] for name in ("id", *PAIR)} | words
