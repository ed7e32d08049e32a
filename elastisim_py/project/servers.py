"""Tasks that name the server of the file system that they use, as Batsim's profiles do."""

from __future__ import annotations

from functools import cache

from msgspec.structs import replace

from elastisim_py.formats.findings import Findings
from elastisim_py.model.errors import listed
from elastisim_py.model.job import JobSpec
from elastisim_py.model.platform import Hardware, Platform
from elastisim_py.model.tasks import PfsIo


def use_named_server(platform: Platform, jobs: list[JobSpec], findings: Findings) -> Platform:
    """The platform whose nodes all use the server that the tasks name, if it has several."""
    if len(platform.servers) < 2:
        return platform
    applications = dict.fromkeys(job.application for job in jobs)
    tasks = (task for model in applications for task in model.tasks if isinstance(task, PfsIo))
    named = {task.server: task for task in tasks}
    for name, task in named.items():
        if name and name not in platform.servers:
            cause = f"{platform.source} has no storage host '{name}', only"
            findings.error(task.place, f"{cause} {listed(platform.servers)}")
    if not named.keys() & platform.servers.keys():
        return platform
    if len(named) > 1:
        cause = "all I/O of a run must go to one storage host, but the tasks name"
        findings.error(platform.source, f"{cause} {listed(name or 'none' for name in named)}")
        return platform

    @cache
    def served(hardware: Hardware) -> Hardware:
        return replace(hardware, pfs_targets=tuple(named))

    nodes = tuple(replace(node, hardware=served(node.hardware)) for node in platform.nodes)
    return replace(platform, nodes=nodes)
