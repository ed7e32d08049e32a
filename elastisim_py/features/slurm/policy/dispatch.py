"""Puts jobs on nodes and takes them off again, in Slurm's books and by commands."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final, final

from elastisim_py.core.commands import Command, Resume, Start, Suspend
from elastisim_py.features.slurm.policy.admission import Admission
from elastisim_py.features.slurm.policy.jobs import Entry, Run
from elastisim_py.features.slurm.policy.masks import spans
from elastisim_py.features.slurm.policy.preemption import SUSPEND, Preemption
from elastisim_py.features.slurm.policy.priority import Priorities
from elastisim_py.features.slurm.policy.queue import Queue
from elastisim_py.features.slurm.policy.selection import Choice
from elastisim_py.features.slurm.policy.vacancy import Vacancy
from elastisim_py.model.inventory import add, covers, subtract
from elastisim_py.model.nodes import Allocation, Amounts, NodeList

# What became of a try to start a job.
STARTED: Final = 0
NODES_BUSY: Final = 1
OVER_A_LIMIT: Final = 2


@final
class Dispatcher:
    """`vacancy` counts suspended jobs too, since other jobs of their tier may not use their cores.

    `up` are the nodes that take jobs. The scheduler learns of starts and of chosen victims through
    the two functions.
    """

    def __init__(
        self,
        admission: Admission,
        vacancy: Vacancy,
        preemption: Preemption,
        priorities: Priorities,
        queue: Queue,
        on_start: Callable[[Run], None],
        on_victim: Callable[[Run, Entry], None],
    ) -> None:
        self._admission = admission
        self._machine = admission.machine
        self.vacancy = vacancy
        self._preemption = preemption
        self._priorities = priorities
        self._queue = queue
        self._on_start = on_start
        self._on_victim = on_victim
        self.now = 0.0
        self.up = self._machine.all
        self.commands: list[Command] = []
        self._licences: Amounts = self._machine.inventory.cluster.copy()
        self._suspended: list[Run] = []
        self._new: list[Run] = []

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
        offer = self.vacancy.offer(entry.shape, among)
        victims: list[Run] = []
        if offer.suffices():
            choice = offer.choose(entry.part.least_loaded_first, entry.rules.nodes_in_use())
        else:
            chosen = (
                self._preemption.choose(entry, among, self.now) if self._preemption.is_on else None
            )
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
        self._start(run, choice)
        return STARTED

    def place(self, entry: Entry, among: int) -> bool:
        """For a job that ran when the period began. No rule holds it back."""
        offer = self.vacancy.offer(entry.shape, among & entry.shape.suited & self.up)
        if not offer.suffices() or self.lacks_licences(entry):
            return False
        choice = offer.choose(False)
        self._start(self._new_run(entry, choice, entry.limit), choice)
        return True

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
        return run

    def _start(self, run: Run, choice: Choice) -> None:
        entry, job = run.entry, run.job
        job.run = run
        if self._preemption.is_on:
            run.mode = self._preemption.mode(entry)
        self._new.append(run)
        self.vacancy.add(run)
        subtract(self._licences, entry.shape.need.of_cluster)
        for group in entry.rules.groups:
            group.hold(run.counts, run.nodes, 1)
        self._priorities.run_begins(run)
        nodes = NodeList(spans(run.nodes), len(run.amounts))
        tasks = [choice.tasks[node] for node in run.amounts] if entry.shape.tasks else None
        allocation = Allocation(nodes, job.core.spec.num_gpus_per_node_min)
        self.commands.append(Start(job.core, allocation, tasks, None, entry.part.name))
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

    def finish_call(self) -> bool:
        """Resumes the jobs whose cores are free, high tiers first. Says if there were any."""
        resumed = False
        for run in sorted(self._suspended, key=_order_of_resumption):
            if all(
                covers(self._unused(node), amounts[:2]) for node, amounts in run.amounts.items()
            ):
                self._suspended.remove(run)
                self.move_end(run, run.end + self.now - run.suspended_at)
                run.suspended_at, resumed = math.inf, True
                self.commands.append(Resume(run.job.core))
        for run in self._new:
            run.is_new = False
        self._new = []
        self._preemption.forget()
        return resumed


def _order_of_resumption(run: Run) -> tuple[int, int, float]:
    return -run.entry.qos.rank, -run.entry.part.tier, run.start
