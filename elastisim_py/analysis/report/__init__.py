"""`elastisim report`: one page on runs, logs and sweeps. Each module draws one part of it."""

from elastisim_py.analysis.report.overview import headline_table
from elastisim_py.analysis.report.writing import write_report

__all__ = ["headline_table", "write_report"]
