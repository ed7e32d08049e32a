"""What the user reads. Results go to standard output, and all else to standard error."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from elastisim_py.model.errors import ElastisimError, InputError
from elastisim_py.model.features import hooks

if TYPE_CHECKING:
    from tqdm import tqdm

BAD_INPUT, FAILED, INTERRUPTED = 2, 1, 130

_FIGURES = {
    "Makespan": "makespan",
    "Mean wait": "mean_wait_time",
    "  from eligibility": "mean_eligible_wait_time",
    "Mean run time": "mean_run_time",
    "Mean interrupted": "mean_interrupted_time",
    "Mean turnaround": "mean_turnaround_time",
}
_COSTS = {
    "  lost work": "lost_work",
    "  checkpoints": "checkpoint_time",
    "  restarts": "restart_time",
}
_ON_CONTENTION = (
    "jobs slowed each other, so tiny changes of their submit times can move these figures a lot. "
    "To see how far, give --jitter 0.001 with several values of --seed. "
    "--set log_link_loads=true records who was slowed, and where"
)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def show(text: str) -> None:
    print(printable(text), flush=True)


def print_json(value: object) -> None:
    import json

    print(json.dumps(value, indent=2))


def print_error(error: ElastisimError, *, as_json: bool = False) -> int:
    """Returns the exit status."""
    problems = error.problems if isinstance(error, InputError) else (str(error),)
    for problem in problems:
        say(f"error: {problem}")
    if as_json:
        print_json({"errors": problems})
    return BAD_INPUT if isinstance(error, InputError) else FAILED


def print_list(descriptions: dict[str, str], *, as_json: bool) -> int:
    import textwrap

    if as_json:
        print_json(descriptions)
        return 0
    for name, text in descriptions.items():
        lines = [line for part in text.splitlines() for line in textwrap.wrap(part, 76)]
        print(name, *lines, sep="\n    ")
    return 0


def print_summary(summary: dict[str, Any], folder: object, scheduler_share: float | None) -> None:
    """Shows a run's headline figures."""
    from elastisim_py.formats.summary import lacks_jitter

    metrics = summary["metrics"]
    rare = [status for status in ("failed", "rejected", "unfinished") if metrics.get(status)]
    statuses = ["completed", "killed", *rare]
    counts = ", ".join(f"{metrics[status]:,} {status}" for status in statuses)
    utilization = metrics["node_utilization"]
    rows = {
        "Scheduler": summary["scheduler"],
        "Jobs": f"{metrics['jobs']:,} ({counts})",
        **{label: _seconds(metrics[key]) for label, key in _FIGURES.items() if key in metrics},
        "Node utilization": "-" if utilization is None else f"{utilization:.1%}",
        **_resource_rows(summary),
        "Reconfigurations": f"{metrics['reconfigurations']:,}",
        **_interruption_rows(metrics),
    }
    if not (metrics.get("preemptions") or metrics.get("failures")):
        rows.pop("Mean interrupted", None)
    if (recorded := metrics.get("mean_recorded_wait_time")) is not None:
        rows["Mean wait"] += f" (in the log: {_seconds(recorded)})"
    if (covered := metrics.get("covered_node_utilization")) is not None:
        rows["Node utilization"] = (
            f"{covered:.1%} in the covered period ({rows['Node utilization']} over the whole run)"
        )
    for summary_rows in hooks("summary_rows"):
        rows |= summary_rows(metrics)
    recorded = summary.get("recorded", {})
    rows |= {
        f"Last {name}": f"{recorded[name]:.10g}" for name in recorded if f"{name}.max" in recorded
    }
    if scheduler_share is not None:
        rows["Time in scheduler"] = f"{scheduler_share:.0%}"
    rows["Results"] = f"{folder}" + ("" if summary["complete"] else " (incomplete)")
    print_rows(rows)
    if lacks_jitter(summary):
        say(f"note: {_ON_CONTENTION}")


def _resource_rows(summary: dict[str, Any]) -> dict[str, str]:
    from elastisim_py.model.resource_metrics import metric_keys, resource_noun

    metrics, rows = summary["metrics"], {}
    period = ", over the whole run" if "covered_node_utilization" in metrics else ""
    for name in summary.get("resources", {}).get("total", ()):
        used, stranded = (metrics[key] for key in metric_keys(name))
        if used:  # a resource that no job asks for says nothing of the run
            text = f"{used:.1%} used, {stranded:.1%} stranded while jobs waited{period}"
            rows[f"  {resource_noun(name)}"] = text
    return rows


def _interruption_rows(metrics: dict[str, Any]) -> dict[str, str]:
    from elastisim_py.model.text import counted

    rows = {}
    if metrics.get("preemptions"):
        rows["Pre-emptions"] = f"{metrics['preemptions']:,}"
    if metrics.get("node_failures"):
        times = counted(metrics["failures"], "time")
        rows["Node failures"] = f"{metrics['node_failures']:,} (jobs lost a node {times})"
    costs = {label: metrics[key] for label, key in _COSTS.items() if metrics.get(key)}
    if (rows or costs) and metrics["goodput"] is not None:
        period = " over the whole run" if "covered_node_utilization" in metrics else ""
        rows["Goodput"] = f"{metrics['goodput']:.1%}{period}"
    return rows | {label: _seconds(cost, "node-s") for label, cost in costs.items()}


def print_rows(rows: Mapping[str, str]) -> None:
    width = max(map(len, rows)) + 2
    for label, value in rows.items():
        show(f"{label:<{width}}{value}")


def _seconds(value: float | None, unit: str = "s") -> str:
    if value is None:
        return "-"
    return f"{value:,.1f} {unit}" if 100 <= value < 1e15 else f"{value:.4g} {unit}"


def printable(text: str) -> str:
    """A name from a file must not steer the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


class ProgressBar:
    """Shown only on a terminal."""

    def __init__(self, unit: str, *, wanted: bool = True) -> None:
        self._unit = unit
        self.is_shown = wanted and sys.stderr.isatty()
        self._bar: tqdm[Any] | None = None

    def show(self, done: int, total: int, remark: str = "") -> None:
        if not self.is_shown:
            return
        if self._bar is None:
            from tqdm import tqdm

            layout = (
                "{percentage:3.0f}% |{bar}| {n}/{total} {unit} [{elapsed}<{remaining}]{postfix}"
            )
            columns, rows = os.get_terminal_size(sys.stderr.fileno())  # 0 where it is not set
            size: dict[str, Any] = {"ncols": min(columns or 80, 100) - 1, "nrows": rows or 24}
            self._bar = tqdm(
                total=total or 1, unit=self._unit, bar_format=layout, leave=False, **size
            )
        self._bar.n = done
        self._bar.set_postfix_str(remark)

    def say(self, text: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        say(text)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
