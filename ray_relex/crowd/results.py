"""What the votes say: each item's label, each annotator's quality, and the estimates from the random share."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa
from scipy.special import betaincinv

from ray_relex.crowd.aggregation import Vote, aggregate
from ray_relex.crowd.items import enough_lead
from ray_relex.crowd.mining import ANNOTATION, RANDOM
from ray_relex.crowd.session import AnnotatorSession
from ray_relex.crowd.store import CHECK, NOT_SURE, QUESTION, VOTE, Store, annotators, items, state, tasks
from ray_relex.data.schema import Record
from ray_relex.model.candidates import classify, with_fields


@dataclass(frozen=True)
class Results:
    """`answers` are all that were given, `voted` the items with a vote, and `truths` their probabilities."""

    store: Store
    answers: list[Any]
    voted: list[Any]
    truths: dict[int, np.ndarray]

    @classmethod
    def of(cls, store: Store) -> Results:
        with store.reading() as database:
            shown = sa.select(tasks, items.c.withdrawn).join(items).where(tasks.c.answer.is_not(None))
            answers = database.execute(shown.order_by(tasks.c.id)).all()
            voted = database.execute(items.select().where(items.c.votes > 0).order_by(items.c.id)).all()
        # An answer to a silver item gets a number of its own, as the item may be put to a vote in a later turn.
        silver = {-task.id: task for task in answers if task.kind != VOTE and not task.withdrawn}
        numbered = [(task.item, task) for task in answers if task.kind == VOTE] + list(silver.items())
        votes = [Vote(number, task.annotator, task.answer) for number, task in numbered if task.answer != NOT_SURE]
        # The random share is there to judge the model, which so has no say in it.
        opinions = {item.id: item.answer for item in voted if item.role != RANDOM}
        truths = aggregate(votes, len(store.facts.labels), opinions, {n: task.key for n, task in silver.items()})
        return cls(store, list(answers), list(voted), {item: truth for item, truth in truths.items() if item >= 0})

    def records(self) -> list[Record]:
        """A row for each item with a vote. Where the votes stay split, it has a `relation_set` and no `relation`."""
        names, rows = self.store.facts.labels.names, []
        for item in self.voted:
            added = {"confidence": None, "votes": item.votes, "drawn_at_random": item.role == RANDOM}
            row = with_fields(item.record | {"relation": None, "relation_set": None, "label_source": "crowd"}, added)
            if (truth := self.truths.get(item.id)) is not None:
                (candidates,), _ = classify(truth[None], self.store.facts.settings.threshold, len(names))
                labels = [names[label] for label in np.argsort(-truth, kind="stable") if candidates[label]]
                row |= {"relation": labels[0]} if len(labels) == 1 else {"relation_set": labels}
                row["confidence"] = float(truth.max())
            rows.append(row)
        return rows

    def status(self) -> dict[str, Any]:
        facts = self.store.facts
        by_item: dict[int, Counter[int]] = defaultdict(Counter)
        for task in self.answers:
            if task.kind == VOTE and task.answer != NOT_SURE:
                by_item[task.item][task.answer] += 1
        with self.store.reading() as database:
            roles = dict(database.execute(sa.select(items.c.role, sa.func.count()).group_by(items.c.role)).all())
            withdrawn = database.scalar(sa.select(sa.func.count()).where(items.c.withdrawn))
            people = database.execute(annotators.select().order_by(annotators.c.name)).all()
            standings = [AnnotatorSession(database, facts, (one.id, one.name, one.taught)).standing() for one in people]
            turn = state(database)["turn"]
        wanted = min(facts.settings.votes, sum(bool(one.token) for one in people) or facts.settings.votes)
        settled = [item for item in self.voted if item.votes >= wanted or item.lead >= enough_lead(facts)]
        alike = sum(count * (count - 1) for counts in by_item.values() for count in counts.values())
        compared = sum(counts.total() * (counts.total() - 1) for counts in by_item.values())
        answers_of = defaultdict(list)
        for task in self.answers:
            answers_of[task.annotator].append(task)
        return {
            "turn": turn,
            "sets": roles,
            "withdrawn": withdrawn,
            "to_annotate": roles.get(ANNOTATION, 0) + roles.get(RANDOM, 0),
            "settled": len(settled),
            "split": sum(bool(row["relation_set"]) for row in self.records()),
            "votes": sum(item.votes for item in self.voted),
            "agreement": alike / compared if compared else None,
            **self._estimates([item for item in settled if item.role == RANDOM and item.id in self.truths]),
            "annotators": [
                {"name": one.name, "has_link": bool(one.token), "passed": standing.passed}
                | {"failed": standing.over and not standing.passed, **_quality(answers_of[one.id], by_item)}
                for one, standing in zip(people, standings, strict=True)
            ],
        }

    def _estimates(self, drawn: list[Any]) -> dict[str, Any]:
        negative = self.store.facts.labels.negative
        truths = [(item.answer, int(self.truths[item.id].argmax())) for item in drawn]
        return {
            "precision": _estimate([said == truth for said, truth in truths if said != negative]),
            "no_relation_share": _estimate([truth == negative for _, truth in truths]),
        }


def _estimate(hits: list[bool]) -> dict[str, Any] | None:
    """A share, with Jeffreys' 95% interval."""
    if not hits:
        return None
    share, (low, high) = np.mean(hits), betaincinv(sum(hits) + 0.5, len(hits) - sum(hits) + 0.5, [0.025, 0.975])
    return {"share": float(share), "interval": [float(min(low, share)), float(max(high, share))], "rows": len(hits)}


def _quality(answers: list[Any], by_item: dict[int, Counter[int]]) -> dict[str, Any]:
    """`agreement` is how often another annotator's vote on the same item is the same."""
    silver = [t.answer == t.key for t in answers if t.kind in (QUESTION, CHECK) and not t.withdrawn]
    votes = [task for task in answers if task.kind == VOTE]
    sure = [task for task in votes if task.answer != NOT_SURE]
    others = sum(by_item[task.item].total() - 1 for task in sure)
    return {
        "votes": len(votes),
        "not_sure": len(votes) - len(sure),
        "checks": len(silver),
        "accuracy": sum(silver) / len(silver) if silver else None,
        "agreement": sum(by_item[task.item][task.answer] - 1 for task in sure) / others if others else None,
    }
