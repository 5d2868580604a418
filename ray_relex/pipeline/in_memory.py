"""Predictions for commands that write to no shared place: rows travel to the workers, and probabilities back."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from ray_relex.config.settings import Settings
from ray_relex.data.checks import Check
from ray_relex.data.schema import TYPED_PAIR
from ray_relex.data.shards import Shards
from ray_relex.distributed.engine import Engine
from ray_relex.distributed.placement import Work
from ray_relex.model.card import FILE_NAME, Card
from ray_relex.model.tokens import PairTokenizer
from ray_relex.pipeline.ingest import check_types, ingest
from ray_relex.pipeline.labelling import Predictor
from ray_relex.pipeline.models import Hardware, Model
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.sources import Source
from ray_relex.pipeline.stages import Stages
from ray_relex.storage import Location


@contextmanager
def predicted(
    model: Location, source: Source, checks: Sequence[Check], settings: Settings, progress: Progress
) -> Iterator[tuple[Shards, np.ndarray]]:
    """The source's rows, which last as long as the block, and their probabilities."""
    card = Card.read(model)
    checks = [*checks, PairTokenizer.load(model, card).check]
    with tempfile.TemporaryDirectory() as scratch:
        stages = Stages(Location.of(scratch), progress=progress)
        rows = ingest(stages, "Read the input", source, checks, None, settings.corpus)
        check_types(rows, card.known_types, "the input")
        predictor, tables = Predictor(Model.at(model), Hardware.of(settings)), list(rows.tables(TYPED_PAIR))
        found, done = {}, 0

        def run(shard: int) -> np.ndarray:
            return predictor.network.run(tables[shard])

        with Engine(settings.cluster, progress.note) as engine, progress.task("Predict") as advance:
            for shard, array in engine.map(run, range(len(tables)), len(rows), Work.CORPUS, (), [model / FILE_NAME]):
                found[shard] = array
                advance(done := done + len(array), len(rows))
        yield rows, np.concatenate([found[shard] for shard in range(len(tables))])
