"""`relex distant`."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

import pyarrow as pa

from ray_relex.config.settings import Settings
from ray_relex.data.formats import parquet
from ray_relex.data.labels import is_no_relation, labels_in
from ray_relex.data.schema import LABEL_COLUMNS, SCHEMA, Record, in_order, without
from ray_relex.data.shards import Shards, part
from ray_relex.data.splits import pair_draw
from ray_relex.data.writing import beside
from ray_relex.distributed.job import lasting
from ray_relex.distributed.placement import Work
from ray_relex.errors import InputError
from ray_relex.extraction.dictionary import read_dictionary
from ray_relex.extraction.fact_table import Bearer, FactTable, read_facts
from ray_relex.pipeline.output import open_output
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.sources import Source
from ray_relex.storage import Location

_SET = ("head_id", "tail_id", *LABEL_COLUMNS)
_HELD_OUT = "relex_held_out"


def distant(
    pairs: Source,
    facts: Source,
    dictionary: str | None,
    out: str,
    test_share: float,
    settings: Settings,
    overwrite: bool,
    progress: Progress,
) -> Counter[str]:
    """Writes every pair, with a label where the table knows it. `test_share` of the entity pairs go beside `out`."""
    target, names, counts = lasting(out), [Location.of(dictionary)] if dictionary else [], Counter[str]()
    places, inputs = [target, beside(target, "test")], [*pairs.places, *facts.places, *names]
    with open_output(places, inputs, settings, overwrite, progress) as output:
        encoding, no_relation = settings.encoding, settings.no_relation
        known = [fact for place in facts.places for fact in read_facts(place, no_relation, encoding)]
        if unknown := set(settings.extract.symmetric) - {fact.relation for fact in known}:
            raise InputError(f"The symmetric relation {min(unknown)!r} is not in {facts}; spell it as the table does")
        entries = [entry for place in names for entry in read_dictionary(place, encoding)]
        table = FactTable(known, entries, settings.extract.symmetric, no_relation)
        rows, stages = output.read(pairs, drop=LABEL_COLUMNS), output.stages
        folder, matched = stages.folder / "joined", set[tuple[str, str]]()

        def over_shards[Result](title: str, work: Callable[[int], Result]) -> Iterator[Result]:
            with progress.task(title):
                ended = stages.engine.map(work, range(len(rows.sizes)), len(rows), Work.TABLES, [stages.folder])
                yield from (result for _, result in ended)

        if table.has_ids:
            table.note(set().union(*over_shards("Find who bears each id", partial(_bearers, table, rows))))
        for some, found in over_shards("Label the pairs", partial(_label, table, rows, folder, test_share, settings)):
            counts.update(some)
            matched |= found
        if not matched:
            raise InputError(f"No pair of {pairs} is in {facts}; make their ids or names agree, or pass --dictionary")
        for held_out, place in enumerate(places if test_share else places[:1]):
            output.write(place, partial(_side, folder, bool(held_out)), rows.sizes)
    counts["entity pairs of the table that the corpus lacks"] = len(table) - len(matched)
    return counts


def _bearers(table: FactTable, rows: Shards, shard: int) -> set[Bearer]:
    return table.bearers(rows.read(shard).to_pylist())


def _label(
    table: FactTable, rows: Shards, folder: Location, test_share: float, settings: Settings, shard: int
) -> tuple[Counter[str], set[tuple[str, str]]]:
    """Stores the labelled shard. Returns its counts, and the table's entity pairs that it has."""
    pairs, matched = rows.read(shard), set[tuple[str, str]]()
    records = [table.label(record, matched) for record in pairs.to_pylist()]
    held_out = [test_share > 0 and pair_draw(record, settings.seed) < test_share for record in records]
    pairs = without(pairs, _SET).append_column(_HELD_OUT, pa.array(held_out))
    for field in map(SCHEMA.field, _SET):
        pairs = pairs.append_column(field, pa.array([record[field.name] for record in records], field.type))
    parquet.write_table(pairs.select(in_order(pairs.column_names)), part(folder, shard))
    counts = Counter(_kind(record, settings) for record in records)
    counts["rows held out"] = sum(held_out)
    return counts, matched


def _side(folder: Location, held_out: bool, shard: int) -> list[pa.Table]:
    table = parquet.read_table(part(folder, shard))
    return [table.filter(table[_HELD_OUT].to_numpy() == held_out).drop_columns(_HELD_OUT)]


def _kind(record: Record, settings: Settings) -> str:
    relations = labels_in(record)
    if len(relations) != 1:
        return "rows with several facts" if relations else "rows unknown to the table"
    return "rows marked as no relation" if is_no_relation(relations[0], settings.no_relation) else "rows with one fact"
