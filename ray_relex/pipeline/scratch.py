"""Stages for commands that have no run folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ray_relex.config.settings import Settings
from ray_relex.distributed.connection import has_cluster
from ray_relex.distributed.engine import Engine
from ray_relex.errors import InputError
from ray_relex.lease import held
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.stages import Stages
from ray_relex.storage import Location


@contextmanager
def scratch_stages(out: Location, progress: Progress) -> Iterator[Stages]:
    """Shards wait in a hidden folder beside the output until it is written, so a broken run resumes."""
    folder = out.parent / f".{out.name}.relex"
    with held(folder, out):
        try:
            yield Stages(folder, Engine(), progress)
        except InputError:
            # Wrong input leaves nothing behind, unless an earlier try had got as far as the model.
            if not any(stage.name.startswith(("label-", "read-")) for stage in folder.children()):
                folder.delete()
            raise
        folder.delete()


def on_this_machine(settings: Settings) -> Settings:
    """For stages in a temporary folder, which a private Ray can reach and a cluster's other nodes cannot."""
    if not has_cluster(settings.cluster):
        return settings
    return replace(settings, cluster=replace(settings.cluster, ray=False))
