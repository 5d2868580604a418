"""A large corpus is read once, and labelled only as far as the student needs."""

import os

import numpy as np
import pyarrow.parquet as pq
import pytest
from helpers import read_json, read_jsonl, records, stages, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from ray_relex.config.settings import Corpus
from ray_relex.data import blocks
from ray_relex.data.block_work import BlockWork
from ray_relex.data.schema import to_records
from ray_relex.model.tokens import PairTokenizer
from ray_relex.pipeline import documents, quota, sources
from ray_relex.pipeline.ingest import ingest
from ray_relex.pipeline.quota import Quota
from ray_relex.pipeline.sources import Source
from ray_relex.pipeline.stages import Stages
from ray_relex.storage import Location


def test_broken_reading_resumes_and_a_finished_one_opens_no_file(files, tmp_path, monkeypatch):
    def breaking(work, number, block, tell=None):
        read.append(number)
        if len(read) == 5:
            raise OSError("broken")
        return original(work, number, block, tell)

    def rows():
        return ingest(Stages(Location.of(tmp_path / "stages")), "", Source.of(file), [], None, Corpus())

    file = write_jsonl(tmp_path / "rows.jsonl", read_jsonl(files["unlabeled"]) * 2)
    expected, original, read = records(file), BlockWork.read, []
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 8000)
    monkeypatch.setattr(sources, "_HASHED_BYTES", 0)
    monkeypatch.setattr(BlockWork, "read", breaking)
    with pytest.raises(OSError, match="broken"):
        rows()
    assert [row for table in rows().tables() for row in to_records(table)] == expected
    assert read == [*range(5), *range(4, read[-1] + 1)]
    before = file.stat()
    file.write_bytes(b"?" * before.st_size)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert len(rows()) == 800, "a large file is known by its size and time"


def test_an_entity_too_long_for_the_encoder_is_found_among_screened_rows(relex, trained, files, tmp_path, monkeypatch):
    monkeypatch.setattr("ray_relex.data.batches.SMALL_FILE_BYTES", 0)
    fits, checked = PairTokenizer._fits, []
    monkeypatch.setattr(PairTokenizer, "_fits", lambda *given: checked.append(1) or fits(*given))
    rows = [*read_jsonl(files["unlabeled"]), {"text": f"<e1>{'é ' * 600}x</e1> met <e2>Bo</e2>"}]
    options = ["--input", write_jsonl(tmp_path / "rows.jsonl", rows), "--out", tmp_path / "out.csv"]
    assert "line 401" in relex("predict", "--model", trained / "model", *options)[2]
    assert len(checked) == 1


@pytest.mark.parametrize("label_all", [False, True])
def test_labelling_stops_when_the_student_has_enough(train, files, tmp_path, monkeypatch, label_all):
    monkeypatch.setattr(quota, "LARGE_CORPUS", 1000)
    corpus = write_jsonl(tmp_path / "corpus.jsonl", read_jsonl(files["unlabeled"]) * 10)
    settings = ["corpus.sample=100", "corpus.block_rows=20", "corpus.max_student_rows=200"]
    options = [part for one in (*settings, f"corpus.label_all={label_all}") for part in ("--set", one)]
    assert train(tmp_path / "run", *options, unlabeled=corpus, dev=files["dev"])[0] == 0
    labelled = pq.read_table(read_json(tmp_path / "run" / "metrics.json")["rounds"][0]["corpus"])
    (student,) = stages(tmp_path / "run", "student").values()
    assert len(labelled) == 4000 if label_all else 400 <= len(labelled) < 1000
    assert student["metrics"]["pool"]["rows"] == 200


def test_labelling_goes_on_while_a_relation_is_short():
    common, rare = {"classes": [1000, 0, 1000]}, {"classes": [0, 250, 0]}
    enough = Quota(1000, (0, 1), seed=1).counter()
    assert not any(enough(common) for _ in range(100))
    assert enough(rare)


@given(st.lists(st.integers(0, 3), min_size=80, max_size=400), st.integers(0, 99))
def test_a_rare_relation_gets_its_share_of_the_students_rows_or_all_that_there_is(classes, seed):
    classes, random, wanted = np.array(classes), np.random.default_rng(seed), Quota(72, (1, 2, 3), seed)
    chosen = wanted.fill(classes, np.sort(random.choice(len(classes), 72, replace=False)), random)
    assert len(set(chosen)) == 72
    for relation in wanted.relations:
        assert (classes[chosen] == relation).sum() >= min(6, (classes == relation).sum())


def test_facts_that_are_merged_in_ranges_are_those_merged_at_once(relex, trained, files, tmp_path, monkeypatch):
    rows = records(files["unlabeled"])
    names = {row["text"][row[f"{e}_start"] : row[f"{e}_end"]] for row in rows for e in ("head", "tail")}
    command = ["extract", "--model", trained / "model", "--set", "corpus.block_rows=64"]
    command += ["--input", write_jsonl(tmp_path / "texts.jsonl", [{"text": row["text"]} for row in rows * 2])]
    command += ["--dictionary", write_jsonl(tmp_path / "names.jsonl", [{"name": name} for name in sorted(names)])]
    relex(*command, "--out", tmp_path / "once.jsonl")
    monkeypatch.setattr(documents, "MENTIONS_A_MERGE", 50)
    relex(*command, "--out", tmp_path / "ranges")
    once = read_jsonl(tmp_path / "once.jsonl")
    assert len(list((tmp_path / "ranges").iterdir())) > 5
    assert min(fact["mentions"] for fact in once) >= 2
    assert pq.read_table(tmp_path / "ranges").to_pylist() == once
