"""Which of the free nodes a job gets, and which of its own it gives up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from itertools import chain

from elastisim_py.model.nodes import NodeList, NodeSet
from elastisim_py.model.policy_parts import ChosenNodes
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.site import Site

_Path = tuple[str, ...]  # the zones and switches above a node


class Placement:
    """Names the nodes."""

    def choose(self, free: NodeSet, count: int, job: QueuedJob, site: Site) -> NodeList:
        raise NotImplementedError

    def give_up(self, own: NodeList, count: int, job: QueuedJob, site: Site) -> NodeList:
        """`own` is the part of the job's nodes that would help. The highest ranks go first."""
        return own.last(count)


class LowestIdsPlacement(Placement):
    """The first free nodes, in the natural order of their names."""

    def choose(self, free: NodeSet, count: int, job: QueuedJob, site: Site) -> NodeList:
        return free.lowest(count)


class ChosenNodesPlacement(Placement):
    """Asks a function of the job's id, the free nodes and the count."""

    def __init__(self, options: ChosenNodes) -> None:
        self._function: Callable[[int, list[int], int], list[int]] = options.function

    def choose(self, free: NodeSet, count: int, job: QueuedJob, site: Site) -> NodeList:
        return NodeList.of(self._function(job.id, free.in_order().numbers(), count))


class FewestSwitchesPlacement(Placement):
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
