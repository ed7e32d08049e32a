"""The result tables that any run can write. A feature declares its own in its folder."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from elastisim_py.model.request import BURST_BUFFER, CORES, GPUS, MEMORY

Cell = str | int | float | None


class Table(NamedTuple):
    """A result table. A column holds `int`, `float` or `str`.

    A cell that is None stays empty; no `int` may be. With `per_node`, a column of floats follows
    for each node, in the order of their ids. Only some runs have the `optional` ones, at the end.
    """

    name: str
    columns: Mapping[str, type]
    per_node: bool = False
    optional: Mapping[str, type] = {}


ENERGY = "Energy"


JOB_STATISTICS = Table(
    "job_statistics",
    {
        "ID": int,
        "Type": str,
        "Submit Time": float,
        "Start Time": float,
        "End Time": float,
        "Wait Time": float,
        "Makespan": float,
        "Turnaround Time": float,
        "Status": str,
    },
)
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
        "Eligible time": float,
    },
    optional={ENERGY: float},
)
ATTEMPTS = Table(
    "attempts",
    {
        "Job": int,
        "Attempt": int,
        "Start": float,
        "End": float,
        "Nodes": int,
        "GPUs per node": int,
        "Node list": str,
        "Outcome": str,
    },
)
SHARE_COLUMNS = {CORES: "Cores", MEMORY: "Memory", GPUS: "GPUs", BURST_BUFFER: "Burst buffer"}
SHARES = Table(
    "shares",
    {
        "Job": int,
        "Attempt": int,
        "Nodes": int,
        "Node list": str,
        "Tasks": int,
        "Exclusive": int,
        **dict.fromkeys(SHARE_COLUMNS.values(), float),
        "Others": str,
    },
)
WAITING_PERIODS = Table("waiting_periods", {"Start": float, "End": float})
NODE_UTILIZATION = Table(
    "node_utilization",
    {"Time": float, "Node": str, "State": str, "Running jobs": str, "Expected jobs": str},
)
RESIZES = Table("resizes", {"Time": float, "Job": int, "From": int, "To": int})
REJECTIONS = Table("rejections", {"Time": float, "Job": int, "Reason": str})
WAIT_REASONS = Table(
    "wait_reasons", {"Job": int, "Start": float, "End": float, "Reason": str, "Detail": str}
)
UNEXPLAINED = "Unexplained"  # the reason until a scheduler gives one
JOB_ATTRIBUTES = Table("job_attributes", {"Job": int, "Attribute": str, "Value": str})
SCHEDULER_RECORDS = Table("scheduler_records", {"Time": float, "Name": str, "Value": float})
INTERRUPTIONS = Table(
    "interruptions",
    {"Job": int, "Attempt": int, "Start": float, "End": float, "Cause": str, "Kept": str},
)
JOB_PROGRESS = Table(
    "job_progress",
    {
        "ID": int,
        "Run time": float,
        "Preemptions": int,
        "Failures": int,
        "Checkpoints": int,
        "Lost work": float,
        "Checkpoint time": float,
        "Restart time": float,
    },
)
NODE_OUTAGES = Table("node_outages", {"Node": str, "Start": float, "End": float, "State": str})
TASK_TIMES = Table(
    "task_times", {"Time": float, "Job": int, "Node": str, "Task": str, "Duration": float}
)
CPU_UTILIZATION = Table("cpu_utilization", {"Time": float}, per_node=True)
GPU_UTILIZATION = Table("gpu_utilization", {"Time": float}, per_node=True)
NETWORK_ACTIVITY = Table("network_activity", {"Time": float, "Utilization": float})
PFS_UTILIZATION = Table(
    "pfs_utilization",
    {"Time": float, "Read": float, "Write": float, "Read (rel.)": float, "Write (rel.)": float},
)

JOB_TABLES = (JOB_STATISTICS, JOB_DETAILS, ATTEMPTS, RESIZES, REJECTIONS)
SAMPLED_TABLES = (CPU_UTILIZATION, GPU_UTILIZATION, NETWORK_ACTIVITY, PFS_UTILIZATION)
RESOURCE_TABLES = (SHARES, WAITING_PERIODS)
# Any scheduler may interrupt a job, so only a run's end tells whether it has these.
INTERRUPTION_TABLES = (INTERRUPTIONS, JOB_PROGRESS, NODE_OUTAGES)
COMMON_TABLES = (
    *JOB_TABLES,
    *RESOURCE_TABLES,
    *INTERRUPTION_TABLES,
    NODE_UTILIZATION,
    WAIT_REASONS,
    JOB_ATTRIBUTES,
    SCHEDULER_RECORDS,
    TASK_TIMES,
    *SAMPLED_TABLES,
)
