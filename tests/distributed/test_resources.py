import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from helpers import ROOT

from ray_relex import InputError
from ray_relex.config.settings import Cluster
from ray_relex.distributed.resources import Group, Node, Plan

LAPTOP, GPU_CLUSTER = [Node(2, 0)], [Node(0, 0), Node(16, 4), Node(16, 4)]


@pytest.mark.parametrize(
    ("cluster", "nodes", "workers", "actors"),
    [
        (Cluster(), LAPTOP, Group(1, 2, 0), Group(2, 1, 0)),
        (Cluster(workers=2, actors=1), LAPTOP, Group(2, 1, 0), Group(1, 2, 0)),
        (Cluster(), [Node(16, 0), Node(8, 0)], Group(2, 8, 0), Group(6, 4, 0)),
        (Cluster(), GPU_CLUSTER, Group(1, 4, 1), Group(8, 4, 1)),
        (Cluster(gpu=False), GPU_CLUSTER, Group(2, 16, 0), Group(8, 4, 0)),
    ],
)
def test_the_plan_uses_what_the_cluster_has(cluster, nodes, workers, actors):
    plan = Plan(cluster, nodes)
    assert (plan.workers(batch_size=32), plan.actors(shards=100, runs_model=True)) == (workers, actors)


@pytest.mark.parametrize(
    ("cluster", "nodes", "message"),
    [
        (Cluster(workers=3), LAPTOP, "has 2 CPUs"),
        (Cluster(workers=9), GPU_CLUSTER, "has 8 GPUs"),
        (Cluster(gpu=True), LAPTOP, "no GPU"),
    ],
)
def test_a_request_that_could_never_be_met_is_refused(cluster, nodes, message):
    with pytest.raises(InputError, match=message):
        Plan(cluster, nodes).workers(batch_size=32)


def test_trials_that_run_together_fit_together():
    plan = Plan(Cluster(workers=2), GPU_CLUSTER)
    assert plan.fits_at_once() * plan.workers(32, plan.fits_at_once()).size == 8
    assert Plan(Cluster(workers=2), LAPTOP).fits_at_once() == 1


@pytest.fixture
def cluster_file():
    return yaml.safe_load((ROOT / "cluster.yaml").read_text())


def test_cluster_yaml_fits_rays_schema(cluster_file):
    import ray

    schema = json.loads((Path(ray.__file__).parent / "autoscaler" / "ray-schema.json").read_text())
    jsonschema.validate(cluster_file, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(cluster_file | {"max_wrokers": 1}, schema)


def test_cluster_yaml_has_a_cpu_head_gpu_workers_and_nothing_open(cluster_file):
    types = cluster_file["available_node_types"]
    head, workers = types.pop(cluster_file["head_node_type"]), *types.values()
    assert "GPU" not in head["resources"]
    assert workers["resources"]["GPU"] > 0 == workers["min_workers"] < workers["max_workers"]
    assert all(node["node_config"]["SecurityGroupIds"] for node in (head, workers))
    assert re.findall(r"--dashboard-host=(\S+)", " ".join(cluster_file["head_start_ray_commands"])) == ["127.0.0.1"]
    assert "--constraint" in " ".join(cluster_file["setup_commands"])
    assert "0.0.0.0" not in (ROOT / "cluster.yaml").read_text()
