"""Reading a run whose schema is a file of definitions: its labels, the pairs that fit, and seeds made from it."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial

import numpy as np
import pyarrow as pa

from ray_relex.data.checks import of_label
from ray_relex.data.definitions import Definition, fitting, read_definitions, symmetric_relations
from ray_relex.data.formats import parquet
from ray_relex.data.labels import Labels, is_no_relation, labels_in
from ray_relex.data.schema import IDENTIFIED_PAIR, LABEL_COLUMNS, SCHEMA, TYPED_PAIR, TYPES, Record, pairs_of
from ray_relex.data.shards import Shards, part, write_shards
from ray_relex.data.symmetry import turned
from ray_relex.distributed.placement import Work
from ray_relex.distributed.work import Advance, Summary
from ray_relex.errors import InputError, RowError
from ray_relex.selftrain.inputs import MADE, Inputs, labelled_records
from ray_relex.selftrain.reader import Reader
from ray_relex.storage import Location

log = logging.getLogger(__name__)

_ENOUGH_SEEDS, _MADE_SEEDS = 3, 10
_SHOWN_TYPES = 12
_SEEDS = pa.schema([SCHEMA.field(name) for name in (*IDENTIFIED_PAIR, *LABEL_COLUMNS)])


def read_defined(reader: Reader) -> Inputs:
    settings, sources = reader.blueprint.settings, reader.sources
    assert sources.definitions
    if sources.distant:
        raise InputError("--definitions and --distant each make a teacher of their own; pass one of them")
    if not sources.unlabeled:
        raise InputError("A judge reads the definitions against a corpus; pass one as --unlabeled")
    definitions = read_definitions(sources.definitions.places[0], settings.no_relation, settings.encoding)
    relations = sorted({one.relation for one in definitions})
    own = reader.seeds([of_label(partial(_is_defined, relations, settings.no_relation))], relations)
    names = [name for record in (labelled_records(own) if own else ()) for name in labels_in(record)]
    implied = [] if settings.closed_set else [*settings.no_relation, "no_relation"][:1]
    if len(relations) == 1 and settings.closed_set:
        raise InputError(f"{sources.definitions} defines one relation, so every pair would get it; drop --closed-set")
    labels = Labels.of_seeds([*names, *relations, *implied], settings.no_relation or ("no_relation",))

    whole = reader.corpus()
    assert whole
    corpus = _fitting_pairs(reader, whole, definitions)
    seeds = _with_made_seeds(reader, own, corpus, definitions)
    return reader.complete(seeds, labels, lambda: corpus, definitions)


def _is_defined(relations: Sequence[str], no_relation: Sequence[str], record: Record) -> None:
    for name in labels_in(record):
        if name not in relations and not is_no_relation(name, no_relation):
            raise RowError(f"the label {name!r} has no definition; add one, or use one of {', '.join(relations)}")


def _fitting_pairs(reader: Reader, corpus: Shards, definitions: Sequence[Definition]) -> Shards:
    """The manifest also counts the rows that fit each definition, and those that fit none."""

    def manifest(shards: dict[int, Summary]) -> Summary:
        kept = {part(corpus.folder, at).name: shard["rows"] for at, shard in shards.items() if shard["rows"]}
        counts = {"rows": sum(kept.values()), "unfit": len(corpus) - sum(kept.values())}
        types = sum((Counter(shard["types"]) for shard in shards.values()), Counter[str]())
        fits = np.sum([shard["fits"] for shard in shards.values()], axis=0).tolist()
        found = {"sizes": list(kept.values()), "files": list(kept), "fits": fits, "metrics": counts}
        return corpus.manifest | counts | found | {"types": [name for name, _ in types.most_common(_SHOWN_TYPES)]}

    key, work = [corpus.key, list(map(_types_of, definitions))], partial(_keep_fitting, corpus, definitions)
    stage = reader.stages.over_shards("rows", "Keep the pairs that fit", key, work, corpus.sizes, Work.TABLES, manifest)
    found = f"The corpus's commonest pairs of types are {', '.join(stage.summary['types'])}"
    if not stage.summary["rows"]:
        raise InputError(f"No pair of the corpus has the types of any definition. {found}; use those names")
    for one, count in zip(definitions, stage.summary["fits"], strict=True):
        if not count:
            types = " and ".join("|".join(names) or "any type" for names in (one.head_types, one.tail_types))
            log.warning(f"No pair of the corpus fits {one.text!r}, which is for {types}. {found}")
    return Shards(stage.folder, stage.key, stage.summary)


def _types_of(definition: Definition) -> object:
    return definition.head_types, definition.tail_types, definition.symmetric


def _keep_fitting(corpus: Shards, definitions: Sequence[Definition], folder: Location, shard: int) -> Summary:
    table, kinds = corpus.read(shard), corpus.read(shard, TYPES).to_pylist()
    fits = fitting(table, definitions).any(2)
    parquet.write_table(table.filter(fits.any(1)), part(folder, shard))
    types = Counter(":".join(row[name] or "untyped" for name in TYPES) for row in kinds)
    return {"rows": int(fits.any(1).sum()), "fits": fits.sum(0).tolist(), "types": dict(types.most_common(100))}


def _with_made_seeds(reader: Reader, own: Shards | None, corpus: Shards, definitions: Sequence[Definition]) -> Shards:
    """The user's seeds, and then those that follow from the definitions."""
    settings = reader.blueprint.settings

    def work(folder: Location, advance: Advance) -> Summary:
        given = pa.concat_tables(own.tables(_SEEDS.names)).cast(_SEEDS) if own else _SEEDS.empty_table()
        counts = Counter(given["relation"].to_pylist())
        lacking = [one for one in definitions if counts[one.relation] < _ENOUGH_SEEDS]
        pairs = pa.concat_tables(corpus.take(corpus.sample(settings.corpus.sample, seed=0), TYPED_PAIR))
        made = list(_said_of(pairs, lacking, settings.seed))
        made += _other_way(pa.concat_tables([given, pa.Table.from_pylist(made, _SEEDS)]), definitions)
        table = pa.Table.from_pylist([row | {"label_source": MADE} for row in made], _SEEDS)
        return write_shards([given, table], folder, settings.corpus.block_rows) | {"made": len(made)}

    key = [own and own.key, corpus.key, list(map(asdict, definitions)), settings.corpus.sample, settings.seed]
    stage = reader.stages.run("rows", "Make seeds from the definitions", key, work)
    return Shards(stage.folder, stage.key, stage.summary)


def _said_of(pairs: pa.Table, definitions: Sequence[Definition], seed: int) -> Iterator[Record]:
    """Each definition as a sentence about some of the corpus's names. That starts a teacher for a judge to correct."""
    random, ways = np.random.default_rng([seed, 10]), Counter(one.relation for one in definitions)
    for one, fits in zip(definitions, fitting(pairs, definitions)[..., 0].T, strict=True):
        rows = random.permutation(np.flatnonzero(fits) if fits.any() else len(pairs))
        for record in pairs.take(rows[: -(-_MADE_SEEDS // ways[one.relation])]).to_pylist():
            types = {name: record[name] for name in TYPES if fits.any()}
            yield one.as_record(record) | types | {"relation": one.relation}


def _other_way(seeds: pa.Table, definitions: Sequence[Definition]) -> list[Record]:
    """The seeds of symmetric relations, turned round, unless that pair is a seed too."""
    symmetric, have = symmetric_relations(definitions), set(pairs_of(seeds))
    rows = zip(turned(seeds).to_pylist(), pairs_of(turned(seeds)), strict=True)
    return [row for row, pair in rows if row["relation"] in symmetric and pair not in have]
