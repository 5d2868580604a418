"""Shards, rejects and splits."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from helpers import read_jsonl, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from ray_relex.data.shards import Shards, write_shards
from ray_relex.data.splits import draw_folds
from ray_relex.storage import Location

BAD = {"text": "no entities"}


def good(count):
    return [{"text": f"<e1>a</e1> {number} <e2>b</e2>"} for number in range(count)]


@given(st.lists(st.integers(1, 5), min_size=1, max_size=30), st.integers(1, 12), st.integers(1, 20))
def test_shards_hold_each_row_once_and_never_part_a_sentence(tmp_path_factory, pairs, block_rows, read_rows):
    texts = [str(sentence) for sentence, count in enumerate(pairs) for _ in range(count)]
    table = pa.table({"text": texts, "row": range(len(texts))})
    folder = Location.of(tmp_path_factory.mktemp("shards"))
    tables = (table.slice(start, read_rows) for start in range(0, len(table), read_rows))
    shards = Shards(folder, "key", write_shards(tables, folder, block_rows))
    assert shards.column("row") == list(range(len(texts)))
    assert all(one["text"][-1] != other["text"][0] for one, other in pairwise(shards.tables()))
    assert max(shards.sizes) < block_rows + max(pairs)
    sample = shards.sample(7, seed=1)
    assert pa.concat_tables(shards.take(sample, ["row"]))["row"].to_pylist() == sample.tolist()


def test_a_few_bad_rows_of_a_large_corpus_are_set_aside_and_counted(tmp_path, relex):
    source = write_jsonl(tmp_path / "in.jsonl", [*good(1000), BAD, BAD])
    status, _, errors = relex("convert", source, tmp_path / "out.jsonl")
    rejects = read_jsonl(tmp_path / "out.jsonl.rejects.jsonl")
    assert (status, len(read_jsonl(tmp_path / "out.jsonl"))) == (0, 1000)
    assert "2 bad rows" in errors
    assert [(row["place"], row["row"]) for row in rejects] == [("line 1001", BAD), ("line 1002", BAD)]
    assert "head_start is missing" in rejects[0]["reason"]


def test_an_unclosed_quote_costs_only_its_own_row(tmp_path, relex):
    (tmp_path / "in.csv").write_text('text\n"open\n' + "".join(row["text"] + "\n" for row in good(1000)))
    assert relex("convert", tmp_path / "in.csv", tmp_path / "out.jsonl")[0] == 0
    assert len(read_jsonl(tmp_path / "out.jsonl")) == 1000


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([*good(500), BAD], "line 501: head_start is missing"),
        ([*good(1000), *[BAD] * 20], "20 of the 1,020 rows read are bad"),
        ([BAD] * 5000, "1,000 of the 1,000 rows read are bad"),
    ],
)
def test_a_small_file_or_too_many_bad_rows_stop_the_run(tmp_path, relex, rows, message):
    status, _, errors = relex("convert", write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out.jsonl")
    assert status == 2
    assert message in errors
    assert not ((tmp_path / "out.jsonl").exists())


@pytest.mark.parametrize(("out", "message"), [("in.jsonl", "the input"), ("out.xlsx", "end it in"), ("mine", "holds")])
def test_an_output_that_would_harm_other_files_is_refused(tmp_path, relex, out, message):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "part-0.parquet").touch()
    status, _, errors = relex("convert", write_jsonl(tmp_path / "in.jsonl", good(1)), tmp_path / out)
    assert status == 2
    assert message in errors
    assert read_jsonl(tmp_path / "in.jsonl") == good(1)


def test_split_follows_the_papers_protocol(tmp_path, relex, real_data):
    def split(seed, out):
        options = ["--top", 10, "--dev-rows", 976, "--test", real_data / "semeval" / "TEST_FILE_FULL.TXT"]
        relex("split", real_data / "semeval" / "TRAIN_FILE.TXT", *options, "--seed", seed, "--out", tmp_path / out)
        return {name: read_jsonl(tmp_path / out / f"{name}.jsonl") for name in ("labeled", "unlabeled", "dev", "test")}

    parts = split(1, "a")
    assert [len(rows) for rows in parts.values()] == [100, 4213, 976, 1829]
    assert set(Counter(row["relation"] for row in parts["labeled"]).values()) == {10}
    assert len({row["id"] for rows in parts.values() for row in rows}) == 100 + 4213 + 976 + 1829
    assert not any("relation" in row for row in parts["unlabeled"])
    assert split(1, "b") == parts
    assert split(2, "c")["labeled"] != parts["labeled"]
    assert split(2, "a") == parts, "an earlier split is not replaced unasked"


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 20)), min_size=2, max_size=40), st.integers(2, 5))
def test_folds_are_disjoint_and_leave_every_class_something_to_learn_from(rows, count):
    classes = np.array([label for label, _ in rows])
    folds = draw_folds(classes, [str(text) for _, text in rows], count, seed=1)
    held = [row for fold in folds for row in fold]
    assert len(held) == len(set(held))
    assert all(set(np.delete(classes, fold)) == set(classes) for fold in folds)


def test_folds_are_even_and_keep_a_sentences_pairs_together():
    classes, texts = np.repeat([0, 1], 8), [str(row // 2) for row in range(16)]
    folds = draw_folds(classes, texts, 4, seed=1)
    assert [np.bincount(classes[fold]).tolist() for fold in folds] == [[2, 2]] * 4
    assert [len({texts[row] for row in fold}) for fold in folds] == [2] * 4
