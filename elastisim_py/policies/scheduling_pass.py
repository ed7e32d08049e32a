"""One call of a policy: the moves that its parts can make, and the commands that they come to.

The parts count in nodes. What a node has room for, they leave to the pass: `WholeNodePass` plans
with counts of whole nodes, and `SharedNodePass` with what is free on each.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from operator import attrgetter
from typing import Any, Final, final

from mypy_extensions import trait

from elastisim_py.core.commands import Command, Kill, Requeue, Resize, Resume, Start, Suspend
from elastisim_py.model.nodes import NO_NODES, NodeList, NodeSet, Share
from elastisim_py.model.policy_parts import Admit
from elastisim_py.model.power import PowerState
from elastisim_py.policies.availability import Availability
from elastisim_py.policies.gates import Gate
from elastisim_py.policies.placements import Placement
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.requests import Requests
from elastisim_py.policies.site import Classes, Counts, slack

BY_ID: Final = attrgetter("id")
POWER_CAP: Final = "PowerCap"  # reasons for which a job is held
BOOTING: Final = "Booting"
PLACEMENT: Final = "Placement"


@final
class Slot:
    """A waiting job's place in a `Timetable`: `counts` of whole nodes, or `shares` by node."""

    def __init__(
        self, job: QueuedJob, start: float, counts: Counts, shares: dict[int, Share]
    ) -> None:
        self.job = job
        self.start = start
        self.counts = counts
        self.shares = shares

    @property
    def end(self) -> float:
        return self.start + self.job.estimate


@trait
class Timetable:
    """What is free at each time to come, if all jobs end and start as planned."""

    def is_overbooked(self) -> bool:
        raise NotImplementedError

    def earliest(self, job: QueuedJob) -> Slot:
        """Where and when the job can first start without moving anything; perhaps at infinity."""
        raise NotImplementedError

    def book(self, slot: Slot) -> None:
        raise NotImplementedError

    def release(self, slot: Slot) -> None:
        raise NotImplementedError


class Donors:
    """The running jobs that may shrink for a waiting one, and how many nodes each can `spare`."""

    spare: dict[QueuedJob, int]

    def take(self, spare: dict[QueuedJob, int], amount: int) -> dict[QueuedJob, int]:
        """Who gives how many."""
        raise NotImplementedError

    def nodes_of(self, job: QueuedJob) -> NodeList:
        """Those that it can still give up. Finding that out is not free."""
        raise NotImplementedError


class Vacancy:
    """The room that a waiting or suspended job would have if some running jobs made way."""

    def count(self, victim: QueuedJob, sign: int) -> None:
        """Counts a job among those (1), or no longer (-1)."""
        raise NotImplementedError

    def is_enough(self) -> bool:
        raise NotImplementedError


class PowerBudget:
    """The watts that are left under a cap."""

    def most_nodes(self, job: QueuedJob, wanted: int, awake: int) -> int:
        """How many nodes it may add to those that it runs on, if all but so many must boot."""
        raise NotImplementedError

    def would_admit(self, job: QueuedJob, victims: list[QueuedJob]) -> bool:
        """If those were gone."""
        raise NotImplementedError

    def holds(self, job: QueuedJob) -> None:
        """The job waits for power alone."""
        raise NotImplementedError

    def earliest_for_first(self, job: QueuedJob) -> float:
        """When there will be power for a job that EASY is about to reserve for."""
        raise NotImplementedError

    def reserves(self, job: QueuedJob, start: float) -> None:
        raise NotImplementedError

    def may_switch(self, nodes: NodeList, *, on: bool) -> NodeList:
        """Those of the nodes whose boot or shutdown it pays for."""
        raise NotImplementedError


