"""Who may do what: a link for each annotator, and one for the owner."""

import secrets

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from ray_relex.crowd.store import Store, annotators, set_state, state
from ray_relex.errors import InputError

MAX_NAME = 100


def new_token() -> str:
    return secrets.token_urlsafe(24)


def invite(store: Store, name: str) -> str:
    """A new link's token. The annotator's earlier link stops working, and their votes stay."""
    if not 0 < len(name := name.strip()) <= MAX_NAME:
        raise InputError(f"An annotator's name needs 1 to {MAX_NAME} characters; give another")
    token = new_token()
    with store.writing() as database:
        added = insert(annotators).values(name=name, token=token)
        database.execute(added.on_conflict_do_update(["name"], set_={"token": token}))
    return token


def revoke(store: Store, name: str) -> None:
    with store.writing() as database:
        if not database.execute(annotators.update().where(annotators.c.name == name).values(token=None)).rowcount:
            raise InputError(f"There is no annotator {name!r}; `relex crowd status` lists them")


def tokens(store: Store) -> dict[str, str]:
    with store.reading() as database:
        found = database.execute(
            sa.select(annotators.c.name, annotators.c.token).where(annotators.c.token.is_not(None))
        )
        return dict(found.all())


def owner_token(store: Store, renew: bool = False) -> str:
    with store.writing() if renew else store.reading() as database:
        if renew:
            set_state(database, owner=new_token())
        return str(state(database)["owner"])
