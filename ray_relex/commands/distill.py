"""`relex distill`."""

from dataclasses import asdict, replace

from ray_relex.config.settings import Settings
from ray_relex.data.schema import LABEL_COLUMNS
from ray_relex.errors import InputError
from ray_relex.model.card import Card
from ray_relex.model.tokens import PairTokenizer
from ray_relex.pipeline.models import Model
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.run import Finished, open_run
from ray_relex.pipeline.sources import Sources
from ray_relex.selftrain.blueprint import Blueprint
from ray_relex.selftrain.distilling import distil
from ray_relex.selftrain.reader import Reader
from ray_relex.storage import Location, digest

_LEAST_ROWS = 100


def distill(
    model: str, sources: Sources, settings: Settings, out: str, overwrite: bool, progress: Progress
) -> Finished:
    """`sources` has the `unlabeled` corpus, and perhaps a `test` set."""
    assert sources.unlabeled
    place = Location.of(model)
    card = Card.read(place)
    source = Model(place, digest([file.sha256() for file in place.children() if not file.is_folder()]))
    settings = replace(settings, method="auto", encoder=settings.distill.encoder, max_tokens=card.max_tokens)
    blueprint, fits = Blueprint.of(settings), PairTokenizer.load(place, card).check
    params = {"distill": asdict(settings.distill), "seed": settings.seed, "precision": settings.precision}
    bounds = [
        settings.corpus.sample,
        settings.corpus.max_student_rows,
        settings.corpus.label_all,
        settings.teacher.counterexamples,
    ]
    key = digest([params, bounds, blueprint.key, source.key, sources.fingerprints("test")])
    with open_run(out, key, sources.places, settings, overwrite, progress, place) as run:
        reader = Reader(blueprint, sources, run.stages, run.folder.rejects)
        checks = [card.labels.check, fits]
        test = reader.read("Read the test set", sources.test, checks, source.key) if sources.test else None
        corpus = reader.read("Read the corpus", sources.unlabeled, [fits], source.key, reader.rejects, LABEL_COLUMNS)
        if len(corpus) < _LEAST_ROWS:
            raise InputError(f"The corpus has {len(corpus)} rows; give {_LEAST_ROWS} or, better, thousands")
        with run.tracked({**params, "source": str(place), "data": sources.fingerprints()}) as stages:
            finished = run.finish(stages, distil(stages, blueprint, source, corpus, test), settings, sources)
            stages.drop_unused()
    return finished
