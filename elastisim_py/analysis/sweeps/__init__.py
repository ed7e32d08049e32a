"""The tables of a sweep, its ranking, and its part of a report."""

from elastisim_py.analysis.sweeps.page import add_sweep
from elastisim_py.analysis.sweeps.sweep import (
    Sweep,
    as_json,
    as_text,
    is_sweep,
    read_sweep,
    write_tables,
)

__all__ = ["Sweep", "add_sweep", "as_json", "as_text", "is_sweep", "read_sweep", "write_tables"]
