"""What follows from an item's votes: whether it needs more, and whether it may teach."""

from collections import Counter
from collections.abc import Iterable

import sqlalchemy as sa
from sqlalchemy import Connection

from ray_relex.config.settings import Crowd
from ray_relex.crowd.mining import INSTRUCTION, QUIZ
from ray_relex.crowd.store import COUNTED, NOT_SURE, VOTE, items, tasks

_AGREED = 2
_THIS = sa.bindparam("item", type_=sa.Integer)
_ANSWERS = sa.select(tasks.c.answer).where(tasks.c.item == _THIS, tasks.c.kind == VOTE, COUNTED)
_ITEM = sa.select(items.c.role, items.c.answer, items.c.gold).where(items.c.id == _THIS)
_UPDATE = items.update().where(items.c.id == _THIS)


def tally(database: Connection, settings: Crowd, changed: Iterable[int]) -> None:
    """An example or a question teaches only while its votes, if it has any, are for its answer."""
    for number in changed:
        this = {"item": number}
        answers, item = list(database.scalars(_ANSWERS, this)), database.execute(_ITEM, this).one()
        counts = Counter(answer for answer in answers if answer != NOT_SURE)
        first, second, *_ = [*sorted(counts.values(), reverse=True), 0, 0]
        teaches = item.role in (INSTRUCTION, QUIZ) and counts[item.answer] == first and (first > second or not first)
        is_open = not (teaches or item.gold or is_settled(settings, len(answers), first - second))
        database.execute(
            _UPDATE, this | {"votes": len(answers), "lead": first - second, "open": is_open, "teaches": teaches}
        )


def is_settled(settings: Crowd, votes: int, lead: int) -> bool:
    return votes >= settings.votes or lead >= enough_lead(settings)


def enough_lead(settings: Crowd) -> int:
    """Voting on an item stops when one label is this many votes ahead."""
    return _AGREED if settings.stop_early else settings.votes
