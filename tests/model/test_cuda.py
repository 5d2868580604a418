"""On a real GPU, where there is one. `test_device.py` covers the same paths on a stand-in."""

import numpy as np
import pytest
import torch
from helpers import new_network, read_json, records
from transformers import AutoModelForTokenClassification, AutoTokenizer

from ray_relex import Extractor
from ray_relex.config.settings import Training
from ray_relex.data.schema import to_table
from ray_relex.extraction.tagger import Tagger
from ray_relex.learning.methods import Targets
from ray_relex.learning.schedule import Phase
from ray_relex.learning.training import train
from ray_relex.storage import Location

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
CPU, GPU = torch.device("cpu"), torch.device("cuda")
METHODS = pytest.mark.parametrize("method", ["auto", "supervised"])


@pytest.fixture(scope="module")
def table(files):
    return to_table(records(files["unlabeled"]))


@METHODS
@pytest.mark.parametrize(("precision", "error"), [("fp32", 1e-4), ("auto", 3e-2)])
def test_the_heads_input_is_the_cpus(encoder, table, method, precision, error):
    expected = new_network(encoder, method).for_inference(CPU, "fp32").run(table, pooled=True)
    found = new_network(encoder, method).for_inference(GPU, precision).run(table, pooled=True)
    assert np.linalg.norm(found - expected) / np.linalg.norm(expected) < error


@METHODS
def test_a_fit_that_is_resumed_ends_as_an_unbroken_one(encoder, table, tmp_path, method):
    def losses(*pauses):
        for until in (*pauses, 1):
            network, file = new_network(encoder, method).place(GPU, "fp32"), Location.of(tmp_path / f"{len(pauses)}")
            phase = Phase("seeds", network.tokenizer(table), Targets.of_labels(np.arange(len(table)) % 3, 3), epochs=2)
            found = train(network, [phase], Training(), 0, file, lambda *_: None, until)
        return found

    np.testing.assert_allclose(losses(0.5), losses(), atol=1e-3)


def test_a_model_that_was_trained_on_the_gpu_gives_its_labels_on_the_cpu(request, files, tmp_path):
    torch.cuda.reset_peak_memory_stats()
    status, _, errors = request.getfixturevalue("train")(tmp_path / "run")
    assert status == 0, errors
    assert torch.cuda.max_memory_allocated() > 2**24
    assert read_json(tmp_path / "run" / "metrics.json")["test"]["micro_f1"] > 0.5
    rows = records(files["test"])
    expected, found = (
        np.array([row["predicted_relation"] for row in Extractor.load(tmp_path / "run" / "model", on).predict(rows)])
        for on in ("cpu", "cuda")
    )
    assert (expected == found).mean() > 0.95


def test_the_tagger_finds_the_cpus_entities(encoder, table, tmp_path):
    torch.manual_seed(0)
    AutoModelForTokenClassification.from_pretrained(encoder, id2label={0: "O", 1: "B-PER"}).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(encoder).save_pretrained(tmp_path)
    expected, found = (Tagger.find(tmp_path, gpu, "fp32")(table["text"].to_pylist()[:40]) for gpu in (False, True))
    assert any(expected)
    assert found == expected
