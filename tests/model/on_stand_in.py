"""Each path that a GPU takes, on the stand-in device and compared with the CPU. `test_device.py` runs this file."""

from dataclasses import replace

import numpy as np
import pytest
import stand_in
import torch
from helpers import new_network, records
from stand_in import DEVICE
from transformers import AutoConfig, AutoModel, AutoModelForTokenClassification, AutoTokenizer

from ray_relex import Extractor
from ray_relex.config.settings import Settings, Training
from ray_relex.data.labels import Labels
from ray_relex.data.schema import to_table
from ray_relex.extraction import tagger
from ray_relex.learning.bags import Seeds
from ray_relex.learning.imitation import imitate
from ray_relex.learning.methods import Targets
from ray_relex.learning.no_relation import match_rejections
from ray_relex.learning.schedule import Phase
from ray_relex.learning.teacher import TeacherInputs, fit_teacher
from ray_relex.learning.training import train
from ray_relex.model import batches, hardware
from ray_relex.model import network as network_module
from ray_relex.model.network import Network
from ray_relex.storage import Location

CPU = torch.device("cpu")
METHODS = pytest.mark.parametrize("method", ["auto", "supervised"])


@pytest.fixture(autouse=True)
def several_parts_and_batches(monkeypatch):
    monkeypatch.setattr(network_module, "_GPU_PART_TEXTS", 16)
    monkeypatch.setattr(hardware, "_GPU_BATCH_TOKENS", 200)
    stand_in.calls.clear()
    stand_in.waits.clear()


@pytest.fixture(scope="module")
def table(files):
    """Some texts come again in a later part."""
    rows = records(files["unlabeled"])[:40]
    return to_table(rows + rows[:8])


@pytest.fixture
def cudnn_allowed(monkeypatch):
    """Whether it was, at each call of attention on the device."""
    seen, attend = [], torch.nn.functional.scaled_dot_product_attention

    def watched(query, *args, **kwargs):
        seen.extend([torch.backends.cuda.cudnn_sdp_enabled()] * (query.device == DEVICE))
        return attend(query, *args, **kwargs)

    monkeypatch.setattr("torch.nn.functional.scaled_dot_product_attention", watched)
    monkeypatch.setattr("ray_relex.model.attention.scaled_dot_product_attention", watched)
    return seen


def with_no_relation(encoder, method, folder):
    network = new_network(encoder, method)
    network.card = replace(network.card, labels=Labels(("a", "b", "none"), ("none",)))
    network.save(Location.of(folder))
    return Location.of(folder)


def test_a_batch_that_is_left_on_the_host_is_caught(encoder, table, monkeypatch):
    monkeypatch.setattr(batches, "to_device", lambda array, device: torch.from_numpy(array))
    with pytest.raises(RuntimeError, match="same device"):
        new_network(encoder).for_inference(DEVICE, "fp32").run(table)


def test_a_buffer_that_is_left_on_the_host_is_caught(encoder, table):
    network = new_network(encoder).for_inference(DEVICE, "fp32")
    network.head.lexical.word_bias = network.head.lexical.word_bias.cpu()
    with pytest.raises(RuntimeError, match="same device"):
        network.run(table)


@METHODS
def test_predict(encoder, table, tmp_path, method, cudnn_allowed):
    with_no_relation(encoder, method, tmp_path)
    expected, found = (
        [row["confidence"] for row in Extractor.load(tmp_path, str(device), "fp32").predict(table)]
        for device in (CPU, DEVICE)
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert set(cudnn_allowed) == {False}
    assert torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize("kind", ["roberta", "modernbert", "distilbert"])
def test_other_encoders(encoder, table, tmp_path, kind, cudnn_allowed):
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    shape = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 48}
    config = AutoConfig.for_model(kind, vocab_size=len(tokenizer), pad_token_id=0, local_attention=8, **shape)
    AutoModel.from_config(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    expected, found = (new_network(tmp_path).for_inference(d, "fp32").run(table, pooled=True) for d in (CPU, DEVICE))
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert set(cudnn_allowed) == {False}


@METHODS
def test_the_host_tokenises_between_batches_and_waits_only_at_the_end(encoder, table, method):
    network, events = new_network(encoder, method).for_inference(DEVICE, "fp32"), []
    tokenise = network.tokenizer
    network.tokenizer = lambda part: events.append("tokenise") or tokenise(part)
    network.encoder.register_forward_hook(lambda *_: events.append("encode"))
    network.run(table)
    assert "tokenise" in events[events.index("encode") :]
    assert stand_in.waits.total() == 1, stand_in.waits


def test_the_teacher(encoder, table, tmp_path):
    model, count = with_no_relation(encoder, "auto", tmp_path), 18
    seeds = Seeds(np.eye(3, dtype=bool)[np.arange(count) % 3], np.full(count, -1), *np.ones((2, count), bool))

    def taught(device):
        network = Network.load(model).for_inference(device, "fp32")
        pooled = network.run(table, pooled=True)
        fit_teacher(network, TeacherInputs(table, pooled, seeds, np.zeros(len(table) - count), 0.3), Settings())
        probabilities = network.run(table, inputs=pooled)
        imitate(network.head, pooled, probabilities)
        return probabilities, network.run(table)

    np.testing.assert_allclose(taught(DEVICE), taught(CPU), atol=1e-3)


@pytest.mark.parametrize(("method", "masked"), [("auto", 0.2), ("supervised", 0.0)])
def test_a_fit_that_is_paused_and_resumed(encoder, table, tmp_path, method, masked):
    model = with_no_relation(encoder, method, tmp_path / "start")
    training = Training(batch_size=12, masked_share=masked, frozen_share=2 * masked)
    labels = np.arange(len(table)) % 3

    def fitted(device, *pauses):
        folder = Location.of(tmp_path / device.type)
        for until in (*pauses, 1):
            network = Network.load(model).place(device, "fp32")
            phase = Phase("seeds", network.tokenizer(table), Targets.of_labels(labels, 3), epochs=1)
            losses = train(network, [phase], training, 0, folder / "checkpoint.pt", lambda *_: None, until)
        match_rejections(network, torch.from_numpy(network.logits(table)), np.eye(3)[labels])
        network.save(folder / "model")
        return losses, Network.load(folder / "model").eval().run(table)

    for found, expected in zip(fitted(DEVICE, 0.5), fitted(CPU), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)
    assert stand_in.calls[torch.ops.aten._fused_adamw_] == 4


def test_the_tagger(encoder, table, tmp_path, monkeypatch, cudnn_allowed):
    torch.manual_seed(0)
    AutoModelForTokenClassification.from_pretrained(encoder, id2label={0: "O", 1: "B-PER"}).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(encoder).save_pretrained(tmp_path)
    monkeypatch.setattr(tagger, "pick_device", lambda gpu: DEVICE if gpu else CPU)
    expected, found = (tagger.Tagger.find(tmp_path, gpu, "fp32")(table["text"].to_pylist()) for gpu in (False, True))
    assert any(expected)
    assert found == expected
    assert set(cudnn_allowed) == {False}
