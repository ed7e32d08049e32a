"""A built-in policy at work: it follows the events, and decides at each call."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import fields
from typing import Any, Final, final

from elastisim_py.core.commands import Command, Reject
from elastisim_py.core.events import (
    AtStop,
    DecisionPoint,
    Eligible,
    Ended,
    Interrupted,
    JobEvent,
    Replanned,
    Resized,
    Submitted,
)
from elastisim_py.core.job import Job
from elastisim_py.core.state import ClusterState
from elastisim_py.model import policy_parts as parts
from elastisim_py.model.errors import SimulationError
from elastisim_py.model.inventory import Inventory
from elastisim_py.model.job import RESIZABLE, JobState
from elastisim_py.model.request import GPUS, Request
from elastisim_py.model.site_info import SiteInfo
from elastisim_py.policies.availability import Availability
from elastisim_py.policies.backfill import EasyRule, FcfsRule, FirstFitRule, StartRule
from elastisim_py.policies.conservative import ConservativeRule
from elastisim_py.policies.estimates import (
    Estimator,
    ExactEstimator,
    FunctionEstimator,
    PredictingEstimator,
    WalltimeEstimator,
)
from elastisim_py.policies.explanations import Explainer
from elastisim_py.policies.gates import Gate, IoLoadGate, RoundsGate, TwoGates
from elastisim_py.policies.job_by_job import KeepPrefRule, MinRule, PrefRule
from elastisim_py.policies.node_by_node import AverageRule, ProgressRule
from elastisim_py.policies.orders import (
    ArrivalOrder,
    AttainedServiceOrder,
    F1Order,
    MultifactorOrder,
    Order,
    ShortestFirstOrder,
    SmallestAreaOrder,
    SortKeyOrder,
    Wfp3Order,
    WidestFirstOrder,
)
from elastisim_py.policies.placements import (
    ChosenNodesPlacement,
    FewestSwitchesPlacement,
    LowestIdsPlacement,
    PackPlacement,
    Placement,
    SpreadPlacement,
)
from elastisim_py.policies.power_cap import PowerCap
from elastisim_py.policies.preemption import Preemption
from elastisim_py.policies.queue import Dependencies, Queue
from elastisim_py.policies.queued_job import NotAdmittedError, QueuedJob
from elastisim_py.policies.requests import Requests
from elastisim_py.policies.resize import FunctionRule, NoResizeRule, ResizeRule, Resizing
from elastisim_py.policies.scheduling_pass import SchedulingPass
from elastisim_py.policies.shared_pass import SharedNodePass
from elastisim_py.policies.shifting import ShiftGate
from elastisim_py.policies.site import Site
from elastisim_py.policies.sleep import IdleShutdown
from elastisim_py.policies.whole_pass import WholeNodePass

_HEARS_OF_SHRINKS = (
    "schedule_on_reconfiguration",
    "schedule_on_scheduling_point",
    "scheduling_interval",
)
_JUST_GPUS: Final = Request(amounts=((GPUS, 0.0),))  # as many as the job is given

# What acts on each part during a run. Those with options are made from them.
_CODE_OF_PARTS: Final[dict[type, Any]] = {
    parts.Arrival: ArrivalOrder,
    parts.ShortestFirst: ShortestFirstOrder,
    parts.WidestFirst: WidestFirstOrder,
    parts.SmallestArea: SmallestAreaOrder,
    parts.Wfp3: Wfp3Order,
    parts.F1: F1Order,
    parts.Multifactor: MultifactorOrder,
    parts.AttainedService: AttainedServiceOrder,
    parts.SortKey: SortKeyOrder,
    parts.Walltimes: WalltimeEstimator,
    parts.Exact: ExactEstimator,
    parts.Predicted: PredictingEstimator,
    parts.EstimatedBy: FunctionEstimator,
    parts.Fcfs: FcfsRule,
    parts.FirstFit: FirstFitRule,
    parts.Easy: EasyRule,
    parts.Conservative: ConservativeRule,
    parts.NoResize: NoResizeRule,
    parts.Min: MinRule,
    parts.Pref: PrefRule,
    parts.KeepPref: KeepPrefRule,
    parts.Average: AverageRule,
    parts.ByProgress: ProgressRule,
    parts.SizedBy: FunctionRule,
    parts.LowestIds: LowestIdsPlacement,
    parts.Pack: PackPlacement,
    parts.Spread: SpreadPlacement,
    parts.FewestSwitches: FewestSwitchesPlacement,
    parts.ChosenNodes: ChosenNodesPlacement,
    parts.NoGate: Gate,
    parts.IoGate: IoLoadGate,
    parts.Rounds: RoundsGate,
}


def _code_of(part: Any) -> Any:
    for kind in type(part).__mro__:
        if kind in _CODE_OF_PARTS:
            return _CODE_OF_PARTS[kind](part) if fields(kind) else _CODE_OF_PARTS[kind]()
    raise TypeError(f"{part!r} is no part of a policy")


@final
class Scheduler:
    """A policy during one run. It must be the only one that starts and resizes jobs."""

    def __init__(
        self,
        policy: parts.Parts,
        state: ClusterState,
        info: SiteInfo,
        notify: Callable[[str], None],
    ) -> None:
        self._order: Order = _code_of(policy.order)
        self._start: StartRule = _code_of(policy.start)
        self._resize: ResizeRule = _code_of(policy.resize)
        self._gate: Gate = _code_of(policy.gate)
        self._estimator: Estimator = _code_of(policy.estimates)
        placement: Placement = _code_of(policy.placement)
        self._default_walltime = policy.default_walltime
        self._state = state
        self._share_gpus = policy.share_gpus
        inventory = info.inventory
        if policy.share_gpus:
            if not info.settings.get("allow_oversubscription", True):
                raise SimulationError("share_gpus needs the setting allow_oversubscription")
            inventory = inventory or Inventory(info.hardware, {}, splits_gpus=False)
            if isinstance(policy.placement, parts.LowestIds):
                placement = PackPlacement()
        self._site = site = Site(info, inventory)
        self._order.open(site)
        self._requests = Requests(notify)
        self._availability = Availability(site, state.nodes)
        self._shift = _shift_gate(policy.shift, info)
        if self._shift is not None:
            self._gate = TwoGates(self._shift, self._gate)
        given = self._availability, placement, self._gate, self._requests
        self._pass: SchedulingPass = (
            SharedNodePass(*given, inventory) if inventory else WholeNodePass(*given)
        )
        self._pass.admit = policy.admit
        self._sleep = _idle_shutdown(policy.sleep, info)
        self._cap = _power_cap(policy.cap, info, self._pass, self._sleep is not None)
        self._pass.budget = self._cap
        self._explainer = Explainer(self._pass) if info.settings.get("log_wait_reasons") else None
        self._preemption: Preemption | None = None
        if isinstance(policy.preempt, parts.Preempting):
            may_pass = isinstance(policy.start, parts.FirstFit)
            self._preemption = Preemption(policy.preempt, self._order, jobs_may_pass=may_pass)
        self._ranks_by_priority = isinstance(policy.preempt, parts.PreemptByPriority)
        self._ranks_by_partition = isinstance(policy.preempt, parts.PreemptByPartition)
        has_ranks = self._ranks_by_priority or self._ranks_by_partition
        self._queue = Queue(self._order, has_ranks=has_ranks)
        self._health_changes = 0
        self._dependencies = Dependencies()
        self._jobs: dict[int, QueuedJob] = {}
        self._under_way: list[QueuedJob] = []
        self._rejections: dict[int, Reject] = {}  # those of this call
        self._wanted = 0  # the size that the asking job requests in this call

    @property
    def this_pass(self) -> SchedulingPass:
        return self._pass

    @property
    def queue(self) -> Queue:
        return self._queue

    def queued(self, job: int) -> QueuedJob | None:
        return self._jobs.get(job)

    def decide(self, point: DecisionPoint) -> list[Command]:
        self.begin(point)
        return self.finish(starts_jobs=True)

    def begin(self, point: DecisionPoint) -> None:
        """A call, up to the waiting jobs' turn. Until `finish`, an agent can make moves."""
        now, cause, this_pass = point.time, point.cause, self._pass
        cap_has_fallen = self._cap is not None and self._cap.has_fallen_for_good(now)
        has_ends = self._follow(point.events, now)
        if self._health_changes != self._state.nodes.health_changes:
            self._health_changes, has_ends = self._state.nodes.health_changes, True
            this_pass.has_changed_health()
        self._availability.extend_overdue(now, self._estimator)
        self._gate.look(point, self._site, self._requests)

        asking: QueuedJob | None = None
        request: int | None = None
        is_routine = isinstance(cause, Resized)
        if isinstance(cause, AtStop):
            asking, request = self._jobs[cause.job.id], cause.request
            is_routine = request is None
        this_pass.begin(now, asking)
        this_pass.is_routine = is_routine and not has_ends
        if self._cap is not None:
            self._cap.look()
        if cap_has_fallen:
            self._reject_those_over_cap(now)
        self._make_first_moves(this_pass, request)

    def finish(self, *, starts_jobs: bool) -> list[Command]:
        this_pass = self._pass
        self._make_last_moves(this_pass, starts_jobs)

        commands: list[Command] = []
        if self._explainer is not None:
            self._explainer.explain(self._queue.in_order(), commands)
        switches: list[Command] = []
        if self._sleep is not None:
            self._sleep.switch(this_pass, switches)
        if self._cap is not None:
            self._cap.finish(commands, has_jobs=bool(self._jobs))
        if self._rejections:
            commands += [self._rejections[job] for job in sorted(self._rejections)]
            self._rejections = {}
        this_pass.finish(commands)
        if switches:
            commands += switches
        self._requests.add_to(commands)
        return commands

    def reservations(self) -> dict[int, float]:
        """By job, the starts that the last call has planned."""
        return {job.id: start for job, start in self._pass.reservations() if start < math.inf}

    def _make_first_moves(self, this_pass: SchedulingPass, request: int | None) -> None:
        asking, queue = this_pass.asking, self._queue
        self._resize.look(this_pass)
        self._wanted = 0
        if asking is not None:
            if request is not None:
                this_pass.requesting = asking
                wanted = self._wanted = max(asking.least, min(request, asking.most))
                if wanted < asking.size:
                    this_pass.shrink(asking, asking.size - wanted, asking.nodes)
            this_pass.pass_stop(asking)
        if self._under_way:
            self._resume_jobs_under_way(this_pass)
        queue.refresh(this_pass.now)
        if self._cap is not None:
            self._cap.shrink_ahead()
        if self._shift is not None and isinstance(self._resize, Resizing):
            self._shift.shrink_jobs(this_pass)
        self._resize.prepare(queue.by_key(), this_pass)
        if self._preemption is not None:
            self._preemption.make_way(queue, this_pass)
            for job in this_pass.started:
                queue.discard(job)
        elif this_pass.suspended:
            for job in this_pass.suspended.copy():
                if not this_pass.try_resume(job):
                    this_pass.withhold_for(job)
        for job in this_pass.interrupted:
            self._charge(job, this_pass.now, this_pass.now)

    def _make_last_moves(self, this_pass: SchedulingPass, starts_jobs: bool) -> None:
        asking, queue, wanted = this_pass.asking, self._queue, self._wanted
        if starts_jobs and not queue.is_empty:
            self._start.start_jobs(queue, this_pass, self._resize)
        if self._cap is not None:
            self._cap.shrink_for_held_job()
        if this_pass.promised or queue.promised:
            queue.promised = this_pass.promised.copy()
        for job in this_pass.started:
            queue.discard(job)
            self._charge(job, this_pass.now, this_pass.now)
        if asking is not None and 0 < wanted - asking.size <= this_pass.room_for(asking):
            this_pass.grow(asking, wanted - asking.size)
        self._resize.use_free_nodes(this_pass)
        if not queue.is_empty or self._availability.malleable or this_pass.suspended:
            self._requests.wake_at(self._site.next_window_end(this_pass.now))

    def _resume_jobs_under_way(self, this_pass: SchedulingPass) -> None:
        """Jobs that ran when a window of a log began go on, whatever their place in the order."""
        for job in self._under_way:
            if not this_pass.try_start(job) or job in this_pass.booting:
                self._queue.add(job, this_pass.now)
                self._requests.notice(
                    "some jobs that ran when the window began find no room, and wait"
                )
        self._under_way.clear()

    # What has happened since the last call.

    def _follow(self, events: list[JobEvent], now: float) -> bool:
        """Returns whether a job has ended, or was interrupted.

        New jobs go first, and the rest by id. Over the protocol, no other order could be known.
        """
        changes: list[JobEvent] = []
        for event in events:
            if isinstance(event, Submitted):
                self._admit(event.job, now)
            elif isinstance(event, (Ended, Resized, Eligible, Interrupted, Replanned)):
                changes.append(event)
        if len(changes) > 1:
            changes.sort(key=_job_id)
        has_ends = False
        for event in changes:
            if isinstance(event, Ended):
                has_ends = True
                self._forget(event.job, now)
            elif not event.job.has_ended and event.job.id in self._jobs:
                job = self._jobs[event.job.id]
                if isinstance(event, Eligible):
                    self._queue_if_ready(job, now)
                elif isinstance(event, Resized):
                    self._pass.has_passed_stop(job)
                    self._charge(job, now, now)
                else:
                    has_ends = True
                    self._catch_up_with(job, now)
        return has_ends

    def _catch_up_with(self, job: QueuedJob, now: float) -> None:
        """The job was interrupted, by this policy or by a failure."""
        actual = job.job
        if actual.state is JobState.PENDING:
            self._release(job, now, now)
            self._estimator.revise(job, self._requests)
            self._queue_if_ready(job, now)
        elif job.is_running and actual.plan is None:
            self._pass.has_lost_nodes(job, actual.allocation.nodes, now)
            self._charge(job, now, now)

    def _release(self, job: QueuedJob, since: float, now: float) -> None:
        if job.is_running:
            self._pass.has_ended(job, now)
            self._charge(job, since, now)
        elif job.is_suspended:
            self._pass.end_suspension(job)

    def _admit(self, submitted: Job, now: float) -> None:
        if submitted.has_ended:
            return
        try:
            job = QueuedJob(
                submitted, self._request_of(submitted), self._site, self._default_walltime
            )
            if self._ranks_by_priority:
                job.rank = job.stated_priority()
            elif self._ranks_by_partition:
                job.rank = job.partition.priority
        except NotAdmittedError as error:
            self._reject(submitted, str(error))
            return
        self._jobs[job.id] = job
        self._estimator.estimate(job, self._requests)
        if job.least < job.most and not job.tasks:
            job.start_least, job.start_most = self._resize.start_sizes(job)
        self._say_what_is_assumed(job)
        if self._cap is not None and self._is_over_cap(job):
            return
        if job.attributes.get("carried_over") == "running" and submitted.is_eligible:
            self._under_way.append(job)
            return
        if submitted.parents:
            self._await_parents(job)
        self._queue_if_ready(job, now)

    def _is_over_cap(self, job: QueuedJob) -> bool:
        """If so, it is rejected."""
        assert self._cap is not None
        lack = self._cap.lack_of(job)
        if lack:
            self._reject(job.job, lack)
        return bool(lack)

    def _request_of(self, job: Job) -> Request | None:
        """`share_gpus` takes a job of one node without `resources` to ask for just its GPUs."""
        inventory, spec = self._site.inventory, job.spec
        if inventory is None:
            return None
        may_share = self._share_gpus and spec.resources is None and spec.type not in RESIZABLE
        if may_share and spec.num_nodes_max == 1 and spec.num_gpus_per_node_max:
            most = max([each.gpus for each in self._site.classes])
            if spec.num_gpus_per_node_max < most:
                return _JUST_GPUS
        return inventory.request_of(spec)

    def _await_parents(self, job: QueuedJob) -> None:
        unmet = set()
        for parent in job.job.parents:
            if parent in self._state.failed or parent in self._rejections:
                self._reject(job.job, _failure_of(parent))
                return
            if parent in self._jobs or not self._state.has_ended(parent):
                unmet.add(parent)
        if unmet:
            self._dependencies.add(job, unmet)

    def _queue_if_ready(self, job: QueuedJob, now: float) -> None:
        is_held = not job.job.is_eligible or self._dependencies.is_waiting(job)
        is_placed = job.key is not None or job in self._under_way
        if not (is_held or is_placed or job.id in self._rejections):
            self._queue.add(job, now)
        elif is_held and self._explainer is not None:
            if self._dependencies.is_waiting(job):
                parent = self._dependencies.first_parent(job)
                self._explainer.say(job, "Dependency", f"job {parent}")
            else:
                self._explainer.say(job, "BeginTime", "")

    def _reject(self, job: Job, reason: str) -> None:
        self._rejections[job.id] = Reject(job, reason)
        self._reject_dependents(job)

    def _reject_dependents(self, parent: Job) -> None:
        """All at once, since no call follows a rejection."""
        for job, cause in self._dependencies.fail(parent.id):
            if not job.job.has_ended:
                self._rejections[job.id] = Reject(job.job, _failure_of(cause))

    def _reject_those_over_cap(self, now: float) -> None:
        for job in self._jobs.values():
            if not (job.is_running or job.job.has_ended) and self._is_over_cap(job):
                self._queue.discard(job)
                self._requests.wake_at(now)  # the nodes of a suspended job are free then

    def _forget(self, ended: Job, now: float) -> None:
        job = self._jobs.pop(ended.id, None)
        if job is not None:
            self._queue.discard(job)
            if job.is_running and ended.runs == 1:  # a later run may do only the rest of the work
                run_time = ended.end_time - ended.run_start_time - ended.suspended_time
                self._estimator.learn(job, run_time)
            self._release(job, ended.end_time, now)
        if ended.outcome != "completed":
            self._reject_dependents(ended)
            return
        for child in self._dependencies.complete(ended.id):
            child.eligible_time = max(child.eligible_time, ended.end_time)
            self._queue_if_ready(child, now)

    def _charge(self, job: QueuedJob, since: float, now: float) -> None:
        if self._order.counts_service:
            job.count_service(since)
        if self._order.counts_usage:
            nodes = self._pass.usage_of(job) if job.is_running else 0.0
            if nodes != job.charged:
                self._order.charge(job, nodes - job.charged, since, now)
            job.charged = nodes

    def _say_what_is_assumed(self, job: QueuedJob) -> None:
        requests, settings = self._requests, self._site.settings
        if not job.has_estimate and self._uses_estimates():
            requests.notice(
                f"some jobs have no walltime; they are planned with {self._default_walltime:g} s "
                "(default_walltime), doubled whenever they outlive it"
            )
        if not isinstance(self._resize, (Resizing, FunctionRule)):
            return
        is_flexible = job.least < job.most and not job.tasks
        if is_flexible and not job.has_preference and isinstance(self._resize, PrefRule):
            requests.notice(
                "some jobs have no num_nodes_pref; the middle of their bounds stands in"
            )
        if job.is_malleable and settings and not any(settings[key] for key in _HEARS_OF_SHRINKS):
            requests.notice(
                "no call follows a shrink, so freed nodes idle until the next submission or end; "
                "set schedule_on_reconfiguration"
            )

    def _uses_estimates(self) -> bool:
        if self._start.plans_with_walltimes or self._site.window_ends:
            return True
        return self._order.uses_estimates


