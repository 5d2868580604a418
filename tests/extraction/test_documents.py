"""Sentences, entities, pairs and the merging of facts, with no relation model."""

from collections import Counter
from unicodedata import normalize

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ray_relex import InputError
from ray_relex.config.settings import Extract
from ray_relex.data.labels import Labels
from ray_relex.data.sentences import MAX_SENTENCE_CHARACTERS, sentence_spans
from ray_relex.extraction.dictionary import Dictionary, Entry, read_dictionary
from ray_relex.extraction.facts import merge, stated
from ray_relex.extraction.mentions import Mention
from ray_relex.extraction.pairing import Pairing
from ray_relex.extraction.tagger import Tagger, decode
from ray_relex.storage import Location


def cut(text, **options):
    return [text[start:end] for start, end in sentence_spans(text, **options)]


def found(finder, text):
    return [(text[mention.start : mention.end], *mention[2:]) for mention in finder([text])[0]]


def pairs(texts, entries, signatures=(), in_order=False, **settings):
    counts = Counter()
    sentences = [{"doc_id": str(n), "sentence_start": 10, "text": t, "entities": []} for n, t in enumerate(texts)]
    return Pairing([Dictionary(entries)], Extract(**settings), signatures, in_order)(sentences, counts), counts


def test_wrapped_lines_join_and_blank_lines_part():
    text = "Title\r\n \r\nDr. Ada Smith founded\r\nAcme Inc. in 1990. It grew.\n他来了。她走了。"
    assert cut(text) == ["Title", "Dr. Ada Smith founded\r\nAcme Inc. in 1990.", "It grew.", "他来了。", "她走了。"]
    assert cut("One. Two\nThree", lines=True) == ["One. Two", "Three"]
    assert cut("See Yahoo! Japan now. Yes.", whole=[(4, 16)]) == ["See Yahoo! Japan now.", "Yes."]


@given(
    st.lists(
        st.sampled_from(["Word", " ", ". ", "\n", "\r\n", "。", "😀", '"', "(", "x" * 900, "a b " * 20_000]), max_size=9
    )
)
def test_sentences_hold_all_the_text_once_and_are_bounded(pieces):
    sentences = cut("".join(pieces))
    assert "".join("".join(sentences).split()) == "".join("".join(pieces).split())
    assert all(0 < len(sentence) <= MAX_SENTENCE_CHARACTERS for sentence in sentences)


def test_the_dictionary_finds_the_longest_whole_names():
    entries = [Entry("New York", ("NYC",), "LOC", "Q60"), Entry("York"), Entry("Ann"), Entry("北京"), Entry("O'Néill")]
    text = normalize("NFD", "Anna left New\r\n  York's NYC, Ann, 在北京市 and O\u2019Néill; nyc, New Yorker.")
    assert [words for words, *_ in found(Dictionary(entries), text)] == [
        "New\r\n  York",
        "NYC",
        "Ann",
        "北京",
        normalize("NFD", "O\u2019Néill"),
    ]
    assert found(Dictionary(entries, ignore_case=True), "İ nyc") == [("nyc", "LOC", "Q60", "New York")]


def test_a_name_of_two_entities_keeps_only_what_they_share():
    entries = [Entry("Paris, France", ("Paris",), "LOC", "Q90"), Entry("Paris, Texas", ("Paris",), "LOC", "Q830149")]
    assert found(Dictionary(entries), "In Paris.") == [("Paris", "LOC", None, None)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "name,aliases,type,id\nAda,A. L.|Countess,PER,7\n"),
        ("a.txt", "\ufeffEntity\tSynonyms\tLabel\tID\r\nAda \tA. L.; Countess\tPER\t7\r\n"),
        ("a.jsonl", '{"name": "Ada", "aliases": ["A. L.", "Countess"], "type": "PER", "id": 7}'),
    ],
)
def test_dictionaries_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_dictionary(Location.of(tmp_path / name)) == [Entry("Ada", ("A. L.", "Countess"), "PER", "7")]


