"""`relex predict`."""

from dataclasses import asdict

import pyarrow as pa

from ray_relex.config.settings import Settings
from ray_relex.distributed.job import lasting
from ray_relex.model.candidates import with_predictions
from ray_relex.model.card import FILE_NAME, Card
from ray_relex.model.tokens import PairTokenizer
from ray_relex.pipeline.ingest import check_types
from ray_relex.pipeline.labelling import label
from ray_relex.pipeline.models import Hardware, Model
from ray_relex.pipeline.output import open_output
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.sources import Source
from ray_relex.storage import Location


def predict(model: str, source: Source, out: str, settings: Settings, overwrite: bool, progress: Progress) -> int:
    """Returns the number of rows written."""
    folder, target = Location.of(model), lasting(out)
    card = Card.read(folder)
    with open_output([target], source.places, settings, overwrite, progress) as output:
        output.stages.engine.check_reach([output.stages.folder], [folder / FILE_NAME])
        rows = output.read(source, [PairTokenizer.load(folder, card).check], asdict(card))
        check_types(rows, card.known_types, "the input")
        labelled = label(output.stages, "Predict", Model.at(folder), rows, Hardware.of(settings))

        def piece(shard: int) -> list[pa.Table]:
            return [with_predictions(rows.read(shard), labelled.shard(shard), card)]

        return output.write(target, piece, rows.sizes)
