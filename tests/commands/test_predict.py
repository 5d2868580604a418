"""`relex predict`, `relex evaluate` and `Extractor`."""

import json
import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from helpers import read_json, read_jsonl, records, write_jsonl

from ray_relex import Extractor, InputError

FP32 = ("--set", "precision=fp32")


@pytest.mark.parametrize(
    ("out", "block_rows"), [("out.jsonl", 1), ("out.csv", 7), ("out.parquet", 8192), ("folder", 50)]
)
def test_each_row_comes_out_once_with_the_same_prediction_at_any_block_size(
    relex, trained, files, tmp_path, out, block_rows
):
    rows = [row | {"mine": str(number)} for number, row in enumerate(read_jsonl(files["unlabeled"])[:150] * 2)]
    source = write_jsonl(tmp_path / "in.jsonl", rows)
    options = ["--model", trained / "model", "--input", source, "--out", tmp_path / out, *FP32]
    for _ in range(2):
        assert relex("predict", *options, "--overwrite", "--set", f"corpus.block_rows={block_rows}")[0] == 0
    written, expected = (
        records(tmp_path / out),
        Extractor.load(trained / "model", precision="fp32").predict(rows[::-1])[::-1],
    )
    for name in ("mine", "predicted_relation", "group"):
        assert [row[name] for row in written] == [row[name] for row in expected]
    assert [float(row["confidence"]) for row in written] == pytest.approx(
        [row["confidence"] for row in expected], abs=1e-4
    )
    assert {file.name for file in tmp_path.iterdir()} == {"in.jsonl", out}


def test_a_copied_model_predicts_offline_without_ray_or_mlflow(trained, files, tmp_path):
    shutil.copytree(trained / "model", tmp_path / "model")
    script = f"""
import sys
from ray_relex.cli.app import main
try:
    main(["predict", "--model", "model", "--input", "{files["test"]}", "--out", "out.jsonl"])
finally:
    print(sorted({{"ray", "mlflow"}} & sys.modules.keys()))
"""
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[-1], done.stderr) == (0, "[]", "")
    assert len(read_jsonl(tmp_path / "out.jsonl")) == 100
    assert {file.suffix for file in (tmp_path / "model").iterdir()} == {".json", ".safetensors"}


def test_evaluate_gives_the_runs_own_scores(relex, trained, files):
    options = ["evaluate", "--model", trained / "model", "--input", files["test"], *FP32]
    scores = read_json(trained / "metrics.json")["test"]
    scores["calibration_error"] = pytest.approx(scores["calibration_error"])
    assert json.loads(relex(*options, "--json")[1]) == scores
    assert f"Micro-F1 {100 * scores['micro_f1']:.1f}" in relex(*options)[1]


def test_evaluate_refuses_a_label_that_the_model_lacks(relex, trained, tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", [{"text": "<e1>a</e1> <e2>b</e2>", "relation": "married"}])
    status, _, errors = relex("evaluate", "--model", trained / "model", "--input", source)
    assert status == 2
    assert "line 1: the label 'married' is unknown" in errors


def test_the_extractor_takes_strings_records_and_frames(trained):
    extractor = Extractor.load(trained / "model")
    row = {"text": "Ada Tirrell was born in Eastmere.", "head": "Ada Tirrell", "tail": "Eastmere"}
    (found,) = extractor.predict("<e1>Ada Tirrell</e1> was born in <e2>Eastmere</e2>.")
    assert found["predicted_relation"] == found["candidates"][0] == "born_in"
    assert extractor.predict([row]) == extractor.predict(pd.DataFrame([row])) == [found | row]
    assert extractor.predict([]) == []
    with pytest.raises(InputError, match="Row 2: head_start is missing"):
        extractor.predict([row, "no entities"])


def test_a_folder_that_is_not_a_whole_model_is_refused(trained, tmp_path):
    with pytest.raises(InputError, match="not a model"):
        Extractor.load(trained)
    model = shutil.copytree(trained / "model", tmp_path / "model")
    (model / "head.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="incomplete"):
        Extractor.load(model)
    (model / "relex.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="upgrade"):
        Extractor.load(model)
