"""A copy of the simulator's state, for a built-in policy that runs behind the protocol."""

from __future__ import annotations

import math
from operator import attrgetter
from typing import Any

from msgspec import convert

from elastisim_py.adapters.elastisim import view
from elastisim_py.adapters.elastisim.cluster import Cluster
from elastisim_py.adapters.elastisim.protocol import InvocationType
from elastisim_py.core.commands import (
    Command,
    Explain,
    Kill,
    Reject,
    Requeue,
    Resize,
    Resume,
    SetFrequency,
    SetPower,
    Start,
    Suspend,
    WakeAt,
    WatchIo,
)
from elastisim_py.core.events import AtStop, DecisionPoint, Event, PfsLoad, Resized, Wake
from elastisim_py.core.job import Execution, Job, Plan
from elastisim_py.core.nodes import Nodes, SharedNodes
from elastisim_py.core.state import ClusterState
from elastisim_py.model.application import DURATION_MODEL
from elastisim_py.model.errors import SimulationError
from elastisim_py.model.inventory import Inventory
from elastisim_py.model.iterations import IterationIndex
from elastisim_py.model.job import Checkpoint, JobSpec, JobState
from elastisim_py.model.nodes import Allocation, NodeList
from elastisim_py.model.platform import Hardware, Health
from elastisim_py.model.power import Power, PowerSeries, PowerState
from elastisim_py.model.request import BURST_BUFFER, CORES, GPUS, MEMORY, Request, named
from elastisim_py.model.site_info import SiteInfo, renumbered

_AT_A_STOP = (InvocationType.INVOKE_SCHEDULING_POINT, InvocationType.INVOKE_EVOLVING_REQUEST)
_PFS_KEYS = ("pfs_read_bw", "pfs_write_bw", "pfs_read_utilization", "pfs_write_utilization")


