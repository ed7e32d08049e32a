"""Rows that share a job's id: repeats from overlapping dumps, and attempts after a requeue."""

from __future__ import annotations

import numpy as np

from elastisim_py.formats.logs.rows import Rows, filled, groups_of
from elastisim_py.formats.logs.tally import Tally

_REQUEUED = ("requeued", "node_fail", "preempted", "resizing", "boot_fail")


def sort_out_attempts(jobs: Rows, tally: Tally) -> Rows:
    """Overlapping dumps repeat a row. Each attempt of a requeued job held nodes, and so is kept."""
    groups = groups_of(jobs["id"])
    shared = np.flatnonzero(np.bincount(groups)[groups] > 1)
    shared = shared[[own != "" and not own.endswith("+") for own in jobs["id"][shared]]]
    if not len(shared):
        return jobs
    keys = np.array([groups, jobs["submit"], filled(jobs["wait"], -1)])[:, shared]
    order = np.lexsort([jobs["run_time"][shared], *keys[::-1]])
    # The row with the longest run time is from the latest dump.
    is_repeat = np.append((np.diff(keys[:, order]) == 0).all(axis=0), False)
    repeats, attempts = shared[order[is_repeat]], shared[order[~is_repeat]]
    before, after = attempts[:-1], attempts[1:]
    after = after[(groups[before] == groups[after]) & np.isin(jobs["status"][before], _REQUEUED)]
    tally.repair(jobs, after, "requeued: this attempt is a job that follows the one before")
    depends_on = jobs["depends_on"].copy()
    depends_on[after] += " " + jobs["id"][after]
    jobs["depends_on"] = depends_on
    return tally.skip(jobs, np.isin(np.arange(len(jobs)), repeats), "another row repeats it")
