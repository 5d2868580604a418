"""Whether every node sees the places that the driver does."""

import socket
import uuid
from collections.abc import Sequence
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ray_relex.storage import Location

type Server = tuple[str, int]
_CONNECT_SECONDS = 10


def unreached(written: Sequence[Location], read: Sequence[Location], server: Server | None) -> str | None:
    """The first node that cannot reach one of these, and what that is.

    A folder of the same name on another disk is no use, so each that is `written` gets a file to look for, and each
    file that is `read` must have the driver's size and time.
    """
    ours = ray.get_runtime_context().get_node_id()
    others = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["NodeID"] != ours]
    probes = [(folder, folder / f".probe-{uuid.uuid4().hex}") for folder in written]

    # Defined here so that they are sent whole: a node needs nothing but pyarrow to answer.
    def stamp(filesystem: Any, path: str) -> tuple[int | None, int]:
        info = filesystem.get_file_info(path)
        return info.size, (info.mtime_ns or 0) // 10**9

    def first_fault(sought: list[tuple[str, Any, str, Any]]) -> str | None:
        fault = f"the node {ray.util.get_node_ip_address()} cannot reach"
        for name, filesystem, path, expected in sought:
            try:
                if stamp(filesystem, path) != expected:
                    return f"{fault} {name}"
            except OSError as error:
                return f"{fault} {name} ({error})"
        if server:
            try:
                socket.create_connection(server, _CONNECT_SECONDS).close()
            except OSError:
                return f"{fault} the MLflow server at {server[0]}:{server[1]}"
        return None

    try:
        for _, probe in probes:
            probe.write_text("")
        named = [*probes, *zip(read, read, strict=True)]
        sought = [(str(name), file.filesystem, file.path, stamp(file.filesystem, file.path)) for name, file in named]
        on_each = (NodeAffinitySchedulingStrategy(node, soft=True) for node in others)
        task = ray.remote(first_fault)
        faults = ray.get([task.options(num_cpus=0, scheduling_strategy=node).remote(sought) for node in on_each])
    finally:
        for _, probe in probes:
            probe.delete()
    return next(filter(None, faults), None)
