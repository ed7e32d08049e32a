"""Tells a log's format from its content, and applies the rules that hold for all formats."""

from __future__ import annotations

import re
from pathlib import Path

from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.logs import json_logs, swf, tabular
from elastisim_py.formats.logs.log import Log, complete
from elastisim_py.formats.logs.options import LogOptions
from elastisim_py.formats.logs.sizes import measure_jobs
from elastisim_py.formats.text_tables import is_parquet

_LONGEST_TIME = 1e11  # three thousand years; Slurm writes "unlimited" as 2^32 - 1 minutes


def read(path: Path, options: LogOptions, text: str | None) -> Log:
    findings = Findings()
    if text is None and not is_parquet(path):
        files = InputFiles(findings)
        files.name_encoding(path, options.encoding)
        text = files.read_text(path)
        findings.raise_errors()
    if text is not None and re.match(r"\s*(\{|\[\s*[{\]])", text):
        log = json_logs.read(path, text, options)
    elif text is not None and not (options.names or options.mapping) and swf.is_swf(path, text):
        log = swf.read(path, text, options)
    else:
        log = tabular.read(path, text, options)
    log.notes += [note.removeprefix(f"{path}: ") for note in findings.notes]
    log.jobs = complete(log.jobs)
    _require_sound_times(log)
    log.tally.require_imports(log.source)
    measure_jobs(log, options)
    log.tally.require_imports(log.source)
    log.jobs = log.jobs.sort_values("submit", kind="stable")
    return log


def _require_sound_times(log: Log) -> None:
    tally, jobs = log.tally, log.jobs
    jobs = tally.skip(jobs, ~jobs["submit"].between(0, _LONGEST_TIME), "no submit time")
    jobs = tally.skip(jobs, jobs["run_time"] == -1, "run time -1")
    jobs = tally.skip(jobs, jobs["run_time"] < 0, "ends before it starts")
    jobs = tally.skip(jobs, ~(jobs["run_time"] < _LONGEST_TIME), "no run time")
    tally.repair(jobs["wait"] < 0, "starts before its submission: the wait is unknown")
    has_limit = jobs["limit"].between(0, _LONGEST_TIME, inclusive="neither")
    tally.repair(jobs["has_partition_limit"], "limit Partition_Limit")
    overruns = (jobs["run_time"] > 2 * jobs["limit"])[has_limit].mean()
    if overruns > 0.5 and log.format in ("table", "sacct"):
        remedy = "if it is in minutes, give --columns limit=NAME:minutes"
        log.notes.append(f"warning: most jobs ran for more than twice their limit; {remedy}")
    if (has_limit | jobs["has_partition_limit"]).any():
        is_unlimited = ~has_limit & ~jobs["has_partition_limit"]
        tally.repair(is_unlimited, "no time limit: the run time stands in")
    log.jobs = jobs.assign(
        wait=jobs["wait"].where(jobs["wait"] >= 0), limit=jobs["limit"].where(has_limit)
    )
