"""What the ranks do for a `graph` task: they meet, and run its graphs together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from itertools import permutations

from elastisim_py.execution.extension import ActionMaker, Extension
from elastisim_py.execution.layout import RankLayout
from elastisim_py.features.graphs.engine.central import Central, Nearest
from elastisim_py.features.graphs.engine.fabric import Fabric
from elastisim_py.features.graphs.engine.graph_run import GraphRun, Placer
from elastisim_py.features.graphs.engine.records import Recorder
from elastisim_py.features.graphs.engine.static import Static
from elastisim_py.features.graphs.engine.stealing import Stealing
from elastisim_py.features.graphs.task import GraphTask, VertexPlacement
from elastisim_py.model.records import Sink
from elastisim_py.model.scope import Scope
from elastisim_py.model.tasks import Task
from elastisim_py.resources.machine import Machine
from elastisim_py.resources.operations import Action, CannotRunError, SharedWork

_REASON = "a task graph runs vertex by vertex"
_PLACERS: dict[VertexPlacement, Callable[[GraphRun], Placer]] = {
    VertexPlacement.CENTRAL: Central,
    VertexPlacement.NEAREST: Nearest,
    VertexPlacement.STATIC: Static,
    VertexPlacement.WORK_STEALING: Stealing,
}


class Graphs(Extension):
    """Runs the graph tasks, and numbers each job's runs of them."""

    def attach(self, machine: Machine, sink: Sink) -> None:
        self._sink = sink
        self._runs: Counter[int] = Counter()

    def actions(self) -> Mapping[type[Task], ActionMaker]:
        return {GraphTask: self._action}

    def _action(self, task: GraphTask, layout: RankLayout, scope: Scope) -> Action:
        _check(task, layout)
        layout.machine.simgrid.resolve_picoseconds()
        fabric = Fabric(layout.machine.network, layout.hosts)
        work = SharedWork(partial(self._start, task, layout, fabric), _REASON)
        return Action([()] * len(layout.cohorts), work)

    def _start(self, task: GraphTask, layout: RankLayout, fabric: Fabric, part: float) -> GraphRun:
        """A graph runs as a whole, whatever the `part`."""
        recorder = Recorder(self._sink, self._runs[layout.job], task, layout, fabric)
        self._runs[layout.job] += 1
        return GraphRun(task, layout, fabric, recorder, _PLACERS[task.placement])


def _check(task: GraphTask, layout: RankLayout) -> None:
    hosts, machine = layout.hosts, layout.machine
    if fault := task.size_fault(len(hosts)):
        raise CannotRunError(f"it {fault}")
    if any(arrival.graph.in_flops and arrival.graph.work for arrival in task.arrivals):
        for host in hosts[task.placement.scheduling_nodes :]:
            if not host.hardware.speed:
                raise CannotRunError(f"{host.name} has the speed 0, so it would compute for ever")
    for pair in permutations({machine.platform.reach(host): host for host in hosts}.values(), 2):
        machine.network.require_route(*pair)
