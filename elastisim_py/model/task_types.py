"""The task types, by the names that they have in files."""

from __future__ import annotations

from elastisim_py.model import tasks
from elastisim_py.model.accelerators import AcceleratorTask
from elastisim_py.model.graphs import GraphTask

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
