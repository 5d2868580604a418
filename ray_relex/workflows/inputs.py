"""The user's files, validated and stored as shards before anything is trained."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ray_relex.data.files import list_files
from ray_relex.data.labels import Labels, OneSpelling
from ray_relex.data.reading import Check, read_table, read_tables
from ray_relex.data.rejects import Rejects
from ray_relex.data.schema import LABEL_COLUMNS, PAIR, TYPES, without
from ray_relex.data.shards import Shards, write_shards
from ray_relex.distributed.engine import Advance, Summary
from ray_relex.errors import InputError
from ray_relex.model.signatures import Signature, signatures_of
from ray_relex.settings import Corpus, Settings
from ray_relex.storage import Location, digest
from ray_relex.workflows.stages import Stages

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """A file or folder of records, followed by those in `more`."""

    place: Location
    more: tuple[Location, ...] = ()

    @classmethod
    def of(cls, place: "str | Location") -> "Source":
        return cls(Location.of(place))

    @cached_property
    def files(self) -> list[Location]:
        return [file for place in (self.place, *self.more) for file in list_files(place)]

    @cached_property
    def fingerprint(self) -> str:
        return digest([file.sha256() for file in self.files])


@dataclass(frozen=True)
class Sources:
    """`sampled` are labelled rows drawn at random from the corpus. They join the seeds."""

    labeled: Source
    unlabeled: Source | None = None
    dev: Source | None = None
    test: Source | None = None
    sampled: Source | None = None

    @property
    def given(self) -> dict[str, Source]:
        return {name: source for name, source in vars(self).items() if source}

    @property
    def places(self) -> list[Location]:
        return [source.place for source in self.given.values()]

    def fingerprints(self, *left_out: str) -> dict[str, str]:
        return {name: source.fingerprint for name, source in self.given.items() if name not in left_out}


@dataclass(frozen=True)
class Inputs:
    """`held_out` has the dev and test sets that were given. The corpus has no label columns.

    `sampled_share` is the no-relation share of the rows that were drawn at random, if there are any.
    """

    labels: Labels
    seeds: Shards
    corpus: Shards | None
    held_out: dict[str, Shards]
    sampled_share: float | None = None

    @cached_property
    def signatures(self) -> tuple[Signature, ...]:
        return tuple(sorted({pair for table in self.seeds.tables(TYPES) for pair in signatures_of(table) if all(pair)}))

    def gold(self, rows: Shards) -> np.ndarray:
        return self.labels.numbers(rows.column("relation"))

    def sizes(self) -> dict[str, int]:
        sizes = {"labeled": len(self.seeds)} | {name: len(rows) for name, rows in self.held_out.items()}
        if self.corpus:
            sizes |= {"unlabeled": len(self.corpus), "rejected": self.corpus.manifest["rejected"]}
        return sizes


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
        def counted(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
            rows = 0
            for table in tables:
                advance(rows := rows + len(table), 0)
                yield without(table, drop)

        with Rejects(rejects_file, corpus.max_bad_share) if rejects_file else nullcontext() as rejects:
            manifest = write_shards(counted(read_tables(source.files, checks, rejects)), folder, corpus.block_rows)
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


def read_inputs(
    sources: Sources, settings: Settings, stages: Stages, fits: Check, fits_key: Any, rejects_file: Location
) -> Inputs:
    """`fits` checks that a row's entities fit the encoder, and `fits_key` identifies that check."""
    checks: list[Check] = [OneSpelling(settings.no_relation), fits]
    labelled = Source(sources.labeled.place, (sources.sampled.place,)) if sources.sampled else sources.labeled
    seeds = store(stages, "Read the seeds", labelled, checks, [fits_key, settings.no_relation], settings.corpus)
    labels = Labels.of_seeds(seeds.column("relation"), settings.no_relation)
    if labels.negative is None and not settings.closed_set:
        raise InputError(
            f"{sources.labeled.place} has no no-relation row, so the model would give every pair some relation. "
            "Label some unrelated pairs no_relation or, if every pair in your data has one of these relations, "
            "pass --closed-set"
        )
    if labels.negative is not None and settings.closed_set:
        log.warning(f"--closed-set has no effect: {labels.names[labels.negative]!r} is learnt as no relation")
    if settings.no_relation_share is not None and (labels.negative is None or not sources.unlabeled):
        raise InputError("no_relation_share describes a corpus with unrelated pairs; pass one, or drop the setting")
    share = None
    if sources.sampled:
        drawn = labels.numbers(read_table(sources.sampled.place)["relation"].to_pylist())
        share = float(((drawn == labels.negative).sum() + 1) / (len(drawn) + 2))
    held_out = {}
    for name, source in (("dev", sources.dev), ("test", sources.test)):
        if source:
            key = [fits_key, asdict(labels)]
            held_out[name] = store(stages, f"Read the {name} set", source, [labels.check, fits], key, settings.corpus)
            if shared := len(_pairs(held_out[name]) & _pairs(seeds)):
                log.warning(f"{shared} rows of the {name} set are also seeds, which flatters its scores")
    corpus = None
    if sources.unlabeled:
        corpus = store(
            stages,
            "Read the corpus",
            sources.unlabeled,
            [fits],
            fits_key,
            settings.corpus,
            rejects_file,
            LABEL_COLUMNS,
        )
    return Inputs(labels, seeds, corpus, held_out, share)


def _pairs(rows: Shards) -> set[tuple[Any, ...]]:
    return {tuple(row.values()) for table in rows.tables(PAIR) for row in table.to_pylist()}
