"""Documents that are read in blocks give the sentences that they give when read in order."""

import json
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import write_jsonl

from ray_relex import InputError
from ray_relex.config.settings import Extract
from ray_relex.data import blocks
from ray_relex.data.files import list_files
from ray_relex.data.findings import Findings
from ray_relex.data.shards import Shards
from ray_relex.extraction.document_blocks import DocumentWork, shard_documents
from ray_relex.extraction.documents import documents_of, sentence_tables
from ray_relex.storage import Location

ROWS = [{"text": f"Zoë met Bo on day {n}. It rained.", "entities": [[0, 3], [8, 10]]} for n in range(60)]


def sharded(tmp_path, own_spans):
    root, steps = Location.of(tmp_path / "in"), {}

    def run(step, key, work, sizes):
        steps[step] = len(sizes)
        return [json.loads(json.dumps(work(item))) for item in range(len(sizes))]

    work = DocumentWork(Location.of(tmp_path / "out"), Extract(), own_spans, 16)
    return Shards(work.folder, "", shard_documents([(root, list_files(root))], work, run, print)), steps


@pytest.fixture(autouse=True)
def small_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 500)
    (tmp_path / "in").mkdir()


@pytest.mark.parametrize("end", ["\n", "\r\n\r\n", "\r"])
def test_blocks_give_the_same_sentences_and_names(tmp_path, end):
    (tmp_path / "in" / "a.jsonl").write_bytes(end.join(json.dumps(row, ensure_ascii=False) for row in ROWS).encode())
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "in" / "b.parquet", row_group_size=7)
    (tmp_path / "in" / "c.csv").write_text("text\n" + "Al left.\n" * 90)
    (tmp_path / "in" / "d.txt").write_text("")
    root, counts = Location.of(tmp_path / "in"), Counter()
    whole = (one for file in list_files(root) for one in documents_of(root, file, "text", False, "utf-8", Findings()))
    expected = pa.concat_tables(sentence_tables(whole, Extract(), counts))
    shards, steps = sharded(tmp_path, False)
    assert pa.concat_tables(shards.tables()).to_pylist() == expected.to_pylist()
    assert shards.manifest["counts"] == counts
    assert steps["blocks"] > 15


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"text": 7}, "the row has no text"),
        ({"text": "🦉🦉 Adam met Bobby here.", "entities": [[5, 9], [14, 19]]}, "UTF-16"),
    ],
)
def test_a_fault_in_a_later_block_has_its_true_line(tmp_path, last, message):
    write_jsonl(tmp_path / "in" / "a.jsonl", [*ROWS, last])
    with pytest.raises(InputError, match=f"a.jsonl, line 61: .*{message}"):
        sharded(tmp_path, True)
