"""A built-in policy in which an agent picks the jobs, and perhaps resizes them.

The environment and a trained agent's policy both decide through this one class.
"""

from __future__ import annotations

from collections.abc import Callable
from struct import Struct
from typing import Final, NamedTuple, final

from elastisim_py.core.commands import Command, Start, WakeAt
from elastisim_py.core.events import DecisionPoint
from elastisim_py.core.state import ClusterState
from elastisim_py.model import policy_parts as parts
from elastisim_py.model.job import RESIZABLE
from elastisim_py.model.request import CORES, GPUS, MEMORY
from elastisim_py.model.site_info import SiteInfo
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.scheduler import Scheduler
from elastisim_py.policies.scheduling_pass import BY_ID

# The columns of a snapshot's tables, with their types as both `struct` and NumPy spell them.
WAITING: Final = {
    "id": "q",
    "user": "q",
    "submit_time": "d",
    "estimate": "d",
    "nodes": "q",
    "min_nodes": "q",
    "max_nodes": "q",
    "gpus": "d",
    "cores": "d",
    "memory": "d",
    "fits": "?",
}
RUNNING: Final = {
    "id": "q",
    "start_time": "d",
    "expected_end": "d",
    "nodes": "q",
    "min_nodes": "q",
    "max_nodes": "q",
    "progress": "d",
}
_pack_waiting: Final = Struct("".join(WAITING.values()) + "0q").pack
_pack_running: Final = Struct("".join(RUNNING.values())).pack


class Setup(NamedTuple):
    """The policy that does what the agent does not, and how many jobs the agent sees."""

    policy: parts.Parts
    queue_slots: int
    resize_slots: int


def num_actions(setup: Setup) -> int:
    return setup.queue_slots + 1 + 2 * setup.resize_slots


class Snapshot(NamedTuple):
    """What an agent is shown. The tables are packed rows, which are made and sent without NumPy."""

    time: float
    num_nodes: int
    busy_nodes: float
    queue_length: int
    waiting: bytes
    running: bytes
    resizable: bytes
    mask: bytes


