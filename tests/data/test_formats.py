import csv
import datetime
import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import entities, read_jsonl, records, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from ray_relex import InputError
from ray_relex.data.reading import read_table
from ray_relex.data.writing import write_tables
from ray_relex.storage import Location

ROW = {"text": "Zoë founded Acme.", "head_start": 0, "head_end": 3, "tail_start": 12, "tail_end": 16, "relation": "NA"}
HEADER = "text,head_start,head_end,tail_start,tail_end,relation"
CLEAN = f"{HEADER}\nZoë founded Acme.,0,3,12,16,NA\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", CLEAN),
        ("excel.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("old_mac.csv", CLEAN.replace("\n", "\r")),
        ("semicolons.csv", "sep=;\n" + CLEAN.replace(",", ";")),
        ("tabs.txt", CLEAN.replace(",", "\t")),
        ("titled.csv", "My seeds,,\n\n" + CLEAN + ",,,,,\n\n"),
        ("capitals.csv", CLEAN.replace(HEADER, "Text, Head Start,HEAD_END,tail-start,Tail End,Relation ")),
        ("floats.csv", CLEAN.replace("12,16,NA", "12.0, 16 , NA ")),
        ("spare_column.csv", CLEAN.replace("\n", ",\n")),
        ("tags.csv", "text,relation\n<e1>Zoë</e1> founded <E2>Acme</E2>.,NA\n"),
        ("lines.jsonl", "\n" + json.dumps(ROW) + "\r\n\n"),
        ("lines.json", json.dumps(ROW)),
        ("list.json", json.dumps([ROW], indent=2)),
        ("list.jsonl", json.dumps([ROW])),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert records(tmp_path / name) == records(write_jsonl(tmp_path / "reference.jsonl", [ROW]))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (ROW | {"tail_end": 99}, "12 to 99 are out of range for a text of 17"),
        (ROW | {"head_start": -1}, "out of range"),
        (ROW | {"head_start": 0.5}, "must be a whole number"),
        (ROW | {"head_start": True}, "must be a whole number"),
        (ROW | {"head_start": 3, "head_end": 4}, "only blank space"),
        (ROW | {"tail_start": 0, "tail_end": 3}, "the same words"),
        (ROW | {"tail": "founded"}, "'founded' but its offsets cover 'Acme'"),
        (ROW | {"tail_end": None}, "tail_end is missing"),
        (ROW | {"text": "x" * 100_001}, "the limit is 100,000"),
        (ROW | {"relation": ["a", "b"]}, "a single value"),
        (ROW | {"relation_set": "a|b"}, "write it as a list"),
        (ROW | {"Text": "other"}, "mean the same"),
        ({"sentence": "Zoë founded Acme."}, "text is missing"),
        ({"text": "<e1>Zoë</e1> founded <e2>Acme."}, "each of <e1> </e1> <e2> </e2> once"),
        ({"text": "Ann met Bo and Ann left.", "head": "Ann", "tail": "Bo"}, "occurs 2 times"),
        ({"text": "A party in Rome.", "head": "art", "tail": "Rome"}, "not in the text as whole words"),
        ({"token": ["a", "b"], "subj_start": 0, "subj_end": 0, "obj_start": 1, "obj_end": 2}, "out of range"),
        ({"token": ["a", "b"], "subj_start": 0}, "TACRED row"),
        ([1, 2], "expected a JSON object"),
    ],
)
def test_a_bad_row_is_named_with_its_file_line_and_cause(tmp_path, row, message):
    with pytest.raises(InputError, match=f"rows.jsonl, line 2: .*{message}"):
        records(write_jsonl(tmp_path / "rows.jsonl", [ROW, row]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", HEADER.encode(), "is empty"),
        ("a.json", b"[]", "is empty"),
        ("a.csv", b"words,relation\nx,y\n", "the column text is missing"),
        ("a.csv", b"text,Text\nx,y\n", "twice"),
        ("a.csv", CLEAN.encode("cp1252"), "line 2: .*save the file as UTF-8"),
        ("a.csv", CLEAN.encode("utf-16"), "line 1 is not UTF-8"),
        ("a.csv", CLEAN.replace("founded", "then, founded").encode(), "line 2: 7 cells under 6 columns"),
        ("a.csv", CLEAN.replace("Zoë", '"Zoë').encode(), "line 2: a quoted cell is unclosed"),
        ("a.jsonl", b'{"text": "a", "text": "b"}', "line 1: the key 'text' is there twice"),
        ("a.jsonl", json.dumps(ROW).encode() + b'\n{"text": ', "line 2: not valid JSON"),
        ("a.json", b'[\n{"text": }]', "line 2 is not valid JSON"),
        ("a.parquet", b"not parquet", "not a readable Parquet file"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        records(tmp_path / name)


def test_entity_words_are_found_as_whole_words_where_the_script_has_them(tmp_path):
    rows = [
        {"text": "Annual reports name Ann at C++ Ltd.", "head": "Ann", "tail": "c++ ltd"},
        {"text": "李明出生在北京市", "head": "李明", "tail": "北京"},
        {"text": "Ann met Bo and Ann left.", "head": "Ann", "head_start": 15, "tail": "Bo"},
    ]
    found = records(write_jsonl(tmp_path / "rows.jsonl", rows))
    assert [(row["head_start"], row["tail_start"]) for row in found] == [(20, 27), (0, 5), (15, 8)]


def test_a_quotation_mark_in_unquoted_tsv_is_text(tmp_path):
    (tmp_path / "a.tsv").write_text('text\thead\ttail\n"Hi, said Ann to Bo\tAnn\tBo\n"Go," Cy told Di\tCy\tDi\n')
    assert [row["text"] for row in records(tmp_path / "a.tsv")] == ['"Hi, said Ann to Bo', '"Go," Cy told Di']


def test_folders_uris_and_compressed_files_are_read(tmp_path, caplog):
    (tmp_path / "more").mkdir()
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(json.dumps(ROW | {"id": 1}).encode()))
    (tmp_path / "more" / "b.csv").write_text("id,text\n2,<e1>a</e1> b <e2>c</e2>\n")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "notes.md").touch()
    assert [row["id"] for row in records(tmp_path.as_uri())] == ["1", "2"]


def test_words_are_found_whatever_their_spaces_and_accents(tmp_path):
    row = {"text": "Zoe\u0308\u00a0 Li founded Acme.", "head": "Zoë Li", "tail": "ACME"}
    assert entities(records(write_jsonl(tmp_path / "a.jsonl", [row]))[0]) == ("Zoe\u0308\u00a0 Li", "Acme")


def test_derived_ids_are_unique_and_do_not_depend_on_order(tmp_path):
    other = ROW | {"tail_end": 15}
    first = [row["id"] for row in records(write_jsonl(tmp_path / "a.jsonl", [ROW, other, ROW]))]
    second = [row["id"] for row in records(write_jsonl(tmp_path / "b.jsonl", [other, ROW, ROW]))]
    assert len(set(first)) == 3
    assert second == [first[1], first[0], first[2]]


def test_own_columns_pass_through_whatever_their_types(tmp_path, relex):
    own = [{"n": 1, "meta": {"a": [1]}, "big": 2**70}] * 4096 + [{"n": "two", "meta": {"b": None}, "late": True}]
    write_jsonl(tmp_path / "in.jsonl", [ROW | columns for columns in own])
    assert relex("convert", tmp_path / "in.jsonl", tmp_path / "out.jsonl")[0] == 0
    written = read_jsonl(tmp_path / "out.jsonl")
    assert [{name: row[name] for name in columns} for row, columns in zip(written, own, strict=True)] == own


def test_parquet_columns_keep_their_types(tmp_path, relex):
    table = pa.Table.from_pylist([ROW]).append_column("day", pa.array([datetime.date(2020, 1, 2)]))
    table = table.append_column("small", pa.array([3], pa.int8()))
    pq.write_table(table, tmp_path / "in.parquet")
    assert relex("convert", tmp_path / "in.parquet", tmp_path / "out")[0] == 0
    assert pq.read_table(tmp_path / "out").select(["day", "small"]) == table.select(["day", "small"])


def test_text_is_not_a_formula_in_a_spreadsheet(tmp_path, relex):
    write_jsonl(tmp_path / "in.jsonl", [{"text": "=<e1>SUM</e1>(<e2>A1</e2>)", "note": "@x", "change": "-3"}])
    relex("convert", tmp_path / "in.jsonl", tmp_path / "out.csv")
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (row["text"], row["note"], row["change"]) == ("'=SUM(A1)", "'@x", "-3")


TEXT = st.text(st.sampled_from("ab '\"=+-@,;\t\r\n\\é😀\u2028<>"), max_size=8)


@pytest.mark.parametrize("ending", ["jsonl", "csv", "tsv", "parquet", "csv.gz"])
@given(st.lists(st.tuples(TEXT, TEXT, TEXT), min_size=1, max_size=4))
def test_every_format_gives_back_what_was_written(tmp_path_factory, ending, pieces):
    folder = tmp_path_factory.mktemp("round")
    rows = [
        {"text": f"{a}.<e1>x</e1>.{b}.<e2>y</e2>", "note": note, "relation_set": ["p", "q"]} for a, b, note in pieces
    ]
    source = write_jsonl(folder / "in.jsonl", rows)
    write_tables([read_table(Location.of(source))], Location.of(folder / f"out.{ending}"))
    assert records(folder / f"out.{ending}") == records(source)
    assert {entities(row) for row in records(source)} == {("x", "y")}


def test_semeval(real_data):
    rows = records(real_data / "semeval" / "TRAIN_FILE.TXT")
    assert (len(rows), len({row["relation"] for row in rows})) == (8000, 19)
    assert (*entities(rows[1]), rows[1]["relation"], rows[1]["id"]) == ("child", "cradle", "Other", "2")
    unlabelled = records(real_data / "semeval" / "TEST_FILE.txt")
    assert len(unlabelled) == 2717
    assert "relation" not in unlabelled[0]


def test_tacred(real_data):
    row = records(real_data / "formats" / "tacred" / "dev.json")[0]
    assert (*entities(row), row["head_type"], row["tail_type"]) == ("Edwards", "actress", "PERSON", "TITLE")


def test_opennre(real_data):
    file = real_data / "formats" / "opennre" / "train_0.01.txt"
    written = [tuple(" ".join(row["token"][slice(*row[e]["pos"])]) for e in "ht") for row in read_jsonl(file)]
    assert [entities(row) for row in records(file)] == written


def test_fewrel(real_data):
    file = real_data / "fewrel" / "val_wiki.json"
    written = [
        (relation, row["h"][0], row["t"][0]) for relation, rows in json.loads(file.read_text()).items() for row in rows
    ]
    read = [(row["relation"], *(words.lower() for words in entities(row))) for row in records(file)]
    # The names keep the spacing that the words had before they were cut into tokens.
    assert ["".join("".join(row).split()) for row in read] == ["".join("".join(row).split()) for row in written]
