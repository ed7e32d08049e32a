"""When Slurm's passes run. One that could not start a job is left out."""

from __future__ import annotations

import math
from typing import Final, final

from elastisim_py.features.slurm.model import Configuration

# From a job's end until its nodes are free. In the recordings, without an epilog, it is 0 or 1 s.
COMPLETING: Final = 0.5
_CHECK_INTERVAL: Final = 30.0


@final
class Cycles:
    """The times at which the main pass, its full form and backfilling are due, or infinity."""

    def __init__(self, configuration: Configuration, controller_start: float) -> None:
        parameters = configuration.parameters
        self._start = controller_start
        self._delay = float(parameters.batch_sched_delay)
        self._defers: bool = parameters.defer
        self._has_main_pass: bool = parameters.sched_interval >= 0
        self._full_interval = float(max(1, parameters.sched_interval))
        self._backfill_interval = (
            float(parameters.bf_interval) if configuration.backfills else math.inf
        )
        self.main = self.full = self.backfill = math.inf
        self._last_requested = self._last_full = -math.inf
        self._all_wait_until = self._backfill_waits_until = -math.inf
        self._last_backfill = controller_start
        self._last_busy = controller_start  # until then, the queue had jobs or something happened

    def next(self) -> float:
        """The first of the three, or later if it waits for nodes that are completing."""
        backfill = max(self.backfill, self._backfill_waits_until)
        return max(self._all_wait_until, min(self.main, self.full, backfill))

    def next_check(self, time: float) -> float:
        """The first time from then on at which Slurm looks at the jobs that have nodes."""
        return _next_multiple(time, self._start, _CHECK_INTERVAL)

    def job_is_completing(self, now: float) -> None:
        """Backfilling plans with its nodes as free, so it is as good as run when they are."""
        if self._backfill_waits_until < now:
            self._backfill_waits_until = now + COMPLETING
        self.backfill_from(now)

    def request_main_pass(self, now: float) -> None:
        """As after a submission: `batch_sched_delay` after the last pass that was asked for."""
        if self._has_main_pass and self.main == math.inf:
            last = max(self._last_requested, now - (now - self._start) % self._full_interval)
            self.main = self._last_requested = max(now, last + self._delay)

    def nodes_were_freed(self, now: float, have_reported: bool) -> None:
        """A pass follows as soon as the nodes have reported the job's end."""
        if self._all_wait_until < now and not have_reported:
            self._all_wait_until = now + COMPLETING
        if self._defers:
            self.request_main_pass(now)
        elif self._has_main_pass:
            self.main = now

    def something_changed(self, now: float) -> None:
        """The periodic passes must look again."""
        self.look_again(now)
        self.backfill_from(now)

    def look_again(self, now: float) -> None:
        """Asks for the next full pass."""
        if self._has_main_pass:
            earliest = max(now, self._last_full + self._full_interval)
            self.full = min(self.full, _next_multiple(earliest, self._start, self._full_interval))

    def backfill_from(self, time: float) -> None:
        """Asks for the first cycle that Slurm runs at that time or later.

        Once a cycle has had nothing to do, Slurm's next begins as soon as something happens.
        """
        interval = self._backfill_interval
        if interval == math.inf or time == math.inf:
            return
        first = self._last_backfill + interval
        due = _next_multiple(max(time, first), self._last_backfill, interval)
        if time > first and due - interval > self._last_busy:
            due = time
        self.backfill = min(self.backfill, due)

    def was_busy(self, until: float) -> None:
        """Jobs have waited up to this time, or something has happened at it."""
        self._last_busy = until

    def pass_without_jobs(self, now: float) -> None:
        """The passes that were due before now had an empty queue, and needed no call."""
        if self.main < now:
            self.main = math.inf
        if self.full < now:
            self.full_pass_ran()
        if self.backfill < now:
            self.backfill_ran()

    def full_pass_ran(self) -> None:
        """The next is due only if it is asked for."""
        self.full, self._last_full = math.inf, self.full

    def backfill_ran(self) -> None:
        """The next is due only if it is asked for."""
        self.backfill, self._last_backfill = math.inf, self.backfill


def _next_multiple(time: float, start: float, interval: float) -> float:
    return max(time, start + math.ceil((time - start) / interval - 1e-9) * interval)
