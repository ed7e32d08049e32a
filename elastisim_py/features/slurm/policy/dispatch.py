"""Puts jobs on nodes and takes them off again, in Slurm's books and by commands."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final, final

from elastisim_py.core.commands import Command, Resume, Start, Suspend
from elastisim_py.core.nodes import Nodes
from elastisim_py.features.slurm.policy.admission import Admission
from elastisim_py.features.slurm.policy.jobs import Entry, Run
from elastisim_py.features.slurm.policy.masks import node_list, spans
from elastisim_py.features.slurm.policy.power_saving import PowerSaving
from elastisim_py.features.slurm.policy.preemption import SUSPEND, Preemption
from elastisim_py.features.slurm.policy.priority import Priorities
from elastisim_py.features.slurm.policy.queue import Queue
from elastisim_py.features.slurm.policy.selection import Choice
from elastisim_py.features.slurm.policy.vacancy import Vacancy
from elastisim_py.model.inventory import add, covers, subtract
from elastisim_py.model.nodes import Allocation, Amounts

# What became of a try to start a job.
STARTED: Final = 0
NODES_BUSY: Final = 1
OVER_A_LIMIT: Final = 2


@final
class Dispatcher:
    """`vacancy` counts suspended jobs too, since other jobs of their tier may not use their cores.

    `up` are the nodes that take jobs. The three functions tell the scheduler when a job gets its
    nodes, when it starts on them, and when it is chosen as a victim.
    """

    def __init__(
        self,
        admission: Admission,
        vacancy: Vacancy,
        preemption: Preemption,
        priorities: Priorities,
        queue: Queue,
        power: PowerSaving,
        books: Nodes,
        on_allocation: Callable[[Run], None],
        on_start: Callable[[Run], None],
        on_victim: Callable[[Run, Entry], None],
    ) -> None:
        self._admission = admission
        self._machine = admission.machine
        self.vacancy = vacancy
        self._preemption = preemption
        self._priorities = priorities
        self._queue = queue
        self._power = power
        self._books = books
        self._on_allocation = on_allocation
        self._on_start = on_start
        self._on_victim = on_victim
        self.now = 0.0
        self.up = self._machine.all
        self.commands: list[Command] = []
        self._licences: Amounts = self._machine.inventory.cluster.copy()
        self._suspended: list[Run] = []
        self._new: list[Run] = []
        self.configuring: list[Run] = []

    def lacks_licences(self, entry: Entry) -> bool:
        """Then that is its reason."""
        wanted = entry.shape.need.of_cluster
        if not wanted or covers(self._licences, wanted):
            return False
        self._queue.explain(entry.job, "Licenses", "")
        entry.job.waits_for_limit = True
        return True

    def try_to_start(self, entry: Entry, among: int, limit: float) -> int:
        """On some of these nodes, if need be by pre-emption."""
        chosen = self._choose(entry, among)
        if chosen is None:
            return NODES_BUSY
        choice, victims = chosen
        run = self._new_run(entry, choice, limit)
        exceeded = entry.rules.exceeded_by(run.counts, limit, run.nodes)
        if exceeded is not None:
            self._queue.explain(entry.job, exceeded.reason, exceeded.detail)
            entry.job.waits_for_limit = True
            return OVER_A_LIMIT
        leaving = [victim for victim in victims if victim.mode != SUSPEND]
        if leaving:
            if self.now >= entry.job.preempts_from:
                for victim in leaving:
                    self._on_victim(victim, entry)
            return NODES_BUSY
        if victims:
            self._make_room(run, victims)
        self._allocate(run)
        return STARTED

    def place(self, entry: Entry, among: int) -> bool:
        """For a job that ran when the period began. No rule holds it back."""
        chosen = self._choose(entry, among & entry.shape.suited & self.up)
        if chosen is None or self.lacks_licences(entry):
            return False
        choice, victims = chosen
        if any(victim.mode != SUSPEND for victim in victims):
            return False
        run = self._new_run(entry, choice, entry.limit)
        self._make_room(run, victims)
        self._allocate(run)
        if entry.job.array is not None:
            self._queue.keep_throttle(entry.job.array)
        return True

    def _choose(self, entry: Entry, among: int) -> tuple[Choice, list[Run]] | None:
        """The job's nodes, and the runs that are in its way."""
        offer = self.vacancy.offer(entry.shape, among)
        if offer.suffices():
            in_use = entry.rules.nodes_in_use()
            return offer.choose(entry.part.least_loaded_first, in_use, self._power.off), []
        return self._preemption.choose(entry, among, self.now) if self._preemption.is_on else None

    def _new_run(self, entry: Entry, choice: Choice, limit: float) -> Run:
        shape, counts = entry.shape, entry.demand.counts
        if shape.min_nodes < shape.max_nodes or len(shape.rooms) > 1:
            counts = self._machine.counts_of(shape, choice.nodes, choice.tasks, shape.is_whole)
            self._admission.with_billing(counts, entry.part)
        run = Run(entry, choice.nodes, counts, self.now, limit)
        capacities = self._machine.inventory.capacities
        for start, stop in spans(choice.nodes):
            for node in range(start, stop):
                tasks = choice.tasks[node] if shape.tasks else 1
                free = (
                    self.vacancy.free[node]
                    if self._machine.inventory.splits_gpus
                    else capacities[node]
                )
                run.amounts[node] = shape.need.share(tasks, free).amounts
        if shape.tasks:
            run.tasks = [choice.tasks[node] for node in run.amounts]
        return run

    def _allocate(self, run: Run) -> None:
        entry, job = run.entry, run.job
        job.run = run
        if self._preemption.is_on:
            run.mode = self._preemption.mode(entry)
        self.vacancy.add(run)
        subtract(self._licences, entry.shape.need.of_cluster)
        for group in entry.rules.groups:
            group.hold(run.counts, run.nodes, 1)
        self._priorities.run_begins(run)
        self._power.nodes_were_taken(run.nodes, self.now)
        self._on_allocation(run)
        if self._must_boot(run):
            run.is_configuring = True
            self.configuring.append(run)
            self.commands.append(self._queue.explanation_for_boot(job))
        else:
            self._start(run)

    def _must_boot(self, run: Run) -> bool:
        power = self._power
        return power.is_on and (
            run.nodes & power.off != 0 or self._books.any_asleep(node_list(run.nodes))
        )

    def start_booted_jobs(self) -> bool:
        """Their start and their limit count from now. Says if there were any."""
        booted = [run for run in self.configuring if not self._must_boot(run)]
        for run in booted:
            self.configuring.remove(run)
            self._priorities.run_ends(run, self.now)
            self.move_end(run, run.end + self.now - run.start)
            run.start, run.is_configuring = self.now, False
            self._priorities.run_begins(run)
            self._start(run)
        return bool(booted)

    def _start(self, run: Run) -> None:
        core = run.job.core
        self._new.append(run)
        allocation = Allocation(node_list(run.nodes), core.spec.num_gpus_per_node_min)
        self.commands.append(Start(core, allocation, run.tasks, None, run.entry.part.name))
        self._on_start(run)

    def release(self, run: Run) -> None:
        """The job has left its nodes."""
        run.job.run = None
        self.vacancy.remove(run)
        add(self._licences, run.entry.shape.need.of_cluster)
        for group in run.entry.rules.groups:
            group.hold(run.counts, run.nodes, -1)
        self._priorities.run_ends(run, min(self.now, run.ended_at))
        if run.suspended_at < math.inf:
            self._suspended.remove(run)
        if run.is_configuring:
            self.configuring.remove(run)
        self._power.nodes_were_freed(run.nodes & self.vacancy.empty, self.now)

    def move_end(self, run: Run, end: float) -> None:
        """Changes when it is expected to end."""
        self.vacancy.remove(run)
        run.end = end
        self.vacancy.add(run)

    # Suspension.

    def _unused(self, node: int) -> Amounts:
        """What no running job has of a node, and no suspended one keeps."""
        free = self.vacancy.free[node].copy()
        for run in self._suspended:
            if node in run.amounts:
                add(free, run.amounts[node][:2])
        return free

    def _make_room(self, run: Run, victims: list[Run]) -> None:
        for node, amounts in run.amounts.items():
            for victim in victims:
                is_there = node in victim.amounts and victim.suspended_at == math.inf
                if is_there and not covers(self._unused(node), amounts):
                    victim.suspended_at = self.now
                    self._suspended.append(victim)
                    self.commands.append(Suspend(victim.job.core))

    def finish_call(self) -> list[Run]:
        """Resumes the jobs whose cores are free, high tiers first, and returns them."""
        resumed: list[Run] = []
        for run in sorted(self._suspended, key=_order_of_resumption):
            if all(
                covers(self._unused(node), amounts[:2]) for node, amounts in run.amounts.items()
            ):
                self._suspended.remove(run)
                if not self._machine.is_linear:  # there, the limit has run on meanwhile
                    self.move_end(run, run.end + self.now - run.suspended_at)
                run.suspended_at, run.was_suspended = math.inf, True
                resumed.append(run)
                self.commands.append(Resume(run.job.core))
        for run in self._new:
            run.is_new = False
        self._new = []
        self._preemption.forget()
        return resumed


def _order_of_resumption(run: Run) -> tuple[int, int, float]:
    return -run.entry.qos.rank, -run.entry.part.tier, run.start
