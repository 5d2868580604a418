"""One annotator's way through a campaign: teaching, the quiz, then votes with checks among them."""

import random
import time
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy import Connection, Row

from ray_relex.crowd.mining import ANNOTATION, INSTRUCTION
from ray_relex.crowd.quiz import Quiz, Standing
from ray_relex.crowd.store import CHECK, EXAMPLE, NOT_SURE, QUESTION, VOTE, Facts, annotators, items, tasks
from ray_relex.crowd.tally import enough_lead, tally

type Page = Literal["definitions", "examples", "task", "correction", "result", "no_quiz", "waiting", "done", "paused"]

DEFINITIONS, EXAMPLES, TAUGHT = range(3)
_HELD_SECONDS = 600
_LEAST_DISPUTES, _MANY_DISPUTES = 2, 3

_WHO = sa.text("SELECT * FROM annotators WHERE token = :token")
_LAST = sa.text(
    f"""SELECT tasks.*, record, gold, withdrawn FROM tasks INDEXED BY of_annotator JOIN items ON items.id = item
    WHERE annotator = :me AND kind != '{EXAMPLE}' AND imported IS NULL ORDER BY tasks.id DESC LIMIT 2"""
).columns(record=sa.JSON)
_VOTES = f"FROM tasks WHERE item = items.id AND kind = '{VOTE}'"
_LEFT = sa.text(
    f"""SELECT (SELECT count(*) FROM items WHERE open = 1) - count(*) FROM tasks CROSS JOIN items ON items.id = item
    WHERE annotator = :me AND kind = '{VOTE}' AND tasks.answer IS NOT NULL AND open = 1"""
)
# Items that others are looking at are passed over, so that none gets more votes than it needs.
_TO_VOTE_ON = sa.text(
    f"""SELECT id FROM items WHERE open = 1 AND NOT EXISTS (SELECT 1 {_VOTES} AND annotator = :me)
    AND (SELECT count(*) {_VOTES} AND answer IS NULL AND served > :since) < min(:enough - lead, :most - votes)
    ORDER BY rank LIMIT 1"""
)
_SERVE = sa.text(
    """INSERT INTO tasks (annotator, item, kind, attempt, key, served, seen, disputed)
    VALUES (:me, :item, :kind, :attempt, :key, :now, 0, 0)"""
)
_TASK = sa.text("SELECT id, item, kind, answer FROM tasks WHERE id = :task AND annotator = :me")
_ANSWER = sa.text("UPDATE tasks SET answer = :answer WHERE id = :task")
_ANSWERED = sa.text(
    f"SELECT count(*) FROM tasks WHERE annotator = :me AND kind IN ('{VOTE}', '{CHECK}') AND answer IS NOT NULL"
)


@dataclass(frozen=True)
class Step:
    """`result` is the page of a failed quiz. While `waiting`, all that is left is on other people's screens."""

    page: Page
    task: Row[Any] | None = None
    can_undo: bool = False


