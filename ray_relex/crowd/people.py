"""Who may do what: a link for each annotator and one for the owner, and whose votes count."""

import secrets

import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects.sqlite import insert

from ray_relex.crowd.store import VOTE, Store, annotators, ended_links, set_state, state, tasks
from ray_relex.crowd.tally import tally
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
        _replace_link(database, enrol(database, name), token)
    return token


def enrol(database: Connection, name: str) -> int:
    """The number of the annotator with this name, who is added if there is none."""
    database.execute(insert(annotators).values(name=name).on_conflict_do_nothing())
    return _number(database, name)


def revoke(store: Store, name: str) -> None:
    with store.writing() as database:
        number = _number(database, name)
        _replace_link(database, number, None)
        _release(database, number)


def set_excluded(store: Store, name: str, excluded: bool) -> int:
    """Stop an annotator's votes from counting, or count them again. Returns how many they are."""
    with store.writing() as database:
        number = _number(database, name)
        database.execute(annotators.update().filter_by(id=number).values(excluded=excluded))
        if excluded:
            _release(database, number)
        theirs = sa.select(tasks.c.item).filter_by(annotator=number, kind=VOTE).where(tasks.c.answer.is_not(None))
        voted_on = database.scalars(theirs).all()
        tally(database, store.facts.settings, voted_on)
    return len(voted_on)


def tokens(store: Store) -> dict[str, str]:
    with store.reading() as database:
        found = database.execute(
            sa.select(annotators.c.name, annotators.c.token).where(annotators.c.token.is_not(None))
        )
        return dict(found.all())


def why_ended(database: Connection, token: str) -> str | None:
    """`revoked` or `replaced`, for a link that once worked."""
    query = sa.select(annotators.c.token).join(ended_links).where(ended_links.c.token == token)
    holder = database.execute(query).first()
    return holder and ("replaced" if holder.token else "revoked")


def owner_token(store: Store, renew: bool = False) -> str:
    with store.writing() if renew else store.reading() as database:
        if renew:
            set_state(database, owner=new_token())
        return str(state(database)["owner"])


def remember_url(store: Store, url: str) -> None:
    with store.writing() as database:
        set_state(database, url=url)


def served_url(store: Store) -> str | None:
    """Where the campaign was last served, which is where links should point."""
    with store.reading() as database:
        return state(database).get("url")


def _number(database: Connection, name: str) -> int:
    if (number := database.scalar(sa.select(annotators.c.id).filter_by(name=name))) is None:
        raise InputError(f"There is no annotator {name!r}; `relex crowd status` lists them")
    return int(number)


def _replace_link(database: Connection, annotator: int, token: str | None) -> None:
    if old := database.scalar(sa.select(annotators.c.token).filter_by(id=annotator)):
        database.execute(ended_links.insert().values(token=old, annotator=annotator))
    database.execute(annotators.update().filter_by(id=annotator).values(token=token))


def _release(database: Connection, annotator: int) -> None:
    """The item on their screen is no longer held for them."""
    database.execute(tasks.delete().filter_by(annotator=annotator, kind=VOTE, answer=None))
