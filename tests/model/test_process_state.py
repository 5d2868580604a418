"""The library leaves its caller's threads and random numbers as they were."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import new_network, table_of

from ray_relex.config.settings import Training
from ray_relex.learning.methods import Targets
from ray_relex.learning.schedule import Phase
from ray_relex.learning.training import train
from ray_relex.model.threads import map_batches
from ray_relex.storage import Location

CPU = torch.device("cpu")


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def threads_here():
    """As torch, OpenMP and MKL each count them."""
    return set(map(int, re.findall(r"(?:get_num|max)_threads\(\) : (\d+)", torch.__config__.parallel_info())))


def threads_of_a_new_thread():
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(torch.get_num_threads).result()


def test_batches_come_back_in_order_each_from_one_core(two_threads):
    assert map_batches(lambda n: (n, threads_here()), range(9), CPU) == [(n, {1}) for n in range(9)]


def test_other_threads_keep_their_cores_during_and_after_a_call(two_threads):
    assert map_batches(lambda _: threads_of_a_new_thread(), range(9), CPU) == [2] * 9
    with pytest.raises(ZeroDivisionError):
        map_batches(lambda n: 1 / n, range(9), CPU)
    assert threads_of_a_new_thread() == 2
    assert threads_here() == {2}


def test_a_fit_neither_reads_nor_moves_the_callers_random_numbers(encoder, tmp_path):
    table, losses = table_of("<e1>Ada</e1> met <e2>Bo</e2>.", "<e1>Acme</e1> hired <e2>Cy</e2>."), []
    for seed in (1, 2):
        network = new_network(encoder, "supervised")
        phase = Phase("seeds", network.tokenizer(table), Targets.of_labels(np.arange(2), 3), epochs=2)
        before = torch.manual_seed(seed).get_state()
        losses.append(train(network, [phase], Training(), 0, Location.of(tmp_path / "none"), lambda *_: None))
        assert torch.equal(torch.get_rng_state(), before)
    assert losses[0] == losses[1]
