"""The resources of a run, and which of them a job has to itself."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence

from elastisim_py.engine.contention import SimGrid
from elastisim_py.engine.file_system import FileSystem
from elastisim_py.engine.gpus import NodeGpus
from elastisim_py.engine.kernel import Kernel
from elastisim_py.engine.network import Network
from elastisim_py.engine.sharing import Server, disk
from elastisim_py.features.accelerators.engine.pool import Pool
from elastisim_py.features.accelerators.model import AcceleratorMapping
from elastisim_py.features.telemetry.meter import GpuMeter
from elastisim_py.model.application import Application
from elastisim_py.model.errors import InputError
from elastisim_py.model.platform import NodeType
from elastisim_py.model.records import Sink
from elastisim_py.model.settings import Scenario
from elastisim_py.model.tasks import Resource

SHORTCUTS_OFF = "shortcuts are off"
_PROFILE = "the platform has profiles"
_ASYNCHRONOUS = "asynchronous I/O"
_STRIPED = "wide-striped burst buffers"


class Machine:
    """`simgrid`, `network` and `file_system` exist only if `uses_simgrid`.

    Loading a large platform into SimGrid takes seconds, which jobs that only compute need not pay.
    """

    simgrid: SimGrid
    network: Network
    file_system: FileSystem
    sink: Sink  # from the start of the run
    gpu_meter: GpuMeter | None = None  # in a sensed run

    def __init__(self, kernel: Kernel, scenario: Scenario, *, force_simgrid: bool = False) -> None:
        self.kernel = kernel
        self.platform = platform = scenario.platform
        self.hosts = platform.nodes
        self.gpus: dict[int, NodeGpus] = {}
        self.graph_runs: Counter[int] = Counter()  # by job
        self._disks: dict[int, Server] = {}
        settings = scenario.settings
        self.shortcuts = settings.shortcuts
        self._everywhere = "" if settings.shortcuts else SHORTCUTS_OFF
        if settings.shortcuts and settings.allow_oversubscription:
            self._everywhere = "oversubscription"
        self._has_stripes = self._any_striped(range(len(self.hosts)))

        applications = {job.application for job in scenario.jobs}
        used = {resource for model in applications for resource in model.resources}
        is_striping = Resource.BURST_BUFFER in used and self._has_stripes
        self.accelerators = Pool(self, scenario)
        self.uses_accelerators = Resource.ACCELERATOR in used
        by_routes = settings.accelerator_mapping is AcceleratorMapping.NEAREST
        pfs_links = {*settings.pfs_read_links, *settings.pfs_write_links}
        self.uses_simgrid = bool(
            force_simgrid
            or used & {Resource.NETWORK, Resource.PFS}
            or is_striping
            or (self.uses_accelerators and by_routes)
            or (Resource.CPU in used and self._everywhere)
            or platform.has_profiles
            or platform.options
            or settings.sensing
            or not pfs_links <= platform.link_bandwidths.keys()
            or any(flag.startswith("--cfg") for flag in scenario.simgrid_flags)
        )
        if self.uses_simgrid:
            self.simgrid = SimGrid(kernel, platform, scenario.simgrid_flags)
            self.network = Network(scenario, self.simgrid)
            obstacles = {
                self._everywhere: True,
                "no job uses the PFS": Resource.PFS not in used,
                _PROFILE: platform.has_profiles,
                _STRIPED: is_striping,
                "PFS traffic can meet that of accelerators": any(
                    task.resources() >= {Resource.ACCELERATOR, Resource.NETWORK}
                    for model in applications
                    for task in model.tasks
                ),
                _ASYNCHRONOUS: any(Resource.PFS in m.asynchronous_resources for m in applications),
            }
            obstacle = next((reason for reason, holds in obstacles.items() if reason and holds), "")
            self.file_system = FileSystem(
                platform, self.network, obstacle, Resource.NETWORK in used
            )
        self.pfs_bandwidths = [
            math.fsum(map(self._bandwidth, links))
            for links in (settings.pfs_read_links, settings.pfs_write_links)
        ]
        self.kinds = self._kinds()
        self.is_uniform = not any(self.kinds)

    def _bandwidth(self, link: str) -> float:
        try:
            return self.platform.link_bandwidths.get(link) or self.simgrid.link(link).bandwidth
        except KeyError:
            raise InputError(f"{self.platform.source}: it has no PFS link '{link}'") from None

    def _kinds(self) -> list[int]:
        """A number for each node. Nodes of one kind take equally long for equal work."""
        keys: list[Hashable] = [host.hardware for host in self.hosts]
        if self.uses_simgrid and self.file_system.pools:
            path = self.file_system.path
            keys = [(h.hardware, path(h, writing=False), path(h, writing=True)) for h in self.hosts]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        return list(map(numbers.__getitem__, keys))

    def shared_resources(
        self, application: Application, nodes: Sequence[int]
    ) -> dict[Resource, str]:
        """Where others, or the job's own ranks, can get in the way of a rank; and why.

        The PFS always is such a place, but is listed only if it can hold up some ranks alone.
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
        if uses_disks and self._has_stripes and self._any_striped(nodes):
            shared |= dict.fromkeys(
                [Resource.CPU, Resource.NETWORK, Resource.BURST_BUFFER], _STRIPED
            )
        if Resource.PFS in application.resources and self.file_system.obstacle:
            hosts = [self.hosts[node] for node in nodes]
            if Resource.NETWORK in shared or not self.file_system.keeps_in_step(hosts):
                shared[Resource.PFS] = self.file_system.obstacle
        return shared

    def _any_striped(self, nodes: Sequence[int]) -> bool:
        striped = NodeType.COMPUTE_NODE_WIDE_STRIPED_BB
        return any(self.hosts[node].hardware.type is striped for node in nodes)

    def disk(self, node: int) -> Server:
        if node not in self._disks:
            self._disks[node] = disk(self.kernel, self.hosts[node].hardware)
        return self._disks[node]

    def gpus_of(self, node: int) -> NodeGpus:
        if node not in self.gpus:
            self.gpus[node] = NodeGpus(self.kernel, self.hosts[node].hardware.num_gpus)
        return self.gpus[node]
