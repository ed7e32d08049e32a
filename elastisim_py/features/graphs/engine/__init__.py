"""Task graphs on a job's nodes.

A `Pool` is the mechanism: it runs steps, carries messages and writes the tables. The placements
(`central`, `static`, `stealing`) are protocols on top of it, which decide what runs where.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import permutations

from elastisim_py.engine.operations import Action, CannotRunError, Live
from elastisim_py.engine.placement import Placement
from elastisim_py.features.graphs.engine.central import Central, Nearest
from elastisim_py.features.graphs.engine.fabric import Fabric
from elastisim_py.features.graphs.engine.pool import Placer, Pool
from elastisim_py.features.graphs.engine.static import Static
from elastisim_py.features.graphs.engine.stealing import Stealing
from elastisim_py.features.graphs.task import GraphTask, VertexPlacement
from elastisim_py.model.scope import Scope

_REASON = "a task graph runs vertex by vertex"
_PLACERS: dict[VertexPlacement, Callable[[Pool], Placer]] = {
    VertexPlacement.CENTRAL: Central,
    VertexPlacement.NEAREST: Nearest,
    VertexPlacement.STATIC: Static,
    VertexPlacement.WORK_STEALING: Stealing,
}


def action(task: GraphTask, placement: Placement, scope: Scope) -> Action:
    """All ranks meet, and run the graphs together."""
    hosts, machine = placement.hosts, placement.machine
    if fault := task.size_fault(len(hosts)):
        raise CannotRunError(f"it {fault}")
    if any(arrival.graph.in_flops and arrival.graph.work for arrival in task.arrivals):
        for host in hosts[task.placement.scheduling_nodes :]:
            if not host.hardware.speed:
                raise CannotRunError(f"{host.name} has the speed 0, so it would compute for ever")
    for pair in permutations({machine.platform.site(host): host for host in hosts}.values(), 2):
        machine.network.require_route(*pair)
    machine.simgrid.resolve_picoseconds()
    fabric = Fabric(machine.network, hosts)
    live = Live(lambda: Pool(task, placement, fabric, _PLACERS[task.placement]), _REASON)
    return Action([()] * len(placement.cohorts), live)
