"""A job table in other tools' formats. docs/export.md describes them."""

from __future__ import annotations

from pathlib import Path

from elastisim_py.analysis.export.evalys import as_evalys
from elastisim_py.analysis.export.swf import as_swf
from elastisim_py.analysis.job_table import read_job_table
from elastisim_py.formats.logs import LogOptions
from elastisim_py.formats.staged_file import replacing
from elastisim_py.model.errors import InputError

_FORMATS = {"swf": as_swf, "evalys": as_evalys}


def export(source: Path, options: LogOptions, format_name: str, out: Path) -> tuple[int, list[str]]:
    """Returns the number of jobs read, and notes on what the format could not hold."""
    table = read_job_table(source, options)
    inputs = [source, *(table.results.paths.values() if table.results else ())]
    if out.resolve() in {path.resolve() for path in inputs}:
        raise InputError(f"{out}: is one of the inputs, and was left as it is")
    lines, notes = _FORMATS[format_name](table)
    with replacing(out) as staged, staged.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(lines)
    return len(table.jobs), [*table.notes, *notes]
