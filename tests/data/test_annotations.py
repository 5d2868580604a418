"""What annotation tools export."""

import json

import pytest
from helpers import entities, read_json, read_jsonl, records, write_jsonl

from ray_relex import InputError


def triples(rows):
    return sorted((*entities(row), row["relation"]) for row in rows if row["relation"] != "no_relation")


def brat(folder, text, annotations):
    (folder / "a.txt").write_bytes(text.encode())
    (folder / "a.ann").write_bytes(annotations.encode())
    return folder


def test_spert(real_data):
    file = real_data / "formats" / "spert" / "gold_release.json"
    expected = []
    for text in read_json(file):
        words = [" ".join(text["tokens"][e["start"] : e["end"]]) for e in text["entities"]]
        expected += [(words[r["head"]], words[r["tail"]], r["type"]) for r in text["relations"]]
    rows = records(file)
    assert set(triples(rows)) == set(expected)
    assert [row["relation"] for row in rows[:6]].count("no_relation") == 4


def test_label_studio(real_data):
    file = real_data / "formats" / "label_studio" / "train.json"
    expected = set()
    for results in (task["annotations"][0]["result"] for task in read_json(file)):
        words = {result["id"]: result["value"]["text"].strip() for result in results if "value" in result}
        links = (result for result in results if result["type"] == "relation")
        expected |= {(words[r["from_id"]], words[r["to_id"]], label) for r in links for label in r["labels"]}
    assert set(triples(records(file))) == {row for row in expected if all(row) and row[2] != "no_relation"}


def test_doccano(real_data):
    assert triples(records(real_data / "formats" / "doccano")) == [
        ("Google", "Larry Page", "foundedBy"),
        ("Google", "September 4, 1998", "foundedAt"),
        ("Google", "Sergey Brin", "foundedBy"),
    ]


def test_brat(real_data):
    rows = records(real_data / "formats" / "brat")
    assert len(triples(rows)) == 9
    assert {("banks", "Switzerland", "Origin"), ("J. K. Rowling", "Terry Pratchett", "Alias")} <= set(triples(rows))
    assert not {"merged", "moving"} & {words for row in rows for words in entities(row)}


def test_gids(real_data):
    file = real_data / "gids" / "dev.tsv"
    names = [tuple(line.replace("_", " ").split("\t")[2:4]) for line in file.read_text().split("\n") if line]
    assert [entities(row) for row in records(file)] == names


def test_offsets_after_an_emoji(tmp_path):
    text = "😀😀 Ada founded Acme."
    spans = [{"id": 1, "start_offset": 5, "end_offset": 8}, {"id": 2, "start_offset": 17, "end_offset": 21}]
    row = {"text": text, "entities": spans, "relations": [{"from_id": 1, "to_id": 2, "type": "founded"}]}
    assert triples(records(write_jsonl(tmp_path / "doccano.jsonl", [row]))) == [("Ada", "Acme", "founded")]
    for shift in (0, 2):
        result = [
            {"id": words, "type": "labels", "value": {"start": at, "end": at + len(words), "text": words, "labels": []}}
            for words, at in (("Ada", 3 + shift), ("Acme", 15 + shift))
        ]
        result.append(
            {"type": "relation", "from_id": "Acme", "to_id": "Ada", "direction": "left", "labels": ["a", "b"]}
        )
        tasks = [{"data": {"body": text}, "annotations": given} for given in ([{"result": result}], [])]
        (tmp_path / "studio.json").write_text(json.dumps(tasks))
        assert triples(records(tmp_path / "studio.json")) == [("Ada", "Acme", "a"), ("Ada", "Acme", "b")]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_nested_discontinuous_and_distant_entities_are_read_and_counted(relex, tmp_path, newline):
    annotations = [
        "T1\tOrg 8 21\tBank of Spain",
        "T2\tLoc 16 21\tSpain",
        "T3\tLoc 37 42;53 60\tNorth America",
        "R1\tIn Arg2:T2 Arg1:T1",
        "R2\tSells Arg1:T1 Arg2:T3",
    ]
    text = "Title\n\n Bank of Spain grew. It is in North and South America."
    folder = brat(tmp_path, text.replace("\n", newline), newline.join(annotations))
    _, _, warnings = relex("convert", folder / "a.ann", tmp_path / "out.jsonl")
    rows = read_jsonl(tmp_path / "out.jsonl")
    assert triples(rows) == [("Bank of Spain", "North and South America", "Sells"), ("Bank of Spain", "Spain", "In")]
    assert [row["text"] for row in rows] == ["Bank of Spain grew."] * 2 + [text[8:]]
    assert "1 discontinuous" in warnings
    assert "1 relations across sentences" in warnings


@pytest.mark.parametrize(
    ("annotations", "message"),
    [
        ("T1\tP 0 3\tAda\nT2\tO 11 15\tAcme", "line 2 has 'Acme' but its offsets cover ' Acm'"),
        ("T1 P 0 3 Ada", "line 1 is not a brat annotation"),
        ("T1\tP 0 3\tAda\nR1\tf Arg1:T1 Arg2:T9", "not listed"),
        ("T1\tP 0 3\tAda", "no pair of entities"),
    ],
)
def test_annotations_that_do_not_fit_are_refused(tmp_path, annotations, message):
    with pytest.raises(InputError, match=message):
        records(brat(tmp_path, "Ada founded Acme.", annotations))
