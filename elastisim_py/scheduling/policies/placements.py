"""Which of the free nodes a job gets, and which of its own it gives up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from elastisim_py.scheduling import Job, Node
from elastisim_py.scheduling.policies.entry import Entry


@dataclass
class LowestIds:
    """Free nodes by id; a job gives up its highest ranks."""

    def choose(self, free: list[int], count: int, entry: Entry, nodes: Sequence[Node]) -> list[int]:
        return free[:count]

    def give_up(self, own: list[int], count: int, entry: Entry, nodes: Sequence[Node]) -> list[int]:
        """`own` is the part of the job's nodes that would help, in the order of their ranks."""
        return own[len(own) - count :]


@dataclass
class ByFunction(LowestIds):
    function: Callable[[Job, list[Node], int], Iterable[Node]]

    def choose(self, free: list[int], count: int, entry: Entry, nodes: Sequence[Node]) -> list[int]:
        offered = [nodes[node] for node in free]
        chosen = [node.identifier for node in self.function(entry.job, offered, count)]
        if len(chosen) != count or len(set(chosen).intersection(free)) != count:
            raise ValueError(f"the placement must return {count} of the free nodes, not {chosen}")
        return chosen


@dataclass
class FewestSwitches(LowestIds):
    """Fills the switches that a job is on already, then opens as few others as it can."""

    def choose(self, free: list[int], count: int, entry: Entry, nodes: Sequence[Node]) -> list[int]:
        entered = {
            path[:depth]
            for path in {nodes[node].locality for node in entry.nodes}
            for depth in range(len(path) + 1)
        }
        by_nearness: dict[int, list[int]] = {}
        depths: dict[tuple[str, ...], int] = {}
        for node in free:
            path = nodes[node].locality
            if path not in depths:
                shared = sum(path[:depth] in entered for depth in range(len(path) + 1))
                depths[path] = shared
            by_nearness.setdefault(depths[path], []).append(node)
        chosen: list[int] = []
        for _, near in sorted(by_nearness.items(), reverse=True):
            if len(chosen) < count:
                chosen += _compact(near, min(len(near), count - len(chosen)), nodes)
        return chosen

    def give_up(self, own: list[int], count: int, entry: Entry, nodes: Sequence[Node]) -> list[int]:
        """First the nodes under the switches that the job uses least."""
        on_switch = Counter(nodes[node].locality for node in entry.nodes)

        def remoteness(rank: int) -> tuple[int, tuple[str, ...], int]:
            path = nodes[own[rank]].locality
            return on_switch[path], path, -rank

        return [own[rank] for rank in sorted(range(len(own)), key=remoteness)[:count]]


def _compact(free: list[int], count: int, nodes: Sequence[Node], depth: int = 0) -> list[int]:
    """Under the tightest switch of the lowest level that has room; below it, the fullest first."""
    paths: dict[tuple[str, ...], list[int]] = {}
    for node in free:
        paths.setdefault(nodes[node].locality, []).append(node)
    if len(paths) == 1:
        return free[:count]
    for level in range(max(map(len, paths)), depth, -1):
        groups: dict[tuple[str, ...], list[int]] = {}
        for path, members in paths.items():
            groups.setdefault(path[:level], []).extend(members)
        if roomy := [members for members in groups.values() if len(members) >= count]:
            return _compact(min(roomy, key=len), count, nodes, level)
    chosen: list[int] = []
    left = sorted(groups.values(), key=len, reverse=True)
    while len(left[0]) < count - len(chosen):
        chosen += left.pop(0)
    return chosen + _compact(sorted(chain(*left)), count - len(chosen), nodes, depth)
