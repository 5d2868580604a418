"""The exports of doccano, Label Studio and Prodigy, and the formats of DyGIE++ and DocRED."""

import csv
import json

import pytest
from helpers import entities, read_jsonl, records, write_jsonl

from ray_relex import InputError

TEXT = "Mira Quill runs Thornby Mills today."
TOKENS = ["Mira", "Quill", "runs", "Thornby", "Mills", "."]
ROWS = [("Mira Quill", "Thornby Mills", "runs"), ("Thornby Mills", "Mira Quill", "no_relation")]
LINK = {"type": "relation", "from_id": "Mira Quill", "to_id": "Thornby Mills", "labels": ["runs"]}


def read(tmp_path, *rows):
    return [(*entities(row), row.get("relation")) for row in records(write_jsonl(tmp_path / "a.jsonl", rows))]


def doccano(before, shift, linked=True):
    spans = [{"id": a, "start_offset": a + shift, "end_offset": b + shift} for a, b in ((0, 10), (16, 29))]
    return {
        "text": before + TEXT,
        "entities": spans,
        "relations": [{"from_id": 0, "to_id": 16, "type": "runs"}] * linked,
    }


def regions(shift=0, kind="labels", label="PER"):
    def value(start, words):
        place = {"start": start + shift, "end": start + shift + len(words)}
        if kind == "hypertextlabels":
            place = {"start": "/p[1]/text()[1]", "end": "/p[1]/text()[1]", "globalOffsets": place}
        return place | {"text": words, kind: [label]}

    return [{"id": words, "type": kind, "value": value(at, words)} for at, words in ((0, ROWS[0][0]), (16, ROWS[0][1]))]


def task(text, results):
    return {"data": {"note": "x", "body": text}, "annotations": [{"result": [*results, LINK]}]}


@pytest.mark.parametrize(
    ("before", "shift"), [("A\r\n\r\nB\r\n\r\n", 6), ("🦉🦉. ", 4), ("🦉🦉. ", 6), ("🦉\r\n\r\nB\r\n\r\n", 7)]
)
def test_offsets_as_browsers_count_them(tmp_path, before, shift):
    assert read(tmp_path, doccano(before, shift)) == ROWS
    assert read(tmp_path, task(before + TEXT, regions(shift))) == ROWS


def test_doccano_offsets_that_no_reading_mends_are_refused(tmp_path):
    with pytest.raises(InputError, match="seem to count from 1"):
        read(tmp_path, doccano("", 1))


def test_an_export_without_any_relation_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"a\.jsonl, line 1: no text has a relation"):
        read(tmp_path, *[doccano("", 0, linked=False)] * 3)
    assert read(tmp_path, doccano("", 0, linked=False), doccano("", 0))[2:] == ROWS


def test_label_studio_html(tmp_path):
    html = "<h1>R&amp;D</h1><p><b>Mira</b> Quill runs Thornby Mills today.</p>"
    found = records(write_jsonl(tmp_path / "a.jsonl", [task(html, regions(3, "hypertextlabels"))]))
    assert [(*entities(row), row["relation"]) for row in found] == ROWS
    assert found[0]["text"] == TEXT


def test_label_studio_taxonomy_and_other_shapes(tmp_path):
    found = records(write_jsonl(tmp_path / "a.jsonl", [task(TEXT, regions(0, "taxonomy", ["Agent", "Person"]))]))
    assert (*entities(found[0]), found[0]["head_type"]) == ("Mira Quill", "Thornby Mills", "Person")
    result = [*regions(), LINK]
    assert read(tmp_path, {"data": {"text": TEXT}, "completions": [{"result": result}]}) == ROWS
    assert read(tmp_path, {"task": {"data": {"text": TEXT}}, "result": result}) == ROWS
    with pytest.raises(InputError, match="region of type paragraphlabels"):
        read(tmp_path, task(TEXT, regions(0, "paragraphlabels")))


def test_label_studios_flat_exports_are_refused_for_having_no_relations(tmp_path):
    spans = [region["value"] for region in regions()]
    with (tmp_path / "a.csv").open("w") as stream:
        csv.writer(stream).writerows([["text", "label"], [TEXT, json.dumps(spans)]])
    for file in (tmp_path / "a.csv", write_jsonl(tmp_path / "a.jsonl", [{"text": TEXT, "label": spans}])):
        with pytest.raises(InputError, match="leave out the relations"):
            records(file)


def test_prodigy(tmp_path):
    head, child = {"start": 0, "end": 10, "label": "PER"}, {"start": 16, "end": 29}
    row = {"text": TEXT, "spans": [head], "relations": [{"head_span": head, "child_span": child, "label": "runs"}]}
    assert read(tmp_path, row | {"answer": "accept"}, row | {"answer": "reject"}) == ROWS


def test_dygie_counts_tokens_through_the_document(tmp_path):
    row = {"doc_key": "d", "sentences": [["Hi", "!"], TOKENS], "ner": [[], [[2, 3, "PER"], [5, 6, "ORG"]]]}
    assert read(tmp_path, row | {"relations": [[], [[2, 3, 5, 6, "runs"]]]}) == ROWS
    assert read(tmp_path, row) == [(head, tail, None) for head, tail, _ in ROWS]
    with pytest.raises(InputError, match="count through the whole document"):
        read(tmp_path, row | {"ner": [[], [[0, 1, "PER"], [3, 4, "ORG"]]]})


def test_docred_pairs_within_a_sentence_and_counts_the_others(tmp_path, relex):
    places = [[(1, 0, 2), (0, 0, 1)], [(1, 3, 5)], [(2, 0, 1)]]
    document = {
        "title": "t",
        "sents": [["Quill", "!"], TOKENS, ["Leeds", "."]],
        "vertexSet": [[{"sent_id": sentence, "pos": pos} for sentence, *pos in entity] for entity in places],
        "labels": [{"h": 0, "t": 1, "r": "runs"}, {"h": 1, "t": 2, "r": "in"}],
    }
    (tmp_path / "a.json").write_text(json.dumps([document]))
    _, _, errors = relex("convert", tmp_path / "a.json", tmp_path / "out.jsonl")
    rows = read_jsonl(tmp_path / "out.jsonl")
    assert [(*entities(row), row["relation"]) for row in rows] == ROWS
    assert (rows[0]["head_id"], rows[0]["text"]) == ("t#0", " ".join(TOKENS))
    assert "1 relations are between entities that share no sentence" in errors
