"""`relex distant`."""

import tempfile
from collections import Counter
from collections.abc import Iterator

import pyarrow as pa

from ray_relex.config.settings import Settings
from ray_relex.data.labels import is_no_relation, labels_in
from ray_relex.data.schema import LABEL_COLUMNS, SCHEMA, Record, without
from ray_relex.data.shards import Shards, write_shards
from ray_relex.data.splits import pair_draw
from ray_relex.data.writing import beside, check_output, rejects_beside, write_tables
from ray_relex.distributed.engine import Engine
from ray_relex.distributed.job import lasting
from ray_relex.errors import InputError
from ray_relex.extraction.dictionary import read_dictionary
from ray_relex.extraction.fact_table import FactTable, read_facts
from ray_relex.pipeline.ingest import Source, store
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.stages import Stages
from ray_relex.storage import Location

_SET = ("head_id", "tail_id", *LABEL_COLUMNS)
_HELD_OUT = "relex_held_out"


def distant(
    pairs: str, facts: str, dictionary: str | None, out: str, test_share: float, settings: Settings, progress: Progress
) -> Counter[str]:
    """Writes every pair, with a label where the table knows it. `test_share` of the entity pairs go beside `out`."""
    corpus, target = Source.of(pairs), lasting(out)
    outputs = {False: target} | ({True: beside(target, "test")} if test_share else {})
    for output in outputs.values():
        for source in filter(None, (pairs, facts, dictionary)):
            check_output(output, Location.of(source))
    known, symmetric = read_facts(Location.of(facts), settings.no_relation), settings.extract.symmetric
    if unknown := set(symmetric) - {fact.relation for fact in known}:
        raise InputError(f"The symmetric relation {min(unknown)!r} is not in {facts}; spell it as the table does")
    entries = read_dictionary(Location.of(dictionary)) if dictionary else []
    table, counts = FactTable(known, entries, symmetric, settings.no_relation), Counter[str]()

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

    with tempfile.TemporaryDirectory() as scratch:
        stages = Stages(Location.of(scratch), Engine(), progress)
        rows = store(stages, "Read the pairs", corpus, [], None, settings.corpus, rejects_beside(target), LABEL_COLUMNS)
        folder = stages.folder / "labelled"
        joined = Shards(folder, "", write_shards(labelled(rows), folder, settings.corpus.block_rows))
        if not table.matched:
            raise InputError(f"No pair of {pairs} is in {facts}; make their ids or names agree, or pass --dictionary")
        for side, output in outputs.items():
            chosen = (shard.filter(shard[_HELD_OUT].to_numpy() == side) for shard in joined.tables())
            write_tables((shard.drop_columns(_HELD_OUT) for shard in chosen), output)
    counts["entity pairs of the table that the corpus lacks"] = len(table) - len(table.matched)
    return counts


def _kind(record: Record, settings: Settings) -> str:
    relations = labels_in(record)
    if len(relations) != 1:
        return "rows with several facts" if relations else "rows unknown to the table"
    return "rows marked as no relation" if is_no_relation(relations[0], settings.no_relation) else "rows with one fact"
