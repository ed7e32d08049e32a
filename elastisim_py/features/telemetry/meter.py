"""How long each GPU works for its job between two samples.

A real counter reports the busy share of a period. The state at one instant would be 0 or 100, and
would fall in step with a job's iterations, so that a steady job looked idle, or erratic.
"""

from __future__ import annotations

from functools import partial

from elastisim_py.core.events import JobEvent, LeftNodes, Resumed, Started
from elastisim_py.core.job import Job
from elastisim_py.core.kernel import window
from elastisim_py.execution.extension import Extension
from elastisim_py.features.telemetry.samples import GPU_SAMPLES, MEMORY_ARGUMENT, MIB, tables_of_run
from elastisim_py.model.errors import SimulationError
from elastisim_py.model.formula import FormulaError
from elastisim_py.model.nodes import Allocation
from elastisim_py.model.records import Sink
from elastisim_py.model.scope import Scope, Size, parse_argument
from elastisim_py.model.settings import Scenario
from elastisim_py.model.tasks import Resource
from elastisim_py.resources.folding import Fold
from elastisim_py.resources.gpus import Tally
from elastisim_py.resources.machine import Machine

# In windows. A shorter period is rounding: the job began or ended at the time of a sample.
_SHORTEST_PERIOD = 1000


class _Account:
    """A job's GPUs by node, and the time up to which each fold is counted, by its own clock."""

    def __init__(self) -> None:
        self.tallies: dict[int, list[Tally]] = {}
        self.folds: dict[Fold, float] = {}
        self.memory: float | None = None

    def count(self, fold: Fold, time: float) -> None:
        until = fold.clock.now if fold.clock.is_paused else fold.clock.at(time)
        if until == self.folds[fold]:
            return
        for load, seconds in fold.repeat.seconds_of(Resource.GPU, self.folds[fold], until):
            for node in load.nodes:
                for tally in self.tallies[node]:
                    tally.busy += seconds
        self.folds[fold] = until

    def close(self, fold: Fold) -> None:
        if fold in self.folds:
            self.count(fold, fold.kernel.now)
            del self.folds[fold]


def for_scenario(scenario: Scenario) -> Extension | None:
    return GpuMeter() if tables_of_run(scenario.platform, scenario.settings) else None


class GpuMeter(Extension):
    """Writes `gpu_samples`: a row for each GPU of a job at each sample, and when it is given up."""

    def attach(self, machine: Machine, sink: Sink) -> None:
        self._machine = machine
        self._sink = sink
        self._accounts: dict[int, _Account] = {}
        self._suspended: dict[int, _Account] = {}

    def fold_started(self, fold: Fold, job: int) -> None:
        if account := self._accounts.get(job):
            account.folds[fold] = fold.clock.now
            fold.waiters.append(partial(account.close, fold))

    def observe(self, event: JobEvent) -> None:
        if isinstance(event, Started | LeftNodes):
            job = event.job
            account = self._accounts.pop(job.id, None) or self._suspended.pop(job.id, _Account())
            for fold in account.folds:
                account.count(fold, self._machine.kernel.now)
            if job.is_suspended:
                self._suspended[job.id] = account
            elif not isinstance(event, Resumed):
                account.folds.clear()
            self._update(job, account)

    def _update(self, job: Job, account: _Account) -> None:
        """The job has got, changed or lost its nodes, and none of its work runs."""
        now = self._machine.kernel.now
        held = {} if job.attempt is None else self._gpus_in(job.allocation)
        for node, tallies in list(account.tallies.items()):
            kept = len(held.get(node, ()))
            self._report(job.id, account, node, now, first_gpu=kept)
            del tallies[kept:]
            if not kept:
                del account.tallies[node], self._machine.gpus_of(node).tallies[job.id]
        for node, parts in held.items():
            tallies = account.tallies.setdefault(node, [])
            tallies += [Tally(now, part) for part in parts[len(tallies) :]]
            self._machine.gpus_of(node).tallies[job.id] = tallies
        if held:
            account.memory = _declared_memory(job)
            self._accounts[job.id] = account

    def _gpus_in(self, allocation: Allocation) -> dict[int, list[float]]:
        """For each node, how much the job has of each of its GPUs there."""
        if not allocation.total_gpus:
            return {}
        if allocation.shares is None:
            return {node: [1.0] * allocation.gpus for node in allocation.nodes}
        shares = zip(allocation.nodes, allocation.shares, strict=True)
        return {node: list(self._machine.gpu_parts(share).values()) for node, share in shares}

    def sample(self, time: float) -> None:
        for devices in self._machine.gpus.values():
            for device in devices.gpus:
                device.count_work(time)
        for job, account in sorted(self._accounts.items()):
            for fold in account.folds:
                account.count(fold, time)
            for node in account.tallies:
                self._report(job, account, node, time)

    def _report(
        self, job: int, account: _Account, node: int, time: float, first_gpu: int = 0
    ) -> None:
        host, noise = self._machine.hosts[node], window(time)
        memory = account.memory, host.hardware.gpu_memory / MIB or None
        for gpu, tally in enumerate(account.tallies[node][first_gpu:], first_gpu):
            period = time - tally.since
            if period > _SHORTEST_PERIOD * noise:
                percent = tally.part * _percent(tally.busy, period, 2 * noise)
                row = time, job, host.name, gpu, percent, *memory, period
                self._sink.add_row(GPU_SAMPLES, *row)
                tally.since, tally.busy = time, 0.0


def _percent(busy: float, period: float, noise: float) -> float:
    """Rounding must not make an idle GPU look used: its CV would be far from 0."""
    if busy <= noise:
        return 0.0
    return 100.0 if busy >= period - noise else round(100 * busy / period, 9)


def _declared_memory(job: Job) -> float | None:
    arguments = job.all_arguments()
    if MEMORY_ARGUMENT not in arguments:
        return None
    scope = Scope(arguments, Size.of(job.allocation).values())
    try:
        return scope.amount(parse_argument(MEMORY_ARGUMENT), "the argument") / MIB
    except FormulaError as error:
        raise SimulationError(f"job {job.id}, bytes of memory on each GPU: {error}") from None
