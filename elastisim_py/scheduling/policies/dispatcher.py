"""A policy's books during one run, and the course of each call."""

from __future__ import annotations

from typing import Any, NamedTuple

from elastisim_py.model.errors import SimulationError
from elastisim_py.scheduling import Cluster, InvocationType, Job, JobState, JobType, Node
from elastisim_py.scheduling.policies import orders, placements
from elastisim_py.scheduling.policies.entry import Entry, NotAdmittedError
from elastisim_py.scheduling.policies.gates import Gate
from elastisim_py.scheduling.policies.job_by_job import Pref
from elastisim_py.scheduling.policies.ledger import Ledger
from elastisim_py.scheduling.policies.resizes import NoResize, Resize
from elastisim_py.scheduling.policies.site import Site
from elastisim_py.scheduling.policies.starts import Start
from elastisim_py.scheduling.policies.turn import Turn
from elastisim_py.scheduling.policies.waiting import Dependencies, Queue

_AT_A_STOP = (InvocationType.INVOKE_SCHEDULING_POINT, InvocationType.INVOKE_EVOLVING_REQUEST)
_ROUTINE = (InvocationType.INVOKE_SCHEDULING_POINT, InvocationType.INVOKE_RECONFIGURATION)
_HEARS_OF_SHRINKS = (
    "schedule_on_reconfiguration",
    "schedule_on_scheduling_point",
    "scheduling_interval",
)


class Parts(NamedTuple):
    order: orders.Order
    start: Start
    resize: NoResize
    placement: placements.LowestIds
    gate: Gate


