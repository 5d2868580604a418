"""Files as spreadsheets, Windows and other tools leave them."""

import csv
import json
import re

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import entities, records, write_jsonl

from ray_relex import InputError
from ray_relex.data.labels import Labels
from ray_relex.data.reading import read_table
from ray_relex.storage import Location

ROW = {"text": "Zoë runs Café Ek.", "head_start": 0, "head_end": 3, "tail_start": 9, "tail_end": 16}
TAGGED = "<e1>Zoë</e1> runs <e2>Café Ek</e2>."


def texts(file, encoding):
    return read_table(Location.of(file), encoding=encoding)["text"].to_pylist()


def test_each_sheet_of_a_workbook_that_has_the_header_is_read(tmp_path, relex):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    for name in ("one", "two"):
        sheet = book.create_sheet(name)
        for cells in (["Seeds"], [], ["ID", *ROW, "Relation"], [7, *ROW.values(), "#N/A"]):
            sheet.append(cells)
    book.save(tmp_path / "a.xlsx")
    assert records(tmp_path / "a.xlsx") == [{"id": "7", **ROW, "relation": "#N/A"}] * 2
    assert "1 sheets are hidden or have no column text" in relex("convert", tmp_path / "a.xlsx", tmp_path / "b.csv")[2]
    sheet.append([8, "no entities"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=r"a\.xlsx, sheet 'two', row 5: head_start is missing"):
        records(tmp_path / "a.xlsx")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_with_the_setting_which_the_error_names(tmp_path, encoding):
    (tmp_path / "a.csv").write_text(f"text\trelation\r\n{TAGGED}\truns\r\n", encoding=encoding)
    assert texts(tmp_path / "a.csv", encoding) == [ROW["text"]]
    with pytest.raises(InputError, match=f"--set encoding={encoding}"):
        records(tmp_path / "a.csv")


def test_json_and_files_with_a_mark_stay_utf8_whatever_the_setting(tmp_path):
    (tmp_path / "a.csv").write_text(f"text\n{TAGGED}\n", encoding="utf-8-sig")
    (tmp_path / "b.jsonl").write_text(json.dumps(ROW, ensure_ascii=False), encoding="utf-8")
    assert texts(tmp_path, "cp1252") == [ROW["text"]] * 2
    with pytest.raises(InputError, match="the setting encoding is 'ansi-ish'"):
        texts(tmp_path, "ansi-ish")


def test_a_space_after_each_comma_is_not_part_of_the_cell(tmp_path):
    (tmp_path / "a.csv").write_text(f"id, {', '.join(ROW)}\n1, {', '.join(map(str, ROW.values()))}\n")
    assert records(tmp_path / "a.csv") == [{"id": "1", **ROW}]
    (tmp_path / "b.csv").write_text(f'id,text,relation\n1, "{TAGGED}", "runs, owns"\n')
    assert records(tmp_path / "b.csv") == [{"id": "1", **ROW, "relation": "runs, owns"}]


def test_names_with_an_underscore_are_read_and_bookkeeping_is_counted(tmp_path, relex):
    for name in ("_new.jsonl", "_batch/a.jsonl", "_temporary/0/a.jsonl", ".hidden.jsonl", "_SUCCESS"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        write_jsonl(tmp_path / "in" / name, [ROW | {"id": name}])
    assert [row["id"] for row in records(tmp_path / "in")] == ["_batch/a.jsonl", "_new.jsonl"]
    assert "ending: 3 in" in relex("convert", tmp_path / "in", tmp_path / "out.jsonl")[2]


def test_a_link_to_a_file_without_an_ending_is_read(tmp_path):
    pq.write_table(pa.Table.from_pylist([ROW]), tmp_path / "0a1b2c")
    (tmp_path / "a.parquet").symlink_to(tmp_path / "0a1b2c")
    assert entities(records(tmp_path / "a.parquet")[0]) == ("Zoë", "Café Ek")


def test_n_a_is_no_relation_but_a_stored_models_classes_stay():
    spellings = ("no_relation", "NA", "Other", "none")
    labels = Labels.of_seeds(["runs", "no_relation", "N/A", "#N/A", "n.a."], spellings)
    assert (labels.names, labels.number("N/A")) == (("no_relation", "runs"), 0)
    assert Labels(("N/A", "no_relation", "runs"), spellings).negative == 1


SAMPLES = ["chinese_csv/test.csv", "doccano/example.jsonl", "label_studio/train.json", "opennre/train_0.01.txt"]
SAMPLES += ["spert/gold_release.json", "tacred/dev.json"]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_that_windows_saved_again_gives_the_same_rows(real_data, tmp_path, name):
    sample = real_data / "formats" / name
    (tmp_path / sample.name).write_text(sample.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert records(tmp_path / sample.name) == records(sample)


@pytest.mark.parametrize("name", [*SAMPLES, "brat"])
def test_a_sample_that_went_through_a_spreadsheet_gives_the_same_rows(real_data, relex, tmp_path, name):
    def pairs(file, encoding="utf-8"):
        return read_table(Location.of(file), encoding=encoding).select([*ROW, "id", "relation"]).to_pylist()

    sample, book = real_data / "formats" / name, openpyxl.Workbook()
    relex("convert", sample, tmp_path / "ours.csv")
    with (tmp_path / "ours.csv").open(newline="", encoding="utf-8-sig") as stream:
        rows = list(csv.reader(stream))[:301]
    for cells in rows:
        book.active.append([int(cell) if re.fullmatch(r"[1-9]\d{0,8}", cell, re.ASCII) else cell for cell in cells])
    book.save(tmp_path / "saved.xlsx")
    expected = pairs(sample)[:300]
    assert pairs(tmp_path / "saved.xlsx") == expected
    for file, delimiter, encoding in (("saved.csv", ";", "utf-8-sig"), ("saved.txt", "\t", "utf-16")):
        with (tmp_path / file).open("w", newline="", encoding=encoding) as stream:
            csv.writer(stream, delimiter=delimiter).writerows(rows)
        assert pairs(tmp_path / file, encoding) == expected
