"""Which of the free nodes a job gets, and which of its own it gives up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from itertools import chain
from typing import ClassVar

from elastisim_py.model.inventory import Need
from elastisim_py.model.nodes import NodeList, NodeSet
from elastisim_py.model.policy_parts import ChosenNodes
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.rooms import Room, largest_first
from elastisim_py.policies.site import Site

_Path = tuple[str, ...]  # the zones and switches above a node


class Placement:
    """Names the nodes. One that `takes_the_first` need not be shown any others."""

    takes_the_first: ClassVar[bool] = False

    def choose(self, free: NodeSet, count: int, job: QueuedJob, site: Site) -> NodeList:
        """Of whole nodes. An empty answer, here and from `arrange`, lets the job wait."""
        return free.lowest(count)

    def sort(self, rooms: list[Room], need: Need) -> None:
        """Puts first the shared nodes that are best, whichever others the job gets."""

    def arrange(self, rooms: list[Room], count: int, job: QueuedJob, site: Site) -> list[Room]:
        """The sorted nodes in the order in which the job takes them. It takes `count` or more."""
        return rooms

    def give_up(self, own: NodeList, count: int, job: QueuedJob, site: Site) -> NodeList:
        """`own` is the part of the job's nodes that would help. The highest ranks go first."""
        return own.last(count)


class LowestIdsPlacement(Placement):
    """The first free nodes, in the natural order of their names."""

    takes_the_first: ClassVar[bool] = True


class PackPlacement(Placement):
    """The fullest nodes that have room, and as few as can hold a total."""

    def sort(self, rooms: list[Room], need: Need) -> None:
        rooms.sort(key=lambda room: need.main_amount(room.free))

    def arrange(self, rooms: list[Room], count: int, job: QueuedJob, site: Site) -> list[Room]:
        if not job.tasks:
            return rooms
        largest = largest_first(rooms)[: count - 1]
        others = [room for room in rooms if room not in largest]
        rest = job.tasks - sum([room.tasks for room in largest])
        return [*largest, next(room for room in others if room.tasks >= rest)]


class SpreadPlacement(Placement):
    """The emptiest nodes."""

    def sort(self, rooms: list[Room], need: Need) -> None:
        rooms.sort(key=lambda room: -need.main_amount(room.free))


class _ByPlace(Placement):
    """Chooses by where nodes are, whether they are empty or not."""

    def arrange(self, rooms: list[Room], count: int, job: QueuedJob, site: Site) -> list[Room]:
        # For a total, nodes with little room would only make the job wider.
        least = largest_first(rooms)[count - 1].tasks
        by_node = {room.node: room for room in rooms}
        shown = NodeList.of([room.node for room in rooms if room.tasks >= least])
        nodes = self.choose(NodeSet.of_spans(shown.spans), count, job, site)
        if not nodes.size:
            return []
        return [by_node.pop(node) for node in nodes] + largest_first(list(by_node.values()))


class ChosenNodesPlacement(_ByPlace):
    """Asks a function of the job's id, the free nodes and the count."""

    def __init__(self, options: ChosenNodes) -> None:
        self._function: Callable[[int, list[int], int], list[int]] = options.function

    def choose(self, free: NodeSet, count: int, job: QueuedJob, site: Site) -> NodeList:
        return NodeList.of(self._function(job.id, free.in_order().numbers(), count))


class FewestSwitchesPlacement(_ByPlace):
    """Fills the switches that a job is on already, then opens as few others as it can."""

    def choose(self, free: NodeSet, count: int, job: QueuedJob, site: Site) -> NodeList:
        paths = site.localities
        entered = {
            path[:depth]
            for path in {paths[node] for node in job.nodes.numbers()}
            for depth in range(len(path) + 1)
        }
        by_nearness: dict[int, list[int]] = {}
        depths: dict[_Path, int] = {}
        for node in free.in_order().numbers():
            path = paths[node]
            if path not in depths:
                depths[path] = sum(path[:depth] in entered for depth in range(len(path) + 1))
            by_nearness.setdefault(depths[path], []).append(node)
        chosen: list[int] = []
        for _, near in sorted(by_nearness.items(), reverse=True):
            if len(chosen) < count:
                chosen += _compact(near, min(len(near), count - len(chosen)), paths)
        return NodeList.of(chosen)

    def give_up(self, own: NodeList, count: int, job: QueuedJob, site: Site) -> NodeList:
        """First the nodes under the switches that the job uses least."""
        paths = site.localities
        on_switch = Counter(paths[node] for node in job.nodes.numbers())
        by_remoteness = sorted(
            (on_switch[paths[node]], paths[node], -rank, node)
            for rank, node in enumerate(own.numbers())
        )
        return NodeList.of([each[3] for each in by_remoteness[:count]])


def _compact(free: list[int], count: int, paths: list[_Path], depth: int = 0) -> list[int]:
    """Under the tightest switch of the lowest level that has room; below it, the fullest first."""
    by_path: dict[_Path, list[int]] = {}
    for node in free:
        by_path.setdefault(paths[node], []).append(node)
    if len(by_path) == 1:
        return free[:count]
    groups: dict[_Path, list[int]] = {}
    for level in range(max(map(len, by_path)), depth, -1):
        groups = {}
        for path, members in by_path.items():
            groups.setdefault(path[:level], []).extend(members)
        if roomy := [members for members in groups.values() if len(members) >= count]:
            return _compact(min(roomy, key=len), count, paths, level)
    chosen: list[int] = []
    left = sorted(groups.values(), key=len, reverse=True)
    while len(left[0]) < count - len(chosen):
        chosen += left.pop(0)
    return chosen + _compact(sorted(chain(*left)), count - len(chosen), paths, depth)
