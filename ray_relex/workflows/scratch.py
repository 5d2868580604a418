"""Stages for commands that have no run folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ray_relex.distributed.connection import has_cluster
from ray_relex.distributed.engine import Engine
from ray_relex.errors import InputError
from ray_relex.lease import held
from ray_relex.settings import Settings
from ray_relex.storage import Location
from ray_relex.workflows.display import Display
from ray_relex.workflows.stages import Stages


@contextmanager
def scratch_stages(out: Location, display: Display) -> Iterator[Stages]:
    """Shards wait in a hidden folder beside the output until it is written, so a broken run resumes."""
    folder = out.parent / f".{out.name}.relex"
    with held(folder, out):
        try:
            yield Stages(folder, Engine(), display)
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
