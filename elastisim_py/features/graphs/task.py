"""The `graph` task: one task graph, or a stream of them, on the job's nodes."""

from __future__ import annotations

from enum import StrEnum
from typing import Any, ClassVar, cast

from elastisim_py.features.graphs.formats.named import Graphs
from elastisim_py.features.graphs.graph import Arrival
from elastisim_py.formats.application import ModelFields
from elastisim_py.model.platform import Platform
from elastisim_py.model.tables import Table
from elastisim_py.model.tasks import Resource, Task, TaskFields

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
TABLES = (GRAPH_RUNS, GRAPH_VERTICES, GRAPH_MESSAGES)


class GraphTask(Task, frozen=True, kw_only=True):
    """A worker keeps `keep` of the sub-tasks that it finds. `seed` drives work stealing."""

    tables: ClassVar = TABLES

    arrivals: tuple[Arrival, ...]
    placement: VertexPlacement
    keep: int
    control_bytes: float
    seed: int

    @classmethod
    def read(cls, fields: TaskFields) -> dict[str, Any]:
        own = cast(ModelFields, fields)
        graphs = own.files.reader(Graphs)
        if own.has("stream") and own.has("graph"):
            own.refuse("give either 'graph' or 'stream'")
        if own.has("stream"):
            arrivals = graphs.stream(own, "stream")
        elif graph := graphs.graph(own, "graph"):
            arrivals = (Arrival(0.0, graph),)
        else:
            arrivals = ()
        placement = own.choice("placement", PLACEMENTS, required=False)
        return {
            "arrivals": arrivals,
            "placement": placement or VertexPlacement.STATIC,
            "keep": own.integer("keep", 1, 0),
            "control_bytes": own.number("control_bytes", 64.0, 1.0),
            "seed": own.integer("seed", 0, 0),
        }

    def resources(self) -> set[Resource]:
        return {Resource.CPU, Resource.NETWORK}

    def fault_on(self, platform: Platform, nodes: int) -> str:
        return self.size_fault(nodes)

    def size_fault(self, nodes: int) -> str:
        """Why the task cannot run on so few nodes, or nothing."""
        if nodes > self.placement.scheduling_nodes:
            return ""
        return f"needs at least 2 nodes: with '{self.placement}' placement, one only schedules"
