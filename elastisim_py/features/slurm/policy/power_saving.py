"""Slurm's power saving: idle nodes are switched off, and boot when a job is given them."""

from __future__ import annotations

import math
from heapq import heappop, heappush
from typing import Final, final

from elastisim_py.core.commands import Command, SetPower
from elastisim_py.features.slurm.model import Configuration
from elastisim_py.features.slurm.policy.machine import Machine
from elastisim_py.features.slurm.policy.masks import first_of, node_list, numbers, size

_SCAN_INTERVAL: Final = 10.0


@final
class _Rate:
    """A limit on the nodes in a minute. Slurm counts them, and lets the count fade."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._count = self._time = 0.0

    def take(self, nodes: int, now: float) -> int:
        """The first of these nodes, as many as may switch now."""
        if self._most:
            self._count *= math.pow(1 - _SCAN_INTERVAL / 60, (now - self._time) / _SCAN_INTERVAL)
            self._time = now
            nodes = first_of(nodes, self._most - int(self._count + 0.5))
            self._count += size(nodes)
        return nodes


@final
class PowerSaving:
    """Slurm scans the nodes a second after one has changed, and from then on every ten seconds.

    A node is `off` from its shutdown until its boot begins. For `SuspendTimeout` it is also
    `powering_down`, and takes no job. Unless it `is_on`, no node ever is either.
    """

    def __init__(self, configuration: Configuration, machine: Machine, begin: float) -> None:
        rules = configuration.power_saving
        self.is_on: bool = rules.is_on and machine.kinds[0].hardware.power is not None
        self.off = self.powering_down = 0
        self._nodes = {machine.numbers[node.name]: node for node in configuration.nodes}
        self._kept_on = [(machine.named(names), count) for names, count in rules.kept_on]
        self._shutdowns, self._boots = _Rate(rules.suspend_rate), _Rate(rules.resume_rate)
        self._first_scan = begin  # since the last change
        self._last_scan = -math.inf
        self._idle_until = [math.inf] * machine.count  # when each node's SuspendTime is up
        self._deadlines: list[tuple[float, int]] = []  # a heap of those times, some outdated
        self._timeouts: list[tuple[float, int]] = []  # a heap of the nodes that are powering down
        self._overdue = 0  # idle for too long, but still on
        self._to_boot: list[int] = []  # by job
        self._is_unsettled = False  # the next scan may switch some of these two
        self.nodes_were_freed(machine.all, begin)

    def nodes_were_taken(self, nodes: int, now: float) -> None:
        """By a job. Those that are off will boot."""
        if self.is_on:
            for node in numbers(nodes):
                self._idle_until[node] = math.inf
            self._overdue &= ~nodes
            if nodes & self.off:
                self._to_boot.append(nodes & self.off)
            self._changed(now)

    def nodes_were_freed(self, nodes: int, now: float) -> None:
        """Their last job has left."""
        if self.is_on:
            for node in numbers(nodes):
                self._idle_until[node] = now + self._nodes[node].suspend_time
                if self._idle_until[node] < math.inf:
                    heappush(self._deadlines, (self._idle_until[node], node))
            self._to_boot = [each & ~nodes for each in self._to_boot if each & ~nodes]
            self._changed(now)

    def _changed(self, now: float) -> None:
        self._is_unsettled = bool(self._overdue or self._to_boot)
        if self._first_scan <= now:
            self._first_scan = now + 1

    def next_scan(self) -> float:
        """The first that may switch a node."""
        deadlines = self._deadlines
        while deadlines and deadlines[0][0] != self._idle_until[deadlines[0][1]]:
            heappop(deadlines)
        after = min([heap[0][0] for heap in (deadlines, self._timeouts) if heap], default=math.inf)
        if self._is_unsettled:
            after = self._last_scan
        if after == math.inf:
            return after
        if after < self._first_scan:
            return self._first_scan
        scans = (after - self._first_scan + 1e-6) // _SCAN_INTERVAL + 1
        return self._first_scan + scans * _SCAN_INTERVAL

    def scan(self, now: float, idle: int) -> list[Command]:
        """If one is due. `idle` are the nodes that are up and have no job."""
        if now < self.next_scan():
            return []
        self._last_scan = now
        while self._timeouts and self._timeouts[0][0] < now:
            self.powering_down &= ~(1 << heappop(self._timeouts)[1])
        while self._deadlines and self._deadlines[0][0] < now:
            time, node = heappop(self._deadlines)
            if time == self._idle_until[node]:
                self._overdue |= 1 << node & ~self.off
        due = self._overdue
        for nodes, count in self._kept_on:
            due &= ~(nodes if count >= size(nodes) else first_of(nodes & idle & ~self.off, count))
        down, up = self._shutdowns.take(due, now), 0
        for nodes in self._to_boot:
            up |= self._boots.take(nodes & ~up, now)
        for node in numbers(down):
            heappush(self._timeouts, (now + self._nodes[node].suspend_timeout, node))
        self.off = (self.off | down) & ~up
        self.powering_down |= down
        self._overdue &= ~down
        self._to_boot = [nodes & ~up for nodes in self._to_boot if nodes & ~up]
        self._is_unsettled = bool(due & ~down or self._to_boot)
        return [
            SetPower(node_list(nodes), on) for nodes, on in ((down, False), (up, True)) if nodes
        ]
