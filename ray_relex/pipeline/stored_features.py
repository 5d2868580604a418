"""Running one model after another over the same rows. Models that share an encoder encode them once."""

import os
import shutil
from dataclasses import asdict, replace

import numpy as np

from ray_relex.config.settings import Settings
from ray_relex.distributed.engine import Engine
from ray_relex.model.card import Card
from ray_relex.pipeline.in_memory import predicted
from ray_relex.pipeline.ingest import ingest
from ray_relex.pipeline.labelling import features_of, probabilities_of
from ray_relex.pipeline.models import Hardware, Model
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.run_folder import RunFolder
from ray_relex.pipeline.sources import Source
from ray_relex.pipeline.stages import Stages
from ray_relex.storage import Location

MAX_ROWS = 100_000
_OF_THE_HEAD = ("labels", "threshold", "max_candidates", "signatures", "temperature", "definitions")


def probabilities_through(
    cache: Location, model: Location, source: Source, settings: Settings, progress: Progress
) -> np.ndarray:
    """[rows, classes]. The `cache` keeps the latest encoder's features, unless they would take too much room."""
    with Engine(settings.cluster, progress.note) as engine:
        stages, hardware, stored = Stages(cache, engine, progress), Hardware.of(settings), Model.at(model)
        rows = ingest(stages, "Read the pool", source, [], None, settings.corpus)
        if len(rows) <= MAX_ROWS:
            features = features_of(stages, "Encode the pool", replace(stored, key=_encoder_key(model)), rows, hardware)
            found = probabilities_of(stages, "Label the pool", stored, rows, hardware, features).read()
            stages.drop_unused()
            return found
    with predicted(model, source, [], settings, progress) as (_, found):
        return found


def share_work(source: RunFolder, target: RunFolder) -> None:
    """Give a new run what another on this disk has encoded, and its judge's answers. Names say what each holds."""
    if target.place.exists() or not source.place.is_local:
        return
    target.remember()
    stages = [stage for stage in (source.place / "stages").children() if stage.name.startswith("features-")]
    copies = [(stage, target.place / "stages" / stage.name) for stage in stages]
    copies += [(judge, target.answers / judge.name) for judge in source.answers.children()]
    for folder, copy in copies:
        if not copy.exists():
            try:
                shutil.copytree(folder.path, copy.path, copy_function=os.link)
            except OSError:
                copy.delete()


def _encoder_key(model: Location) -> list[object]:
    """All that the head's input depends on."""
    card = {name: value for name, value in asdict(Card.read(model)).items() if name not in _OF_THE_HEAD}
    return [card, *(file.sha256() for file in model.children() if file.name.startswith(("model", "tokenizer")))]
