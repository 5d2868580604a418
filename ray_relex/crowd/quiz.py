"""Testing an annotator: the quiz's questions and its mark, and the checks that come after it."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, Row

from ray_relex.crowd.mining import INSTRUCTION, QUIZ
from ray_relex.crowd.store import CHECK, QUESTION, Facts

# An answer is upheld if the item was withdrawn, and someone who disputed it had given that answer.
_ASKED = sa.text(
    f"""SELECT attempt, key, tasks.answer = key AS matches, withdrawn, withdrawn AND EXISTS (
        SELECT 1 FROM tasks AS other WHERE other.item = tasks.item AND other.disputed AND other.answer = tasks.answer
    ) AS upheld FROM tasks JOIN items ON items.id = item WHERE annotator = :me AND kind = '{QUESTION}'"""
)
_SHOWN = "FROM tasks INDEXED BY of_item WHERE item = items.id AND annotator = :me"
_QUESTIONS = sa.text(
    f"""SELECT id, answer, rank FROM items WHERE role = '{QUIZ}' AND teaches AND (answer != :negative) = :related
    AND NOT EXISTS (SELECT 1 {_SHOWN} AND attempt >= :since) ORDER BY rank LIMIT :most"""
)
_CHECKS_SO_FAR = sa.text(f"SELECT count(*) FROM tasks WHERE annotator = :me AND kind = '{CHECK}'")
_OF_LABEL = "SELECT id, answer FROM items WHERE role = :role AND answer = :label AND teaches"
_NEW_CHECK = sa.text(f"{_OF_LABEL} AND NOT EXISTS (SELECT 1 {_SHOWN}) ORDER BY rank LIMIT 1 OFFSET :skip")
_OLD_CHECK = sa.text(f"{_OF_LABEL} ORDER BY (SELECT max(id) {_SHOWN}) LIMIT 1")


@dataclass(frozen=True)
class Standing:
    """Of one `attempt`, from 0. It has `size` questions, and `counted` of those `answered` go towards its mark."""

    attempt: int
    size: int
    answered: int
    counted: int
    right: int
    passed: bool

    @property
    def failed(self) -> bool:
        return 0 < self.answered == self.size and not self.passed


@dataclass(frozen=True)
class Quiz:
    database: Connection
    facts: Facts
    annotator: int

    def standing(self, latest: int) -> Standing:
        """The first attempt that passes, or else the `latest`. A withdrawn item is right, or is not counted."""
        rows, settings = self._run(_ASKED).all(), self.facts.settings
        for attempt in range(latest + 1):
            asked = [row for row in rows if row.attempt == attempt]
            answered = [row for row in asked if row.matches is not None]
            right = sum(bool(row.matches or row.upheld) for row in answered)
            counted = right + sum(not (row.matches or row.withdrawn) for row in answered)
            size = len(asked) + (len(self.to_ask(attempt)) if attempt == latest else 0)
            passed = len(answered) == size and counted > 0 and right >= settings.pass_mark * counted - 1e-9
            if passed:
                break
        return Standing(attempt, size, len(answered), counted, right, passed)

    def to_ask(self, attempt: int) -> list[Row[Any]]:
        """The attempt's remaining questions. No relation gets one label's share, and never more than the relations."""
        keys, labels = [row.key for row in self._run(_ASKED) if row.attempt == attempt], self.facts.labels
        size, unrelated = self.facts.settings.questions, keys.count(labels.negative)
        room = max(size - len(keys), 0)
        relations = self._unasked(attempt, True, room)
        share = min(max(size // len(labels), 1), size // 2, len(keys) - unrelated + len(relations))
        others = self._unasked(attempt, False, max(min(share - unrelated, room), 0))
        return sorted([*others, *relations[: room - len(others)]], key=lambda item: item.rank)

    def check(self) -> Row[Any] | None:
        """The labels take turns, so that no one answer scores well. Items are repeated when no new one is left."""
        labels, done = self.facts.labels, self._run(_CHECKS_SO_FAR).scalar_one()
        due, *later = ((done + self.annotator + step) % len(labels) for step in range(len(labels)))
        # No relation has by far the most items, so it keeps to its own turn.
        order = [due, *(label for label in later if label != labels.negative)]
        for label in order:
            for role, skip in ((QUIZ, 0), (INSTRUCTION, self.facts.settings.examples)):
                if item := self._run(_NEW_CHECK, role=role, label=label, skip=skip).first():
                    return item
        return next(filter(None, (self._run(_OLD_CHECK, role=QUIZ, label=one).first() for one in [due, *later])), None)

    def _unasked(self, attempt: int, related: bool, most: int) -> list[Row[Any]]:
        """A retake repeats earlier questions only when there are no new ones."""
        wanted = {"negative": self.facts.labels.negative, "related": related, "most": most}
        found = (item for since in (-1, attempt) for item in self._run(_QUESTIONS, since=since, **wanted))
        return list(dict.fromkeys(found))[:most]

    def _run(self, statement: sa.TextClause, **values: Any) -> sa.CursorResult[Any]:
        return self.database.execute(statement, {"me": self.annotator, **values})