class Dispatcher:
    def __init__(
        self,
        parts: Parts,
        nodes: list[Node],
        cluster: Cluster,
        default_walltime: float,
        *,
        share_gpus: bool,
    ) -> None:
        self.cluster = cluster
        self._order, self._start, self._resize, self._placement, self._gate = parts
        self._default_walltime = default_walltime
        self._share_gpus = share_gpus
        self._site = site = Site(nodes, cluster)
        self._order.open(site)
        self._ledger = Ledger(site)
        self._queue = Queue(self._order)
        self._dependencies = Dependencies()
        self._entries: dict[int, Entry] = {}
        self._under_way: list[Entry] = []
        self._charged: dict[Entry, float] = {}
        if self._share_gpus and not site.settings.get("allow_oversubscription", True):
            raise SimulationError("share_gpus needs the setting allow_oversubscription")

    def call(self, jobs: list[Job], system: dict[str, Any]) -> None:
        cluster, now = self.cluster, system["time"]
        for job in cluster.changed_jobs:
            self._take_note_of(job, jobs, now)
        self._ledger.extend_overdue(now)
        self._gate.look(system, cluster)
        asking = (
            self._entries[system["job_id"]] if system["invocation_type"] in _AT_A_STOP else None
        )
        turn = Turn(now, cluster, self._ledger, self._placement, self._gate, asking)
        has_ends = any(job.end_time >= 0 for job in cluster.changed_jobs)
        turn.is_routine = system["invocation_type"] in _ROUTINE and not has_ends
        self._resize.look(turn)
        self._decide(turn, system.get("evolving_request"))

    def _take_note_of(self, job: Job, jobs: list[Job], now: float) -> None:
        entry = self._entries.get(job.identifier)
        if job.state is JobState.PENDING:
            if entry is None and not job.kill_flag:
                self._admit(job, jobs, now)
        elif job.state in (JobState.COMPLETED, JobState.KILLED):
            self._forget(job, now)
        elif entry is None or entry not in self._ledger.hold_of:
            raise SimulationError(f"job {job.identifier} runs, but this policy did not start it")
        elif not entry.has_decision_pending:
            self._ledger.pass_stop(entry)
            self._charge(entry, entry.size, now, now)

    def _admit(self, job: Job, jobs: list[Job], now: float) -> None:
        try:
            entry = Entry(job, self._site, self._default_walltime)
        except NotAdmittedError as error:
            job.reject(str(error))
        else:
            self._entries[entry.id] = entry
            entry.start_least, entry.start_most = self._resize.start_sizes(entry)
            if self._share_gpus and job.type in (JobType.RIGID, JobType.MOLDABLE):
                most_gpus = max(self._site.classes[number].gpus for number in entry.classes)
                entry.shares_node = entry.most == 1 and 0 < entry.gpus < most_gpus
            self._say_what_is_assumed(entry)
            if job.attributes.get("carried_over") == "running":
                self._under_way.append(entry)
            elif not (job.depends_on and self._dependencies.holds_back(job, jobs)):
                self._queue.add(entry, now)
        if job.kill_flag:
            self._dependencies.fail(job)

    def _say_what_is_assumed(self, entry: Entry) -> None:
        notice, settings = self.cluster.notice, self._site.settings
        uses_estimates = self._start.plans_with_walltimes or self._site.window_ends
        if not entry.has_estimate and (uses_estimates or type(self._order) is orders.ShortestFirst):
            notice(
                f"some jobs have no walltime; they are planned with {self._default_walltime:g} s "
                "(default_walltime), doubled whenever they outlive it"
            )
        is_flexible = entry.least < entry.most
        if is_flexible and not entry.job.num_nodes_pref and isinstance(self._resize, Pref):
            notice("some jobs have no num_nodes_pref; the middle of their bounds stands in")
        is_deaf = settings and not any(settings[key] for key in _HEARS_OF_SHRINKS)
        if entry.is_malleable and is_deaf and isinstance(self._resize, Resize):
            notice(
                "no call follows a shrink, so freed nodes idle until the next submission or end; "
                "set schedule_on_reconfiguration"
            )

    def _forget(self, job: Job, now: float) -> None:
        if entry := self._entries.pop(job.identifier, None):
            self._queue.discard(entry)
            if entry in self._ledger.hold_of:
                self._ledger.end(entry, now)
                self._charge(entry, 0, job.end_time, now)
                del self._charged[entry]
        if job.state is JobState.KILLED:
            self._dependencies.fail(job)
        for child in self._dependencies.release(job):
            self._queue.add(self._entries[child.identifier], now)

    def _charge(self, entry: Entry, nodes: int, since: float, now: float) -> None:
        part = entry.gpus / self._site.nodes[entry.nodes[0]].num_gpus if entry.shares_node else 1
        if change := nodes * part - self._charged.get(entry, 0):
            self._order.charge(entry, change, since, now)
        self._charged[entry] = nodes * part

    def _decide(self, turn: Turn, request: int | None) -> None:
        asking, queue = turn.asking, self._queue
        if asking:
            wanted = (
                asking.size if request is None else max(asking.least, min(request, asking.most))
            )
            if wanted < asking.size:
                turn.shrink(asking, asking.size - wanted, asking.classes)
            self._ledger.pass_stop(asking)
            if request is not None:
                turn.requesting = asking
        self._resume_jobs_under_way(turn)
        if queue:
            queue.refresh(turn.now)
            self._start.start_jobs(queue, turn, self._resize)
        queue.promised = turn.promised
        for entry in turn.started:
            queue.discard(entry)
            self._charge(entry, entry.size, turn.now, turn.now)
        if asking and request is not None and 0 < wanted - asking.size <= turn.room_for(asking):
            turn.grow(asking, wanted - asking.size)
        self._resize.use_free_nodes(turn)
        if queue or self._ledger.malleable:
            for end in self._site.window_ends_after(turn.now)[:1]:
                turn.cluster.wake_at(end)

    def _resume_jobs_under_way(self, turn: Turn) -> None:
        """Jobs that ran when a window of a log began go on, whatever their place in the order."""
        for entry in self._under_way:
            if not turn.try_start(entry):
                self._queue.add(entry, turn.now)
                self.cluster.notice(
                    "some jobs that ran when the window began find no room, and wait"
                )
        self._under_way.clear()
