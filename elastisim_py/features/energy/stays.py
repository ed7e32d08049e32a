"""A job's stay on its nodes at one frequency, and the sources of load during it.

Mostly each source simply adds watts to the job's account, for whole ranges of nodes at once. Where
loads on one node do not add up, they feed a `SharedNode` instead.
"""

from __future__ import annotations

from functools import partial
from typing import Final, final

from elastisim_py.core.job import Job
from elastisim_py.features.energy.accounts import (
    Account,
    Feed,
    FoldDraw,
    Kind,
    SharedNode,
    Tenant,
    Watts,
)
from elastisim_py.features.energy.course import Course
from elastisim_py.features.energy.timeline import Timeline, nanowatts
from elastisim_py.model.inventory import ALONE
from elastisim_py.model.nodes import NodeList, Share
from elastisim_py.model.platform import Host
from elastisim_py.model.power import CPU_LOAD, WATTS, Power
from elastisim_py.model.tasks import Resource
from elastisim_py.model.text import finite_number
from elastisim_py.resources.demands import Demand
from elastisim_py.resources.folding import FixedWork, Fold, Load, Repeat

_MOST_REMEMBERED: Final = 1000


@final
class Site:
    """The nodes' kinds, and those that are `shared`. A node's kind goes on to its `run_ends`."""

    def __init__(self, hosts: tuple[Host, ...], timeline: Timeline, oversubscribes: bool) -> None:
        self.timeline = timeline
        self.oversubscribes = oversubscribes
        self.shared: dict[int, SharedNode] = {}
        self.kinds: list[Kind] = []
        known: dict[tuple[Power, int, int], Kind] = {}
        for host in hosts:
            power: Power | None = host.hardware.power
            assert power is not None
            key = power, host.hardware.cores, host.hardware.num_gpus
            if key not in known:
                known[key] = Kind(power, key[1], key[2])
            self.kinds.append(known[key])
        self.has_steps = any(each.epsilon != each.idle for key in known for each in key[0].pstates)
        self.run_ends = [len(hosts)] * len(hosts)
        for node in range(len(hosts) - 2, -1, -1):
            is_alike = self.kinds[node] is self.kinds[node + 1]
            self.run_ends[node] = self.run_ends[node + 1] if is_alike else node + 1
        self._hosts = hosts
        self._numbers: dict[str, int] = {}

    def number_of(self, name: str) -> int:
        if not self._numbers:
            self._numbers = {host.name: number for number, host in enumerate(self._hosts)}
        return self._numbers[name]


@final
class _FoldPlan:
    """The `watts` that some work adds by itself, and the `loads` that it puts on shared nodes."""

    def __init__(self, watts: Course, loads: list[tuple[NodeList, bool, Course]]) -> None:
        self.watts = watts
        self.loads = loads


