"""The order of the queue. A lower key goes first, and the job's id breaks ties."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from mypy_extensions import mypyc_attr

from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.site import Site

_DAY = 86400.0


@mypyc_attr(native_class=False)
class Order:
    """The part of a policy that sorts the queue. With `counts_usage`, `charge` is called."""

    counts_usage: ClassVar[bool] = False

    def open(self, site: Site) -> None:
        """Called once, before any job is seen."""

    def key(self, job: QueuedJob, now: float) -> Any:
        raise NotImplementedError

    def is_stale(self, now: float) -> bool:
        """Whether all keys must be taken anew."""
        return False

    def charge(self, job: QueuedJob, nodes: float, since: float, now: float) -> None:
        """The job has held `nodes` more (or fewer) since that time."""


@mypyc_attr(native_class=False)
@dataclass
class Arrival(Order):
    """The earliest submitted job first."""

    def key(self, job: QueuedJob, now: float) -> Any:
        return 0


@mypyc_attr(native_class=False)
@dataclass
class ShortestFirst(Order):
    """The shortest estimate first."""

    def key(self, job: QueuedJob, now: float) -> Any:
        return job.estimate


@mypyc_attr(native_class=False)
@dataclass
class OrderByFunction(Order):
    """Asks a function of the job's id for the key."""

    function: Callable[[int], Any]

    def key(self, job: QueuedJob, now: float) -> Any:
        return self.function(job.id)


class _Usage:
    """A user's node-seconds, decayed, as of `time`; and the nodes that keep adding to them."""

    def __init__(self) -> None:
        self.value = 0.0
        self.nodes = 0.0
        self.time = 0.0


@mypyc_attr(native_class=False)
@dataclass(kw_only=True)
class Multifactor(Order):
    """Slurm's priority/multifactor, with the classic fair share over a flat list of users."""

    weight_age: float = 1000.0
    weight_size: float = 1000.0
    weight_fairshare: float = 1000.0
    weight_partition: float = 1000.0
    weight_qos: float = 1000.0
    favor_small: bool = False
    max_age: float = 7 * _DAY
    half_life: float = 7 * _DAY
    calc_period: float = 300.0
    qos: dict[str, float] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=dict)
    site_nodes: float = 0.0
    site_cores: float = 0.0
    counts_usage: ClassVar[bool] = True

    def open(self, site: Site) -> None:
        self._nodes = len(site.gpus)
        self._top_partition = max(partition.priority for partition in site.partitions) or 1.0
        self._top_qos = max(self.qos.values(), default=0.0) or 1.0
        self._usage = {user: _Usage() for user in self.shares}
        self._fair_share: dict[str, float] = {}
        self._fixed: dict[int, float] = {}
        self._calculated = -math.inf

    def key(self, job: QueuedJob, now: float) -> Any:
        if job.id not in self._fixed:
            self._usage.setdefault(job.user, _Usage())
            self._fixed[job.id] = self._fixed_part(job)
        # All keys are as of one time, or a job that joins later would be compared unfairly.
        waited = max(0.0, self._calculated - job.eligible_time)
        age = min(1.0, waited / self.max_age) if self.max_age else 1.0
        fair_share = self._fair_share.get(job.user, 1.0)
        return -(self._fixed[job.id] + self.weight_age * age + self.weight_fairshare * fair_share)

    def _fixed_part(self, job: QueuedJob) -> float:
        size = self._size(job.least, job.attributes)
        qos = self.qos.get(job.attributes.get("qos", ""), 0.0)
        return (
            self.weight_size * size / self._nodes
            + self.weight_partition * job.partition.priority / self._top_partition
            + self.weight_qos * qos / self._top_qos
        )

    def _size(self, least: int, attributes: dict[str, str]) -> float:
        """The mean of the job's shares of the real nodes and cores, in simulated nodes."""
        size = float(least)
        total, key = self.site_nodes, "recorded_nodes"
        if not total:
            total, key = self.site_cores, "recorded_cores"
        recorded = attributes.get(key, "")
        if total and recorded.isdecimal():
            size = (size + min(1.0, float(recorded) / total) * self._nodes) / 2
        return self._nodes - size + 1 if self.favor_small else size

    def is_stale(self, now: float) -> bool:
        if now < self._calculated + self.calc_period:
            return False
        self._calculated = now
        used = {user: self._advance(usage, now) for user, usage in self._usage.items()}
        all_used = math.fsum(used.values()) or 1.0
        all_shares = math.fsum(self.shares.get(user, 1.0) for user in used)
        for user, value in used.items():
            share = self.shares.get(user, 1.0)
            self._fair_share[user] = 2 ** -(value / all_used * all_shares / share) if share else 0.0
        return True

    def charge(self, job: QueuedJob, nodes: float, since: float, now: float) -> None:
        self._fixed.pop(job.id, None)
        usage = self._usage.setdefault(job.user, _Usage())
        usage.value = max(0.0, self._advance(usage, now) + nodes * self._accrued(now - since))
        usage.nodes += nodes

    def _advance(self, usage: _Usage, now: float) -> float:
        elapsed = now - usage.time
        decay = 2 ** (-elapsed / self.half_life) if self.half_life else 1.0
        usage.value, usage.time = usage.value * decay + usage.nodes * self._accrued(elapsed), now
        return usage.value

    def _accrued(self, elapsed: float) -> float:
        """What is left of one node's use over the last `elapsed` seconds."""
        rate = math.log(2) / self.half_life if self.half_life else 0.0
        return -math.expm1(-rate * elapsed) / rate if rate else elapsed
