"""Nodes as ranges of their numbers, so that a wide job costs no more than a narrow one.

Nodes are numbered from 0 in the natural order of their names: node2 comes before node10.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import Final, final

Span = tuple[int, int]  # the first node, and the one after the last
Amounts = list[int]  # of resources, as `model.inventory` counts them


@final
class NodeList:
    """Nodes in the order of a job's ranks. It never changes."""

    __slots__ = ("size", "spans")

    def __init__(self, spans: list[Span], size: int) -> None:
        """No span may be empty, or begin where the one before it stops."""
        self.spans = spans
        self.size = size

    @staticmethod
    def of(nodes: Iterable[int]) -> NodeList:
        spans: list[Span] = []
        start = stop = size = 0
        for node in nodes:
            if node != stop:
                if start < stop:
                    spans.append((start, stop))
                start = node
            stop = node + 1
            size += 1
        if start < stop:
            spans.append((start, stop))
        return NodeList(spans, size)

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[int]:
        return iter(self.numbers())

    def __repr__(self) -> str:
        return f"NodeList({self.spans})"

    @property
    def first(self) -> int:
        return self.spans[0][0]

    def numbers(self) -> list[int]:
        numbers: list[int] = []
        for start, stop in self.spans:
            if stop - start == 1:
                numbers.append(start)
            else:
                numbers.extend(range(start, stop))
        return numbers

    def followed_by(self, other: NodeList) -> NodeList:
        if not other.size:
            return self
        if not self.size:
            return other
        spans = self.spans + other.spans
        seam = len(self.spans)
        if spans[seam - 1][1] == spans[seam][0]:
            spans[seam - 1] = spans[seam - 1][0], spans[seam][1]
            del spans[seam]
        return NodeList(spans, self.size + other.size)

    def last(self, count: int) -> NodeList:
        """The nodes of the highest ranks."""
        if count >= self.size:
            return self
        index, found = len(self.spans), 0
        while found < count:
            index -= 1
            start, stop = self.spans[index]
            found += stop - start
        spans = self.spans[index:]
        if found > count:
            spans[0] = spans[0][0] + found - count, spans[0][1]
        return NodeList(spans, count)

    def without(self, other: NodeList) -> NodeList:
        if not (self.size and other.size):
            return self
        may_be_last = other.size < self.size and other.spans[-1][1] == self.spans[-1][1]
        if may_be_last and self.last(other.size).spans == other.spans:  # as in most shrinks
            return self._without_last(other)
        return NodeSet.of_spans(other.spans).select(self.spans, inside=False)

    def _without_last(self, last: NodeList) -> NodeList:
        spans = self.spans[: len(self.spans) - len(last.spans) + 1]
        start, _ = spans.pop()
        if start < last.first:
            spans.append((start, last.first))
        return NodeList(spans, self.size - last.size)

    def spans_in_common(self, other: NodeList) -> int:
        """How many spans the two begin with alike."""
        ours, theirs = self.spans, other.spans
        most = min(len(ours), len(theirs))
        # Mostly all but the last are the very same objects, which lists compare quickly.
        common = most - 1 if most and ours[: most - 1] == theirs[: most - 1] else 0
        while common < most and ours[common] == theirs[common]:
            common += 1
        return common

    def has_repeats(self) -> bool:
        if len(self.spans) < 2:
            return False
        return NodeSet.of_spans(self.spans).size < self.size


NO_NODES: Final = NodeList([], 0)


