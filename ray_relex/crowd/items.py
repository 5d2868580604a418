"""Filling a campaign with items, and giving each its role."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from ray_relex.crowd.mining import INSTRUCTION, QUIZ, RANDOM, in_turns, mine
from ray_relex.crowd.store import VOTE, Facts, Store, items, tasks
from ray_relex.crowd.tally import tally
from ray_relex.data.schema import TABLE_ROWS, Record
from ray_relex.errors import InputError


def add_pool(store: Store, records: Iterable[Record]) -> None:
    """An item's id is its row's number in the pool. It has no role until `assign` gives it one."""
    rows = ({"id": n, "record": record, "role": "", "rank": 0, "answer": 0} for n, record in enumerate(records))
    with store.writing() as database:
        while some := list(islice(rows, TABLE_ROWS)):
            database.execute(items.insert(), some)


def add_gold(store: Store, records: Sequence[Record]) -> None:
    """Gated Instruction (Liu et al. 2016): each label's first rows are worked examples, and the others the quiz."""
    labels = store.facts.labels.numbers(record["relation"] for record in records)
    sizes, shown, rows = Counter(labels.tolist()), Counter[int](), []
    ranks = in_turns(labels, np.random.default_rng([store.facts.seed, 7]).random(len(labels)))
    for at, (record, label) in enumerate(zip(records, labels.tolist(), strict=True)):
        shown[label] += 1
        example = shown[label] <= min(store.facts.settings.examples, (sizes[label] + 1) // 2)
        role = {"role": INSTRUCTION, "rank": at} if example else {"role": QUIZ, "rank": int(ranks[at])}
        rows.append({"id": -1 - at, "record": record, "answer": label, "gold": True, "teaches": True, **role})
    with store.writing() as database:
        database.execute(items.insert(), rows)


def assign_first(store: Store, probabilities: np.ndarray) -> None:
    with store.writing() as database:
        assign(database, store.facts, probabilities)
        if not has_quiz(database, store.facts):
            raise InputError("There are no rows for a quiz; give a larger pool, or a gold file with two rows a label")


def assign(database: Connection, facts: Facts, probabilities: np.ndarray) -> None:
    """Mine the sets from a model's view of the pool. An item that was put to a vote, or withdrawn, never teaches."""
    pool, voted_on = ~items.c.gold, items.c.id.in_(sa.select(tasks.c.item).where(tasks.c.kind == VOTE))
    taken = np.zeros(len(probabilities), dtype=bool)
    taken[
        list(database.scalars(sa.select(items.c.id).where(pool, items.c.withdrawn | (voted_on & ~items.c.teaches))))
    ] = True
    has_gold = database.scalar(sa.select(items.c.id).where(items.c.id < 0).limit(1)) is not None
    settings = replace(facts.settings, instruction_share=0, quiz_share=0) if has_gold else facts.settings
    sets = mine(probabilities, facts.labels.negative, taken, settings, facts.seed)
    rows = zip(sets.roles, sets.ranks.tolist(), probabilities.argmax(axis=1).tolist(), strict=True)
    database.exec_driver_sql(
        "UPDATE items SET role = ?, rank = ?, answer = ? WHERE id = ?",
        [(*row, number) for number, row in enumerate(rows)],
    )
    # A model has no opinion of votes that it may have learnt, or of the random share, which is there to judge it.
    answered = items.c.id.in_(sa.select(tasks.c.item).where(tasks.c.kind == VOTE, tasks.c.answer.is_not(None)))
    silver, opinion = items.c.role.in_([INSTRUCTION, QUIZ]), sa.case((items.c.role != RANDOM, items.c.answer))
    database.execute(items.update().where(pool, ~answered).values(opinion=opinion, teaches=silver, open=~silver))
    tally(database, facts.settings, database.scalars(sa.select(items.c.id).where(answered)).all())


def has_quiz(database: Connection, facts: Facts) -> bool:
    questions = sa.exists().where(items.c.role == QUIZ, items.c.teaches, items.c.answer != facts.labels.negative)
    return bool(database.scalar(sa.select(questions)))
