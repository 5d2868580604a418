"""A campaign's web app."""

from fastapi import FastAPI

from ray_relex.crowd.annotator_pages import annotator_routes
from ray_relex.crowd.owner_pages import owner_routes
from ray_relex.crowd.site import Pages, guarded_app, label_values
from ray_relex.crowd.store import NOT_SURE, QUESTION, Store


def make_app(store: Store, url: str | None = None) -> FastAPI:
    """`url` is where annotators reach it, if that is a proxy."""
    facts = store.facts
    labels = label_values(facts.labels, facts.definitions)
    pages = Pages(**labels, settings=facts.settings, NOT_SURE=NOT_SURE, QUESTION=QUESTION)
    app = guarded_app(pages, url)
    app.include_router(annotator_routes(store, pages))
    app.include_router(owner_routes(store, pages, url))
    return app
