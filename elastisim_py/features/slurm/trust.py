"""How close a replay came to the record, and which jobs it refused."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from typing import Any

from elastisim_py.core.events import Ended, JobEvent, Observer
from elastisim_py.model.text import counted, finite_number

WITHIN = {"5 s": 5, "1 min": 60, "1 h": 3600}
_MOST_ROWS = 8
_MOST_REASONS = 5


class Comparison(Observer):
    """Compares first starts. The jobs that ran when the period began do not count."""

    def __init__(self) -> None:
        self._recorded = 0
        self._errors: list[float] = []
        self._refused = Counter[str]()
        # By partition and by QOS: the jobs that started both here and there, and their two waits.
        self._sums: dict[str, dict[str, list[float]]] = {
            kind: defaultdict(lambda: [0, 0.0, 0.0]) for kind in ("partition", "qos")
        }

    def observe(self, event: JobEvent) -> None:
        if not isinstance(event, Ended):
            return
        job, attributes = event.job, event.job.spec.attributes
        if job.outcome == "rejected" and "cancelled_after" not in attributes:
            self._refused[job.reason.partition(" (")[0]] += 1
        recorded = finite_number(attributes.get("recorded_wait"))
        if (
            recorded is None
            or "running_on" in attributes
            or attributes.get("carried_over") == "running"
        ):
            return
        self._recorded += 1
        if job.runs:
            wait = job.start_time - job.submit_time
            self._errors.append(abs(wait - recorded))
            for kind, attribute in (("partition", "queue"), ("qos", "qos")):
                sums = self._sums[kind][attributes.get(attribute, "")]
                sums[:] = sums[0] + 1, sums[1] + wait, sums[2] + recorded

    def close(self) -> dict[str, object]:
        figures: dict[str, object] = {"refused_by_reason": dict(self._refused.most_common())}
        if self._recorded:
            figures["against_record"] = {
                "starts": self._recorded,
                "starts_within": {
                    label: sum(error <= most for error in self._errors)
                    for label, most in WITHIN.items()
                },
                "median_start_error": statistics.median(self._errors) if self._errors else None,
                **{f"by_{kind}": _mean_waits(sums) for kind, sums in self._sums.items()},
            }
        return figures


def _mean_waits(sums: dict[str, list[float]]) -> dict[str, dict[str, float]]:
    largest_first = sorted(sums.items(), key=lambda item: (-item[1][0], item[0]))
    return {
        name: {
            "jobs": jobs,
            "mean_wait_time": wait / jobs,
            "mean_recorded_wait_time": recorded / jobs,
        }
        for name, (jobs, wait, recorded) in largest_first
        if name
    }


def summary_rows(metrics: dict[str, Any]) -> dict[str, str]:
    """What a run with `--slurm` prints beside the usual figures."""
    if "refused_by_reason" not in metrics:
        return {}
    rows = {}
    if refused := metrics["refused_by_reason"]:
        causes = ", ".join(f"{reason} {count:,}" for reason, count in refused.items())
        rows["REFUSED"] = (
            f"{sum(refused.values()):,} of the jobs, which no wait above includes: {causes}"
        )
    reasons = metrics.get("mean_wait_by_reason", {})
    if (total := sum(reasons.values())) > reasons.get("Unexplained", 0):
        largest = list(reasons.items())[:_MOST_REASONS]
        rows["Waiting for"] = ", ".join(
            f"{reason} {seconds / total:.0%}" for reason, seconds in largest
        )
    if record := metrics.get("against_record"):
        shares = (
            f"{count / record['starts']:.0%} within {label}"
            for label, count in record["starts_within"].items()
        )
        rows["Against the record"] = f"of {counted(record['starts'], 'start')}, {', '.join(shares)}"
        for label, key in (("partition", "by_partition"), ("QOS", "by_qos")):
            for name, waits in list(record[key].items())[:_MOST_ROWS]:
                rows[f"  {label} {name}"] = (
                    f"mean wait {waits['mean_wait_time']:,.1f} s, recorded "
                    f"{waits['mean_recorded_wait_time']:,.1f} s ({counted(waits['jobs'], 'job')})"
                )
    return rows
