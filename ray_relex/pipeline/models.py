"""Stored models as stages hand them on: a new one, one that is loaded to run, and the check for int8."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pyarrow as pa

from ray_relex.config.settings import Precision, Settings
from ray_relex.data.schema import TYPED_PAIR
from ray_relex.data.shards import Shards
from ray_relex.distributed.work import Advance, Summary
from ray_relex.pipeline.stages import Stage, Stages
from ray_relex.storage import Location, digest

if TYPE_CHECKING:  # Torch takes seconds to import, and a driver that only directs workers needs none.
    from ray_relex.model.network import Network

MODEL = "model"


@dataclass(frozen=True)
class Hardware:
    gpu: bool | None
    precision: Precision

    @classmethod
    def of(cls, settings: Settings) -> Hardware:
        return cls(settings.cluster.gpu, settings.precision)


@dataclass(frozen=True)
class Model:
    """A stored model. `ranges` is the file that lets it run in int8, where that is not in its folder."""

    folder: Location
    key: object
    ranges: Location | None = None
    int8_check: Summary | None = None

    @classmethod
    def of(cls, stage: Stage) -> Model:
        return cls(stage.folder / MODEL, stage.key)

    @classmethod
    def at(cls, folder: Location) -> Model:
        """The user's own, told from another without reading its weights."""
        infos = (file.info() for file in folder.children())
        return cls(folder, digest([(info.path, info.size, info.mtime_ns) for info in infos]))

    def load(self, hardware: Hardware) -> Network:
        from ray_relex.model import int8
        from ray_relex.model.hardware import pick_device
        from ray_relex.model.network import Network

        ranges = int8.read(self.ranges) if self.ranges else None
        return Network.load(self.folder).for_inference(pick_device(hardware.gpu), hardware.precision, ranges)


def store_new(stages: Stages, key: object, make: Callable[[], Network]) -> Model:
    """Workers load the model from here, so they need no model hub."""

    def work(folder: Location, advance: Advance) -> Summary:
        make().save(folder / MODEL)
        return {}

    return Model.of(stages.run("encoder", "Load the encoder", key, work))


def in_int8(stages: Stages, role: str, model: Model, corpus: Shards | None, precision: Precision) -> Model:
    """The model, with ranges for int8 if its labels of the corpus stay the same with them."""
    from ray_relex.learning import quantization
    from ray_relex.model.int8 import FILE_NAME

    if precision != "auto" or not corpus or len(corpus) < quantization.LEAST_ROWS:
        return model

    def work(folder: Location) -> Summary:
        table = pa.concat_tables(corpus.take(corpus.sample(quantization.ROWS, seed=1), TYPED_PAIR))
        return {"metrics": quantization.check_int8(model.folder, table, folder / FILE_NAME)}

    stage = stages.compute("int8", f"Check the {role} in int8", [model.key, corpus.key], work)
    check = {name: value for name, value in stage.summary["metrics"].items() if name != "seconds"}
    if not check["used"]:
        return replace(model, int8_check=check)
    return Model(model.folder, stage.key, stage.folder / FILE_NAME, check)
