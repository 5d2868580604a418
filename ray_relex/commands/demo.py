"""`relex demo`."""

from contextlib import nullcontext

from ray_relex.commands.train import train
from ray_relex.config.settings import SMALL_ENCODER, Corpus, Settings
from ray_relex.data.schema import to_json
from ray_relex.demo.corpus import sample_corpus
from ray_relex.distributed.connection import connect
from ray_relex.distributed.job import lasting, vanishes_with_job
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.run import Finished
from ray_relex.pipeline.sources import Source, Sources
from ray_relex.storage import Location

# The sample is smaller than the corpus, as it would be with real data, so the actors have rows to encode.
SETTINGS = Settings(encoder=SMALL_ENCODER, corpus=Corpus(sample=600))


def demo(out: str | None, settings: Settings, overwrite: bool, progress: Progress) -> Finished:
    folder = lasting(out or ("~/relex-demo" if vanishes_with_job(Location.of(".")) else "runs/demo"))
    sources = {}
    for name, rows in sample_corpus().items():
        file = folder / "sample-corpus" / f"{name}.jsonl"
        if not file.exists():  # The user may have edited it, to try the flow on other rows.
            file.write_text("".join(to_json(row) + "\n" for row in rows))
        sources[name] = Source.of(file)
    progress.note(f"The sample corpus is model-written and fictional: {folder / 'sample-corpus'}")
    # A corpus this small needs no Ray, but the demo is there to show the whole flow.
    with connect(settings.cluster) if settings.cluster.ray else nullcontext():
        return train(Sources(**sources), settings, str(folder), overwrite, progress)
