"""`relex distill`."""

import time
from dataclasses import asdict, replace
from typing import Any

import pyarrow as pa

from ray_relex.commands.train import Finished, deliver
from ray_relex.config.settings import Settings
from ray_relex.data.schema import LABEL_COLUMNS, TYPED_PAIR
from ray_relex.data.shards import Shards
from ray_relex.distributed.engine import Advance, Summary, open_engine
from ray_relex.errors import InputError
from ray_relex.learning.imitation import imitate
from ray_relex.learning.methods import METHODS, Method
from ray_relex.learning.metrics import score_probabilities
from ray_relex.model.card import Card
from ray_relex.model.heads import SpanHead
from ray_relex.model.network import Network
from ray_relex.model.tokens import PairTokenizer
from ray_relex.pipeline import steps
from ray_relex.pipeline.fine_tuning import FineTune
from ray_relex.pipeline.ingest import Source, store
from ray_relex.pipeline.pool import Pool
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.run_folder import open_run
from ray_relex.pipeline.shard_work import load_network, read_arrays
from ray_relex.pipeline.stages import Stage, Stages
from ray_relex.pipeline.steps import MODEL, Model
from ray_relex.selftrain.blueprint import Blueprint
from ray_relex.selftrain.learn import Outcome, describe_round
from ray_relex.storage import Location, digest

_LEAST_ROWS = 100
_TIMED_ROWS = 1000


def distill(
    model: str, sources: dict[str, Source], settings: Settings, out: str, overwrite: bool, progress: Progress
) -> Finished:
    """`sources` has the `unlabeled` corpus, and perhaps a `test` set."""
    place = Location.of(model)
    card = Card.read(place)
    fingerprints = {name: source.fingerprint for name, source in sources.items()}
    with open_run(out, [place, *(source.place for source in sources.values())]) as run:
        source = Model(place, digest([file.sha256() for file in place.children() if not file.is_folder()]))
        settings = replace(settings, method="auto", encoder=settings.distill.encoder, max_tokens=card.max_tokens)
        blueprint = Blueprint.of(settings)
        params = {"distill": asdict(settings.distill), "seed": settings.seed, "precision": settings.precision}
        bounds = [settings.corpus.sample, settings.corpus.max_student_rows]
        job = digest([params, bounds, blueprint.key, source.key, fingerprints["unlabeled"]])
        run.protect(job, overwrite)
        with open_engine(settings.cluster) as engine:
            experiment = run.connect(settings.tracking, engine, [place])
            stages = Stages(run.place / "stages", engine, progress)
            small = PairTokenizer(blueprint.pretrained.tokenizer, "spans", blueprint.max_tokens)
            fits, key = [PairTokenizer.load(place, card).check, small.check], [source.key, blueprint.key]
            corpus = store(
                stages, "Read the corpus", sources["unlabeled"], fits, key, settings.corpus, run.rejects, LABEL_COLUMNS
            )
            if len(corpus) < _LEAST_ROWS:
                raise InputError(f"The corpus has {len(corpus)} rows; give {_LEAST_ROWS} or, better, thousands")
            test = None
            if "test" in sources:
                checks = [card.labels.check, *fits]
                test = store(stages, "Read the test set", sources["test"], checks, key, settings.corpus)
            with experiment.run(run.place.name, digest([job, fingerprints, str(run.place)])) as tracker:
                tracker.log_params({**params, "source": str(place), "data": fingerprints})
                stages = replace(stages, tracker=tracker)
                outcome = _learn(stages, blueprint, source, corpus, test)
                with progress.task("Save the model and the report"):
                    results = deliver(run, outcome, settings, sources, job, tracker)
                stages.drop_unused()
    return Finished(run, results, run.tracking_uri(settings.tracking))