class SchedulingPass:
    """The decisions of one call, and the room that they leave. `begin` starts the next call.

    `asking` is the job that stands at a stop, so that a decision on it takes effect at once.
    `requesting` is that job if it asks for a size. `promised` has the waiting jobs for which others
    shrink. `is_blocked` says that a job has to wait. `is_routine` says that the call tells only of
    a scheduling point or a reconfiguration. No job gets nodes of the `closed` classes.
    `interrupted` has the jobs that this call has pre-empted or resumed. `held` has those that
    it has held back for some other reason than room.

    Sleeping nodes count as free. A job that would start on some is `booting`: it has its nodes for
    the rest of the call, and then goes on waiting. All nodes that are kept so are `awaited`.
    """

    def __init__(
        self, availability: Availability, placement: Placement, gate: Gate, requests: Requests
    ) -> None:
        self.availability = availability
        self.site = availability.site
        self.placement = placement
        self.gate = gate
        self.requests = requests

        self.now = 0.0
        self.asking: QueuedJob | None = None
        self.requesting: QueuedJob | None = None
        self.closed: set[int] = set()
        self.started: list[QueuedJob] = []
        self.promised: list[QueuedJob] = []
        self.suspended: list[QueuedJob] = []
        self.interrupted: list[QueuedJob] = []
        self.held: dict[QueuedJob, str] = {}
        self.admit: Admit | None = None
        self.budget: PowerBudget | None = None
        self.booting: list[QueuedJob] = []
        self.awaited = NodeSet([], 0)
        self._freed: list[NodeList] = []
        self._reserved: list[tuple[QueuedJob, float]] = []
        self.is_blocked = False
        self.is_routine = False
        self._interruptions: list[Command] = []
        self._resized: dict[int, QueuedJob] = {}
        self._resizable: list[QueuedJob] | None = None
        self._planned: dict[tuple[str, str], list[float]] = {}

    # Between two calls.

    def has_ended(self, job: QueuedJob, now: float) -> None:
        self.availability.end(job, now)

    def has_passed_stop(self, job: QueuedJob) -> None:
        self.availability.pass_stop(job)

    def has_lost_nodes(self, job: QueuedJob, left: NodeList, now: float) -> None:
        """The job runs on those that are `left`, and nothing is planned for it any more."""
        planned_end, is_leaving = job.planned_end, job.is_leaving
        self.availability.end(job, now)
        self.availability.start(job, left, planned_end)
        job.is_leaving = is_leaving

    def has_changed_health(self) -> None:
        self.availability.follow_health()

    def end_suspension(self, job: QueuedJob) -> None:
        self.suspended.remove(job)
        job.is_suspended, job.nodes = False, NO_NODES

    def usage_of(self, job: QueuedJob) -> float:
        """In nodes."""
        return float(job.size)

    def begin(self, now: float, asking: QueuedJob | None) -> None:
        self.now, self.asking, self.requesting = now, asking, None
        self.is_blocked = False
        self._freed.clear()
        self._resizable = None
        if self.promised:
            self.promised = []
        if self._planned:
            self._planned = {}
        if self.closed:
            self.closed.clear()
        if self.held:
            self.held = {}
        self._reserved.clear()

    def finish(self, commands: list[Command]) -> None:
        """Adds the commands for all that was decided, in the order of the jobs' ids."""
        if self.awaited.size:
            for job in self.booting:
                self.has_ended(job, self.now)
                job.boot_delay = 0.0
            self.booting, self.awaited = [], NodeSet([], 0)
        if self._resized:
            for job in sorted(self._resized.values(), key=BY_ID):
                commands.append(self._resize_command(job))
            self._resized = {}
        if len(self.started) > 1:
            self.started.sort(key=BY_ID)
        for job in self.started:
            commands.append(self._start_command(job))
        self.started.clear()
        if self._interruptions:
            commands[:] = sorted(self._interruptions + commands, key=_job_id)
            self._interruptions, self.interrupted = [], []

    # Who may run, where and for how long.

    def classes_for(self, job: QueuedJob) -> Classes:
        classes = job.classes
        if self.closed:
            classes = tuple([number for number in classes if number not in self.closed])
        if not self.site.window_ends:
            return classes
        return self.site.usable(classes, self.now, self.end_of(job))

    def end_of(self, job: QueuedJob) -> float:
        if job.is_running:
            return job.planned_end
        return self.now + (job.time_left if job.is_suspended else job.boot_delay + job.estimate)

    def is_at_limit(self, job: QueuedJob) -> bool:
        """Whether its user runs as many jobs as the partition allows."""
        if not job.running_limit:
            return False
        return self.availability.room_under_limit(job) <= 0

    def may_run(self, job: QueuedJob, *, later: bool = False) -> bool:
        """Jobs that are planned to start before this one would end count for the user's limit."""
        if job.running_limit:
            room = self.availability.room_under_limit(job)
            end = math.inf if later else self.end_of(job) - slack(self.end_of(job))
            for start in self._planned.get(job.account, ()):
                if start < end:
                    room -= 1
            if room <= 0:
                return self._hold(job, "UserLimit")
        if self.admit is not None:
            running = {other.id: other.nodes for other in self.availability.running}
            if not self.admit(job.id, self.now, running):
                return self._hold(job, "NotAdmitted")
        return self.gate.allows(job) or self._hold(job, self.gate.reason_for(job))

    def _hold(self, job: QueuedJob, reason: str) -> bool:
        self.held[job] = reason
        return False

    def reservations(self) -> list[tuple[QueuedJob, float]]:
        """The waiting jobs that this call has planned a start for, and its time."""
        return [(job, start) for job, start in self._reserved if not job.is_running]

    def plan_for(self, job: QueuedJob, start: float) -> None:
        self._reserved.append((job, start))
        if self.budget is not None:
            self.budget.reserves(job, start)
        if job.running_limit:
            self._planned.setdefault(job.account, []).append(start)

    # Power.

    def unused_nodes(self) -> NodeSet:
        """Those that no job has or awaits after this call, whether they sleep or not."""
        books = self.availability.books
        unused = books.free.copy()
        for nodes in self._freed:
            unused.add(
                unused.select(self._empty_among(books.in_service(nodes)).spans, inside=False)
            )
        for job in (*self.started, *self.interrupted, *self.suspended, *self._resized.values()):
            unused.remove(unused.select(job.nodes.spans, inside=True))
        unused.remove(unused.select(self.awaited.in_order().spans, inside=True))
        return unused

    def _empty_among(self, freed: NodeList) -> NodeList:
        return freed

    def _earliest_under_cap(self, job: QueuedJob) -> float:
        return self.now if self.budget is None else self.budget.earliest_for_first(job)

    def _most_under_cap(self, job: QueuedJob, wanted: int, awake: int) -> int:
        return wanted if self.budget is None else self.budget.most_nodes(job, wanted, awake)

    def _powered(self, nodes: NodeList) -> NodeList:
        """Those that are on or boot already."""
        books = self.availability.books
        booting = books.in_state(PowerState.BOOTING, nodes)
        return books.in_state(PowerState.ON, nodes).followed_by(booting)

    def hold_for_power(self, job: QueuedJob) -> bool:
        if self.budget is not None:
            self.budget.holds(job)
        return self._hold(job, POWER_CAP)

    def _expect_boot(self, job: QueuedJob) -> None:
        """From here on, the job is planned to end so much later."""
        books, site = self.availability.books, self.site
        job.boot_delay = job.booted_at - self.now
        if job.boot_delay <= slack(self.now):
            shuts_down = books.in_state(PowerState.SHUTTING_DOWN, books.asleep.in_order()).size
            job.boot_delay = site.boot_time + (site.shutdown_time if shuts_down else 0.0)

    def _await(self, job: QueuedJob, nodes: NodeList) -> None:
        self.awaited.add(self.awaited.select(nodes.spans, inside=False))
        self._hold(job, BOOTING)

    # Starts and reservations.

    def is_full(self) -> bool:
        """True only if no job can get anything."""
        raise NotImplementedError

    def is_hopeless(self, job: QueuedJob) -> bool:
        """A quick look, which is true only if `try_start` would fail."""
        raise NotImplementedError

    def try_start(self, job: QueuedJob) -> bool:
        """Starts the job if it fits, delays no reservation, and its placement does not decline."""
        if job.is_running:
            return True  # it is booting
        if self._try_start(job):
            return True
        job.boot_delay = 0.0
        return False

    def _try_start(self, job: QueuedJob) -> bool:
        raise NotImplementedError

    def fits(self, job: QueuedJob) -> bool:
        """Whether there is room for the job. It holds until the call's first reservation."""
        raise NotImplementedError

    def fits_until(self, job: QueuedJob, until: float) -> bool:
        """Whether the reservations would leave room for the job, if it ended then."""
        raise NotImplementedError

    def reserve(self, job: QueuedJob) -> None:
        """No later move of this call will delay the job beyond its earliest possible start."""
        raise NotImplementedError

    def timetable(self, slots: list[Slot]) -> Timetable:
        """No later move of this call will touch a slot that is booked in it."""
        raise NotImplementedError

    # Making room for a waiting job of some size.

    def may_be_promised(self, job: QueuedJob, size: int) -> bool:
        """Whether the job could have so many nodes, were they free, and harm no reservation."""
        raise NotImplementedError

    def will_fit(self, job: QueuedJob, size: int) -> bool:
        """Once the shrinking jobs have dropped their nodes."""
        raise NotImplementedError

    def shrink_for(self, job: QueuedJob, size: int, donors: Donors) -> bool:
        """Shrinks donors so that it will fit. If that cannot be done, none shrinks."""
        raise NotImplementedError

    def keep_for(self, job: QueuedJob, size: int) -> None:
        """Keeps from later jobs what it will fit into."""
        self.promised.append(job)
        self.plan_for(job, self.now)

    # Pre-emption. It comes before any reservation or promise of a call.

    def vacancy_for(self, job: QueuedJob, classes: Classes, *, suspends: bool) -> Vacancy:
        """A waiting job looks at the nodes of some classes, and a suspended one at its own."""
        raise NotImplementedError

    def preempt(self, job: QueuedJob, mode: str, notice: float) -> None:
        """Its nodes are free at once, unless it is to write a checkpoint first."""
        self._resizable = None
        if mode == "checkpoint":
            job.is_leaving = True
            self._interruptions.append(Requeue(job.job, notice or math.inf))
            return
        self.interrupted.append(job)
        self._resized.pop(job.id, None)  # an earlier part of this call may have shrunk it
        if mode == "suspend":
            self._suspend(job)
            self._interruptions.append(Suspend(job.job))
        else:
            self._evict(job)
            self._interruptions.append(
                Kill(job.job, True) if mode == "cancel" else Requeue(job.job)
            )

    def try_resume(self, job: QueuedJob) -> bool:
        if job in self.interrupted:
            self.requests.wake_at(self.now)  # one reply cannot both suspend and resume it
            return self._hold(job, POWER_CAP)
        classes = self.site.usable(job.classes, self.now, self.end_of(job))
        if self.site.among(job.nodes, classes).size < job.size:
            return False  # maintenance would begin while it runs
        if not self.vacancy_for(job, classes, suspends=True).is_enough():
            return False
        if self._most_under_cap(job, job.size, job.size) < job.size:
            return self.hold_for_power(job)
        nodes, planned_end = job.nodes, self.end_of(job)
        self._take_again(job)
        self.availability.start(job, nodes, planned_end)
        self.availability.revision += 1
        self.interrupted.append(job)
        self._interruptions.append(Resume(job.job))
        return True

    def withhold_for(self, job: QueuedJob) -> None:
        """Keeps from later jobs what a suspended job needs, or else it might never resume."""
        raise NotImplementedError

    def _evict(self, job: QueuedJob) -> None:
        self._free_up(job, job.nodes.followed_by(job.dropping))
        self.has_ended(job, self.now)

    def _suspend(self, job: QueuedJob) -> None:
        job.time_left = job.planned_end - self.now
        self._evict(job)
        job.is_suspended, job.nodes = True, job.job.allocation.nodes
        self.suspended.append(job)

    def _take_again(self, job: QueuedJob) -> None:
        """Ends its suspension, and takes what it had."""
        raise NotImplementedError

    # Running jobs.

    def resizable(self) -> list[QueuedJob]:
        """The malleable jobs that ran before this call, but for one that asks for a size."""
        if self._resizable is None:
            self._resizable = [
                job
                for job in self.availability.malleable.values()
                if job.job.attempt is not None and job is not self.requesting and not job.is_leaving
            ]
        return self._resizable

    def will_stop_again(self, job: QueuedJob) -> bool:
        if job is self.asking:
            return True
        job.job.observe_progress()
        return job.job.completed_iterations < job.job.iterations.last_scheduling_point

    def free_for(self, jobs: Collection[QueuedJob]) -> int:
        """How many nodes to deal out among these jobs next."""
        raise NotImplementedError

    def on_the_way(self, jobs: Collection[QueuedJob]) -> int:
        """The nodes that are free or about to be dropped, for jobs of one need and classes."""
        raise NotImplementedError

    def useful_to(self, takers: Collection[QueuedJob], job: QueuedJob) -> NodeList:
        """Those of a job's nodes that others like it could take over."""
        return self.site.among(job.nodes, self.classes_for(job))

    def room_for(self, job: QueuedJob) -> int:
        """How many nodes the job could be given now."""
        return self._room_for(job, self._most_to_add(job, job.most - job.size), boots=True)

    def _most_to_add(self, job: QueuedJob, wanted: int) -> int:
        most = self._most_under_cap(job, wanted, wanted)
        if self.budget is None or not self.availability.books.asleep.size:
            return most
        awake = self._room_for(job, most, boots=False)
        return max(awake, self._most_under_cap(job, wanted, 0))

    def grow(self, job: QueuedJob, wanted: int) -> int:
        """Returns how many nodes it got."""
        books = self.availability.books
        nodes = self._take_more(job, self._most_to_add(job, wanted))
        if books.any_asleep(nodes):
            asleep = books.asleep.select(nodes.spans, inside=True)
            self._set_aside(job, asleep)
            self._await(job, asleep)
            nodes = books.in_state(PowerState.ON, nodes)
        if nodes.size:
            self.availability.grow(job, nodes)
            self.gate.passed(job)
            self._note_resize(job)
        return nodes.size

    def shrink(self, job: QueuedJob, count: int, useful: NodeList) -> None:
        """Takes so many of its `useful` nodes, and first those that it has only reserved."""
        reserved = held = NO_NODES
        if job.adding.size:
            adding = NodeSet.of_spans(job.adding.spans)
            if useful is not job.nodes:
                adding = NodeSet.of_spans(adding.select(useful.spans, inside=True).spans)
            reserved = adding.in_order().last(count)
        if reserved.size < count:
            own = useful.without(job.adding)
            held = self.placement.give_up(own, count - reserved.size, job, self.site)
        self.availability.shrink(job, reserved, held)
        self._free_up(job, reserved)
        self._note_resize(job)

    def pass_stop(self, job: QueuedJob) -> None:
        """Frees what the asking job drops."""
        self._free_up(job, self.availability.pass_stop(job))

    def _free_up(self, job: QueuedJob, nodes: NodeList) -> None:
        if nodes.size:
            self._give_back(job, nodes)
            self._freed.append(nodes)

    def _note_resize(self, job: QueuedJob) -> None:
        self._resized[job.id] = job
        if job is self.asking:
            self.pass_stop(job)

    def _start(self, job: QueuedJob, nodes: NodeList) -> bool:
        if not nodes.size:
            return False
        self.availability.start(job, nodes, self.end_of(job))
        if self.availability.books.any_asleep(nodes):
            job.booted_at = self.now + job.boot_delay
            self.booting.append(job)
            self._await(job, nodes)
            return True
        job.boot_delay = 0.0
        self.gate.passed(job)
        self.started.append(job)
        return True

    def _take_more(self, job: QueuedJob, wanted: int) -> NodeList:
        """Up to so many nodes for a running job, if the gate lets it grow."""
        raise NotImplementedError

    def _room_for(self, job: QueuedJob, wanted: int, *, boots: bool) -> int:
        raise NotImplementedError

    def _set_aside(self, job: QueuedJob, nodes: NodeList) -> None:
        """Nodes that `_take_more` has given to the job are nobody's for the rest of the call."""

    def _give_back(self, job: QueuedJob, nodes: NodeList) -> None:
        raise NotImplementedError

    def _start_command(self, job: QueuedJob) -> Start:
        raise NotImplementedError

    def _resize_command(self, job: QueuedJob) -> Resize:
        raise NotImplementedError


def _job_id(command: Any) -> int:
    return int(command.job.id)
