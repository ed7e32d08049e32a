"""Transformations of when jobs arrive: a window of time, another load, and jitter."""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from msgspec import structs

from elastisim_py.formats.fields import as_number
from elastisim_py.formats.windows import Clock, Window
from elastisim_py.model.errors import InputError
from elastisim_py.model.job import JobSpec
from elastisim_py.model.request import CORES, GPUS, MEMORY
from elastisim_py.model.text import number_text
from elastisim_py.workloads.replay import (
    Stage,
    in_stages,
    on_recorded_nodes,
    replayed,
    stages_of,
    with_time_to_save,
)
from elastisim_py.workloads.workload import Workload, transformed


def cut_window(workload: Workload, window: str) -> Workload:
    """The jobs submitted in `START..END`, on a clock that begins at START.

    Jobs that the log has running then come first, with the time that they had left, and after them
    those that it has waiting.
    """
    origin, times = workload.origin, [job.submit_time for job in workload.jobs] or [0.0]
    clock = Clock(min(times), max(times), origin.get("epoch"), origin.get("zone") or "")
    start, end = Window(window).bounds(clock, workload.source)
    start = max(start, 0.0)
    running, waiting, later = [], [], []
    for job in sorted(workload.jobs, key=attrgetter("submit_time")):
        if start <= job.submit_time < end:
            later.append(_submitted_at(job, job.submit_time - start))
        elif job.submit_time < start and (original := replayed(job)):
            run_time = original[1]
            wait = as_number(job.attributes.get("recorded_wait"))
            done = start - job.submit_time - (wait if wait >= 0 else 0.0)
            if done <= 0:
                waiting.append(_carried_over(job, "waiting", run_time, done, start))
            elif done < run_time:
                running.append(_carried_over(job, "running", run_time, done, start))
    if not later:
        raise InputError(
            f"{workload.source}: no job is submitted in the window {window}; "
            f"its submissions go from {clock.first:,.0f} to {clock.last:,.0f} s"
        )
    note = f"the window holds {len(later):,} of {len(workload.jobs):,} submissions"
    note += f", after {len(running):,} running and {len(waiting):,} waiting jobs"
    step = {"window": window, "start": start, "running": len(running), "waiting": len(waiting)}
    epoch = None if clock.epoch is None else clock.epoch + start
    jobs = without_lost_parents(running + waiting + later)
    periods = _moved_periods(origin, lambda time: max(time, start) - start)
    if covered := periods.get("covered"):
        covered[1] = min(covered[1], end - start)
        is_inside = covered == [0, end - start]
        periods["covered"] = None if is_inside or covered[0] >= covered[1] else covered
    return transformed(workload, jobs, step, note, epoch=epoch, **periods)


def _submitted_at(job: JobSpec, time: float) -> JobSpec:
    """A job that was held is held for as long as before."""
    if job.eligible_time is None:
        return structs.replace(job, submit_time=time)
    eligible = time + (job.eligible_time - job.submit_time)
    return structs.replace(job, submit_time=time, eligible_time=eligible)


def _moved_periods(origin: dict[str, Any], move: Callable[[float], float]) -> dict[str, Any]:
    """A log's covered period and outages on another clock."""
    periods: dict[str, Any] = {}
    if origin.get("covered"):
        periods["covered"] = list(map(move, origin["covered"]))
    if "outages" in origin:
        moved = ([move(start), move(end)] for start, end in origin["outages"])
        periods["outages"] = [[start, end] for start, end in moved if start < end]
    return periods


def _carried_over(job: JobSpec, state: str, run_time: float, done: float, start: float) -> JobSpec:
    """Its recorded times count from the window's start, as the simulated ones do."""
    left = run_time - max(done, 0.0)
    recorded = {"recorded_wait": max(0.0, -done), "recorded_run_time": left}
    changes = {key: number_text(value) for key, value in recorded.items() if key in job.attributes}
    attributes = job.attributes | changes | {"carried_over": state}
    held_for = (job.eligible_time or 0.0) - start
    eligible = held_for if held_for > 0 and state == "waiting" else None
    job = structs.replace(job, submit_time=0.0, eligible_time=eligible, attributes=attributes)
    if state == "waiting":
        return job
    walltime = job.walltime - done if job.walltime > done else left  # it has overrun its request
    if stages := stages_of(job):
        job = structs.replace(job, walltime=job.walltime and walltime, depends_on=())
        return in_stages(job, _stages_after(stages, done))
    shortened = job.running(
        job.application,
        job.arguments | {"run_time": number_text(left)},
        walltime=job.walltime and walltime,
        kill_after=job.kill_after and max(left, job.kill_after * left / run_time),
        depends_on=(),
    )
    return with_time_to_save(shortened, job)


