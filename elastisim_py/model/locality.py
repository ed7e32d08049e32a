"""Where a node hangs in the network."""

from __future__ import annotations

from itertools import accumulate
from operator import mul

from elastisim_py.model.platform import Cluster, Platform


def localities(platform: Platform) -> list[tuple[str, ...]]:
    """For each node, the zones and switches above it, outermost first."""
    sizes = {name: _group_sizes(cluster) for name, cluster in platform.clusters.items()}
    known: dict[object, tuple[str, ...]] = {}
    paths = []
    for node in platform.nodes:
        groups: tuple[int | str, ...]
        if node.zone in sizes:
            groups = tuple(node.position // size for size in sizes[node.zone])
        else:
            groups = platform.zones.sole_neighbour(node.zone, node.name)
        if (key := (node.zone, groups)) not in known:
            own = (f"{node.zone}/{level}.{group}" for level, group in enumerate(groups, 1))
            known[key] = (*platform.zones.above(node.zone), *own)
        paths.append(known[key])
    return paths


def _group_sizes(cluster: Cluster) -> list[int]:
    """The number of nodes below a switch of each level, largest first, without the whole."""
    if cluster.topology == "FLAT" or not cluster.shape:
        return []
    if cluster.topology == "DRAGONFLY":
        fan_outs = [level[0] for level in reversed(cluster.shape)]
    else:
        fan_outs = list(cluster.shape[1 if cluster.topology == "FAT_TREE" else 0])
    return list(accumulate(fan_outs[:-1], mul))[::-1]
