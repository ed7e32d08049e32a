"""The order of the queue. A lower key goes first, and the job's id breaks ties."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar

from elastisim_py.model.policy_parts import AttainedService, Multifactor, SortKey
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.site import Site, slack


class Order:
    """Sorts the queue."""

    counts_usage: ClassVar[bool] = False
    counts_service: ClassVar[bool] = False
    uses_estimates: ClassVar[bool] = False
    changes_with_time = False  # so that all keys are taken anew at each call

    def open(self, site: Site) -> None:
        """Called once, before any job is seen."""

    def key(self, job: QueuedJob, now: float) -> Any:
        raise NotImplementedError

    def is_stale(self, now: float) -> bool:
        """Whether all keys must be taken anew."""
        return False

    def charge(self, job: QueuedJob, nodes: float, since: float, now: float) -> None:
        """The job has held `nodes` more (or fewer) since that time."""

    def next_change(self, running: list[QueuedJob], now: float) -> float:
        """When a running job next falls behind; infinity if none is known to."""
        return math.inf


class ArrivalOrder(Order):
    """The earliest submitted job first."""

    def key(self, job: QueuedJob, now: float) -> Any:
        return 0


class ShortestFirstOrder(Order):
    """The shortest estimate first."""

    uses_estimates: ClassVar[bool] = True

    def key(self, job: QueuedJob, now: float) -> Any:
        return job.estimate


class WidestFirstOrder(Order):
    """The job of the most nodes first."""

    def key(self, job: QueuedJob, now: float) -> Any:
        return -job.width


class SmallestAreaOrder(ShortestFirstOrder):
    """The least product of estimate and nodes first."""

    def key(self, job: QueuedJob, now: float) -> Any:
        return job.estimate * job.width


class Wfp3Order(ShortestFirstOrder):
    """Favours jobs that are wide, and that have waited long for their length."""

    def __init__(self) -> None:
        self.changes_with_time = True

    def key(self, job: QueuedJob, now: float) -> Any:
        ratio = max(0.0, now - job.eligible_time) / job.estimate
        return -ratio * ratio * ratio * job.width


class F1Order(ShortestFirstOrder):
    """A formula that was fitted to simulated schedules. Times below 1 s count as 1 s."""

    def key(self, job: QueuedJob, now: float) -> Any:
        length, submit = max(1.0, job.estimate), max(1.0, job.job.submit_time)
        return math.log10(length) * job.width + 870 * math.log10(submit)


class AttainedServiceOrder(Order):
    """Two queues in order of entry, as in Tiresias (Gu et al., NSDI 2019)."""

    counts_service: ClassVar[bool] = True

    def __init__(self, options: AttainedService) -> None:
        self._threshold = float(options.threshold)

    def key(self, job: QueuedJob, now: float) -> Any:
        if job.demoted_at == math.inf and self._due(job) <= now + slack(now):
            job.demoted_at = self._due(job)
        return (0, 0.0) if job.demoted_at == math.inf else (1, job.demoted_at)

    def next_change(self, running: list[QueuedJob], now: float) -> float:
        times = [self._due(job) for job in running]
        return min([time for time in times if time > now + slack(now)], default=math.inf)

    def _due(self, job: QueuedJob) -> float:
        left = self._threshold - job.service
        if left <= slack(self._threshold):
            return job.service_since
        return job.service_since + left / job.service_rate if job.service_rate else math.inf


class SortKeyOrder(Order):
    """Asks a function of the job's id for the key."""

    def __init__(self, options: SortKey) -> None:
        self._function: Callable[[int, float], Any] = options.function
        self.changes_with_time = options.changes_with_time

    def key(self, job: QueuedJob, now: float) -> Any:
        return self._function(job.id, now)


class _Usage:
    """A user's node-seconds, decayed, as of `time`; and the nodes that keep adding to them."""

    def __init__(self) -> None:
        self.value = 0.0
        self.nodes = 0.0
        self.time = 0.0


class MultifactorOrder(Order):
    """Slurm's priority/multifactor, with the classic fair share over a flat list of users."""

    counts_usage: ClassVar[bool] = True

    def __init__(self, options: Multifactor) -> None:
        self._options = options
        # Each refresh reads these for every waiting job.
        self._weight_age = float(options.weight_age)
        self._weight_fairshare = float(options.weight_fairshare)
        self._max_age = float(options.max_age)

    def open(self, site: Site) -> None:
        self._nodes = site.size
        self._top_partition = max(partition.priority for partition in site.partitions) or 1.0
        self._top_qos = max(self._options.qos.values(), default=0.0) or 1.0
        self._usage = {user: _Usage() for user in self._options.shares}
        self._fair_share: dict[str, float] = {}
        self._fixed: dict[int, float] = {}
        self._calculated = -math.inf

    def key(self, job: QueuedJob, now: float) -> Any:
        if job.id not in self._fixed:
            self._usage.setdefault(job.user, _Usage())
            self._fixed[job.id] = self._fixed_part(job)
        # All keys are as of one time, or a job that joins later would be compared unfairly.
        waited = max(0.0, self._calculated - job.eligible_time)
        age = min(1.0, waited / self._max_age) if self._max_age else 1.0
        fair_share = self._fair_share.get(job.user, 1.0)
        return -(self._fixed[job.id] + self._weight_age * age + self._weight_fairshare * fair_share)

    def _fixed_part(self, job: QueuedJob) -> float:
        size = self._size(job.least, job.attributes)
        qos = self._options.qos.get(job.attributes.get("qos", ""), 0.0)
        return (
            self._options.weight_size * size / self._nodes
            + self._options.weight_partition * job.partition.priority / self._top_partition
            + self._options.weight_qos * qos / self._top_qos
        )

    def _size(self, least: int, attributes: dict[str, str]) -> float:
        """The mean of the job's shares of the real nodes and cores, in simulated nodes."""
        size = float(least)
        total, key = self._options.site_nodes, "recorded_nodes"
        if not total:
            total, key = self._options.site_cores, "recorded_cores"
        recorded = attributes.get(key, "")
        if total and recorded.isdecimal():
            size = (size + min(1.0, float(recorded) / total) * self._nodes) / 2
        return self._nodes - size + 1 if self._options.favor_small else size

    def is_stale(self, now: float) -> bool:
        if now < self._calculated + self._options.calc_period:
            return False
        self._calculated = now
        used = {user: self._advance(usage, now) for user, usage in self._usage.items()}
        all_used = math.fsum(used.values()) or 1.0
        all_shares = math.fsum(self._options.shares.get(user, 1.0) for user in used)
        for user, value in used.items():
            share = self._options.shares.get(user, 1.0)
            self._fair_share[user] = 2 ** -(value / all_used * all_shares / share) if share else 0.0
        return True

    def charge(self, job: QueuedJob, nodes: float, since: float, now: float) -> None:
        self._fixed.pop(job.id, None)
        usage = self._usage.setdefault(job.user, _Usage())
        usage.value = max(0.0, self._advance(usage, now) + nodes * self._accrued(now - since))
        usage.nodes += nodes

    def _advance(self, usage: _Usage, now: float) -> float:
        elapsed = now - usage.time
        decay = 2 ** (-elapsed / self._options.half_life) if self._options.half_life else 1.0
        usage.value, usage.time = usage.value * decay + usage.nodes * self._accrued(elapsed), now
        return usage.value

    def _accrued(self, elapsed: float) -> float:
        """What is left of one node's use over the last `elapsed` seconds."""
        rate = math.log(2) / self._options.half_life if self._options.half_life else 0.0
        return -math.expm1(-rate * elapsed) / rate if rate else elapsed
