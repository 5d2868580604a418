"""The user's files, and storing their validated rows as shards."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from ray_relex.config.settings import Corpus
from ray_relex.data.files import list_files, with_texts
from ray_relex.data.reading import Check, read_tables
from ray_relex.data.rejects import Rejects
from ray_relex.data.schema import without
from ray_relex.data.shards import Shards, write_shards
from ray_relex.distributed.engine import Advance, Summary
from ray_relex.errors import InputError
from ray_relex.pipeline.stages import Stages
from ray_relex.storage import Location, digest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """A file or folder of records, followed by those in `more`."""

    place: Location
    more: tuple[Location, ...] = ()

    @classmethod
    def of(cls, place: str | Location) -> Source:
        return cls(Location.of(place))

    @classmethod
    def joined(cls, *sources: Source | None) -> Source | None:
        """A lone source stays itself, so that its files are not listed and hashed again."""
        given = [source for source in sources if source]
        if len(given) < 2:
            return next(iter(given), None)
        first, *more = (place for source in given for place in source.places)
        return cls(first, tuple(more))

    @property
    def places(self) -> list[Location]:
        return [self.place, *self.more]

    @cached_property
    def files(self) -> list[Location]:
        return [file for place in self.places for file in list_files(place)]

    @cached_property
    def fingerprint(self) -> str:
        return digest([file.sha256() for file in with_texts(self.files)])


@dataclass(frozen=True)
class Sources:
    """`sampled` are labelled rows drawn at random from the corpus. They join the seeds.

    The labelled rows of `distant` join them too, and all of its rows join the corpus.
    """

    labeled: Source | None = None
    unlabeled: Source | None = None
    dev: Source | None = None
    test: Source | None = None
    sampled: Source | None = None
    distant: Source | None = None

    def __post_init__(self) -> None:
        if not (self.labeled or self.distant):
            raise InputError("There is nothing labelled to learn from; pass --labeled, --distant or both")

    @property
    def given(self) -> dict[str, Source]:
        return {name: source for name, source in vars(self).items() if source}

    @property
    def places(self) -> list[Location]:
        return [place for source in self.given.values() for place in source.places]

    def fingerprints(self, *left_out: str) -> dict[str, str]:
        return {name: source.fingerprint for name, source in self.given.items() if name not in left_out}


def counted(tables: Iterable[pa.Table], advance: Advance) -> Iterator[pa.Table]:
    """Tells of the rows read so far, as their total is not yet known."""
    rows = 0
    for table in tables:
        advance(rows := rows + len(table), 0)
        yield table


def store(
    stages: Stages,
    title: str,
    source: Source,
    checks: Sequence[Check],
    checks_key: Any,
    corpus: Corpus,
    rejects_file: Location | None = None,
    drop: Iterable[str] = (),
) -> Shards:
    """Read a source into shards. With a `rejects_file`, a few bad rows of a large source go there."""

    def work(folder: Location, advance: Advance) -> Summary:
        with Rejects(rejects_file, corpus.max_bad_share) if rejects_file else nullcontext() as rejects:
            tables = counted(read_tables(source.files, checks, rejects), advance)
            manifest = write_shards((without(table, drop) for table in tables), folder, corpus.block_rows)
        counts = {"rows": manifest["rows"], "rejected": rejects.count if rejects else 0}
        return manifest | counts | {"metrics": counts}

    key = [
        source.fingerprint,
        checks_key,
        list(drop),
        corpus.block_rows,
        rejects_file and corpus.max_bad_share,
    ]
    stage = stages.run("rows", title, key, work)
    if stage.summary["rejected"]:
        log.warning(f"{stage.summary['rejected']:,} bad rows of {source.place} are left out; see {rejects_file}")
    return Shards(stage.folder, stage.key, stage.summary)
