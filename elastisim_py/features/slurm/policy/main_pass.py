"""Slurm's main scheduling pass: in the order of the queue, until a job of a partition must wait."""

from __future__ import annotations

from typing import final

from elastisim_py.features.slurm.model import SchedulerParameters
from elastisim_py.features.slurm.policy.dispatch import NODES_BUSY, STARTED, Dispatcher
from elastisim_py.features.slurm.policy.jobs import (
    NODES_NOT_AVAILABLE,
    PRIORITY,
    RESOURCES,
    Array,
    Entry,
    SlurmJob,
)
from elastisim_py.features.slurm.policy.machine import Machine
from elastisim_py.features.slurm.policy.masks import size
from elastisim_py.features.slurm.policy.queue import Queue
from elastisim_py.features.slurm.policy.reservations import Reservations
from elastisim_py.features.slurm.policy.selection import Offer


@final
class MainPass:
    """A job that must wait for nodes keeps all nodes of its partition from the jobs behind it."""

    def __init__(
        self,
        parameters: SchedulerParameters,
        machine: Machine,
        queue: Queue,
        dispatcher: Dispatcher,
        reservations: Reservations,
    ) -> None:
        self._machine = machine
        self._queue = queue
        self._dispatcher = dispatcher
        self._reservations = reservations
        self._depth: int = parameters.default_queue_depth
        self._partition_depth: int = parameters.partition_job_depth
        self._most_starts: int = parameters.sched_max_job_start
        self._stops_at_limits: bool = parameters.assoc_limit_stop
        self._least_age: int = parameters.bf_min_age_reserve
        self._least_priority: int = parameters.bf_min_prio_reserve
        self._number = 0
        self._available = 0
        self._blocked_reservations: set[str] = set()
        self._turned_away: list[SlurmJob] = []  # for want of nodes, in the last pass

    def run(self, is_full: bool) -> bool:
        """Says whether it saw all jobs that could start. Only a full pass goes to any depth."""
        queue, dispatcher = self._queue, self._dispatcher
        self._number += 1
        self._available, self._blocked_reservations = dispatcher.up, set()
        for job in self._turned_away:
            if job.is_queued and not job.waits_for_limit:
                queue.explain(job, PRIORITY, "")
        self._turned_away = []
        seen: dict[int, int] = {}  # by partition
        index = depth = starts = 0
        failed_array: Array | None = None
        while index < len(queue.entries) and (self._available or not index):
            entry = queue.entries[index]
            index += 1
            job, part = entry.job, entry.part
            if job.array is not None and job.array is failed_array and len(job.entries) == 1:
                continue
            failed_array = job.array
            if self._partition_depth:
                seen[part.index] = seen.get(part.index, 0) + 1
                if seen[part.index] > self._partition_depth:
                    continue
            if (depth > self._depth and not is_full) or 0 < self._most_starts <= starts:
                return False
            depth += 1
            if (
                job.reservation in self._blocked_reservations
                if job.reservation
                else part.blocked_in == self._number
            ):
                continue
            if self._try(entry):
                index, failed_array = queue.index_after(entry), None
                starts += 1
        return True

    def _try(self, entry: Entry) -> bool:
        dispatcher = self._dispatcher
        limit = self._queue.limit_on(entry)
        if limit is not None:
            if self._stops_at_limits and limit.kind != "jobs":
                self._block(entry)
            return False
        if dispatcher.lacks_licences(entry):
            return False
        usable = self._reservations.usable(entry, dispatcher.now, entry.limit)
        usable &= entry.nodes & dispatcher.up
        outcome = dispatcher.try_to_start(entry, usable & self._available, entry.limit)
        if outcome == NODES_BUSY:
            self._turn_away(entry, usable)
        elif outcome != STARTED and self._stops_at_limits:
            self._block(entry)
        return outcome == STARTED

    def _turn_away(self, entry: Entry, usable: int) -> None:
        """A job that waits only for nodes that are down or reserved holds back no other."""
        job, machine, dispatcher = entry.job, self._machine, self._dispatcher
        self._turned_away.append(job)
        could_fit = (
            usable == entry.nodes
            or Offer(machine, entry.shape, usable, 0, machine.inventory.capacities).suffices()
        )
        if could_fit:
            self._queue.explain(job, RESOURCES, "")
        else:
            window = self._reservations.obstacle(entry, dispatcher.now, entry.limit)
            detail = "nodes are down or drained" if window is None else f"reservation {window.name}"
            self._queue.explain(job, NODES_NOT_AVAILABLE, detail)
        vacancy = dispatcher.vacancy
        are_busy = usable & self._available & ~vacancy.empty and entry.shape.is_whole
        is_short = size(self._available & entry.part.nodes) < entry.shape.min_nodes
        if entry.names_its_nodes and not is_short:
            self._available &= ~entry.nodes
        elif is_short or ((could_fit or are_busy) and self._may_block(entry)):
            self._block(entry)

    def _may_block(self, entry: Entry) -> bool:
        least = entry.rules.min_priority_to_reserve or self._least_priority
        return (
            entry.priority >= least
            and self._dispatcher.now >= entry.job.ready_time + self._least_age
        )

    def _block(self, entry: Entry) -> None:
        if entry.job.reservation:
            self._blocked_reservations.add(entry.job.reservation)
        else:
            entry.part.blocked_in = self._number
            self._available &= ~entry.part.nodes
