"""Where work runs, and what comes back from a worker."""

import pytest
import torch

from ray_relex import InputError
from ray_relex.config.settings import Cluster
from ray_relex.distributed.engine import Engine
from ray_relex.distributed.placement import Runner, Surroundings, Work, place
from ray_relex.distributed.resources import Group, Node, Plan
from ray_relex.distributed.waiting import Wait
from ray_relex.errors import StoppedError

ALONE, ONE_NODE = Surroundings(False, False, False), Surroundings(True, True, False)
SPREAD = Surroundings(True, True, True)


@pytest.mark.parametrize(
    ("work", "rows", "cluster", "around", "runner"),
    [
        (Work.CORPUS, 1000, Cluster(), ALONE, Runner.HERE),
        (Work.CORPUS, 10**5, Cluster(), ALONE, Runner.DATA),
        (Work.CORPUS, 1000, Cluster(actors=2), ALONE, Runner.DATA),
        (Work.CORPUS, 1000, Cluster(), ONE_NODE, Runner.DATA),
        (Work.CORPUS, 10**9, Cluster(ray=False), SPREAD, Runner.HERE),
        (Work.TABLES, 10**6, Cluster(), ALONE, Runner.HERE),
        (Work.TABLES, 10**6, Cluster(), ONE_NODE, Runner.DATA),
        (Work.TABLES, 1000, Cluster(actors=2), ALONE, Runner.DATA),
        (Work.SAMPLE, 100, Cluster(), ONE_NODE, Runner.HERE),
        (Work.SAMPLE, 100, Cluster(), SPREAD, Runner.WORKER),
        (Work.TRIAL_FIT, 0, Cluster(), SPREAD, Runner.TRAIN),
    ],
)
def test_work_runs_where_it_is_fastest_and_never_on_a_clusters_head(work, rows, cluster, around, runner):
    assert place(work, rows, 2, cluster, around)[0] is runner


def test_a_cluster_of_unknown_limits_refuses_nothing_and_is_asked_to_grow():
    plan = Plan(Cluster(workers=9), [Node(0, 0), Node(2, 0)], open_ended=True)
    assert plan.workers(32).size == 9
    assert plan.actors(shards=1000, runs_model=True).size > 2


@pytest.mark.ray
def test_a_workers_error_keeps_its_traceback_and_a_wait_ends():
    def divide(shard):
        return 1 / shard

    def refuse(shard):
        raise InputError("line 3: bad")

    threads, told = torch.get_num_threads(), []
    with Engine(Cluster(actors=2)) as engine:
        assert dict(engine.map(divide, [1, 2], 0, Work.TABLES)) == {1: 1, 2: 0.5}
        with pytest.raises(StoppedError, match=r"(?s)in divide.*ZeroDivisionError"):
            list(engine.map(divide, [0, 1], 0, Work.TABLES))
        with pytest.raises(InputError, match=r"^line 3: bad$"):
            list(engine.map(refuse, [0, 1], 0, Work.TABLES))
        with pytest.raises(StoppedError, match="no room for 1 worker with 1 CPU and 9 GPUs within 6 s"):
            Wait(Group(1, 1, 9), 6, told.append).for_room()
    assert told == ["Waiting for the cluster to have room for 1 worker with 1 CPU and 9 GPUs, for up to 6 s"]
    assert torch.get_num_threads() == threads
