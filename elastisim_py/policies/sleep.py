"""Switches off the nodes that have been idle for a time, and boots those that jobs will need."""

from __future__ import annotations

import math
from operator import itemgetter
from typing import final

from elastisim_py.core.commands import Command, SetPower
from elastisim_py.model.nodes import NO_NODES, NodeList, NodeSet
from elastisim_py.model.policy_parts import SleepWhenIdle
from elastisim_py.model.power import PowerState
from elastisim_py.policies.scheduling_pass import POWER_CAP, SchedulingPass
from elastisim_py.policies.site import slack, total_in


@final
class IdleShutdown:
    """Acts at the end of a call. The other parts plan with sleeping nodes as with free ones."""

    def __init__(self, options: SleepWhenIdle) -> None:
        self._idle_time = float(options.idle_time)
        self._boots_ahead = bool(options.boot_ahead)
        self._idle: list[tuple[float, NodeList]] = []  # nodes that are on, and since when
        self._booted, self._booted_at = NO_NODES, -1.0

    def switch(self, this_pass: SchedulingPass, commands: list[Command]) -> None:
        books, now = this_pass.availability.books, this_pass.now
        unused = this_pass.unused_nodes()
        self._follow(books.in_state(PowerState.ON, unused.in_order()), now)
        ahead = self._keep_for_reservations(this_pass, unused) if self._boots_ahead else NO_NODES
        due = NO_NODES
        for since, nodes in self._idle:
            if since + self._idle_time > now + slack(now):
                this_pass.requests.wake_at(since + self._idle_time)
                break
            due = due.followed_by(unused.select(nodes.spans, inside=True))
        if self._booted_at != now:
            self._booted, self._booted_at = NO_NODES, now
        due = due.without(self._booted)  # or switches that take no time might go on for ever
        if this_pass.budget is not None:
            ahead = this_pass.budget.may_switch(ahead, on=True)
            due = this_pass.budget.may_switch(due, on=False)
        # A node that still shuts down is booted at the call that follows that.
        needed = books.in_state(PowerState.OFF, this_pass.awaited.in_order()).followed_by(ahead)
        if needed.size:
            self._booted = self._booted.followed_by(needed)
            commands.append(SetPower(NodeSet.of_spans(needed.spans).in_order(), True))
        if due.size:
            commands.append(SetPower(NodeSet.of_spans(due.spans).in_order(), False))
        # No call follows a switch that takes no time. A shutdown may make room under the cap.
        makes_room = due.size and this_pass.budget is not None
        if makes_room or (needed.size and this_pass.site.has_instant_boots):
            this_pass.requests.wake_at(now)

    def _follow(self, idle: NodeList, now: float) -> None:
        new = NodeSet.of_spans(idle.spans)
        groups = []
        for since, nodes in self._idle:
            still_idle = new.select(nodes.spans, inside=True)
            if still_idle.size:
                groups.append((since, still_idle))
                new.remove(still_idle)
        if new.size:
            groups.append((now, new.in_order()))
        self._idle = groups

    def _keep_for_reservations(self, this_pass: SchedulingPass, unused: NodeSet) -> NodeList:
        """Takes from `unused` what they need too soon for a power cycle. Returns those to boot."""
        site, availability, now = this_pass.site, this_pass.availability, this_pass.now
        to_boot, counted = NO_NODES, 0
        for job, start in sorted(this_pass.reservations(), key=itemgetter(1)):
            if this_pass.held.get(job) == POWER_CAP or start == math.inf:
                continue
            if start <= now and POWER_CAP in this_pass.held.values():
                continue  # it waits behind a job that may need those nodes to go off
            is_due = start - site.boot_time <= now + slack(now)
            if not is_due:
                this_pass.requests.wake_at(start - site.boot_time)
            if start > now + site.shutdown_time + site.boot_time:
                break
            released = total_in(availability.coming, job.classes)
            if site.inventory is None:  # the end of a job on shared nodes may leave them too full
                for other in availability.running:
                    if other.planned_end <= start + slack(start):
                        released += total_in(other.counts, job.classes)
            from_others = min(job.start_least, max(0, released - counted))
            counted += from_others
            usable = availability.books.soonest_on(site.among(unused.in_order(), job.classes))
            nodes = NodeList.of(usable.numbers()[: job.start_least - from_others])
            unused.remove(nodes)
            if is_due:
                to_boot = to_boot.followed_by(availability.books.in_state(PowerState.OFF, nodes))
        return to_boot
