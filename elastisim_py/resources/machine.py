"""The resources of a run, and which of them a job has to itself."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from functools import cached_property

from elastisim_py.core.kernel import Kernel
from elastisim_py.model.application import Application
from elastisim_py.model.errors import InputError
from elastisim_py.model.nodes import NodeList
from elastisim_py.model.platform import Host, NodeType
from elastisim_py.model.settings import Scenario
from elastisim_py.model.tasks import PfsIo, Resource
from elastisim_py.resources.file_system import FileSystem
from elastisim_py.resources.gpus import NodeGpus
from elastisim_py.resources.network import Network
from elastisim_py.resources.sharing import Server, disk
from elastisim_py.resources.simgrid_solver import SimGrid

SHORTCUTS_OFF = "shortcuts are off"
_PROFILE = "the platform has profiles"
_ASYNCHRONOUS = "asynchronous I/O"
_STRIPED = "wide-striped burst buffers"


def needs_simgrid(scenario: Scenario) -> bool:
    """Whether the jobs need routes, or SimGrid to share out what they contend for."""
    platform, settings, used = scenario.platform, scenario.settings, scenario.resources
    pfs_links = {*settings.pfs_read_links, *settings.pfs_write_links}
    return bool(
        used & {Resource.NETWORK, Resource.PFS}
        or _is_striping(scenario)
        or (Resource.CPU in used and _shared_everywhere(scenario))
        or platform.has_profiles
        or platform.options
        or not pfs_links <= platform.link_bandwidths.keys()
        or any(flag.startswith("--cfg") for flag in scenario.simgrid_flags)
    )


def _shared_everywhere(scenario: Scenario) -> str:
    """Why no resource counts as a job's own, if that is so."""
    if not scenario.settings.shortcuts:
        return SHORTCUTS_OFF
    return "oversubscription" if scenario.settings.allow_oversubscription else ""


def _is_striping(scenario: Scenario) -> bool:
    return Resource.BURST_BUFFER in scenario.resources and _any_striped(scenario.platform.nodes)


def _any_striped(hosts: Iterable[Host]) -> bool:
    return any(host.hardware.type is NodeType.COMPUTE_NODE_WIDE_STRIPED_BB for host in hosts)


def _pfs_obstacle(scenario: Scenario) -> str:
    """Why the jobs' flows to the file system have no closed form, on any network."""
    if reason := _shared_everywhere(scenario):
        return reason
    if Resource.PFS not in scenario.resources:
        return "no job uses the PFS"
    if scenario.platform.has_profiles:
        return _PROFILE
    if _is_striping(scenario):
        return _STRIPED
    tasks = [task for model in scenario.applications for task in model.tasks]
    names_servers = any(isinstance(task, PfsIo) and task.server for task in tasks)
    if names_servers and len(scenario.platform.servers) > 1:
        return "tasks name their PFS servers"
    if others := next(filter(None, (task.outside_partners() for task in tasks)), ""):
        return f"PFS traffic can meet that of {others}"
    if any(Resource.PFS in model.asynchronous_resources for model in scenario.applications):
        return _ASYNCHRONOUS
    return ""


class Machine:
    """The CPUs, GPUs, disks, network and file system of a run.

    `simgrid`, `network` and `file_system` exist only if `uses_simgrid`. Loading a large platform
    into SimGrid takes seconds, which jobs that only compute need not pay.
    """

    simgrid: SimGrid
    network: Network
    file_system: FileSystem

    def __init__(self, kernel: Kernel, scenario: Scenario, *, uses_simgrid: bool) -> None:
        self.kernel = kernel
        self.platform = platform = scenario.platform
        self.hosts = platform.nodes
        self.gpus: dict[int, NodeGpus] = {}
        self.uses_simgrid = uses_simgrid
        settings = scenario.settings
        self.shortcuts = settings.shortcuts
        self._disks: dict[int, Server] = {}
        self._everywhere = _shared_everywhere(scenario)
        self._is_striping = _is_striping(scenario)
        if uses_simgrid:
            self.simgrid = SimGrid(kernel, platform, scenario.simgrid_flags)
            self.network = Network(scenario, self.simgrid)
            has_traffic = Resource.NETWORK in scenario.resources
            obstacle = _pfs_obstacle(scenario)
            self.file_system = FileSystem(platform, self.network, obstacle, has_traffic)
        self.pfs_bandwidths = [
            math.fsum(map(self._bandwidth, links))
            for links in (settings.pfs_read_links, settings.pfs_write_links)
        ]

    def _bandwidth(self, link: str) -> float:
        try:
            return self.platform.link_bandwidths.get(link) or self.simgrid.link(link).bandwidth
        except KeyError:
            raise InputError(f"{self.platform.source}: it has no PFS link '{link}'") from None

    @cached_property
    def is_uniform(self) -> bool:
        return not any(self.kinds)

    @cached_property
    def kinds(self) -> list[int]:
        """A number for each node. Nodes of one kind take equally long for equal work."""
        keys: list[Hashable] = [host.hardware for host in self.hosts]
        if self.uses_simgrid and self.file_system.pools:
            path = self.file_system.path
            keys = [(h.hardware, path(h, writing=False), path(h, writing=True)) for h in self.hosts]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        return list(map(numbers.__getitem__, keys))

    def shared_resources(self, application: Application, nodes: NodeList) -> dict[Resource, str]:
        """The resources on which other jobs or ranks can delay a rank, each with the reason.

        The PFS is always one of them, but is listed only if it can hold up some ranks alone.
        """
        if self._everywhere:
            return dict.fromkeys(Resource, self._everywhere)
        shared: dict[Resource, str] = {}
        if self.uses_simgrid and self.network.obstacle:
            shared[Resource.NETWORK] = self.network.obstacle
        if self.platform.has_profiles:
            shared |= dict.fromkeys([Resource.CPU, Resource.NETWORK], _PROFILE)
        if Resource.PFS in application.asynchronous_resources:
            shared[Resource.NETWORK] = _ASYNCHRONOUS
        if Resource.BURST_BUFFER in application.asynchronous_resources:
            shared[Resource.BURST_BUFFER] = _ASYNCHRONOUS
        uses_disks = Resource.BURST_BUFFER in application.resources
        if uses_disks and self._is_striping and _any_striped(self.hosts_of(nodes)):
            shared |= dict.fromkeys(
                [Resource.CPU, Resource.NETWORK, Resource.BURST_BUFFER], _STRIPED
            )
        if Resource.PFS in application.resources and self.file_system.obstacle:
            hosts = self.hosts_of(nodes)
            if Resource.NETWORK in shared or not self.file_system.keeps_in_step(hosts):
                shared[Resource.PFS] = self.file_system.obstacle
        return shared

    def hosts_of(self, nodes: NodeList) -> list[Host]:
        hosts: list[Host] = []
        for start, stop in nodes.spans:
            hosts += self.hosts[start:stop]
        return hosts

    def disk(self, node: int) -> Server:
        if node not in self._disks:
            self._disks[node] = disk(self.kernel, self.hosts[node].hardware)
        return self._disks[node]

    def gpus_of(self, node: int) -> NodeGpus:
        if node not in self.gpus:
            self.gpus[node] = NodeGpus(self.kernel, self.hosts[node].hardware.num_gpus)
        return self.gpus[node]
