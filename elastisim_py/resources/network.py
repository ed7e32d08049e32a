"""The links and CPUs that parallel tasks run on, by the rules of SimGrid's `ptask_L07`.

A task waits out the longest latency among its routes. Then all its messages advance together, as
fast as its links, its CPUs and the TCP window of each route allow. Our own solver works that out,
unless the run has profiles, or options that change the model, or no shortcuts. Then SimGrid does.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Final, final

from elastisim_py.core.kernel import Activity, window
from elastisim_py.model.patterns import Messages, TrafficPattern
from elastisim_py.model.platform import Cluster, Host
from elastisim_py.model.settings import Scenario
from elastisim_py.resources.demands import (
    Constraint,
    Demand,
    RateWatcher,
    Tenant,
    Transfer,
    Use,
    solvable,
)
from elastisim_py.resources.flow_solver import Flow, FlowSolver, load_on, rate_of
from elastisim_py.resources.operations import CannotRunError
from elastisim_py.resources.own_cores import OwnCores
from elastisim_py.resources.routes import Footprint, Routes
from elastisim_py.resources.simgrid_solver import SPARE_SPEED, ParallelTask, SimGrid

_TCP_GAMMA: Final = "network/TCP-gamma"
_DEFAULT_TCP_GAMMA: Final = 4194304.0
_OPTIONS_WITHOUT_EFFECT: Final = (
    "contexts/",
    "debug/",
    "network/crosstraffic",
    "host/model",
    _TCP_GAMMA,
)


@final
class Passage:
    """`link_seconds` is bytes / bandwidth, summed over the links that `network_activity` counts."""

    def __init__(self, latency: float, duration: float, link_seconds: float) -> None:
        self.latency = latency
        self.duration = duration
        self.link_seconds = link_seconds


@final
class Network:
    """`obstacle`, if not empty, is why the closed forms hold nowhere on this platform.

    `time_lost` has, for each job that others have slowed, by how many seconds. `on_start` is for
    a meter, and is told of each flow. So is `watch_computing`, for each that computes.
    """

    def __init__(self, scenario: Scenario, simgrid: SimGrid) -> None:
        self.simgrid = simgrid
        self.time_lost: dict[int, float] = {}
        self.on_start: Callable[[Demand, Activity], None] | None = None
        self.watch_computing: Callable[[Demand], RateWatcher] | None = None
        self._kernel = simgrid.kernel
        self._platform = platform = scenario.platform
        settings = scenario.settings
        self._pfs_links = {*settings.pfs_read_links, *settings.pfs_write_links}
        self._tcp_gamma = float(_options(scenario).get(_TCP_GAMMA, _DEFAULT_TCP_GAMMA))
        self._connected: set[tuple[str, str]] = set()
        self._links: dict[str, Constraint] = {}
        self._cpus: dict[str, Constraint] = {}
        self._routes = Routes(platform, self._look_up)
        self._demands = 0
        self.obstacle = ""
        if not _keeps_model(scenario):
            self.obstacle = "a SimGrid option changes the model"
        elif not self._pfs_links <= platform.link_bandwidths.keys() - platform.access_links:
            self.obstacle = "a link of a node is named as a PFS link"
        self._solver: FlowSolver | None = None
        if is_solved_by_simgrid(scenario):
            self._kernel.solver = simgrid
        else:
            self._solver = FlowSolver(self._kernel, self._ended)
        self.own_cores: OwnCores | None = None
        if scenario.inventory is not None:
            self.own_cores = OwnCores(simgrid if self._solver is None else None)

    # The platform

    def is_counted(self, link: str) -> bool:
        """Whether the link counts in `network_activity`."""
        return "loopback" not in link and "_limiter" not in link and link not in self._pfs_links

    def window_time(self, latency: float, amount: float) -> float:
        """The least time that the TCP window allows for `amount` bytes."""
        return 2 * latency * amount / self._tcp_gamma if self._tcp_gamma > 0 else 0.0

    def require_route(self, source: Host, destination: Host) -> None:
        sites = self._platform.reach(source), self._platform.reach(destination)
        if sites not in self._connected:
            if not self._platform.connects(source, destination):
                raise CannotRunError(f"there is no route from {source.name} to {destination.name}")
            self._connected.add(sites)

    def cluster_of(self, host: Host) -> Cluster | None:
        return self._platform.clusters.get(host.zone)

    def common_cluster(self, hosts: Sequence[Host]) -> Cluster | None:
        zone = hosts[0].zone
        return self.cluster_of(hosts[0]) if all(host.zone == zone for host in hosts) else None

    def _link(self, name: str) -> Constraint:
        constraint = self._links.get(name)
        if constraint is None:
            link = self.simgrid.link(name)
            constraint = Constraint(name, link.bandwidth, link.is_fat_pipe)
            constraint.is_link = True
            constraint.is_counted = self.is_counted(name)
            if name in self._platform.link_bandwidths:  # `Routes` finds out about a cluster's links
                constraint.is_shared_link = name not in self._platform.access_links
            self._links[name] = constraint
        return constraint

    def _cpu(self, tenant: Tenant, host: Host) -> Constraint:
        if self.own_cores is not None:
            return self.own_cores.cpu(tenant, host)
        constraint = self._cpus.get(host.name)
        if constraint is None:
            capacity = self.simgrid.cores(host.name) * host.hardware.speed
            constraint = self._cpus[host.name] = Constraint(host.name, capacity, False)
        return constraint

    def _look_up(self, source: str, destination: str) -> tuple[list[Constraint], float]:
        names, latency = self.simgrid.link_names(source, destination)
        return [self._link(name) for name in names], latency

    # Closed forms

    def on_crossbar(self, hosts: Sequence[Host], messages: Messages) -> Passage | None:
        """The messages' course, if all hosts hang on one switch that never limits them."""
        if len(hosts) == 1:
            return Passage(0.0, 0.0, 0.0)
        if any(messages.listed[:: len(hosts) + 1]):
            return None  # a rank sends to itself, over a loopback that hosts may share
        cluster = self.common_cluster(hosts)
        if cluster and cluster.has_own_links and not cluster.has_backbone:
            return self.on_one_switch(cluster, hosts[0].zone, messages)
        return None

    def on_one_switch(self, cluster: Cluster, name: str, messages: Messages) -> Passage:
        """The course that the messages would take if the cluster were a crossbar."""
        most = messages.extremes()
        if not most.total:
            return Passage(0.0, 0.0, 0.0)
        latency = 2 * cluster.latency
        on_a_link = max(most.sent, most.received) if cluster.split_duplex else most.both
        duration = max(
            on_a_link / cluster.bandwidth,
            most.both / (cluster.limiter_bandwidth or math.inf),
            self.window_time(latency, most.pair),
        )
        link_seconds = 2 * most.total / cluster.bandwidth * self.is_counted(f"{name}_link")
        return Passage(latency, duration, link_seconds)

    # Demands

    def exchange(
        self, tenant: Tenant, hosts: Sequence[Host], messages: Messages, flops: Sequence[float]
    ) -> Demand:
        """The messages of a pattern, and for each host the flops, if any are coupled to them."""
        if len({self._platform.reach(host) for host in hosts}) > 1:
            for sender, receiver, _ in messages.pairs():
                self.require_route(hosts[sender], hosts[receiver])
        if messages.pattern is TrafficPattern.ALL_TO_ALL and len(hosts) > 1 and messages.each:
            footprint = self._routes.all_to_all(hosts, solvable(messages.each))
        else:
            footprint = self._routes.footprint(hosts, messages.pairs())
        demand = self._demand(tenant, footprint, hosts, flops)
        if self.on_start is not None:
            ideal = self._ideal_time(demand, hosts, messages)
            demand.placement_loss = max(0.0, demand.usual_time - ideal)
        if self._solver is None:
            demand.for_simgrid = cache(lambda: self._task(tenant, hosts, flops, messages.pairs()))
        return demand

    def _ideal_time(self, demand: Demand, hosts: Sequence[Host], messages: Messages) -> float:
        """What an exchange would take if its hosts hung on one switch that never limits them."""
        cluster = self.common_cluster(hosts)
        if cluster is None:
            own = [use.seconds for use in demand.uses if not use.constraint.is_shared_link]
            return demand.latency + max([1 / demand.bound, *own])
        passage = self.on_one_switch(cluster, hosts[0].zone, messages)
        return passage.latency + max(passage.duration, demand.computing_time)

    def demand(
        self,
        tenant: Tenant,
        hosts: Sequence[Host],
        transfers: Sequence[Transfer] = (),
        flops: Sequence[float] = (),
    ) -> Demand:
        """Transfers between some of the hosts, at most one for each pair, and each host's flops."""
        for sender, receiver, _ in transfers:
            self.require_route(hosts[sender], hosts[receiver])
        demand = self._demand(tenant, self._routes.footprint(hosts, transfers), hosts, flops)
        if self._solver is None:
            demand.for_simgrid = partial(self._task, tenant, hosts, flops, transfers)
        return demand

    def _demand(
        self, tenant: Tenant, footprint: Footprint, hosts: Sequence[Host], flops: Sequence[float]
    ) -> Demand:
        self._demands += 1
        demand = Demand(tenant, self._demands, footprint.latency)
        if footprint.in_flight and self._tcp_gamma > 0:
            demand.limit_to(self._tcp_gamma / (2 * footprint.in_flight))
        for link, weight in footprint.weights.items():
            demand.add(link, weight)
        for index, amount in enumerate(flops):
            if amount:
                host = hosts[index]
                cores = tenant.cores[host.name].used if tenant.cores else 1.0
                rate = host.hardware.speed * cores / solvable(amount)
                demand.limit_to(rate)
                demand.computing_time = max(demand.computing_time, 1 / rate)
                demand.add(self._cpu(tenant, host), solvable(amount))
                if self.watch_computing is not None:
                    demand.core_seconds.append((host.name, amount / host.hardware.speed))
        demand.usual_time = demand.latency + demand.duration
        return demand

    def _task(
        self,
        tenant: Tenant,
        hosts: Sequence[Host],
        flops: Sequence[float],
        transfers: Iterable[Transfer],
    ) -> ParallelTask:
        names, amounts = [host.name for host in hosts], list(flops)
        for index, amount in enumerate(flops):
            if amount and tenant.cores:
                # The node sets the pace of one core, by its profile; the spare host is the limit.
                cpu = self._cpu(tenant, hosts[index])
                amounts[index] = amount / tenant.cores[names[index]].used
                names.append(cpu.name)
                amounts.append(amount / cpu.capacity * SPARE_SPEED)
        return self.simgrid.parallel_task(names, amounts, transfers)

    # Flows

    def start(self, demand: Demand, part: float = 1.0) -> Activity:
        """Even a `part` of a demand has all of its latency."""
        # By the tenant's clock, and as if the part that is left out had taken its usual time.
        since = demand.tenant.clock.at(self._kernel.now)
        since -= (1 - part) * (demand.usual_time - demand.latency)
        return self._start(demand, part, since, self._kernel.now, demand.latency)

    def take_over(self, demand: Demand, started: float) -> Activity:
        """Goes on with a flow that a fold has run alone since it `started`."""
        return self._start(demand, 1.0, demand.tenant.clock.at(started), started, demand.latency)

    def replace(self, flow: Activity, old: Demand, new: Demand) -> Activity:
        """Cancels a flow, and runs what was left of it with other flops on the same hosts."""
        part, now = self.left_of(flow), self._kernel.now
        flow.cancel()
        if isinstance(flow, Flow):
            since, latency = flow.started, flow.latency_left
        else:
            since, latency = self.simgrid.times_of(flow)
        # The time that it has lost to other jobs so far still counts.
        since += (1 - part) * (old.usual_time - new.usual_time)
        new.has_met_other_jobs = new.has_met_other_jobs or old.has_met_other_jobs
        if self._solver is not None or not new.latency:
            return self._start(new, part, since, now, latency)
        links = [use.constraint.name for use in new.uses if use.constraint.is_link]
        with self.simgrid.latencies_times(latency / new.latency, links):
            return self._start(new, part, since, now, latency)

    def _start(
        self, demand: Demand, part: float, since: float, started: float, latency: float
    ) -> Activity:
        """`since` is what its delay by other jobs is measured from."""
        if not demand.is_placed:
            demand.place()
        demand.under_way += 1
        watcher = None
        if demand.core_seconds and self.watch_computing is not None:
            watcher = self.watch_computing(demand)
        activity: Activity
        if self._solver is not None:
            activity = flow = Flow(self._solver, demand, since, part)
            flow.watcher = watcher
            self._solver.move_from(flow, started + latency)
        else:
            assert demand.for_simgrid is not None
            # With profiles, and under other models, nothing is known of its duration.
            is_known = demand.is_for_one_use and not self._platform.has_profiles
            least_time = demand.duration if is_known else 0.0
            ended = partial(self._ended, demand)
            task = demand.for_simgrid()
            activity = self.simgrid.start(task, part, since, ended, latency, least_time)
            if watcher is not None:
                self.simgrid.watch_rate(activity, watcher, demand.rate_alone)
        if self.on_start is not None:
            self.on_start(demand, activity)
        return activity

    def _ended(self, demand: Demand, started: float, is_through: bool) -> None:
        demand.under_way -= 1
        if demand.is_for_one_use and demand.is_placed:
            demand.withdraw()
        if is_through and demand.has_met_other_jobs:
            lost = demand.tenant.clock.now - started - demand.usual_time
            if lost > 2 * window(self._kernel.now):
                job = demand.tenant.job
                self.time_lost[job] = self.time_lost.get(job, 0.0) + lost * demand.part_of_job

    def left_of(self, activity: Activity) -> float:
        """The part of a flow that is still to do, or was when it ended."""
        if self._solver is None:
            return self.simgrid.left_of(activity)
        return self._solver.left_of(activity)

    def one_finishing_by(self, time: float) -> Activity | None:
        return (self._solver or self.simgrid).one_finishing_by(time)

    # What the flows load at present. Folds are not in it.

    def link_load(self, name: str) -> float:
        """In bytes/s."""
        if self._solver is None:
            return self.simgrid.link_load(name)
        return load_on(self._link(name))

    def uses_of(self, link: str) -> list[Use]:
        return self._link(link).uses

    def cpu_load(self, host: Host) -> float:
        """In flop/s."""
        if self.own_cores is not None:
            return self.own_cores.load(host)
        if self._solver is None:
            return self.simgrid.host_load(host.name) if self.simgrid.is_busy else 0.0
        cpu = self._cpus.get(host.name)
        return load_on(cpu) if cpu else 0.0

    def summed_utilization(self) -> float:
        """Over the links that `network_activity` counts."""
        if self._solver is None:
            return self.simgrid.summed_utilization(self.is_counted)
        links: dict[Constraint, None] = {}
        shares = []
        for flow in self._solver.moving():
            for use in flow.demand.uses:
                if use.constraint.is_counted:
                    links[use.constraint] = None
                    # A demand lists the own links of only one of its copies.
                    shares.append((flow.demand.copies - use.count) * use.seconds * rate_of(flow))
        return math.fsum(shares + [load_on(link) / link.capacity for link in links])


def is_solved_by_simgrid(scenario: Scenario) -> bool:
    """Whether SimGrid runs the flows, and not our own solver."""
    is_usual = _keeps_model(scenario) and not scenario.platform.has_profiles
    return not (scenario.settings.shortcuts and is_usual)


def _keeps_model(scenario: Scenario) -> bool:
    return all(option.startswith(_OPTIONS_WITHOUT_EFFECT) for option in _options(scenario))


def _options(scenario: Scenario) -> dict[str, str]:
    flags = scenario.simgrid_flags
    settings = [flag.removeprefix("--cfg=") for flag in flags if flag.startswith("--cfg=")]
    words = [word for setting in settings for word in setting.replace(",", " ").split()]
    given = {word.partition(":")[0]: word.partition(":")[2] for word in words}
    return scenario.platform.options | given
