"""The accelerators of a run: which job uses which, and what each has done."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from itertools import compress, cycle
from typing import Any

from elastisim_py.core.commands import Adjust, Command
from elastisim_py.core.events import Ended, Interrupted, JobEvent, Resized, Resumed, Started
from elastisim_py.core.job import Job
from elastisim_py.core.kernel import window
from elastisim_py.core.validation import refusal
from elastisim_py.execution.extension import ActionMaker, Extension
from elastisim_py.execution.layout import RankLayout
from elastisim_py.features.accelerators.engine.device import Accelerator, RequestRow, Tenant
from elastisim_py.features.accelerators.engine.task import action
from elastisim_py.features.accelerators.model import (
    JOBS,
    REQUESTS,
    UTILIZATION,
    AcceleratorMapping,
    AcceleratorMode,
    AcceleratorTask,
)
from elastisim_py.features.accelerators.settings import AcceleratorSettings
from elastisim_py.model.demand import demand
from elastisim_py.model.nodes import NodeList
from elastisim_py.model.records import Sink
from elastisim_py.model.scope import Scope
from elastisim_py.model.settings import Scenario
from elastisim_py.model.tables import Cell
from elastisim_py.model.tasks import Resource, Task
from elastisim_py.resources.machine import Machine
from elastisim_py.resources.operations import Action


class AssignAccelerator(Adjust):
    """Sends a job's next calls to an accelerator of the scheduler's choice."""

    def __init__(self, job: Job, assign: Callable[[], None]) -> None:
        super().__init__(job)
        self._assign = assign

    def carry_out(self) -> None:
        self._assign()


class Accelerators(Extension):
    """Maps the jobs to the accelerators, and writes their tables."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._settings = scenario.settings.of(AcceleratorSettings)
        self._mapping = self._settings.accelerator_mapping
        self._is_used = Resource.ACCELERATOR in scenario.resources
        self.observes = self._is_used
        self.tenants: dict[int, Tenant] = {}
        self._assigned: dict[int, int] = {}  # by job, from the first choice on
        self._demands: dict[int, float | None] = {}
        self._departed: dict[int, tuple[Cell, ...]] = {}
        self._queueing_time = 0.0

    def needs_routes(self) -> bool:
        return self._is_used and self._mapping is AcceleratorMapping.NEAREST

    def attach(self, machine: Machine, sink: Sink) -> None:
        self._machine = machine
        self._kernel = machine.kernel
        self._sink = sink
        exclusive = self._settings.accelerator_mode is AcceleratorMode.EXCLUSIVE
        hosts = self._scenario.platform.accelerators[: self._settings.num_accelerators]
        self.accelerators = [
            Accelerator(machine.kernel, number, host, self._log, exclusive=exclusive)
            for number, host in enumerate(hosts)
        ]
        self._in_turn = cycle(self.accelerators)

    def actions(self) -> Mapping[type[Task], ActionMaker]:
        return {AcceleratorTask: self._action}

    def _action(self, task: AcceleratorTask, layout: RankLayout, scope: Scope) -> Action:
        return action(self.tenants[layout.job], task, layout, scope)

    def observe(self, event: JobEvent) -> None:
        job = event.job
        if not _uses_one(job):
            return
        if isinstance(event, Resumed):
            self._join(self.tenants[job.id])
        elif isinstance(event, Started):
            self._admit(job)
        elif isinstance(event, Interrupted):
            self._leave(self.tenants[job.id])
        elif isinstance(event, Resized):
            self._assigned[job.id] = self._resize(job.id, job.allocation.nodes)
        elif isinstance(event, Ended) and job.id in self.tenants:
            self._dismiss(job.id)

    def _demand_of(self, job: Job) -> float | None:
        """All the seconds of service that the job asks for."""
        if job.id not in self._demands:
            self._demands[job.id] = demand(job.spec, _service_time)
        return self._demands[job.id]

    def _admit(self, job: Job) -> None:
        """A job that starts again is mapped anew, unless the scheduler has chosen for it."""
        chosen, tenant = self._assigned.get(job.id), self.tenants.get(job.id)
        if tenant and not tenant.is_pinned:
            chosen = None
        if chosen is not None:
            accelerator = self.accelerators[chosen]
        elif self._mapping is AcceleratorMapping.SCHEDULER:
            raise refusal(job, "no accelerator, though accelerator_mapping leaves that to it")
        else:
            accelerator = self._choose(job.allocation.nodes)
        if tenant is None:
            demand = self._demand_of(job) or 0.0
            tenant = self.tenants[job.id] = Tenant(job.id, self._kernel.now, demand, accelerator)
        tenant.accelerator, tenant.is_pinned = accelerator, chosen is not None
        self._assigned[job.id] = accelerator.number
        self._join(tenant)

    def _join(self, tenant: Tenant) -> None:
        tenant.accelerator.tenants[tenant.job] = tenant
        self._count_time_away(tenant)

    def _leave(self, tenant: Tenant) -> None:
        if tenant.left_at is None:
            _release(tenant)
            del tenant.accelerator.tenants[tenant.job]
            tenant.left_at = self._kernel.now

    def _count_time_away(self, tenant: Tenant) -> None:
        """It is neither startup time nor classical time."""
        away = 0.0 if tenant.left_at is None else self._kernel.now - tenant.left_at
        tenant.left_at = None
        if tenant.first_arrival is None:
            tenant.start += away
        else:
            tenant.time_away += away

    def _assign(self, job: int, chosen: int) -> None:
        """A running job moves. A call that is under way ends where it began."""
        self._assigned[job] = chosen
        if job not in self.tenants:
            return
        tenant = self.tenants[job]
        tenant.is_pinned = True
        before, tenant.accelerator = tenant.accelerator, self.accelerators[chosen]
        if tenant.left_at is None:
            tenant.accelerator.tenants[job] = before.tenants.pop(job)
            before.wake()

    def _resize(self, job: int, nodes: NodeList) -> int:
        """Frees what the job holds, and returns its accelerator from now on."""
        tenant = self.tenants[job]
        _release(tenant)
        if self._mapping is AcceleratorMapping.NEAREST and not tenant.is_pinned:
            del tenant.accelerator.tenants[job]
            tenant.accelerator = self._choose(nodes)
            tenant.accelerator.tenants[job] = tenant
        return tenant.accelerator.number

    def _dismiss(self, job: int) -> None:
        tenant, now = self.tenants.pop(job), self._kernel.now
        self._leave(tenant)
        self._count_time_away(tenant)
        first = now if tenant.first_arrival is None else tenant.first_arrival
        queueing, service = tenant.queueing_time, tenant.service_time
        classical = max(0.0, now - first - queueing - service - tenant.time_away)
        times = max(0.0, first - tenant.start), queueing, service, classical, tenant.held_time
        self._departed[job] = job, tenant.accelerator.number, tenant.requests, *times
        self._queueing_time += queueing

    def site_keys(self) -> dict[str, Any]:
        return {"accelerator_names": [each.host.name for each in self.accelerators]}

    def job_keys(self, job: Job) -> dict[str, Any]:
        if not (self._is_used and _uses_one(job)):
            return {}
        assigned = self._assigned.get(job.id)
        return {"accelerator_time": self._demand_of(job), "assigned_accelerator": assigned}

    def commands_in(self, job: Job, decision: Mapping[str, Any]) -> list[Command]:
        chosen, count = decision["assigned_accelerator"], len(self.accelerators)
        if chosen is None:
            return []
        if not 0 <= chosen < count:
            known = f"the ids run from 0 to {count - 1}" if count else "there are none"
            raise refusal(job, f"the unknown accelerator {chosen}; {known}")
        if not _uses_one(job):
            return []
        return [AssignAccelerator(job, partial(self._assign, job.id, chosen))]

    def call_keys(self) -> dict[str, Any]:
        if not self._is_used:
            return {}
        described = [
            {
                "id": accelerator.number,
                "assigned_jobs": sorted(accelerator.tenants),
                "holder": accelerator.holder.job if accelerator.holder else None,
                "serving": accelerator.serving.tenant.job if accelerator.serving else None,
                "queue": [request.tenant.job for request in accelerator.queue],
            }
            for accelerator in self.accelerators
        ]
        return {"accelerators": described}

    def close(self) -> dict[str, object]:
        span = max(0.0, self._kernel.now - self._scenario.jobs[0].submit_time)
        sink, departed = self._sink, self._departed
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
        self._sink.add_row(REQUESTS, *row)

    def _choose(self, nodes: NodeList) -> Accelerator:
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

    def _distance(self, nodes: NodeList, accelerator: Accelerator) -> tuple[float, int]:
        """The picoseconds of latency, and the links, on the routes from all the nodes."""
        machine, target = self._machine, accelerator.host
        hosts = machine.hosts_of(nodes)
        if not all(machine.platform.connects(host, target) for host in hosts):
            return math.inf, 0
        routes = [machine.simgrid.route(host.name, target.name) for host in hosts]
        return sum(round(r.latency * 1e12) for r in routes), sum(len(r.links) for r in routes)


def _uses_one(job: Job) -> bool:
    return Resource.ACCELERATOR in job.spec.application.resources


def _service_time(task: Task, size: int, scope: Scope) -> float:
    return task.delay.of([0], size, scope)[0] if isinstance(task, AcceleratorTask) else 0.0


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
