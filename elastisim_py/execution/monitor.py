"""Looks at the machine, for the utilization tables and for the scheduler. It changes nothing."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from itertools import chain

from elastisim_py.core.events import PfsLoad
from elastisim_py.core.kernel import window
from elastisim_py.execution.application import ApplicationRun
from elastisim_py.execution.ranks import Context
from elastisim_py.model.records import Sample, Sink
from elastisim_py.model.tasks import Resource
from elastisim_py.resources.folding import Load


class Monitor:
    """Adds up the loads of the `running` applications, and those of the flows."""

    def __init__(self, context: Context, running: Mapping[int, ApplicationRun]) -> None:
        self._kernel = context.kernel
        self._machine = context.machine
        self._settings = context.settings
        self._extensions = context.extensions
        self._running = running
        self._pfs_links = (self._settings.pfs_read_links, self._settings.pfs_write_links)
        self._bandwidths = self._machine.pfs_bandwidths

    @cached_property
    def _has_gpus(self) -> bool:
        return any(host.hardware.num_gpus for host in self._machine.hosts)

    def start_sampling(self, sink: Sink) -> None:
        if self._machine.uses_simgrid:
            self._counted = len(self._machine.simgrid.links(self._machine.network.is_counted))
        self._sample(sink, 0)

    def _sample(self, sink: Sink, number: int) -> None:
        """A sample shows the state just before its instant, so no event at that time is in it."""
        machine, interval, now = self._machine, self._settings.sensing_interval, self._kernel.now
        cpu, network = [0.0] * len(machine.hosts), 0.0
        for load in self._loads_at(now):
            if load.resource is Resource.NETWORK:
                network += load.value
            elif load.resource is Resource.CPU:
                for node in load.nodes.numbers():
                    cpu[node] += load.value
        if machine.uses_simgrid:
            network += machine.network.summed_utilization()
            for node, host in enumerate(machine.hosts):
                if host.hardware.speed:
                    cpu[node] += machine.network.cpu_load(host) / host.hardware.speed
        if machine.inventory is not None:  # in other runs one busy core counts as all
            cpu = [
                busy / host.hardware.cores for busy, host in zip(cpu, machine.hosts, strict=True)
            ]
        gpu = [0.0] * len(machine.hosts)
        for node, busy in self._gpu_loads(now).items():
            gpu[node] = busy / machine.hosts[node].hardware.num_gpus
        read, write = loads = self._pfs_loads(now)
        shares = [
            load and load / whole for load, whole in zip(loads, self._bandwidths, strict=True)
        ]
        mean = network and network / self._counted
        sink.sampled(Sample(number * interval, cpu, gpu, mean, read, write, *shares))
        for extension in self._extensions:
            extension.sample(number * interval)
        due = (number + 1) * interval
        self._kernel.at(due - window(due), partial(self._sample, sink, number + 1))

    def _gpu_loads(self, time: float) -> dict[int, float]:
        """How many GPUs, or parts of them, are at work on each node that has any such."""
        busy: dict[int, float] = {}
        for load in self._loads_at(time) if self._has_gpus else ():
            if load.resource is Resource.GPU:
                for node in load.nodes:
                    busy[node] = busy.get(node, 0.0) + load.value
        for node, devices in self._machine.gpus.items():
            if count := sum(gpu.is_busy for gpu in devices.gpus):
                busy[node] = min(busy.get(node, 0.0) + count, len(devices.gpus))
        return busy

    def busy_gpus(self, time: float) -> dict[int, tuple[int, ...]]:
        """The GPU states of each node on which any is at work."""
        machine, states = self._machine, {}
        if machine.inventory is not None and machine.inventory.splits_gpus:
            return self._busy_split_gpus(time)
        for node, busy in self._gpu_loads(time).items():
            idle = machine.hosts[node].hardware.num_gpus - int(busy)
            states[node] = (1,) * int(busy) + (0,) * idle
        for node, devices in machine.gpus.items():
            if any(of_devices := tuple(int(gpu.is_busy) for gpu in devices.gpus)):
                states[node] = of_devices
        return states

    def _busy_split_gpus(self, time: float) -> dict[int, tuple[int, ...]]:
        """A GPU is busy while any of its parts is."""
        machine = self._machine
        busy: dict[int, set[int]] = {}
        for run in self._running.values():
            shares = dict(zip(run.allocation.nodes, run.allocation.shares or (), strict=True))
            for load in run.loads_at(time):
                for node in load.nodes if load.resource is Resource.GPU else ():
                    busy.setdefault(node, set()).update(machine.gpu_parts(shares[node]))
        return {
            node: tuple(int(gpu in gpus) for gpu in range(machine.hosts[node].hardware.num_gpus))
            for node, gpus in busy.items()
        }

    def pfs_load(self) -> PfsLoad:
        if self._machine.uses_simgrid:
            self._machine.simgrid.update_loads()
        read, write = self._pfs_loads(self._kernel.horizon)
        return PfsLoad(self._bandwidths[0], self._bandwidths[1], read, write)

    def _pfs_loads(self, time: float) -> list[float]:
        if not self._machine.uses_simgrid:
            return [0.0, 0.0]
        return [
            math.fsum(self._link_load(link, time) for link in links) for links in self._pfs_links
        ]

    def _link_load(self, link: str, time: float) -> float:
        """The bytes/s of the flows, and of the folds of a job that has the link to itself."""
        network = self._machine.network
        total, uses = network.link_load(link), network.uses_of(link)
        jobs = {use.demand.tenant.job for use in uses}
        if len(jobs) == 1:
            for load in self._running[jobs.pop()].loads_at(time):
                total += sum(u.total * u.demand.rate_alone for u in uses if u.demand is load.demand)
        return total

    def _loads_at(self, time: float) -> Iterator[Load]:
        return chain.from_iterable(run.loads_at(time) for run in self._running.values())
