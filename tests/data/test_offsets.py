"""Offsets that were counted in another way than code points from 0."""

import json

import pytest
from helpers import documents, entities, records, write_jsonl

from ray_relex import InputError
from ray_relex.storage import Location

MIRA = ("Mira Quill", "Thornby Mills")
TEXT = "Mira Quill runs Thornby Mills from a barn by the old east road."
OFFSETS = ("head_start", "head_end", "tail_start", "tail_end")
MISCOUNTED = [
    (TEXT, (0, 2, 3, 5), "look like word positions"),
    (TEXT, (0, 9, 16, 28), "ends look inclusive"),
    (TEXT, (1, 11, 17, 30), "seem to count from 1"),
    (TEXT, (1, 10, 17, 29), "from 1, with inclusive ends"),
    ("Céré: " + TEXT, (8, 18, 24, 37), "UTF-8 bytes"),
    ("🦉🦉 " + TEXT, (5, 15, 21, 34), "UTF-16 units"),
    ("A\r\nB\r\n" + TEXT, (4, 14, 20, 33), "CRLF line end as one"),
    ("  " + TEXT, (0, 10, 16, 29), "space that starts the text"),
    ("Young " + TEXT, (2, 13, 18, 24), "may have been edited"),
]


def row(text=TEXT, offsets=(0, 10, 16, 29), **more):
    return {"text": text, **dict(zip(OFFSETS, offsets, strict=True)), **more}


def read(tmp_path, *rows):
    return [entities(record) for record in records(write_jsonl(tmp_path / "rows.jsonl", rows))]


@pytest.mark.parametrize(("text", "offsets", "cause"), MISCOUNTED)
def test_a_file_in_another_convention_is_refused_with_its_cause(tmp_path, text, offsets, cause):
    with pytest.raises(InputError, match=f"rows.jsonl, line 1: .*{cause}"):
        read(tmp_path, row(text, offsets))


@pytest.mark.parametrize(("text", "offsets", "cause"), MISCOUNTED)
def test_a_documents_own_spans_are_judged_too(tmp_path, text, offsets, cause):
    file = Location.of(write_jsonl(tmp_path / "docs.jsonl", [{"text": text, "entities": [offsets[:2], offsets[2:]]}]))
    with pytest.raises(InputError, match=f"docs.jsonl, line 1: .*{cause}"):
        list(documents(file, own_spans=True))


@pytest.mark.parametrize(("text", "offsets", "cause"), MISCOUNTED[4:7])
def test_a_convention_that_moves_few_rows_is_judged_on_those(tmp_path, text, offsets, cause):
    with pytest.raises(InputError, match=f"line 201: .*{cause}"):
        read(tmp_path, *[row()] * 200, row(text, offsets))


@pytest.mark.parametrize("column", ["head", "head_name", "head_text"])
def test_offsets_are_checked_against_the_words_given(tmp_path, column):
    with pytest.raises(InputError, match=r"line 3: .*'Mira Quill'.*ends look inclusive"):
        read(tmp_path, row(), row(), row(offsets=(0, 9, 16, 28), **{column: MIRA[0]}))


@pytest.mark.parametrize("added", ["Dr. ", "Oh so very "])
def test_a_pool_row_whose_text_was_edited_is_refused(tmp_path, added):
    edited = row(added + "Mira Quill, Bo Ek and co.", (0, 10, 12, 17), head_name="Mira Quill", tail_name="Bo Ek")
    with pytest.raises(InputError, match=r"line 2: (head|tail)_name is .* but is not at its offsets"):
        read(tmp_path, row(), edited)


def test_a_name_may_differ_from_an_alias_in_the_text(tmp_path):
    aliased = row("Quill, or Mira Quill, runs Thornby.", (0, 5, 27, 34), head_name=MIRA[0], tail_name=MIRA[1])
    assert read(tmp_path, aliased) == [("Quill", "Thornby")]


def test_tags_beside_offsets_are_read_if_they_agree(tmp_path):
    tagged = "<e1>Mira Quill</e1> runs <e2>Thornby Mills</e2>."
    assert read(tmp_path, row(tagged), row(tagged, (4, 14, 29, 42))) == [MIRA, MIRA]
    with pytest.raises(InputError, match="tags and the offsets disagree"):
        read(tmp_path, row(tagged, (0, 4, 16, 29)))


def test_spans_that_end_at_a_hyphen_an_apostrophe_or_in_chinese_are_whole(tmp_path, relex):
    rows = row("Oslo-based Kestrel's plan", (0, 4, 11, 18)), row("李明出生在北京市", (0, 2, 5, 7))
    assert read(tmp_path, *rows) == [("Oslo", "Kestrel"), ("李明", "北京")]
    assert "inside a word" not in relex("convert", tmp_path / "rows.jsonl", tmp_path / "out.jsonl")[2]


def test_a_few_cut_words_are_counted_and_words_confirm_any_number(tmp_path, relex):
    plural = row("In the end two kinases bind actin.", (15, 21, 28, 33))
    source = write_jsonl(tmp_path / "in.jsonl", [row(), plural])
    status, _, errors = relex("convert", source, tmp_path / "out.jsonl")
    assert status == 0
    assert "1 entities start or end inside a word" in errors
    both = row("Oslossa Nokialla", (0, 4, 8, 13), head="Oslo", tail="Nokia")
    assert read(tmp_path, both) == [("Oslo", "Nokia")]


@pytest.mark.parametrize(("relation", "cause"), [(7, "labels are numbers"), ("runs", "ends look exclusive")])
def test_tacred_with_exclusive_ends_is_refused(tmp_path, relation, cause):
    written = {"token": TEXT.split(), "subj_start": 0, "subj_end": 2, "obj_start": 3, "obj_end": 5}
    with pytest.raises(InputError, match=cause):
        read(tmp_path, written | {"relation": relation})
    assert read(tmp_path, written | {"subj_end": 1, "obj_end": 4}) == [MIRA]


def test_token_positions_are_checked_against_names(tmp_path):
    written = {"token": TEXT.split(), "h": {"name": "mira quill", "pos": [0, 1]}, "t": {"pos": [3, 4]}}
    (tmp_path / "a.txt").write_text(json.dumps(written))
    with pytest.raises(InputError, match="ends look inclusive"):
        records(tmp_path / "a.txt")