class Replica:
    """Steps like a `Simulation`: `advance` follows a call's news, and `apply` answers it."""

    def __init__(self, nodes: list[view.Node], cluster: Cluster) -> None:
        if cluster._is_copy and len(cluster._owner.jobs) > len(cluster.changed_jobs):
            raise SimulationError(
                "a Policy cannot take over in the middle of a run, since it has no plans; "
                "try the one that has scheduled so far"
            )
        self.cluster = cluster
        self.nodes = sorted(nodes, key=attrgetter("position"))
        numbers = [node.position for node in sorted(nodes, key=attrgetter("identifier"))]
        settings = cluster.site.get("settings", {})
        hardware = [_hardware_of(node) for node in self.nodes]
        sharing, inventory = cluster.site.get("sharing"), None
        if sharing:
            own = settings.get("cluster_resources", {})
            inventory = Inventory(hardware, own, splits_gpus=sharing["splits_gpus"])
        self.site = SiteInfo(
            hardware,
            inventory,
            lambda: [node.locality for node in self.nodes],
            settings,
            renumbered(cluster.site.get("partitions", []), numbers),
            renumbered(cluster.site.get("maintenance", []), numbers),
            convert(cluster.site.get("power_series", {}), PowerSeries),
        )
        may_share = sharing or settings.get("allow_oversubscription", True)
        self.state = ClusterState((SharedNodes if may_share else Nodes)(len(nodes)))
        self.views: dict[int, view.Job] = {}
        self._planned_at: dict[int, int] = {}  # the progress of jobs resized while reconfiguring
        self._now = 0.0
        self._asking: Job | None = None

    def advance(self, system: dict[str, Any]) -> DecisionPoint:
        self._now = float(system["time"])
        health = {node.position: Health(node.health) for node in self.cluster.unavailable_nodes}
        for node in sorted(health.keys() | self.state.nodes.health.keys()):
            self.state.nodes.set_health(node, health.get(node, Health.UP))
        self._follow_power()
        for seen in sorted(self.cluster.changed_jobs):
            self._follow(seen)
        # A function that wraps the policy may just have killed waiting jobs.
        for seen in self.cluster._decided_jobs():
            if seen.kill_flag and seen.state is JobState.PENDING and seen.identifier in self.views:
                self._end(self.state.jobs[seen.identifier], "killed", self._now)
        point = DecisionPoint(self._now, self._cause(system), self.state.take_events())
        self._asking = point.cause.job if isinstance(point.cause, AtStop) else None
        if _PFS_KEYS[0] in system:
            point.pfs = PfsLoad(*(float(system[key]) for key in _PFS_KEYS))
        return point

    def apply(self, commands: list[Command]) -> None:
        for command in commands:
            if isinstance(command, Kill | Suspend | Requeue):
                self._preempt(command)
        resizes = [command for command in commands if isinstance(command, Resize)]
        for resize in resizes:
            self.state.drop_plan(resize.job)
        asking = self._asking
        for resize in resizes:
            if resize.job is asking:
                self._plan(resize)
        if asking and asking.plan:
            self.state.resize(asking, asking.plan, self._now)
        for command in commands:
            if isinstance(command, Start):
                self.state.start(command.job, command.allocation, self._now)
                self._assign(command)
            elif isinstance(command, Resume):
                self.state.resume(command.job, self._now)
                self.views[command.job.id].resume()
            elif isinstance(command, Resize) and command.job is not asking:
                self._plan(command)
            elif isinstance(command, Reject):
                self.views[command.job.id].reject(command.reason)
            elif isinstance(command, Explain):
                self.views[command.job.id].explain(command.reason, command.detail)
            elif isinstance(command, SetFrequency):
                command.job.frequency = command.frequency
                self.views[command.job.id].set_frequency(command.frequency)
            elif isinstance(command, SetPower):
                for node in map(self.nodes.__getitem__, command.nodes):
                    if command.on:
                        node.switch_on()
                    else:
                        node.switch_off()
            elif isinstance(command, WakeAt):
                self.cluster.wake_at(command.time)
            elif isinstance(command, WatchIo):
                self.cluster.watch_io()

    def _follow_power(self) -> None:
        books = self.state.nodes
        if books.asleep.size:
            books.set_power(books.asleep.in_order(), PowerState.ON)
        by_state: dict[str, list[int]] = {}
        for node in self.cluster.sleeping_nodes:
            by_state.setdefault(node.power_state, []).append(node.position)
        for state, numbers in by_state.items():
            books.set_power(NodeList.of(sorted(numbers)), PowerState(state))

    def _follow(self, seen: view.Job) -> None:
        if seen.identifier >= self.state.submitted:
            self._submit(seen)
        job = self.state.jobs.get(seen.identifier)
        if job is None:
            return
        if seen.state in view.ENDED:
            self._end(job, seen.state.name.lower(), seen.end_time)
        elif seen.state is JobState.PENDING:
            if job.state is not JobState.PENDING:
                self.state.requeue(job, "requeued", 0.0, self._now)
            job.is_eligible &= seen._is_eligible
            if seen._is_eligible and not job.is_eligible:
                self.state.make_eligible(job)
        elif job.state is JobState.PENDING:
            raise SimulationError(f"job {job.id} runs, but this policy did not start it")
        elif seen.is_suspended != job.is_suspended:
            raise SimulationError(f"job {job.id} was suspended or resumed, but not by this policy")
        elif job.plan or seen.interruptions != job.interruptions:
            self._follow_nodes(job, seen)
        job.interruptions = seen.interruptions

    def _follow_nodes(self, job: Job, seen: view.Job) -> None:
        nodes = NodeList.of([node.position for node in seen.assigned_nodes])
        if seen.interruptions != job.interruptions:
            self.state.requeue(job, "node_failure", 0.0, self._now)
            self.state.start(job, Allocation(nodes, job.allocation.gpus), self._now)
        elif nodes.spans != job.assigned.nodes.spans:
            self.state.void_plan(job)
        elif job.plan and not self._still_waits(seen):
            self.state.resize(job, job.plan, self._now)

    def _preempt(self, command: Kill | Suspend | Requeue) -> None:
        job, seen = command.job, self.views[command.job.id]
        if isinstance(command, Kill):
            seen.kill(preempted=command.preempted)
            self._end(job, "killed", self._now)
        elif isinstance(command, Suspend):
            seen.suspend()
            self.state.suspend(job, self._now)
        elif command.notice:
            seen.requeue(command.notice if command.notice < math.inf else True)
        else:
            seen.requeue()
            self.state.requeue(job, "requeued", 0.0, self._now)

    def _still_waits(self, seen: view.Job) -> bool:
        """The state alone cannot tell one reconfiguration from the next, but the progress can."""
        if seen.state is JobState.IN_RECONFIGURATION:
            return seen.completed_phases == self._planned_at.get(seen.identifier)
        return seen.state is JobState.PENDING_RECONFIGURATION

    def _submit(self, seen: view.Job) -> None:
        job = Job(seen.identifier, _spec_of(seen), seen.depends_on)
        job.is_eligible = seen._is_eligible
        job.iterations = IterationIndex((), [0, seen.total_phase_count], seen.last_scheduling_point)
        job.pfs_bytes = None if seen.pfs_bytes is None else float(seen.pfs_bytes)
        job.execution = _ReportedProgress(job, seen)
        self.views[job.id] = seen
        self.state.submit(job)

    def _end(self, job: Job, outcome: str, time: float) -> None:
        self.state.end(job, outcome, time)
        del self.views[job.id]
        self._planned_at.pop(job.id, None)

    def _cause(self, system: dict[str, Any]) -> Event:
        kind, job = system["invocation_type"], self.state.jobs.get(system.get("job_id", -1))
        if job and kind in _AT_A_STOP:
            return AtStop(job, system.get("evolving_request"))
        if job and job.attempt and kind is InvocationType.INVOKE_RECONFIGURATION:
            return Resized(job, job.attempt)
        return Wake()

    def _plan(self, resize: Resize) -> None:
        job, seen = resize.job, self.views[resize.job.id]
        if not resize.allocation.equals(job.allocation):
            self.state.plan(job, Plan(job.allocation.nodes, resize.allocation))
        if seen.state is JobState.IN_RECONFIGURATION:
            self._planned_at[job.id] = seen.completed_phases
        if not seen.kill_flag:
            seen.remove(seen.assigned_nodes)
            seen.assign(self.nodes[node] for node in resize.allocation.nodes)
            if resize.gpu_ids is not None:
                seen.assign_gpu_ids(resize.gpu_ids)

    def _assign(self, start: Start) -> None:
        seen = self.views[start.job.id]
        seen.assign((self.nodes[node] for node in start.allocation.nodes), tasks=start.tasks)
        seen.assign_num_gpus_per_node(start.allocation.gpus)
        if start.gpu_ids is not None:
            seen.assign_gpu_ids(start.gpu_ids)


