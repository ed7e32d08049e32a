"""Keeps the nodes' power under a cap, by holding jobs, lowering frequencies or shrinking jobs.

It plans with the most that each job can draw, so the cap holds whatever the jobs do.
"""

from __future__ import annotations

import math
from itertools import accumulate
from typing import Final, final

from elastisim_py.core.commands import Command, SetFrequency
from elastisim_py.model.nodes import NodeList
from elastisim_py.model.policy_parts import CapByFrequency, CapByHolding, CapByShrinking
from elastisim_py.model.power import PowerState, Series, slowdown_on
from elastisim_py.policies.draws import Draws
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.scheduling_pass import POWER_CAP, PowerBudget, SchedulingPass
from elastisim_py.policies.site import slack

_ROUNDING: Final = 1 + 1e-12


@final
class _Booking:
    """Watts that are kept for a waiting job, with the boots of its nodes."""

    def __init__(self, job: QueuedJob, start: float, watts: float) -> None:
        self.job = job
        self.start = start
        self.end = start + job.estimate
        self.watts = watts


@final
class PowerCap(PowerBudget):
    """A job starts or grows only if it fits under the cap until its expected end.

    Power is kept for the first job that the cap holds, and for the first with a reservation. If
    the cap falls below what the running jobs may draw, the youngest are suspended.

    Whether a job fits is judged with the nodes as they are now (`_free_at`). What is kept is
    planned as if all unused nodes slept, where they may (`_unbooked_at`), since a wide job may fit
    only then.
    """

    def __init__(
        self, options: CapByHolding, cap: Series, this_pass: SchedulingPass, *, may_sleep: bool
    ) -> None:
        self._cap = cap
        self._pass = this_pass
        lowers_frequency = isinstance(options, CapByFrequency)
        self._draws = Draws(this_pass.site, lowers_frequency=lowers_frequency, may_sleep=may_sleep)
        self._shrinks = isinstance(options, CapByShrinking)
        self._lead = float(options.lead_time) if isinstance(options, CapByShrinking) else 0.0
        self._highest_from: list[float] = list(accumulate(reversed(cap.values), max))[::-1]
        self._highest = math.inf
        self._base = 0.0  # the watts of the nodes without their jobs
        self._for_held: _Booking | None = None
        self._for_reserved: _Booking | None = None
        self._left_out: list[QueuedJob] = []
        self._planned_with: dict[QueuedJob, float] = {}  # the slowdowns that are not 1

    # Jobs that can never run.

    def has_fallen_for_good(self, now: float) -> bool:
        """Whether the highest cap to come is lower than at the last call."""
        before, self._highest = self._highest, self._highest_from[self._step(now)]
        return self._highest < before

    def lack_of(self, job: QueuedJob) -> str:
        """Why no cap to come is enough for the job; or nothing."""
        watts = self._draws.least_base + self._need_of(job)
        if watts <= self._highest * _ROUNDING:
            return ""
        return f"with it the nodes may draw {watts:g} W, and the cap is {self._highest:g} W at most"

    # The start of a call.

    def look(self) -> None:
        this_pass, now = self._pass, self._pass.now
        self._base = self._draws.base(this_pass.availability.books)
        self._for_held = self._for_reserved = None
        if self._base > self._cap_at(now):
            this_pass.requests.notice("at times the nodes draw more than the cap without any job")
        free = self._free_at(now)
        if free >= 0:
            return
        victims = []
        for job in sorted(this_pass.availability.running, key=_age, reverse=True):
            if free < 0:
                victims.append(job)
                free += self._draws.of(job, _held(job))
        for job in reversed(victims):
            watts = self._draws.of(job, _held(job))
            if watts <= max(0.0, free):
                free -= watts  # enough is saved without it
                continue
            this_pass.preempt(job, "suspend", 0.0)
            if job is this_pass.asking:
                this_pass.asking = None

    def shrink_ahead(self) -> None:
        """A job shrinks only at its next stop, so it is told before the cap falls."""
        if self._shrinks:
            now = self._pass.now
            for time in self._changes_until(now + self._lead + 2 * slack(now + self._lead)):
                self._shed(self._excess_after_shrinks(time), time)

    # Starts and growth.

    def most_nodes(self, job: QueuedJob, wanted: int, awake: int) -> int:
        most = self._most_nodes(job, wanted, awake)
        if job.is_running or job.ignores_later_caps or self._for_held is not None:
            return most
        if most < (job.size or job.start_least) and self._earliest(job) == math.inf:
            job.ignores_later_caps = True  # it will be suspended whenever the cap is too low
            return self._most_nodes(job, wanted, awake)
        return most

    def would_admit(self, job: QueuedJob, victims: list[QueuedJob]) -> bool:
        size, self._left_out = job.size or job.start_least, victims
        may_boot = self._pass.availability.books.asleep.size and not job.is_suspended
        most = self.most_nodes(job, size, 0 if may_boot else size)
        self._left_out = []
        return most >= size

    def _most_nodes(self, job: QueuedJob, wanted: int, awake: int) -> int:
        this_pass, draws = self._pass, self._draws
        fixed = 0.0 if job.is_running else draws.of(job, 0)
        each = draws.of(job, 1) - draws.of(job, 0)
        each_with_boot = draws.with_boots(job, 1) - draws.of(job, 0)
        until = this_pass.end_of(job)
        if job.ignores_later_caps and not job.is_running:
            until = this_pass.now
        if awake < wanted:
            until = max(until, this_pass.now + this_pass.site.boot_time)
        for time in self._changes_until(until):
            free, booked = self._free_at(time) - fixed, self._booked_at(time, job)
            if job.is_running:
                free -= booked  # or it would grow into what it has just freed for that job
            most = _how_many(free, each)
            if most > awake:
                most = awake + _how_many(max(0.0, free - awake * each), each_with_boot)
            if booked:
                unbooked = self._unbooked_at(time, job) - fixed
                most = min(most, _how_many(unbooked, each + draws.awake_rise))
            if not (self._will_have_shrunk(job, time) and (job.is_running or most >= job.least)):
                wanted = min(wanted, most)
            if wanted < (1 if job.is_running else job.size or job.start_least):
                break
        return wanted

    def holds(self, job: QueuedJob) -> None:
        if self._for_held is None:
            self._for_held = _Booking(job, self._earliest(job), self._need_of(job))

    def earliest_for_first(self, job: QueuedJob) -> float:
        self.holds(job)  # in place of any job behind it
        booking = self._for_held
        start = booking.start if booking is not None and booking.job is job else self._earliest(job)
        return start if start < math.inf else self._pass.now

    def reserves(self, job: QueuedJob, start: float) -> None:
        if self._for_held is not None and self._for_held.job is job:
            self._for_held = _Booking(job, max(start, self._for_held.start), self._need_of(job))
        elif self._for_reserved is None and start > self._pass.now:
            self._for_reserved = _Booking(job, start, self._need_of(job))

    def shrink_for_held_job(self) -> None:
        booking, now = self._for_held, self._pass.now
        if not self._shrinks or booking is None or self._pass.held.get(booking.job) != POWER_CAP:
            return
        size = booking.job.size or booking.job.start_least
        lack = self._draws.of(booking.job, size) + self._excess_after_shrinks(now)
        if lack <= math.fsum(
            [self._saving(job, job.size - job.least) for job in self._donors(now)]
        ):
            booking.start = now  # or others would grow into what is freed
            self._shed(lack, now)

    def may_switch(self, nodes: NodeList, *, on: bool) -> NodeList:
        if not nodes.size:
            return nodes
        site, allowed = self._pass.site, []
        until = self._pass.now + (site.boot_time if on else site.shutdown_time)
        free = min([self._free_at(time) for time in self._changes_until(until)])
        for node in nodes.numbers():
            rise = self._draws.rise_by_switch(node, on=on)
            if rise <= max(0.0, free):
                allowed.append(node)
                free -= rise
                self._base += rise
        if not (allowed or on or self._pass.availability.running):
            self._pass.requests.notice(
                "at times the cap leaves no room for the watts of a shutdown"
            )
        return NodeList.of(allowed)

    # The end of a call.

    def finish(self, commands: list[Command], *, has_jobs: bool) -> None:
        this_pass, now = self._pass, self._pass.now
        if has_jobs:
            later = now + self._lead
            this_pass.requests.wake_at(self._cap.next_change(now + slack(now)))
            this_pass.requests.wake_at(self._cap.next_change(later + slack(later)) - self._lead)
        if len(self._draws.frequencies) > 1:
            self._set_frequency(self._highest_frequency(), commands)

    def _highest_frequency(self) -> float:
        running, draws = self._pass.availability.running, self._draws
        free = self._cap_at(self._pass.now) - self._base - self._rise_by_awaited()
        for level, frequency in enumerate(draws.frequencies):
            if math.fsum([draws.of(job, _held(job), level) for job in running]) <= free:
                return frequency
        return draws.frequencies[-1]

    def _set_frequency(self, frequency: float, commands: list[Command]) -> None:
        this_pass, before = self._pass, self._planned_with
        self._planned_with = {job: before[job] for job in this_pass.suspended if job in before}
        for job in this_pass.availability.running.copy():
            if job in this_pass.booting:
                continue
            slowdown = 1.0 if job in this_pass.started else before.get(job, 1.0)
            if frequency != job.job.frequency:
                commands.append(SetFrequency(job.job, frequency))
            if frequency != job.job.frequency or job in this_pass.started:
                kinds = self._draws.powers_for(job)
                new = slowdown_on(kinds, frequency, is_replayed=job.job.spec.is_replayed)
                this_pass.availability.stretch(job, new / slowdown, this_pass.now)
                slowdown = new
            if slowdown != 1:
                self._planned_with[job] = slowdown

    # The watts at times to come.

    def _step(self, time: float) -> int:
        return int(self._cap.step_at(time + slack(time)))

    def _cap_at(self, time: float) -> float:
        return float(self._cap.values[self._step(time)]) * _ROUNDING

    def _changes_until(self, until: float) -> list[float]:
        """Now, and the later times at which less may be free."""
        now = self._pass.now
        times, until = [now], until - slack(until)
        while (time := self._cap.next_change(times[-1] + slack(times[-1]))) < until:
            times.append(time)
        for booking in self._for_held, self._for_reserved:
            if booking is not None and now < booking.start < until:
                times.append(booking.start)
        return times

    def _free_at(self, time: float) -> float:
        """With all jobs at the lowest frequency."""
        return self._cap_at(time) - self._base - self._rise_by_awaited() - self._used_at(time)

    def _unbooked_at(self, time: float, asking: QueuedJob) -> float:
        """Above the least that the nodes can draw. What is kept for the `asking` job is free."""
        draws = self._draws
        used = draws.least_base + self._used_at(time) + self._booked_at(time, asking)
        if draws.awake_rise:
            used += draws.awake_rise * self._nodes_held_at(time, asking)
        return self._cap_at(time) - used

    def _used_at(self, time: float) -> float:
        used = 0.0
        for job in self._running_at(time):
            if job not in self._left_out:
                used += self._draws.of(job, self._size_at(job, time))
        return used

    def _nodes_held_at(self, time: float, asking: QueuedJob) -> int:
        jobs = [job for job in self._running_at(time) if job not in self._left_out]
        jobs += [job for job in self._pass.suspended if job is not asking]
        count = sum([self._size_at(job, time) for job in jobs])
        if self._pass.site.inventory is None:
            return count
        return min(count, len({node for job in jobs for node in job.nodes.numbers()}))

    def _size_at(self, job: QueuedJob, time: float) -> int:
        return job.least if self._will_have_shrunk(job, time) else _held(job)

    def _booked_at(self, time: float, asking: QueuedJob) -> float:
        booked = 0.0
        for booking in self._for_held, self._for_reserved:
            if booking is None or booking.job is asking or booking.job.is_running:
                continue
            if booking.start <= time < booking.end:
                booked += booking.watts
        return booked

    def _need_of(self, job: QueuedJob) -> float:
        return self._draws.with_boots(job, job.size or job.start_least)

    def _running_at(self, time: float) -> list[QueuedJob]:
        availability = self._pass.availability
        if time == self._pass.now:
            return availability.running
        return availability.running[availability.first_ending_from(time + slack(time)) :]

    def _earliest(self, job: QueuedJob) -> float:
        """When there will be power for all of the job's time. Perhaps at infinity."""
        watts = self._need_of(job)
        length = job.time_left if job.is_suspended else job.estimate
        start = time = self._pass.now
        while time < math.inf:
            fits = self._unbooked_at(time, job) >= watts
            running = self._running_at(time)
            time = self._cap.next_change(time + slack(time))
            if running:
                time = min(time, running[0].planned_end)
            if not fits:
                start = time
            elif job.ignores_later_caps or time >= start + length - slack(start + length):
                break
        return start

    def _rise_by_awaited(self) -> float:
        books, awaited = self._pass.availability.books, self._pass.awaited
        if not awaited.size:
            return 0.0
        return self._draws.boot_rise * books.in_state(PowerState.OFF, awaited.in_order()).size

    # Shrinking.

    def _will_have_shrunk(self, job: QueuedJob, time: float) -> bool:
        later = self._pass.now + self._lead
        return self._shrinks and job.is_malleable and time > later + 2 * slack(later)

    def _excess_after_shrinks(self, time: float) -> float:
        used = math.fsum([self._draws.of(job, job.size) for job in self._running_at(time)])
        return self._base + self._rise_by_awaited() + used - self._cap_at(time)

    def _donors(self, time: float) -> list[QueuedJob]:
        this_pass, running = self._pass, set(self._running_at(time))
        able = [job for job in this_pass.resizable() if job in running and job.size > job.least]
        return [job for job in able if this_pass.will_stop_again(job)]

    def _saving(self, job: QueuedJob, nodes: int) -> float:
        return self._draws.of(job, nodes) - self._draws.of(job, 0)

    def _shed(self, watts: float, time: float) -> None:
        """Each node comes from the job that is furthest above its preferred size."""
        if watts <= 0:
            return
        drops = dict.fromkeys(self._donors(time), 0)
        while watts > 0:
            able = [job for job, count in drops.items() if job.size - count > job.least]
            if not able:
                break
            donor = max(able, key=lambda job: (job.size - drops[job] - job.preferred, job.id))
            drops[donor] += 1
            watts -= self._saving(donor, 1)
        for job, count in drops.items():
            if count:
                self._pass.shrink(job, count, job.nodes)
                self._pass.requests.wake_at(self._pass.now)  # some nodes may be free at once


def _held(job: QueuedJob) -> int:
    return job.size + job.dropping.size


def _age(job: QueuedJob) -> tuple[float, int]:
    return job.job.run_start_time, job.id


def _how_many(watts: float, each: float) -> int:
    if watts < 0:
        return 0
    return int(min(watts / each, 2.0**40)) if each > 0 else 1 << 40
