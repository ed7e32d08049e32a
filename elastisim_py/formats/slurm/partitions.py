"""The partitions of slurm.conf."""

from __future__ import annotations

import math
from typing import NamedTuple

from elastisim_py.formats.fields import shown
from elastisim_py.formats.slurm.lines import Record, with_defaults
from elastisim_py.formats.slurm.nodes import Node, known_nodes, read_node_sets
from elastisim_py.model.errors import listed


class SlurmPartition(NamedTuple):
    """Times are in seconds. Where there is no limit, it is infinite."""

    name: str
    nodes: list[str]
    min_nodes: int
    max_nodes: float
    max_time: float
    default_time: float
    job_factor: int
    line: Record
    is_default: bool = False


def read_partitions(lines: list[Record], nodes: dict[str, Node]) -> list[SlurmPartition]:
    """Those that can start jobs: the default one first, and those for a few users last."""
    sets = read_node_sets(lines, nodes)
    defined: dict[str, SlurmPartition] = {}
    for line in with_defaults(lines, "partitionname"):
        members = [
            name for name in known_nodes(line, "nodes", nodes, sets) if nodes[name].is_usable
        ]
        partition = _read_partition(line, members)
        if partition.name in defined:
            line.refuse("partitionname", f"{shown(partition.name)} is defined twice")
        defined[partition.name] = partition
    if not defined:
        return []
    working = [partition for partition in defined.values() if _starts_jobs(partition)]
    _account_for_the_rest(defined, working, nodes)
    # Of several that claim it, Slurm makes the last the default.
    default = next((p for p in reversed(working) if p.line.flag("default")), None)
    others = sorted((p for p in working if p is not default), key=lambda p: _is_restricted(p.line))
    if default:
        return [default._replace(is_default=True), *others]
    if len(others) > 1:
        order = listed(partition.name for partition in others)
        remark = f"a job that names none goes to the first of these that admits it: {order}"
        others[0].line.note("partitionname", f"no working partition is the default, so {remark}")
    return others


def _read_partition(line: Record, members: list[str]) -> SlurmPartition:
    if line.word("state") not in ("", "up", "down", "drain", "inactive"):
        found = shown(line.text("state"))
        line.refuse("state", f"expected UP, DOWN, DRAIN or INACTIVE, found {found}")
    max_time = line.seconds("maxtime")
    has_default = line.word("defaulttime") != "none"
    return SlurmPartition(
        name=line.text("partitionname"),
        nodes=members,
        min_nodes=line.count("minnodes", 0),
        max_nodes=line.limit("maxnodes"),
        max_time=max_time,
        default_time=min((has_default and line.seconds("defaulttime")) or math.inf, max_time),
        job_factor=line.count("priority", line.count("priorityjobfactor", 1)),
        line=line,
    )


def _starts_jobs(partition: SlurmPartition) -> bool:
    has_room = max(1, partition.min_nodes) <= min(partition.max_nodes, len(partition.nodes))
    return partition.line.word("state") in ("", "up") and has_room and partition.max_time > 0


def _is_restricted(line: Record) -> bool:
    is_for_some = any(line.word(key) not in ("", "all") for key in ("allowgroups", "allowaccounts"))
    return is_for_some or any(map(line.flag, ("hidden", "rootonly", "reqresv")))


def _account_for_the_rest(
    defined: dict[str, SlurmPartition], working: list[SlurmPartition], nodes: dict[str, Node]
) -> None:
    idle = [partition for partition in defined.values() if not _starts_jobs(partition)]
    if not working:
        idle[0].line.refuse("partitionname", "no partition is up and has room for a job")
        return
    if idle:
        names = listed(partition.name for partition in idle)
        remark = f"partitions that are not up or have no room for a job are left out: {names}"
        idle[0].line.note("partitionname", remark)
    used = {name for partition in working for name in partition.nodes}
    if unused := [name for name, node in nodes.items() if node.is_usable and name not in used]:
        remark = f"nodes in no working partition count, but stay idle: {listed(unused, 3)}"
        working[0].line.note("partitionname", remark)
