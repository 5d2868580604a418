"""The pages that an annotator's link opens."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, HTTPException
from fastapi.responses import Response

from ray_relex.crowd import people
from ray_relex.crowd.session import AnnotatorSession, items_left
from ray_relex.crowd.site import Number, Pages, redirect
from ray_relex.crowd.store import NOT_SURE, QUESTION, Store

_ENDED = {
    "revoked": "The campaign's owner has revoked this link. The answers that you gave are saved.",
    "replaced": "This link has been replaced by a newer one. Use that, or ask the campaign's owner for it.",
}
_NOTICES = {
    "stale": "That page was out of date, so what you chose on it was not saved. This is where you are now.",
    "disputed": "Your dispute is noted. If enough others dispute that answer, it is withdrawn.",
    "withdrawn": "Your dispute is noted. Others agree, so that answer is withdrawn and counts against no one.",
}


def annotator_routes(store: Store, pages: Pages) -> APIRouter:
    routes, classes = APIRouter(prefix="/a/{token}"), len(store.facts.labels)

    @contextmanager
    def session_of(token: str) -> Iterator[AnnotatorSession]:
        with store.writing() as database:
            if not (session := AnnotatorSession.of(database, store.facts, token)):
                ended = people.why_ended(database, token)
                raise HTTPException(410, _ENDED[ended]) if ended else HTTPException(404)
            yield session

    def back(token: str, session: AnnotatorSession, notice: str | None = None, review: bool = False) -> Response:
        """Serving the next task now makes it one write to the disk, not two."""
        review = session.step().page != "examples" and review
        query = "&".join(filter(None, [notice and f"notice={notice}", "review=1" * review]))
        return redirect(f"/a/{token}?{query}".removesuffix("?"))

    @routes.get("")
    def show(token: str, review: bool = False, notice: str = "") -> Response:
        with session_of(token) as session:
            step = session.step()
            name = "examples" if review else step.page
            values: dict[str, Any] = {"step": step, "answered": session.answered(), "may_retake": session.may_retake}
            if name == "examples":
                values |= {"examples": session.examples(), "disputed": session.disputed(), "review": review}
            elif name == "result" or (step.task and step.task.kind == QUESTION):
                values["standing"] = session.standing()
        with store.reading() as database:  # Counting a large pool would hold up the other annotators' answers.
            values["left"] = items_left(database, session.id)
        return pages.render(name, annotator=session.name, home=f"/a/{token}", notice=_NOTICES.get(notice), **values)

    @routes.post("/answer")
    def answer(token: str, task: Number, label: Annotated[int, Form(ge=NOT_SURE, lt=classes)]) -> Response:
        with session_of(token) as session:
            return back(token, session, None if session.answer(task, label) else "stale")

    @routes.post("/undo")
    def undo(token: str, task: Number = 0) -> Response:
        with session_of(token) as session:
            return back(token, session, None if session.undo(task) else "stale")

    @routes.post("/dispute")
    def dispute(token: str, item: Number) -> Response:
        with session_of(token) as session:
            return back(token, session, session.dispute(item) or "stale")

    @routes.post("/dispute-example")
    def dispute_example(token: str, item: Number) -> Response:
        with session_of(token) as session:
            return back(token, session, session.dispute(item) or "stale", review=True)

    @routes.post("/{page}")
    def go_on(
        token: str, page: Literal["definitions", "examples", "correction", "result"], task: Number = 0
    ) -> Response:
        with session_of(token) as session:
            session.go_on(page, task)
            return back(token, session)

    return routes
