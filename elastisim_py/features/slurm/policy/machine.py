"""The nodes as Slurm sees them, and the shapes of the jobs that ask for them."""

from __future__ import annotations

import re
from typing import Final, final

from msgspec.structs import replace

from elastisim_py.features.slurm.model import Configuration
from elastisim_py.features.slurm.policy.masks import between, mask_of, numbers, size
from elastisim_py.model.inventory import ONE, Inventory, Need
from elastisim_py.model.platform import Hardware, Platform
from elastisim_py.model.request import CORES, GPUS, MEMORY, Request
from elastisim_py.model.site_rules import expand_hosts

MIB: Final = 1048576.0

Counts = dict[str, float]  # trackable resources, by Slurm's names


@final
class Kind:
    """All nodes of equal hardware. `first` is one of them."""

    def __init__(self, hardware: Hardware, nodes: list[int]) -> None:
        self.hardware = hardware
        self.mask = mask_of(nodes)
        self.first = nodes[0]
        self.cpus: int = hardware.cores


@final
class Shape:
    """What a job needs of nodes. Without `tasks`, it needs the same on each.

    `suited` are the nodes that could take a part of it if they were empty. `roomy` and `seen` are
    kept by the `Vacancy` of the present.
    """

    def __init__(self, machine: Machine, need: Need, least: int, most: int) -> None:
        self.need = need
        self.tasks = need.tasks
        self.is_whole = need.is_exclusive
        self.min_nodes = least
        self.max_nodes = min(most, need.tasks) if need.tasks else most
        cores: float = dict(need.request.amounts + need.request.totals).get(CORES, 1.0)
        self.is_serial = least == 1 and cores <= 1
        totals: dict[str, float] = dict(need.request.totals)
        self.cores_per_task = int(totals.get(CORES, 0.0) * ONE) // max(1, need.tasks)
        self.memory_per_task = int(totals.get(MEMORY, 0.0)) // max(1, need.tasks)
        self.suited = 0
        self.needs_empty_nodes = True
        self.rooms: list[tuple[int, int]] = []  # of the empty nodes of each kind, largest first
        for kind in machine.kinds:
            room = machine.inventory.room_when_empty(need, kind.first)
            if room and not need.lack_in_cluster(machine.inventory.cluster):
                self.suited |= kind.mask
                self.rooms.append((room, kind.mask))
                if not self.is_whole and dict(need.request.amounts).get(CORES, 0.0) < kind.cpus:
                    self.needs_empty_nodes = False
        self.rooms.sort(reverse=True)
        self.roomy = 0
        self.seen = -1


