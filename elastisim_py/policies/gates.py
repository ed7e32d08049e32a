"""Holds jobs back for reasons other than free nodes."""

from __future__ import annotations

import math
from typing import ClassVar

from elastisim_py.core.events import DecisionPoint
from elastisim_py.model.policy_parts import IoGate, Rounds
from elastisim_py.model.text import as_flag
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.requests import Requests
from elastisim_py.policies.site import Site, slack


class Gate:
    """Can hold a job back, for some `reason`. This one is open to all."""

    reason: ClassVar[str] = ""

    def look(self, point: DecisionPoint, site: Site, requests: Requests) -> None:
        """Called at the start of each call."""

    def allows(self, job: QueuedJob) -> bool:
        return True

    def reason_for(self, job: QueuedJob) -> str:
        """Why it does not allow the job."""
        return self.reason

    def passed(self, job: QueuedJob) -> None:
        """The job has just been started or grown."""


class TwoGates(Gate):
    """Is open where both are."""

    def __init__(self, first: Gate, second: Gate) -> None:
        self._first = first
        self._second = second

    def look(self, point: DecisionPoint, site: Site, requests: Requests) -> None:
        self._first.look(point, site, requests)
        self._second.look(point, site, requests)

    def allows(self, job: QueuedJob) -> bool:
        return self._first.allows(job) and self._second.allows(job)

    def reason_for(self, job: QueuedJob) -> str:
        return (self._second if self._first.allows(job) else self._first).reason_for(job)

    def passed(self, job: QueuedJob) -> None:
        self._first.passed(job)
        self._second.passed(job)


class IoLoadGate(Gate):
    """Lets I/O-heavy jobs start and grow one at a time, and only while the PFS has room.

    A start shows in the load only later, so the next heavy job waits `io_interval` in any case.
    """

    reason: ClassVar[str] = "FileSystem"

    def __init__(self, options: IoGate) -> None:
        self._options = options
        self._settled_at = -math.inf
        self._holding_since = math.inf
        self._bandwidth = 0.0

    def look(self, point: DecisionPoint, site: Site, requests: Requests) -> None:
        self._now = point.time
        self._requests = requests
        requests.watches_io = True
        settings, pfs = site.settings, point.pfs
        self._is_blind = not (settings.get("pfs_read_links") or settings.get("pfs_write_links"))
        self._is_saturated = False
        if pfs is not None:
            self._bandwidth = max(pfs.read_bandwidth, pfs.write_bandwidth)
            self._is_blind = not self._bandwidth
            for load, bandwidth in (pfs.read, pfs.read_bandwidth), (pfs.write, pfs.write_bandwidth):
                if bandwidth and load >= self._options.saturated * bandwidth:
                    self._is_saturated = True
        if self._is_blind:
            requests.notice(
                "no pfs_read_links or pfs_write_links are set, so no job is held for I/O"
            )

    def _is_heavy(self, job: QueuedJob) -> bool:
        stated = as_flag(job.attributes.get("io_heavy"))
        if stated is not None:
            return stated
        volume = job.job.pfs_bytes
        return volume is None or volume > self._options.heavy_seconds * self._bandwidth

    def allows(self, job: QueuedJob) -> bool:
        if self._is_blind or not self._is_heavy(job):
            return True
        now = self._now + slack(self._now)
        is_settling = now < self._settled_at
        if not (self._is_saturated or is_settling):
            self._holding_since = math.inf
            return True
        self._holding_since = min(self._holding_since, self._now)
        if now >= self._holding_since + self._options.max_hold:
            return True
        self._requests.wake_at(
            self._settled_at if is_settling else self._now + self._options.io_interval
        )
        return False

    def passed(self, job: QueuedJob) -> None:
        if self._is_heavy(job):
            self._settled_at, self._holding_since = self._now + self._options.io_interval, math.inf


class RoundsGate(Gate):
    """Is open only at the multiples of a period, or at the first call after one that it awaited."""

    reason: ClassVar[str] = "NextRound"

    def __init__(self, options: Rounds) -> None:
        self._period = float(options.round)
        self._opened = -math.inf
        self._awaited = math.inf

    def look(self, point: DecisionPoint, site: Site, requests: Requests) -> None:
        self._now = now = point.time
        self._requests = requests
        latest = math.floor((now + slack(now)) / self._period)
        self._next = (latest + 1) * self._period
        if now - latest * self._period <= slack(now) or now >= self._awaited:
            self._opened = now
        self._awaited = math.inf  # a wake-up lapses unless this call asks for it again

    def allows(self, job: QueuedJob) -> bool:
        self._awaited = self._next
        self._requests.wake_at(self._next)
        return self._now <= self._opened + slack(self._now)
