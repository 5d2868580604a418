"""The annotators' and the owner's pages. The link is the only credential, so no other site can act with a cookie."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any
from urllib.parse import urlsplit

import sqlalchemy as sa
from fastapi import Depends, FastAPI, Form, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.exceptions import HTTPException as AnyHTTPException

from ray_relex.crowd import people
from ray_relex.crowd.results import Results
from ray_relex.crowd.session import AnnotatorSession
from ray_relex.crowd.store import NOT_SURE, QUESTION, Store
from ray_relex.data.schema import Record, entity_words, marked_pieces
from ray_relex.errors import InputError

_MAX_FORM_BYTES = 4096
_KEYS = "123456789abcdefghijklmopqrtvwxyz"  # Without n, s and u: no relation, not sure and undo.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src data:; form-action 'self'; "
        "frame-ancestors 'none'; base-uri 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_NO_LINK = "This link does not work. Ask the campaign's owner for a new one."
_LEFT = sa.text("SELECT count(*) FROM items WHERE open = 1")

Number = Annotated[int, Form(ge=-(2**31), lt=2**31)]


async def _own_forms_only(request: Request) -> None:
    origin, site = request.headers.get("origin"), request.headers.get("sec-fetch-site")
    if site != "same-origin" if site else origin and urlsplit(origin).netloc != request.headers.get("host"):
        raise HTTPException(403, "This request came from another site, and was ignored.")


def make_app(store: Store) -> FastAPI:
    app, facts = FastAPI(openapi_url=None), store.facts
    app.mount("/static", StaticFiles(packages=[("ray_relex.crowd", "static")]))
    app.add_middleware(_SmallForms)
    pages, own_forms = _templates(store), [Depends(_own_forms_only)]

    def page(name: str, status: int = 200, **values: Any) -> HTMLResponse:
        return HTMLResponse(pages.get_template(f"{name}.html").render(values), status, _HEADERS)

    @contextmanager
    def session_of(token: str) -> Iterator[AnnotatorSession]:
        with store.writing() as database:
            if not (session := AnnotatorSession.of(database, facts, token)):
                raise HTTPException(404, _NO_LINK)
            yield session

    def check_owner(token: str) -> None:
        if not secrets.compare_digest(token.encode(), people.owner_token(store).encode()):
            raise HTTPException(404, _NO_LINK)

    @app.exception_handler(AnyHTTPException)
    def refuse(request: Request, error: AnyHTTPException) -> Response:
        return page("message", error.status_code, message=_NO_LINK if error.status_code == 404 else error.detail)

    @app.get("/a/{token}")
    def show(token: str, review: bool = False) -> Response:
        with session_of(token) as session:
            step = session.step()
            name = "examples" if review else step.page
            values: dict[str, Any] = {"step": step, "standing": session.standing(), "may_retake": session.may_retake}
            values |= {
                "answered": session.answered(),
                "annotator": session.name,
                "home": f"/a/{token}",
                "review": review,
            }
            if name == "examples":
                values |= {"examples": session.examples(), "disputed": session.disputed()}
        with store.reading() as database:
            return page(name, left=database.scalar(_LEFT), **values)

    @app.post("/a/{token}/{action}", dependencies=own_forms)
    def act(token: str, action: str, task: Number = 0, label: Number = 2**30, item: Number = 0) -> Response:
        back = f"/a/{token}"
        with session_of(token) as session:
            if action == "answer":
                session.answer(task, label)
            elif action == "undo":
                session.undo(task)
            elif action in ("dispute", "dispute-example"):
                session.dispute(item)
            else:
                session.go_on(action, task)
            # Serving the next task now makes it one write to the disk, not two.
            if session.step().page != "examples" and action == "dispute-example":
                back += "?review=1"
        return RedirectResponse(back, 303, _HEADERS)

    @app.get("/owner/{token}")
    def overview(token: str, request: Request) -> Response:
        check_owner(token)
        links = {name: f"{request.base_url}a/{key}" for name, key in people.tokens(store).items()}
        return page("owner", status_of=Results.of(store).status(), links=links, home=f"/owner/{token}")

    @app.post("/owner/{token}/{action}", dependencies=own_forms)
    def manage(token: str, action: str, name: Annotated[str, Form()] = "") -> Response:
        check_owner(token)
        try:
            if action == "revoke":
                people.revoke(store, name)
            elif name.strip() not in people.tokens(store):
                people.invite(store, name)
        except InputError as error:
            raise HTTPException(400, str(error)) from None
        return RedirectResponse(f"/owner/{token}", 303, _HEADERS)

    return app


class _SmallForms:
    """Refuses a large body before any of it is read."""

    def __init__(self, app: Any) -> None:
        self._app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        headers = dict(scope.get("headers", ()))
        large = b"transfer-encoding" in headers or int(headers.get(b"content-length", 0)) > _MAX_FORM_BYTES
        await (Response("The form is too large.", 413) if large else self._app)(scope, receive, send)


def _templates(store: Store) -> Environment:
    labels = store.facts.labels
    numbers = [*map(labels.number, labels.relations), labels.negative]
    keys = dict(zip(numbers[:-1], _KEYS, strict=False)) | {labels.negative: "n"}
    pages = Environment(loader=PackageLoader("ray_relex.crowd"), autoescape=True, undefined=StrictUndefined)
    pages.trim_blocks, pages.auto_reload = True, False
    pages.filters |= {"pieces": marked_pieces, "count": "{:,}".format, "percent": _percent, "filled": _filled}
    pages.globals |= {
        "choices": [(number, keys.get(number, "")) for number in numbers],
        "names": [name if name in labels.relations else "No relation" for name in labels.names],
        "definitions": store.facts.definitions,
        "settings": store.facts.settings,
        "NOT_SURE": NOT_SURE,
        "QUESTION": QUESTION,
    }
    return pages


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def _filled(definition: str, record: Record | None = None) -> list[tuple[str, str]]:
    """A definition in pieces, with the entities' words in place of HEAD and TAIL."""
    pieces = []
    for at, piece in enumerate(re.split(r"\b(HEAD|TAIL)\b", definition)):
        entity = piece.lower() if at % 2 else ""
        words = entity_words(record, entity) if entity and record else piece
        pieces.append((words, entity))
    return pieces
