"""A cluster as its slurm.conf describes it."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.platform.node_kind import NodeKind
from elastisim_py.formats.slurm.layout import Layout
from elastisim_py.formats.slurm.lines import Record, Setting, read_lines
from elastisim_py.formats.slurm.nodes import Node, read_nodes
from elastisim_py.formats.slurm.partitions import SlurmPartition, read_partitions
from elastisim_py.formats.slurm.platform import PFS_LINKS, write_platform
from elastisim_py.formats.slurm.policy import read_policy
from elastisim_py.formats.slurm.resources import (
    Selection,
    read_kinds,
    read_licences,
    read_selection,
)
from elastisim_py.formats.slurm.topology import Switch, read_tree
from elastisim_py.formats.slurm.unmodelled import (
    find_unmodelled,
    note_misspelt_keys,
    note_unmodelled,
    on_shared_nodes,
)
from elastisim_py.model.request import Request

LINES_OF_THEIR_OWN = ("nodename", "partitionname", "nodeset", "downnodes")


@dataclass(frozen=True)
class SlurmSite:
    """`unit` is what one simulated node stands for: "node" or "core"; or it is "shared".

    What only shared nodes need is read on demand, and its faults go to the findings then.
    """

    _nodes: dict[str, Node]
    partitions: list[SlurmPartition]
    _top: Switch
    _places_by_tree: bool
    _policy: dict[str, Any]
    unmodelled: list[Setting]
    settings: Record
    _gres_lines: list[Record]

    @property
    def nodes(self) -> int:
        return len(self._nodes)

    @property
    def cores(self) -> int:
        return sum(node.cores for node in self._nodes.values())

    @property
    def cores_per_node(self) -> int:
        """The commonest number."""
        return Counter(node.cores for node in self._nodes.values()).most_common(1)[0][0]

    @cached_property
    def kinds(self) -> dict[str, NodeKind]:
        """What jobs can ask for of each node, by its name."""
        return read_kinds(self._nodes, self._gres_lines)

    @cached_property
    def selection(self) -> Selection:
        return read_selection(self.settings)

    @cached_property
    def licences(self) -> dict[str, int]:
        return read_licences(self.settings)

    def line_of(self, node: str) -> Record:
        """The line that defines a node."""
        return self._nodes[node].line

    def host_names(self) -> dict[str, str]:
        """For the unit "shared": what the platform calls each node."""
        layout = self._layout("shared")
        return {name: layout.host_name(name) for name in self._nodes}

    def _layout(self, unit: str) -> Layout:
        if unit == "shared":
            return Layout(self.kinds, self._top, unit)
        kinds = {name: NodeKind(node.cores, node.gpus) for name, node in self._nodes.items()}
        return Layout(kinds, self._top, unit)

    def platform_xml(self, unit: str) -> str:
        return write_platform(self._layout(unit), self._top)

    def note_for_shared_nodes(self, requests: Collection[Request | None]) -> None:
        """Replaces the notes on what is not modelled, for jobs with these `resources`."""
        left_out = on_shared_nodes(self.unmodelled, self.selection, requests)
        note_unmodelled(left_out, self.settings.findings)

    def configuration(self, unit: str) -> dict[str, Any]:
        layout = self._layout(unit)
        options = dict(self._policy["scheduler_options"])
        if options.get("weight_size"):
            options |= {"site_cores": self.cores} if unit != "core" else {"site_nodes": self.nodes}
        if self._places_by_tree and unit != "core":
            options["placement"] = "fewest_switches"
        licences = self.licences if unit == "shared" else {}
        return {
            **self._policy,
            **({"cluster_resources": licences} if licences else {}),
            "scheduler_options": options,
            "partitions": [_partition(partition, layout) for partition in self.partitions],
            **{key: [link] for key, link in PFS_LINKS.items()},
        }


def _partition(partition: SlurmPartition, layout: Layout) -> dict[str, Any]:
    """A job may have what the largest nodes offer, and must need the least number of nodes."""
    sizes = sorted(map(layout.size, partition.nodes))
    least, most = partition.min_nodes, partition.max_nodes
    limits = {
        "min_nodes": sum(sizes[: least - 1]) + 1 if least > 1 else 0,
        "max_nodes": sum(sizes[-int(most) :]) if most < len(sizes) else 0,
        "max_walltime": partition.max_time,
        "default_walltime": partition.default_time,
        "priority": partition.job_factor,
    }
    stated = {key: value for key, value in limits.items() if 0 < value < math.inf}
    if partition.is_default:
        stated["default"] = True
    return {"name": partition.name, "nodes": layout.host_list(partition.nodes), **stated}


def read_slurm_conf(
    path: Path, files: InputFiles, changed: Callable[[list[Record]], list[Record]] = list
) -> SlurmSite | None:
    """`path` is the file or its folder. None after a fault, which is in `files.findings`."""
    findings = files.findings
    errors_before = findings.error_count
    path = path / "slurm.conf" if os.path.isdir(path) else path
    lines = changed(read_lines(path, files))
    if findings.error_count > errors_before:
        return None
    gres_lines = _lines_beside(path, "gres.conf", files)
    defined = read_nodes(lines, gres_lines)
    nodes = {name: node for name, node in defined.items() if node.is_usable}
    if not nodes and findings.error_count == errors_before:
        findings.error(str(path), "it has no NodeName line for a node that can run jobs")
    if findings.error_count > errors_before:
        return None
    general = (line for line in lines if line.kind not in LINES_OF_THEIR_OWN)
    settings = Record((s for line in general for s in line.settings.values()), findings)
    partitions = read_partitions(lines, defined)
    top = read_tree(_lines_beside(path, "topology.conf", files), nodes, defined)
    wants_tree = settings.word("topologyplugin").endswith("tree")
    if wants_tree and not top.name and not top.switches:
        remark = "no topology.conf with switches is beside this file; all nodes are put on one"
        settings.note("topologyplugin", remark)
    if os.path.isfile(unread := path.parent / "topology.yaml"):
        findings.note(str(unread), "it is not read; only topology.conf is")
    policy = read_policy(settings)
    unmodelled = find_unmodelled(settings, lines, partitions)
    note_unmodelled(unmodelled, findings)
    note_misspelt_keys(lines, findings)
    if findings.error_count > errors_before:
        return None
    by_tree = wants_tree and bool(top.switches)
    return SlurmSite(nodes, partitions, top, by_tree, policy, unmodelled, settings, gres_lines)


def _lines_beside(path: Path, name: str, files: InputFiles) -> list[Record]:
    beside = filter(os.path.isfile, (path.parent / name, path.parent / f"{name}.gz"))
    found = next(beside, None)
    return read_lines(found, files) if found else []
