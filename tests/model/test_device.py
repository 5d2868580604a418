"""The GPU path, without a GPU."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, new_network, table_of
from transformers import AutoModelForTokenClassification, AutoTokenizer, PreTrainedModel

from ray_relex.config.settings import Training
from ray_relex.errors import StoppedError
from ray_relex.extraction.tagger import Tagger
from ray_relex.learning.methods import Targets
from ray_relex.learning.schedule import Phase
from ray_relex.learning.training import train
from ray_relex.model.hardware import pick_device
from ray_relex.model.network import Network
from ray_relex.speed.torch_peers import MarkerModel
from ray_relex.storage import Location

without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")


def test_no_tensor_is_on_the_wrong_device():
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", Path(__file__).with_name("on_stand_in.py")]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


@without_gpu
@pytest.mark.parametrize(
    ("cuda", "advice"),
    [
        ("13.2", "needs NVIDIA driver 580 or later"),
        ("12.8", "needs NVIDIA driver 525 or later"),
        ("99.0", "needs an NVIDIA driver for CUDA 99.0"),
        (None, "built without CUDA"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_an_error_that_names_the_driver(monkeypatch, cuda, advice):
    monkeypatch.setattr(torch.version, "cuda", cuda)
    with pytest.raises(StoppedError, match=advice):
        pick_device(True)


@without_gpu
@pytest.mark.parametrize("gpu", [None, False])
def test_the_cpu_is_used_unless_a_gpu_was_given(gpu):
    assert pick_device(gpu).type == "cpu"


def test_no_model_is_loaded_with_kernels_from_the_hub(encoder, tmp_path, monkeypatch):
    AutoModelForTokenClassification.from_pretrained(encoder).save_pretrained(tmp_path / "tagger")
    AutoTokenizer.from_pretrained(encoder).save_pretrained(tmp_path / "tagger")
    asked, load = [], PreTrainedModel.from_pretrained.__func__

    def watched(cls, *args, **options):
        asked.append(options.get("use_kernels"))
        return load(cls, *args, **options)

    monkeypatch.setattr(PreTrainedModel, "from_pretrained", classmethod(watched))
    new_network(encoder, "supervised").save(Location.of(tmp_path / "model"))
    Network.load(Location.of(tmp_path / "model"))
    MarkerModel(tmp_path / "model")
    Tagger.find(tmp_path / "tagger")(["Ada wrote."])
    assert asked == [False] * 4


def _fit_as(rank, encoder, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("gloo", init_method=f"file://{folder}/store", rank=rank, world_size=2)
    network = new_network(encoder)
    table = table_of("<e1>Ada</e1> met <e2>Bo</e2>.", "<e1>Acme</e1> hired <e2>Cy</e2>.")
    phase = Phase("seeds", network.tokenizer(table), Targets.of_labels(np.arange(2), 3), epochs=3)

    def on_step(done, total):
        network.head.lexical.word_bias += 1

    train(network, [phase], Training(), 0, Location.of(folder / "none"), on_step)
    torch.save(network.state_dict(), folder / f"{rank}.pt")


def test_workers_share_gradients_but_do_not_send_buffers_at_each_step(encoder, tmp_path):
    """Only the first worker runs `on_step`, which changes a buffer."""
    torch.multiprocessing.spawn(_fit_as, (encoder, tmp_path), nprocs=2)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    assert [name for name in first if not torch.equal(first[name], second[name])] == ["head.lexical.word_bias"]
    assert not second["head.lexical.word_bias"].any()
