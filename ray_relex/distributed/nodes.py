"""What the connected Ray cluster has."""

from typing import Any

import ray
from ray._private.state import state
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ray_relex.distributed.resources import Node

_UNBOUNDED_GROUP = 1000


def live_nodes() -> list[Node]:
    return [_node(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def possible_nodes() -> list[Node]:
    """The nodes that the autoscaler may start, or else those that are up."""
    config = state.get_cluster_config()  # Ray has no public call for the autoscaler's limits.
    groups = config.node_group_configs if config else []
    possible = [
        _node(group.resources)
        for group in groups
        for _ in range(_UNBOUNDED_GROUP if group.max_count < 0 else min(group.max_count, _UNBOUNDED_GROUP))
    ]
    return max(live_nodes(), possible, key=lambda nodes: sum(node.cpus for node in nodes))


def on_loopback() -> bool:
    return all(node["NodeManagerAddress"].startswith("127.") for node in ray.nodes() if node["Alive"])


def beside_driver() -> dict[str, Any]:
    """Options for a helper actor that must outlive any other node."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return {"num_cpus": 0, "scheduling_strategy": here}


def _node(resources: dict[str, float]) -> Node:
    return Node(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)))
