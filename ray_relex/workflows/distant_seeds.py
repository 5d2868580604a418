"""The labelled rows of a distantly labelled corpus, bounded, as seeds."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ray_relex.data.labels import labels_in
from ray_relex.data.schema import IDENTIFIED_PAIR, LABEL_COLUMNS, TYPES, without
from ray_relex.data.shards import Shards, write_shards
from ray_relex.data.splits import pair_draw
from ray_relex.distributed.engine import Advance, Summary
from ray_relex.errors import InputError
from ray_relex.settings import Settings
from ray_relex.storage import Location
from ray_relex.workflows.stages import Stages

MAX_BAG_ROWS = 20
_COLUMNS = (*IDENTIFIED_PAIR, *TYPES, *LABEL_COLUMNS)


def join_seeds(stages: Stages, seeds: Shards | None, distant: Shards, place: Location, settings: Settings) -> Shards:
    """The seeds, then the distant rows. Those past the bound are still learnt from, as part of the corpus."""

    def work(folder: Location, advance: Advance) -> Summary:
        rows, labelled = _bounded(distant, settings.distant.max_rows)
        if not labelled:
            raise InputError(f"No row of {place} has a relation; label the pairs with `relex distant` first")

        def tables() -> Iterator[pa.Table]:
            yield from seeds.tables(_COLUMNS) if seeds else ()
            for table in distant.take(rows, _COLUMNS):
                yield without(table, ["label_source"]).append_column("label_source", pa.repeat("distant", len(table)))

        counts = {"labelled": labelled, "used": len(rows), "unknown": len(distant) - labelled}
        return write_shards(tables(), folder, settings.corpus.block_rows) | {"distant": counts, "metrics": dict(counts)}

    key = [seeds and seeds.key, distant.key, settings.distant.max_rows]
    stage = stages.run("rows", "Choose the distant rows", key, work)
    return Shards(stage.folder, stage.key, stage.summary)


def _bounded(distant: Shards, most: int) -> tuple[np.ndarray, int]:
    """The rows to use, and how many are labelled. Bags are drawn whole, and from each relation in turn."""
    kinds: dict[tuple[str, ...], int] = defaultdict(lambda: len(kinds))
    records = (record for table in distant.tables(_COLUMNS) for record in table.to_pylist())
    found = ((row, kinds[tuple(names)], pair_draw(r, 0)) for row, r in enumerate(records) if (names := labels_in(r)))
    labelled = np.fromiter(found, [("row", np.int64), ("kind", np.int64), ("bag", np.float64)])
    labelled.sort(order=["kind", "bag"])
    kept = labelled[_place_in_run(labelled[["kind", "bag"]]) < MAX_BAG_ROWS]
    turn = _place_in_run(kept["kind"]) - _place_in_run(kept[["kind", "bag"]])
    return np.sort(kept["row"][np.argsort(turn, kind="stable")[:most]]), len(labelled)


def _place_in_run(values: np.ndarray) -> np.ndarray:
    """How many equal values come before each of these sorted ones."""
    return np.asarray(np.arange(len(values)) - np.searchsorted(values, values))