@final
class Stay:
    """It charges the `account` from its making until `end`.

    A job that `is_steady` draws the same throughout, whatever its sources.
    """

    def __init__(self, site: Site, job: Job, account: Account, is_replay: bool) -> None:
        """A job that `is_replay` is busy throughout."""
        self.site = site
        self.account = account
        self.job = job
        self.frequency = job.frequency
        self.allocation = allocation = job.allocation
        self.sources: dict[Source, None] = {}
        self.tenants: dict[int, Tenant] = {}  # by node, if its loads feed shared nodes
        self._plans: dict[FixedWork, _FoldPlan] = {}
        self._flows: dict[Demand, list[tuple[Watts, float, int]]] = {}
        self._shares: dict[int, Share] = {}
        self._held = 0  # of the nodes' idle nW
        attributes: dict[str, str] = job.spec.attributes
        self._recorded: float | None = None
        self._load = 1.0
        if WATTS in attributes and job.spec.is_replayed:
            self._recorded = finite_number(attributes[WATTS])
        if CPU_LOAD in attributes:
            self._load = finite_number(attributes[CPU_LOAD]) or 0.0
        self.is_steady = is_replay or self._recorded is not None
        if self._loads_interact():
            self._join_shared_nodes()
        elif allocation.shares is None:
            self._hold_whole_nodes()
        else:
            self._hold_shares(allocation.shares)

    def end(self) -> None:
        for source in self.sources:
            source.stop()
        for node, tenant in self.tenants.items():
            self.site.shared[node].leave(tenant)
        self.account.draw(-self.account.steady)
        self._change_idle(self._held)

    def watts_on(self, node: int) -> Watts:
        return self.site.kinds[node].at(self.frequency)

    def _loads_interact(self) -> bool:
        site, shares = self.site, self.allocation.shares
        if site.oversubscribes or not site.has_steps:
            return site.oversubscribes
        if shares is not None and shares[0].amounts[0] != ALONE:
            return True
        # Stripes cost flops on other ranks' nodes, while those compute.
        return not self.is_steady and Resource.BURST_BUFFER in self.job.spec.application.resources

    # What it draws for holding its nodes.

    def _hold_whole_nodes(self) -> None:
        run_ends, gpus = self.site.run_ends, float(self.allocation.gpus)
        drawn = held = 0.0
        for start, stop in self.allocation.nodes.spans:
            while start < stop:
                watts, until = self.watts_on(start), min(stop, run_ends[start])
                of_gpus = watts.gpus * watts.gpu_idle
                drawn += (until - start) * (watts.idle + of_gpus + self._rise(watts, 1.0, gpus))
                held += (until - start) * (watts.usual_idle + of_gpus)
                start = until
        self._hold(drawn, held)

    def _hold_shares(self, shares: list[Share]) -> None:
        drawn = held = 0.0
        for rank, node in enumerate(self.allocation.nodes.numbers()):
            watts, share = self.watts_on(node), shares[rank]
            part, gpus = _held_of(watts, share)
            drawn += part * watts.idle + gpus * watts.gpu_idle + self._rise(watts, part, share.gpus)
            held += part * watts.usual_idle + gpus * watts.gpu_idle
        self._hold(drawn, held)

    def _hold(self, drawn: float, held: float) -> None:
        self._held = nanowatts(held)
        self._change_idle(-self._held)
        self.account.draw(nanowatts(drawn))

    def _change_idle(self, change: int) -> None:
        self.site.timeline.idle += change
        self.site.timeline.steady += change

    def _rise(self, watts: Watts, part: float, gpus: float) -> float:
        """Above idle, if it is steady, on a part of a node's cores and so many of its GPUs."""
        if self._recorded is not None:
            return self._recorded_rise(watts, part, gpus)
        if not self.is_steady:
            return 0.0
        return watts.rise(part * watts.cores * self._load) + gpus * self._load * watts.gpu_rise

    def _recorded_rise(self, watts: Watts, part: float, gpus: float) -> float:
        if self._recorded is None:
            return 0.0
        whole: float = watts.power.as_recorded(self._recorded, self.frequency, int(watts.gpus))
        if not part and gpus:
            part = gpus / watts.gpus
        return part * (whole - watts.idle - watts.gpus * watts.gpu_idle)

    def _join_shared_nodes(self) -> None:
        site = self.site
        for number in self.allocation.nodes.numbers():
            watts = self.watts_on(number)
            part, held, given = self._part_of(number)
            extra = self._recorded_rise(watts, part, given)
            tenant = self.tenants[number] = Tenant(self.account, watts, part, held, extra)
            if number not in site.shared:
                site.shared[number] = SharedNode(site.timeline, site.kinds[number].usual)
            node = site.shared[number]
            node.settle()
            node.tenants.append(tenant)
            if self.is_steady and self._recorded is None:
                node.feeds.append(Feed(tenant, False, part * watts.cores * self._load))
                node.feeds.append(Feed(tenant, True, given * self._load))
            node.update()

    def _part_of(self, node: int) -> tuple[float, float, float]:
        """The part of a node's cores that it holds, the GPUs that it holds, and those it uses."""
        allocation, watts = self.allocation, self.watts_on(node)
        if allocation.shares is None:
            return 1.0, watts.gpus, float(allocation.gpus)
        if not self._shares:
            self._shares = dict(zip(allocation.nodes.numbers(), allocation.shares, strict=True))
        part, gpus = _held_of(watts, self._shares[node])
        return part, gpus, self._shares[node].gpus

    # What its work draws.

    def feeds_nodes(self, is_gpu: bool) -> bool:
        """Without oversubscription, a job's GPUs are its own."""
        return self.site.oversubscribes if is_gpu else bool(self.tenants)

    def plan_of(self, work: FixedWork) -> _FoldPlan:
        plan = self._plans.get(work)
        if plan is None:
            loads = []
            for nodes in _loaded_nodes(work, {}) if self.tenants else {}:
                for is_gpu in False, True:
                    if self.feeds_nodes(is_gpu):
                        course = Course.of(work, partial(self._busy_among, nodes, is_gpu))
                        if course.total:
                            loads.append((nodes, is_gpu, course))
            if len(self._plans) == _MOST_REMEMBERED:
                self._plans.clear()
            plan = self._plans[work] = _FoldPlan(Course.of(work, self._watts_of), loads)
        return plan

    def groups_in(self, demand: Demand) -> list[tuple[Watts, float, int]]:
        """The kinds of nodes in a flow: their watts, busy cores at the rate 1, and number."""
        groups = self._flows.get(demand)
        if groups is None:
            counts: dict[tuple[Watts, float], int] = {}
            for name, cores in demand.core_seconds:
                key = self.watts_on(self.site.number_of(name)), cores
                counts[key] = counts.get(key, 0) + 1
            if len(self._flows) == _MOST_REMEMBERED:
                self._flows.clear()
            groups = self._flows[demand] = [(key[0], key[1], n) for key, n in counts.items()]
        return groups

    def _watts_of(self, load: Load) -> float:
        """The nodes of a load are those of a cohort, and so are alike."""
        if not load.nodes.size:
            return 0.0
        watts, each = self.watts_on(load.nodes.first), 0.0
        if not self.feeds_nodes(False):
            each += watts.rise(self._busy(load, False))
        if not self.feeds_nodes(True):
            each += watts.gpu_rise * self._busy(load, True)
        return each * load.nodes.size

    def _busy_among(self, nodes: NodeList, is_gpu: bool, load: Load) -> float:
        return self._busy(load, is_gpu) if load.nodes is nodes else 0.0

    def _busy(self, load: Load, is_gpu: bool) -> float:
        """The cores or GPUs that a load keeps busy on each of its nodes."""
        if load.resource is Resource.ALL_HELD:
            part, _, gpus = self._part_of(load.nodes.first)
            return self._load * (gpus if is_gpu else part * self.watts_on(load.nodes.first).cores)
        return load.value if load.resource is (Resource.GPU if is_gpu else Resource.CPU) else 0.0


