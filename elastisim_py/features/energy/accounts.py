"""What each job is charged for the nodes that it holds, and how jobs divide a node's watts."""

from __future__ import annotations

import math
from typing import Final, final

from elastisim_py.features.energy.course import Course
from elastisim_py.features.energy.timeline import NANO, Timeline, Varying, just_after, nanowatts
from elastisim_py.model.power import Power

_NO_FEEDS: Final[list[Feed]] = []


@final
class Watts:
    """Those of a kind of node at one frequency. Any load adds `step`; a full one also `slope`."""

    def __init__(self, power: Power, frequency: float, cores: int, gpus: int) -> None:
        pstate = power.pstate(frequency)
        self.power = power
        self.cores = float(cores)
        self.gpus = float(gpus)
        self.idle: float = pstate.idle
        self.step: float = pstate.epsilon - pstate.idle
        self.slope: float = pstate.busy - pstate.epsilon
        self.usual_idle: float = power.pstate().idle
        self.gpu_idle: float = power.gpu_idle
        self.gpu_rise: float = power.gpu_busy - power.gpu_idle

    def rise(self, cores: float) -> float:
        """Above idle, with so many busy cores."""
        if cores <= 0:
            return 0.0
        return self.step + self.slope * min(1.0, cores / self.cores)


@final
class Kind:
    """Nodes that draw alike."""

    def __init__(self, power: Power, cores: int, gpus: int) -> None:
        self.usual = Watts(power, 1.0, cores, gpus)
        self._others: dict[float, Watts] = {}

    def at(self, frequency: float) -> Watts:
        if frequency == 1:
            return self.usual
        usual = self.usual
        chosen: float = usual.power.pstate(frequency).frequency
        if chosen not in self._others:
            self._others[chosen] = Watts(usual.power, chosen, int(usual.cores), int(usual.gpus))
        return self._others[chosen]


@final
class Account:
    """A job's `joules` so far. Beyond what is `Varying`, it draws `steady` nW."""

    def __init__(self, timeline: Timeline) -> None:
        self.joules = 0.0
        self.steady = 0
        self._timeline = timeline
        self._since = timeline.time

    def draw(self, change: int) -> None:
        """From the timeline's time on, it draws so many nW more."""
        timeline = self._timeline
        self.joules += self.steady / NANO * (timeline.time - self._since)
        self._since = timeline.time
        self.steady += change
        timeline.steady += change


@final
class FoldDraw(Varying):
    """Watts that follow a course from the time `origin`, whatever other jobs do."""

    def __init__(self, account: Account, course: Course, origin: float, now: float) -> None:
        self.most = nanowatts(course.most)
        self._account = account
        self._course = course
        self._origin = origin
        self._counted = course.integral_to(now - origin)

    def count(self, until: float) -> float:
        before, self._counted = self._counted, self._course.integral_to(until - self._origin)
        self._account.joules += self._counted - before
        return self._counted - before

    def step_at(self, time: float) -> tuple[float, float]:
        watts, end = self._course.step_at(time - self._origin)
        return watts, self._origin + end


@final
class Tenant:
    """A job on a `SharedNode`. It holds `gpus` and a `part` of the cores.

    `extra` is what its log has recorded above their idle watts.
    """

    def __init__(
        self, account: Account, watts: Watts, part: float, gpus: float, extra: float
    ) -> None:
        self.account = account
        self.watts = watts
        self.part = part
        self.gpus = gpus
        self.extra = extra
        self.steady = 0  # of its account's
        # The node's working values.
        self.busy_cores = 0.0
        self.busy_gpus = 0.0
        self.rise = 0.0


@final
class Feed:
    """A tenant's busy cores or GPUs: a `value`, or a `course` from the time `origin`."""

    def __init__(self, tenant: Tenant, is_gpu: bool, value: float) -> None:
        self.tenant = tenant
        self.is_gpu = is_gpu
        self.value = value
        self.course: Course | None = None
        self.origin = 0.0


