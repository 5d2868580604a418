"""What all pages share: guards, templates and error pages.

A link is the only credential, so no other site can act with a cookie.
"""

import re
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import Depends, FastAPI, Form, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.exceptions import HTTPException as AnyHTTPException

from ray_relex.crowd.wording import percent
from ray_relex.data.labels import Labels
from ray_relex.data.schema import Record, entity_words, marked_pieces
from ray_relex.errors import InputError

NO_LINK = "This link does not work. Ask whoever gave it to you for a new one."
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

Number = Annotated[int, Form(ge=-(2**31), lt=2**31)]


class Pages:
    """Renders the templates, each with these `shared` values."""

    def __init__(self, **shared: Any) -> None:
        templates = Environment(loader=PackageLoader("ray_relex.crowd"), autoescape=True, undefined=StrictUndefined)
        templates.trim_blocks, templates.auto_reload = True, False
        templates.filters |= {"pieces": marked_pieces, "count": "{:,}".format, "percent": percent, "filled": _filled}
        templates.globals |= shared
        self._templates = templates

    def render(self, page: str, status: int = 200, /, **values: Any) -> HTMLResponse:
        return HTMLResponse(self._templates.get_template(f"{page}.html").render(values), status, _HEADERS)


def guarded_app(pages: Pages, url: str | None = None) -> FastAPI:
    """An app with no page yet, which takes only small forms from itself. `url` is its address behind a proxy."""

    async def own_forms_only(request: Request) -> None:
        origin, site = request.headers.get("origin"), request.headers.get("sec-fetch-site")
        own = site == "same-origin" if site else origin in (None, url) or _is_host(origin, request)
        if request.method == "POST" and not own:
            raise HTTPException(403, "This request came from another site, and was ignored.")

    app = FastAPI(openapi_url=None, dependencies=[Depends(own_forms_only)])
    app.mount("/static", StaticFiles(packages=[("ray_relex.crowd", "static")]))
    app.add_middleware(_SmallForms, refusal=pages.render("message", 413, message="The form is too large.", home=None))

    def refuse(request: Request, status: int, message: str) -> Response:
        """A form is sent to an address just under its page's."""
        home = request.url.path.rpartition("/")[0] if "token" in request.path_params and status in (400, 422) else None
        return pages.render("message", status, message=message, home=home if request.method == "POST" else None)

    @app.exception_handler(AnyHTTPException)
    def refused(request: Request, error: AnyHTTPException) -> Response:
        return refuse(request, error.status_code, NO_LINK if error.status_code in (404, 405) else error.detail)

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        return refuse(request, 422, "The request could not be read, so nothing was changed.")

    @app.exception_handler(InputError)
    def impossible(request: Request, error: InputError) -> Response:
        return refuse(request, 400, f"{error}.")

    return app


def redirect(address: str) -> Response:
    return RedirectResponse(address, 303, _HEADERS)


def label_values(labels: Labels, definitions: list[str]) -> dict[str, Any]:
    """What the templates need to show the labels. `choices` are each label's number and key, in the order shown."""
    numbers = [*map(labels.number, labels.relations), labels.negative]
    keys = dict(zip(numbers[:-1], _KEYS, strict=False)) | {labels.negative: "n"}
    return {
        "choices": [(number, keys.get(number, "")) for number in numbers],
        "names": ["No relation" if number == labels.negative else name for number, name in enumerate(labels.names)],
        "definitions": definitions,
    }


class _SmallForms:
    """Refuses a large body before any of it is read."""

    def __init__(self, app: Any, refusal: Response) -> None:
        self._app, self._refusal = app, refusal

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        headers = dict(scope.get("headers", ()))
        large = b"transfer-encoding" in headers or int(headers.get(b"content-length", 0)) > _MAX_FORM_BYTES
        await (self._refusal if large else self._app)(scope, receive, send)


def _is_host(origin: str | None, request: Request) -> bool:
    return urlsplit(origin or "").netloc == request.headers.get("host")


def _filled(definition: str, record: Record | None = None) -> list[tuple[str, str]]:
    """A definition in pieces, with the entities' words in place of HEAD and TAIL."""
    pieces = []
    for at, piece in enumerate(re.split(r"\b(HEAD|TAIL)\b", definition)):
        entity = piece.lower() if at % 2 else ""
        words = entity_words(record, entity) if entity and record else piece
        pieces.append((words, entity))
    return pieces
