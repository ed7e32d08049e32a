"""The cores that jobs hold, in a run in which jobs have `resources`.

Each job's cores on a node are a CPU of their own, so that jobs never meet on one. SimGrid cannot
set cores aside, nor add a host once it runs. If it is to do the computing, it gets spare hosts
beforehand, each of which stands for one job's cores for a while.
"""

from __future__ import annotations

import math
from typing import final

from elastisim_py.model.errors import SimulationError
from elastisim_py.model.platform import Host
from elastisim_py.model.request import CORES
from elastisim_py.model.settings import Scenario
from elastisim_py.model.tasks import Resource
from elastisim_py.resources.demands import Constraint, Tenant
from elastisim_py.resources.flow_solver import load_on
from elastisim_py.resources.simgrid_solver import SPARE_SPEED, SimGrid

_IN_COMMON = -1  # in place of a job
_MOST_SUSPENDED = 10_000


def most_at_once(scenario: Scenario) -> int:
    """No more CPUs than this can be in use at one time. Suspended jobs keep theirs."""
    nodes, with_cores, without, least = scenario.platform.nodes, 0, 0, 1.0
    for job in scenario.jobs:
        used, size = job.application.resources, min(job.num_nodes_max, len(nodes))
        if Resource.CPU in used:
            with_cores += size
            if request := job.resources:
                for_task = dict(request.totals).get(CORES, 0.0) / (request.tasks or 1)
                least = min(least, for_task or dict(request.amounts).get(CORES) or 1.0)
        elif Resource.BURST_BUFFER in used:  # stripes can cost flops
            without += size
    thousandths = max(1, math.floor(1000 * least))  # as they are booked
    fitting = sum(1000 * node.hardware.cores // thousandths for node in nodes)
    in_common = len(nodes) if scenario.settings.allow_oversubscription else 0
    return min(with_cores, fitting + _MOST_SUSPENDED) + without + in_common


@final
class OwnCores:
    """A CPU for each job on each of its nodes, from its first use until the job leaves.

    With `simgrid`, each has the name of a spare host.
    """

    def __init__(self, simgrid: SimGrid | None) -> None:
        self._simgrid = simgrid
        self._cpus: dict[str, dict[int, Constraint]] = {}  # by host and job

    def cpu(self, tenant: Tenant, host: Host) -> Constraint:
        cpus = self._cpus.setdefault(host.name, {})
        owner = _IN_COMMON if tenant.oversubscribes else tenant.job
        if owner not in cpus:
            if self._simgrid and not self._simgrid.spare_hosts:
                raise SimulationError(
                    f"suspended jobs have more than {_MOST_SUSPENDED:,} shares of nodes; that is "
                    "too many for a run with profiles or SimGrid options, or without shortcuts"
                )
            name = self._simgrid.spare_hosts.pop() if self._simgrid else host.name
            capacity = tenant.cores[host.name].held * host.hardware.speed
            cpus[owner] = Constraint(name, capacity, False)
        return cpus[owner]

    def release(self, tenant: Tenant) -> None:
        for name in tenant.cores:
            cpu = self._cpus.get(name, {}).pop(tenant.job, None)
            if cpu and self._simgrid:
                self._simgrid.spare_hosts.append(cpu.name)

    def load(self, host: Host) -> float:
        """In flop/s."""
        cpus, simgrid = self._cpus.get(host.name, {}).values(), self._simgrid
        if simgrid is None:
            return math.fsum(map(load_on, cpus))
        if not simgrid.is_busy:
            return 0.0
        return math.fsum(simgrid.host_load(cpu.name) / SPARE_SPEED * cpu.capacity for cpu in cpus)
