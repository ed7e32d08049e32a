"""Two runs of one workload, compared job by job."""

from __future__ import annotations

from typing import NamedTuple

import pandas as pd
from msgspec import Struct

from elastisim_py.analysis.job_table import JobTable
from elastisim_py.analysis.policy_change.gap import PAIRED_STRETCHES
from elastisim_py.analysis.policy_change.periods import DECIMALS, ROUNDING, clock_offset
from elastisim_py.analysis.policy_change.statistics import Quartiles, finite, quartiles
from elastisim_py.analysis.size_classes import nominal_size

_COLUMNS = ("status", "size", "limit", "wait", "run_time")


class Match(NamedTuple):
    """`pairs` has a row for each job. `offset` turns the second's clock into the first's."""

    pairs: pd.DataFrame
    offset: float


class JobByJob(Struct, frozen=True):
    """A change is the second run's value less the first's, over the jobs that started in both.

    `jobs` are in both runs. Those `only_in_first` or `only_in_second` have no counterpart, and
    count only in each run's own mean wait.
    """

    jobs: int
    only_in_first: int
    only_in_second: int
    mean_wait_first: float | None
    mean_wait_second: float | None
    longer: int
    shorter: int
    same: int
    started_only_in_first: int
    started_only_in_second: int
    other_size: int | None
    wait_change: Quartiles
    turnaround_change: Quartiles


def match_jobs(first: JobTable, second: JobTable) -> Match | None:
    """None unless most jobs of the smaller table have the same id and submission in the other."""
    before, after = _keyed(first), _keyed(second)
    compared = ["submit", *_COLUMNS, "interrupted_time"]
    pairs = before[compared].add_suffix("_first")
    pairs = pairs.join(after[compared].add_suffix("_second"), how="inner")
    offsets = pairs["submit_first"] - pairs["submit_second"]
    offset = clock_offset(first, second)
    if offset is None:
        offset = float(offsets.median())
    pairs = pairs[(offsets - offset).abs() <= ROUNDING]
    if len(pairs) <= max(min(len(first.jobs), len(second.jobs)) / 2, 1):
        return None
    wait, run_time = (pairs[f"{c}_second"] - pairs[f"{c}_first"] for c in ("wait", "run_time"))
    interrupted = pairs.pop("interrupted_time_second") - pairs.pop("interrupted_time_first")
    turnaround = wait + run_time + interrupted.fillna(0)
    pairs = pairs.assign(
        wait_change=wait.round(DECIMALS), turnaround_change=turnaround.round(DECIMALS)
    )
    pairs = pairs.drop(columns="submit_second").rename(columns={"submit_first": "submit"})
    pairs = pairs.assign(
        user=before["user"].reindex(pairs.index),
        requested_size=nominal_size(before).reindex(pairs.index),
    )
    return Match(pairs.droplevel(1).reset_index(names="job"), offset)


def job_by_job(
    pairs: pd.DataFrame, first: pd.Series[float], second: pd.Series[float], *, has_one_unit: bool
) -> JobByJob:
    """`first` and `second` are the waits of all jobs of the two runs, paired or not."""
    in_first, in_second = pairs["wait_first"].notna(), pairs["wait_second"].notna()
    both = pairs[in_first & in_second]
    changes, sizes = both["wait_change"], (both["size_second"] - both["size_first"]).dropna()
    return JobByJob(
        jobs=len(pairs),
        only_in_first=len(first) - len(pairs),
        only_in_second=max(len(second) - len(pairs), 0),
        mean_wait_first=finite(first.mean()),
        mean_wait_second=finite(second.mean()),
        longer=int((changes > 0).sum()),
        shorter=int((changes < 0).sum()),
        same=int((changes == 0).sum()),
        started_only_in_first=int((in_first & ~in_second).sum()),
        started_only_in_second=int((in_second & ~in_first).sum()),
        other_size=int(sizes.ne(0).sum()) if has_one_unit and len(sizes) else None,
        wait_change=quartiles(changes.to_numpy(float)),
        turnaround_change=quartiles(both["turnaround_change"].dropna().to_numpy(float)),
    )


def changes_over_time(pairs: pd.DataFrame) -> pd.Series[float]:
    """The mean change of the wait in each equal stretch of time in which jobs were submitted."""
    both = pairs.dropna(subset="wait_change")
    since = both["submit"] - both["submit"].min()
    stretch = (PAIRED_STRETCHES * since // (since.max() or 1)).clip(upper=PAIRED_STRETCHES - 1)
    return both["wait_change"].groupby(stretch).mean()


def _keyed(table: JobTable) -> pd.DataFrame:
    """By the log's id if there is one. A log may use an id again, so the uses are numbered."""
    jobs = table.jobs
    ids = jobs["original_id"].where(jobs["original_id"] != "", jobs["id"].astype(str))
    key = pd.MultiIndex.from_arrays([ids, ids.groupby(ids).cumcount()], names=["job", "use"])
    return jobs.set_axis(key)
