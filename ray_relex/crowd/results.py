"""What the votes say: a label for each item that has one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from ray_relex.crowd.aggregation import Verdict, Vote, aggregate
from ray_relex.crowd.mining import RANDOM
from ray_relex.crowd.store import COUNTED, NOT_SURE, VOTE, Facts, Store, items, tasks
from ray_relex.data.schema import Record
from ray_relex.model.candidates import classify, with_fields


@dataclass(frozen=True)
class Results:
    """`answers` are all that were given, `counted` or not, and `voted` the items with a vote that counts."""

    facts: Facts
    answers: Sequence[Any]
    voted: Sequence[Any]
    verdicts: dict[int, Verdict]

    @classmethod
    def of(cls, store: Store) -> Results:
        with store.reading() as database:
            return cls.read(database, store.facts)

    @classmethod
    def read(cls, database: Connection, facts: Facts) -> Results:
        shown = sa.select(tasks, items.c.withdrawn, items.c.gold, COUNTED.label("counted")).join(items)
        answers = database.execute(shown.where(tasks.c.answer.is_not(None)).order_by(tasks.c.id)).all()
        voted = database.execute(items.select().where(items.c.votes > 0).order_by(items.c.id)).all()
        opinions = {item.id: item.opinion for item in voted if item.opinion is not None}
        known: dict[int, int] = {}
        # A test question gets a number of its own, as its item may be put to a vote later.
        questions: dict[tuple[int, int], int] = defaultdict(lambda: -1 - len(questions))
        votes: dict[tuple[int, int], Vote] = {}
        for task in answers:
            if task.counted and task.answer != NOT_SURE:
                number = task.item if task.kind == VOTE else questions[task.item, task.key]
                # Whoever gets a question again may have been told its key, so only their first answer rates them.
                votes.setdefault((number, task.annotator), Vote(number, task.annotator, task.answer))
                if task.kind != VOTE:
                    (known if task.gold and not task.withdrawn else opinions)[number] = task.key
        return cls(facts, answers, voted, aggregate(list(votes.values()), len(facts.labels), opinions, known))

    def records(self) -> list[Record]:
        """A row for each item with a vote. Where the votes stay split, it has a `relation_set` and no `relation`."""
        names, rows = self.facts.labels.names, []
        for item in self.voted:
            added = {"confidence": None, "votes": item.votes, "drawn_at_random": item.role == RANDOM}
            row = with_fields(item.record | {"relation": None, "relation_set": None, "label_source": "crowd"}, added)
            if verdict := self.verdicts.get(item.id):
                (candidates,), _ = classify(verdict.probabilities[None], self.facts.settings.threshold, len(names))
                labels = [names[at] for at in np.argsort(-verdict.probabilities, kind="stable") if candidates[at]]
                row |= {"relation": labels[0]} if len(labels) == 1 else {"relation_set": labels}
                row["confidence"] = verdict.confidence
            rows.append(row)
        return rows

    def random_share(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The random items that have a verdict: their rows in the pool, the crowd's labels, and the current model's."""
        drawn = [item for item in self.voted if item.role == RANDOM and item.id in self.verdicts]
        rows = np.array([(item.id, self.verdicts[item.id].label, item.answer) for item in drawn], int).reshape(-1, 3)
        return rows[:, 0], rows[:, 1], rows[:, 2]