@final
class NodeSet:
    """A set of nodes that can change. `edges` has the start and the stop of each range, sorted."""

    __slots__ = ("edges", "size")

    def __init__(self, edges: list[int], size: int) -> None:
        self.edges = edges
        self.size = size

    @staticmethod
    def of_spans(spans: list[Span]) -> NodeSet:
        edges: list[int] = []
        size = 0
        for start, stop in sorted(spans):
            if not edges or start > edges[-1]:
                edges.append(start)
                edges.append(stop)
                size += stop - start
            elif stop > edges[-1]:
                size += stop - edges[-1]
                edges[-1] = stop
        return NodeSet(edges, size)

    def copy(self) -> NodeSet:
        return NodeSet(self.edges.copy(), self.size)

    def has(self, node: int) -> bool:
        return bisect_right(self.edges, node) % 2 == 1

    def has_all(self, nodes: NodeList) -> bool:
        edges = self.edges
        for start, stop in nodes.spans:
            index = bisect_right(edges, start)
            if index % 2 == 0 or edges[index] < stop:
                return False
        return True

    def lowest(self, count: int) -> NodeList:
        spans: list[Span] = []
        edges, index, left = self.edges, 0, count
        while left:
            start = edges[index]
            stop = min(edges[index + 1], start + left)
            spans.append((start, stop))
            left -= stop - start
            index += 2
        return NodeList(spans, count)

    def in_order(self) -> NodeList:
        return self.lowest(self.size)

    def add(self, nodes: NodeList) -> None:
        """None of the nodes may be in the set."""
        self._flip(nodes)
        self.size += nodes.size

    def remove(self, nodes: NodeList) -> None:
        """All of the nodes must be in the set."""
        self._flip(nodes)
        self.size -= nodes.size

    def _flip(self, nodes: NodeList) -> None:
        """Each range's two edges come or go; ranges that meet at an edge become one."""
        edges = self.edges
        for start, stop in nodes.spans:
            index: int = bisect_left(edges, start)
            if index < len(edges) and edges[index] == start:
                edges.pop(index)
            else:
                edges.insert(index, start)
                index += 1
            if index < len(edges) and edges[index] == stop:
                edges.pop(index)
            else:
                edges.insert(index, stop)

    def select(self, spans: list[Span], *, inside: bool) -> NodeList:
        """The nodes of `spans` that are inside this set, or those outside it, in their order."""
        edges = self.edges
        selected: list[Span] = []
        size = 0
        for start, stop in spans:
            index = bisect_right(edges, start)
            while start < stop:
                until = min(stop, edges[index]) if index < len(edges) else stop
                if (index % 2 == 1) == inside:
                    size += until - start
                    if selected and selected[-1][1] == start:
                        start = selected.pop()[0]
                    selected.append((start, until))
                start = until
                index += 1
        return NodeList(selected, size)


@final
class Share:
    """What a job holds of one node. It never changes.

    `tasks` is 1 unless the job asked for totals. `cores` is 0 if the job named none.
    """

    __slots__ = ("amounts", "cores", "gpus", "tasks")

    def __init__(self, tasks: int, amounts: Amounts, cores: float, gpus: float) -> None:
        self.tasks = tasks
        self.amounts = amounts
        self.cores = cores
        self.gpus = gpus


@final
class Allocation:
    """What a job runs on: nodes in rank order, and a number of GPUs on each.

    In a run in which any job has `resources`, a running job also has its `shares`, by rank. Only
    they tell of parts of GPUs, or of GPUs that were asked for in total.
    """

    __slots__ = ("gpus", "nodes", "shares")

    def __init__(self, nodes: NodeList, gpus: int, shares: list[Share] | None = None) -> None:
        self.nodes = nodes
        self.gpus = gpus
        self.shares = shares

    @property
    def total_gpus(self) -> float:
        if self.shares is None:
            return float(self.nodes.size * self.gpus)
        total = 0.0
        for share in self.shares:
            total += share.gpus
        return round(total, 3) if total else 0.0

    def without(self, lost: NodeList) -> Allocation:
        rest = Allocation(self.nodes.without(lost), self.gpus)
        if self.shares is not None:
            shares = dict(zip(self.nodes.numbers(), self.shares, strict=True))
            rest.shares = [shares[node] for node in rest.nodes.numbers()]
        return rest

    def equals(self, other: Allocation) -> bool:
        return self.gpus == other.gpus and self.nodes.spans == other.nodes.spans


NO_ALLOCATION: Final = Allocation(NO_NODES, 0)
