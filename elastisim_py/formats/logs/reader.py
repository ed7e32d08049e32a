"""Tells a log's format from its content, and applies the rules that hold for all formats."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from elastisim_py.formats.files import InputFiles, is_parquet
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.logs import swf
from elastisim_py.formats.logs.log import Log
from elastisim_py.formats.logs.options import LogOptions
from elastisim_py.formats.logs.rows import only_where
from elastisim_py.formats.logs.sizes import measure_jobs

_LONGEST_TIME = 1e11  # three thousand years; Slurm writes "unlimited" as 2^32 - 1 minutes


def read(path: Path, options: LogOptions, text: str | None) -> Log:
    findings = Findings()
    if text is None and not is_parquet(path):
        files = InputFiles(findings)
        files.name_encoding(path, options.encoding)
        text = files.read_text(path)
        findings.raise_errors()
    log = _read_format(path, text, options)
    log.notes += [note.removeprefix(f"{path}: ") for note in findings.notes]
    _require_sound_times(log)
    log.tally.require_imports(log.source)
    measure_jobs(log, options)
    log.tally.require_imports(log.source)
    if (np.diff(log.rows["submit"]) < 0).any():
        log.rows = log.rows.take(np.argsort(log.rows["submit"], kind="stable"))
    return log


def _read_format(path: Path, text: str | None, options: LogOptions) -> Log:
    if text is not None and re.match(r"\s*(\{|\[\s*[{\]])", text):
        from elastisim_py.formats.logs import json_logs

        return json_logs.read(path, text, options)
    if text is not None and not (options.names or options.mapping) and swf.is_swf(path, text):
        return swf.read(path, text, options)
    from elastisim_py.formats.logs import tabular  # it imports pandas

    return tabular.read(path, text, options)


def _require_sound_times(log: Log) -> None:
    tally, jobs = log.tally, log.rows
    has_submit = (jobs["submit"] >= 0) & (jobs["submit"] <= _LONGEST_TIME)
    jobs = tally.skip(jobs, ~has_submit, "no submit time")
    jobs = tally.skip(jobs, jobs["run_time"] == -1, "run time -1")
    jobs = tally.skip(jobs, jobs["run_time"] < 0, "ends before it starts")
    jobs = tally.skip(jobs, ~(jobs["run_time"] < _LONGEST_TIME), "no run time")
    tally.repair(jobs, jobs["wait"] < 0, "starts before its submission: the wait is unknown")
    has_limit = (jobs["limit"] > 0) & (jobs["limit"] < _LONGEST_TIME)
    tally.repair(jobs, jobs["has_partition_limit"], "limit Partition_Limit")
    overruns = (jobs["run_time"] > 2 * jobs["limit"])[has_limit].sum()
    if overruns > has_limit.sum() / 2 and log.format in ("table", "sacct"):
        remedy = "if it is in minutes, give --columns limit=NAME:minutes"
        log.notes.append(f"warning: most jobs ran for more than twice their limit; {remedy}")
    if (has_limit | jobs["has_partition_limit"]).any():
        is_unlimited = ~has_limit & ~jobs["has_partition_limit"]
        tally.repair(jobs, is_unlimited, "no time limit: the run time stands in")
    jobs["wait"] = only_where(jobs["wait"] >= 0, jobs["wait"])
    jobs["limit"] = only_where(has_limit, jobs["limit"])
    log.rows = jobs
