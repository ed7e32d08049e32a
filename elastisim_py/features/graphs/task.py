"""The `graph` task: one task graph, or a stream of them, on the job's nodes."""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar, cast

from elastisim_py.features.graphs.graph import Graph
from elastisim_py.model.tables import Table
from elastisim_py.model.tasks import Resource, Task, TaskFields

_Choice = TypeVar("_Choice")

# `Run` counts a job's runs of graph tasks, and `Graph` the arrivals within a run.
_KEYS = {"Job": int, "Run": int, "Graph": int}
_SPAN = {"Start": float, "End": float}
GRAPH_RUNS = Table(
    "graph_runs",
    _KEYS
    | {"Task": str, "Placement": str, "Workers": int, "Scheduler": str, "Bandwidth": float}
    | {"Vertices": int, "Sequential time": float, "Critical path": float, "Bytes": float}
    | {"Arrival": float, "End": float},
)
GRAPH_VERTICES = Table("graph_vertices", _KEYS | {"Vertex": str, "Part": str, "Node": str} | _SPAN)
GRAPH_MESSAGES = Table(
    "graph_messages",
    {"Job": int, "Run": int, "Kind": str, "From": str, "To": str, "Bytes": float} | _SPAN,
)


class VertexPlacement(StrEnum):
    CENTRAL = "central"
    NEAREST = "nearest"
    STATIC = "static"
    WORK_STEALING = "work_stealing"

    @property
    def scheduling_nodes(self) -> int:
        """How many of the job's nodes run no vertices."""
        return int(self in (VertexPlacement.CENTRAL, VertexPlacement.NEAREST))


PLACEMENTS = {placement.value: placement for placement in VertexPlacement}


class Arrival(NamedTuple):
    """`time` counts from the start of the task."""

    time: float
    graph: Graph


class GraphFields(TaskFields, Protocol):
    def number(self, key: str, default: float, least: float) -> float: ...
    def integer(self, key: str, default: int, least: int) -> int: ...
    def choice(self, key: str, options: Mapping[str, _Choice]) -> _Choice | None: ...
    def graph(self, key: str) -> Graph | None: ...
    def stream(self, key: str) -> tuple[Arrival, ...]: ...


class GraphTask(Task, frozen=True, kw_only=True):
    """A worker keeps `keep` of the sub-tasks that it finds. `seed` drives work stealing."""

    tables: ClassVar = (GRAPH_RUNS, GRAPH_VERTICES, GRAPH_MESSAGES)

    arrivals: tuple[Arrival, ...]
    placement: VertexPlacement
    keep: int
    control_bytes: float
    seed: int

    @classmethod
    def read(cls, fields: TaskFields) -> dict[str, Any]:
        own = cast(GraphFields, fields)
        if own.has("stream") and own.has("graph"):
            own.refuse("give either 'graph' or 'stream'")
        if own.has("stream"):
            arrivals = own.stream("stream")
        else:
            arrivals = (Arrival(0.0, graph),) if (graph := own.graph("graph")) else ()
        placement = own.choice("placement", PLACEMENTS) if own.has("placement") else None
        return {
            "arrivals": arrivals,
            "placement": placement or VertexPlacement.STATIC,
            "keep": own.integer("keep", 1, 0),
            "control_bytes": own.number("control_bytes", 64.0, 1.0),
            "seed": own.integer("seed", 0, 0),
        }

    def resources(self) -> set[Resource]:
        return {Resource.CPU, Resource.NETWORK}

    def size_fault(self, nodes: int) -> str:
        """Why the task cannot run on so few nodes, or nothing."""
        if nodes > self.placement.scheduling_nodes:
            return ""
        return f"needs at least 2 nodes: with '{self.placement}' placement, one only schedules"
