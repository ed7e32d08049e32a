"""The machine as a policy plans with it.

Nodes that no job can tell apart (same GPUs, partitions and maintenance windows) form a *class*.
Plans count nodes per class, and name them only when a job starts. On a plain machine there is one
class, and each policy is its textbook form.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from elastisim_py.scheduling import Cluster, Node

Counts = list[int]


def slack(time: float) -> float:
    """Planned times this close are equal. It is wider than the simulator's instant."""
    return 2e-9 + 2e-12 * time


class Partition(NamedTuple):
    """A limit of 0 is no limit."""

    name: str
    classes: tuple[int, ...]
    min_nodes: int = 0
    max_nodes: int = 0
    max_walltime: float = 0.0
    default_walltime: float = 0.0
    max_running_jobs_per_user: int = 0
    priority: float = 0.0


class NodeClass(NamedTuple):
    nodes: list[int]
    gpus: int
    windows: list[tuple[float, float]]


class Site:
    """Classes are numbered from the plainest up, the order in which jobs take them."""

    def __init__(self, nodes: Sequence[Node], cluster: Cluster) -> None:
        self.nodes = list(nodes)
        self.settings: dict[str, Any] = cluster.site.get("settings", {})
        partitions, windows = (cluster.site.get(key, []) for key in ("partitions", "maintenance"))
        rules = [*partitions, *windows]
        rules_of: list[tuple[int, ...]] = [()] * len(nodes)
        for number, rule in enumerate(rules):
            for node in rule["nodes"]:
                rules_of[node] += (number,)
        members: dict[tuple[int, tuple[int, ...]], list[int]] = {}
        for node, key in enumerate(zip((n.num_gpus for n in nodes), rules_of, strict=True)):
            members.setdefault(key, []).append(node)
        keys = sorted(members, key=lambda k: (k[0], sum(n < len(partitions) for n in k[1])))

        self.classes = [
            NodeClass(
                members[gpus, numbers],
                gpus,
                [(rules[n]["start"], rules[n]["end"]) for n in numbers if n >= len(partitions)],
            )
            for gpus, numbers in keys
        ]
        self.class_of = [0] * len(nodes)
        for number, node_class in enumerate(self.classes[1:], 1):
            for node in node_class.nodes:
                self.class_of[node] = number
        self.partitions = [
            Partition(
                classes=tuple(c for c, key in enumerate(keys) if number in key[1]),
                **{key: rule[key] for key in Partition._fields if key in rule},
            )
            for number, rule in enumerate(partitions)
        ] or [Partition("", tuple(range(len(keys))))]
        self.has_partitions = bool(partitions)
        self.window_ends: list[float] = sorted({window["end"] for window in windows})

    def usable(self, classes: Sequence[int], start: float, end: float) -> Sequence[int]:
        """The classes without maintenance between two times."""
        if not self.window_ends:
            return classes
        start, end = start + slack(start), max(start + 2 * slack(start), end - slack(end))
        return tuple(
            number
            for number in classes
            if not any(
                opens < end and start < closes for opens, closes in self.classes[number].windows
            )
        )

    def window_ends_after(self, time: float) -> list[float]:
        return self.window_ends[bisect_right(self.window_ends, time + slack(time)) :]

    def count(self, nodes: Sequence[int]) -> Counts:
        if len(self.classes) == 1:
            return [len(nodes)]
        counted = Counter(map(self.class_of.__getitem__, nodes))
        return [counted[number] for number in range(len(self.classes))]

    def size(self, classes: Iterable[int]) -> int:
        return sum(len(self.classes[number].nodes) for number in classes)


def take_in_order(offer: Counts, wanted: int) -> Counts:
    taken = []
    for count in offer:
        taken.append(min(count, wanted))
        wanted -= taken[-1]
    return taken