def test_a_list_of_names_is_a_dictionary_and_aliases_with_commas_are_ambiguous(tmp_path):
    (tmp_path / "a.txt").write_text("Ada\n\nWashington, D.C.\n")
    assert read_dictionary(Location.of(tmp_path / "a.txt")) == [Entry("Ada"), Entry("Washington, D.C.")]
    (tmp_path / "a.csv").write_text('name,aliases\nNew York,"NYC, Big Apple"\n')
    with pytest.raises(InputError, match=r"a\.csv, line 2: .*one or several"):
        read_dictionary(Location.of(tmp_path / "a.csv"))


@pytest.mark.parametrize("tags", ["B-P I-P B-P O I-L", "B-P E-P S-P O S-L", "B_P L_P U_P O U_L", "P P B-P O L"])
def test_tagging_schemes(tags):
    words = [(2 * at, 2 * at + 1, tag) for at, tag in enumerate(tags.split())]
    assert decode("a b c d e", words) == [Mention(0, 3, "P"), Mention(4, 5, "P"), Mention(8, 9, "L")]


def test_a_tagger_reads_past_its_models_length(encoder):
    text = "It rained. " * 200 + "Then Wolfgang Zimmerhagen flew to New York, in the U.S. today."
    assert [row[:2] for row in found(Tagger.find("dslim/bert-base-NER"), text)] == [
        ("Wolfgang Zimmerhagen", "PER"),
        ("New York", "LOC"),
        ("U.S.", "LOC"),
    ]
    with pytest.raises(InputError, match="not a token-classification model"):
        Tagger.find(encoder)


def test_types_limit_pairs_and_an_unknown_type_is_counted():
    entries = [
        Entry("Ada", type="PER"),
        Entry("Acme", type="org"),
        Entry("Rome", type="GPE"),
        Entry("May", type="DATE"),
    ]

    def names(**settings):
        table, counts = pairs(["Ada Acme Rome May"], entries, [("per", "org"), ("org", "loc")], **settings)
        return {f"{row['head_name']} {row['tail_name']}" for row in table.to_pylist()}, counts

    assert names(types={"gpe": "loc", "DATE": ""})[0] == {"Ada Acme", "Acme Rome"}
    assert names(type_pairs=[("PER", "DATE")])[0] == {"Ada May"}
    assert "Ada Rome" in names()[0]
    assert names()[1]["entities of the unknown type GPE"] == 1


@given(st.lists(st.sampled_from("abcdef"), max_size=50), st.integers(2, 300), st.booleans())
def test_every_pair_is_kept_or_counted(words, cap, in_order):
    entries = [Entry(name, type="xy"[at % 2]) for at, name in enumerate("abcdef")]
    table, counts = pairs([" ".join(words)], entries, [("x", "y"), ("x", "x")], in_order, max_pairs=cap)
    total = len(words) * (len(words) - 1) // (1 + in_order)
    assert sum(count for name, count in counts.items() if name.startswith("pairs")) == total
    assert len(set(table["id"].to_pylist())) == len(table) == counts["pairs"] <= cap


def test_mentions_merge_by_entity_and_symmetric_ones_both_ways():
    table, _ = pairs(["Bo wed Al", "Al wed Bobby"], [Entry("Al"), Entry("Bo", ("Bobby",))])
    sure = np.array([0.6, 0.7, 0.9, 0.8])
    mentions = stated(table, np.column_stack([sure, 1 - sure]), Labels(("wed", "none"), ("none",))).to_pylist()
    assert [(f["head"], f["mentions"], f["confidence"]) for f in merge(mentions, Extract())] == [
        ("Al", 2, 0.9),
        ("Bo", 2, 0.8),
    ]
    (fact,) = merge(mentions, Extract(symmetric=("wed",), evidence=1))
    assert (fact["head"], fact["tail"], fact["mentions"]) == ("Al", "Bo", 2)
    assert [(row["doc_id"], row["tail_start"], row["tail_end"]) for row in fact["evidence"]] == [("1", 17, 22)]


def test_a_label_that_holds_its_direction_turns_the_fact_round():
    table, _ = pairs(["smoke from fire"], [Entry("smoke"), Entry("fire")], in_order=True)
    labels = Labels(("Cause(e1,e2)", "Cause(e2,e1)", "Other"), ("Other",))
    (fact,) = merge(stated(table, np.array([[0.1, 0.8, 0.1]]), labels).to_pylist(), Extract())
    assert (fact["head"], fact["relation"], fact["tail"]) == ("fire", "Cause", "smoke")
