"""The result tables: their names and headers, and how values are written in them."""

from __future__ import annotations

from elastisim_py.features.telemetry.samples import GPU_SAMPLES
from elastisim_py.formats.job_details import JOB_DETAILS
from elastisim_py.model.tables import Cell
from elastisim_py.model.task_types import TASK_TYPES
from elastisim_py.model.text import number_text

_OF_TASKS = (table for task_type in TASK_TYPES.values() for table in task_type.tables)
DECLARED_TABLES = {table.name: table for table in (JOB_DETAILS, GPU_SAMPLES, *_OF_TASKS)}
FIXED_HEADERS = {
    "job_statistics": (
        "ID,Type,Submit Time,Start Time,End Time,Wait Time,Makespan,Turnaround Time,Status"
    ),
    "node_utilization": "Time,Node,State,Running jobs,Expected jobs",
    "resizes": "Time,Job,From,To",
    "rejections": "Time,Job,Reason",
    "task_times": "Time,Job,Node,Task,Duration",
    "network_activity": "Time,Utilization",
    "pfs_utilization": "Time,Read,Write,Read (rel.),Write (rel.)",
    **{name: ",".join(table.columns) for name, table in DECLARED_TABLES.items()},
}
PER_NODE_TABLES = ("cpu_utilization", "gpu_utilization")
SAMPLED_TABLES = (*PER_NODE_TABLES, "network_activity", "pfs_utilization")
TABLES = (*FIXED_HEADERS, *PER_NODE_TABLES)
UNKNOWN = -1.0

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def guarded(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a name such as `=cmd()`."""
    return f"'{text}" if text.lstrip("'").startswith(_FORMULA_STARTS) else text


def text_cell(text: str) -> str:
    text = guarded(text)
    if "," in text or '"' in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


def any_cell(value: Cell) -> str:
    if value is None:
        return ""
    return text_cell(value) if isinstance(value, str) else number_text(value)


def cell_text(cell: str) -> str:
    """Undoes the apostrophe of `guarded`."""
    return cell.removeprefix("'") if cell.lstrip("'").startswith(_FORMULA_STARTS) else cell
