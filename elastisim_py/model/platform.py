"""A machine: what the batch system and the shortcuts need to know of a SimGrid platform."""

from __future__ import annotations

from enum import Enum
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from elastisim_py.model.power import Power
from elastisim_py.model.request import BURST_BUFFER, CORES, GPUS, MEMORY, Named
from elastisim_py.model.zones import Zones


class NodeType(Enum):
    COMPUTE_NODE = 0
    COMPUTE_NODE_WITH_BB = 1
    COMPUTE_NODE_WIDE_STRIPED_BB = 2


class Health(Enum):
    """Whether a node is in service, from the best to the worst. Jobs stay on one that drains."""

    UP = "up"
    DRAINING = "draining"
    DOWN = "down"


class NodeState(Enum):
    FREE = 0
    ALLOCATED = 1
    RESERVED = 2


class Hardware(Struct, frozen=True, kw_only=True, cache_hash=True):
    """What a compute node is made of. Speeds are in flop/s, bandwidths in bytes/s.

    `speed` is that of one core. A size of 0 bytes is unknown. `counts` are its other resources.
    """

    speed: float
    type: NodeType = NodeType.COMPUTE_NODE
    num_gpus: int = 0
    gpu_speed: float = 0.0
    gpu_link_bandwidth: float = 0.0
    gpu_memory: float = 0.0  # bytes on each; 0 if unknown
    disk_read_bandwidth: float = 0.0
    disk_write_bandwidth: float = 0.0
    flops_per_byte: float = 0.0
    pfs_targets: tuple[str, ...] = ()
    cores: int = 1
    memory: float = 0.0
    burst_buffer_capacity: float = 0.0
    gpu_type: str = ""
    features: tuple[str, ...] = ()
    counts: Named = ()
    power: Power | None = None  # all compute nodes have it, or none

    def resources(self) -> dict[str, float]:
        """What jobs can ask for of it, by name."""
        amounts = {
            CORES: self.cores,
            MEMORY: self.memory,
            GPUS: self.num_gpus,
            BURST_BUFFER: self.burst_buffer_capacity,
            **dict(self.counts),
        }
        return {name: float(amount) for name, amount in amounts.items() if amount}


class Cluster(Struct, frozen=True, kw_only=True):
    """A `<cluster>`. It is `self_contained` if no outside route uses its hosts or their links."""

    topology: str
    shape: tuple[tuple[int, ...], ...]
    bandwidth: float
    latency: float
    split_duplex: bool
    limiter_bandwidth: float
    has_backbone: bool
    self_contained: bool = True

    @property
    def has_own_links(self) -> bool:
        """Whether each host hangs on one switch, by links that carry only its own traffic."""
        return self.topology == "FLAT" and self.self_contained


class Host(Struct, frozen=True, gc=False):
    """In a cluster, `number` is the host's radical and `position` its index.

    `properties` are all that its file states, as text. They are no part of its `Hardware`, by which
    nodes are grouped, since a serial number would make a group of each.
    """

    name: str
    zone: str
    hardware: Hardware
    number: int = 0
    position: int = 0
    properties: tuple[tuple[str, str], ...] = ()


class GatewayLimit(Struct, frozen=True):
    """The hosts of a cluster through which all PFS traffic passes, if their links are its limit."""

    hosts: tuple[str, ...]
    bandwidth: float
    file_system_bandwidth: float


class StateProfile(Struct, frozen=True):
    """The times at which a node is turned on (true) or off. They recur after a `period` above 0."""

    changes: tuple[tuple[float, bool], ...]
    period: float


class Platform(Struct, frozen=True, kw_only=True, eq=False, dict=True):
    """A machine. `nodes` is in the natural order of their names; a node's index is its number.

    `xml` is the text that SimGrid is given: the user's, cleaned, with the same line numbers.
    `portable_xml` is for projects: it keeps the hosts' `state_profiles`, and has absolute paths.

    `access_links` names the declared links that only routes to or from one compute node can use.
    `has_profiles` says whether SimGrid has any to follow. Its actor runs on `actor_host`.
    """

    source: str
    xml: str
    portable_xml: str
    nodes: tuple[Host, ...]
    servers: dict[str, Host]
    accelerators: tuple[Host, ...]
    clusters: dict[str, Cluster]
    zones: Zones
    link_bandwidths: dict[str, float]
    access_links: frozenset[str]
    options: dict[str, str]
    has_profiles: bool
    profile_files: tuple[Path, ...]
    state_profiles: dict[str, StateProfile]
    actor_host: str
    gateway_limit: GatewayLimit | None = None

    @cached_property
    def node_ids(self) -> list[int]:
        """Each node's id, by which ElastiSim's schedulers know it: its place in text order."""
        ids = [0] * len(self.nodes)
        for identifier, number in enumerate(self.nodes_by_id):
            ids[number] = identifier
        return ids

    @cached_property
    def nodes_by_id(self) -> list[int]:
        """The numbers of the nodes, in the order of their ids."""
        names = [node.name for node in self.nodes]
        return sorted(range(len(names)), key=names.__getitem__)

    def reach(self, host: Host) -> str:
        """A key that is the same for hosts that have routes to the same other hosts."""
        return host.zone if host.zone in self.clusters else host.name

    def connects(self, source: Host, destination: Host) -> bool:
        return self.zones.connects(source.name, source.zone, destination.name, destination.zone)

    def is_own_link(self, node: Host, link: str) -> bool:
        """Whether no other node can use `link`, which lies on a route to or from `node`."""
        cluster = self.clusters.get(node.zone)
        if cluster is None:
            return link in self.access_links
        own = f"{node.zone}_link_{node.number}"
        is_its_link = link in (own, f"{own}_UP", f"{own}_DOWN", f"{own}_limiter")
        return is_its_link and cluster.has_own_links
