"""The network among a job's ranks, as a placement can know it in advance."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from elastisim_py.model.platform import Host
from elastisim_py.resources.network import Network


class Path(NamedTuple):
    """Paths sort from near to far. `byte_time` is the seconds per byte of a message alone on it."""

    latency: float
    links: int
    byte_time: float

    def seconds(self, size: float) -> float:
        return size and self.latency + size * self.byte_time


HERE = Path(0.0, 0, 0.0)


class Fabric:
    """`common` is the path between any two ranks, if it is the same for all."""

    def __init__(self, network: Network, hosts: Sequence[Host]) -> None:
        self._network = network
        self._hosts = hosts
        self._paths: dict[tuple[int, int], Path] = {}
        self._kinds: dict[Path, Path] = {}  # so that n² pairs share a few objects
        self.common: Path | None = None
        cluster = network.cluster_of(hosts[0])
        if len(hosts) == 1:
            self.common = HERE
        elif cluster and cluster.topology == "FLAT" and len({host.zone for host in hosts}) == 1:
            self.common = self.path(0, 1)

    def path(self, sender: int, receiver: int) -> Path:
        if sender == receiver:
            return HERE
        if path := self.common or self._paths.get((sender, receiver)):
            return path
        network = self._network
        links, latency = network.simgrid.route(self._hosts[sender].name, self._hosts[receiver].name)
        byte_time = 0.0
        if links:
            narrowest = min(link.bandwidth for link in links)
            byte_time = max(1 / narrowest, network.window_time(latency, 1.0))
        path = Path(latency, len(links), byte_time)
        self._paths[sender, receiver] = self._kinds.setdefault(path, path)
        return path

    def mean_path(self) -> Path:
        """Over one pair for each rank, at all distances in turn."""
        size = len(self._hosts)
        if self.common:
            return self.common
        paths = [self.path(rank, (2 * rank + 1) % size) for rank in range(size - 1)]
        latencies, _, byte_times = zip(*paths, strict=True)
        return Path(math.fsum(latencies) / len(paths), 0, math.fsum(byte_times) / len(paths))

    def access_bandwidth(self, rank: int) -> float | None:
        """Of the link by which the rank's messages leave; None if nothing tells."""
        hosts = self._hosts
        if cluster := self._network.cluster_of(hosts[rank]):
            return cluster.bandwidth
        other = hosts[rank - 1]
        links = self._network.simgrid.route(hosts[rank].name, other.name).links if hosts[1:] else ()
        return links[0].bandwidth if links else None
