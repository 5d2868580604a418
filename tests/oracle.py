"""The sample corpus with types and definitions, and a simulated judge that knows its labels."""

import re

from helpers import entities

from ray_relex.data.records import to_record
from ray_relex.demo.corpus import sample_corpus

DEFINITIONS = """relation,definition,head_type,tail_type
founded,HEAD founded TAIL.,person,company
works_for,HEAD works for TAIL.,person,company
born_in,HEAD was born in TAIL.,person,town
based_in,HEAD is based in TAIL.,company,town
acquired,HEAD bought TAIL.,company,company
"""
_SAID = {row.split(",")[0]: row.split(",")[1] for row in DEFINITIONS.splitlines()[1:]}
_COMPANY = re.compile(r" (Systems|Foods|Bank|Motors|Labs|Media|Shipping|Energy|Textiles|Software)$")
_TOWN = re.compile(r"^(\w+|Harrowgate Bay|Newcombe Falls|Port Averil|Saint Orlen)$")


def typed(row):
    record = to_record(row)
    kinds = ("company" if _COMPANY.search(e) else "town" if _TOWN.match(e) else "person" for e in entities(record))
    return record | dict(zip(("head_type", "tail_type"), kinds, strict=True))


def _stated(record):
    head, tail = entities(record)
    return record["text"], _SAID.get(record["relation"], "").replace("HEAD", head).replace("TAIL", tail)


_CORPUS = {name: [typed(row) for row in rows] for name, rows in sample_corpus().items() if name != "unlabeled"}
SEEDS, TEST = _CORPUS["labeled"], _CORPUS["test"][::3]
LABELLED_POOL = [row for at, row in enumerate(_CORPUS["test"]) if at % 3]
POOL = [{name: row[name] for name in row if name != "relation"} for row in LABELLED_POOL]
_TRUE = {_stated(row) for rows in _CORPUS.values() for row in rows}


def decide(sentence, statement):
    return (sentence, statement) in _TRUE
