"""Holds jobs back for reasons other than free nodes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from elastisim_py.model.text import as_flag
from elastisim_py.scheduling import Cluster
from elastisim_py.scheduling.policies.entry import Entry
from elastisim_py.scheduling.policies.site import slack


@dataclass
class Gate:
    """Open to all."""

    def look(self, system: dict[str, Any], cluster: Cluster) -> None:
        """Called at the start of each call."""

    def allows(self, entry: Entry) -> bool:
        return True

    def passed(self, entry: Entry) -> None:
        """The job has just been started or grown."""


@dataclass(kw_only=True)
class IoGate(Gate):
    """Lets I/O-heavy jobs start and grow one at a time, and only while the PFS has room.

    A start shows in the load only later, so the next heavy job waits `io_interval` in any case.
    """

    saturated: float = 0.9
    heavy_seconds: float = 10.0
    io_interval: float = 5.0
    max_hold: float = 3600.0

    def __post_init__(self) -> None:
        if self.io_interval <= 0:
            raise ValueError("io_interval must be above 0")
        self._settled_at = -math.inf
        self._holding_since = math.inf
        self._bandwidth: float | None = None

    def look(self, system: dict[str, Any], cluster: Cluster) -> None:
        self._now: float = system["time"]
        self._cluster = cluster
        cluster.watch_io()
        settings = cluster.site.get("settings", {})
        self._is_blind = not (settings.get("pfs_read_links") or settings.get("pfs_write_links"))
        if "pfs_read_bw" in system:
            self._bandwidth = max(system["pfs_read_bw"], system["pfs_write_bw"])
            self._is_blind = not self._bandwidth
        if self._is_blind:
            cluster.notice(
                "no pfs_read_links or pfs_write_links are set, so no job is held for I/O"
            )
        self._is_saturated = any(
            system.get(f"pfs_{way}_utilization", 0) >= self.saturated * system[f"pfs_{way}_bw"]
            for way in ("read", "write")
            if system.get(f"pfs_{way}_bw")
        )

    def _is_heavy(self, entry: Entry) -> bool:
        if (stated := as_flag(entry.job.attributes.get("io_heavy"))) is not None:
            return stated
        volume = entry.job.pfs_bytes
        return volume is None or volume > self.heavy_seconds * (self._bandwidth or 0.0)

    def allows(self, entry: Entry) -> bool:
        if self._is_blind or not self._is_heavy(entry):
            return True
        now = self._now + slack(self._now)
        is_settling = now < self._settled_at
        if not (self._is_saturated or is_settling):
            self._holding_since = math.inf
            return True
        self._holding_since = min(self._holding_since, self._now)
        if now >= self._holding_since + self.max_hold:
            return True
        self._cluster.wake_at(self._settled_at if is_settling else self._now + self.io_interval)
        return False

    def passed(self, entry: Entry) -> None:
        if self._is_heavy(entry):
            self._settled_at, self._holding_since = self._now + self.io_interval, math.inf
