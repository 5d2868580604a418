"""Dictionaries, fact tables and tables of documents, as people type them."""

from collections import Counter

import pytest
from helpers import documents

from ray_relex import InputError
from ray_relex.config.settings import Extract
from ray_relex.data import findings, reading
from ray_relex.data.schema import pair_key
from ray_relex.extraction.dictionary import Dictionary, Entry, read_dictionary
from ray_relex.extraction.fact_extractor import FactExtractor
from ray_relex.extraction.fact_table import Fact, FactTable, Party, read_facts
from ray_relex.extraction.pairing import Pairing
from ray_relex.storage import Location

NUMBERED = [
    Entry("Mira", ("Ms Quill",), "person", "1"),
    Entry("Bo", (), "person", "2"),
    Entry("Thornby", (), "firm", "1"),
    Entry("Eastway", (), "firm", "2"),
]


def written(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_text(text, encoding=encoding)
    return Location.of(tmp_path / name)


def numbered_pairs():
    sentence = {"doc_id": "d", "sentence_start": 0, "text": "Ms Quill, Bo, Thornby, Eastway", "entities": []}
    return Pairing([Dictionary(NUMBERED)], Extract())([sentence], Counter()).to_pylist()


def test_entities_of_two_types_that_share_an_id_are_two():
    assert len({pair_key(pair) for pair in numbered_pairs()}) == 12


@pytest.mark.parametrize(
    ("head", "tail"),
    [(Party("Mira", "1"), Party("Eastway", "2")), (Party(None, "1", "Person"), Party(None, "2", "firm"))],
)
def test_a_shared_id_makes_no_false_distant_label(head, tail):
    table, pairs = FactTable([Fact(head, "works_for", tail)], [], (), ()), numbered_pairs()
    table.note(table.bearers(pairs))
    assert [(row["head_name"], row["tail_name"]) for row in map(table.label, pairs) if row["relation"]] == [
        ("Mira", "Eastway")
    ]


def test_a_shared_id_with_no_name_or_type_is_refused():
    table = FactTable([Fact(Party(None, "1"), "works_for", Party(None, "2"))], NUMBERED, (), ())
    with pytest.raises(InputError, match="id 1 stands for entities of the types firm and person"):
        list(map(table.label, numbered_pairs()))


def test_quoted_facts_after_spaces_lose_their_quotes(tmp_path):
    file = written(tmp_path, "f.csv", 'head, relation, tail\n"Mira", "runs", "Thornby, Ltd"\nBo, left, Eastway\n')
    assert [(fact.head.name, fact.relation, fact.tail.name) for fact in read_facts(file, ())] == [
        ("Mira", "runs", "Thornby, Ltd"),
        ("Bo", "left", "Eastway"),
    ]


def test_a_dictionarys_unused_columns_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(reading.log, "warning", (said := []).append)
    assert read_dictionary(written(tmp_path, "n.csv", "name,nicknames,Type\nMira,M,person\n")) == [
        Entry("Mira", type="person")
    ]
    assert "are not used: 'nicknames'." in said[0]


def test_rows_that_a_stray_quote_joins_are_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(findings.log, "warning", (said := []).append)
    file = written(tmp_path, "d.tsv", 'text\n"Mira left.\nBo stayed.\nThe end."\n')
    assert len(list(documents(file, own_spans=False))) == 1
    assert "1 rows are joined from several lines" in said[0]
    assert "d.tsv, line 2" in said[0]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_text_files_are_read_in_the_encoding_that_is_set(tmp_path, encoding):
    file = written(tmp_path, "a.txt", "Zoë\n", encoding)
    assert read_dictionary(file, encoding) == [Entry("Zoë")]
    assert documents(file, encoding=encoding)[0].text == "Zoë\n"
    with pytest.raises(InputError, match="--set encoding="):
        read_dictionary(file)
    with pytest.raises(InputError, match="--set encoding="):
        documents(file)[0]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"min_confidence": 50}, "at least 0 and at most 1"),
        ({"max_pairs": "9"}, "of type int"),
        ({"symmetric": "spouse"}, "of type tuple"),
        ({"confidence": 0.5}, "no setting confidence"),
    ],
)
def test_wrong_settings_are_refused_before_the_model_is_opened(tmp_path, setting, message):
    with pytest.raises(InputError, match=message):
        FactExtractor.load(tmp_path, **setting)
