"""Checks that the jobs and the settings fit the machine."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import combinations, product

from elastisim_py.formats.findings import Findings
from elastisim_py.model.errors import did_you_mean, listed
from elastisim_py.model.features import hooks
from elastisim_py.model.job import JobSpec, JobType
from elastisim_py.model.patterns import GPU_PATTERNS, Shares, Traffic
from elastisim_py.model.platform import GatewayLimit, NodeType, Platform
from elastisim_py.model.settings import Settings
from elastisim_py.model.site_rules import select_nodes
from elastisim_py.model.tasks import Gpu, Resource, Task

_SITES_SAMPLED = 40
_GENERATED_LINKS = ("link_", "_backbone")


def check_settings(platform: Platform, settings: Settings, place: str, findings: Findings) -> None:
    """The names of a cluster's own links are left for SimGrid to judge."""
    for key in ("pfs_read_links", "pfs_write_links"):
        for link in getattr(settings, key):
            may_be_generated = platform.clusters and any(part in link for part in _GENERATED_LINKS)
            if link not in platform.link_bandwidths and not may_be_generated:
                hint = did_you_mean(link, platform.link_bandwidths)
                findings.error(f"{place}: {key}", f"{platform.source} has no link '{link}'{hint}")
    for faults_on in hooks("settings_faults"):
        for key, cause in faults_on(platform, settings).items():
            findings.error(f"{place}: {key}", cause)
    if settings.partitions or settings.maintenance:
        ids = {node.name: number for number, node in enumerate(platform.nodes)}
        for key in ("partitions", "maintenance"):
            for index, rule in enumerate(getattr(settings, key)):
                try:
                    select_nodes(rule.nodes, ids)
                except ValueError as error:
                    findings.error(f"{place}: {key}[{index}].nodes", str(error))


def with_models(jobs: list[JobSpec]) -> list[JobSpec]:
    """The jobs whose work is an application. Those of known length need few checks."""
    return [job for job in jobs if not isinstance(job.work, float)]


def check_fit(jobs: list[JobSpec], platform: Platform, source: str, findings: Findings) -> None:
    """Refuses each job that needs what the machine lacks."""
    machine = _Machine(platform)
    modelled = with_models(jobs)
    tasks = [task for model in {job.application for job in modelled} for task in model.tasks]
    if gap := next(_missing_routes(platform, tasks), None):
        findings.note(
            platform.source,
            f"traffic from {gap[0]} to {gap[1]} has no route, and would stop the run",
        )
    if (limit := platform.gateway_limit) and any(
        Resource.PFS in task.resources() for task in tasks
    ):
        findings.note(platform.source, _on_gateways(limit))
    faults: dict[object, list[str]] = {}
    sizes = {(job.num_nodes_min, job.num_gpus_per_node_min) for job in jobs}
    all_fit = not any(machine.size_fault(nodes, gpus) for nodes, gpus in sizes)
    for job in modelled if all_fit else jobs:
        gpus = job.num_gpus_per_node_min, job.gpus_per_node_on(1)
        nodes = job.num_nodes_min, job.num_nodes_max
        key = job.application, job.type, nodes, gpus, job.resources is None
        if key not in faults:
            faults[key] = list(machine.faults(job))
        for fault in faults[key]:
            findings.error(f"{source}: jobs[{job.position}]", fault)


def _on_gateways(limit: GatewayLimit) -> str:
    hosts = listed(limit.hosts)
    cause = f"the links of the gateways {hosts} cap"
    if len(limit.hosts) == 1:
        cause = f"the link of one gateway, {hosts}, caps"
    return (
        f"warning: {cause} the file system at {limit.bandwidth / 1e9:.4g} of its "
        f"{limit.file_system_bandwidth / 1e9:.4g} GB/s. Give it more I/O nodes, as in "
        "`elastisim init DIR --example io_nodes`"
    )


def _missing_routes(platform: Platform, tasks: list[Task]) -> Iterator[tuple[str, str]]:
    """Among a sample of the nodes. It is no error, since the scheduler may never pair them."""
    used = {resource for task in tasks for resource in task.resources()}
    if not used & {Resource.NETWORK, Resource.PFS}:
        return
    nodes = list({platform.reach(node): node for node in platform.nodes}.values())[:_SITES_SAMPLED]
    pairs = list(combinations(nodes, 2)) if Resource.NETWORK in used else []
    for node in nodes if Resource.PFS in used else ():
        pairs += [
            (node, platform.servers[name])
            for name in node.hardware.pfs_targets
            if name in platform.servers
        ]
    peers = {peer.name: peer for task in tasks for peer in task.peers(platform)[:_SITES_SAMPLED]}
    pairs += product(nodes, peers.values())
    for a, b in pairs:
        yield from ((x.name, y.name) for x, y in ((a, b), (b, a)) if not platform.connects(x, y))


class _Machine:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._hardware = Counter(node.hardware for node in platform.nodes)

    def size_fault(self, nodes: int, gpus: int) -> str:
        total = len(self._platform.nodes)
        equipped = sum(count for kind, count in self._hardware.items() if kind.num_gpus >= gpus)
        if nodes > total:
            return f"it needs {nodes} nodes, but the machine has {total}"
        if nodes > equipped:
            return f"it needs {nodes} node(s) with {gpus} GPU(s), but the machine has {equipped}"
        return ""

    def faults(self, job: JobSpec) -> Iterator[str]:
        fault = self.size_fault(job.num_nodes_min, job.num_gpus_per_node_min)
        if fault and job.resources is None:  # or resource_fit names it
            yield fault
        for task in job.application.tasks:
            yield from (f"{task.label} {fault}" for fault in self._task_faults(task, job))

    def _task_faults(self, task: Task, job: JobSpec) -> Iterator[str]:
        resources = task.resources()
        if Resource.GPU in resources:
            if not any(kind.num_gpus for kind in self._hardware):
                yield "needs GPUs, but no node has any"
            elif not job.gpus_per_node_on(1):
                yield "needs GPUs, but the job asks for none"
        if Resource.PFS in resources and not self._platform.servers:
            yield "needs a file system, but no host has pfs_host=true"
        has_disks = any(kind.type is not NodeType.COMPUTE_NODE for kind in self._hardware)
        if Resource.BURST_BUFFER in resources and not has_disks:
            yield "needs a burst buffer, but no node has node_local_bb=true"
        if fault := task.fault_on(self._platform, job.num_nodes_min):
            yield fault
        is_multi_gpu = isinstance(task, Gpu) and job.num_gpus_per_node_min > 1
        for spread in task.spreads():
            if spread.amount is None:
                yield from _list_faults(spread, job)
            elif (
                is_multi_gpu and isinstance(spread, Traffic) and spread.pattern not in GPU_PATTERNS
            ):
                yield f"has the pattern '{spread.pattern}', which needs one GPU per node"


def _list_faults(spread: Shares | Traffic, job: JobSpec) -> Iterator[str]:
    needed = job.num_nodes_min ** (2 if isinstance(spread, Traffic) else 1)
    if job.type is not JobType.RIGID:
        yield f"has a {spread.pattern}, which only rigid jobs can use"
    elif job.num_nodes_min < job.num_nodes_max:
        yield f"has a {spread.pattern}, so the job needs num_nodes"
    elif len(spread.listed) != needed:
        yield f"has a {spread.pattern} of {len(spread.listed)} numbers, but needs {needed}"
