"""Reading in blocks, with the screen, gives what the row validator gives when it reads each row in order."""

import csv
import gzip
import hashlib
import io
import json
import random
from collections import Counter
from contextlib import nullcontext

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import read_jsonl, write_jsonl

from ray_relex import InputError
from ray_relex.data import batches, block_work, blocks, reading, sharding
from ray_relex.data.block_work import BlockWork
from ray_relex.data.findings import Findings
from ray_relex.data.labels import Labels, OneSpelling
from ray_relex.data.rejects import Rejects
from ray_relex.data.schema import OFFSETS, PAIR, to_records
from ray_relex.data.shards import Shards, write_shards
from ray_relex.storage import Location

WORDS = ["Ada", "Acme", "runs", "Zoë", "北京", "🦉", "a<b", "x-ray", "O'Neil", "7", "of", "the"]
ODD_TEXT = ['"', '""', ",", "\t", "\n", "\r\n", "\r", "\\", "'=", "\u00a0", "\ufeff", "\0", "<e1>", "</E2>", "<e", ' "']
ODD_VALUES = [None, "", " ", " 3 ", "x ", "\u2003y", "-1", "999", "Ada", "'-", '["a"]', "2020-01-01"]
ODD_JSON = [1.5, 2.0, -0.0, 1e-7, True, 3, -2, 10**17, "\ud800", ["a"], {"k": 1}]
ODD_LINES = [b"", b" ", b'"open', b"{", b'{"text": "a"} {"text": "b"}', b"\xff", b'{"text": "a", "text": "b"}', b",,,"]


def drawn_row(draw, tagged, extras, odd_values):
    words = draw.choices(WORDS, k=draw.randint(2, 5))
    if draw.random() < 0.15:
        words.insert(draw.randint(0, len(words)), draw.choice(ODD_TEXT))
    head, tail = draw.sample(range(len(words)), 2)
    row = {"text": " ".join(words)}
    for entity, tag, at in (("head", "e1", head), ("tail", "e2", tail)):
        start = sum(len(word) + 1 for word in words[:at])
        row |= {f"{entity}_start": start, f"{entity}_end": start + len(words[at]) - (draw.random() < 0.005)}
        row |= dict.fromkeys({entity, f"{entity}_name"} & set(extras), words[at])
        row[tag] = f"<{tag}>{words[at]}</{tag}>"
    words[head], words[tail] = row.pop("e1"), row.pop("e2")
    if tagged:
        row = {name: value for name, value in row.items() if name not in OFFSETS} | {"text": " ".join(words)}
    usual = {"Relation": "runs", "id": draw.choice(["", "k"]), "mine": "note", "relation_set": "", "head_type": "P"}
    row |= {name: usual[name] for name in extras if name in usual}
    if draw.random() < 0.15:
        name = draw.choice(list(row))
        row[name] = draw.choice(odd_values(name))
    return row


def drawn_file(draw, file):
    extras = draw.sample(
        ["Relation", "id", "mine", "relation_set", "head_type", "head", "tail_name"], draw.randint(0, 4)
    )
    kind, tagged = file.name.split(".")[1], draw.random() < 0.5

    def odd_values(name):
        if kind == "parquet" and name in OFFSETS:
            return [None, -1, 999]
        return ODD_VALUES + ODD_JSON * (kind == "jsonl" and name not in ("mine", "head", "tail_name"))

    rows = [drawn_row(draw, tagged, extras, odd_values) for _ in range(300)]
    if kind == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), file, row_group_size=17)
        return
    if kind == "jsonl":
        lines = [json.dumps(row, ensure_ascii=draw.random() < 0.5).encode(errors="backslashreplace") for row in rows]
    else:
        lines = []
        for cells in [list(rows[0]), *(row.values() for row in rows)]:
            csv.writer(text := io.StringIO(), delimiter="," if kind == "csv" else "\t").writerow(cells)
            lines.append(text.getvalue().removesuffix("\r\n").encode())
    for _ in range(6):
        lines.insert(draw.randint(2, len(lines)), draw.choice([*ODD_LINES, lines[0]]))
    end = draw.choice([b"\n", b"\r\n", b"\r"])
    content = draw.choice([b"", b"\xef\xbb\xbf", end]) + end.join(lines) + draw.choice([b"", end])
    file.write_bytes(gzip.compress(content) if file.suffix == ".gz" else content)