def _stages_after(stages: list[Stage], done: float) -> list[Stage]:
    left = []
    for size, seconds in stages:
        if seconds > done:
            left.append(Stage(size, seconds - max(done, 0.0)))
        done -= seconds
    return left or [Stage(stages[-1].size, 0.0)]


def without_lost_parents(jobs: list[JobSpec]) -> list[JobSpec]:
    names = {job.name for job in jobs}
    return [
        structs.replace(job, depends_on=tuple(filter(names.__contains__, job.depends_on)))
        if job.depends_on
        else job
        for job in jobs
    ]


def scale_load(
    workload: Workload, *, load: float | None = None, factor: float | None = None
) -> Workload:
    """Divides the gaps between submissions by `factor`, or by what makes the offered `load`.

    That is the jobs' node seconds over those of the machine from the first submission to the last.
    Jobs that a window carried over are not offered in that time, and do not count. Of an extract of
    a log, only the period that it covers counts. On shared nodes it is the busiest resource's.
    """
    given = [value for value in (load, factor) if value is not None]
    if len(given) != 1 or not 1e-9 < given[0] < 1e9:
        raise InputError("give either a load or a factor for it, above 0")
    times = [job.submit_time for job in workload.jobs] or [0.0]
    first, notes = min(times), []
    factor = given[0]
    if load is not None:
        covered = workload.origin.get("covered")
        offered = _offered_load(workload, *(covered or (first, max(times))))
        factor = load / offered
        notes.append(
            f"its load of {offered:.3g}{' in the covered period' if covered else ''} becomes "
            f"{load:g}: jobs arrive {factor:.4g} times as fast"
        )

    def scaled(time: float) -> float:
        return first + (time - first) / factor

    jobs = [_submitted_at(job, scaled(job.submit_time)) for job in workload.jobs]
    periods = _moved_periods(workload.origin, scaled)
    return transformed(workload, jobs, {"load": load, "load_factor": factor}, *notes, **periods)


def _offered_load(workload: Workload, start: float, end: float) -> float:
    offered = (job for job in workload.jobs if "carried_over" not in job.attributes)
    jobs = [job for job in offered if start <= job.submit_time <= end]
    work, span = list(map(replayed, jobs)), end - start
    total = math.fsum(size * run_time for size, run_time in filter(None, work))
    if shared := [name for name in (CORES, GPUS, MEMORY) if name in workload.per_node]:
        total = max(_node_seconds(jobs, name, workload.per_node[name]) for name in shared)
    if None in work:
        obstacle = "the run times of jobs with an application model are not known ahead"
    elif not shared and any(map(_may_share, workload.jobs)):
        obstacle = "jobs that ask for amounts of resources hold no fixed number of whole nodes"
    elif not workload.nodes:
        obstacle = "the machine's size is not known"
    elif not (span and total):
        obstacle = "its jobs are all submitted at once, or take no time"
    else:
        return total / (workload.nodes * span)
    raise InputError(
        f"{workload.source}: it has no load to scale, since {obstacle}; see load_factor"
    )


def _node_seconds(jobs: list[JobSpec], resource: str, per_node: float) -> float:
    """What replayed jobs hold of one resource, counted in nodes that have so much of it."""
    parts = []
    for job in jobs:
        size, run_time = replayed(on_recorded_nodes(job)) or (0, 0)
        if job.resources is not None and _may_share(job):
            on_each, in_all = dict(job.resources.amounts), dict(job.resources.totals)
            size = (size * on_each.get(resource, 0) + in_all.get(resource, 0)) / per_node
        parts.append(size * run_time)
    return math.fsum(parts)


def _may_share(job: JobSpec) -> bool:
    request = job.resources
    return request is not None and (
        job.has_totals or (bool(request.amounts) and not request.exclusive)
    )


def add_jitter(workload: Workload, seconds: float, seed: int) -> Workload:
    """Delays each submission by up to `seconds`, at random. The jobs keep their order and ids."""
    jobs, rng = workload.jobs.copy(), random.Random(f"jitter {seed}")
    moved = [number for number, job in enumerate(jobs) if "carried_over" not in job.attributes]
    moved.sort(key=lambda number: jobs[number].submit_time)
    times = sorted(jobs[number].submit_time + seconds * rng.random() for number in moved)
    for number, time in zip(moved, times, strict=True):
        jobs[number] = _submitted_at(jobs[number], time)
    periods = {}
    if covered := workload.origin.get("covered"):  # its last submission must stay inside
        periods["covered"] = [covered[0], covered[1] + seconds]
    return transformed(workload, jobs, {"jitter": seconds, "seed": seed}, **periods)