@final
class SharedNode(Varying):
    """A node whose watts are not the sum of what each load would draw alone.

    The step above idle counts once, and no more than all cores and GPUs can be busy. A tenant pays
    for the idle draw of its part, and for the rise in proportion to its load.
    """

    def __init__(self, timeline: Timeline, usual: Watts) -> None:
        self.most = 0
        self.tenants: list[Tenant] = []
        self.feeds: list[Feed] = []
        self._timeline = timeline
        self._usual = usual
        self._varying = _NO_FEEDS
        self._since = 0.0
        self._held = 0  # of the node's idle nW

    def update(self) -> None:
        """Must follow `settle` and any change of the `tenants` or `feeds`."""
        timeline, usual = self._timeline, self._usual
        parts = gpus = 0.0
        for tenant in self.tenants:
            parts, gpus = parts + tenant.part, gpus + tenant.gpus
        of_part, of_gpu = 1 / max(1.0, parts), usual.gpus / gpus if gpus > usual.gpus else 1.0
        held = nanowatts(usual.usual_idle * parts * of_part + usual.gpu_idle * gpus * of_gpu)
        timeline.idle += self._held - held
        timeline.steady += self._held - held
        self._held, self._since = held, timeline.time
        self._varying = [feed for feed in self.feeds if feed.course is not None]
        if self._varying:
            self.most = nanowatts(self._highest_rise())
            timeline.add(self)
        else:
            self._divide_rise()
        for tenant in self.tenants:
            watts = (tenant.watts.idle * tenant.part + tenant.extra) * of_part
            watts += usual.gpu_idle * tenant.gpus * of_gpu
            steady = nanowatts(watts if self._varying else watts + tenant.rise)
            tenant.account.draw(steady - tenant.steady)
            tenant.steady = steady

    def settle(self) -> None:
        """Counts all up to the timeline's time."""
        if self._varying:
            self._timeline.remove(self)
            self._varying = _NO_FEEDS

    def leave(self, tenant: Tenant) -> None:
        self.settle()
        self.tenants.remove(tenant)
        self.feeds = [feed for feed in self.feeds if feed.tenant is not tenant]
        tenant.account.draw(-tenant.steady)
        self.update()

    def count(self, until: float) -> float:
        time, self._since = self._since, until
        if len(self._varying) == 1:
            return self._count_one(self._varying[0], time, until)
        joules = 0.0
        while time < until:
            probe = just_after(time)
            end = min(until, max(probe, self._read_feeds(probe)))
            joules += self._charge(end - time)
            time = end
        return joules

    def step_at(self, time: float) -> tuple[float, float]:
        end = self._read_feeds(time)
        return self._divide_rise(), end

    def _count_one(self, feed: Feed, start: float, until: float) -> float:
        """With only one load that varies, the order of its steps does not matter."""
        assert feed.course is not None
        seconds: dict[float, float] = {}
        feed.course.tally(until - feed.origin, 1.0, seconds)
        feed.course.tally(start - feed.origin, -1.0, seconds)
        seconds[0.0] = until - start - math.fsum(seconds.values())
        joules = 0.0
        for value, length in seconds.items():
            feed.value = value
            joules += self._charge(length)
        return joules

    def _read_feeds(self, time: float) -> float:
        """Returns when the first of them may change."""
        first = math.inf
        for feed in self._varying:
            assert feed.course is not None
            feed.value, end = feed.course.step_at(time - feed.origin)
            first = min(first, feed.origin + end)
        return first

    def _charge(self, seconds: float) -> float:
        watts = self._divide_rise()
        for tenant in self.tenants:
            tenant.account.joules += tenant.rise * seconds
        return watts * seconds

    def _divide_rise(self) -> float:
        """Gives each tenant its `rise` at the feeds' present values, and returns their sum."""
        for tenant in self.tenants:
            tenant.busy_cores = tenant.busy_gpus = 0.0
        cores = gpus = total = 0.0
        for feed in self.feeds:
            if feed.is_gpu:
                feed.tenant.busy_gpus += feed.value
                gpus += feed.value
            else:
                feed.tenant.busy_cores += feed.value
                cores += feed.value
        for tenant in self.tenants:
            watts, tenant.rise = tenant.watts, 0.0
            if cores > 0:
                tenant.rise += watts.rise(cores) * (tenant.busy_cores / cores)
            if gpus > 0:
                tenant.rise += watts.gpu_rise * tenant.busy_gpus * min(1.0, watts.gpus / gpus)
            total += tenant.rise
        return total

    def _highest_rise(self) -> float:
        cores = gpus = most = 0.0
        for feed in self.feeds:
            value = feed.value if feed.course is None else feed.course.most
            if feed.is_gpu:
                gpus += value
            else:
                cores += value
        for tenant in self.tenants if cores else []:
            most = max(most, max(tenant.watts.step, tenant.watts.rise(cores)))
        return most + self._usual.gpu_rise * min(gpus, self._usual.gpus)
