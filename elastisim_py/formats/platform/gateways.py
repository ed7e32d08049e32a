"""Finds a file system that is slower than its links, since it hangs on hosts of a cluster."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from elastisim_py.formats.platform.elements import Element
from elastisim_py.model.platform import Cluster, GatewayLimit, Host
from elastisim_py.model.zones import Zones


def gateway_limit(
    routes: Iterable[Element],
    servers: Iterable[Host],
    zones: Zones,
    cluster_of: Mapping[str, Cluster],
    bandwidths: Mapping[str, float],
) -> GatewayLimit | None:
    """The tighter of the two directions. `cluster_of` has the gateways that are in a cluster."""
    storage = {zone for server in servers for zone in zones.path(server.zone)}
    # By whether they carry writes: the gateways, and each route's narrowest link.
    gateways: dict[bool, dict[str, float]] = {False: {}, True: {}}
    links: dict[bool, dict[str, float]] = {False: {}, True: {}}
    for route in routes:
        hops = {
            hop["id"]: bandwidths.get(hop["id"]) or bandwidths.get(f"{hop['id']}_UP")
            for hop in route.children
        }
        known = {name: bandwidth for name, bandwidth in hops.items() if bandwidth}
        for near, far in ("src", "dst"), ("dst", "src"):
            gateway = route[f"gw_{near}"]
            if not (known and gateway in cluster_of and route[far] in storage):
                continue
            narrowest = min(known, key=known.__getitem__)
            for writes in [near == "src"] if route["symmetrical"] == "NO" else [False, True]:
                gateways[writes][gateway] = _host_bandwidth(cluster_of[gateway])
                links[writes][narrowest] = known[narrowest]
    limits = [
        GatewayLimit(tuple(hosts), sum(hosts.values()), sum(links[writes].values()))
        for writes, hosts in gateways.items()
    ]
    tight = [limit for limit in limits if limit.bandwidth < limit.file_system_bandwidth]
    return min(tight, key=lambda each: each.bandwidth / each.file_system_bandwidth, default=None)


def _host_bandwidth(cluster: Cluster) -> float:
    """Of all the links of one host, in one direction."""
    count = 1
    if cluster.shape and cluster.topology == "TORUS":
        count = 2 * len(cluster.shape[0])
    elif cluster.shape and cluster.topology == "FAT_TREE":
        count = cluster.shape[2][0] * cluster.shape[3][0]
    return count * cluster.bandwidth