class _ReportedProgress(Execution):
    def __init__(self, job: Job, seen: view.Job) -> None:
        self._job = job
        self._seen = seen

    def progress(self) -> tuple[int, float | None]:
        self._job.measured_iteration = self._seen.measured_iteration
        return self._seen.completed_phases, None


def _hardware_of(node: view.Node) -> Hardware:
    """As far as a policy looks at it."""
    counts = dict(node._kind.get("resources", {}))
    counts.pop(GPUS, None)
    return Hardware(
        speed=0.0,
        num_gpus=node.num_gpus,
        cores=int(counts.pop(CORES, 1)),
        memory=counts.pop(MEMORY, 0.0),
        burst_buffer_capacity=counts.pop(BURST_BUFFER, 0.0),
        counts=named(counts),
        gpu_type=node._kind.get("gpu_type", ""),
        features=tuple(node._kind.get("features", ())),
        power=convert(node._kind.get("power"), Power | None),
    )


def _spec_of(seen: view.Job) -> JobSpec:
    """The model of its work stands in for one that a policy is not told."""
    return JobSpec(
        position=seen.identifier,
        type=seen.type,
        submit_time=float(seen.submit_time),
        eligible_time=float(seen.eligible_time),
        walltime=float(seen.walltime),
        num_nodes_min=seen.num_nodes_min or seen.num_nodes or 1,
        num_nodes_max=seen.num_nodes_max or seen.num_nodes or 1,
        num_nodes_pref=seen.num_nodes_pref or 0,
        num_gpus_per_node_min=seen.num_gpus_per_node or seen.num_gpus_per_node_min or 0,
        num_gpus_per_node_max=seen.num_gpus_per_node or seen.num_gpus_per_node_max or 0,
        work=DURATION_MODEL,
        own_arguments=seen.arguments,
        attributes=seen.attributes,
        checkpoint=None if seen.checkpoint is None else Checkpoint(**seen.checkpoint),
        resources=None if seen.resources is None else Request.of_document(seen.resources),
    )
