"""What the connected Ray cluster has, and what its autoscaler may add."""

import os
from pathlib import Path
from typing import Any

import ray
import yaml
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ray_relex.config.settings import Cluster
from ray_relex.distributed.resources import Node, Plan

_MOST_NODES = 1000


def live_nodes() -> list[Node]:
    return [_node(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def survey(cluster: Cluster) -> Plan:
    """Ray has no public call for an autoscaler's limits, but `ray up` leaves its cluster file on the head."""
    live, file = live_nodes(), Path.home() / "ray_bootstrap_config.yaml"
    written = (yaml.safe_load(file.read_text()) if file.exists() else None) or {}
    if possible := nodes_of(written):
        return Plan(cluster, max(possible, live, key=lambda nodes: sum(node.cpus for node in nodes)))
    managed = "available_node_types" in written or _started_by_autoscaler()
    return Plan(cluster, live, open_ended=managed or not any(node.cpus for node in live))


def nodes_of(cluster_file: dict[str, Any]) -> list[Node]:
    """The head and the most workers that a cluster file allows, or none if it does not tell their CPUs."""
    types, most = cluster_file.get("available_node_types", {}), cluster_file.get("max_workers", _MOST_NODES)
    if not types or any("CPU" not in kind.get("resources", {}) for kind in types.values()):
        return []
    head = cluster_file["head_node_type"]
    workers = [
        _node(kind["resources"])
        for name, kind in types.items()
        for _ in range(min(_MOST_NODES, kind.get("max_workers", 0 if name == head else most)))
    ]
    return [_node(types[head]["resources"]), *sorted(workers, key=lambda node: (-node.gpus, -node.cpus))[:most]]


def on_loopback() -> bool:
    return all(node["NodeManagerAddress"].startswith("127.") for node in ray.nodes() if node["Alive"])


def beside_driver() -> dict[str, Any]:
    """Options for a helper actor that must outlive any other node."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return {"num_cpus": 0, "scheduling_strategy": here}


def _started_by_autoscaler() -> bool:
    """KubeRay switches Ray's own monitor off where it runs an autoscaler, and gives every pod an instance id."""
    if command := os.environ.get("KUBERAY_GEN_RAY_START_CMD"):
        return "--no-monitor" in command
    return "RAY_CLOUD_INSTANCE_ID" in os.environ


def _node(resources: dict[str, float]) -> Node:
    return Node(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)))
