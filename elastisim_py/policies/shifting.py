"""Moves work to the hours in which electricity is clean or cheap, within a bound on the delay."""

from __future__ import annotations

import math
from itertools import accumulate, pairwise
from typing import ClassVar, final

from elastisim_py.core.events import DecisionPoint
from elastisim_py.model.policy_parts import Shifting
from elastisim_py.model.power import Series
from elastisim_py.model.text import finite_number
from elastisim_py.policies.gates import Gate
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.requests import Requests
from elastisim_py.policies.scheduling_pass import SchedulingPass
from elastisim_py.policies.site import Site, slack


@final
class ShiftGate(Gate):
    """Holds a job until its best start, and keeps a malleable one small in the worse hours.

    A job that runs on a quarter of its preferred nodes is delayed by 3 s in every 4 s, at most.
    """

    reason: ClassVar[str] = "Shifted"

    def __init__(self, options: Shifting, series: Series) -> None:
        self._max_delay = float(options.max_delay)
        self._min_saving = float(options.min_saving)
        self._series = series
        self._end: float = math.inf if series.end is None else series.end
        steps = zip(pairwise(series.times), series.values, strict=False)
        areas = [(end - start) * value for (start, end), value in steps]
        self._area_before: list[float] = list(accumulate(areas, initial=0.0))
        self._slowed: dict[QueuedJob, float] = {}  # and the delay of each, per second
        self._now = 0.0

    def look(self, point: DecisionPoint, site: Site, requests: Requests) -> None:
        for job, rate in self._slowed.items():
            job.delay += rate * (point.time - self._now)
        self._now, self._requests, self._slowed = point.time, requests, {}

    def allows(self, job: QueuedJob) -> bool:
        if job.is_running:
            return job not in self._slowed
        if job.not_before < 0:
            is_under_way = job.job.runs or job.attributes.get("carried_over") == "running"
            job.not_before = self._now if is_under_way else self._best_start(job)
            if job.not_before > self._now:
                job.delay = job.not_before - job.eligible_time
        if job.not_before <= self._now + slack(self._now):
            return True
        self._requests.wake_at(job.not_before)
        return False

    def passed(self, job: QueuedJob) -> None:
        if job.is_malleable:
            self._requests.wake_at(self._series.next_change(self._now + slack(self._now)))

    def shrink_jobs(self, this_pass: SchedulingPass) -> None:
        now = self._now + slack(self._now)
        for job in this_pass.resizable():
            left = self._bound_of(job) - job.delay
            if not job.is_running or left <= 4 * slack(now) or now >= self._end:
                continue
            self._requests.wake_at(self._series.next_change(now))
            ahead = self._mean(now, max(now, min(job.planned_end + left, self._end)))
            if not (self._saves(self._series.at(now), ahead) and this_pass.will_stop_again(job)):
                continue
            if job.size > job.least:
                this_pass.shrink(job, job.size - job.least, job.nodes)
            rate = self._slowed[job] = 1 - job.least / job.preferred
            if rate:
                self._requests.wake_at(self._now + left / rate)

    def _bound_of(self, job: QueuedJob) -> float:
        own = finite_number(job.attributes.get("max_delay"))
        return self._max_delay if own is None else own

    def _best_start(self, job: QueuedJob) -> float:
        """The mean over a run is least where its start or its end is at a change of the series."""
        now, length, series = self._now, job.estimate, self._series
        latest = min(job.eligible_time + self._bound_of(job), self._end - length)
        if latest <= now:
            return now
        starts = {now, latest}
        for offset in 0.0, length:
            first, last = series.step_at(now + offset), series.step_at(latest + offset)
            starts.update([time - offset for time in series.times[first + 1 : last + 1]])
        at_once = least = self._mean(now, now + length)
        best = now
        for start in sorted(starts):
            mean = self._mean(start, start + length)
            if start > now and mean < least - 1e-9 * abs(least):
                best, least = start, mean
        return best if self._saves(at_once, least) else now

    def _saves(self, value: float, other: float) -> bool:
        return value - other > max(self._min_saving, 1e-9) * abs(value)

    def _mean(self, start: float, end: float) -> float:
        if self._series.step_at(start) == self._series.step_at(end):
            return float(self._series.at(start))
        return (self._area_until(end) - self._area_until(start)) / (end - start)

    def _area_until(self, time: float) -> float:
        step, series = self._series.step_at(time), self._series
        return float(self._area_before[step] + (time - series.times[step]) * series.values[step])
