"""`job_details.csv`: what ElastiSim's `job_statistics` has no column for."""

from __future__ import annotations

import math

from elastisim_py.formats.fields import as_number
from elastisim_py.model.job import JobSpec
from elastisim_py.model.records import JobResult
from elastisim_py.model.tables import Cell, Table

JOB_DETAILS = Table(
    "job_details",
    {
        "ID": int,
        "Name": str,
        "Requested nodes": int,
        "Nodes": int,
        "GPUs per node": int,
        "Walltime": float,
        "Node seconds": float,
        "GPU seconds": float,
        "Resize time": float,
        "Original ID": str,
        "User": str,
        "Account": str,
        "Queue": str,
        "Requested cores": float,
        "Recorded wait": float,
        "Recorded run time": float,
    },
)
_FIGURES = ("requested_cores", "recorded_wait", "recorded_run_time")


def details_of(job: JobSpec, result: JobResult) -> list[Cell]:
    attribute = job.attributes.get
    figures = (as_number(attribute(name, "nan")) for name in _FIGURES)
    return [
        result.id,
        attribute("job_name", job.name),
        job.num_nodes_pref or job.num_nodes_min,
        result.usage.first_nodes,
        result.usage.first_gpus_per_node,
        job.walltime or None,
        result.usage.node_seconds,
        result.usage.gpu_seconds,
        result.usage.resize_time,
        attribute("original_id"),
        attribute("user"),
        attribute("account"),
        attribute("queue") or attribute("partition"),
        *(figure if math.isfinite(figure) else None for figure in figures),
    ]
