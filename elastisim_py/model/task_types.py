"""The task types, by the names that they have in files."""

from __future__ import annotations

from elastisim_py.features.accelerators.model import AcceleratorTask
from elastisim_py.features.graphs.task import GraphTask
from elastisim_py.model import tasks

TASK_TYPES: dict[str, type[tasks.Task]] = {
    "cpu": tasks.Cpu,
    "gpu": tasks.Gpu,
    "pfs_read": tasks.PfsRead,
    "pfs_write": tasks.PfsWrite,
    "bb_read": tasks.BurstBufferRead,
    "bb_write": tasks.BurstBufferWrite,
    "idle": tasks.Idle,
    "busy_wait": tasks.BusyWait,
    "sequence": tasks.Sequence,
    "accelerator": AcceleratorTask,
    "graph": GraphTask,
}