class Runs(list):
    """Does the work here, last item first, and notes each step."""

    def __call__(self, step, key, work, sizes):
        self.append((step, len(sizes)))
        return [json.loads(json.dumps(work(item))) for item in reversed(range(len(sizes)))][::-1]


def sharded(files, folder, checks=(), rejects=None, runs=None):
    work = BlockWork(Location.of(folder), checks, 16, rejects and rejects.max_share)
    manifest = sharding.shard_input(files, work, rejects, Runs() if runs is None else runs, lambda rows: None)
    return Shards(work.folder, "", manifest)


@pytest.fixture
def small_blocks(monkeypatch):
    def shrink(block=1500, batch=700):
        for module, name, value in (
            (blocks, "BLOCK_BYTES", block),
            (batches, "BATCH_BYTES", batch),
            (batches, "SMALL_FILE_BYTES", 0),
            (block_work, "GROUP_SHARDS", 2),
            (sharding, "IDS_AT_ONCE", 100),
        ):
            monkeypatch.setattr(module, name, value)

    return shrink


@pytest.mark.parametrize("seeds", [range(6), pytest.param(range(6, 40), marks=pytest.mark.slow)])
@pytest.mark.parametrize("ending", ["jsonl", "csv", "tsv", "parquet", "csv.gz"])
def test_blocks_and_the_screen_agree_with_the_row_validator(tmp_path, monkeypatch, small_blocks, ending, seeds):
    monkeypatch.setattr("ray_relex.data.rejects.LARGE_CORPUS", 250)
    seen, validated = [], Counter()
    monkeypatch.setattr(Findings, "warn", lambda findings: seen.append((findings.counts, findings.first)))
    validate, rejects_file = reading.validate, tmp_path / "rejects.jsonl"

    def outcome(name, read, set_aside):
        monkeypatch.setattr(reading, "validate", lambda row: validated.update([name]) or validate(row))
        rejects_file.unlink(missing_ok=True)
        try:
            with Rejects(Location.of(rejects_file), 0.6) if set_aside else nullcontext() as rejects:
                rows = [row for table in read(rejects) for row in to_records(table)]
        except InputError as error:
            return str(error)
        rows = [{name: value for name, value in row.items() if value is not None} for row in rows]
        return rows, rejects_file.exists() and rejects_file.read_text(), seen.pop()

    for seed in seeds:
        draw, files = random.Random(seed), [Location.of(tmp_path / f"{seed}{name}.{ending}") for name in "ab"]
        for file in files:
            drawn_file(draw, tmp_path / file.name)
        checks = [Labels(("runs", "none"), ()).check_given] * (seed % 2)
        for set_aside in (True, False):
            monkeypatch.setattr(batches, "SMALL_FILE_BYTES", 10**9)
            expected = outcome("rows", lambda r, f=files, c=checks: reading.read_tables(f, c, r), set_aside)
            small_blocks(draw.choice([400, 3000]), draw.choice([150, 5000]))
            folder = tmp_path / f"{seed}-{set_aside}"
            found = outcome("blocks", lambda r, a=(files, folder, checks): sharded(*a, r).tables(), set_aside)
            assert found == expected, seed
            validated["read"] += not isinstance(found, str)
    assert validated["read"] > len(seeds) / 2
    assert validated["blocks"] < 0.6 * validated["rows"], "the screen takes the clean rows"


def test_derived_ids_are_those_of_release_0_2_0_across_blocks(tmp_path, small_blocks):
    small_blocks()
    source = write_jsonl(tmp_path / "a.jsonl", [{"text": f"<e1>é</e1> {n % 70} <e2>b</e2>"} for n in range(300)])
    rows = list(sharded([Location.of(source)], tmp_path / "out").records(["id", *PAIR]))
    for number, row in enumerate(rows):
        pair = hashlib.blake2b("\0".join(str(row[name]) for name in PAIR).encode(), digest_size=8).hexdigest()
        assert row["id"] == (pair if number < 70 else f"{pair}-{1 + number // 70}")
    assert len(rows) == 300


