"""Jobs of known length whose speed depends on the type of GPU, by a table in Gavel's layout."""

from __future__ import annotations

from typing import Any

import numpy as np

from elastisim_py.features.training.draws import Source, find
from elastisim_py.features.training.formats.throughputs import read_throughputs
from elastisim_py.formats.documents import read_document
from elastisim_py.formats.fields import Fields
from elastisim_py.model.application import DURATION_MODEL, RUN_TIME
from elastisim_py.model.errors import InputError
from elastisim_py.workloads.generators import Context
from elastisim_py.workloads.workload import Workload


def generate(spec: Fields, context: Context) -> Workload:
    source = Source.read(spec, context, gpus_per_node=8)
    path = find(spec, "throughputs", context)
    document = read_document(path, context.files) if path else None
    table = read_throughputs(document) if document else {}
    spec.refuse_unknown_keys(spec.values)
    spec.findings.raise_errors()
    sizes = sorted(gpus for gpus in table if gpus <= source.gpus_per_node)
    if not sizes:
        raise InputError(f"{path}: it has no job that runs on at most {source.gpus_per_node} GPUs")

    rng = np.random.default_rng(context.seed)
    draw = source.draw(sizes[-1], rng, context)
    gpus = np.array(sizes)[np.searchsorted(sizes, draw.gpus)]
    submit = source.arrivals(draw, gpus @ draw.run_time / source.gpus_per_node)
    entries: list[dict[str, Any]] = []
    for job, count in enumerate(map(int, gpus)):
        network = str(rng.choice(sorted(table[count])))
        steps = table[count][network]
        speeds = {gpu_type: each / max(steps.values()) for gpu_type, each in steps.items()}
        entries.append(
            {
                "type": "rigid",
                "name": source.name(network, job),
                "submit_time": float(submit[job]),
                "num_nodes": 1,
                "application_model": DURATION_MODEL.document,
                "arguments": {RUN_TIME: float(draw.run_time[job])},
                "resources": {"gpus": count, "gpu_speeds": speeds},
                "attributes": {"network": network},
            }
        )
    return source.workload(entries, context)
