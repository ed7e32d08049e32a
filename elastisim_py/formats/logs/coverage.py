"""What a log shows only by what it lacks: the edges of an extract, and outages."""

from __future__ import annotations

import math

import numpy as np

from elastisim_py.formats.logs.log import Log
from elastisim_py.formats.logs.rows import Array, filled, is_known

SHORTEST_OUTAGE = 900.0  # shorter gaps are mostly the time that a batch system takes to start a job

# Edges count if a whole log would look so by this chance at most, and if they take this share of
# the submissions' span. SWF and logs without dates are mostly whole, so these need more of both.
_WITH_DATES, _WITHOUT_DATES = (1e-3, 0.01), (1e-9, 0.1)
_WORK_SEEN = 0.9
_AS_OFTEN = 0.9


def find_covered_period(log: Log) -> None:
    """Sets `covered` if the log is an extract, by docs/logs.md, "The edges of an extract"."""
    jobs = log.rows
    if not is_known(jobs["wait"]).any():
        return
    submits = jobs["submit"]
    stays = filled(jobs["wait"], 0) + jobs["run_time"] + jobs["suspended"]
    chance, share = _WITH_DATES if log.epoch == 0 and log.format != "SWF" else _WITHOUT_DATES
    first, last = float(submits[0]), float(submits[-1])
    start, end = _start(submits, stays, chance), last
    if not np.isin(jobs["status"], ["running", "suspended"]).any():
        inside = slice(int(np.searchsorted(submits, start)), None)
        work = jobs["size"][inside] * jobs["run_time"][inside]
        end = _end(submits[inside], stays[inside], work, chance) if len(work) else last
    if start - first + last - end <= share * (last - first):
        return
    if end <= start:  # all were submitted at once, and no more are known until the first has left
        ends = submits + stays
        end = float(ends[ends > start].min(initial=math.inf))
    if end < math.inf:
        log.covered = start, end


def _start(submits: Array, stays: Array, chance: float) -> float:
    """An extract has older jobs only if they were still there, so none of them ends before it."""
    first_end = float((submits + stays).min())
    early = submits[: np.searchsorted(submits, first_end, "right")]
    later = np.sort(stays[np.searchsorted(submits, early[-1]) :])
    span = max(float(submits[-1]), first_end) - early[-1]
    # For each early job: for how long since then a job like the later ones could have been
    # submitted, and have ended before the first end.
    leads = first_end - early
    shorter = np.searchsorted(later, leads)
    exposures = (leads * shorter - np.append(0, np.cumsum(later))[shorter]) / len(later)
    if _chance_of_none(float(exposures[0]), len(later), span) > chance:
        return float(submits[0])
    is_whole = exposures * len(later) < span  # less than one job is missing from then on
    start = float(early[is_whole][0]) if is_whole.any() else first_end
    return start if _is_thinned_before(start, submits) else float(submits[0])


def _is_thinned_before(start: float, submits: Array) -> bool:
    """Where jobs came as often as later, none are missing. An array counts as one submission."""
    times = np.unique(submits)
    if start >= times[-1]:
        return True
    before = int(np.searchsorted(times, start))
    later_rate = (len(times) - before) / (times[-1] - start)
    return bool(before < _AS_OFTEN * later_rate * (start - times[0]))


def _end(submits: Array, stays: Array, work: Array, chance: float) -> float:
    """A log of ended jobs lacks those that still ran when it was taken, so none outlasts it."""
    first, last = float(submits[0]), float(submits[-1])
    last_end = float((submits + stays).max())
    # Only the last quarter is evidence, since the waits may have become shorter with time.
    span = (last - first) / 4
    recent = stays[submits >= last - span]
    exposure = float(np.fmax(recent - (last_end - last), 0).mean())
    if _chance_of_none(exposure, len(recent), span) > chance:
        return last
    order = np.argsort(stays)
    long_stay = stays[order][np.searchsorted(np.cumsum(work[order]), _WORK_SEEN * work.sum())]
    return min(last, max(last_end - float(long_stay), (first + last) / 2))


def _chance_of_none(exposure: float, count: int, span: float) -> float:
    """That no job arrives in `exposure` seconds, if `count` arrived at random in `span`."""
    return (span / (span + exposure)) ** count if span > 0 else 1.0


def recorded_outages(log: Log) -> list[tuple[float, float]]:
    """The stretches of the covered period in which no job ran, although one was ready to."""
    jobs = log.rows
    starts = jobs["submit"] + filled(jobs["wait"], 0)
    order = np.argsort(starts, kind="stable")
    ends = (starts + jobs["run_time"] + jobs["suspended"])[order]
    ready = np.fmax(jobs["submit"], jobs["eligible"])[order]
    # Before each start: since when the machine is empty, and since when a later job is ready.
    empty_since = np.append(-np.inf, np.maximum.accumulate(ends)[:-1])
    ready_since = np.minimum.accumulate(ready[::-1])[::-1]
    first, last = log.covered or (-np.inf, np.inf)
    since, until = np.maximum(np.maximum(empty_since, ready_since), first), starts[order]
    is_outage = (until - since >= SHORTEST_OUTAGE) & (since < last)
    # Well after a long log's last submission, the machine only seems empty: later jobs are missing.
    span = float(np.ptp(jobs["submit"]))
    for at in np.flatnonzero(is_outage & (since > jobs["submit"][-1])):
        lull = min(since[at] - jobs["submit"][-1], span)
        is_outage[at] = _chance_of_none(lull, len(jobs), span) > _WITHOUT_DATES[0]
    return list(zip(since[is_outage].tolist(), until[is_outage].tolist(), strict=True))
