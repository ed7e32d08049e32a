"""The parallel file system: each rank's reads and writes are flows between its node and servers."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from elastisim_py.model.platform import Host, Platform
from elastisim_py.resources.demands import Demand, Tenant
from elastisim_py.resources.network import Network
from elastisim_py.resources.operations import CannotRunError


class FileSystem:
    """The servers of a platform, and how its nodes reach them."""

    def __init__(self, platform: Platform, network: Network) -> None:
        self._platform = platform
        self._network = network
        self._ways: dict[str, Hashable] = {}

    def keeps_in_step(self, nodes: Sequence[Host]) -> bool:
        """Whether these nodes' equal flows end together, if their own links carry no others."""
        sites = list({self._platform.reach(node): node for node in nodes}.values())
        clusters = [self._network.cluster_of(node) for node in sites]
        if any(cluster and not cluster.has_own_links for cluster in clusters):
            return len(nodes) == 1
        return len(sites) == 1 or len(set(map(self._way_to_servers, sites))) == 1

    def _way_to_servers(self, node: Host) -> Hashable:
        """Equal for nodes whose routes differ only in their own links, which are alike."""
        if node.name not in self._ways:
            way: list[Hashable] = []
            own: dict[str, int] = {}
            for server in self._platform.servers.values():
                for source, destination in ((node, server), (server, node)):
                    if not self._platform.connects(source, destination):
                        way.append(None)
                        continue
                    route = self._network.simgrid.route(source.name, destination.name)
                    way.append(route.latency)
                    for link in route.links:
                        if self._platform.is_own_link(node, link.name):
                            number = own.setdefault(link.name, len(own))
                            way.append((number, link.bandwidth, link.is_fat_pipe))
                        else:
                            way.append(link.name)
            self._ways[node.name] = tuple(way)
        return self._ways[node.name]

    def transfer(
        self, tenant: Tenant, node: Host, copies: int, amount: float, writing: bool, server: str
    ) -> Demand:
        """A node moves `amount` bytes, and `copies` - 1 others do so in step with it.

        If the platform has the named `server`, it takes the place of the node's own.
        """
        servers = self._platform.servers
        targets = (server,) if server in servers else node.hardware.pfs_targets
        if not targets:
            raise CannotRunError("the platform has no host with pfs_host=true")
        each = amount / len(targets)
        transfers = [
            (0, target, each) if writing else (target, 0, each)
            for target in range(1, len(targets) + 1)
        ]
        demand = self._network.demand(tenant, [node, *map(servers.__getitem__, targets)], transfers)
        if copies > 1:
            demand.multiply(copies, lambda link: self._platform.is_own_link(node, link.name))
        return demand
