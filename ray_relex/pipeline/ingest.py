"""The user's files as shards of validated rows."""

import base64
import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

from ray_relex.config.settings import Corpus
from ray_relex.data.block_work import BlockWork
from ray_relex.data.checks import Check
from ray_relex.data.formats import parquet
from ray_relex.data.rejects import Rejects
from ray_relex.data.schema import LABEL_COLUMNS, TYPES, common_schema, without
from ray_relex.data.sharding import Mapper, shard_input
from ray_relex.data.shards import SCRATCH, Shards, part
from ray_relex.distributed.placement import Work
from ray_relex.distributed.work import Advance, Summary
from ray_relex.model.signatures import KnownTypes
from ray_relex.pipeline.sources import Source
from ray_relex.pipeline.stages import Stages
from ray_relex.storage import Location, digest

log = logging.getLogger(__name__)

_TYPED_ROWS = 20_000


def ingest(
    stages: Stages,
    title: str,
    source: Source,
    checks: Sequence[Check],
    checks_key: Any,
    corpus: Corpus,
    rejects_file: Location | None = None,
    drop: Sequence[str] = (),
) -> Shards:
    """Read a source into shards. With a `rejects_file`, a few bad rows of a large source go there."""

    def work(folder: Location, advance: Advance) -> Summary:
        share = corpus.max_bad_share if rejects_file else None
        blocks = BlockWork(folder, checks, corpus.block_rows, share, drop, source.encoding)
        run = mapper(stages, folder, source.files, advance)
        with Rejects(rejects_file, corpus.max_bad_share) if rejects_file else nullcontext() as rejects:
            manifest = shard_input(source.files, blocks, rejects, run, lambda rows: advance(rows, 0))
        counts = {"rows": manifest["rows"], "rejected": rejects.count if rejects else 0}
        return manifest | counts | {"metrics": counts}

    key = [source.fingerprint, checks_key, list(drop), corpus.block_rows, rejects_file and corpus.max_bad_share]
    stage = stages.run("rows", title, key, work)
    if stage.summary["rejected"]:
        log.warning(f"{stage.summary['rejected']:,} bad rows of {source} are left out; see {rejects_file}")
    return Shards(stage.folder, stage.key, stage.summary)


def without_labels(stages: Stages, title: str, parts: Sequence[Shards]) -> Shards:
    """The rows of these, one after the other, with no label columns. Nothing is parsed again."""
    shards = [(rows, index) for rows in parts for index in range(len(rows.sizes))]
    sizes = [rows.sizes[index] for rows, index in shards]

    def copy(folder: Location, number: int) -> Summary:
        rows, index = shards[number]
        parquet.write_table(without(rows.read(index), LABEL_COLUMNS), part(folder, number))
        return {}

    def manifest(_: dict[int, Summary]) -> Summary:
        schema = common_schema(without(rows.read(0), LABEL_COLUMNS).schema for rows in parts)
        counts = {"rows": sum(sizes), "rejected": sum(rows.manifest["rejected"] for rows in parts)}
        return counts | {"sizes": sizes, "schema": base64.b64encode(schema.serialize()).decode(), "metrics": counts}

    stage = stages.over_shards("rows", title, [rows.key for rows in parts], copy, sizes, Work.TABLES, manifest)
    return Shards(stage.folder, stage.key, stage.summary)


def mapper(stages: Stages, folder: Location, files: Sequence[Location], advance: Advance) -> Mapper:
    """Runs each step of reading these files here or on Ray Data. A broken step resumes."""

    def run(step: str, key: Any, work: Callable[[int], Summary], sizes: Sequence[int]) -> list[Summary]:
        kept = folder / SCRATCH / f"{step}-{digest(key)}"
        return list(stages.map(kept, lambda _, item: work(item), sizes, Work.TABLES, advance, files).values())

    return run


def check_types(rows: Shards, known: KnownTypes, place: str) -> None:
    """Warn of entity types that the model does not know, from a sample of the rows."""
    if known.names:
        known.warn(known.unknown(rows.take(rows.sample(_TYPED_ROWS, seed=0), TYPES)), place)
