"""The accelerators of a run: which job uses which, and what each has done."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import compress, cycle
from typing import TYPE_CHECKING

from elastisim_py.engine.kernel import window
from elastisim_py.features.accelerators.engine.device import Accelerator, RequestRow, Tenant
from elastisim_py.features.accelerators.model import (
    JOBS,
    REQUESTS,
    UTILIZATION,
    AcceleratorMapping,
    AcceleratorMode,
)
from elastisim_py.model.settings import Scenario
from elastisim_py.model.tables import Cell
from elastisim_py.scheduling.protocol import Record

if TYPE_CHECKING:
    from elastisim_py.engine.machine import Machine


class Pool:
    def __init__(self, machine: Machine, scenario: Scenario) -> None:
        self._machine = machine
        self._kernel = kernel = machine.kernel
        self._mapping = scenario.settings.accelerator_mapping
        exclusive = scenario.settings.accelerator_mode is AcceleratorMode.EXCLUSIVE
        self.accelerators = [
            Accelerator(kernel, number, host, self._log, exclusive=exclusive)
            for number, host in enumerate(scenario.accelerators)
        ]
        self.tenants: dict[int, Tenant] = {}
        self._in_turn = cycle(self.accelerators)
        self._departed: dict[int, tuple[Cell, ...]] = {}
        self._queueing_time = 0.0

    def admit(self, job: int, nodes: Sequence[int], demand: float, chosen: int | None) -> int:
        """Returns the job's accelerator, which is the scheduler's if it has `chosen` one."""
        accelerator = self._choose(nodes) if chosen is None else self.accelerators[chosen]
        tenant = Tenant(job, self._kernel.now, demand, accelerator)
        tenant.is_pinned = chosen is not None
        self.tenants[job] = accelerator.tenants[job] = tenant
        return accelerator.number

    def pin(self, job: int, chosen: int) -> None:
        """Moves a running job. A call that is under way ends where it began."""
        tenant = self.tenants[job]
        tenant.is_pinned = True
        del tenant.accelerator.tenants[job]
        tenant.accelerator.wake()
        tenant.accelerator = self.accelerators[chosen]
        tenant.accelerator.tenants[job] = tenant

    def resize(self, job: int, nodes: Sequence[int]) -> int:
        """Frees what the job holds, and returns its accelerator from now on."""
        tenant = self.tenants[job]
        _release(tenant)
        if self._mapping is AcceleratorMapping.NEAREST and not tenant.is_pinned:
            del tenant.accelerator.tenants[job]
            tenant.accelerator = self._choose(nodes)
            tenant.accelerator.tenants[job] = tenant
        return tenant.accelerator.number

    def dismiss(self, job: int) -> None:
        tenant, now = self.tenants.pop(job), self._kernel.now
        _release(tenant)
        del tenant.accelerator.tenants[job]
        first = now if tenant.first_arrival is None else tenant.first_arrival
        queueing, service = tenant.queueing_time, tenant.service_time
        classical = max(0.0, now - first - queueing - service)
        times = first - tenant.start, queueing, service, classical, tenant.held_time
        self._departed[job] = job, tenant.accelerator.number, tenant.requests, *times
        self._queueing_time += queueing

    def describe(self) -> list[Record]:
        """The accelerators as the protocol describes them."""
        return [
            {
                "id": accelerator.number,
                "assigned_jobs": sorted(accelerator.tenants),
                "holder": accelerator.holder.job if accelerator.holder else None,
                "serving": accelerator.serving.tenant.job if accelerator.serving else None,
                "queue": [request.tenant.job for request in accelerator.queue],
            }
            for accelerator in self.accelerators
        ]

    def close(self, span: float) -> dict[str, float | None]:
        """Writes the tables of a run of `span` seconds, and returns its figures."""
        sink, departed = self._machine.sink, self._departed
        for job in sorted(departed):
            sink.add_row(JOBS, *departed[job])
        for each in self.accelerators:
            each.close()
            times = each.service_time, each.held_time, each.service_time / span if span else None
            sink.add_row(UTILIZATION, each.number, each.host.name, each.requests, *times)
        served = math.fsum(each.service_time for each in self.accelerators)
        count = len(self.accelerators)
        return {
            "accelerators": count,
            "accelerator_utilization": served / span / count if span else None,
            "cumulative_accelerator_utilization": served / span if span else None,
            "mean_accelerator_queueing_time": (
                self._queueing_time / len(departed) if departed else None
            ),
        }

    def _log(self, row: RequestRow) -> None:
        self._machine.sink.add_row(REQUESTS, *row)

    def _choose(self, nodes: Sequence[int]) -> Accelerator:
        """Among equals, the one with the fewest jobs, and then the first."""
        if self._mapping is AcceleratorMapping.NEAREST:
            distances = [self._distance(nodes, each) for each in self.accelerators]
            least = min(distances)
            best = [distance == least for distance in distances]
        elif self._mapping is AcceleratorMapping.LEAST_LOADED:
            loads = [_load(each) for each in self.accelerators]
            limit = min(loads) + window(max(self._kernel.now, *loads))
            best = [load <= limit for load in loads]
        else:
            return next(self._in_turn)
        return min(compress(self.accelerators, best), key=lambda each: len(each.tenants))

    def _distance(self, nodes: Sequence[int], accelerator: Accelerator) -> tuple[float, int]:
        """The picoseconds of latency, and the links, on the routes from all the nodes."""
        machine, target = self._machine, accelerator.host
        hosts = [machine.hosts[node] for node in nodes]
        if not all(machine.platform.connects(host, target) for host in hosts):
            return math.inf, 0
        routes = [machine.simgrid.route(host.name, target.name) for host in hosts]
        return sum(round(r.latency * 1e12) for r in routes), sum(len(r.links) for r in routes)


def _load(accelerator: Accelerator) -> float:
    """The seconds of service that its jobs have yet to get."""
    tenants, serving = accelerator.tenants.values(), accelerator.serving
    load = math.fsum(max(0.0, tenant.demand - tenant.service_time) for tenant in tenants)
    if serving and serving.start is not None:
        load -= accelerator.kernel.now - serving.start
    return max(0.0, load)


def _release(tenant: Tenant) -> None:
    while tenant.holds:
        tenant.holds[0].release()
