"""The tables of a sweep, and its part of a report."""

from elastisim_py.analysis.sweeps.page import add_sweep
from elastisim_py.analysis.sweeps.sweep import (
    Sweep,
    is_sweep,
    read_sweep,
    table_as_json,
    write_tables,
)

__all__ = ["Sweep", "add_sweep", "is_sweep", "read_sweep", "table_as_json", "write_tables"]
