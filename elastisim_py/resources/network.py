"""Traffic between nodes: how long it takes on links that are its own, by `ptask_L07`'s rules.

An activity that has its links to itself waits out the longest latency among its routes. Then all
its messages advance together, as fast as the fullest link and the TCP window of each route allow.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from elastisim_py.model.patterns import Messages
from elastisim_py.model.platform import Cluster, Host
from elastisim_py.model.settings import Scenario
from elastisim_py.resources.operations import CannotRunError
from elastisim_py.resources.simgrid_solver import Link, SimGrid

_TCP_GAMMA = "network/TCP-gamma"
_DEFAULT_TCP_GAMMA = 4194304.0
_OPTIONS_WITHOUT_EFFECT = ("contexts/", "debug/", "network/crosstraffic", "host/model", _TCP_GAMMA)


class Passage(NamedTuple):
    """`link_seconds` is bytes / bandwidth, summed over the links that `network_activity` counts."""

    latency: float = 0.0
    duration: float = 0.0
    link_seconds: float = 0.0


class Network:
    """`obstacle`, if not empty, is why the closed forms hold nowhere on this platform."""

    def __init__(self, scenario: Scenario, simgrid: SimGrid) -> None:
        self.simgrid = simgrid
        self._platform = platform = scenario.platform
        settings = scenario.settings
        self._pfs_links = {*settings.pfs_read_links, *settings.pfs_write_links}
        options = platform.options | _options_in(scenario.simgrid_flags)
        self._tcp_gamma = float(options.get(_TCP_GAMMA, _DEFAULT_TCP_GAMMA))
        self._connected: set[tuple[str, str]] = set()
        self._route = lru_cache(maxsize=1 << 16)(simgrid.route)
        self.obstacle = ""
        if not all(option.startswith(_OPTIONS_WITHOUT_EFFECT) for option in options):
            self.obstacle = "a SimGrid option changes the model"
        elif not self._pfs_links <= platform.link_bandwidths.keys() - platform.access_links:
            self.obstacle = "a link of a node is named as a PFS link"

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

    def crossbar(self, hosts: Sequence[Host]) -> Cluster | None:
        """The cluster, if all `hosts` hang on one switch that never limits them."""
        cluster = self.cluster_of(hosts[0])
        if cluster and cluster.has_own_links:
            is_whole = len({host.zone for host in hosts}) == 1
            return cluster if is_whole and not cluster.has_backbone else None
        return None

    def passage(self, hosts: Sequence[Host], messages: Messages) -> Passage | None:
        """None if the messages cross a link that another job can reach."""
        if len(hosts) > 1 and any(messages.listed[:: len(hosts) + 1]):
            return None  # a rank sends to itself, over a loopback that hosts may share
        if cluster := self.crossbar(hosts):
            return self._on_crossbar(cluster, hosts[0].zone, messages)
        carried: dict[Link, float] = defaultdict(float)
        latency = window_time = 0.0
        for sender, receiver, amount in messages.pairs():
            source, destination = hosts[sender], hosts[receiver]
            self.require_route(source, destination)
            route = self._route(source.name, destination.name)
            # On a route without links, as under Vivaldi routing, SimGrid has rules of its own.
            if not route.links or not self._is_private(source, destination, route.links):
                return None
            for link in route.links:
                carried[link] += amount
            latency = max(latency, route.latency)
            window_time = max(window_time, self.window_time(route.latency, amount))
        fullest = max((amount / link.bandwidth for link, amount in carried.items()), default=0.0)
        return Passage(latency, max(fullest, window_time), self.link_seconds(carried))

    def link_seconds(self, carried: Mapping[Link, float]) -> float:
        counted = (item for item in carried.items() if self.is_counted(item[0].name))
        return math.fsum(amount / link.bandwidth for link, amount in counted)

    def _on_crossbar(self, cluster: Cluster, name: str, messages: Messages) -> Passage:
        most = messages.extremes()
        if not most.total:
            return Passage()
        latency = 2 * cluster.latency
        on_a_link = max(most.sent, most.received) if cluster.split_duplex else most.both
        duration = max(
            on_a_link / cluster.bandwidth,
            most.both / (cluster.limiter_bandwidth or math.inf),
            self.window_time(latency, most.pair),
        )
        link_seconds = 2 * most.total / cluster.bandwidth * self.is_counted(f"{name}_link")
        return Passage(latency, duration, link_seconds)

    def _is_private(self, source: Host, destination: Host, links: Sequence[Link]) -> bool:
        if any(link.is_fat_pipe for link in links):
            return False
        cluster = self.cluster_of(source)
        if cluster and cluster.topology in ("FAT_TREE", "DRAGONFLY"):
            # Two links lead to a switch and straight back, so each is one of the hosts' own.
            return source.zone == destination.zone and cluster.self_contained and len(links) == 2
        is_own = self._platform.is_own_link
        return all(is_own(source, link.name) or is_own(destination, link.name) for link in links)


def _options_in(flags: Sequence[str]) -> dict[str, str]:
    settings = (flag.removeprefix("--cfg=") for flag in flags if flag.startswith("--cfg="))
    words = (word for setting in settings for word in setting.replace(",", " ").split())
    return {name: value for name, _, value in (word.partition(":") for word in words)}
