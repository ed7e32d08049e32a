"""The few figures that every run reports. docs/results.md defines them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from elastisim_py.formats.fields import as_number
from elastisim_py.model.records import JobResult, Totals
from elastisim_py.model.settings import Scenario


def headline_metrics(
    scenario: Scenario, results: Sequence[JobResult], totals: Totals
) -> dict[str, float | None]:
    """A figure of no jobs is None, not 0."""
    statuses = Counter(job.status for job in results)
    ran = [(j.submit_time, j.start_time, j.end_time) for j in results if j.start_time is not None]
    makespan = None
    if scenario.jobs and totals.simulated_time >= scenario.jobs[0].submit_time:
        makespan = totals.simulated_time - scenario.jobs[0].submit_time
    waits = (scenario.jobs[job.id].attributes.get("recorded_wait") for job in results)
    recorded = [wait for wait in map(as_number, filter(None, waits)) if 0 <= wait < math.inf]
    offered = len(scenario.platform.nodes) * (makespan or 0.0)
    return {
        "jobs": len(scenario.jobs),
        "completed": statuses["completed"],
        "killed": statuses["killed"],
        "rejected": statuses["rejected"],
        "unfinished": len(scenario.jobs) - len(results),
        "makespan": makespan,
        "mean_wait_time": _mean([start - submit for submit, start, _ in ran]),
        "mean_run_time": _mean([end - start for _, start, end in ran]),
        "mean_turnaround_time": _mean([end - submit for submit, _, end in ran]),
        "node_utilization": totals.busy_node_seconds / offered if offered else None,
        "reconfigurations": totals.reconfigurations,
        "invocations": totals.invocations,
        **({"mean_recorded_wait_time": _mean(recorded)} if recorded else {}),
        **totals.task_metrics,
    }


def _mean(values: Sequence[float]) -> float | None:
    return math.fsum(value / len(values) for value in values) if values else None
