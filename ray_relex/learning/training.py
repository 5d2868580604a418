"""The training loop. It is the same alone and as one of several DDP workers."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

from ray_relex.config.settings import Training
from ray_relex.errors import InputError
from ray_relex.learning.checkpoints import FitState
from ray_relex.learning.losses import draw_negatives, joint_loss
from ray_relex.learning.schedule import Phase, Step, plan
from ray_relex.model.batches import pack
from ray_relex.model.hardware import seeded, to_device
from ray_relex.model.network import Network
from ray_relex.storage import Location


def worker_rank() -> tuple[int, int]:
    """This worker's number, and how many there are."""
    return (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)


def train(
    network: Network,
    phases: Sequence[Phase],
    training: Training,
    seed: int,
    checkpoint: Location,
    on_step: Callable[[int, int], None],
    until: float = 1.0,
    checkpoint_seconds: float = math.inf,
    dev_score: Callable[[Network], float] | None = None,
) -> list[float]:
    """Train through the phases, or pause after the share `until` of their steps. Returns each step's loss.

    Each step's rows and random draws follow from the seed and the step's number, so a fit that is
    resumed from `checkpoint` ends as an unbroken one does. With `dev_score`, each phase ends with the weights of
    its best epoch.
    """
    rank, workers = worker_rank()
    network.encoder.freeze_below(training.frozen_share)
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, weight_decay=0.0, fused=True)
    state = FitState(network, optimizer)
    state.restore(checkpoint)
    losses = state.losses
    # Masked tokens are the noise, and spare dropout's cost: on a CPU, a quarter of a step.
    module: torch.nn.Module = network.train(not training.masked_share)
    if workers > 1:
        module = DistributedDataParallel(
            network, forward_sync_buffers=False, find_unused_parameters=not network.encoder.packs
        )
    total = math.ceil(until * sum(phase.steps(training.batch_size) for phase in phases))
    saved = time.monotonic()
    for step in islice(plan(phases, training.batch_size, seed), len(losses), total):
        if step.progress == 0:
            optimizer.state.clear()
        decay = 1 - step.progress if training.linear_decay else 1
        optimizer.param_groups[0]["lr"] = training.learning_rate * decay
        random = np.random.default_rng([seed, len(losses), 1])
        loss = _own_loss(module, network, step, training.masked_share, random)
        # DDP averages the workers' gradients; the batch's gradient is their sum.
        (loss * workers).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        loss = loss.detach()
        if workers > 1:
            distributed.all_reduce(loss)
        losses.append(loss.item())
        if not math.isfinite(losses[-1]):
            raise InputError(f"The loss is {losses[-1]} at step {len(losses)}; lower the learning rate")
        if dev_score and step.ends_epoch:
            state.keep_if_best(_agreed(dev_score(network.eval()), network.device))
            network.train(not training.masked_share)
        if step.ends_phase:
            state.return_to_best()
        if rank == 0:
            on_step(len(losses), total)
            if time.monotonic() - saved > checkpoint_seconds or (len(losses) == total and until < 1):
                state.save(checkpoint)
                saved = time.monotonic()
    network.eval()
    return losses


def _agreed(score: float, device: torch.device) -> float:
    """The first worker's. Unlike machines round differently, and must all keep the same epoch."""
    shared = torch.tensor(score, device=device)
    if distributed.is_initialized():
        distributed.broadcast(shared, 0)
    return shared.item()


def _own_loss(
    module: torch.nn.Module, network: Network, step: Step, masked_share: float, random: np.random.Generator
) -> torch.Tensor:
    """This worker's part of the batch's mean loss."""
    rank, workers = worker_rank()
    targets = step.phase.targets
    wrong = draw_negatives(targets.weights[step.rows], random)
    own = np.array_split(np.arange(len(step.rows)), workers)[rank]
    scale = 1 / len(step.rows)
    if not len(own):
        # A worker with no rows must still join the exchange of gradients.
        own, scale = np.array([0]), 0
    rows = step.rows[own]
    batch, device = pack(step.phase.tokenised, rows, network.device), network.device
    with seeded(int(random.integers(2**62)) + rank, device):
        if masked_share:
            chosen = torch.rand(len(batch.ids), device=device) < masked_share
            batch = replace(batch, ids=network.tokenizer.masked(batch.ids, chosen))
        logits = module(batch)
    given = (targets.weights[rows], targets.negative[rows], wrong[own])
    return joint_loss(logits, *(to_device(array, device) for array in given)).sum() * scale