def _held_of(watts: Watts, share: Share) -> tuple[float, float]:
    """The part of a node's cores, and how many of its GPUs, a share keeps from other jobs."""
    if share.amounts[0] == ALONE:
        return 1.0, watts.gpus
    return share.cores / watts.cores, share.gpus


def _loaded_nodes(work: FixedWork, found: dict[NodeList, None]) -> dict[NodeList, None]:
    for load in work.loads:
        if load.nodes.size:
            found[load.nodes] = None
    for part in work.parts:
        if isinstance(part, Repeat):
            _loaded_nodes(part.work, found)
    return found


class Source:
    """Something that loads a job's nodes, from `start` to `stop`, at the timeline's time."""

    def __init__(self, job: int) -> None:
        self.job = job
        self._stay: Stay | None = None
        self._steady = 0
        self._varying: FoldDraw | None = None
        self._feeds: list[tuple[SharedNode, Feed]] = []

    def start(self, stay: Stay) -> None:
        self._stay = stay
        self._load(stay)

    def stop(self) -> None:
        stay, self._stay = self._stay, None
        if stay is None:
            return
        stay.account.draw(-self._steady)
        if self._varying is not None:
            stay.site.timeline.remove(self._varying)
        for node, feed in self._feeds:
            node.settle()
            node.feeds.remove(feed)
            node.update()
        self._steady, self._varying, self._feeds = 0, None, []

    def _load(self, stay: Stay) -> None:
        raise NotImplementedError

    def _draw(self, stay: Stay, watts: float) -> None:
        self._steady = nanowatts(watts)
        stay.account.draw(self._steady)

    def _feed(self, stay: Stay, number: int, feed: Feed) -> None:
        node = stay.site.shared[number]
        node.settle()
        node.feeds.append(feed)
        node.update()
        self._feeds.append((node, feed))


@final
class FoldSource(Source):
    """A fold, which it reads in closed form."""

    def __init__(self, job: int, fold: Fold) -> None:
        super().__init__(job)
        self._fold = fold

    def _load(self, stay: Stay) -> None:
        repeat, timeline = self._fold.repeat, stay.site.timeline
        plan, origin = stay.plan_of(repeat.work), self._fold.clock.kernel_time(repeat.offset)
        course = plan.watts.repeated(repeat.period, repeat.count)
        if course.is_constant():
            self._draw(stay, course.step_at(0.0)[0])
        else:
            self._varying = FoldDraw(stay.account, course, origin, timeline.time)
            timeline.add(self._varying)
        for nodes, is_gpu, once in plan.loads:
            course = once.repeated(repeat.period, repeat.count)
            for number in nodes.numbers():
                feed = Feed(stay.tenants[number], is_gpu, course.step_at(0.0)[0])
                if not course.is_constant():
                    feed.course, feed.origin = course, origin
                self._feed(stay, number, feed)


@final
class FlowSource(Source):
    """A flow that computes, at the `rate` that its solver gives it."""

    def __init__(self, demand: Demand) -> None:
        super().__init__(demand.tenant.job)
        self.rate = 0.0
        self._demand = demand

    def _load(self, stay: Stay) -> None:
        if stay.feeds_nodes(False):
            for name, cores in self._demand.core_seconds:
                number = stay.site.number_of(name)
                self._feed(stay, number, Feed(stay.tenants[number], False, cores * self.rate))
            return
        total = 0.0
        for watts, cores, count in stay.groups_in(self._demand):
            total += count * watts.rise(cores * self.rate)
        self._draw(stay, total)


@final
class NodeSource(Source):
    """So many `busy` cores or GPUs of one node."""

    def __init__(self, job: int, node: int, is_gpu: bool, busy: float) -> None:
        super().__init__(job)
        self._node = node
        self._is_gpu = is_gpu
        self._busy = busy

    def _load(self, stay: Stay) -> None:
        watts = stay.watts_on(self._node)
        if stay.feeds_nodes(self._is_gpu):
            self._feed(stay, self._node, Feed(stay.tenants[self._node], self._is_gpu, self._busy))
        else:
            self._draw(
                stay, watts.gpu_rise * self._busy if self._is_gpu else watts.rise(self._busy)
            )
