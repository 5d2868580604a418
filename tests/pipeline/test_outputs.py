"""No command loses a file or a column of the user's."""

import pytest
from helpers import read_jsonl, records, write_jsonl

from ray_relex import Extractor
from ray_relex.data import writing

ROW = {"text": "<e1>Ada</e1> founded <e2>Acme</e2>.", "relation": "founded"}


@pytest.fixture
def source(tmp_path):
    return write_jsonl(tmp_path / "in.jsonl", [ROW])


@pytest.fixture
def documents(tmp_path):
    (tmp_path / "a.txt").write_text("Ada Tirrell was born in Eastmere.")
    (tmp_path / "names.csv").write_text("name\nAda Tirrell\nEastmere\n")
    return ["--input", tmp_path / "a.txt", "--dictionary", tmp_path / "names.csv"]


def test_a_file_is_replaced_only_when_asked_and_never_if_read_only(relex, source, tmp_path):
    out = tmp_path / "out.csv"
    out.write_text("mine")
    status, _, errors = relex("convert", source, out)
    assert status == 2
    assert "--overwrite" in errors
    out.chmod(0o444)
    assert "read-only" in relex("convert", source, out, "--overwrite")[2]
    assert out.read_text() == "mine"
    out.chmod(0o644)
    assert relex("convert", source, out, "--overwrite")[0] == 0
    assert records(out)[0]["relation"] == "founded"
    assert sorted(file.name for file in tmp_path.iterdir()) == ["in.jsonl", "out.csv"]


@pytest.mark.parametrize("mine", ["facts.csv", "facts.mentions.csv"])
def test_a_file_beside_the_output_is_the_users_too(relex, trained, documents, tmp_path, mine):
    (tmp_path / mine).write_text("mine")
    errors = relex("extract", "--model", trained / "model", *documents, "--out", tmp_path / "facts.csv")[2]
    assert f"{mine} exists already" in errors
    assert [file.read_text() for file in tmp_path.glob("*facts*")] == ["mine"]


def test_a_command_that_broke_between_its_two_outputs_needs_no_flag(relex, trained, documents, tmp_path, monkeypatch):
    def only_mentions(draft, out, trash):
        if "mentions" not in out.name:
            raise OSError("broken")
        put(draft, out, trash)

    command, put = (
        ["extract", "--model", trained / "model", *documents, "--out", tmp_path / "f.csv"],
        writing.put_in_place,
    )
    with monkeypatch.context() as patch:
        patch.setattr(writing, "put_in_place", only_mentions)
        assert relex(*command)[0] == 1
    assert (tmp_path / "f.mentions.csv").exists()
    assert relex(*command)[0] == 0
    assert "born_in" in (tmp_path / "f.csv").read_text()


def test_no_stale_sibling_is_left(relex, files, tmp_path):
    (tmp_path / "facts.csv").write_text("head,relation,tail\nAda,founded,Acme\n")
    rows = write_jsonl(tmp_path / "rows.jsonl", [ROW, *read_jsonl(files["unlabeled"])])
    distant = ["distant", "--input", rows, "--facts", tmp_path / "facts.csv", "--out", tmp_path / "d.csv"]
    split = ["split", files["test"], "--out", tmp_path / "split"]
    for command, option, sibling in (
        (distant, ["--test-share", 0.5], "d.test.csv"),
        (split, ["--dev-rows", 9], "split/dev.jsonl"),
    ):
        assert relex(*command, *option)[0] == 0
        assert relex(*command)[0] == 2
        assert (tmp_path / sibling).exists()
        assert relex(*command, "--overwrite")[0] == 0
        assert not (tmp_path / sibling).exists()


def test_a_folder_appears_whole_or_not_at_all(relex, files, source, tmp_path, monkeypatch):
    def first_only(piece, kind, folder, number):
        if number:
            raise OSError("broken")
        return write(piece, kind, folder, number)

    write, out = writing.write_piece, tmp_path / "out"
    with monkeypatch.context() as patch:
        patch.setattr(writing, "write_piece", first_only)
        assert relex("convert", files["unlabeled"], out)[0] == 1
    assert not out.exists()
    assert relex("convert", files["unlabeled"], out)[0] == 0
    assert len(records(out)) == 400
    assert relex("convert", source, out, "--overwrite")[0] == 0
    assert len(records(out)) == 1


def test_the_users_own_group_and_confidence_are_kept(relex, trained, tmp_path):
    row = ROW | {"group": "team a", "confidence": "high"}
    source, model = write_jsonl(tmp_path / "in.jsonl", [row]), trained / "model"
    relex("predict", "--model", model, "--input", source, "--out", tmp_path / "once.jsonl")
    relex("predict", "--model", model, "--input", tmp_path / "once.jsonl", "--out", tmp_path / "twice.jsonl")
    (once,), extractor = read_jsonl(tmp_path / "once.jsonl"), Extractor.load(model)
    for found in (once, *read_jsonl(tmp_path / "twice.jsonl"), *extractor.predict([row]), *extractor.predict([once])):
        assert (found["input_group"], found["input_confidence"]) == ("team a", "high")
        assert 0 < found["confidence"] <= 1
        assert found.keys() == once.keys()


def test_several_inputs_are_all_read_and_other_repeats_are_refused(relex, trained, files, source, tmp_path):
    command = ["predict", "--model", trained / "model", "--input", source, "--out", tmp_path / "out.jsonl"]
    assert "given twice" in relex(*command, "--input", source)[2]
    assert "--out is given 2 times" in relex(*command, "--out", tmp_path / "other.jsonl")[2]
    assert "twice" in relex(*command, "--set", "seed=1", "--set", "seed=2")[2]
    assert relex(*command, "--input", files["test"])[0] == 0
    assert len(read_jsonl(tmp_path / "out.jsonl")) == 1 + 100


def test_documents_of_two_folders_keep_different_names(relex, documents, tmp_path):
    for name in "bc":
        (tmp_path / name).mkdir()
        (tmp_path / "a.txt").copy_into(tmp_path / name)
    inputs = ["--input", tmp_path / "b", "--input", tmp_path / "c"]
    relex("pairs", *inputs, *documents[2:], "--out", tmp_path / "pairs.jsonl")
    assert {row["doc_id"] for row in records(tmp_path / "pairs.jsonl")} == {"b/a.txt", "c/a.txt"}


def test_the_encoding_reaches_documents_dictionaries_facts_and_records(relex, tmp_path):
    written = {
        "a.txt": "Zoë left Nîmes.",
        "names.csv": "name\nZoë\nNîmes\n",
        "facts.csv": "head,relation,tail\nZoë,left,Nîmes\n",
        "rows.csv": "text,relation\n<e1>Zoë</e1> left <e2>Nîmes</e2>.,left\n",
    }
    for name, text in written.items():
        (tmp_path / name).write_text(text, encoding="cp1252")
    text, names, facts, rows = (tmp_path / name for name in written)
    for *command, out in (
        ("pairs", "--input", text, "--dictionary", names, "--labeled", rows, "--out", "pairs.jsonl"),
        ("distant", "--input", rows, "--facts", facts, "--dictionary", names, "--out", "distant.jsonl"),
        ("convert", rows, "converted.jsonl"),
    ):
        assert "encoding" in relex(*command, tmp_path / out)[2]
        assert relex(*command, tmp_path / out, "--set", "encoding=cp1252")[0] == 0
        assert records(tmp_path / out)[0]["text"] == "Zoë left Nîmes."
