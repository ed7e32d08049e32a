"""The keys under `workload`: how to read a source of jobs, and how to transform them."""

from __future__ import annotations

from typing import Any

from msgspec import Struct, structs

from elastisim_py.formats.fields import Fields
from elastisim_py.formats.logs.options import LogOptions, read_log_options
from elastisim_py.formats.units import parse_size
from elastisim_py.model.errors import InputError
from elastisim_py.model.job import OnFailure
from elastisim_py.workloads.checkpoints import (
    checkpoints_for,
    read_checkpoint_keys,
    read_on_failure,
    set_on_failure,
)
from elastisim_py.workloads.target import Target
from elastisim_py.workloads.traffic import TrafficShares, read_traffic_shares
from elastisim_py.workloads.workload import Workload, transformed

_DROPS = {"keep": False, "drop": True}
_CAPS = {"reject": False, "cap": True}
_OUTAGES = {"none": False, "recorded": True}
_FLEXIBILITY = (
    *("malleable", "moldable", "min_factor", "max_factor", "preferred_factor"),
    *("serial_fraction", "efficiency", "point_interval", "resize_cost"),
)


class WorkloadOptions(Struct, frozen=True, kw_only=True):
    """`load`, `flexibility` and `checkpoints` hold the arguments of their functions, if any."""

    log: LogOptions
    memory_per_node: float
    seed: int | None
    parameters: dict[str, Any]
    drops_dependencies: bool
    replays_outages: bool
    window: str
    load: dict[str, float]
    jitter: float
    caps_limits: bool
    shape: str
    shape_factor: float
    flexibility: dict[str, float]
    arguments: dict[str, str]
    checkpoints: dict[str, Any]
    on_failure: OnFailure | None
    traffic: TrafficShares | None


def read_workload_options(fields: Fields) -> WorkloadOptions:
    def numbers(names: dict[str, str]) -> dict[str, float]:
        return {name: fields.number(key) for key, name in names.items() if fields.has(key)}

    parameters = fields.child("parameters")
    directions = {"narrow": "narrow", "wide": "wide", "none": ""}
    options = WorkloadOptions(
        log=read_log_options(fields),
        memory_per_node=_read_size(fields, "memory_per_node"),
        seed=fields.integer("seed") if fields.has("seed") else None,
        parameters=dict(parameters.values) if parameters else {},
        drops_dependencies=bool(fields.choice("dependencies", _DROPS, required=False)),
        replays_outages=bool(fields.choice("outages", _OUTAGES, required=False)),
        window=fields.text("window", ""),
        load=numbers({"load": "load", "load_factor": "factor"}),
        jitter=fields.number("jitter", 0.0),
        caps_limits=bool(fields.choice("refused", _CAPS, required=False)),
        shape=fields.choice("shape", directions, required=False) or "",
        shape_factor=fields.number("shape_factor", 2.0),
        flexibility=numbers({key: key for key in _FLEXIBILITY}),
        arguments=fields.text_map("arguments"),
        checkpoints=read_checkpoint_keys(fields),
        on_failure=read_on_failure(fields),
        traffic=read_traffic_shares(fields),
    )
    if options.flexibility and options.flexibility.keys().isdisjoint(_FLEXIBILITY[:2]):
        key = next(iter(options.flexibility))
        fields.findings.note(fields.place(key), "it does nothing without malleable or moldable")
    if fields.has("shape_factor") and not fields.has("shape"):
        fields.refuse("shape_factor needs shape, which is narrow or wide")
    fields.refuse_unknown_keys(fields.values)
    return options


def _read_size(fields: Fields, key: str) -> float:
    try:
        return parse_size(fields.text(key, "0"))
    except ValueError as error:
        fields.refuse(str(error), key)
        return 0.0


def transform(workload: Workload, options: WorkloadOptions, target: Target) -> Workload:
    """All but the traffic, which needs the platform. Raises `InputError`."""
    if options.replays_outages and "outages" not in workload.origin:
        raise InputError(
            f"{workload.source}: --outages recorded needs a log; for a project, give it to `import`"
        )
    if options.drops_dependencies:
        jobs = [structs.replace(job, depends_on=(), eligible_time=None) for job in workload.jobs]
        workload = transformed(workload, jobs, {"dependencies": "drop"})
    if options.window or options.load:
        from elastisim_py.workloads.arrivals import cut_window, scale_load

        workload = cut_window(workload, options.window) if options.window else workload
        workload = scale_load(workload, **options.load) if options.load else workload
    if options.jitter:
        from elastisim_py.workloads.arrivals import add_jitter

        workload = add_jitter(workload, options.jitter, _seed_of(workload, options))
    if options.shape:
        from elastisim_py.workloads.shaping import shape_for

        workload = shape_for(workload, target, options.shape, options.shape_factor)
    if options.flexibility:
        from elastisim_py.workloads.elasticity import make_flexible

        workload = make_flexible(workload, seed=_seed_of(workload, options), **options.flexibility)
    if given := options.arguments:
        jobs = [job.running(job.application, job.arguments | given) for job in workload.jobs]
        named = {name for job in workload.jobs for name in job.arguments}
        notes = [f"no job had the argument '{name}'" for name in given.keys() - named]
        workload = transformed(workload, jobs, {"arguments": given}, *sorted(notes))
    if options.checkpoints:
        workload = checkpoints_for(workload, target, options.checkpoints)
    if options.on_failure:
        workload = set_on_failure(workload, options.on_failure)
    return workload


def _seed_of(workload: Workload, options: WorkloadOptions) -> int:
    return int(workload.origin.get("seed") or 0) if options.seed is None else options.seed