class AnnotatorSession:
    """Lives for one transaction. An action that is repeated, or comes from a page that is out of date, does nothing."""

    def __init__(self, database: Connection, facts: Facts, annotator: Row[Any]) -> None:
        self._database, self._facts, self._settings = database, facts, facts.settings
        self.id, self.name, self.excluded = annotator.id, annotator.name, annotator.excluded
        self._taught, self._passed = annotator.taught, annotator.passed
        self._quiz = Quiz(database, facts, self.id)

    @classmethod
    def of(cls, database: Connection, facts: Facts, token: str) -> AnnotatorSession | None:
        annotator = database.execute(_WHO, {"token": token}).first()
        return cls(database, facts, annotator) if annotator else None

    def step(self) -> Step:
        """What to show, serving a new task if one is due."""
        if self.excluded:
            return Step("paused")
        if self._taught < TAUGHT:
            return Step("definitions" if self._taught == DEFINITIONS else "examples")
        last, before = self._last_two()
        if last and last.answer is None:
            if last.kind == QUESTION and self.has_passed:  # A withdrawal has turned an earlier attempt into a pass.
                self._database.execute(tasks.delete().filter_by(id=last.id))
                return self.step()
            return Step("task", last, last.kind != QUESTION and _can_undo(before))
        if last and _is_wrong(last) and not (last.seen or last.withdrawn):
            return Step("correction", last)
        return self._work(last) if self._passed else self._test()

    def standing(self) -> Standing:
        return self._quiz.standing(max(self._taught - TAUGHT, 0))

    @property
    def has_passed(self) -> bool:
        return bool(self._passed or self.standing().passed)

    @property
    def may_retake(self) -> bool:
        return bool(self._taught - TAUGHT + 1 < self._settings.attempts)

    def answered(self) -> int:
        return int(self._run(_ANSWERED).scalar_one())

    def examples(self) -> list[Row[Any]]:
        """A few of each label, easiest first."""
        found: list[Row[Any]] = []
        for label in range(len(self._facts.labels)):
            chosen = items.select().filter_by(role=INSTRUCTION, answer=label, teaches=True).order_by(items.c.rank)
            found += self._database.execute(chosen.limit(self._settings.examples))
        return sorted(found, key=lambda item: item.rank)

    def disputed(self) -> set[int]:
        return set(self._database.scalars(sa.select(tasks.c.item).filter_by(annotator=self.id, disputed=True)))

    def go_on(self, page: str, task: int | None = None) -> None:
        step = self.step()
        if step.page != page or (step.task and step.task.id != task):
            return
        if page == "correction":
            self._database.execute(tasks.update().filter_by(id=task).values(seen=True))
        elif page in ("definitions", "examples") or (page == "result" and self.may_retake):
            self._taught += 1  # Past TAUGHT, this counts the retakes.
            self._database.execute(annotators.update().filter_by(id=self.id).values(taught=self._taught))

    def answer(self, task: int, label: int) -> bool:
        """Whether the task now has this answer."""
        shown = self._run(_TASK, task=task).first()
        if not shown or shown.answer is not None:
            return bool(shown and shown.answer == label)
        if self.excluded or not (0 if shown.kind == QUESTION else NOT_SURE) <= label < len(self._facts.labels):
            return False
        self._set_answer(shown, label)
        return True

    def undo(self, task: int) -> bool:
        """Take back the answer before `task`, which is 0 where no task is waiting. Returns whether that was done."""
        last, before = self._last_two()
        waiting = last if last and last.answer is None else None
        target = before if waiting else last
        if self.excluded or task != (waiting.id if waiting else 0) or not _can_undo(target):
            return False
        self._database.execute(tasks.delete().filter_by(id=task))
        self._set_answer(target, None)
        return True

    def dispute(self, item: int) -> Literal["disputed", "withdrawn"] | None:
        """Of a worked example, or of the answer that this annotator has just been corrected with."""
        last, _ = self._last_two()
        if self.excluded:
            return None
        if last and last.item == item and _is_wrong(last):
            self._database.execute(tasks.update().filter_by(id=last.id).values(disputed=True, seen=True))
        elif item not in self.disputed():
            if not (example := next((row for row in self.examples() if row.id == item), None)):
                return None
            shown = {"annotator": self.id, "item": item, "kind": EXAMPLE, "attempt": -1, "key": example.answer}
            self._database.execute(tasks.insert().values(**shown, served=time.time(), seen=True, disputed=True))
        return "withdrawn" if self._withdraw_if_many_dispute(item) else "disputed"

    def _withdraw_if_many_dispute(self, item: int) -> bool:
        count, counting = self._database.scalar, ~annotators.c.excluded
        people = sa.select(sa.func.count(tasks.c.annotator.distinct())).join(annotators)
        people = people.where(tasks.c.item == item, tasks.c.kind != VOTE, counting)
        invited = count(sa.select(sa.func.count(annotators.c.token)).where(counting)) or 0
        enough = max(_LEAST_DISPUTES, min(_MANY_DISPUTES, invited), (count(people) or 0) / 5)
        if (count(people.where(tasks.c.disputed)) or 0) >= enough:
            self._database.execute(items.update().filter_by(id=item).values(role=ANNOTATION, rank=-1, withdrawn=True))
            tally(self._database, self._settings, [item])
        return bool(count(sa.select(items.c.withdrawn).filter_by(id=item)))

    def _test(self) -> Step:
        standing = self.standing()
        if standing.passed:  # It is stored, so that new questions in a later turn do not reopen a short quiz.
            self._passed = True
            self._database.execute(annotators.update().filter_by(id=self.id).values(passed=True))
            return self.step()
        if standing.failed:
            return Step("result")
        if not (questions := self._quiz.to_ask(standing.attempt)):
            return Step("no_quiz")
        return self._serve(QUESTION, questions[0].id, questions[0].answer, standing.attempt)

    def _work(self, last: Row[Any] | None) -> Step:
        limits = {"since": time.time() - _HELD_SECONDS, "enough": enough_lead(self._settings)}
        item = self._run(_TO_VOTE_ON, most=self._settings.votes, **limits).scalar()
        if item is None:
            return Step("waiting" if items_left(self._database, self.id) else "done", can_undo=_can_undo(last))
        draw = random.Random(f"{self._facts.seed} {self.id} {last and last.id}")
        if draw.random() < self._settings.check_share and (check := self._quiz.check()):
            return self._serve(CHECK, check.id, check.answer)
        return self._serve(VOTE, item)

    def _serve(self, kind: str, item: int, key: int | None = None, attempt: int = 0) -> Step:
        self._run(_SERVE, item=item, kind=kind, attempt=attempt, key=key, now=time.time())
        return self.step()

    def _run(self, statement: Any, **values: Any) -> sa.CursorResult[Any]:
        return self._database.execute(statement, {"me": self.id, **values})

    def _last_two(self) -> list[Any]:
        return [*self._run(_LAST), None, None][:2]

    def _set_answer(self, task: Row[Any], label: int | None) -> None:
        self._run(_ANSWER, task=task.id, answer=label)
        if task.kind == VOTE:
            tally(self._database, self._settings, [task.item])


def items_left(database: Connection, annotator: int) -> int:
    """The open items that this annotator has not voted on."""
    return int(database.execute(_LEFT, {"me": annotator}).scalar_one())


def _is_wrong(task: Row[Any]) -> bool:
    return task.key is not None and task.answer not in (None, NOT_SURE, task.key)


def _can_undo(task: Row[Any] | None) -> bool:
    return bool(task and task.kind in (VOTE, CHECK) and not task.seen and not _is_wrong(task))