def _learn(stages: Stages, blueprint: Blueprint, source: Model, corpus: Shards, test: Shards | None) -> Outcome:
    settings, theirs = blueprint.settings, Card.read(source.folder)
    depth = min(settings.distill.layers, blueprint.pretrained.depth)
    card = replace(blueprint.card(theirs.labels, theirs.signatures), layers=tuple(range(1, depth + 1))[-3:])
    labelled = steps.encode(stages, "label", "Label the corpus", source, corpus, settings)
    classified = steps.classify(stages, "Classify the corpus", corpus, labelled, theirs)
    start = _imitation(stages, blueprint, card, source, corpus, labelled)
    method = METHODS["auto"] if settings.distill.negative_loss else Method("spans", soft=True)
    pool = Pool.of(classified, method, settings.corpus.max_student_rows)
    fit = FineTune(start.folder, pool, None, settings.distill, settings)
    trained = steps.fine_tune(stages, "student", "Train the student", fit, start.key, small=False)
    models = {"teacher": source, "student": steps.in_int8(stages, "student", Model.of(trained), corpus, settings)}
    scores: dict[str, dict[str, Any]] = {role: {} for role in models}
    for role, model in models.items():
        if test:
            stage = steps.encode(stages, "predictions", f"Score the {role} on test", model, test, settings)
            gold = card.labels.numbers(test.column("relation"))
            scores[role]["test"] = score_probabilities(gold, read_arrays(stage.folder, test), card.labels)
    sizes = {"unlabeled": len(corpus), "rejected": corpus.manifest["rejected"]}
    results = {
        "method": "distill",
        "delivered": "student",
        "reason": f"it is distilled from {source.folder}" + ("" if test else "; pass --test to compare their F1"),
        **scores["student"],
        "scores": scores,
        "int8": models["student"].int8_check,
        "pairs_a_second": _rates(stages, models, corpus, settings),
        "teacher": None,
        "distant": None,
        "rows": sizes | ({"test": len(test)} if test else {}),
        "rounds": [describe_round(classified)],
    }
    delivered = replace(card, threshold=theirs.threshold, max_candidates=theirs.max_candidates)
    return Outcome(models["student"], delivered, results)


def _imitation(
    stages: Stages, blueprint: Blueprint, card: Card, source: Model, corpus: Shards, labelled: Stage
) -> Model:
    untrained = steps.untrained(stages, blueprint, card)
    sample, rows = steps.sample(stages, corpus, blueprint.settings)
    pooled = steps.encode(stages, "features", "Encode the sample", untrained, sample, blueprint.settings)

    def work(folder: Location, advance: Advance) -> Summary:
        network, theirs = Network.load(untrained.folder), Network.load(source.folder).head
        assert isinstance(network.head, SpanHead)
        imitate(network.head, read_arrays(pooled.folder, sample), read_arrays(labelled.folder, corpus, rows))
        if isinstance(theirs, SpanHead):
            network.head.lexical.types.copy_(theirs.lexical.types)
        network.save(folder / MODEL)
        return {}

    return Model.of(stages.run("imitation", "Fit the head", [untrained.key, pooled.key, labelled.key], work))


def _rates(stages: Stages, models: dict[str, Model], corpus: Shards, settings: Settings) -> dict[str, float]:
    """On the driver, from text to probabilities."""

    def work(folder: Location, advance: Advance) -> Summary:
        table = pa.concat_tables(corpus.take(corpus.sample(_TIMED_ROWS, seed=1), TYPED_PAIR))
        rates = {}
        for role, model in models.items():
            network = load_network(model.folder, settings.cluster.gpu, settings.precision, model.ranges)
            network.run(table[: _TIMED_ROWS // 10])
            started = time.perf_counter()
            network.run(table)
            rates[role] = len(table) / (time.perf_counter() - started)
        return {"metrics": {"pairs_a_second": rates}}

    stage = stages.run("timing", "Time both", [model.key for model in models.values()], work)
    return dict(stage.summary["metrics"]["pairs_a_second"])
