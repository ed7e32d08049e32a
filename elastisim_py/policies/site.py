"""The machine as a policy plans with it.

Nodes that no job can tell apart (same resources, partitions and maintenance) form a *class*.
Plans for whole nodes count them per class, and name them only when a job starts. On a plain machine
there is one class, and each policy is its textbook form.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from typing import Any, final

from elastisim_py.model.inventory import Inventory, Need, fewest_nodes
from elastisim_py.model.nodes import NodeList, NodeSet
from elastisim_py.model.platform import Hardware
from elastisim_py.model.request import Request
from elastisim_py.model.site_info import Rule, SiteInfo

Counts = list[int]  # of nodes, for each class
Classes = tuple[int, ...]


def slack(time: float) -> float:
    """Planned times this close are equal. It is wider than the simulator's instant."""
    return 2e-9 + 2e-12 * time


@final
class Partition:
    """A partition's classes and limits. A limit of 0 is no limit."""

    def __init__(self, rule: Rule, classes: Classes) -> None:
        self.classes = classes
        self.name: str = rule.get("name", "")
        self.min_nodes: int = rule.get("min_nodes", 0)
        self.max_nodes: int = rule.get("max_nodes", 0)
        self.max_walltime = float(rule.get("max_walltime", 0))
        self.default_walltime = float(rule.get("default_walltime", 0))
        self.max_running_jobs_per_user: int = rule.get("max_running_jobs_per_user", 0)
        self.priority = float(rule.get("priority", 0))
        self.offers: dict[
            tuple[int, Request | None], list[Offer]
        ] = {}  # remembered by `Site.offers`


@final
class Offer:
    """The `size` nodes of a partition that suit a job with so many GPUs on each.

    Where nodes are shared, `need` is what the job takes of them. Its totals need the `fewest`.
    """

    def __init__(self, gpus: int, classes: Classes, size: int) -> None:
        self.gpus = gpus
        self.classes = classes
        self.size = size
        self.need: Need | None = None
        self.fewest = 1


@final
class NodeClass:
    """Nodes with the same resources, partitions and maintenance windows."""

    def __init__(self, nodes: NodeList, gpus: int, windows: list[Rule]) -> None:
        self.nodes = nodes
        self.gpus = gpus
        self.windows = [(float(window["start"]), float(window["end"])) for window in windows]


