"""Writes the three tables of a graph task's run."""

from __future__ import annotations

from statistics import fmean

from elastisim_py.execution.layout import RankLayout
from elastisim_py.features.graphs.engine.fabric import Fabric
from elastisim_py.features.graphs.graph import Step
from elastisim_py.features.graphs.task import GRAPH_MESSAGES, GRAPH_RUNS, GRAPH_VERTICES, GraphTask
from elastisim_py.model.records import Sink


class Recorder:
    """`number` counts the job's runs of graph tasks."""

    def __init__(
        self, sink: Sink, number: int, task: GraphTask, layout: RankLayout, fabric: Fabric
    ) -> None:
        hosts = layout.hosts
        workers = range(task.placement.scheduling_nodes, len(hosts))
        self._task = task
        self._add_row = sink.add_row
        self._run = layout.job, number
        self._names = [host.name for host in hosts]
        # On the fastest worker, so that the times are bounds on unequal nodes too.
        self._speed = max(layout.speeds()[workers.start :])
        bandwidths = list(filter(None, map(fabric.access_bandwidth, workers)))
        scheduler = self._names[0] if workers.start else ""
        bandwidth = fmean(bandwidths) if bandwidths else None
        self._setup = task.name, task.placement.value, len(workers), scheduler, bandwidth
        self._arrivals: dict[int, float] = {}

    def graph_arrived(self, number: int, time: float) -> None:
        self._arrivals[number] = time

    def graph_ended(self, number: int, time: float | None) -> None:
        graph = self._task.arrivals[number].graph
        times = (graph.seconds(work, self._speed) for work in (graph.work, graph.critical_work))
        footprint = graph.vertices, *times, graph.total_bytes
        arrival = self._arrivals.pop(number)
        self._add_row(GRAPH_RUNS, *self._run, number, *self._setup, *footprint, arrival, time)

    def step_ran(self, number: int, step: Step, rank: int, start: float, end: float) -> None:
        what = step.vertex, step.part.value, self._names[rank]
        self._add_row(GRAPH_VERTICES, *self._run, number, *what, start, end)

    def message_arrived(
        self, kind: str, sender: int, receiver: int, size: float, start: float, end: float
    ) -> None:
        ends = self._names[sender], self._names[receiver]
        self._add_row(GRAPH_MESSAGES, *self._run, kind, *ends, size, start, end)

    def close(self) -> None:
        """The graphs that a kill cut short have no end."""
        for number in list(self._arrivals):
            self.graph_ended(number, None)
