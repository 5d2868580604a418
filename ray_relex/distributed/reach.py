"""Whether every node sees the places that the driver does."""

import socket
import uuid
from collections.abc import Sequence
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ray_relex.errors import InputError
from ray_relex.storage import Location

Server = tuple[str, int]
_CONNECT_SECONDS = 10


def check_reach(
    written: Sequence[Location], read: Sequence[Location], server: Server | None, newcomer: dict[str, int]
) -> None:
    """A folder of the same name on another disk is no use, so each that is `written` gets a file to look for.

    With no other node up, the resources `newcomer` are asked for, so that an autoscaler starts a node to try from.
    """
    ours = ray.get_runtime_context().get_node_id()
    others = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["NodeID"] != ours]
    places: list[dict[str, Any]] = [
        {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=True)} for node in others
    ] or [newcomer]
    probes = [(folder, folder / f".probe-{uuid.uuid4().hex}") for folder in written]

    # Defined here so that it is sent whole: a node needs nothing but pyarrow to answer.
    def first_fault(sought: list[tuple[str, Any, str]]) -> tuple[str, str] | None:
        here = ray.util.get_node_ip_address()
        for name, filesystem, path in sought:
            try:
                if filesystem.get_file_info(path).type.name == "NotFound":
                    return here, name
            except OSError as error:
                return here, f"{name} ({error})"
        if server:
            try:
                socket.create_connection(server, _CONNECT_SECONDS).close()
            except OSError:
                return here, f"the MLflow server at {server[0]}:{server[1]}"
        return None

    try:
        for _, probe in probes:
            probe.write_text("")
        sought = [(str(name), file.filesystem, file.path) for name, file in [*probes, *zip(read, read, strict=True)]]
        faults = ray.get([ray.remote(first_fault).options(**place).remote(sought) for place in places])
    finally:
        for _, probe in probes:
            probe.delete()
    for node, what in filter(None, faults):
        raise InputError(
            f"The node {node} cannot reach {what}. On several machines, keep the output and any model in a place "
            "that all share, such as s3://, and pass an MLflow server that all can reach as --tracking-uri"
        )
