"""Makes a share of the rigid jobs moldable or malleable."""

from __future__ import annotations

import math
import random
from functools import cached_property
from typing import Any

from msgspec import Struct, structs

from elastisim_py.model.application import Application
from elastisim_py.model.errors import InputError
from elastisim_py.model.job import JobSpec, JobType
from elastisim_py.workloads.replay import (
    application_of,
    idle_task,
    is_doomed,
    on_recorded_nodes,
    run_time_of,
    with_time_to_save,
)
from elastisim_py.workloads.workload import Workload, transformed

_DEFAULT_EFFICIENCY = 0.9
_ROUNDING = 1e-9
_KILL_MARGIN = 1 + 1e-6  # the iterations add up to the run time only within rounding


def make_flexible(
    workload: Workload,
    *,
    malleable: float = 0.0,
    moldable: float = 0.0,
    seed: int = 0,
    min_factor: float = 0.5,
    max_factor: float = 2.0,
    preferred_factor: float = 1.0,
    serial_fraction: float | None = None,
    efficiency: float | None = None,
    point_interval: float = 60.0,
    resize_cost: float = 0.0,
) -> Workload:
    """Turns shares (0 to 1) of the rigid jobs into flexible ones.

    For one seed, a larger share holds the jobs of a smaller one. The factors give a job's sizes
    from its original one. It scales by Amdahl's law with `serial_fraction`, or else keeps
    `efficiency` (0.9) of its speed per node at each doubling.
    """
    if serial_fraction is None and efficiency is None:
        efficiency = _DEFAULT_EFFICIENCY
    rule = _Rule(
        min_factor,
        max_factor,
        preferred_factor,
        serial_fraction,
        efficiency,
        point_interval,
        resize_cost,
    )
    if not (malleable >= 0 and moldable >= 0 and malleable + moldable <= 1 + _ROUNDING):
        raise InputError("malleable and moldable are shares from 0 to 1, together at most 1")
    jobs = workload.jobs.copy()
    on_nodes = list(map(on_recorded_nodes, jobs))
    candidates = [number for number, job in enumerate(on_nodes) if _can_change(job)]
    random.Random(f"flexible {seed}").shuffle(candidates)
    malleable_count = round(malleable * len(candidates))
    moldable_count = min(round(moldable * len(candidates)), len(candidates) - malleable_count)
    chosen = {
        JobType.MALLEABLE: candidates[:malleable_count],
        JobType.MOLDABLE: candidates[len(candidates) - moldable_count :],
    }
    for job_type, numbers in chosen.items():
        for number in numbers:
            jobs[number] = rule.apply(on_nodes[number], job_type, workload.nodes or math.inf)
    notes = []
    if (malleable or moldable) and (others := len(jobs) - len(candidates)):
        totals = "ask for totals, " if any(job.has_totals for job in on_nodes) else ""
        notes.append(
            f"the shares leave out {others:,} jobs that are flexible already, {totals}"
            "list amounts per node, or will be killed at their walltime"
        )
    step = {"malleable": malleable, "moldable": moldable, "seed": seed, **structs.asdict(rule)}
    return transformed(workload, jobs, step, *notes)


def _can_change(job: JobSpec) -> bool:
    spreads = (spread for task in job.application.tasks for spread in task.spreads())
    # The later kill that a flexible job needs would rescue one that is meant to be killed.
    is_fixed = is_doomed(job) or job.has_totals or any(spread.listed for spread in spreads)
    return job.type is JobType.RIGID and not is_fixed


class _Rule(Struct, frozen=True, dict=True):
    min_factor: float
    max_factor: float
    preferred_factor: float
    serial_fraction: float | None
    efficiency: float | None
    point_interval: float
    resize_cost: float

    def __post_init__(self) -> None:
        serial, efficiency = self.serial_fraction, self.efficiency
        rules = {
            "min_factor must be from 0 to 1": 0 <= self.min_factor <= 1,
            "max_factor must be at least 1": 1 <= self.max_factor < math.inf,
            "preferred_factor must be above 0": 0 < self.preferred_factor < math.inf,
            "give serial_fraction or efficiency, not both": serial is None or efficiency is None,
            "serial_fraction must be from 0 to 1": serial is None or 0 <= serial <= 1,
            "efficiency must be from 0.5 to 1": efficiency is None or 0.5 <= efficiency <= 1,
            "point_interval must be at least 0.001": 1e-3 <= self.point_interval < math.inf,
            "resize_cost must be at least 0": 0 <= self.resize_cost < math.inf,
        }
        if broken := [text for text, holds in rules.items() if not holds]:
            raise InputError(*broken)

    @cached_property
    def application(self) -> Application:
        if self.efficiency is None:
            serial = float(self.serial_fraction or 0)
            time = f"({serial!r} + {1 - serial!r} / %s)"
            slowdown = f"{time % 'num_nodes'} / {time % 'original_nodes'}"
        else:
            slowdown = f"(original_nodes / num_nodes) ^ {1 + math.log2(self.efficiency)!r}"
        step = idle_task(f"run_time / steps * ({slowdown})")
        document: dict[str, Any] = {"phases": [{"iterations": "steps", "tasks": [step]}]}
        if self.resize_cost:
            document["on_reconfiguration"] = {"tasks": [idle_task(float(self.resize_cost))]}
        return application_of(document)

    def apply(self, job: JobSpec, job_type: JobType, machine: float) -> JobSpec:
        original = job.num_nodes_min
        least = max(1, math.ceil(original * self.min_factor - _ROUNDING))
        most = max(original, int(min(original * self.max_factor + _ROUNDING, machine)))
        changes: dict[str, Any] = {
            "type": job_type,
            "num_nodes_min": least,
            "num_nodes_max": most,
            "num_nodes_pref": max(least, round(min(original * self.preferred_factor, most))),
        }
        # The request stays, so that a policy that never resizes plans as it did. The kill waits
        # for the narrowest run, which no model makes slower than in proportion.
        allowed = max(job.walltime, job.kill_after) * original / least * _KILL_MARGIN
        application, arguments = job.application, job.arguments
        if (run_time := run_time_of(job)) is not None:
            is_malleable = job_type is JobType.MALLEABLE
            steps = max(1, math.ceil(run_time / self.point_interval)) if is_malleable else 1
            application = self.application
            sizes = {"original_nodes": str(original), "steps": str(steps)}
            arguments = arguments | sizes
            allowed += (steps - 1) * self.resize_cost
        flexible = job.running(
            application, arguments, kill_after=allowed if job.walltime else 0.0, **changes
        )
        return with_time_to_save(flexible, job)
