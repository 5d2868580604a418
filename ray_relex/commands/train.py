"""`relex train`."""

from dataclasses import replace

from ray_relex.config.loading import model_settings
from ray_relex.config.settings import Settings
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.run import Finished, open_run
from ray_relex.pipeline.sources import Sources
from ray_relex.selftrain.blueprint import Blueprint
from ray_relex.selftrain.job import Job
from ray_relex.selftrain.loop import read_inputs, self_train
from ray_relex.selftrain.reader import Reader


def train(sources: Sources, settings: Settings, out: str, overwrite: bool, progress: Progress) -> Finished:
    if settings.method == "supervised":
        sources = replace(sources, unlabeled=None)
    blueprint = Blueprint.of(settings)
    with open_run(out, blueprint.run_key(sources), sources.places, settings, overwrite, progress) as run:
        inputs = read_inputs(Reader(blueprint, sources, run.stages, run.folder.rejects))
        with run.tracked({**model_settings(settings), "data": sources.fingerprints()}) as stages:
            finished = run.finish(stages, self_train(Job(blueprint, inputs, stages, stages)), settings, sources)
            stages.drop_unused()
    return finished
