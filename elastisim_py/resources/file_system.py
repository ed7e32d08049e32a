"""The parallel file system.

Where only PFS flows meet on its links, and all of them are alike but for their size, each gets an
equal share: a `FlowPool`. A flow cannot move between a pool and SimGrid on its way, so the choice
is made once, for the whole run.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from elastisim_py.core.kernel import Kernel
from elastisim_py.model.platform import Host, Platform
from elastisim_py.resources.network import Network
from elastisim_py.resources.operations import CannotRunError, SharedWork
from elastisim_py.resources.sharing import Flows, Server
from elastisim_py.resources.simgrid_solver import Link

_IN_POOL = "PFS traffic, shared in closed form"


class _Shape(NamedTuple):
    """A flow of one byte: its part on each shared link, its least time, and its own links' load."""

    shared: tuple[tuple[Link, float], ...]
    least_time: float
    own_link_seconds: float


class FlowPool:
    def __init__(self, kernel: Kernel, shape: _Shape, network: Network) -> None:
        self.server = Server(kernel, 1, self._rates)
        self.parts = {link.name: part for link, part in shape.shared}
        self.link_seconds = shape.own_link_seconds + network.link_seconds(dict(shape.shared))
        self._least_time = shape.least_time
        self._shared_time = max((part / link.bandwidth for link, part in shape.shared), default=0.0)

    def _rates(self, numbers: Sequence[int]) -> Sequence[float]:
        return (1 / max(self._least_time, numbers[0] * self._shared_time),)


class Path(NamedTuple):
    pool: FlowPool
    latency: float


class FileSystem:
    """`obstacle`, if not empty, is why the flows are left to SimGrid."""

    def __init__(
        self, platform: Platform, network: Network, obstacle: str, has_traffic: bool
    ) -> None:
        self._platform = platform
        self._network = network
        self._paths: dict[tuple[str, tuple[str, ...], bool], Path] = {}
        self.pools: list[FlowPool] = []
        self.obstacle = obstacle or network.obstacle
        if not self.obstacle and has_traffic and not network.crossbar(platform.nodes):
            self.obstacle = "PFS traffic can meet traffic between nodes"
        if not self.obstacle and not self._form_pools():
            self.obstacle = "nodes reach the PFS in different ways"

    def path(self, node: Host, *, writing: bool) -> Path | None:
        return self._paths.get((self._platform.reach(node), node.hardware.pfs_targets, writing))

    def keeps_in_step(self, nodes: Sequence[Host]) -> bool:
        """Whether these nodes' equal flows end together, if their own links carry no others."""
        cluster = self._platform.clusters.get(nodes[0].zone)
        is_flat = cluster is not None and cluster.has_own_links
        return is_flat and len({node.zone for node in nodes}) == 1

    def transfer(
        self, nodes: Sequence[Host], amount: float, *, writing: bool, server: str
    ) -> SharedWork:
        """Each of the nodes, which are in step, moves `amount` bytes.

        If the platform has the named `server`, it takes the place of the nodes' own.
        """
        if path := self.path(nodes[0], writing=writing):
            flows = partial(Flows, path.pool.server, 0, amount, len(nodes), path.latency)
            return SharedWork(flows, _IN_POOL)
        targets = (server,) if server in self._platform.servers else nodes[0].hardware.pfs_targets
        for source, destination in self._ends(nodes[0], targets, writing):
            self._network.require_route(source, destination)
        each = amount / len(targets)
        transfers = [
            (0, target, each) if writing else (target, 0, each)
            for target in range(1, len(targets) + 1)
        ]
        simgrid = self._network.simgrid
        tasks = [simgrid.parallel_task([node.name, *targets], (), transfers) for node in nodes]
        return SharedWork(partial(simgrid.start, *tasks), self.obstacle)

    def _ends(self, node: Host, targets: Sequence[str], writing: bool) -> list[tuple[Host, Host]]:
        if not targets:
            raise CannotRunError("the platform has no host with pfs_host=true")
        servers = (self._platform.servers[name] for name in targets)
        return [(node, server) if writing else (server, node) for server in servers]

    def _form_pools(self) -> bool:
        pools: dict[_Shape, FlowPool] = {}
        paths = {}
        sites = {(self._platform.reach(n), n.hardware.pfs_targets): n for n in self._platform.nodes}
        for key, node in sites.items():
            cluster = self._platform.clusters.get(node.zone)
            if cluster and not cluster.has_own_links:
                return False
            targets = node.hardware.pfs_targets
            for writing in (False, True):
                ends = self._ends(node, targets, writing) if targets else []
                if not ends or not all(self._platform.connects(*pair) for pair in ends):
                    continue  # `transfer` says so, if a job ever tries
                shape, latency = self._survey(node, ends)
                if shape is None:
                    return False
                if shape not in pools:
                    pools[shape] = FlowPool(self._network.simgrid.kernel, shape, self._network)
                paths[*key, writing] = Path(pools[shape], latency)
        links = [link for shape in pools for link, _ in shape.shared]
        if len(set(links)) < len(links):
            return False
        self._paths, self.pools = paths, list(pools.values())
        return True

    def _survey(self, node: Host, ends: list[tuple[Host, Host]]) -> tuple[_Shape | None, float]:
        routes = [self._network.simgrid.route(a.name, b.name) for a, b in ends]
        parts: dict[Link, float] = defaultdict(float)
        for route in routes:
            for link in route.links:
                parts[link] += 1 / len(routes)
        latency = max(route.latency for route in routes)
        if not parts or any(link.is_fat_pipe for link in parts):
            return None, latency
        own = {link: part for link, part in parts.items() if self._is_own(node, link)}
        times = [part / link.bandwidth for link, part in own.items()]
        least_time = max([self._network.window_time(latency, 1 / len(routes)), *times])
        shared = tuple(sorted(item for item in parts.items() if item[0] not in own))
        return _Shape(shared, least_time, self._network.link_seconds(own)), latency

    def _is_own(self, node: Host, link: Link) -> bool:
        return self._platform.is_own_link(node, link.name)

    def load_on(self, links: Iterable[str]) -> float:
        """The bytes/s that the pools put on these links."""
        return math.fsum(
            pool.server.throughput * pool.parts.get(link, 0.0)
            for link in links
            for pool in self.pools
        )
