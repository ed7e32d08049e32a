"""Checks that the machine has what the jobs ask for with `resources`."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache

from msgspec.structs import replace

from elastisim_py.formats.findings import Findings
from elastisim_py.formats.units import parse_count, parse_size, size_text
from elastisim_py.model.errors import did_you_mean, listed
from elastisim_py.model.inventory import Inventory, Need
from elastisim_py.model.job import JobSpec
from elastisim_py.model.platform import Hardware, Platform
from elastisim_py.model.request import BURST_BUFFER, CORES, GPUS, IN_BYTES, MEMORY, Request
from elastisim_py.model.settings import Settings
from elastisim_py.model.text import counted

NOTHING_IS_ASKED = (
    "it limits nothing, since no job has the key 'resources'; a log's jobs get it by --unit shared"
)
_WHERE_STATED = {
    CORES: "a host states them as the attribute core; with --nodes, give --cores-per-node",
    MEMORY: "a host states it as the property memory; with --nodes, give --memory-per-node",
    GPUS: "a host states them as the property num_gpus; with --nodes, give --gpus-per-node",
    BURST_BUFFER: "a host with node_local_bb=true states it as the property bb_capacity",
}
_MEANINGS = {
    **dict.fromkeys(["cpu", "cpus", "ncpus"], CORES),
    **dict.fromkeys(["mem", "ram"], MEMORY),
    **dict.fromkeys(["bb", "bb_capacity"], BURST_BUFFER),
}
_KEYS = (*_WHERE_STATED, "total", "gpu_type", "features", "exclusive")


def requests_of(jobs: Iterable[JobSpec]) -> set[Request]:
    return {job.resources for job in jobs if job.resources is not None}


def _names_in(requests: Iterable[Request]) -> set[str]:
    return {name for request in requests for name, _ in request.amounts + request.totals}


def without_unused_counts(platform: Platform, requests: set[Request]) -> Platform:
    """A number that no job asks for, such as a rack's, is no resource and tells no nodes apart."""
    asked = _names_in(requests)
    kinds = {node.hardware for node in platform.nodes}
    if all(name in asked for kind in kinds for name, _ in kind.counts):
        return platform
    kept = {
        kind: replace(kind, counts=tuple(pair for pair in kind.counts if pair[0] in asked))
        for kind in kinds
    }
    nodes = tuple(replace(node, hardware=kept[node.hardware]) for node in platform.nodes)
    return replace(platform, nodes=nodes)


def check_resource_names(
    platform: Platform, settings: Settings, requests: set[Request], place: str, findings: Findings
) -> None:
    """Each name that matters must mean one thing, and be readable on every host that has it."""
    asked = _names_in(requests)
    if settings.cluster_resources and not requests:
        findings.note(f"{place}: cluster_resources", NOTHING_IS_ASKED)
    if not (asked or settings.cluster_resources):
        return
    of_nodes = {name for node in platform.nodes for name, _ in node.hardware.counts}
    for name in sorted(of_nodes & settings.cluster_resources.keys()):
        cause = f"'{name}' is also a property of hosts in {platform.source}; rename one of them"
        findings.error(f"{place}: cluster_resources", cause)
    for name in asked & of_nodes:
        findings.withdraw(f"'{name}' is ignored; did you mean")
    needed = asked - {CORES, GPUS, BURST_BUFFER, *settings.cluster_resources}
    needed |= {"bb_capacity"} if BURST_BUFFER in asked else set()
    hosts = {node.properties: node.name for node in reversed(platform.nodes)}
    stated = {pair: host for pairs, host in hosts.items() for pair in pairs if pair[0] in needed}
    for (name, text), host in stated.items():
        try:
            (parse_size if name in (MEMORY, "bb_capacity") else parse_count)(text.strip() or "0")
        except ValueError as error:
            findings.error(f"{platform.source}: host '{host}'", f"{name}: {error}")


def check_requests(
    jobs: list[JobSpec], platform: Platform, settings: Settings, source: str, findings: Findings
) -> None:
    """Refuses each job that even the empty machine cannot hold. Equal faults are named once."""
    if not (requests := requests_of(jobs)):
        return
    machine = _Machine(platform, settings, any(request.splits_gpus for request in requests))
    fault_of = cache(machine.fault)
    positions: dict[str, list[int]] = {}
    for job in jobs:
        if job.resources is not None:
            request = machine.inventory.request_of(job)
            sizes = job.num_nodes_min, job.num_nodes_max, job.num_gpus_per_node_min
            if fault := fault_of(request, *sizes):
                positions.setdefault(fault, []).append(job.position)
    for name in sorted({name for request in requests for name in machine.spare_types(request)}):
        findings.note(source, f"no node has the GPU type '{name}'{_choices(name, machine.types)}")
    for fault, (first, *others) in positions.items():
        more = f" (and {len(others):,} more)" if others else ""
        findings.error(f"{source}: jobs[{first}].resources{more}", fault)


