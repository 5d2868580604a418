"""What the owner sees: progress, the estimates from the random share, and each annotator's quality."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa
from scipy.special import betaincinv

from ray_relex.crowd import imports
from ray_relex.crowd.items import has_quiz
from ray_relex.crowd.mining import ANNOTATION, RANDOM
from ray_relex.crowd.results import Results
from ray_relex.crowd.session import AnnotatorSession, items_left
from ray_relex.crowd.store import CHECK, NOT_SURE, VOTE, Facts, Store, annotators, items, state
from ray_relex.crowd.turns import model_in_use

type Counts = dict[int, Counter[int]]


def status(store: Store) -> dict[str, Any]:
    """A campaign is `done` when every item has a vote, and nobody who may vote has an item left."""
    facts, count = store.facts, sa.func.count()
    with store.reading() as database:
        results, stored = Results.read(database, facts), state(database)
        counts: Counts = defaultdict(Counter)
        answers_of = defaultdict(list)
        for task in results.answers:
            answers_of[task.annotator].append(task)
            if task.kind == VOTE and task.counted and task.answer != NOT_SURE:
                counts[task.item][task.answer] += 1
        people = [
            _progress(database, facts, one) | _quality(answers_of[one.id], counts)
            for one in database.execute(annotators.select().order_by(annotators.c.name)).all()
        ]
        totals = sa.select(
            count.filter(~items.c.teaches & ~items.c.gold),
            count.filter(items.c.open),
            count.filter(items.c.open & (items.c.votes == 0)),
            count.filter(items.c.withdrawn),
        )
        to_annotate, still_open, unvoted, withdrawn = database.execute(totals).one()
        role = sa.case((items.c.teaches | (items.c.role == RANDOM), items.c.role), else_=ANNOTATION)
        sets = dict(
            database.execute(sa.select(role, count).where(items.c.teaches | ~items.c.gold).group_by(role)).all()
        )
        files, quiz = imports.listed(database), has_quiz(database, facts)
    alike = sum(votes * (votes - 1) for labels in counts.values() for votes in labels.values())
    compared = sum(labels.total() * (labels.total() - 1) for labels in counts.values())
    _, crowd, model = results.random_share()
    return {
        "turn": stored["turn"],
        "done": not unvoted and not any(one["left"] for one in people),
        "sets": sets,
        "has_quiz": quiz,
        "withdrawn": withdrawn,
        "to_annotate": to_annotate,
        "settled": to_annotate - still_open,
        "open": still_open,
        "split": sum(bool(row["relation_set"]) for row in results.records()),
        "votes": sum(item.votes for item in results.voted),
        "agreement": alike / compared if compared else None,
        "precision": _estimate((model == crowd)[model != facts.labels.negative]),
        "no_relation_share": _estimate(crowd == facts.labels.negative),
        "model": model_in_use(store, stored),
        "comparisons": stored.get("comparisons", []),
        "imports": files,
        "annotators": people,
    }


def _estimate(hits: np.ndarray) -> dict[str, Any] | None:
    """A share, with Jeffreys' 95% interval."""
    if not len(hits):
        return None
    share, (low, high) = hits.mean(), betaincinv(hits.sum() + 0.5, (~hits).sum() + 0.5, [0.025, 0.975])
    return {"share": float(share), "interval": [float(min(low, share)), float(max(high, share))], "rows": len(hits)}


def _progress(database: sa.Connection, facts: Facts, annotator: sa.Row[Any]) -> dict[str, Any]:
    """`left` is None for someone who cannot vote now."""
    session, has_link = AnnotatorSession(database, facts, annotator), bool(annotator.token)
    passed, excluded = session.has_passed, bool(session.excluded)
    return {
        "name": session.name,
        "has_link": has_link,
        "excluded": excluded,
        "passed": passed,
        "failed": not passed and session.standing().failed,
        "left": items_left(database, session.id) if passed and has_link and not excluded else None,
    }


def _quality(answers: Sequence[Any], counts: Counts) -> dict[str, Any]:
    """`accuracy` is on the `checks` alone. `agreement` is how often another's vote on the same item is the same."""
    sure = [task for task in answers if task.answer != NOT_SURE]
    checks = [task.answer == task.key for task in sure if task.kind == CHECK and not task.withdrawn]
    votes, cast = [task for task in sure if task.kind == VOTE], sum(task.kind == VOTE for task in answers)
    others = sum(counts[task.item].total() - task.counted for task in votes)
    return {
        "votes": cast,
        "not_sure": cast - len(votes),
        "checks": len(checks),
        "accuracy": sum(checks) / len(checks) if checks else None,
        "agreement": sum(counts[task.item][task.answer] - task.counted for task in votes) / others if others else None,
    }
