"""The owner's page, and what its buttons do."""

import secrets
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Request
from fastapi.responses import Response

from ray_relex.crowd import imports, people
from ray_relex.crowd.site import Number, Pages, redirect
from ray_relex.crowd.status import status
from ray_relex.crowd.store import Store
from ray_relex.crowd.wording import annotator_state, progress_in_words


def owner_routes(store: Store, pages: Pages, url: str | None) -> APIRouter:
    """Annotators' links start with `url` or, without one, with the address that the owner's browser used."""

    def check_owner(token: str) -> None:
        if not secrets.compare_digest(token.encode(), people.owner_token(store).encode()):
            raise HTTPException(404)

    routes = APIRouter(prefix="/owner/{token}", dependencies=[Depends(check_owner)])

    @routes.get("")
    def overview(token: str, request: Request) -> Response:
        found, links = status(store), {name: f"{url or ''}/a/{key}" for name, key in people.tokens(store).items()}
        base = "" if url else str(request.base_url).rstrip("/")
        words = {"progress": progress_in_words(found), "state_of": annotator_state}
        return pages.render("owner", status=found, links=links, base=base, home=f"/owner/{token}", **words)

    @routes.post("/{action}-import")
    def manage_import(token: str, action: Literal["undo", "redo"], number: Number) -> Response:
        imports.set_undone(store, number, action == "undo")
        return redirect(f"/owner/{token}")

    @routes.post("/{action}")
    def manage_annotator(
        token: str, action: Literal["invite", "revoke", "exclude", "include"], name: Annotated[str, Form()] = ""
    ) -> Response:
        match action:
            case "invite" if name.strip() not in people.tokens(store):
                people.invite(store, name)
            case "revoke":
                people.revoke(store, name)
            case "exclude" | "include":
                people.set_excluded(store, name, action == "exclude")
        return redirect(f"/owner/{token}")

    return routes