class _Machine:
    def __init__(self, platform: Platform, settings: Settings, splits_gpus: bool) -> None:
        self._counts = Counter(node.hardware for node in platform.nodes)
        self._cluster = settings.cluster_resources
        self._kinds = list(self._counts)
        self.inventory = Inventory(self._kinds, self._cluster, splits_gpus=splits_gpus)
        self.types = {kind.gpu_type for kind in self._kinds} - {""}
        self._names = {name for kind in self._kinds for name in kind.resources()}
        self._properties = {name for node in platform.nodes for name, _ in node.properties}

    def spare_types(self, request: Request) -> list[str]:
        """The types of GPU that no node has, in a request that names another as well."""
        missing = _missing(request.gpu_types, self.types)
        return missing if len(missing) < len(request.gpu_types) else []

    def fault(self, request: Request, least: int, most: int, gpus: int) -> str:
        """Why a job with these bounds on its nodes can never start, or nothing."""
        if fault := self._unknown_in(request):
            return fault
        need = self.inventory.need(request, gpus)
        for name, amount in request.amounts + request.totals:
            if amount > self._cluster.get(name, math.inf):
                has = _shown(name, self._cluster[name])
                return f"it needs {_shown(name, amount)} of '{name}', but the cluster has {has}"
        suited = [number for number, kind in enumerate(self._kinds) if not need.mismatch(kind)]
        if not suited:
            return f"no node has {' and '.join(_demands(request))} together"
        rooms = Counter[int]()
        for number in suited:
            if room := need.room(self.inventory.capacities[number]):
                rooms[room] += self._counts[self._kinds[number]]
        if not rooms:
            return self._too_small(need, [self._kinds[number] for number in suited], gpus)
        if (nodes := rooms.total()) < least:
            return f"it needs {least} nodes with these resources, but the machine has {nodes}"
        tasks, left = 0, most
        for room, count in sorted(rooms.items(), reverse=True):
            tasks += room * min(count, left)
            left -= min(count, left)
        if tasks < request.tasks:
            where = "the machine" if most >= nodes else counted(most, "node")
            return f"it has {request.tasks} tasks, but only {tasks} fit on {where}"
        return ""

    def _unknown_in(self, request: Request) -> str:
        for name, amount in request.amounts + request.totals:
            if amount and name not in self._names and name not in self._cluster:
                return f"the machine has no '{name}'{self._hint(name)}"
        features = {feature for kind in self._kinds for feature in kind.features}
        for noun, key, wanted, known in (
            ("GPU type", "gpu_type", request.gpu_types, self.types),
            ("feature", "features", request.features, features),
        ):
            missing = _missing(wanted, known)
            # Any one of the types will do, so a list may name some that another machine has.
            if missing and (key == "features" or len(missing) == len(wanted)):
                hint = _choices(missing[0], known) or f"; a host states it as the property {key}"
                return f"no node has the {noun} '{missing[0]}'{hint}"
        return ""

    def _hint(self, name: str) -> str:
        if name in _WHERE_STATED:
            return f"; {_WHERE_STATED[name]}"
        known = sorted({*_KEYS, *self._cluster, *self._properties} - {name})
        hint = did_you_mean(_MEANINGS.get(name.lower(), name), known)
        return hint or "; give hosts a property of that name, or put it in cluster_resources"

    def _too_small(self, need: Need, kinds: list[Hardware], gpus: int) -> str:
        request = need.request
        each = {name: amount / request.tasks for name, amount in request.totals}
        wanted = {GPUS: float(gpus)} | dict(request.amounts) | each
        wanted = {name: amount for name, amount in wanted.items() if name not in self._cluster}
        demands = _demands(request)
        node = f"node with {' and '.join(demands)}" if demands else "node"
        for name, amount in wanted.items():
            if amount > (most := max(kind.resources().get(name, 0.0) for kind in kinds)):
                needs = f"{'a task' if name in each else 'it'} needs {_shown(name, amount)}"
                hint = f"; {_WHERE_STATED[CORES]}" if name == CORES and most == 1 else ""
                return (
                    f"{needs} of '{name}', but no {node} has more than {_shown(name, most)}{hint}"
                )
        amounts = (
            f"{_shown(name, amount)} of '{name}'" for name, amount in wanted.items() if amount
        )
        return f"no {node} has {' and '.join(amounts)} together"


def _missing(wanted: Iterable[str], known: Iterable[str]) -> list[str]:
    folded = {name.casefold() for name in known}
    return [name for name in wanted if name.casefold() not in folded]


def _demands(request: Request) -> list[str]:
    types = [f"the GPU type {' or '.join(request.gpu_types)}"] if request.gpu_types else []
    return types + [f"the feature {feature}" for feature in request.features]


def _choices(name: str, known: Collection[str]) -> str:
    if not known:
        return ""
    return did_you_mean(name, known) or f"; there are {listed(sorted(known))}"


def _shown(name: str, amount: float) -> str:
    return size_text(amount) if name in IN_BYTES or amount >= 1e9 else f"{amount:.15g}"
