"""Rigid training jobs: a log gives sizes, lengths and arrivals; calibrated networks, the work."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from elastisim_py.features.training.draws import Source, find
from elastisim_py.features.training.formats.networks import read_networks
from elastisim_py.features.training.model import Network
from elastisim_py.formats.documents import read_document
from elastisim_py.formats.fields import Fields
from elastisim_py.workloads.distributions import Floats
from elastisim_py.workloads.generators import Context
from elastisim_py.workloads.workload import Workload

# Enough epochs to keep a job's run time within 5%, and to give a scheduler points to resize it at.
_FITTING_EPOCHS = (10, 200)


def generate(spec: Fields, context: Context) -> Workload:
    source = Source.read(spec, context, gpus_per_node=1)
    networks, model = _read_calibration(spec, context)
    spec.refuse_unknown_keys(spec.values)
    spec.findings.raise_errors()

    rng = np.random.default_rng(context.seed)
    per_node = source.gpus_per_node
    draw = source.draw(source.nodes * per_node, rng, context)
    sizes, wanted_time = np.ceil(draw.gpus / per_node), draw.run_time
    epoch_times = np.array([network.epoch_time(sizes, per_node) for network in networks.values()])
    chosen = _choose_networks(wanted_time / epoch_times, rng)
    epoch_time = epoch_times[chosen, np.arange(source.jobs)]
    epochs = np.maximum(1, np.round(wanted_time / epoch_time))
    run_time = epochs * epoch_time
    submit = source.arrivals(draw, sizes @ run_time)

    names = list(networks)
    arguments = [network.arguments() for network in networks.values()]
    entries: list[dict[str, Any]] = [
        {
            "type": "rigid",
            "name": source.name(names[network], job),
            "submit_time": float(submit[job]),
            "num_nodes": int(sizes[job]),
            "num_gpus_per_node": per_node,
            "application_model": model,
            "arguments": {"epochs": int(epochs[job])} | arguments[network],
            "attributes": {"network": names[network], "estimate": float(run_time[job])},
        }
        for job, network in enumerate(chosen)
    ]
    return source.workload(entries, context)


def _read_calibration(spec: Fields, context: Context) -> tuple[dict[str, Network], Path | None]:
    changes = spec.child("networks")
    path = find(spec, "networks_file", context, "networks.yaml")
    model = find(spec, "application_model", context, "training.yaml")
    document = read_document(path, context.files) if path else None
    return read_networks(document, changes) if document else {}, model


def _choose_networks(epochs: Floats, rng: np.random.Generator) -> Any:
    """For each column, a random one of the rows with a fitting count of epochs, or the nearest."""
    misfit = np.abs(np.log(epochs / np.clip(epochs, *_FITTING_EPOCHS)))
    return np.argmax((misfit == misfit.min(axis=0)) * (1 + rng.random(epochs.shape)), axis=0)
