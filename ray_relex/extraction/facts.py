"""Predicted mentions, merged into one row for each fact."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby, islice

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ray_relex.config.settings import Extract
from ray_relex.data.labels import DIRECTION, Labels
from ray_relex.data.schema import OFFSETS, Record, folded_words, to_json
from ray_relex.data.symmetry import turned_names
from ray_relex.errors import InputError
from ray_relex.extraction.pairing import PAIRS
from ray_relex.storage import Location, digest

MENTIONS = pa.schema([*PAIRS, ("predicted_relation", pa.string()), ("confidence", pa.float64())])
_EVIDENCE = pa.struct([MENTIONS.field(name) for name in ("doc_id", "text", "sentence_start", *OFFSETS, "confidence")])
_DETAILS = ("head_id", "tail_id", "head_type", "tail_type")
FACTS = pa.schema(
    dict.fromkeys(("head", "relation", "tail"), pa.string())
    | {"confidence": pa.float64(), "mentions": pa.int64()}
    | dict.fromkeys(_DETAILS, pa.string())
    | {"evidence": pa.list_(_EVIDENCE)}
)

type Keyed = tuple[str, str, float, str]
_KEYED_COLUMNS = ["fact", "place", "confidence", "record"]
_KEYED_ROWS = 512


def check_model(labels: Labels, settings: Extract, allow_closed_set: bool) -> None:
    if labels.negative is None and not allow_closed_set:
        raise InputError(
            "This model was trained with --closed-set, so it would make a fact of every pair. Train one with "
            "no_relation rows or, if every pair in these documents is related, pass --allow-closed-set"
        )
    relations = list(dict.fromkeys(DIRECTION.sub("", name) for name in labels.relations))
    if unknown := [name for name in settings.symmetric if name not in relations]:
        raise InputError(f"The symmetric relation {unknown[0]!r} is unknown to the model; use {', '.join(relations)}")


def stated(pairs: pa.Table, probabilities: np.ndarray, labels: Labels) -> pa.Table:
    """The pairs that are predicted to have a relation, each with its head as the relation's subject."""
    best = probabilities.argmax(axis=1)
    related = np.flatnonzero(best != labels.negative)
    mentions = []
    for row, pair in zip(related, pairs.take(related).to_pylist(), strict=True):
        name = labels.names[best[row]]
        pair = _turned(pair) if name.endswith("(e2,e1)") else pair
        confidence = float(probabilities[row, best[row]])
        mentions.append(pair | {"predicted_relation": DIRECTION.sub("", name), "confidence": confidence})
    return pa.Table.from_pylist(mentions, MENTIONS)


def merge(mentions: Iterable[Record], settings: Extract) -> Iterator[Record]:
    return merge_keyed((_keyed(mention, settings) for mention in mentions), settings)


def write_keyed(mentions: Iterable[Record], settings: Extract, file: Location) -> list[str]:
    """Store the mentions in the order of their facts, so that a range is quick to read. Returns some facts' keys."""
    rows = sorted(_keyed(mention, settings) for mention in mentions)
    with file.create() as stream:
        pq.write_table(pa.table(list(zip(*rows, strict=True)), _KEYED_COLUMNS), stream, _KEYED_ROWS)
    return [row[0] for row in rows[min(len(rows), _KEYED_ROWS) // 2 :: _KEYED_ROWS]]


def read_keyed(file: Location, first: str, beyond: str) -> Iterable[Keyed]:
    """The mentions of the facts whose keys lie in this range."""
    table = pq.read_table(file.path, filesystem=file.filesystem, filters=[("fact", ">=", first), ("fact", "<", beyond)])
    return zip(*(table[name].to_pylist() for name in _KEYED_COLUMNS), strict=True)


def merge_keyed(mentions: Iterable[Keyed], settings: Extract) -> Iterator[Record]:
    """Facts in the order of their heads. A fact is as sure as its surest mention: copies of a sentence add nothing.

    An unnamed SQLite database sorts them on disk, so memory does not grow with the corpus.
    """
    with closing(sqlite3.connect("")) as store:
        store.execute("CREATE TABLE mentions (fact TEXT, place TEXT, confidence REAL, record TEXT)")
        store.executemany("INSERT INTO mentions VALUES (?, ?, ?, ?)", mentions)
        # A symmetric relation may be predicted both ways in one place, which is one mention.
        rows = store.execute(
            "SELECT fact, record, max(confidence) AS best FROM mentions GROUP BY fact, place "
            "ORDER BY fact, best DESC, place"
        )
        for _, group in groupby(rows, key=lambda row: row[0]):
            surest = [json.loads(record) for _, record, _ in islice(group, settings.evidence)]
            yield _fact(surest, len(surest) + sum(1 for _ in group))


def _keyed(mention: Record, settings: Extract) -> Keyed:
    def key(entity: str) -> list[str]:
        if not mention[f"{entity}_id"]:
            return [folded_words(mention[f"{entity}_name"])]
        return [mention[f"{entity}_id"], (mention[f"{entity}_type"] or "").casefold()]  # Types may number their own.

    if mention["predicted_relation"] in settings.symmetric and key("tail") < key("head"):
        mention = _turned(mention)
    place = [mention[name] for name in ("doc_id", "sentence_start", "text", *OFFSETS)]
    fact = [key("head"), mention["predicted_relation"], key("tail")]
    return to_json(fact), digest(place), mention["confidence"], to_json(mention)


def _turned(pair: Record) -> Record:
    return dict(zip(turned_names(list(pair)), pair.values(), strict=True))


def _fact(surest: list[Record], mentions: int) -> Record:
    """Evidence counts characters from the start of its document."""
    best = surest[0]
    return {
        "head": best["head_name"],
        "relation": best["predicted_relation"],
        "tail": best["tail_name"],
        "confidence": best["confidence"],
        "mentions": mentions,
        **{name: best[name] for name in _DETAILS},
        "evidence": [
            {field.name: row[field.name] for field in _EVIDENCE}
            | {name: row["sentence_start"] + row[name] for name in OFFSETS}
            for row in surest
        ],
    }
