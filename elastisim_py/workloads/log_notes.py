"""What the user should know of a log on a machine: its size, the period covered, the outages."""

from __future__ import annotations

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np

from elastisim_py.formats.logs.log import Log
from elastisim_py.formats.logs.rows import filled, is_known
from elastisim_py.model.errors import listed
from elastisim_py.model.text import number_text
from elastisim_py.workloads.target import Target

_LENGTHS = {"days": 86400, "h": 3600, "min": 60}


def on_machine(log: Log, target: Target, peak: int, nodes: int) -> list[str]:
    """`peak` is the most that the log has in use, and `nodes` the machine's size."""
    has_waits = is_known(log.rows["wait"]).any()
    if not (target.nodes or log.capacity):
        guess = "use" if has_waits else "demand, so that no job waits"
        options = "--nodes or --platform"
        if log.unit != "gpu":
            options = "--nodes, --platform or --slurm-conf"
        return [
            f"it does not state the machine's size; taking its peak {guess}, {peak:,} {log.unit}s. "
            f"Give the real one with {options}"
        ]
    if peak > nodes and has_waits:
        return [
            f"warning: the recorded use exceeds the machine: {peak:,} {log.unit}s at once, "
            f"on a machine of {nodes:,}{on_unit(log, target)}"
        ]
    return []


def on_unit(log: Log, target: Target) -> str:
    """The end of a message on a machine that is too small, perhaps by a mistake in its unit."""
    if log.unit == "node" or log.is_shared or not target.nodes:
        return ""
    units = "GPUs" if log.unit == "gpu" else "cores"
    machine = f"the machine counts as {target.nodes:,} {units}"
    if not target.gpus:
        machine = f"--nodes {target.nodes} means {target.nodes:,} {units}"
    advice = "; --unit node counts whole nodes" if "node" in log.units else ""
    return f". It is replayed by {log.unit}, so {machine}{advice}"


def on_covered_period(log: Log, nodes: int, zero: float) -> list[str]:
    """`zero` is the time of the log at which the simulated clock begins."""
    if not log.covered:
        return []
    jobs, (start, end) = log.rows, log.covered
    starts = jobs["submit"] + filled(jobs["wait"], 0)
    seconds = np.clip(starts + jobs["run_time"], start, end) - np.clip(starts, start, end)
    use = (seconds * jobs["node_share" if log.is_shared else "size"]).sum() / (
        nodes * (end - start)
    )
    whole = (starts + jobs["run_time"]).max() - jobs["submit"][0]
    window = f"{number_text(start - zero)}..{number_text(end - zero)}"
    dates = f" ({_date(log, start)} to {_date(log, end)})" if log.epoch is not None else ""
    return [
        f"warning: it is an extract, and fully covers only {_length(end - start)} of its "
        f"{_length(whole)}: {window} s{dates}. The recorded utilization there is {use:.0%}. "
        "Outside, jobs are missing, so figures over the whole run mislead; --load, reports and "
        "sweeps go by the covered period"
    ]


def on_outages(outages: list[tuple[float, float]], zero: float) -> str:
    """Lists the longest."""
    if not outages:
        return "it shows no outage: the machine never stands empty for long while a job waits"
    longest = sorted(outages, key=lambda outage: outage[0] - outage[1])
    each = (
        f"{start - zero:.0f}..{end - zero:.0f} s ({_length(end - start)})" for start, end in longest
    )
    total = _length(sum(end - start for start, end in outages))
    return (
        f"outages replayed as maintenance windows: {len(outages):,}, of {total} in all: "
        f"{listed(each, 10)}"
    )


def _date(log: Log, time: float) -> str:
    zone = ZoneInfo(log.zone) if log.zone else UTC
    return f"{datetime.fromtimestamp((log.epoch or 0) + time, zone):%Y-%m-%d %H:%M}"


def _length(seconds: float) -> str:
    for name, length in _LENGTHS.items():
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f} {name}"
    return f"{seconds:.3g} s"
