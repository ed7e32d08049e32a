"""Rigid training jobs: a log gives sizes, lengths and arrivals; calibrated networks, the work."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from elastisim_py.features.training.formats.networks import read_networks
from elastisim_py.features.training.model import Network
from elastisim_py.formats.documents import read_document
from elastisim_py.formats.fields import Fields
from elastisim_py.formats.logs import read_log
from elastisim_py.model.errors import InputError
from elastisim_py.workloads.distributions import Floats, weighted
from elastisim_py.workloads.generators import Context
from elastisim_py.workloads.workload import Workload

STAND_IN = "a generated stand-in, not a real trace"

_MOST_JOBS = 1_000_000
# Enough epochs to keep a job's run time within 5%, and to give a scheduler points to resize it at.
_FITTING_EPOCHS = (10, 200)
# Rounded from Microsoft's Philly trace (Jeon et al., USENIX ATC 2019), as Pollux filtered it.
_STAND_IN_GPUS = {1: 93.2, 2: 2.2, 4: 2.3, 8: 2.0, 16: 0.2, 32: 0.1}
_STAND_IN_NARROW, _STAND_IN_WIDE = (6.7, 2.0), (9.3, 2.8)  # log(run time), under and from 4 GPUs
_STAND_IN_LONGEST = 4.6e6


class _Draw(NamedTuple):
    """In the order of submission."""

    submit: Floats
    gpus: Floats
    run_time: Floats


def generate(spec: Fields, context: Context) -> Workload:
    count = spec.integer("jobs", 400, least=1)
    if count > _MOST_JOBS:
        spec.refuse(f"the limit is {_MOST_JOBS:,}", "jobs")
    nodes = spec.integer("nodes", 64, least=1)
    per_node = spec.integer("gpus_per_node", 1, least=1)
    nodes, per_node = context.nodes or nodes, context.gpus_per_node or per_node
    load = spec.number("load", 0.9, least=1e-6)
    longest = spec.number("max_run_time", math.inf, least=1)
    networks, model = _read_calibration(spec, context)
    log = _find(spec, "log", context) if spec.has("log") else None
    spec.refuse_unknown_keys(spec.values)
    spec.findings.raise_errors()

    rng = np.random.default_rng(context.seed)
    most = nodes * per_node
    draw = _from_log(log, count, most, rng, context) if log else _stand_in(count, most, rng)
    sizes, wanted_time = np.ceil(draw.gpus / per_node), draw.run_time.clip(max=longest)
    epoch_times = np.array([network.epoch_time(sizes, per_node) for network in networks.values()])
    chosen = _choose_networks(wanted_time / epoch_times, rng)
    epoch_time = epoch_times[chosen, np.arange(count)]
    epochs = np.maximum(1, np.round(wanted_time / epoch_time))
    run_time = epochs * epoch_time
    submit = _stretched(draw.submit, span=(sizes @ run_time) / (nodes * load))

    names = list(networks)
    arguments = [network.arguments() for network in networks.values()]
    entries: list[dict[str, Any]] = [
        {
            "type": "rigid",
            "name": f"{'' if log else 'stand-in-'}{names[network]}-{job}",
            "submit_time": float(submit[job]),
            "num_nodes": int(sizes[job]),
            "num_gpus_per_node": per_node,
            "application_model": model,
            "arguments": {"epochs": int(epochs[job])} | arguments[network],
            "attributes": {"network": names[network], "estimate": float(run_time[job])},
        }
        for job, network in enumerate(chosen)
    ]
    notes = [] if log else [f"the jobs are {STAND_IN}; name a `log` to draw from one"]
    if not submit[-1]:
        notes.append("all jobs arrive at once, so `load` has no effect")
    return structs.replace(
        context.workload_of(entries, nodes, per_node),
        origin={"drawn_from": str(log)} if log else {"source": f"{context.source} ({STAND_IN})"},
        notes=tuple(notes),
    )


def _find(spec: Fields, key: str, context: Context, default: str | None = None) -> Path | None:
    name = spec.text(key, default)
    return context.files.find(name, context.path, spec.place(key))


def _read_calibration(spec: Fields, context: Context) -> tuple[dict[str, Network], Path | None]:
    changes = spec.child("networks")
    path = _find(spec, "networks_file", context, "networks.yaml")
    model = _find(spec, "application_model", context, "training.yaml")
    document = read_document(path, context.files) if path else None
    return read_networks(document, changes) if document else {}, model


def _from_log(
    path: Path, count: int, most_gpus: int, rng: np.random.Generator, context: Context
) -> _Draw:
    jobs = read_log(path).jobs
    context.files.add_hash(path)
    jobs = jobs[jobs["gpus"].between(1, most_gpus) & (jobs["run_time"] > 0)]
    if len(jobs) < count:
        found = f"{len(jobs):,} ran on 1 to {most_gpus} GPUs"
        raise InputError(f"{path}: {count:,} jobs are to be drawn, but {found}")
    drawn = jobs.iloc[np.sort(rng.choice(len(jobs), count, replace=False))]
    return _Draw(*drawn[["submit", "gpus", "run_time"]].to_numpy(float).T)


def _stand_in(count: int, most_gpus: int, rng: np.random.Generator) -> _Draw:
    shares = {gpus: share for gpus, share in _STAND_IN_GPUS.items() if gpus <= most_gpus}
    gpus = weighted(list(shares), list(shares.values())).sample(rng, count)
    narrow, wide = rng.lognormal(*_STAND_IN_NARROW, count), rng.lognormal(*_STAND_IN_WIDE, count)
    run_time = np.where(gpus < 4, narrow, wide).clip(max=_STAND_IN_LONGEST)
    return _Draw(np.sort(rng.random(count)), gpus, run_time)


def _choose_networks(epochs: Floats, rng: np.random.Generator) -> Any:
    """For each column, a random one of the rows with a fitting count of epochs, or the nearest."""
    misfit = np.abs(np.log(epochs / np.clip(epochs, *_FITTING_EPOCHS)))
    return np.argmax((misfit == misfit.min(axis=0)) * (1 + rng.random(epochs.shape)), axis=0)


def _stretched(times: Floats, span: float) -> Floats:
    since_first: Floats = times - times[0]
    return since_first * (span / since_first[-1]) if since_first[-1] else since_first
