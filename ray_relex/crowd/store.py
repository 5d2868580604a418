"""A campaign's SQLite file. A transaction is on the disk before it returns."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import JSON, Boolean, Column, Connection, Float, ForeignKey, Index, Integer, String, Table

from ray_relex.config.settings import Crowd
from ray_relex.crowd.migration import migrate
from ray_relex.data.labels import Labels
from ray_relex.data.schema import to_json
from ray_relex.errors import InputError

SCHEMA_VERSION = 2
FILE_NAME = "campaign.db"
NOT_SURE = -1
EXAMPLE, QUESTION, CHECK, VOTE = "example", "question", "check", "vote"

_schema = sa.MetaData()
campaign = Table("campaign", _schema, Column("facts", JSON, nullable=False))
# `answer` is the gold label, or the current model's. `opinion` is a model's label from before the item's first vote.
# The last four columns are a tally of the votes that count: their number, the top label's lead over the next, whether
# the item needs more, and whether it may be an example, a question or a check.
items = Table(
    "items",
    _schema,
    Column("id", Integer, primary_key=True),
    Column("record", JSON, nullable=False),
    Column("role", String, nullable=False),
    Column("rank", Float, nullable=False),
    Column("answer", Integer, nullable=False),
    Column("opinion", Integer),
    Column("gold", Boolean, nullable=False, default=False),
    Column("withdrawn", Boolean, nullable=False, default=False),
    Column("votes", Integer, nullable=False, default=0),
    Column("lead", Integer, nullable=False, default=0),
    Column("open", Boolean, nullable=False, default=False),
    Column("teaches", Boolean, nullable=False, default=False),
    Index("to_vote_on", "open", "rank"),
    Index("by_role", "role", "answer", "rank"),
    Index("in_order", "role", "rank"),
)
# An annotator whose link was revoked, or whose votes were imported, has no token. The votes of one who is
# `excluded` are kept, and do not count.
annotators = Table(
    "annotators",
    _schema,
    Column("id", Integer, primary_key=True),
    Column("name", String, nullable=False, unique=True),
    Column("token", String, unique=True),
    Column("taught", Integer, nullable=False, default=0),
    Column("passed", Boolean, nullable=False, default=False),
    Column("excluded", Boolean, nullable=False, default=False),
)
ended_links = Table(
    "ended_links",
    _schema,
    Column("token", String, primary_key=True),
    Column("annotator", ForeignKey("annotators.id"), nullable=False),
)
# `votes` has each of the file's as [item, annotator, answer]. Unless it is `undone`, they are also among the tasks.
imports = Table(
    "imports",
    _schema,
    Column("id", Integer, primary_key=True),
    Column("name", String, nullable=False),
    Column("votes", JSON, nullable=False),
    Column("undone", Boolean, nullable=False, default=False),
)
# One showing of an item to an annotator. `key` is the right answer as it was then, and `seen` that they were told it.
tasks = Table(
    "tasks",
    _schema,
    Column("id", Integer, primary_key=True),
    Column("annotator", ForeignKey("annotators.id"), nullable=False),
    Column("item", ForeignKey("items.id"), nullable=False),
    Column("kind", String, nullable=False),
    Column("attempt", Integer, nullable=False, default=0),
    Column("key", Integer),
    Column("answer", Integer),
    Column("seen", Boolean, nullable=False, default=False),
    Column("disputed", Boolean, nullable=False, default=False),
    Column("served", Float, nullable=False),
    Column("imported", ForeignKey("imports.id")),
    Index("one_vote", "item", "annotator", unique=True, sqlite_where=sa.text(f"kind = '{VOTE}'")),
    Index("of_item", "item", "annotator"),
    Index("of_annotator", "annotator", "id"),
    Index("of_kind", "annotator", "kind"),
    sqlite_autoincrement=True,
)
COUNTED = sa.and_(
    tasks.c.answer.is_not(None), tasks.c.annotator.not_in(sa.select(annotators.c.id).where(annotators.c.excluded))
)
"""The condition that a task's answer counts."""


@dataclass(frozen=True)
class Facts:
    """What is fixed when a campaign is made. `trained_with` is what its model learnt from, to retrain with."""

    labels: Labels
    definitions: list[str]
    settings: Crowd
    seed: int
    trained_with: dict[str, Any]


class Store:
    def __init__(self, file: Path) -> None:
        self.file = file
        self._engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(file)),
            json_serializer=to_json,
            connect_args={"timeout": 120},
            isolation_level="AUTOCOMMIT",
            max_overflow=-1,
        )
        self._turn = threading.Lock()  # Threads that queue here are served sooner than by SQLite's retries.
        sa.event.listen(self._engine, "connect", lambda database, _: database.execute("PRAGMA synchronous = FULL"))

    @classmethod
    def create(cls, file: Path, facts: Facts, owner_token: str) -> Store:
        file.touch(0o600, exist_ok=False)
        store = cls(file)
        with store._engine.connect() as database:
            database.exec_driver_sql("PRAGMA journal_mode = WAL")
            database.exec_driver_sql(f"PRAGMA user_version = {SCHEMA_VERSION}")
            _schema.create_all(database)
            database.execute(campaign.insert().values(facts={**asdict(facts), "turn": 0, "owner": owner_token}))
        return store

    @classmethod
    def open(cls, folder: str | Path) -> Store:
        file = Path(folder).expanduser().resolve() / FILE_NAME
        if not file.is_file():
            raise InputError(f"{folder} is not a campaign, as it has no {FILE_NAME}; run `relex crowd create`")
        store = cls(file)
        with store.reading() as database:
            version = database.exec_driver_sql("PRAGMA user_version").scalar()
        if version not in range(1, SCHEMA_VERSION + 1):
            raise InputError(f"{file} has schema {version} and this release reads {SCHEMA_VERSION}; upgrade ray-relex")
        if version != SCHEMA_VERSION:
            with store.writing() as database:
                migrate(database)
        return store

    @cached_property
    def facts(self) -> Facts:
        with self.reading() as database:
            stored = state(database)
        labels = Labels(**{name: tuple(values) for name, values in stored["labels"].items()})
        return Facts(labels, stored["definitions"], Crowd(**stored["settings"]), stored["seed"], stored["trained_with"])

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._turn, self._transaction("BEGIN IMMEDIATE") as database:
            yield database

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A snapshot, which holds up no writer."""
        with self._transaction("BEGIN") as database:
            yield database

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self._engine.connect() as database:
            database.exec_driver_sql(begin)
            try:
                yield database
            except BaseException:
                database.connection.rollback()
                raise
            database.exec_driver_sql("COMMIT")


def state(database: Connection) -> dict[str, Any]:
    """The `Facts`, the number of the `turn`, and the `owner`'s token.

    Once there are any, also the `url` that was last served and the `comparisons` of each turn's model.
    """
    return dict(database.execute(campaign.select()).scalar_one())


def set_state(database: Connection, **values: Any) -> None:
    database.execute(campaign.update().values(facts=state(database) | values))
