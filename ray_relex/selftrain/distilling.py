"""Distilling: one round of self-training, whose teacher is a finished model and whose student is a small encoder."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from ray_relex.data.schema import TYPED_PAIR
from ray_relex.data.shards import Shards
from ray_relex.data.symmetry import gold_of
from ray_relex.distributed.work import Summary
from ray_relex.learning.imitation import imitate
from ray_relex.learning.methods import METHODS, Method
from ray_relex.learning.metrics import score_probabilities
from ray_relex.model.card import Card
from ray_relex.model.heads import SpanHead
from ray_relex.model.network import Network
from ray_relex.pipeline import labelling
from ray_relex.pipeline.fine_tuning import FineTune, PoolPhase
from ray_relex.pipeline.labelling import Encoded, Known
from ray_relex.pipeline.models import MODEL, Hardware, Model, in_int8
from ray_relex.pipeline.pool import classify
from ray_relex.pipeline.quota import Quota
from ray_relex.pipeline.run import Outcome
from ray_relex.pipeline.stages import Stages
from ray_relex.selftrain.blueprint import Blueprint
from ray_relex.storage import Location

_TIMED_ROWS = 1000


def distil(stages: Stages, blueprint: Blueprint, source: Model, corpus: Shards, test: Shards | None) -> Outcome:
    settings, theirs, hardware = blueprint.settings, Card.read(source.folder), Hardware.of(blueprint.settings)
    depth = min(settings.distill.layers, blueprint.pretrained.depth)
    card = blueprint.card(theirs.labels, theirs.signatures, theirs.definitions)
    card = replace(card, layers=tuple(range(1, depth + 1))[-3:])
    untrained, (sample, rows) = blueprint.untrained(stages, card), labelling.sample(stages, corpus, settings.corpus)
    features = labelling.features_of(stages, "Encode the sample", untrained, sample, hardware)
    targets = labelling.probabilities_of(stages, "Label the sample", source, sample, hardware)
    key, work = (
        [untrained.key, features.stage.key, targets.stage.key],
        partial(_imitate, untrained, source, features, targets),
    )
    start = Model.of(stages.compute("imitation", "Fit the head", key, work))

    quota = Quota.of(len(corpus), settings.distill, settings.corpus, card.labels, settings.seed)
    known, enough = Known(rows, targets.read()), None if settings.corpus.label_all else quota
    labelled = labelling.label(stages, "Label the corpus", source, corpus, hardware, known, enough)
    pool = classify(stages, "Classify the corpus", labelled, theirs)
    method = METHODS["auto"] if settings.distill.negative_loss else Method("spans", soft=True)
    phase = PoolPhase(pool, method, settings.corpus.max_student_rows, quota)
    fit = FineTune(start, phase, None, settings.distill, settings.seed, hardware, settings.cluster.checkpoint_seconds)
    fit = replace(fit, counterexamples=settings.teacher.counterexamples)
    student = in_int8(stages, "student", fit.run(stages, "student", "Train the student"), corpus, settings.precision)

    models = {"teacher": source, "student": student}
    scores: dict[str, dict[str, Any]] = {role: {} for role in models}
    for role, model in models.items():
        if test:
            found = labelling.probabilities_of(stages, f"Score the {role} on test", model, test, hardware).read()
            scores[role]["test"] = score_probabilities(gold_of(test, card.labels, card.symmetric), found, card.labels)
    key, work = [source.key, student.key, hardware.precision], partial(_time, models, corpus, hardware)
    results = {
        "method": "distill",
        "delivered": "student",
        "reason": f"it is distilled from {source.folder}" + ("" if test else "; pass --test to compare their F1"),
        **scores["student"],
        "scores": scores,
        "calibrated": False,
        "review": None,
        "int8": student.int8_check,
        "pairs_a_second": stages.compute("timing", "Time both", key, work, True).summary["metrics"]["pairs_a_second"],
        "teacher": None,
        "distant": None,
        "judge": None,
        "rows": {"unlabeled": len(corpus), "rejected": corpus.manifest["rejected"]}
        | ({"test": len(test)} if test else {}),
        "rounds": [pool.describe()],
    }
    return Outcome(student, replace(card, threshold=theirs.threshold, max_candidates=theirs.max_candidates), results)


def _imitate(untrained: Model, source: Model, features: Encoded, targets: Encoded, folder: Location) -> Summary:
    network, theirs = Network.load(untrained.folder), Network.load(source.folder).head
    assert isinstance(network.head, SpanHead)
    imitate(network.head, features.read(), targets.read())
    if isinstance(theirs, SpanHead):
        network.head.lexical.types.copy_(theirs.lexical.types)
    network.save(folder / MODEL)
    return {}


def _time(models: dict[str, Model], corpus: Shards, hardware: Hardware, folder: Location) -> Summary:
    """From text to probabilities."""
    table, rates = pa.concat_tables(corpus.take(corpus.sample(_TIMED_ROWS, seed=1), TYPED_PAIR)), {}
    for role, model in models.items():
        network = model.load(hardware)
        network.run(table[: _TIMED_ROWS // 10])
        started = time.perf_counter()
        network.run(table)
        rates[role] = len(table) / (time.perf_counter() - started)
    return {"metrics": {"pairs_a_second": rates}}
