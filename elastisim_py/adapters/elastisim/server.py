"""The simulator's side of the protocol: decision points become invocations, replies commands."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Final, final

from msgspec import to_builtins
from msgspec.structs import asdict

from elastisim_py.adapters.elastisim.protocol import (
    INVOKE,
    Changes,
    Decision,
    Invocation,
    InvocationType,
    NodeGroup,
    Record,
    Reply,
)
from elastisim_py.core.commands import (
    Command,
    Explain,
    Kill,
    Reject,
    Requeue,
    Resize,
    Resume,
    SetArguments,
    SetFrequency,
    SetPower,
    Start,
    Suspend,
    WakeAt,
    WatchIo,
)
from elastisim_py.core.events import (
    AtStop,
    DecisionPoint,
    Ended,
    Event,
    Interrupted,
    JobEvent,
    Requeued,
    Resized,
    Started,
    Submitted,
)
from elastisim_py.core.job import UNKNOWN, Job
from elastisim_py.core.nodes import JobIds, NodeObserver, state_of
from elastisim_py.core.resources import FreeResources
from elastisim_py.core.validation import refusal
from elastisim_py.execution.engine import Engine
from elastisim_py.model.errors import SchedulerError
from elastisim_py.model.inventory import ONE
from elastisim_py.model.job import JobState, JobType
from elastisim_py.model.nodes import Allocation, NodeList
from elastisim_py.model.platform import Hardware, Health, NodeState, NodeType, Platform
from elastisim_py.model.power import PowerSeries, PowerState
from elastisim_py.model.request import Named
from elastisim_py.model.settings import Scenario
from elastisim_py.model.site_info import SiteInfo, renumbered
from elastisim_py.model.text import as_text

_Occupancy = tuple[JobIds, JobIds]  # the jobs that run on a node, and those that expect it
_Hardware = tuple[NodeType, tuple[int, ...], Health, PowerState]  # with the states of its GPUs
_Free = tuple[Named | None, tuple[float, ...]]  # by resource, and by GPU
_UNUSED: Final[_Occupancy] = (), ()


@final
class ProtocolServer:
    """Lets a scheduler that speaks the protocol decide. `invoke` calls it."""

    def __init__(
        self,
        scenario: Scenario,
        engine: Engine,
        invoke: Callable[[Invocation], Reply],
        notify: Callable[[str], None],
    ) -> None:
        self._scenario = scenario
        self._engine = engine
        self._state = engine.simulation.state
        self._invoke = invoke
        self.notify = notify
        self._ids: list[int] = scenario.platform.node_ids
        self._numbers: list[int] = scenario.platform.nodes_by_id
        self._nodes = _NodeNews(scenario.platform, self._state.resources)
        self._state.nodes.observers.append(self._nodes)
        self._changed: dict[int, Job] = {}
        self._iterating: dict[int, Job] = {}  # the jobs whose progress changes without an event
        self._said: set[str] = set()
        self._has_met = False

    def decide(self, point: DecisionPoint) -> list[Command]:
        for event in point.events:
            self._follow(event)
        reply = self._invoke(Invocation(self._header(point), self._take_changes, self._progress_of))
        return self.commands_of(reply)

    def commands_of(self, reply: Reply) -> list[Command]:
        for notice in reply.notices:
            self.notify(notice)
        commands: list[Command] = []
        for number, reason, detail in reply.wait_reasons:
            if number in self._state.jobs:
                commands.append(Explain(self._state.jobs[number], reason, detail))
        if commands and not self._scenario.settings.log_wait_reasons:
            self._notify_once("the scheduler's reasons are kept only with log_wait_reasons")
        decided: set[int] = set()
        for decision in reply.jobs or ():
            job = self._job_of(decision)
            if job.id in decided:
                raise SchedulerError(f"the scheduler decided twice on job {job.id} in one reply")
            decided.add(job.id)
            self._changed[job.id] = job
            commands += self._commands_in(job, decision)
        if reply.switch_on or reply.switch_off:
            commands += self._switches_in(reply)
        if reply.wake_at is not None:
            commands.append(WakeAt(reply.wake_at))
        if reply.forward_io_information:
            commands.append(WatchIo())
        return commands

    # The invocation.

    def _follow(self, event: JobEvent) -> None:
        job = event.job
        self._changed[job.id] = job
        if isinstance(event, (Ended, Interrupted)):
            self._iterating.pop(job.id, None)
            if event.left is None and self._state.resources is not None:
                self._nodes.tell_again(job.allocation.nodes)  # it was suspended, and held memory
        elif isinstance(event, Started) and (
            job.iterations.total > 1 or job.spec.application.asynchronous_resources
        ):
            self._iterating[job.id] = job

    def _header(self, point: DecisionPoint) -> Record:
        cause, pfs = point.cause, point.pfs
        kind = _invocation_type(cause)
        header: Record = {"code": INVOKE, "time": point.time, "invocation_type": kind.value}
        if isinstance(cause, JobEvent) and kind is not InvocationType.INVOKE_PERIODIC:
            header["job_id"] = cause.job.id
        if isinstance(cause, AtStop) and cause.request is not None:
            header["evolving_request"] = cause.request
        if pfs is not None:
            header["pfs_read_bw"], header["pfs_write_bw"] = pfs.read_bandwidth, pfs.write_bandwidth
            header["pfs_read_utilization"], header["pfs_write_utilization"] = pfs.read, pfs.write
        resources = self._state.resources
        if resources is not None and resources.in_cluster:
            header["free_resources"] = resources.inventory.cluster_by_name(resources.in_cluster)
        for extension in self._engine.extensions:
            header.update(extension.call_keys())
        if not self._has_met:
            self._has_met = True
            header["site"] = self._site()
        return header

    def _site(self) -> Record:
        info, nodes = SiteInfo.of(self._scenario), self._scenario.platform.nodes
        localities = info.localities()
        by_node = [(node.hardware, node.properties) for node in nodes]
        kinds = {kind: number for number, kind in enumerate(dict.fromkeys(by_node))}
        site: Record = {
            "node_names": [nodes[number].name for number in self._numbers],
            "locality": [localities[number] for number in self._numbers],
            "node_kinds": [_kind_record(hardware, stated) for hardware, stated in kinds],
            "kind_of_node": [kinds[by_node[number]] for number in self._numbers],
            "settings": info.settings,
            "partitions": renumbered(info.partitions, self._ids),
            "maintenance": renumbered(info.maintenance, self._ids),
        }
        if info.inventory is not None:
            site["sharing"] = {"splits_gpus": info.inventory.splits_gpus}
        if info.series != PowerSeries():
            site["power_series"] = to_builtins(info.series)
        for extension in self._engine.extensions:
            site.update(extension.site_keys())
        return site

    def _take_changes(self, observe: bool) -> Changes:
        if observe:
            for job in self._iterating.values():
                if job.observe_progress():
                    self._changed[job.id] = job
            horizon = self._engine.simulation.kernel.horizon
            self._nodes.show_gpus(self._engine.monitor.busy_gpus(horizon))
        groups, users = self._nodes.take_changes()
        # ElastiSim's client makes a new object of each node that it is sent, and links that only to
        # the jobs that are sent with it.
        for user in users:
            self._changed[user] = self._state.jobs[user]
        changed, self._changed = self._changed, {}
        return Changes([self._record(changed[job]) for job in sorted(changed)], groups)

    def _progress_of(self, identifier: int) -> Record:
        job = self._state.jobs[identifier]
        job.observe_progress()
        return {
            "completed_phases": job.completed_iterations,
            "measured_iteration": job.measured_iteration,
        }

    def _record(self, job: Job) -> Record:
        spec, submit, start, end = job.spec, job.submit_time, job.start_time, job.end_time
        nodes: list[int] = []
        for first, stop in job.assigned.nodes.spans:
            nodes += self._ids[first:stop]
        record: Record = {
            "id": job.id,
            "state": job.state.value,
            "type": spec.type.value,
            "walltime": spec.walltime,
            "submit_time": submit,
            "start_time": job.run_start_time,
            "end_time": end,
            "wait_time": UNKNOWN if start == UNKNOWN else start - submit,
            "makespan": end - start if job.has_ended and start != UNKNOWN else UNKNOWN,
            "turnaround_time": end - submit if job.has_ended else UNKNOWN,
            "assigned_nodes": nodes,
            "total_phase_count": job.iterations.total,
            "last_scheduling_point": job.iterations.last_scheduling_point,
            "pfs_bytes": job.pfs_bytes,
            "completed_phases": job.completed_iterations,
            "measured_iteration": job.measured_iteration,
        }
        if spec.type is JobType.RIGID:
            record["num_nodes"] = spec.num_nodes_min
            record["num_gpus_per_node"] = spec.num_gpus_per_node_min
            record["assigned_num_gpus_per_node"] = 0  # as in ElastiSim: nobody assigns them
        else:
            record["num_nodes_min"] = spec.num_nodes_min
            record["num_nodes_max"] = spec.num_nodes_max
            record["num_gpus_per_node_min"] = spec.num_gpus_per_node_min
            record["num_gpus_per_node_max"] = spec.num_gpus_per_node_max
            record["assigned_num_gpus_per_node"] = job.assigned.gpus
        if spec.resources is not None:
            record.update(self._resource_keys(job))
        if job.runs:
            record["service"] = _service_of(job)
        if job.interruptions:
            record["interruptions"], record["is_suspended"] = job.interruptions, job.is_suspended
            record["first_start_time"], record["suspended_time"] = start, job.suspended_time
        if job.frequency != 1:
            record["frequency"] = job.frequency
        if job.has_notice:
            record["has_notice"] = True
        if spec.checkpoint is not None:
            record["checkpoint"] = to_builtins(spec.checkpoint)
        if job.eligible_time > submit:
            record["eligible_time"], record["is_eligible"] = job.eligible_time, job.is_eligible
        for extension in self._engine.extensions:
            record.update(extension.job_keys(job))
        unless_empty = {
            "num_nodes_pref": spec.num_nodes_pref,
            "depends_on": job.parents,
            "arguments": spec.arguments,
            "attributes": spec.attributes,
            "runtime_arguments": job.runtime_arguments,
        }
        for key, value in unless_empty.items():
            if value:
                record[key] = value
        return record

    def _resource_keys(self, job: Job) -> Record:
        resources, spec = self._state.resources, job.spec
        assert resources is not None
        inventory, need = resources.inventory, resources.need_of(job, job.assigned.gpus)
        keys: Record = {"resources": need.request.document(), "assigned_resources": []}
        if need.tasks:
            # A scheduler that knows nothing of totals then gives it enough whole nodes.
            keys["num_nodes"] = max(spec.num_nodes_min, inventory.fewest_nodes_for(need))
            keys["num_nodes_min"], keys["num_nodes_max"] = spec.num_nodes_min, spec.num_nodes_max
        for share in job.assigned.shares or ():
            held: Record = {"tasks": share.tasks, **inventory.by_name(share.amounts)}
            if inventory.splits_gpus:
                held["gpu_ids"] = need.gpu_ids(share)
            keys["assigned_resources"].append(held)
        return keys

    # The reply.

    def _job_of(self, decision: Decision) -> Job:
        job = self._state.jobs.get(decision.id)
        if job is None:
            cause = "has ended" if 0 <= decision.id < self._state.submitted else "is unknown"
            raise SchedulerError(f"the scheduler decided on job {decision.id}, which {cause}")
        return job

    def _commands_in(self, job: Job, decision: Decision) -> list[Command]:
        if decision.kill_flag:
            reason = decision.reject_reason
            return [Kill(job, decision.preempted) if reason is None else Reject(job, reason)]
        commands: list[Command] = [SetArguments(job, self._arguments_in(job, decision))]
        keys, gpu_ids = asdict(decision), decision.assigned_gpu_ids
        for extension in self._engine.extensions:
            commands += extension.commands_in(job, keys)
        if decision.frequency is not None:
            commands.append(SetFrequency(job, decision.frequency))
        interruption = _interruption_in(job, decision)
        if interruption is not None:
            commands.append(interruption)
        leaves_now = decision.requeue_flag and not decision.notice
        if not (job.state is JobState.PENDING or leaves_now):
            allocation = self._allocation_in(job, decision)
            is_for_other_things = job.is_suspended or decision.frequency is not None
            stays = is_for_other_things and gpu_ids is None and allocation.equals(job.assigned)
            if interruption is None and not stays:
                commands.append(Resize(job, allocation, gpu_ids))
            elif not allocation.equals(job.assigned):
                raise refusal(job, "other nodes in the reply that suspends, resumes or notifies it")
        elif decision.starts_job and (decision.assigned_node_ids or interruption is None):
            if job.is_eligible:
                allocation = self._allocation_in(job, decision)
                commands.append(Start(job, allocation, decision.assigned_tasks, gpu_ids))
            else:
                # A script for ElastiSim knows nothing of this, and must still run.
                self._notify_once(
                    "the scheduler gives nodes to jobs before their eligible_time. Those starts "
                    "are left out, so the nodes idle and other jobs wait longer. Let it pass over "
                    "jobs with job.is_held, or give --dependencies drop and no requeue_delay"
                )
        return commands

    def _switches_in(self, reply: Reply) -> list[Command]:
        count = len(self._numbers)
        for node in (*reply.switch_on, *reply.switch_off):
            if not 0 <= node < count:
                cause = f"the unknown node {node}; the ids run from 0 to {count - 1}"
                raise SchedulerError(f"the scheduler switched {cause}")
        for node in sorted(set(reply.switch_on).intersection(reply.switch_off)):
            raise SchedulerError(f"the scheduler switched node {node} both on and off in one reply")
        return [
            SetPower(NodeList.of(sorted({self._numbers[node] for node in ids})), on)
            for ids, on in ((reply.switch_on, True), (reply.switch_off, False))
            if ids
        ]

    def _arguments_in(self, job: Job, decision: Decision) -> dict[str, str]:
        if not decision.modified_runtime_args:
            return job.runtime_arguments
        values = decision.runtime_arguments or {}
        for name in sorted(values.keys() & job.spec.arguments.keys()):
            self._notify_once(f"the runtime argument '{name}' overrides the argument of that name")
        return {name: as_text(values[name]) for name in values}

    def _allocation_in(self, job: Job, decision: Decision) -> Allocation:
        ids, gpus = decision.assigned_node_ids, decision.assigned_num_gpus_per_node
        if job.spec.type is JobType.RIGID:
            gpus = job.spec.num_gpus_per_node_min
        elif gpus is None:
            gpus = job.assigned.gpus
        if ids is None:
            return Allocation(job.assigned.nodes, gpus)
        count = len(self._numbers)
        for node in ids:
            if not 0 <= node < count:
                raise refusal(job, f"the unknown node {node}; the ids run from 0 to {count - 1}")
        return Allocation(NodeList.of([self._numbers[node] for node in ids]), gpus)

    def _notify_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.notify(text)


def _service_of(job: Job) -> list[float]:
    """Node-seconds and GPU-seconds as of a time, that time, and the nodes and GPUs held since."""
    attempt, had = job.attempt, [job.node_seconds, job.gpu_seconds]
    if attempt is None:
        return [*had, 0.0, 0.0, 0.0]
    held = attempt.allocation
    return [*had, attempt.start, float(held.nodes.size), held.total_gpus]


def _interruption_in(job: Job, decision: Decision) -> Command | None:
    if decision.suspend_flag + decision.resume_flag + decision.requeue_flag > 1:
        raise refusal(job, "more than one of suspend, resume and requeue in one reply")
    if decision.suspend_flag:
        return Suspend(job)
    if decision.resume_flag:
        return Resume(job)
    if decision.requeue_flag:
        return Requeue(job, math.inf if decision.notice is True else float(decision.notice))
    return None


def _kind_record(hardware: Hardware, properties: Iterable[tuple[str, str]]) -> Record:
    record: Record = {
        "speed": hardware.speed,
        "gpu_speed": hardware.gpu_speed,
        "gpu_type": hardware.gpu_type,
        "features": hardware.features,
        "resources": hardware.resources(),
        "properties": dict(properties),
    }
    if hardware.power is not None:
        record["power"] = asdict(hardware.power) | {"pstates": to_builtins(hardware.power.pstates)}
    return record


def _invocation_type(cause: Event) -> InvocationType:
    if isinstance(cause, (Submitted, Requeued)):
        return InvocationType.INVOKE_JOB_SUBMIT
    if isinstance(cause, Ended):
        if cause.job.outcome == "completed":
            return InvocationType.INVOKE_JOB_COMPLETED
        return InvocationType.INVOKE_JOB_KILLED
    if isinstance(cause, AtStop):
        if cause.request is None:
            return InvocationType.INVOKE_SCHEDULING_POINT
        return InvocationType.INVOKE_EVOLVING_REQUEST
    if isinstance(cause, Resized):
        return InvocationType.INVOKE_RECONFIGURATION
    return InvocationType.INVOKE_PERIODIC


@final
class _NodeNews(NodeObserver):
    """What the protocol says of each node, and which nodes the scheduler has yet to be told of."""

    def __init__(self, platform: Platform, resources: FreeResources | None) -> None:
        self._resources = resources
        self._ids: list[int] = platform.node_ids
        kinds = {host.hardware: None for host in platform.nodes}
        idle = {kind: (kind.type, (0,) * kind.num_gpus, Health.UP, PowerState.ON) for kind in kinds}
        self._idle: list[_Hardware] = [idle[host.hardware] for host in platform.nodes]
        self._shown = self._idle.copy()
        self._occupancy = [_UNUSED] * len(self._ids)
        self._busy_gpus: dict[int, tuple[int, ...]] = {}
        self._changed: dict[int, None] = dict.fromkeys(platform.nodes_by_id)

    def nodes_moved(self, nodes: NodeList, running: JobIds, expected: JobIds) -> None:
        self._occupy(nodes, running, expected)
        self._changed.update(dict.fromkeys(nodes.numbers()))

    def nodes_reserved(self, nodes: NodeList, running: JobIds, expected: JobIds) -> None:
        self._occupy(nodes, running, expected)
        if not running or self._resources is not None:
            self._changed.update(dict.fromkeys(nodes.numbers()))

    def health_changed(self, node: int, health: Health) -> None:
        self._set_states(node, health, self._idle[node][3])

    def power_changed(self, nodes: NodeList, state: PowerState) -> None:
        for node in nodes.numbers():
            self._set_states(node, self._idle[node][2], state)

    def _set_states(self, node: int, health: Health, power_state: PowerState) -> None:
        self._idle[node] = self._idle[node][0], self._idle[node][1], health, power_state
        self._shown[node] = self._shown[node][0], self._shown[node][1], health, power_state
        self._changed[node] = None

    def _can_be_had(self, node: int) -> bool:
        return self._idle[node][2] is Health.UP and self._idle[node][3] is PowerState.ON

    def tell_again(self, nodes: NodeList) -> None:
        self._changed.update(dict.fromkeys(nodes.numbers()))

    def _occupy(self, nodes: NodeList, running: JobIds, expected: JobIds) -> None:
        for start, stop in nodes.spans:
            self._occupancy[start:stop] = [(running, expected)] * (stop - start)

    def show_gpus(self, busy: dict[int, tuple[int, ...]]) -> None:
        """`busy` has the GPU states of the nodes on which any is at work."""
        for node in self._busy_gpus.keys() - busy.keys():
            self._shown[node] = self._idle[node]
            self._changed[node] = None
        for node, states in busy.items():
            if self._busy_gpus.get(node) != states:
                kind, _, health, power_state = self._idle[node]
                self._shown[node] = kind, states, health, power_state
                self._changed[node] = None
        self._busy_gpus = busy

    def take_changes(self) -> tuple[list[NodeGroup], set[int]]:
        """The changed nodes, and the jobs that hold or expect any of them."""
        groups, users = [], set[int]()
        for (running, expected), alike in groupby(self._changed, self._occupancy.__getitem__):
            users.update(running, expected)
            for (kind, gpus, health, power), numbers in groupby(alike, self._shown.__getitem__):
                state = state_of(running, expected)
                if state is NodeState.FREE and not (health is Health.UP and power is PowerState.ON):
                    state = NodeState.RESERVED  # ElastiSim has no other word for "not to be had"
                for (free, free_gpus), same in self._by_what_is_free(numbers):
                    ids = list(map(self._ids.__getitem__, same))
                    group = NodeGroup(
                        ids, kind, state, running, gpus, free, free_gpus, health, power
                    )
                    groups.append(group)
        self._changed = {}
        return groups, users

    def _by_what_is_free(self, nodes: Iterable[int]) -> Iterable[tuple[_Free, Iterable[int]]]:
        if self._resources is None:
            return [((None, ()), nodes)]
        return groupby(nodes, self._free_on)

    def _free_on(self, node: int) -> _Free:
        assert self._resources is not None
        inventory, free = self._resources.inventory, self._resources.on_node[node]
        if free[0] <= 0 or not self._can_be_had(node):
            free = [0] * len(free)  # a job has the node alone, or none can have it
        devices = free[inventory.first_gpu :][: inventory.hardware[node].num_gpus]
        by_device = [part / ONE for part in devices] if inventory.splits_gpus else []
        return tuple(inventory.by_name(free).items()), tuple(by_device)
