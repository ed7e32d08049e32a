"""A cycle of sched/backfill: each job in turn starts, or reserves named nodes for a later time.

The plan is made anew in each cycle, and matters only if some job could start now. So the cycle
looks ahead for the next such job, and ends as soon as there is none.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from typing import Final, final

from elastisim_py.features.slurm.model import Rules
from elastisim_py.features.slurm.policy.dispatch import (
    NODES_BUSY,
    OVER_A_LIMIT,
    STARTED,
    Dispatcher,
)
from elastisim_py.features.slurm.policy.jobs import Array, Entry, Run
from elastisim_py.features.slurm.policy.limits import ELSEWHERE
from elastisim_py.features.slurm.policy.machine import Machine
from elastisim_py.features.slurm.policy.masks import size
from elastisim_py.features.slurm.policy.preemption import Preemption
from elastisim_py.features.slurm.policy.queue import Queue
from elastisim_py.features.slurm.policy.reservations import Reservations
from elastisim_py.features.slurm.policy.vacancy import Forecast

_MINUTE: Final = 60.0


@final
class _Plan:
    """From each of the `begins` until the next, the nodes that are `unreserved`."""

    def __init__(self, begin: float, nodes: int) -> None:
        self.begins = [begin]
        self.unreserved = [nodes]
        self.records = 1  # as Slurm counts them

    def during(self, nodes: int, start: float, end: float) -> int:
        """Those of the nodes that are unreserved from `start` up to and at `end`."""
        for index in range(bisect_right(self.begins, start) - 1, bisect_right(self.begins, end)):
            nodes &= self.unreserved[index]
            if not nodes:
                break
        return nodes

    def reserve(self, nodes: int, start: float, end: float) -> None:
        """Neighbours that have become equal are joined."""
        first, stop, others = self._split(start), self._split(end), ~nodes
        for index in range(first, stop):
            self.unreserved[index] &= others
        for index in (stop, first):
            if index and self.unreserved[index] == self.unreserved[index - 1]:
                del self.begins[index], self.unreserved[index]

    def _split(self, time: float) -> int:
        index = bisect_left(self.begins, time)
        if index == len(self.begins) or self.begins[index] != time:
            self.begins.insert(index, time)
            self.unreserved.insert(index, self.unreserved[index - 1])
            self.records += 1
        return index


@final
class Backfill:
    """Without `shortcuts`, each cycle plans for all jobs, as Slurm does."""

    def __init__(
        self,
        rules: Rules,
        machine: Machine,
        queue: Queue,
        dispatcher: Dispatcher,
        preemption: Preemption,
        reservations: Reservations,
        shortcuts: bool,
    ) -> None:
        parameters = rules.site.configuration.parameters
        self._queue = queue
        self._dispatcher = dispatcher
        self._preemption = preemption
        self._reservations = reservations
        self._shortcuts = shortcuts
        self._epoch: float = rules.epoch
        self._kill_wait: float = rules.site.configuration.kill_wait
        self._is_linear = machine.is_linear
        self._forecast = Forecast(machine, rules.epoch, float(parameters.bf_window_linear))
        self._resolution = float(parameters.bf_resolution)
        self._window = float(parameters.bf_window)
        self._most_tests: int = parameters.bf_max_job_test
        self._most_records: int = parameters.bf_node_space_size or parameters.bf_max_job_test
        self._most_starts: int = parameters.bf_max_job_start
        self._most_in_partition: int = parameters.bf_job_part_count_reserve
        self._least_age: int = parameters.bf_min_age_reserve
        self._least_priority: int = parameters.bf_min_prio_reserve
        self._reserves_once: bool = parameters.bf_one_resv_per_job
        self._quotas: list[int] = [
            parameters.bf_max_job_user_part,
            parameters.bf_max_job_part,
            parameters.bf_max_job_assoc,
            parameters.bf_max_job_user,
        ]
        self._reserves_running: bool = parameters.bf_running_job_reserve
        self._has_quotas = any(self._quotas)

        self._cycle = 0
        self._now = 0.0
        self._plan = _Plan(0.0, 0)
        self._tests = 0
        self._counted: dict[tuple[int, object], int] = {}
        self._reserved_in: dict[int, int] = {}  # by partition
        self._failed_array: Array | None = None
        self._is_over = False
        self._hopeful_nodes = 0  # where the next job that could start now would, and until when
        self._hopeful_end = 0.0
        self._valid_until = 0.0
        self._later = 0.0  # the next time to try for the job in hand

    def run(self) -> float:
        """Returns the time before which another cycle would do nothing, if nothing happens."""
        self._cycle += 1
        self._now = self._dispatcher.now
        self._plan = _Plan(self._rounded(self._now), self._dispatcher.up)
        self._tests, self._counted, self._reserved_in = 0, {}, {}
        self._failed_array, self._is_over = None, False
        self._valid_until = math.inf if self._shortcuts else self._now
        for run in self._dispatcher.vacancy.runs if self._reserves_running else []:
            self._reserve_running(run)
        index = starts = 0
        while (started := self._until_a_start(self._entries_to_test(index))) is not None:
            index = self._queue.index_after(started)
            starts += 1
            if starts == self._most_starts:
                break
        return self._valid_until if self._queue.entries else math.inf

    def _entries_to_test(self, first: int) -> list[Entry]:
        """Those that no limit holds back, to the depth that the cycle can still reach."""
        queue, entries = self._queue, self._queue.entries
        found: list[Entry] = []
        up = self._dispatcher.up
        left = self._most_tests - self._tests
        for index in range(first, len(entries)):
            entry = entries[index]
            if left <= 0:
                break
            limit = queue.limit_on(entry)
            if limit is not None and limit.kind == "jobs":
                continue
            if self._dispatcher.lacks_licences(entry):
                continue
            entry.is_over_a_limit = limit is not None
            found.append(entry)
            is_plain = (
                entry.job.array is None
                and not entry.job.reservation
                and entry.nodes & up == entry.nodes
            )
            if is_plain and not self._has_quotas and self._may_reserve(entry):
                left -= 1  # it will count as a test
        return found

    def _until_a_start(self, entries: list[Entry]) -> Entry | None:
        hopeful = -1
        for index, entry in enumerate(entries):
            if self._shortcuts and (hopeful < index or not self._hopeful_nodes):
                hopeful = max(hopeful, index)
                while hopeful < len(entries) and not self._could_start(entries[hopeful]):
                    hopeful += 1
                if hopeful == len(entries):
                    return None
            if self._tests >= self._most_tests or self._is_over:
                return None
            array = entry.job.array
            if array is not None and array is self._failed_array and len(entry.job.entries) == 1:
                continue
            self._failed_array = array
            if not (self._has_quotas and self._exceeds_a_quota(entry)) and self._test(entry):
                self._failed_array = None
                return entry
        return None

    def _could_start(self, entry: Entry) -> bool:
        """By the plan so far. Later reservations can only take this away."""
        if entry.is_over_a_limit:
            return False
        shape, now = entry.shape, self._now
        vacancy = self._preemption.outlook(entry, now)
        nodes = (vacancy.empty | vacancy.roomy(shape)) & entry.nodes
        if not nodes or size(nodes) < shape.min_nodes:
            return False
        seconds = self._seconds(entry)
        nodes = self._plan.during(nodes, now, now + seconds)
        if nodes:
            nodes &= self._reservations.usable(entry, now, seconds)
        if not (nodes and vacancy.offer(shape, nodes).suffices()):
            return False
        self._hopeful_nodes, self._hopeful_end = nodes, now + seconds
        return True

    def _exceeds_a_quota(self, entry: Entry) -> bool:
        user, part = entry.job.user, entry.part.index
        keys: list[tuple[int, object]] = [
            (0, (user, part)),
            (1, part),
            (2, entry.account),
            (3, user),
        ]
        for key in keys:
            if 0 < self._quotas[key[0]] <= self._counted.get(key, 0):
                return True
        for key in keys:
            self._counted[key] = self._counted.get(key, 0) + 1
        return False

    def _seconds(self, entry: Entry) -> float:
        """For how long the job needs its nodes to be unreserved."""
        return _MINUTE if self._preemption.is_on and not entry.qos.reserves else entry.least_limit

    def _may_reserve(self, entry: Entry) -> bool:
        job = entry.job
        if entry.priority < (entry.rules.min_priority_to_reserve or self._least_priority):
            return False
        if self._now < job.ready_time + self._least_age:
            self._holds_until(job.ready_time + self._least_age)
            return False
        if self._reserves_once and job.has_plan_in == self._cycle:
            return False
        return not 0 < self._most_in_partition <= self._reserved_in.get(entry.part.index, 0)

    def _test(self, entry: Entry) -> bool:
        """Tries now, and then each later time at which the plan frees nodes. True if it starts."""
        now, shape, seconds = self._now, entry.shape, self._seconds(entry)
        may_reserve, is_counted = self._may_reserve(entry), False
        vacancy = self._preemption.outlook(entry, now)
        self._later = now
        while self._later < math.inf:
            start = self._later
            if start > now + self._window:
                self._holds_until(start - self._window)
                break
            nodes = self._nodes_from(entry, start, seconds)
            later = self._later if may_reserve else math.inf
            self._later = later
            if size(nodes) < shape.min_nodes:
                continue
            if not is_counted:
                self._tests += 1
                is_counted = True
            offer = vacancy.offer(shape, nodes & entry.nodes)
            if offer.suffices():
                if start == now:
                    outcome = self._start(entry, nodes & entry.nodes)
                    if outcome != NODES_BUSY:
                        return outcome == STARTED
                    self._holds_until(now)  # its victims are leaving
            elif may_reserve:
                future = self._forecast.offer(vacancy, shape, nodes, later)
                if future is None:
                    continue
                offer, start = future, max(start, self._after_overrun(self._forecast.time))
                if start > later:
                    continue
            else:
                break
            if start > now + self._window:
                self._holds_until(start - self._window)
                break
            chosen = offer.choose(entry.part.least_loaded_first).nodes
            begin, end = self._rounded(start), self._rounded(start + seconds)
            if start > now and self._plan.during(chosen, begin, end - 0.5) != chosen:
                self._later = start
                continue
            if may_reserve:
                self._reserve(entry, chosen, begin, max(end, begin + self._resolution))
            break
        return False

    def _nodes_from(self, entry: Entry, start: float, seconds: float) -> int:
        """The job's nodes that nobody has reserved for so long. Sets the next time to try."""
        reservations, begins, unreserved = (
            self._reservations,
            self._plan.begins,
            self._plan.unreserved,
        )
        usable = nodes = reservations.usable(entry, start, seconds) & self._dispatcher.up
        later, end, least = math.inf, start + seconds, entry.shape.min_nodes
        index, count = bisect_right(begins, start) - 1, len(begins)
        while index < count:
            here = nodes & unreserved[index]
            if later == math.inf and index + 1 < count:
                following = usable & unreserved[index + 1]
                if following & here != following:
                    later = begins[index + 1]
            if begins[index] > end:
                break
            nodes = here
            index += 1
            if later < math.inf and (not nodes or (index % 4 == 0 and size(nodes) < least)):
                break
        if start == self._now:
            beyond = bisect_right(begins, end)
            self._holds_until(reservations.first_start_after(end) - seconds)
            self._holds_until(begins[beyond] - seconds if beyond < count else math.inf)
        if reservations.obstacle(entry, start, seconds) is not None:
            free_again = reservations.first_end_after(start)
            if free_again < math.inf:
                later = min(later, self._rounded(free_again + self._resolution - 1) + 1)
        self._later = later
        return nodes

    def _after_overrun(self, end: float) -> float:
        """When Slurm expects a job to end that may have passed its limit."""
        self._holds_until(end)
        if end > self._now:
            return end
        return max(self._now + 1, 0.0 if self._is_linear else end + self._kill_wait)

    def _start(self, entry: Entry, nodes: int) -> int:
        """A job with --time-min gets the whole minutes up to the first reservation of its nodes."""
        if entry.is_over_a_limit:
            return OVER_A_LIMIT
        dispatcher, now = self._dispatcher, self._now
        outcome = dispatcher.try_to_start(entry, nodes, entry.least_limit)
        run = entry.job.run
        if run is not None and entry.least_limit < entry.limit:
            low, high = int(entry.least_limit // _MINUTE), int(entry.limit // _MINUTE)
            while low < high:
                minutes = (low + high + 1) // 2
                usable = self._reservations.usable(entry, now, minutes * _MINUTE) & run.nodes
                if self._plan.during(usable, now, now + minutes * _MINUTE - 1) == run.nodes:
                    low = minutes
                else:
                    high = minutes - 1
            dispatcher.move_end(run, now + max(entry.least_limit, low * _MINUTE))
        if run is not None:
            self._reserve_running(run)
        return outcome

    def _reserve_running(self, run: Run) -> None:
        """cons_tres keeps the plan off the whole nodes of a job that cannot be pre-empted."""
        if (
            run.entry.shape.is_whole
            and not (run.mode or self._is_linear)
            and self._plan.records < self._most_records
        ):
            begin = self._plan.begins[0]
            end = max(self._rounded(run.end), begin + self._resolution)
            self._plan.reserve(run.nodes, begin, end)
            self._holds_until(end)

    def _reserve(self, entry: Entry, nodes: int, begin: float, end: float) -> None:
        is_over_a_limit = (
            entry.rules.exceeded_by(entry.demand.counts, entry.limit, ELSEWHERE) is not None
        )
        if is_over_a_limit or not entry.qos.reserves:
            return
        if self._plan.records >= self._most_records:
            self._is_over = True
            return
        self._plan.reserve(nodes, begin, end)
        self._holds_until(begin)
        self._reserved_in[entry.part.index] = self._reserved_in.get(entry.part.index, 0) + 1
        entry.job.has_plan_in, self._failed_array = self._cycle, None
        if begin <= self._hopeful_end and nodes & self._hopeful_nodes:
            self._hopeful_nodes = 0

    def _holds_until(self, time: float) -> None:
        self._valid_until = min(self._valid_until, time)

    def _rounded(self, time: float) -> float:
        """Down to `bf_resolution`, on the controller's clock."""
        return (time + self._epoch) // self._resolution * self._resolution - self._epoch
