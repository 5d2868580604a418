"""Filling a campaign with items, and keeping their tallies."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from ray_relex.crowd.mining import ANNOTATION, INSTRUCTION, QUIZ, RANDOM, in_turns, mine
from ray_relex.crowd.store import NOT_SURE, VOTE, Facts, Store, items, set_state, tasks
from ray_relex.data.schema import TABLE_ROWS, Record
from ray_relex.errors import InputError

AGREED = 2
"""Voting on an item stops when one label is this many votes ahead."""

_ANSWERS = sa.text(f"SELECT answer FROM tasks WHERE item = :item AND kind = '{VOTE}' AND answer IS NOT NULL")
_TALLY = sa.text("UPDATE items SET votes = :votes, lead = :lead, open = :open WHERE id = :item")


def add_pool(store: Store, records: Iterable[Record]) -> None:
    """An item's id is its row's number in the pool. It has no role until `assign` gives it one."""
    rows = ({"id": n, "record": r, "role": "", "rank": 0, "answer": 0, "open": False} for n, r in enumerate(records))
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
        rows.append({"id": -1 - at, "record": record, "answer": label, "gold": True, "open": False, **role})
    with store.writing() as database:
        database.execute(items.insert(), rows)


def assign(store: Store, probabilities: np.ndarray, negative: int | None, turn: int) -> None:
    """Mine the sets from a model's view of the pool. An item that was put to a vote, or withdrawn, never teaches."""
    facts = store.facts
    with store.writing() as database:
        taken, voted_on = np.zeros(len(probabilities), dtype=bool), sa.select(tasks.c.item).where(tasks.c.kind == VOTE)
        pool = sa.select(items.c.id).where(~items.c.gold, items.c.withdrawn | items.c.id.in_(voted_on))
        taken[list(database.scalars(pool))] = True
        has_gold = database.scalar(sa.select(items.c.id).where(items.c.id < 0).limit(1)) is not None
        settings = replace(facts.settings, instruction_share=0, quiz_share=0) if has_gold else facts.settings
        sets = mine(probabilities, negative, taken, settings, facts.seed)
        rows = zip(sets.roles, sets.ranks.tolist(), probabilities.argmax(axis=1).tolist(), strict=True)
        database.exec_driver_sql(
            "UPDATE items SET role = ?, rank = ?, answer = ? WHERE id = ?", [(*row, n) for n, row in enumerate(rows)]
        )
        unsettled = (items.c.votes < facts.settings.votes) & (items.c.lead < enough_lead(facts))
        database.execute(items.update().values(open=items.c.role.in_([ANNOTATION, RANDOM]) & unsettled))
        if turn == 0 and database.scalar(sa.select(items.c.id).where(items.c.role == QUIZ).limit(1)) is None:
            raise InputError("There are no rows for a quiz; give a larger pool, or a gold file with two rows a label")
        set_state(database, turn=turn)


def tally(database: Connection, facts: Facts, item: int) -> None:
    answers = list(database.scalars(_ANSWERS, {"item": item}))
    first, second, *_ = [count for _, count in Counter(a for a in answers if a != NOT_SURE).most_common(2)] + [0, 0]
    is_open = len(answers) < facts.settings.votes and first - second < enough_lead(facts)
    database.execute(_TALLY, {"item": item, "votes": len(answers), "lead": first - second, "open": is_open})


def enough_lead(facts: Facts) -> int:
    return AGREED if facts.settings.stop_early else facts.settings.votes
