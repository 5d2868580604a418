"""`relex distill`, and that `relex benchmark`'s peers do the whole work."""

import json

import numpy as np
import pytest
import torch
from helpers import mlflow_runs, new_network, read_json, read_jsonl, records, write_jsonl

from ray_relex import Extractor
from ray_relex.data.schema import to_table
from ray_relex.speed.onnx_graph import export
from ray_relex.speed.onnx_peer import Onnx
from ray_relex.speed.torch_peers import Transformers
from ray_relex.storage import Location


def test_a_distilled_model_scores_as_its_source_and_is_not_overwritten(relex, trained, files, encoder, tmp_path):
    options = ["--model", trained / "model", "--unlabeled", files["unlabeled"], "--test", files["test"]]
    options += ["--encoder", encoder, "--out", tmp_path]
    status, output, errors = relex("distill", *options)
    assert status == 0, errors
    assert "pairs a second" in output, errors
    source, small = (read_json(tmp_path / "metrics.json")["scores"][role]["test"] for role in ("teacher", "student"))
    assert small["micro_f1"] > source["micro_f1"] - 0.1 > 0.5
    assert Extractor.load(tmp_path / "model").labels == Extractor.load(trained / "model").labels
    assert {run.info.status for run in mlflow_runs(tmp_path)[1]} == {"FINISHED"}
    assert "--overwrite" in relex("distill", *options, "--seed", 2)[2]


def test_distilling_refuses_a_tiny_corpus_and_its_sources_folder(relex, trained, files, encoder, tmp_path):
    few = write_jsonl(tmp_path / "few.jsonl", read_jsonl(files["unlabeled"])[:5])
    options = ["distill", "--model", trained / "model", "--unlabeled", few, "--encoder", encoder]
    assert "The corpus has 5 rows" in relex(*options, "--out", tmp_path / "run")[2]
    assert "would mix with the input" in relex(*options, "--out", trained, "--overwrite")[2]


@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
)
def test_every_peer_gives_the_labels_of_the_model_that_it_runs(encoder, files, tmp_path, device):
    network, rows = new_network(encoder, "supervised", classes=4), records(files["test"])
    with torch.no_grad():  # An untrained head would give every row one label.
        network.head.linear.weight *= 50
        network.head.linear.bias -= torch.from_numpy(np.log(network.run(to_table(rows)))).mean(0)
    network.save(Location.of(tmp_path))
    expected = network.run(to_table(rows)).argmax(1)
    assert np.bincount(expected).max() < 0.6 * len(rows)
    export(tmp_path, tmp_path / "peer.onnx")
    peers = [Transformers(tmp_path, device, like_opennre) for like_opennre in (False, True)]
    for peer in (*peers, Onnx(tmp_path, tmp_path / "peer.onnx", 2)):
        for tuning in (peer.tunings[0], peer.tunings[-1]):
            assert (peer(rows, tuning) == expected).mean() > 0.9


@pytest.mark.slow
def test_the_benchmark_times_every_contender(relex, trained, files, train, tmp_path):
    train(tmp_path, "--method", "supervised", "--set", "paper.seed_epochs=1")
    options = ["--model", trained / "model", "--peer", tmp_path / "model", "--input", files["test"], "--turns", 1]
    results = json.loads(relex("benchmark", *options, "--json")[1])
    ours, _, *peers = results["inference"]
    assert ours["micro_f1"] == pytest.approx(read_json(trained / "metrics.json")["test"]["micro_f1"], abs=0.03)
    assert (max(peer["ratio"] for peer in peers), len(results["training"])) == (1, 3)
