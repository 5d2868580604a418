"""What is timed against what."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from ray_relex.config.settings import PAPER_ENCODER, Settings
from ray_relex.data.reading import read_tables
from ray_relex.data.schema import TYPED_PAIR, Record, concatenate
from ray_relex.distributed.connection import cluster_address
from ray_relex.distributed.engine import Engine
from ray_relex.errors import InputError, require_extra
from ray_relex.learning.metrics import score
from ray_relex.model.card import FILE_NAME, Card
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.sources import Source
from ray_relex.speed.contest import Entry, call, race
from ray_relex.storage import Location

_OPENNRE_ROWS = 64
_TRAINING_ROWS = 256


@dataclass(frozen=True)
class Plan:
    """The first of `models` is also timed in fp32 and in training. Without a `peer`, the peers are untrained."""

    models: Sequence[str]
    source: Source
    peer: str | None
    rows: int
    turns: int
    training: bool


def benchmark(plan: Plan, settings: Settings, progress: Progress) -> dict[str, Any]:
    cards = [Card.read(Location.of(model)) for model in plan.models]
    trained = [*cards, Card.read(Location.of(plan.peer))] if plan.peer else cards

    def check(record: Record) -> None:
        for card in trained if record.get("relation") else ():
            card.labels.check(record)

    table = _first_rows(read_tables(plan.source.files, [check], encoding=settings.encoding), plan.rows)
    rows = table.select([name for name in TYPED_PAIR if name in table.column_names]).to_pylist()
    gold: list[Any] = table["relation"].to_pylist() if "relation" in table.column_names else [None]
    timed = partial(_timed, plan, cards[0], rows, gold, settings.cluster.gpu)
    if cluster_address(settings.cluster):
        os.environ.pop("OMP_NUM_THREADS", None)  # Ray gives a job's driver one thread, and the whole node is meant.
        with Engine(settings.cluster, progress.note) as engine:
            if settings.cluster.ray and engine.plan().gpu:
                stored = [Location.of(model) / FILE_NAME for model in (*plan.models, plan.peer) if model]
                engine.check_reach([], stored)
                return engine.call(partial(timed, Progress()), wants_gpu=True)
    return timed(progress)


def _timed(
    plan: Plan, card: Card, rows: list[Record], gold: list[Any], gpu: bool | None, progress: Progress
) -> dict[str, Any]:
    device, threads = call("ours:hardware", gpu)
    if device == "cpu":
        require_extra("onnxruntime", "benchmark")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        models = [stack.enter_context(Location.of(model).on_disk()) for model in plan.models]
        peer = stack.enter_context(Location.of(plan.peer).on_disk()) if plan.peer else scratch / "peer"
        with progress.task("Prepare the peers"):
            if not plan.peer:
                call("ours:write_untrained", PAPER_ENCODER, "supervised", card.labels, peer)
            peers = _peers(peer, scratch, device, threads)
        ours = [
            Entry(name, "ours:Ours", (model, device, "auto")) for name, model in zip(plan.models, models, strict=True)
        ]
        ours.append(Entry(f"{plan.models[0]} in fp32", "ours:Ours", (models[0], device, "fp32")))
        timings = race([*ours, *peers], rows, plan.turns, device, progress)
        fastest = max(timings[entry.name].rate for entry in peers)

        def line(entry: Entry) -> dict[str, Any]:
            timing, labels, f1 = timings[entry.name], Card.read(Location.of(entry.arguments[0])).labels, None
            if None not in gold and len(timing.labels) == len(rows) and (entry in ours or plan.peer):
                f1 = score(labels.numbers(gold), timing.labels, labels)["micro_f1"]
            speed = {"pairs_a_second": timing.rate, "ratio": timing.rate / fastest}
            return {"name": entry.name, **speed, "micro_f1": f1, "peak_mib": timing.peak_mib, "tuning": timing.tuning}

        lines = [line(entry) for entry in (*ours, *peers)]
        for model, one in zip(models, lines, strict=False):
            one |= call("ours:ceiling", model, device, rows)
        steps = _training(card, rows, scratch, device, plan.turns, progress) if plan.training else []
    return {"device": device, "threads": threads, "pairs": len(rows), "inference": lines, "training": steps}


def _first_rows(tables: Iterable[pa.Table], count: int) -> pa.Table:
    kept = []
    for table in tables:
        kept.append(table)
        if sum(map(len, kept)) >= count:
            break
    return concatenate(kept)[:count]


def _peers(peer: Path, scratch: Path, device: str, threads: int) -> list[Entry]:
    is_bert = Location.of(peer / "config.json").read_json()["model_type"] == "bert"
    if Card.read(Location.of(peer)).head != "markers" or not is_bert:
        raise InputError(f"--peer must be a marker BERT; train one with --method supervised --encoder {PAPER_ENCODER}")
    peers = [
        Entry("transformers, sorted batches", "torch_peers:Transformers", (peer, device)),
        Entry("fp32 padded to 128, as OpenNRE", "torch_peers:Transformers", (peer, device, True), _OPENNRE_ROWS),
    ]
    if device == "cpu":
        call("onnx_graph:export", peer, scratch / "peer.onnx")
        peers.insert(
            0, Entry("ONNX Runtime int8, sorted batches", "onnx_peer:Onnx", (peer, scratch / "peer.onnx", threads))
        )
    return peers


def _training(
    card: Card, rows: list[Record], scratch: Path, device: str, turns: int, progress: Progress
) -> list[dict[str, Any]]:
    for method in ("auto", "supervised"):
        call("ours:write_untrained", card.encoder, method, card.labels, scratch / method)
    entries = [
        Entry("the default student", "training:OurSteps", (scratch / "auto", device)),
        Entry("the paper's methods", "training:OurSteps", (scratch / "supervised", device)),
        Entry("transformers, fused AdamW", "training:TransformersSteps", (scratch / "supervised", device)),
    ]
    timings = race(entries, rows[:_TRAINING_ROWS], turns, device, progress)
    peer = timings[entries[-1].name].rate
    return [
        {"name": name, "pairs_a_second": timing.rate, "ratio": timing.rate / peer, "peak_mib": timing.peak_mib}
        for name, timing in timings.items()
    ]
