"""What earlier releases stored still opens. Add a new format's files to `stored/`, and never change the old ones."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
from fastapi.testclient import TestClient
from helpers import read_json

from ray_relex import Extractor, InputError
from ray_relex.config.loading import load_settings
from ray_relex.crowd.results import Results
from ray_relex.crowd.store import Store
from ray_relex.crowd.web import make_app
from ray_relex.model.hardware import uses_int8
from ray_relex.pipeline.run_folder import RunFolder
from ray_relex.storage import Location

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize(("name", "rows"), read_json(STORED / "predictions.json").items())
def test_a_model_predicts_as_it_did(name, rows):
    predicted = Extractor.load(STORED / name, precision="fp32").predict(rows)
    assert [row["predicted_relation"] for row in predicted] == [row["predicted_relation"] for row in rows]
    assert [row["confidence"] for row in predicted] == pytest.approx([row["confidence"] for row in rows], abs=1e-4)


@pytest.mark.skipif(not uses_int8(torch.device("cpu"), "auto"), reason="this CPU has no int8 instructions")
def test_a_model_runs_in_int8_as_it_did():
    rows = read_json(STORED / "predictions.json")["model-1-int8"]
    found = np.array([row["confidence"] for row in Extractor.load(STORED / "model-1-int8", "cpu").predict(rows)])
    in_int8, exact = (np.abs(found - [row[name] for row in rows]).mean() for name in ("int8_confidence", "confidence"))
    assert in_int8 < exact / 2


def test_a_model_from_a_later_release_is_refused(tmp_path):
    (tmp_path / "relex.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="upgrade ray-relex"):
        Extractor.load(tmp_path)


def test_a_runs_state_and_settings_are_read():
    assert RunFolder(Location.of(STORED / "run-1")).state["sources"]["labeled"] == ["labeled.jsonl"]
    assert load_settings(str(STORED / "run-1" / "config.yaml"), {}).paper.learning_rate == 0.01


def test_a_campaign_keeps_its_votes_and_links(tmp_path):
    with closing(sqlite3.connect(tmp_path / "campaign.db")) as database:
        database.executescript((STORED / "campaign-1.sql").read_text())
    store = Store.open(tmp_path)
    assert [(one["votes"], one["passed"]) for one in Results.of(store).status()["annotators"]] == [(2, True), (3, True)]
    assert "3 answered" in TestClient(make_app(store)).get("/a/link-a").text
