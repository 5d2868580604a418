"""The closed-form teacher for a distantly labelled corpus: a bounded number of its labelled rows join the seeds."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from ray_relex.data.labels import OneSpelling, labels_in
from ray_relex.data.schema import IDENTIFIED_PAIR, LABEL_COLUMNS, PAIR, TYPES, without
from ray_relex.data.shards import SCRATCH, Shards, part, write_shards
from ray_relex.data.splits import pair_draw, place_in_run
from ray_relex.data.writing import beside
from ray_relex.distributed.placement import Work
from ray_relex.distributed.work import Advance, Summary
from ray_relex.errors import InputError
from ray_relex.learning.frozen import LEAST_POOL
from ray_relex.pipeline.ingest import without_labels
from ray_relex.selftrain.inputs import Inputs, labelled_records
from ray_relex.selftrain.job import Job, Trained
from ray_relex.selftrain.reader import Reader
from ray_relex.selftrain.teachers.closed_form import ClosedFormTeacher
from ray_relex.storage import Location

MAX_BAG_ROWS = 20
_PLACE = itemgetter(*PAIR)
_COLUMNS = (*IDENTIFIED_PAIR, *TYPES, *LABEL_COLUMNS)


class DistantTeacher(ClosedFormTeacher):
    def read(self, reader: Reader) -> Inputs:
        settings, sources, own = reader.blueprint.settings, reader.sources, reader.seeds()
        assert sources.distant
        spelling = OneSpelling(settings.no_relation, None)
        for record in labelled_records(own) if own else ():
            spelling(record)
        read = partial(reader.read, "Read the distant rows", sources.distant, rejects=beside(reader.rejects, "distant"))
        distant = read()
        if not spelling.allows(distant.tables(LABEL_COLUMNS)):  # Only reading in order finds the line.
            distant = read([spelling], [settings.no_relation, own and own.key])
        seeds = _join_seeds(reader, own, distant)
        # The pairs that the table does not know, if there are enough, stand for no relation.
        has_unknown = sources.unlabeled or (seeds.manifest["distant"]["unknown"] and len(distant) >= LEAST_POOL)

        def corpus() -> Shards:
            return without_labels(reader.stages, "Make the corpus", [distant, *filter(None, [reader.corpus()])])

        implied = [*settings.no_relation, "no_relation"] if has_unknown else []
        return reader.complete(seeds, reader.labels(seeds, implied), corpus)

    def fit(self, job: Job) -> Trained:
        """Also finds how many distant rows there are, and where the examples of no relation come from."""
        trained, known, negative, negatives = super().fit(job), job.inputs.known, job.inputs.labels.negative, []
        if negative is not None:
            is_distant = known.bags[known.candidates[:, negative]] >= 0
            negatives += ["the seeds"] * (not is_distant.all()) + ["the fact table"] * bool(is_distant.any())
            negatives += ["positive-unlabelled learning over the corpus"]
        found = job.inputs.seeds.manifest["distant"] | {
            "entity_pairs": int(known.bags.max()) + 1,
            "negatives": negatives,
        }
        return replace(trained, findings=trained.findings | {"distant": found})


def _join_seeds(reader: Reader, seeds: Shards | None, distant: Shards) -> Shards:
    """The seeds, then the distant rows that are not among them. Those past the bound stay in the corpus."""
    settings, place = reader.blueprint.settings, reader.sources.distant

    def work(folder: Location, advance: Advance) -> Summary:
        own = list(seeds.tables(_COLUMNS)) if seeds else []
        records = (record for table in own for record in table.to_pylist())
        scan = partial(_scan, distant, {_PLACE(record): number for number, record in enumerate(records)})
        found = _gathered(folder, reader.stages.map(folder, scan, distant.sizes, Work.TABLES, advance))
        rows, labelled = _bounded(found[found["seed"] < 0], settings.distant.max_rows), len(found)
        if not labelled:
            raise InputError(f"No row of {place} has a relation; label the pairs with `relex distant` first")

        def tables() -> Iterator[pa.Table]:
            yield from own
            for table in distant.take(rows, _COLUMNS):
                yield without(table, ["label_source"]).append_column("label_source", pa.repeat("distant", len(table)))

        counts = {"labelled": labelled, "used": len(rows), "unknown": len(distant) - labelled}
        summary = {"distant": counts, "metrics": dict(counts), "overruling": found["seed"][found["seed"] >= 0].tolist()}
        return write_shards(tables(), folder, settings.corpus.block_rows) | summary

    key = [seeds and seeds.key, distant.key, settings.distant.max_rows]
    stage = reader.stages.run("rows", "Choose the distant rows", key, work)
    return Shards(stage.folder, stage.key, stage.summary)


def _scan(distant: Shards, seeds: dict[Any, int], folder: Location, shard: int) -> Summary:
    """Stores each labelled row's number, its kind of label set, its bag, and the seed that is the same pair, or -1."""
    kinds: dict[tuple[str, ...], int] = defaultdict(lambda: len(kinds))
    found = (
        (row, kinds[tuple(names)], pair_draw(record, 0), seeds.get(_PLACE(record), -1))
        for row, record in enumerate(distant.read(shard, _COLUMNS).to_pylist(), distant.starts[shard])
        if (names := labels_in(record))
    )
    fields = [("row", np.int64), ("kind", np.int64), ("bag", np.float64), ("seed", np.int64)]
    part(folder / SCRATCH, shard, "npy").write_array(np.fromiter(found, fields))
    return {"kinds": list(kinds)}


def _gathered(folder: Location, scans: dict[int, Summary]) -> np.ndarray:
    kinds: dict[tuple[str, ...], int] = defaultdict(lambda: len(kinds))
    parts = [part(folder / SCRATCH, shard, "npy").read_array() for shard in scans]
    for rows, scan in zip(parts, scans.values(), strict=True):
        rows["kind"] = np.array([kinds[tuple(names)] for names in scan["kinds"]], np.int64)[rows["kind"]]
    return np.concatenate(parts)


def _bounded(labelled: np.ndarray, most: int) -> np.ndarray:
    """The rows to use. Bags are drawn whole, and from each relation in turn."""
    kept = np.sort(labelled, order=["kind", "bag"])
    kept = kept[place_in_run(kept[["kind", "bag"]]) < MAX_BAG_ROWS]
    turn = place_in_run(kept["kind"]) - place_in_run(kept[["kind", "bag"]])
    return np.sort(kept["row"][np.argsort(turn, kind="stable")[:most]])
