"""`relex convert`."""

from ray_relex.config.settings import Settings
from ray_relex.distributed.job import lasting
from ray_relex.pipeline.output import open_output
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.sources import Source


def convert(source: Source, out: str, settings: Settings, overwrite: bool, progress: Progress) -> int:
    """Returns the number of rows written. They pass through shards, since any row may add a column."""
    with open_output([lasting(out)], source.places, settings, overwrite, progress) as output:
        rows = output.read(source)
        return output.write(output.target, lambda shard: [rows.read(shard)], rows.sizes)