@final
class Machine:
    """The platform's nodes, by Slurm's names, weights and features."""

    def __init__(
        self, configuration: Configuration, platform: Platform, inventory: Inventory
    ) -> None:
        self.inventory = inventory
        self.memory_index = 1 + inventory.names.index(MEMORY) if MEMORY in inventory.names else 0
        self.count = len(platform.nodes)
        self.all = between(0, self.count)
        self.is_linear: bool = configuration.is_linear
        self.packs_serial_at_end: bool = configuration.parameters.pack_serial_at_end
        by_host = {node.name: number for number, node in enumerate(platform.nodes)}
        self.numbers: dict[str, int] = {n.name: by_host[n.host] for n in configuration.nodes}
        alike: dict[Hardware, list[int]] = {}
        for number, host in enumerate(platform.nodes):
            alike.setdefault(host.hardware, []).append(number)
        self.kinds = [Kind(hardware, nodes) for hardware, nodes in alike.items()]
        self.cpus = self.cpus_of(self.all)
        weighing: dict[int, list[int]] = {}
        for node in configuration.nodes:
            weighing.setdefault(node.weight, []).append(self.numbers[node.name])
        self.weights = [mask_of(weighing[weight]) for weight in sorted(weighing)]
        self._shapes: dict[tuple[Request, int, int, int, bool], Shape] = {}
        self._constraints: dict[str, int] = {"": self.all}

    def shape(self, request: Request, gpus: int, least: int, most: int, is_whole: bool) -> Shape:
        """Equal shapes are one object."""
        key = request, gpus, least, most, is_whole
        shape = self._shapes.get(key)
        if shape is None:
            need = self.inventory.need(
                replace(request, exclusive=True) if is_whole else request, gpus
            )
            shape = self._shapes[key] = Shape(self, need, least, most)
        return shape

    def cpus_of(self, nodes: int) -> int:
        """When they are empty."""
        cpus = 0
        for kind in self.kinds:
            cpus += kind.cpus * size(nodes & kind.mask)
        return cpus

    def named(self, names: tuple[str, ...]) -> int:
        """Those of the nodes that still exist."""
        return mask_of([self.numbers[name] for name in names if name in self.numbers])

    def listed(self, host_list: str) -> int:
        """The same for a host list. One that cannot be read has no nodes."""
        try:
            return self.named(tuple(expand_hosts(host_list))) if host_list else 0
        except ValueError:
            return 0

    def with_memory(self, mebibytes: float) -> int:
        """The nodes that have so much, or whose memory is unknown."""
        return sum([k.mask for k in self.kinds if not 0 < k.hardware.memory < mebibytes * MIB])

    def satisfying(self, constraint: str) -> int:
        """The nodes for a `--constraint`. Where it counts nodes, any of its features will do."""
        if constraint not in self._constraints:
            text = constraint.lower()
            if "*" in text:
                text = re.sub(r"\*\d*", "", text).replace("&", "|")
            self._constraints[constraint] = self._evaluated(re.findall(r"[^][()&|,]+|.", text))
        return self._constraints[constraint]

    def _evaluated(self, words: list[str]) -> int:
        """From left to right, as in Slurm."""
        nodes, operator = self.all, "&"
        outer: list[tuple[int, str]] = []
        for word in words:
            if word in ("&", ",", "|"):
                operator = word
            elif word in ("(", "["):
                outer.append((nodes, operator))
                nodes, operator = self.all, "&"
            elif word not in (")", "]"):
                having = sum(
                    [k.mask for k in self.kinds if word in map(str.lower, k.hardware.features)]
                )
                nodes = nodes | having if operator == "|" else nodes & having
            elif outer:
                before, operator = outer.pop()
                nodes = before | nodes if operator == "|" else before & nodes
        return nodes

    def capacity(self, nodes: int) -> Counts:
        """All that the nodes have."""
        counts: Counts = {"node": float(size(nodes))}
        for kind in self.kinds:
            for name, amount in kind.hardware.resources().items():
                _add(counts, name, amount * size(nodes & kind.mask), kind.hardware)
        for name, amount in self.inventory.cluster_by_name(self.inventory.cluster).items():
            counts[f"license/{name.lower()}"] = amount
        return counts

    def counts_of(self, shape: Shape, nodes: int, tasks: dict[int, int], is_whole: bool) -> Counts:
        """What Slurm books for a job on these nodes. With `is_whole`, that is all but memory."""
        counts: Counts = {"node": float(size(nodes))}
        request = shape.need.request
        for kind in self.kinds:
            count = size(nodes & kind.mask)
            if not count:
                continue
            held = {name: amount * count for name, amount in request.amounts}
            if shape.tasks:
                part = sum([tasks[node] for node in numbers(nodes & kind.mask)]) / shape.tasks
                held.update({name: amount * part for name, amount in request.totals})
            if is_whole:
                memory = held.get(MEMORY, 0.0)
                held.update({name: n * count for name, n in kind.hardware.resources().items()})
                held[MEMORY] = memory
            for name, amount in held.items():
                if name not in self.inventory.cluster_names:
                    _add(counts, name, amount, kind.hardware)
        for name, amount in request.amounts:
            if name in self.inventory.cluster_names:
                counts[f"license/{name.lower()}"] = amount
        counts.setdefault("cpu", counts["node"])
        return {name: round(amount * ONE) / ONE for name, amount in counts.items()}


def _add(counts: Counts, name: str, amount: float, hardware: Hardware) -> None:
    names = [f"gres/{name}"]
    if name == CORES:
        names = ["cpu"]
    elif name == MEMORY:
        names, amount = ["mem"], amount / MIB
    elif name == GPUS:
        names = ["gres/gpu", f"gres/gpu:{hardware.gpu_type}"]
    for each in names:
        counts[each] = counts.get(each, 0.0) + amount
