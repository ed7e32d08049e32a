"""Turns shares of replayed jobs' run times into communication and file system I/O."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from msgspec import Struct, structs

from elastisim_py.formats.fields import Fields
from elastisim_py.model.application import Application
from elastisim_py.model.job import RESIZABLE, JobSpec, JobType
from elastisim_py.model.patterns import TrafficPattern
from elastisim_py.model.text import counted, number_text
from elastisim_py.workloads.replay import (
    NEVER,
    application_of,
    idle_task,
    is_doomed,
    on_recorded_nodes,
    replay_job,
    replayed,
    run_time_of,
)
from elastisim_py.workloads.workload import Workload, transformed

# The run time of each job, alone on the first nodes of the machine.
TimesAlone = Callable[[list[JobSpec]], list[float]]

_PATTERNS = {each.value: each.value for each in TrafficPattern if each is not TrafficPattern.MATRIX}
_DIRECTIONS = {"write": "write", "read": "read"}
_PROBE_BYTES = 1e9  # for each node
_RIGID_STEP = idle_task("run_time / steps * (original_nodes / num_nodes)")


class TrafficShares(Struct, frozen=True, kw_only=True):
    """The keys of these names under `workload`."""

    communication: float
    communication_pattern: str
    io: float
    io_direction: str
    traffic_steps: int

    def tasks(self) -> dict[str, dict[str, Any]]:
        """By kind, the tasks that have a share. They still lack their bytes."""
        tasks: dict[str, dict[str, Any]] = {}
        if self.communication:
            pattern = self.communication_pattern
            tasks["communication"] = {"type": "cpu", "communication_pattern": pattern}
        if self.io:
            tasks["io"] = {"type": f"pfs_{self.io_direction}", "pattern": "all_ranks"}
        return tasks


class _Speed(NamedTuple):
    """A task of B bytes takes `latency` + B / `rate` seconds."""

    latency: float
    rate: float


def read_traffic_shares(fields: Fields) -> TrafficShares | None:
    """None if the jobs are to get no traffic."""
    pattern = fields.choice("communication_pattern", _PATTERNS, required=False)
    shares = TrafficShares(
        communication=fields.number("communication", 0.0),
        communication_pattern=pattern or "all_to_all",
        io=fields.number("io", 0.0),
        io_direction=fields.choice("io_direction", _DIRECTIONS, required=False) or "write",
        traffic_steps=fields.integer("traffic_steps", 20, least=1),
    )
    if shares.communication + shares.io > 1 + 1e-9:
        fields.refuse("communication and io are shares from 0 to 1, together at most 1")
    needs = {
        "communication_pattern": ["communication"],
        "io_direction": ["io"],
        "traffic_steps": ["communication", "io"],
    }
    for key, others in needs.items():
        if fields.has(key) and not any(map(fields.has, others)):
            fields.findings.note(
                fields.place(key), f"it does nothing without {' or '.join(others)}"
            )
    return shares if shares.tasks() else None


def add_traffic(
    workload: Workload, shares: TrafficShares, nodes: int, times_alone: TimesAlone
) -> Workload:
    """The bytes are such that a job alone on the first of the `nodes` keeps its run time."""
    on_nodes = list(map(on_recorded_nodes, workload.jobs))
    sizes = [size if (size := _original_size(job)) <= nodes else 0 for job in on_nodes]
    speeds = _measure(shares, sorted(set(sizes) - {0}), times_alone)
    with_traffic = cache(lambda model: _with_traffic(model, shares))

    def changed(job: JobSpec, size: int) -> JobSpec:
        arguments = job.arguments | {"original_nodes": str(size)}
        if job.type not in RESIZABLE:
            arguments["steps"] = str(shares.traffic_steps)
        step = float(arguments["run_time"]) / float(arguments["steps"])
        for kind in shares.tasks():
            latency, rate = speeds[kind, size]
            share = getattr(shares, kind)
            arguments[f"{kind}_share"] = number_text(
                share if rate and share * step > latency else 0
            )
            arguments[f"{kind}_latency"] = number_text(latency)
            arguments[f"{kind}_rate"] = number_text(rate)
        kill_after = job.kill_after if is_doomed(job) or not job.walltime else NEVER
        return job.running(with_traffic(job.application), arguments, kill_after=kill_after)

    jobs = [
        changed(placed, size) if size else job
        for job, placed, size in zip(workload.jobs, on_nodes, sizes, strict=True)
    ]
    notes = []
    if others := sizes.count(0):
        is_open = any(j.has_totals and j.num_nodes_min < j.num_nodes_max for j in on_nodes)
        also = "on any number of nodes, " if is_open else ""
        notes.append(
            f"no traffic is added to {counted(others, 'job')} with an application model or a "
            f"recorded resize, {also}or wider than the machine"
        )
    return transformed(workload, jobs, structs.asdict(shares), *notes)


def _original_size(job: JobSpec) -> int:
    """0 unless the job is a replay, rigid or made flexible, that does nothing but hold nodes."""
    if run_time_of(job) is not None:
        return job.num_nodes_min if job.num_nodes_min == job.num_nodes_max else 0
    phases = job.application.document["phases"]
    only_idles = all([task.get("type") for task in each["tasks"]] == ["idle"] for each in phases)
    size, steps = (job.arguments.get(key, "") for key in ("original_nodes", "steps"))
    is_ours = job.type is not JobType.RIGID and size.isdecimal() and steps.isdecimal()
    return int(size) if is_ours and int(steps) and only_idles and replayed(job) else 0


def _measure(
    shares: TrafficShares, sizes: list[int], times_alone: TimesAlone
) -> dict[tuple[str, int], _Speed]:
    """By kind and size, from the times of two amounts. One node has nobody to talk to."""
    models = {
        kind: application_of({"phases": [{"tasks": [task | {"bytes": "amount"}]}]})
        for kind, task in shares.tasks().items()
    }
    cases = [(kind, size) for kind in models for size in sizes]
    probes = [
        replay_job(0, 0.0, size, 0.0).running(
            models[kind], {"amount": number_text(factor * size * _PROBE_BYTES)}, walltime=0.0
        )
        for kind, size in cases
        for factor in (1, 2)
    ]
    times = times_alone(probes) if probes else []
    return {
        (kind, size): _Speed(
            max(0.0, 2 * once - twice), size * _PROBE_BYTES / (twice - once) if twice > once else 0
        )
        for (kind, size), once, twice in zip(cases, times[::2], times[1::2], strict=True)
    }


def _with_traffic(model: Application, shares: TrafficShares) -> Application:
    """Each step idles for less time, then communicates, then does its I/O."""
    document = dict(model.document)
    if model.is_duration:
        document = {"phases": [{"iterations": "steps", "tasks": [_RIGID_STEP]}]}
    rest = "".join(f" - {kind}_share" for kind in shares.tasks())
    added = [
        {
            "name": kind,
            **task,
            "bytes": f"max(0, run_time / steps * {kind}_share - {kind}_latency) * {kind}_rate",
        }
        for kind, task in shares.tasks().items()
    ]
    phases = [
        phase | {"tasks": [idle_task(f"({phase['tasks'][0]['delay']}) * max(0, 1{rest})"), *added]}
        for phase in document["phases"]
    ]
    return application_of(document | {"phases": phases})
