"""The most watts that nodes and jobs can draw, as a policy plans with them."""

from __future__ import annotations

from typing import final

from elastisim_py.core.nodes import Nodes
from elastisim_py.model.nodes import NodeList
from elastisim_py.model.platform import Hardware
from elastisim_py.model.power import WATTS, Power, PowerState
from elastisim_py.model.request import CORES, GPUS
from elastisim_py.model.text import finite_number
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.site import Site


@final
class _Kind:
    """Nodes with the same figures. One that boots counts with what it will draw after that, too."""

    def __init__(self, hardware: Hardware, nodes: NodeList) -> None:
        assert hardware.power is not None
        self.power: Power = hardware.power
        self.nodes = nodes
        self.cores: int = hardware.cores
        self.gpus: int = hardware.num_gpus
        self.idle = max(self.power.without_jobs(PowerState.ON, self.gpus), self.power.off)
        self.watts: dict[PowerState, float] = {
            PowerState.ON: self.idle,
            PowerState.BOOTING: max(self.power.boot, self.idle),
            PowerState.OFF: self.power.off,
            PowerState.SHUTTING_DOWN: max(self.power.shutdown, self.power.off),
        }

    def rise_by(self, job: QueuedJob, frequency: float) -> tuple[float, float]:
        """Above the idle watts: once for the job's totals, and on each of its nodes."""
        power, spec = self.power, job.job.spec
        usual, pstate = power.pstate(), power.pstate(frequency)
        for_gpu = max(0.0, power.gpu_busy - power.gpu_idle)
        recorded = finite_number(job.attributes.get(WATTS)) if spec.is_replayed else None
        if recorded is None:
            whole = max(0.0, max(pstate.idle, pstate.epsilon, pstate.busy) - usual.idle)
            whole += job.gpus * for_gpu
        else:
            whole = max(0.0, power.as_recorded(recorded, frequency, self.gpus) - self.idle)
        if spec.resources is None:
            return 0.0, whole
        amounts, totals = dict(spec.resources.amounts), dict(spec.resources.totals)
        for_core = max(0.0, pstate.busy - pstate.epsilon) / self.cores
        cores = 0.0 if CORES in totals else amounts.get(CORES, 1.0)
        if job.need is not None and job.need.is_exclusive:
            cores, totals[CORES] = float(self.cores), 0.0
        if recorded is not None:
            if not (cores or totals.get(CORES)):
                return 0.0, whole  # it counts with its part of the GPUs
            return whole * totals.get(CORES, 0.0) / self.cores, whole * cores / self.cores
        gpus = 0.0 if GPUS in totals else amounts.get(GPUS, float(job.gpus))
        step = max(0.0, pstate.epsilon - pstate.idle) + max(0.0, pstate.idle - usual.idle)
        once = totals.get(CORES, 0.0) * for_core + totals.get(GPUS, 0.0) * for_gpu
        return once, step + cores * for_core + gpus * for_gpu


@final
class Draws:
    """Where nodes differ, a job counts with the hungriest that it could get.

    `frequencies` are those to choose from, the highest first. With no job, and all asleep that the
    policy may switch off, the nodes draw `least_base`. To that a node adds at most `awake_rise`
    when it is on, and `boot_rise` while it boots.
    """

    def __init__(self, site: Site, *, lowers_frequency: bool, may_sleep: bool) -> None:
        members: dict[Hardware, list[int]] = {}
        for node, hardware in enumerate(site.hardware):
            members.setdefault(hardware, []).append(node)
        self._site = site
        self._kinds = [_Kind(hardware, NodeList.of(nodes)) for hardware, nodes in members.items()]
        known = {pstate.frequency for kind in self._kinds for pstate in kind.power.pstates}
        self.frequencies: list[float] = [1.0]
        if lowers_frequency:
            self.frequencies += sorted([each for each in known if each < 1], reverse=True)
        self._kind_of = dict(zip(members, self._kinds, strict=True))
        self._all_idle = sum([kind.idle * kind.nodes.size for kind in self._kinds], 0.0)
        self.least_base, self.boot_rise, self.awake_rise = self._all_idle, 0.0, 0.0
        if may_sleep:
            kinds = self._kinds
            self.least_base = sum([kind.power.off * kind.nodes.size for kind in kinds], 0.0)
            self.boot_rise = max([self.rise_by_switch(kind.nodes.first, on=True) for kind in kinds])
            self.awake_rise = max([kind.idle - kind.power.off for kind in kinds])

    def of(self, job: QueuedJob, nodes: int, level: int = -1) -> float:
        """What it adds to the idle watts on so many nodes, at one of the `frequencies`."""
        if job.draws is None:
            job.draws = []
            for frequency in self.frequencies:
                rises = [kind.rise_by(job, frequency) for kind in self._kinds_for(job)]
                job.draws.append((max([r[0] for r in rises]), max([r[1] for r in rises])))
        once, each = job.draws[level]
        return once + nodes * each

    def with_boots(self, job: QueuedJob, nodes: int) -> float:
        """What it adds on so many nodes that are off. They boot first, and work after that."""
        once = self.of(job, 0)
        return once + nodes * max(self.boot_rise, self.awake_rise + self.of(job, 1) - once)

    def rise_by_switch(self, node: int, *, on: bool) -> float:
        watts = self._kind_of[self._site.hardware[node]].watts
        if on:
            return watts[PowerState.BOOTING] - watts[PowerState.OFF]
        return max(0.0, watts[PowerState.SHUTTING_DOWN] - watts[PowerState.ON])

    def base(self, books: Nodes) -> float:
        """Of all nodes, without their jobs."""
        if not books.asleep.size:
            return self._all_idle
        watts = 0.0
        for kind in self._kinds:
            for state, each in kind.watts.items():
                watts += each * books.in_state(state, kind.nodes).size
        return watts

    def powers_for(self, job: QueuedJob) -> list[Power]:
        return [kind.power for kind in self._kinds_for(job)]

    def _kinds_for(self, job: QueuedJob) -> list[_Kind]:
        return [kind for kind in self._kinds if self._site.among(kind.nodes, job.classes).size]
