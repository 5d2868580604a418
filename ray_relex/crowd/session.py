"""One annotator's way through a campaign: teaching, the quiz, then votes with checks among them."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, Row

from ray_relex.crowd.items import enough_lead, tally
from ray_relex.crowd.mining import ANNOTATION, INSTRUCTION, QUIZ
from ray_relex.crowd.store import CHECK, EXAMPLE, NOT_SURE, QUESTION, VOTE, Facts, annotators, items, tasks

DEFINITIONS, EXAMPLES, TAUGHT = range(3)
_HELD_SECONDS = 600
_LEAST_DISPUTES, _MANY_DISPUTES = 2, 3

_WHO = sa.text("SELECT id, name, taught FROM annotators WHERE token = :token")
_LAST = sa.text(
    f"""SELECT tasks.*, record, gold FROM tasks INDEXED BY of_annotator JOIN items ON items.id = item
    WHERE annotator = :me AND kind != '{EXAMPLE}' ORDER BY tasks.id DESC LIMIT 2"""
).columns(record=sa.JSON)
_QUESTIONS = sa.text(
    f"""SELECT attempt, tasks.answer, key, withdrawn FROM tasks JOIN items ON items.id = item
    WHERE annotator = :me AND kind = '{QUESTION}'"""
)
_UNSEEN = "NOT EXISTS (SELECT 1 FROM tasks WHERE item = items.id AND annotator = :me AND attempt >= :attempt)"
_SILVER = sa.text(f"SELECT id, answer FROM items WHERE role = '{QUIZ}' AND {_UNSEEN} ORDER BY rank LIMIT 1")
# Items that others are looking at are passed over, so that none gets more votes than it needs.
_TO_VOTE_ON = sa.text(
    f"""SELECT id FROM items WHERE open = 1 AND votes < :voters AND {_UNSEEN}
    AND (SELECT count(*) FROM tasks WHERE item = items.id AND answer IS NULL AND served > :since)
    < min(:enough - lead, :voters - votes) ORDER BY rank LIMIT 1"""
)
_VOTERS = sa.text("SELECT count(*) FROM annotators WHERE token IS NOT NULL")
_SERVE = sa.text(
    """INSERT INTO tasks (annotator, item, kind, attempt, key, served, seen, disputed)
    VALUES (:me, :item, :kind, :attempt, :key, :now, 0, 0)"""
)
_WAITING = sa.text("SELECT id, item, kind FROM tasks WHERE id = :task AND annotator = :me AND answer IS NULL")
_ANSWER = sa.text("UPDATE tasks SET answer = :answer WHERE id = :task")
_ANSWERED = sa.text(
    f"SELECT count(*) FROM tasks WHERE annotator = :me AND kind IN ('{VOTE}', '{CHECK}') AND answer IS NOT NULL"
)


@dataclass(frozen=True)
class Standing:
    """`answered` and `right` are of the latest `attempt`, which has no questions yet if it is a retake."""

    attempt: int
    answered: int
    right: int
    passed: bool
    over: bool


@dataclass(frozen=True)
class Step:
    """`page` is definitions, examples, task, correction, result (of a failed quiz) or done."""

    page: str
    task: Row[Any] | None = None
    can_undo: bool = False


class AnnotatorSession:
    """Lives for one transaction. An action that is repeated, or comes from a page that is out of date, does nothing."""

    def __init__(self, database: Connection, facts: Facts, annotator: Sequence[Any]) -> None:
        self._database, self._facts, self._settings = database, facts, facts.settings
        self.id, self.name, self._taught = annotator

    @classmethod
    def of(cls, database: Connection, facts: Facts, token: str) -> AnnotatorSession | None:
        annotator = database.execute(_WHO, {"token": token}).first()
        return cls(database, facts, annotator) if annotator else None

    def step(self) -> Step:
        """What to show, serving a new task if one is due."""
        if self._taught < TAUGHT:
            return Step("definitions" if self._taught == DEFINITIONS else "examples")
        last, before = self._last_two()
        if last and last.answer is None:
            return Step("task", last, last.kind != QUESTION and self._can_undo(before))
        if last and _is_wrong(last) and not last.seen:
            return Step("correction", last)
        standing = self.standing()
        if standing.over and not standing.passed:
            return Step("result")
        if self._serve_work(last) if standing.passed else self._serve_question(standing.attempt):
            return self.step()
        return Step("done", can_undo=self._can_undo(last))

    def standing(self) -> Standing:
        """A miss on an item that has since been withdrawn is not counted."""
        rows, settings = self._run(_QUESTIONS).all(), self._settings
        attempt = max(self._taught - TAUGHT, 0)
        standing = Standing(attempt, 0, 0, False, False)
        for number in range(attempt + 1):
            asked = [row for row in rows if row.attempt == number and row.answer is not None]
            right, counted = (
                sum(not _is_wrong(r) for r in asked),
                sum(not (r.withdrawn and _is_wrong(r)) for r in asked),
            )
            over = number < attempt or len(asked) >= settings.questions or self._out_of_questions(number, rows)
            standing = Standing(number, len(asked), right, over and right >= settings.pass_mark * counted - 1e-9, over)
            if standing.passed:
                break
        return standing

    def answered(self) -> int:
        return int(self._run(_ANSWERED).scalar_one())

    def examples(self) -> list[Row[Any]]:
        """A few of each label, easiest first."""
        found: list[Row[Any]] = []
        for label in range(len(self._facts.labels)):
            chosen = items.select().where(items.c.role == INSTRUCTION, items.c.answer == label).order_by(items.c.rank)
            found += self._database.execute(chosen.limit(self._settings.examples))
        return sorted(found, key=lambda item: item.rank)

    def disputed(self) -> set[int]:
        return set(
            self._database.scalars(sa.select(tasks.c.item).where(tasks.c.annotator == self.id, tasks.c.disputed))
        )

    def go_on(self, page: str, task: int | None = None) -> None:
        step = self.step()
        if step.page != page or (step.task and step.task.id != task):
            return
        if page == "correction":
            self._database.execute(tasks.update().where(tasks.c.id == task).values(seen=True))
        elif page in ("definitions", "examples") or (page == "result" and self.may_retake):
            self._taught += 1  # Past TAUGHT, this counts the retakes.
            self._database.execute(annotators.update().where(annotators.c.id == self.id).values(taught=self._taught))

    @property
    def may_retake(self) -> bool:
        return bool(self._taught - TAUGHT + 1 < self._settings.attempts)

    def answer(self, task: int, label: int) -> None:
        waiting = self._run(_WAITING, task=task).first()
        if waiting and NOT_SURE <= label < len(self._facts.labels):
            self._set_answer(waiting, label)

    def undo(self, task: int) -> None:
        """Take back the answer before `task`, which is 0 where no task is waiting."""
        last, before = self._last_two()
        waiting = last if last and last.answer is None else None
        target = before if waiting else last
        if task == (waiting.id if waiting else 0) and target and self._can_undo(target):
            self._database.execute(tasks.delete().where(tasks.c.id == task))
            self._set_answer(target, None)

    def dispute(self, item: int) -> None:
        """Of a worked example, or of the answer that this annotator has just been corrected with."""
        last, _ = self._last_two()
        if not (last and last.item == item and _is_wrong(last)):
            example = next((row for row in self.examples() if row.id == item), None)
            if example is None or item in self.disputed():
                return
            self._run(_SERVE, item=item, kind=EXAMPLE, attempt=-1, key=example.answer, now=0)
        shown = tasks.c.item == item
        self._database.execute(
            tasks.update().where(shown, tasks.c.annotator == self.id).values(disputed=True, seen=True)
        )
        people = sa.select(sa.func.count(tasks.c.annotator.distinct())).where(shown)
        disputes, answers = (self._database.scalar(query) or 0 for query in (people.where(tasks.c.disputed), people))
        if disputes >= max(_LEAST_DISPUTES, min(_MANY_DISPUTES, self._voters), answers / 5):
            put_to_vote = {"role": ANNOTATION, "rank": -1, "open": ~items.c.gold, "withdrawn": True}
            self._database.execute(items.update().filter_by(id=item, withdrawn=False).values(put_to_vote))

    @cached_property
    def _voters(self) -> int:
        return int(self._run(_VOTERS).scalar_one())

    def _run(self, statement: Any, **values: Any) -> sa.CursorResult[Any]:
        return self._database.execute(statement, {"me": self.id, **values})

    def _last_two(self) -> list[Any]:
        return [*self._run(_LAST), None, None][:2]

    def _set_answer(self, task: Row[Any], label: int | None) -> None:
        self._run(_ANSWER, task=task.id, answer=label)
        if task.kind == VOTE:
            tally(self._database, self._facts, task.item)

    def _can_undo(self, task: Row[Any] | None) -> bool:
        return bool(task and task.kind in (VOTE, CHECK) and not task.seen and not _is_wrong(task))

    def _out_of_questions(self, attempt: int, asked: Any) -> bool:
        return all(row.answer is not None for row in asked) and not self._run(_SILVER, attempt=attempt).first()

    def _serve(self, kind: str, item: int, key: int | None = None, attempt: int = 0) -> bool:
        self._run(_SERVE, item=item, kind=kind, attempt=attempt, key=key, now=time.time())
        return True

    def _serve_question(self, attempt: int) -> bool:
        """A retake repeats earlier questions only when there are no new ones."""
        item = self._run(_SILVER, attempt=-1).first() or self._run(_SILVER, attempt=attempt).one()
        return self._serve(QUESTION, item.id, item.answer, attempt)

    def _serve_work(self, last: Row[Any] | None) -> bool:
        voters, since = min(self._settings.votes, self._voters), time.time() - _HELD_SECONDS
        item = self._run(_TO_VOTE_ON, attempt=-1, voters=voters, since=since, enough=enough_lead(self._facts)).scalar()
        if item is None:
            return False
        draw = random.Random(f"{self._facts.seed} {self.id} {last and last.id}")
        if draw.random() < self._settings.check_share and (check := self._run(_SILVER, attempt=-1).first()):
            return self._serve(CHECK, check.id, check.answer)
        return self._serve(VOTE, item)


def _is_wrong(task: Row[Any]) -> bool:
    return task.key is not None and task.answer is not None and task.answer != task.key
