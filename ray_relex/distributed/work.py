"""What is handed to a worker, and how its result or its error comes back."""

import gc
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ray_relex.config.settings import OBJECTS_BETWEEN_COLLECTIONS
from ray_relex.distributed.resources import Group
from ray_relex.errors import InputError, StoppedError

type Summary = dict[str, Any]
type Advance = Callable[[int, int], None]  # Told how much is done, and of how much.


@dataclass(frozen=True)
class Failure:
    """An error as plain data, since Ray would wrap the error itself and hide where it arose."""

    kind: type[Exception]
    message: str


def prepare_worker(group: Group) -> None:
    """For a process of Ray's that is about to run a model. Ray may have used it before, with other resources."""
    import torch

    from ray_relex.model.hardware import pick_device

    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    torch.set_num_threads(group.cpus)
    pick_device(bool(group.gpus))  # Fails if the GPU that Ray gave cannot be used.


def attempted[Result](work: Callable[[], Result]) -> Result | Failure:
    try:
        return work()
    except (InputError, StoppedError) as error:
        return Failure(type(error), str(error))
    except Exception:
        return Failure(StoppedError, f"A worker failed.\n{traceback.format_exc().rstrip()}")


def result_of[Result](outcome: Result | Failure) -> Result:
    if isinstance(outcome, Failure):
        raise outcome.kind(outcome.message)
    return outcome
