"""Warns before a run whose small input implies hours or days of work, such as billions of calls.

The counts are rough lower bounds: transfers and waiting are left out, and of many jobs with
application models only a sample is looked at.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from elastisim_py.formats.findings import Findings
from elastisim_py.model.demand import size_on
from elastisim_py.model.formula import FormulaError
from elastisim_py.model.job import JobSpec
from elastisim_py.model.patterns import Shares
from elastisim_py.model.scope import Scope, Size
from elastisim_py.model.settings import Scenario
from elastisim_py.model.tasks import Gpu, Resource, Sequence, Task, walk

# Each takes from minutes up.
MANY_CALLS = 5e6
MANY_SAMPLES = 5e6
MANY_SAMPLED_VALUES = 1e9
MANY_TASK_RUNS = 1e8

_JOBS_SAMPLED = 200
_UNIX_TIME_OF_1990 = 631_152_000
_LOCAL = {Resource.CPU, Resource.GPU, Resource.NETWORK, Resource.BURST_BUFFER}


class _Work(NamedTuple):
    """How long some tasks take at least, and how many runs of single tasks they are."""

    seconds: float
    task_runs: float


def note_long_run(scenario: Scenario, place: str, findings: Findings) -> None:
    """Adds a note for each setting that makes this workload very slow to simulate."""
    if not scenario.jobs:
        return
    estimate = _Estimate(scenario)
    for remark in (*_on_periods(scenario, estimate), *_on_iterations(scenario, estimate)):
        findings.note(place, f"this run may take hours or days: {remark}")


def _on_periods(scenario: Scenario, estimate: _Estimate) -> Iterable[str]:
    settings = scenario.settings
    if not (settings.scheduling_interval or settings.sensing):
        return
    end = estimate.end()
    span = f"in at least {end:.4g} simulated seconds"
    first = scenario.jobs[0].submit_time
    if first >= _UNIX_TIME_OF_1990:
        span += f". The clock starts at 0, and the first submit_time, {first:.0f}, looks like a "
        span += "Unix time: subtract it from all"
    if settings.scheduling_interval:
        calls = end / max(settings.scheduling_interval, settings.min_scheduling_interval)
        if calls > MANY_CALLS:
            interval = f"a scheduling_interval of {settings.scheduling_interval:g} s"
            yield f"{interval} makes {_rounded(calls)} calls of the scheduler {span}"
    if settings.sensing:
        samples, nodes = end / settings.sensing_interval, len(scenario.platform.nodes)
        if samples > MANY_SAMPLES or samples * nodes > MANY_SAMPLED_VALUES:
            interval = f"a sensing_interval of {settings.sensing_interval:g} s"
            yield f"{interval} makes {_rounded(samples)} samples of {nodes:,} node(s) {span}"


def _on_iterations(scenario: Scenario, estimate: _Estimate) -> Iterable[str]:
    settings = scenario.settings
    if settings.schedule_on_scheduling_point and estimate.scheduling_points > MANY_CALLS:
        points = _rounded(estimate.scheduling_points)
        yield f"schedule_on_scheduling_point calls the scheduler at {points} scheduling points"
    runs = f"the jobs' ranks run tasks {_rounded(estimate.rank_runs)} times"
    if estimate.rank_runs > MANY_TASK_RUNS and settings.log_task_times:
        yield f"{runs}, and log_task_times writes a row for each"
    elif estimate.rank_runs > MANY_TASK_RUNS and not settings.shortcuts:
        yield f"{runs}, and without shortcuts each is simulated"
    elif estimate.shared_runs > MANY_TASK_RUNS:
        runs = f"the jobs run tasks {_rounded(estimate.shared_runs)} times"
        yield f"{runs} in loops that use shared resources, so that each may have to be simulated"


def _rounded(count: float) -> str:
    if count < 1e15:
        return f"{float(f'{count:.2g}'):,.0f}"
    return f"{count:.1e}"


class _Estimate:
    """Adds up what the application models of a scenario's jobs imply."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._last_end = self._node_seconds = 0.0
        self.scheduling_points = self.rank_runs = self.shared_runs = 0.0
        jobs = [job for job in scenario.jobs if not isinstance(job.work, float)]
        if not jobs:
            return
        hardware = {node.hardware for node in scenario.platform.nodes}
        self._core_speed = max(kind.speed for kind in hardware) or math.inf
        self._gpu_speed = max(kind.gpu_speed for kind in hardware) or math.inf
        sample = jobs[:: math.ceil(len(jobs) / _JOBS_SAMPLED)]
        for job in sample:
            try:
                self._add(job, len(jobs) / len(sample))
            except FormulaError:
                continue  # the scheduler may yet set a name; any real fault is reported elsewhere

    def end(self) -> float:
        """No earlier than any job can end, nor than the whole machine can do all the work."""
        scenario, node_seconds = self._scenario, self._node_seconds
        end = max(self._last_end, scenario.jobs[-1].submit_time)
        for job in scenario.jobs:
            if isinstance(job.work, float):
                seconds = min(job.work, _limit(job))
                end = max(end, _earliest_start(job) + seconds)
                node_seconds += seconds * _whole_nodes(job)
        if scenario.settings.allow_oversubscription:
            return end
        return max(end, node_seconds / len(scenario.platform.nodes))

    def _add(self, job: JobSpec, weight: float) -> None:
        """Counts a job `weight` times, at its greatest size and as far as its limit lets it run."""
        nodes = min(job.num_nodes_max, len(self._scenario.platform.nodes))
        size = size_on(job, nodes)
        scope = Scope(job.arguments, size.values())
        seconds = task_runs = points = 0.0
        for phase in job.application.phases:
            work = self._work(phase.tasks, scope, size)
            iterations = float(scope.count(phase.iterations))
            if work.seconds and iterations:
                iterations = min(iterations, max(_limit(job) - seconds, 0.0) / work.seconds)
                seconds += iterations * work.seconds
            task_runs += iterations * work.task_runs
            if job.has_points_in(phase):
                points += iterations
        self._last_end = max(self._last_end, _earliest_start(job) + seconds)
        self._node_seconds += weight * seconds * _whole_nodes(job)
        self.scheduling_points += weight * points
        self.rank_runs += weight * task_runs * job.num_nodes_min
        tasks = (task for phase in job.application.phases for task in walk(phase.tasks))
        if any(set(task.resources()) - _LOCAL for task in tasks):
            self.shared_runs += weight * task_runs

    def _work(self, tasks: Iterable[Task], scope: Scope, size: Size) -> _Work:
        seconds = task_runs = 0.0
        for task in tasks:
            if isinstance(task, Sequence):
                once = self._work(task.tasks, scope, size)
            else:
                once = _Work(self._seconds(task, scope, size), 1)
            if iterations := scope.count(task.iterations):
                seconds += iterations * once.seconds
                task_runs += iterations * once.task_runs
        return _Work(seconds, task_runs)

    def _seconds(self, task: Task, scope: Scope, size: Size) -> float:
        for spread in task.spreads():
            if isinstance(spread, Shares) and spread.field in ("delay", "flops"):
                amount = max(spread.of(range(min(size.nodes, 2)), size.nodes, scope))
                if spread.field == "delay":
                    return amount
                if isinstance(task, Gpu):
                    return amount / ((size.gpus_per_node or 1) * self._gpu_speed)
                return amount / (size.cores / size.nodes * self._core_speed)
        return 0.0


def _whole_nodes(job: JobSpec) -> int:
    """How many nodes it surely keeps from all other jobs."""
    return job.num_nodes_min if job.resources is None or job.resources.exclusive else 0


def _earliest_start(job: JobSpec) -> float:
    return max(job.submit_time, job.eligible_time or 0.0)


def _limit(job: JobSpec) -> float:
    if not job.walltime:
        return math.inf
    return max(job.walltime, job.kill_after)