@final
class Site:
    """The classes and partitions. Classes are numbered in the order in which jobs take them.

    `inventory` is None if all jobs hold whole nodes.
    """

    def __init__(self, info: SiteInfo, inventory: Inventory | None) -> None:
        self.inventory = inventory
        self.settings: dict[str, Any] = info.settings
        self.grace_period = float(self.settings.get("job_kill_grace_period", 0))
        self.size = len(info.hardware)
        self.hardware: list[Hardware] = info.hardware
        powers = {each.power for each in set(info.hardware) if each.power is not None}
        self.boot_time: float = max([power.boot_time for power in powers], default=0.0)
        self.shutdown_time: float = max([power.shutdown_time for power in powers], default=0.0)
        self.has_instant_boots = any(not power.boot_time for power in powers)
        self._info = info
        self._localities: list[tuple[str, ...]] = []

        members = _group_nodes(info, by_resources=inventory is not None)
        keys = sorted(members, key=lambda key: (key[0], len(key[1])))  # the plainest first
        self.classes = [
            NodeClass(NodeList.of(members[key]), key[0], [info.maintenance[n] for n in key[2]])
            for key in keys
        ]
        self.has_partitions = bool(info.partitions)
        self.partitions = [
            Partition(rule, tuple(index for index, key in enumerate(keys) if number in key[1]))
            for number, rule in enumerate(info.partitions)
        ] or [Partition({}, tuple(range(len(keys))))]
        self.limits_users = any(each.max_running_jobs_per_user for each in self.partitions)
        self.window_ends = sorted({float(window["end"]) for window in info.maintenance})

        # All nodes as ranges of one class each: where each range stops, and its class.
        ranges = sorted(
            (stop, number)
            for number, each in enumerate(self.classes)
            for _, stop in each.nodes.spans
        )
        self._stops = [stop for stop, _ in ranges]
        self._class_of_range = [number for _, number in ranges]
        self._unions: dict[Classes, NodeSet] = {}

    @property
    def localities(self) -> list[tuple[str, ...]]:
        """For each node, the zones and switches above it."""
        if not self._localities:
            self._localities = self._info.localities()
        return self._localities

    def offers(self, partition: Partition, most_gpus: int, request: Request | None) -> list[Offer]:
        """What a partition has for a job that can use so many GPUs; the best equipped first."""
        offers = partition.offers.get((most_gpus, request))
        if offers is None:
            levels = {min(self.classes[number].gpus, most_gpus) for number in partition.classes}
            offers = [self._offer(partition, gpus, request) for gpus in sorted(levels)[::-1]]
            partition.offers[most_gpus, request] = offers
        return offers

    def _offer(self, partition: Partition, gpus: int, request: Request | None) -> Offer:
        classes = [n for n in partition.classes if self.classes[n].gpus >= gpus]
        if self.inventory is None or request is None:
            return Offer(gpus, tuple(classes), sum([self.classes[n].nodes.size for n in classes]))
        need = self.inventory.need(request, gpus)
        rooms = {
            n: self.inventory.room_when_empty(need, self.classes[n].nodes.first) for n in classes
        }
        classes = [number for number in classes if rooms[number]]
        offer = Offer(gpus, tuple(classes), sum([self.classes[n].nodes.size for n in classes]))
        offer.need = need
        offer.fewest = fewest_nodes(
            need.tasks, [(rooms[n], self.classes[n].nodes.size) for n in classes]
        )
        return offer

    def usable(self, classes: Classes, start: float, end: float) -> Classes:
        """The classes without maintenance between two times."""
        if not self.window_ends:
            return classes
        return tuple([number for number in classes if not self.is_closed(number, start, end)])

    def is_closed(self, number: int, start: float, end: float) -> bool:
        """Whether a class has maintenance between two times."""
        for opens, closes in self.classes[number].windows:
            if start + slack(start) < closes and opens < max(
                start + 2 * slack(start), end - slack(end)
            ):
                return True
        return False

    def next_window_end(self, time: float) -> float:
        """Infinity if no maintenance window ends after that time."""
        ends = self.window_ends
        index: int = bisect_right(ends, time + slack(time)) if ends else 0
        return ends[index] if index < len(ends) else math.inf

    def window_ends_after(self, time: float) -> list[float]:
        return self.window_ends[bisect_right(self.window_ends, time + slack(time)) :]

    def class_of(self, node: int) -> int:
        return self._class_of_range[bisect_right(self._stops, node)]

    def count(self, nodes: NodeList) -> Counts:
        if len(self.classes) == 1:
            return [nodes.size]
        counts = [0] * len(self.classes)
        for start, stop in nodes.spans:
            index: int = bisect_right(self._stops, start)
            while start < stop:
                until = min(stop, self._stops[index])
                counts[self._class_of_range[index]] += until - start
                start = until
                index += 1
        return counts

    def among(self, nodes: NodeList, classes: Classes) -> NodeList:
        """Those of the nodes that are in one of the classes."""
        if len(classes) == len(self.classes):
            return nodes
        if classes not in self._unions:
            spans = [span for number in classes for span in self.classes[number].nodes.spans]
            self._unions[classes] = NodeSet.of_spans(spans)
        return self._unions[classes].select(nodes.spans, inside=True)


# GPUs, partitions, windows, and a number for the other resources.
_ClassKey = tuple[int, tuple[int, ...], tuple[int, ...], int]


def _group_nodes(info: SiteInfo, *, by_resources: bool) -> dict[_ClassKey, list[int]]:
    partitions_of, windows_of = _rules_by_node(info.partitions), _rules_by_node(info.maintenance)
    kinds: dict[Hardware, int] = {}
    if by_resources:
        numbers: dict[object, int] = {}
        for kind in dict.fromkeys(info.hardware):
            equipment = tuple(kind.resources().items()), kind.gpu_type, kind.features
            kinds[kind] = numbers.setdefault(equipment, len(numbers))
    members: dict[_ClassKey, list[int]] = {}
    for node, hardware in enumerate(info.hardware):
        number = kinds[hardware] if by_resources else 0
        key = hardware.num_gpus, partitions_of.get(node, ()), windows_of.get(node, ()), number
        members.setdefault(key, []).append(node)
    return members


def _rules_by_node(rules: list[Rule]) -> dict[int, tuple[int, ...]]:
    found: dict[int, tuple[int, ...]] = {}
    for number, rule in enumerate(rules):
        for node in rule["nodes"]:
            found[node] = (*found.get(node, ()), number)
    return found


def take_in_order(offer: Counts, wanted: int) -> Counts:
    taken = offer.copy()
    for number in range(len(offer)):
        taken[number] = min(offer[number], wanted)
        wanted -= taken[number]
    return taken


def add_to(counts: Counts, change: Counts, times: int = 1) -> None:
    for number in range(len(change)):
        counts[number] += times * change[number]


def total(counts: Counts) -> int:
    found = 0
    for count in counts:
        found += count
    return found


def total_in(counts: Counts, classes: Classes) -> int:
    found = 0
    for number in classes:
        found += counts[number]
    return found


def only_in(counts: Counts, classes: Classes) -> Counts:
    """The same counts, with 0 for each other class."""
    if len(classes) == len(counts):
        return counts
    kept = [0] * len(counts)
    for number in classes:
        kept[number] = counts[number]
    return kept