def test_a_block_that_begins_inside_a_quoted_cell_is_read_again(tmp_path, small_blocks):
    small_blocks()
    inner = "<e1>not</e1> a <e2>row</e2>,x\n" * 9
    (tmp_path / "a.csv").write_text("text,id\n" + "".join(f'<e1>a</e1> <e2>b</e2>,"{inner}{n}"\n' for n in range(50)))
    shards = sharded([Location.of(tmp_path / "a.csv")], tmp_path / "out", runs=(runs := Runs()))
    assert shards.column("id") == [f"{inner}{n}" for n in range(50)]
    assert [step for step, _ in runs] == ["blocks"] * 3


def test_a_wholly_wrong_input_is_refused_after_its_first_block(tmp_path, small_blocks):
    small_blocks(30_000)
    source, runs = Location.of(write_jsonl(tmp_path / "a.jsonl", [{"text": "nothing"}] * 9000)), Runs()
    with pytest.raises(InputError, match="1,000 of the 1,000 rows"), Rejects(source.parent / "bad.jsonl", 0.01) as bad:
        sharded([source], tmp_path / "out", rejects=bad, runs=runs)
    assert runs == [("blocks", 1)]
    assert len(read_jsonl(tmp_path / "bad.jsonl")) == 1000


def test_offsets_are_judged_over_all_blocks_of_a_file(tmp_path, small_blocks):
    small_blocks()
    good = {"text": "Céré runs Acme Ltd", "head_start": 0, "head_end": 4, "tail_start": 10, "tail_end": 14}
    rows = [good | {"text": "Cere runs Acme Ltd"}] * 100 + [good | {"head_end": 6, "tail_start": 12, "tail_end": 16}]
    with pytest.raises(InputError, match=r"line 101: .*UTF-8 bytes"):
        sharded([Location.of(write_jsonl(tmp_path / "a.jsonl", rows))], tmp_path / "a")
    assert len(sharded([Location.of(write_jsonl(tmp_path / "b.jsonl", [good] * 99 + rows))], tmp_path / "b")) == 200


def test_a_check_that_remembers_sees_every_row_in_order(tmp_path, small_blocks):
    small_blocks()
    rows = [{"text": "<e1>a</e1> <e2>b</e2>", "relation": name} for name in ["Runs", *["owns"] * 200, "runs"]]
    with pytest.raises(InputError, match="line 202: the label 'runs' is spelled 'Runs'"):
        sharded([Location.of(write_jsonl(tmp_path / "a.jsonl", rows))], tmp_path / "out", [OneSpelling(())])


def test_small_files_share_a_block(tmp_path, small_blocks):
    small_blocks()
    files = [Location.of(write_jsonl(tmp_path / f"{n}.jsonl", [{"text": "x" * 487}])) for n in range(7)]
    assert [len(block) for block in blocks.plan_blocks(files)] == [3, 3, 1]


@pytest.mark.parametrize(("shards", "count", "opened"), [(64, 300, 64), (500, 600, 64), (500, 1000, 100)])
def test_a_sample_opens_few_shards(tmp_path, shards, count, opened):
    corpus = Shards(Location.of(tmp_path), "", {"sizes": [10] * shards})
    rows = corpus.sample(count, seed=5)
    assert (len(set(rows)), len(list(corpus.locate(rows)))) == (count, opened)
    assert rows.max() > 0.9 * len(corpus)


def test_a_sample_of_few_shards_is_that_of_release_0_2_0(tmp_path):
    folder = Location.of(tmp_path)
    corpus = Shards(folder, "", write_shards([pa.table({"text": list(map(str, range(640)))})], folder, 10))
    expected = np.sort(np.random.default_rng([5, 3]).choice(640, 50, replace=False))
    assert corpus.sample(50, seed=5).tolist() == expected.tolist()
