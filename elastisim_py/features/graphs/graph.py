"""Task trees and general DAGs, both as steps that wait for each other's data.

A DAG's vertex and a tree's leaf are one step. Any other vertex of a tree is two, on one node: it
initializes before its children, and aggregates after them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from elastisim_py.model.errors import did_you_mean, listed

MAX_VERTICES = 5_000_000
_MOST_NAMES_COMPARED = 2000

Edge = tuple[int, float]  # the step at its other end, and its bytes


class GraphError(Exception):
    """The vertices form no graph. The catcher adds the file."""


class Vertex(NamedTuple):
    """`parents` has the bytes that each parent sends it."""

    name: str
    work: float
    parents: dict[str, float]


class TreeVertex(NamedTuple):
    name: str
    parent: str | None
    init: float
    aggregate: float
    descriptor: float
    result: float


class Part(StrEnum):
    """How much of its vertex a step is."""

    WHOLE = "whole"
    INIT = "init"
    AGGREGATE = "aggregate"


class Step(Struct, frozen=True, gc=False):
    """An aggregation runs where the step `home` ran."""

    vertex: str
    part: Part
    work: float
    inputs: tuple[Edge, ...]
    home: int = -1


class Graph(Struct, frozen=True, eq=False, dict=True):
    """Each step comes after its inputs. Work is in seconds, unless it is `in_flops`.

    `descriptor` and `result` are the bytes of a tree's root, which come from and go to the outside.
    """

    steps: list[Step]
    vertices: int
    in_flops: bool = False
    is_tree: bool = False
    descriptor: float = 0.0
    result: float = 0.0

    def __post_init__(self) -> None:
        if math.isinf(self.work) or math.isinf(self.total_bytes):
            raise GraphError("the graph's work or bytes are too many to add up")

    @cached_property
    def outputs(self) -> list[list[Edge]]:
        outputs: list[list[Edge]] = [[] for _ in self.steps]
        for index, step in enumerate(self.steps):
            for source, size in step.inputs:
                outputs[source].append((index, size))
        return outputs

    @cached_property
    def sources(self) -> list[int]:
        return [index for index, step in enumerate(self.steps) if not step.inputs]

    @cached_property
    def work(self) -> float:
        return sum(step.work for step in self.steps)

    @cached_property
    def critical_work(self) -> float:
        """The most work along any path."""
        ends: list[float] = []
        for step in self.steps:
            ends.append(step.work + max([ends[source] for source, _ in step.inputs], default=0.0))
        return max(ends)

    @cached_property
    def total_bytes(self) -> float:
        """What would be sent if no two vertices shared a node."""
        inner = sum(size for step in self.steps for _, size in step.inputs)
        return self.descriptor + inner + self.result

    def seconds(self, work: float, speed: float) -> float:
        return work and work / speed if self.in_flops else work

    def handover(self, step: int) -> float:
        """The bytes that describe a step to another node. A DAG's inputs travel by themselves."""
        inputs = self.steps[step].inputs
        return inputs[0][1] if self.is_tree and inputs else self.descriptor


def dag(vertices: Sequence[Vertex], *, in_flops: bool = False) -> Graph:
    order = _in_order([v.name for v in vertices], [list(v.parents) for v in vertices])
    index: dict[str, int] = {}
    steps: list[Step] = []
    for name, work, parents in map(vertices.__getitem__, order):
        index[name] = len(steps)
        inputs = tuple((index[parent], size) for parent, size in parents.items())
        steps.append(Step(name, Part.WHOLE, work, inputs))
    return Graph(steps, len(steps), in_flops)


def tree(vertices: Sequence[TreeVertex]) -> Graph:
    parents = [[] if v.parent is None else [v.parent] for v in vertices]
    ordered = [vertices[i] for i in _in_order([v.name for v in vertices], parents)]
    if len(roots := [f"'{v.name}'" for v in ordered if v.parent is None]) > 1:
        raise GraphError(f"a tree has one root, but {listed(roots)} have no parent")
    first = {vertex.name: index for index, vertex in enumerate(ordered)}
    results: dict[str | None, list[Edge]] = {vertex.parent: [] for vertex in ordered}
    steps: list[Step] = []
    for name, parent, init, aggregate, descriptor, _ in ordered:
        inputs = () if parent is None else ((first[parent], descriptor),)
        part, work = (Part.INIT, init) if name in results else (Part.WHOLE, init + aggregate)
        steps.append(Step(name, part, work, inputs))
    for vertex in reversed(ordered):
        last = first[vertex.name]
        if vertex.name in results:
            inputs_ = tuple(reversed(results[vertex.name]))
            steps.append(Step(vertex.name, Part.AGGREGATE, vertex.aggregate, inputs_, last))
            last = len(steps) - 1
        results[vertex.parent].append((last, vertex.result))
    root = ordered[0]
    return Graph(steps, len(ordered), is_tree=True, descriptor=root.descriptor, result=root.result)


def _in_order(names: list[str], parents: list[list[str]]) -> list[int]:
    """The vertices' numbers, each after those of its parents."""
    if not 0 < len(names) <= MAX_VERTICES:
        raise GraphError(f"a graph has 1 to {MAX_VERTICES:,} vertices, but this has {len(names):,}")
    numbers: dict[str, int] = {}
    for number, name in enumerate(names):
        if numbers.setdefault(name, number) != number:
            raise GraphError(f"there are two vertices named '{name}'")
    children: list[list[int]] = [[] for _ in names]
    for number, own in enumerate(parents):
        for parent in own:
            if parent not in numbers:
                others = (name for name in names[:_MOST_NAMES_COMPARED] if name != names[number])
                hint = did_you_mean(parent, others)
                raise GraphError(
                    f"vertex '{names[number]}' has the unknown parent '{parent}'{hint}"
                )
            children[numbers[parent]].append(number)
    missing = list(map(len, parents))
    order = [number for number, count in enumerate(missing) if not count]
    for number in order:
        for child in children[number]:
            missing[child] -= 1
            if not missing[child]:
                order.append(child)
    if len(order) < len(names):
        stuck = {name: parents[number] for name, number in numbers.items() if missing[number]}
        raise GraphError(f"the graph has a cycle: {_cycle(stuck)}")
    return order


def _cycle(stuck: dict[str, list[str]]) -> str:
    """Each vertex that can never start has a parent that cannot, so following them must loop."""
    seen: dict[str, int] = {}
    name = next(iter(stuck))
    while name not in seen:
        seen[name] = len(seen)
        name = next(parent for parent in stuck[name] if parent in stuck)
    loop = [name, *reversed(list(seen)[seen[name] :])]
    if len(loop) > 12:
        loop[6:-5] = [f"({len(loop) - 11} more)"]
    return " -> ".join(loop)


class Arrival(NamedTuple):
    """A graph of a stream. `time` counts from the start of the task."""

    time: float
    graph: Graph
