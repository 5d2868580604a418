"""`relex distant`."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from ray_relex.config.settings import Settings
from ray_relex.data.labels import is_no_relation, labels_in
from ray_relex.data.schema import LABEL_COLUMNS, SCHEMA, Record, without
from ray_relex.data.shards import Shards, write_shards
from ray_relex.data.splits import pair_draw
from ray_relex.data.writing import beside
from ray_relex.distributed.job import lasting
from ray_relex.errors import InputError
from ray_relex.extraction.dictionary import read_dictionary
from ray_relex.extraction.fact_table import FactTable, read_facts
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
        known = [fact for place in facts.places for fact in read_facts(place, settings.no_relation)]
        if unknown := set(settings.extract.symmetric) - {fact.relation for fact in known}:
            raise InputError(f"The symmetric relation {min(unknown)!r} is not in {facts}; spell it as the table does")
        entries = [entry for place in names for entry in read_dictionary(place)]
        table = FactTable(known, entries, settings.extract.symmetric, settings.no_relation)

        def labelled(rows: Shards) -> Iterator[pa.Table]:
            for shard in rows.tables():
                records = [table.label(record) for record in shard.to_pylist()]
                held_out = [test_share > 0 and pair_draw(record, settings.seed) < test_share for record in records]
                counts.update(_kind(record, settings) for record in records)
                counts["rows held out"] += sum(held_out)
                shard = without(shard, _SET).append_column(_HELD_OUT, pa.array(held_out))
                for field in map(SCHEMA.field, _SET):
                    shard = shard.append_column(field, pa.array([record[field.name] for record in records], field.type))
                yield shard

        folder, rows = output.stages.folder / "joined", output.read(pairs, drop=LABEL_COLUMNS)
        joined = Shards(folder, "", write_shards(labelled(rows), folder, settings.corpus.block_rows))
        if not table.matched:
            raise InputError(f"No pair of {pairs} is in {facts}; make their ids or names agree, or pass --dictionary")
        for held_out, place in enumerate(places if test_share else places[:1]):
            output.write(place, partial(_side, joined, bool(held_out)), joined.sizes)
    counts["entity pairs of the table that the corpus lacks"] = len(table) - len(table.matched)
    return counts


def _side(joined: Shards, held_out: bool, shard: int) -> list[pa.Table]:
    table = joined.read(shard)
    return [table.filter(table[_HELD_OUT].to_numpy() == held_out).drop_columns(_HELD_OUT)]


def _kind(record: Record, settings: Settings) -> str:
    relations = labels_in(record)
    if len(relations) != 1:
        return "rows with several facts" if relations else "rows unknown to the table"
    return "rows marked as no relation" if is_no_relation(relations[0], settings.no_relation) else "rows with one fact"