def _idle_shutdown(part: parts.SleepPart, info: SiteInfo) -> IdleShutdown | None:
    if not isinstance(part, parts.SleepWhenIdle):
        return None
    if info.hardware[0].power is None:
        raise SimulationError("sleep=idle needs the nodes' power figures; see the setting 'power'")
    return IdleShutdown(part)


def _power_cap(
    part: parts.CapPart, info: SiteInfo, this_pass: SchedulingPass, may_sleep: bool
) -> PowerCap | None:
    cap = info.series.cap
    if not isinstance(part, parts.CapByHolding):
        return None
    if cap is None:
        if type(part) is not parts.CapByHolding:
            this_pass.requests.notice("the policy's part 'cap' does nothing without power.cap")
        return None
    return PowerCap(part, cap, this_pass, may_sleep=may_sleep)


def _shift_gate(part: parts.ShiftPart, info: SiteInfo) -> ShiftGate | None:
    if not isinstance(part, parts.Shifting):
        return None
    by_price = isinstance(part, parts.ShiftByPrice)
    series = info.series.price if by_price else info.series.carbon
    if series is None:
        name = "price" if by_price else "carbon"
        raise SimulationError(f"shift={name} needs the setting power.{name}")
    return ShiftGate(part, series)


def _job_id(event: JobEvent) -> int:
    return event.job.id


def _failure_of(parent: int) -> str:
    return f"it depends on job {parent}, which did not complete"
