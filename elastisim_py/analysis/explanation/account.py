"""The parts of one job's time, or their means over many, as `elastisim explain` gives them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from elastisim_py.analysis.explanation.run_times import PARTS, notes_on_run_parts, run_parts
from elastisim_py.analysis.explanation.waits import note_on_reasons, wait_parts, wait_periods
from elastisim_py.analysis.job_table import JobTable, read_job_table
from elastisim_py.analysis.result_folder import find_results
from elastisim_py.formats.sweeps.folder import INDEX_NAME
from elastisim_py.model.errors import InputError, listed

Account = dict[str, Any]  # docs/explaining.md has its keys

_MOST_DETAILS = 10  # of one reason, in the means over many jobs
_ON_JOB = ("id", "original_id", "name", "user", "status", "submit", "start", "end")


def read_run(path: Path) -> JobTable:
    """Raises `InputError` for anything but the results of one run."""
    if (path / INDEX_NAME).is_file():
        raise InputError(f"{path}: this is a sweep; name a run's folder from its runs.csv")
    if find_results(path) is None:
        raise InputError(f"{path}: these are no results of a run; a log must be replayed first")
    return read_job_table(path)


def id_in_run(table: JobTable, original_id: str) -> int:
    """Of the job that has this id in its log. Raises `InputError`."""
    ids = table.jobs["id"][table.jobs["original_id"] == original_id].tolist()
    if not ids or not original_id:
        raise InputError(f"{table.label}: no finished job has the original id {original_id!r}")
    if len(ids) > 1:
        raise InputError(
            f"{table.label}: the jobs {listed(ids)} have the original id {original_id!r}; "
            "choose one with --job"
        )
    return int(ids[0])


def account_of_job(table: JobTable, identifier: int) -> Account:
    """Raises `InputError` if the run tells nothing of the job."""
    jobs = table.jobs[table.jobs["id"] == identifier]
    if jobs.empty:
        jobs = _unfinished(table, identifier)
    job = jobs.iloc[0]
    account = {key: _plain(job[key]) for key in _ON_JOB} | _account(table, jobs, None)
    periods = wait_periods(table, jobs).drop(columns="id")
    has_made_room = (table.jobs["end"] == job["start"]) & (table.jobs["start"] < job["start"])
    ended_then = table.jobs["id"][has_made_room & (job["wait"] > 0)]
    return account | {
        "wait_periods": periods.to_dict("records"),
        "ended_at_its_start": ended_then.tolist(),
    }


def account_of_jobs(table: JobTable, jobs: pd.DataFrame) -> Account:
    """Means over those that started, so that the parts add up to the run's metrics."""
    started = jobs.dropna(subset="start")
    return {"jobs": len(started)} | _account(table, started, _MOST_DETAILS)


def _account(table: JobTable, jobs: pd.DataFrame, most_details: int | None) -> Account:
    waits, times = wait_parts(table, jobs), run_parts(table, jobs)
    notes = [note_on_reasons(table, waits), *notes_on_run_parts(table, times)]
    reasons = []
    for reason, rows in waits.groupby("reason"):
        details = rows[rows["detail"] != ""].groupby("detail")["seconds"].sum() / len(jobs)
        longest = details.sort_values(ascending=False, kind="stable")[:most_details]
        seconds = float(rows["seconds"].sum()) / len(jobs)
        counts = {"jobs": rows["id"].nunique(), "details": longest.to_dict()}
        reasons.append({"reason": reason, "seconds": seconds, **counts})
    means = times[list(PARTS)].mean()
    return {
        "wait": float(waits["seconds"].sum()) / len(jobs) if len(jobs) else None,
        "wait_parts": sorted(reasons, key=lambda part: -part["seconds"]),
        "start_to_end": _plain((jobs["end"] - jobs["start"]).mean()),
        "run_parts": {name: _plain(means[name]) for name in PARTS},
        "notes": list(filter(None, notes)),
    }


def _unfinished(table: JobTable, identifier: int) -> pd.DataFrame:
    """A job that a run has not finished has no row, but may have reasons."""
    jobs = table.jobs.head(0).reindex([0]).assign(id=identifier, status="unfinished")
    periods = wait_periods(table, jobs)
    if len(periods):
        return jobs.assign(submit=periods["start"].min())
    summary = table.results.summary if table.results else {}
    count = summary.get("metrics", {}).get("jobs", len(table.jobs))
    if 0 <= identifier < count:
        raise InputError(f"{table.label}: job {identifier} had not ended when the run stopped")
    hint = "; for its id in the log, give --original-id" if any(table.jobs["original_id"]) else ""
    raise InputError(
        f"{table.label}: there is no job {identifier}; the ids run from 0 to {count - 1}{hint}"
    )


def _plain(value: Any) -> Any:
    """For JSON, where what is unknown is null."""
    if pd.isna(value):
        return None
    return value.item() if isinstance(value, np.generic) else value
