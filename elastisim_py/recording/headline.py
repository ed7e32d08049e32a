"""The few figures that every run reports. docs/results.md defines them."""

from __future__ import annotations

import math
from array import array
from typing import final

from elastisim_py.core.events import Ended, JobEvent, Observer
from elastisim_py.core.job import UNKNOWN, Job
from elastisim_py.core.simulation import Simulation
from elastisim_py.model.settings import Scenario
from elastisim_py.model.text import finite_number


@final
class Headline(Observer):
    """Counts the jobs that end. A figure of no jobs is None, not 0.

    `covered` is the period of which an extract of a log has all jobs.
    """

    def __init__(
        self, scenario: Scenario, simulation: Simulation, covered: tuple[float, float] | None
    ) -> None:
        self._covered_use = _UseInPeriod(simulation, *covered) if covered else None
        self._simulation = simulation
        self._first_submission: float = scenario.jobs[0].submit_time if scenario.jobs else math.inf
        self._outcomes = {"completed": 0, "killed": 0, "rejected": 0, "failed": 0}
        self._costs = _Costs()
        self._waits = array("d")
        self._run_times = array("d")
        self._turnarounds = array("d")
        self._recorded_waits = array("d")
        self._hold_times = array("d")
        self._interrupted_time = 0.0

    def observe(self, event: JobEvent) -> None:
        if self._covered_use is not None:
            self._covered_use.count()
        if not isinstance(event, Ended):
            return
        job = event.job
        self._outcomes[job.outcome] += 1
        self._costs.add(job, job.end_time)
        if job.start_time != UNKNOWN:
            self._waits.append(job.start_time - job.submit_time)
            span = job.end_time - job.start_time  # unlike a sum over resizes, it is exact
            self._run_times.append(job.run_time if job.interruptions else span)
            if job.interruptions:
                self._interrupted_time += max(0.0, span - job.run_time)
            self._turnarounds.append(job.end_time - job.submit_time)
            if job.ready_time > job.submit_time:
                self._hold_times.append(job.ready_time - job.submit_time)
        attributes: dict[str, str] = job.spec.attributes
        recorded = finite_number(attributes.get("recorded_wait"))
        if recorded is not None and recorded >= 0:
            self._recorded_waits.append(recorded)

    def close(self) -> dict[str, object]:
        now, state = self._simulation.kernel.now, self._simulation.state
        makespan = now - self._first_submission if now >= self._first_submission else None
        offered = state.nodes.count * (makespan or 0.0)
        utilization = state.busy_node_seconds(now) / offered if offered else None
        started = len(self._waits)
        for unfinished in state.jobs.values():
            self._costs.add(unfinished, now)
        figures: dict[str, object] = {
            "jobs": self._simulation.num_jobs,
            **self._outcomes,
            "unfinished": self._simulation.num_jobs - sum(self._outcomes.values()),
            "makespan": makespan,
            "mean_wait_time": _mean(self._waits),
            "mean_run_time": _mean(self._run_times),
            "mean_turnaround_time": _mean(self._turnarounds),
            "node_utilization": utilization,
            "reconfigurations": self._simulation.totals.reconfigurations,
            "invocations": self._simulation.totals.invocations,
            **self._costs.figures(utilization),
            "mean_interrupted_time": self._interrupted_time / started if started else None,
        }
        if self._hold_times:
            from_eligibility = math.fsum(self._waits) - math.fsum(self._hold_times)
            figures["mean_eligible_wait_time"] = max(0.0, from_eligibility / len(self._waits))
        if self._covered_use is not None:
            figures["covered_node_utilization"] = self._covered_use.utilization()
        if self._recorded_waits:
            figures["mean_recorded_wait_time"] = _mean(self._recorded_waits)
        return figures


@final
class _Costs:
    """Sums up what interruptions and checkpoints have cost the jobs."""

    def __init__(self) -> None:
        self._preemptions = 0
        self._failures = 0
        self._node_seconds = 0.0
        self._lost_work = 0.0
        self._checkpoint_time = 0.0
        self._restart_time = 0.0

    def add(self, job: Job, now: float) -> None:
        self._node_seconds += job.node_seconds
        if job.attempt is not None:
            self._node_seconds += job.allocation.nodes.size * (now - job.attempt.start)
        if job.progress is not None:
            self._preemptions += job.preemptions
            self._failures += job.failures
            self._lost_work += job.progress.lost_work
            self._checkpoint_time += job.progress.checkpoint_time
            self._restart_time += job.progress.restart_time

    def figures(self, utilization: float | None) -> dict[str, object]:
        spent = self._lost_work + self._checkpoint_time + self._restart_time
        goodput = utilization
        if utilization and spent:
            goodput = utilization * max(0.0, 1 - spent / self._node_seconds)
        return {
            "goodput": goodput,
            "lost_work": self._lost_work,
            "checkpoint_time": self._checkpoint_time,
            "restart_time": self._restart_time,
            "preemptions": self._preemptions,
            "failures": self._failures,
        }


@final
class _UseInPeriod:
    """The busy node-seconds between two times. `count` must follow each change of the nodes."""

    def __init__(self, simulation: Simulation, start: float, end: float) -> None:
        self._simulation = simulation
        self._start, self._end = start, end
        self._counted_until = start
        self._busy_nodes = 0
        self._node_seconds = 0.0

    def count(self) -> None:
        until = min(max(self._simulation.kernel.now, self._start), self._end)
        self._node_seconds += self._busy_nodes * (until - self._counted_until)
        self._counted_until, self._busy_nodes = until, self._simulation.state.nodes.busy

    def utilization(self) -> float | None:
        """Over the part of the period that lies within the run."""
        self.count()
        offered = self._simulation.state.nodes.count * (self._counted_until - self._start)
        return self._node_seconds / offered if offered else None


def _mean(values: array[float]) -> float | None:
    count = len(values)
    return math.fsum([value / count for value in values]) if count else None
