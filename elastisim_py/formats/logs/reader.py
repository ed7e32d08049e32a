"""Tells a log's format from its content, and applies the rules that hold for all formats."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

import numpy as np

from elastisim_py.formats.files import InputFiles, is_parquet
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.logs import grid_engine, lsf, pbs, swf
from elastisim_py.formats.logs.coverage import find_covered_period
from elastisim_py.formats.logs.log import UNIX_TIMES_FROM, Log
from elastisim_py.formats.logs.options import LogOptions
from elastisim_py.formats.logs.plausibility import require_sound_times
from elastisim_py.formats.logs.reading import Reading
from elastisim_py.formats.logs.records import numbered_records
from elastisim_py.formats.logs.sizes import measure_jobs
from elastisim_py.formats.logs.tally import Tally
from elastisim_py.formats.logs.unusable import refuse_unusable
from elastisim_py.model.errors import InputError, did_you_mean, listed
from elastisim_py.model.text import counted

_HEAD = 1 << 16
_RECORD_FORMATS = (pbs.FORMAT, lsf.FORMAT, grid_engine.FORMAT)


def read(path: Path, options: LogOptions, text: str | None) -> Log:
    """Raises `InputError`."""
    findings = Findings()
    if text is None and not is_parquet(path):
        files = InputFiles(findings)
        files.name_encoding(path, options.encoding)
        text = files.read_text(path)
        findings.raise_errors()
    reading = Reading(str(path), options, Tally())
    log = _read_format(text, reading)
    log.notes = reading.notes
    _choose_cluster(log, options.cluster)
    require_sound_times(log, reading)
    if len(log.rows):
        measure_jobs(log, options)
    if not len(log.rows):
        log.tally.refuse(log.source)
    if (np.diff(log.rows["submit"]) < 0).any():
        log.rows = log.rows.take(np.argsort(log.rows["submit"], kind="stable"))
    find_covered_period(log)
    if (options.names or options.mapping) and not reading.is_table:
        log.notes.append(f"--columns does nothing, since the fields of {log.format} are fixed")
    log.notes += [note.removeprefix(f"{path}: ") for note in findings.notes]
    return log


def _read_format(text: str | None, reading: Reading) -> Log:
    """The readers that need pandas are imported only here, since that takes long."""
    options = reading.options
    head = re.sub("\r\n?", "\n", (text or "")[:_HEAD])
    has_columns = options.names or options.mapping
    records = next((kind for kind in _RECORD_FORMATS if kind.mark.search(head)), None)
    if text and re.match(r"\s*(\{|\[\s*[{\]])", head):
        from elastisim_py.formats.logs import json_logs

        rows = json_logs.read(text, reading)
    elif text and records:
        from elastisim_py.formats.logs.cells import cells_of_records, read_cells

        reading.dialect = records.dialect
        cells = cells_of_records(numbered_records(text, records, reading), reading)
        rows = read_cells(cells, reading)
    elif text is not None and not has_columns and swf.is_swf(Path(reading.source), head):
        return swf.read(text, reading)
    else:
        from elastisim_py.formats.logs import tabular

        if not has_columns:
            refuse_unusable(reading.source, head)
        rows = tabular.read(text, reading)
    dialect = reading.dialect
    log = Log(reading.source, dialect.name, rows, reading.tally, is_shared=options.is_shared)
    log.unit, log.zone = dialect.unit, options.zone
    if (rows["submit"] > UNIX_TIMES_FROM).sum() >= max(1, len(rows) / 2):
        log.epoch = 0.0
    return log


def _choose_cluster(log: Log, chosen: str) -> None:
    clusters = log.rows["cluster"]
    counts = Counter(clusters.tolist() if clusters.any() else ())
    del counts[""]
    if chosen and not counts:
        raise InputError(f"{log.source}: --cluster: no column names the cluster of a job")
    if chosen and chosen not in counts:
        hint = did_you_mean(chosen, counts) or f"; it has {listed(counts)}"
        raise InputError(f"{log.source}: --cluster: no job ran on {chosen!r}{hint}")
    if chosen:
        log.rows = log.tally.skip(log.rows, clusters != chosen, "it ran on another cluster")
    elif len(counts) > 1:
        jobs = listed(f"{name} ({counted(count, 'job')})" for name, count in counts.most_common())
        log.notes.append(
            f"warning: it holds {len(counts)} clusters, which count as one machine: {jobs}. "
            "--cluster NAME picks one"
        )
