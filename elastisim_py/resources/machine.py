"""The resources of a run, and which of them a job has to itself."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import cached_property, partial

from elastisim_py.core.kernel import Kernel
from elastisim_py.model.application import Application
from elastisim_py.model.errors import InputError
from elastisim_py.model.inventory import ONE
from elastisim_py.model.nodes import NodeList, Share
from elastisim_py.model.platform import Host, NodeType
from elastisim_py.model.request import BURST_BUFFER
from elastisim_py.model.settings import Scenario
from elastisim_py.model.tasks import Resource
from elastisim_py.resources.demands import Tenant
from elastisim_py.resources.disks import Disk
from elastisim_py.resources.file_system import FileSystem
from elastisim_py.resources.gpus import NodeGpus
from elastisim_py.resources.network import Network, is_solved_by_simgrid
from elastisim_py.resources.own_cores import most_at_once
from elastisim_py.resources.simgrid_solver import SimGrid

SHORTCUTS_OFF = "shortcuts are off"
_PROFILE = "the platform has profiles"
_ASYNCHRONOUS = "asynchronous I/O"
_UNLIKE = "nodes reach the PFS in different ways"
_STRIPED = "wide-striped burst buffers"
_SHARED_NODES = "other jobs can be on the job's nodes"


def needs_simgrid(scenario: Scenario) -> bool:
    """Whether the jobs need routes, or may contend for CPUs."""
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


class Machine:
    """The CPUs, GPUs, disks, network and file system of a run.

    `simgrid`, `network` and `file_system` exist only if `uses_simgrid`. Loading a large platform
    into SimGrid takes seconds, which jobs that only compute need not pay.

    `on_load` is for a meter. It hears of the loads that are neither folds nor flows: what has
    them, for which job, on which node, and how many cores or GPUs it keeps busy from now on.
    """

    simgrid: SimGrid
    network: Network
    file_system: FileSystem

    def __init__(self, kernel: Kernel, scenario: Scenario, *, uses_simgrid: bool) -> None:
        self.kernel = kernel
        self.platform = platform = scenario.platform
        self.hosts = platform.nodes
        self.inventory = scenario.inventory
        self.gpus: dict[int, NodeGpus] = {}
        self.on_load: Callable[[object, int, int, Resource, float], None] | None = None
        self.uses_simgrid = uses_simgrid
        settings = scenario.settings
        self.shortcuts = settings.shortcuts
        self.allows_oversubscription = settings.allow_oversubscription
        self._disks: dict[int, Disk] = {}
        self._everywhere = _shared_everywhere(scenario)
        self._is_striping = _is_striping(scenario)
        if uses_simgrid:
            has_spares = self.inventory is not None and is_solved_by_simgrid(scenario)
            spares = most_at_once(scenario) if has_spares else 0
            self.simgrid = SimGrid(kernel, platform, scenario.simgrid_flags, spares)
            self.network = Network(scenario, self.simgrid)
            self.file_system = FileSystem(platform, self.network)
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
        keys = [host.hardware for host in self.hosts]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        return list(map(numbers.__getitem__, keys))

    def shared_resources(
        self, application: Application, nodes: NodeList, tenant: Tenant
    ) -> dict[Resource, str]:
        """The resources on which other jobs or ranks can delay a rank, each with the reason.

        The PFS is always one of them, but is listed only if it can hold up some ranks alone.
        """
        shared: dict[Resource, str] = {}
        if self._everywhere:
            shared = dict.fromkeys(Resource, self._everywhere)
            if self.inventory is not None and not tenant.oversubscribes:
                del shared[Resource.GPU]  # each job was given its own
            return shared
        if tenant.shares_nodes:
            shared[Resource.BURST_BUFFER] = _SHARED_NODES
        if not (self.uses_simgrid or application.asynchronous_resources):
            return shared  # all else that is shared needs routes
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
        if Resource.PFS in application.resources:
            if Resource.NETWORK in shared:
                shared[Resource.PFS] = shared[Resource.NETWORK]
            elif tenant.shares_nodes and nodes.size > 1:
                shared[Resource.PFS] = _SHARED_NODES
            elif not self.file_system.keeps_in_step(self.hosts_of(nodes)):
                shared[Resource.PFS] = _UNLIKE
        return shared

    def hosts_of(self, nodes: NodeList) -> list[Host]:
        hosts: list[Host] = []
        for start, stop in nodes.spans:
            hosts += self.hosts[start:stop]
        return hosts

    def gpu_parts(self, share: Share) -> dict[int, float]:
        """How much a share has of each of its GPUs. Their numbers count only if GPUs are split."""
        inventory = self.inventory
        if inventory is None or not inventory.splits_gpus:
            return dict.fromkeys(range(int(share.gpus)), 1.0)
        parts = share.amounts[inventory.first_gpu :]
        return {gpu: part / ONE for gpu, part in enumerate(parts) if part}

    def burst_buffer_of(self, share: Share) -> float:
        """The bytes that a share has of its node's; 0 if the job asked for none."""
        assert self.inventory is not None
        return self.inventory.by_name(share.amounts).get(BURST_BUFFER, 0.0)

    def disk(self, node: int) -> Disk:
        if node not in self._disks:
            self._disks[node] = Disk(self.kernel, self.hosts[node].hardware)
        return self._disks[node]

    def gpus_of(self, node: int) -> NodeGpus:
        if node not in self.gpus:
            watcher = partial(self._gpu_changed, node) if self.on_load else None
            self.gpus[node] = NodeGpus(self.kernel, self.hosts[node].hardware.num_gpus, watcher)
        return self.gpus[node]

    def _gpu_changed(self, node: int, gpu: object, job: int, is_busy: bool) -> None:
        assert self.on_load is not None
        self.on_load(gpu, job, node, Resource.GPU, float(is_busy))