@final
class AgentScheduler:
    """`begin` and `act` return a call's commands, or None while the agent has a choice to make.

    The actions are: a pick for each queue slot; wait; and for each resize slot, grow and shrink.
    """

    def __init__(
        self, setup: Setup, state: ClusterState, info: SiteInfo, notify: Callable[[str], None]
    ) -> None:
        self.scheduler = Scheduler(setup.policy, state, info, notify)
        self._queue_slots = setup.queue_slots
        self._resize_slots = setup.resize_slots
        self._num_actions = num_actions(setup)
        self._pass = self.scheduler.this_pass
        self._queue = self.scheduler.queue
        self._policy_resizes = not isinstance(setup.policy.resize, parts.NoResize)
        self._explains = bool(info.settings.get("log_wait_reasons"))
        self._users: dict[str, int] = {}
        self._rows: dict[int, tuple[bytes, bytes]] = {}  # of waiting jobs: without and with room

        self._waiting: list[QueuedJob] = []
        self._fits: list[bool] = []
        self._resizable: list[QueuedJob] = []
        self._mask = bytearray(self._num_actions)
        self._has_grown: dict[int, bool] = {}  # the jobs that were resized in this call

    def begin(self, point: DecisionPoint) -> list[Command] | None:
        self.scheduler.begin(point)
        self._has_grown.clear()
        return self._ask_or_finish()

    def act(self, action: int) -> list[Command] | None:
        """An action that is masked leaves the rest of the call to the policy."""
        wait, this_pass, queue = self._queue_slots, self._pass, self._queue
        if not self._mask[action]:
            return self._finish(starts_jobs=True)
        if action > wait:
            slot, shrinks = divmod(action - wait - 1, 2)
            self._resize(self._resizable[slot], grows=not shrinks)
            return self._ask_or_finish()
        if action == wait:
            self._explain()
            return self._finish(starts_jobs=False)
        job = self._waiting[action]
        if this_pass.try_start(job):
            if job not in this_pass.booting:
                queue.discard(job)
            return self._ask_or_finish()
        if action:
            queue.promised = [job] + [other for other in queue.promised if other is not job]
            self._explain()
        return self._finish(starts_jobs=True)

    def snapshot(self) -> Snapshot:
        this_pass = self._pass
        running = this_pass.availability.running
        busy = 0.0
        for job in running:
            busy += this_pass.usage_of(job)
        rows = [self._waiting_row(job, self._fits[slot]) for slot, job in enumerate(self._waiting)]
        return Snapshot(
            this_pass.now,
            this_pass.site.size,
            busy,
            len(self._queue.by_key()),
            b"".join(rows),
            b"".join([self._running_row(job) for job in running]),
            b"".join([self._running_row(job) for job in self._resizable]),
            bytes(self._mask),
        )

    def last_snapshot(self, time: float) -> Snapshot:
        """When all jobs have ended."""
        mask = bytearray(self._num_actions)
        mask[self._queue_slots] = 1
        return Snapshot(time, self._pass.site.size, 0.0, 0, b"", b"", b"", bytes(mask))

    def _ask_or_finish(self) -> list[Command] | None:
        """The agent is not asked where no action would make a difference."""
        this_pass, slots = self._pass, self._queue_slots
        waiting = self._queue.in_order()
        if this_pass.booting:
            waiting = [job for job in waiting if job not in this_pass.booting]
        self._waiting = waiting[:slots]
        self._fits = [this_pass.fits(job) for job in self._waiting]
        has_malleable = len(this_pass.availability.malleable) > 0
        may_make_room = has_malleable and self._policy_resizes
        self._mask = mask = bytearray(self._num_actions)
        has_choice = False
        for slot, job in enumerate(self._waiting):
            if this_pass.may_run(job):
                mask[slot] = 1
                has_choice = has_choice or may_make_room or self._fits[slot]
        # On an idle machine, no later call is certain.
        mask[slots] = len(this_pass.availability.running) > 0
        self._resizable = []
        if has_malleable and self._resize_slots:
            has_choice = self._offer_resizes() or has_choice
        return None if has_choice else self._finish(starts_jobs=True)

    def _offer_resizes(self) -> bool:
        """Within a call a job goes one way only, so that each call comes to an end."""
        this_pass, mask, first = self._pass, self._mask, self._queue_slots + 1
        jobs = [job for job in this_pass.resizable() if job.least < job.most]
        jobs = sorted([job for job in jobs if this_pass.will_stop_again(job)], key=BY_ID)
        self._resizable = jobs[: self._resize_slots]
        for slot, job in enumerate(self._resizable):
            may_grow = self._has_grown.get(job.id, True) and not job.dropping.size
            if may_grow and this_pass.room_for(job) > 0 and this_pass.gate.allows(job):
                mask[first + 2 * slot] = 1
            if job.size > job.least and not self._has_grown.get(job.id, False):
                mask[first + 2 * slot + 1] = 1
        return any(mask[first:])

    def _resize(self, job: QueuedJob, *, grows: bool) -> None:
        self._has_grown[job.id] = grows
        if grows:
            self._pass.grow(job, min(job.size, job.most - job.size))
        else:
            self._pass.shrink(job, min(job.size // 2, job.size - job.least), job.nodes)

    def _explain(self) -> None:
        if self._explains:
            for job in self._queue.by_key():
                self._pass.held.setdefault(job, "Agent")

    def _finish(self, *, starts_jobs: bool) -> list[Command]:
        this_pass = self._pass
        commands = self.scheduler.finish(starts_jobs=starts_jobs)
        has_new_malleable = False
        for command in commands:
            if isinstance(command, Start):
                self._rows.pop(command.job.id, None)
                has_new_malleable = has_new_malleable or command.job.spec.type in RESIZABLE
        if has_new_malleable and self._resize_slots:
            commands.append(WakeAt(this_pass.now))  # once it runs, it can be resized
        return commands

    def _waiting_row(self, job: QueuedJob, fits: bool) -> bytes:
        rows = self._rows.get(job.id)
        if rows is None:
            asked = {GPUS: float(job.gpus * job.width)}
            if job.request is not None:
                asked |= {name: each * job.width for name, each in job.request.amounts if each}
                asked |= dict(job.request.totals)
            user = self._users.setdefault(job.user, len(self._users))
            cells = (
                job.id,
                user,
                job.job.submit_time,
                job.estimate,
                job.width,
                job.least,
                job.most,
            )
            amounts = asked[GPUS], asked.get(CORES, 0.0), asked.get(MEMORY, 0.0)
            rows = _pack_waiting(*cells, *amounts, False), _pack_waiting(*cells, *amounts, True)
            self._rows[job.id] = rows
        return rows[1] if fits else rows[0]

    def _running_row(self, job: QueuedJob) -> bytes:
        actual, start, progress = job.job, self._pass.now, 0.0
        if actual.attempt is not None:
            start = actual.run_start_time
            if actual.iterations.total > 1:
                actual.observe_progress()
                progress = actual.completed_iterations / actual.iterations.total
        return _pack_running(
            job.id, start, job.planned_end, job.size, job.least, job.most, progress
        )
