"""The one decision of where a piece of work runs."""

from dataclasses import dataclass
from enum import Enum, auto

from ray_relex.config.settings import Cluster

RAY_FROM_ROWS = 100_000
_TABLE_ROWS_WORTH_A_START = 2_000_000


class Work(Enum):
    TABLES = auto()
    """Reading or writing rows, with no model."""
    SAMPLE = auto()
    """A model on a bounded set of rows, such as the seeds or a dev set."""
    CORPUS = auto()
    """A model on all of the user's input."""
    JUDGE = auto()
    """A judge on its questions, which are few but slow."""
    TRIAL_FIT = auto()
    """One of the many fits of a search."""
    FIT = auto()


class Runner(Enum):
    HERE = "in this process"
    WORKER = "on one Ray worker"
    DATA = "on Ray Data"
    TRAIN = "on Ray Train"


@dataclass(frozen=True)
class Surroundings:
    """`cluster` is true where there was a Ray to join, and `running` also once a private one has started.

    `spread` is true where the CPUs or GPUs to work on are not simply those of this process's machine.
    """

    cluster: bool
    running: bool
    spread: bool


def place(work: Work, rows: int, pieces: int, settings: Cluster, around: Surroundings) -> tuple[Runner, str]:
    """Where the work runs, and why. `pieces` are its shards or, for a fit, the workers that it can keep busy."""
    if not settings.ray:
        return Runner.HERE, "cluster.ray is false"
    if work in (Work.FIT, Work.TRIAL_FIT):
        if settings.workers:
            return Runner.TRAIN, "workers were asked for"
        if around.spread or (around.cluster and work is Work.FIT):
            return Runner.TRAIN, "there is a cluster"
        if pieces > 1:
            return Runner.TRAIN, "the batch is large enough for several GPUs"
    elif settings.actors and (work in (Work.CORPUS, Work.JUDGE) or (work is Work.TABLES and pieces > 1)):
        return Runner.DATA, "actors were asked for"
    elif work is Work.TABLES:
        if pieces > 1 and rows >= (RAY_FROM_ROWS if around.running else _TABLE_ROWS_WORTH_A_START):
            return Runner.DATA, "the input is large"
    elif rows >= RAY_FROM_ROWS:
        return Runner.DATA, "the input is large"
    elif work in (Work.CORPUS, Work.JUDGE) and around.cluster:
        return Runner.DATA, "there is a cluster"
    elif around.spread:
        return Runner.WORKER, "a cluster's head only directs the work"
    return Runner.HERE, "starting workers would take longer than it saves"
