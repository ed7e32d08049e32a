"""Reads a request's configuration, machine and jobs, each of which can depend on the others."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import structs

from elastisim_py.formats.configuration import Configuration, read_configuration
from elastisim_py.formats.documents import read_document
from elastisim_py.formats.fields import Fields, is_list
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.platform import crossbar_platform, crossbar_xml, read_platform
from elastisim_py.model.errors import InputError
from elastisim_py.model.features import hooks, named_files, with_values
from elastisim_py.model.platform import Platform
from elastisim_py.model.request import CORES, GPUS, MEMORY
from elastisim_py.model.scheduler_names import split_script
from elastisim_py.model.site_rules import Maintenance
from elastisim_py.project import site_folder
from elastisim_py.project.request import FilePath, Request
from elastisim_py.project.resource_fit import NOTHING_IS_ASKED
from elastisim_py.project.site_folder import SiteFolder
from elastisim_py.workloads import sources
from elastisim_py.workloads.default_partition import with_default_partition
from elastisim_py.workloads.options import WorkloadOptions, read_workload_options, transform
from elastisim_py.workloads.target import Target
from elastisim_py.workloads.traffic import TrafficShares, add_traffic
from elastisim_py.workloads.workload import Workload

if TYPE_CHECKING:
    from elastisim_py.formats.slurm import SlurmSite

_WITHOUT_CONFIGURATION = dict.fromkeys(
    ["schedule_on_job_submit", "schedule_on_job_finalize", "schedule_on_reconfiguration"], True
)
_CROSSBAR_LINKS = {"pfs_read_links": ["PFS_read"], "pfs_write_links": ["PFS_write"]}
_MACHINES = "--platform or --nodes"


class Inputs:
    """Faults go to `findings`; what they spoil is None. `keys` is the configuration, as merged."""

    def __init__(self, request: Request, *, needs_machine: bool = True) -> None:
        self.request = request
        self.findings = Findings()
        self.files = InputFiles(self.findings)
        self.path: Path | None = None
        self.keys = self._read_keys()
        self.configuration = self._configure({})
        self.named_files = self._find_named_files()
        self.options = options = self._read_options()
        self.folder = self._read_folder(options)
        self.follows_folder = False  # whether the folder's own policy schedules
        site = self._read_site()
        if site and not options.log.cores_per_node:
            log = structs.replace(options.log, cores_per_node=site.cores_per_node)
            options = structs.replace(options, log=log)
        source = self._open_source(options)
        self.platform: Platform | None = None
        self.platform_text = ""
        self._unchanged_platform: Platform | None = None
        self._unit = options.log.unit
        self.workload: Workload | None = None
        is_crossbar = not site and request.platform is None
        is_crossbar &= request.nodes is not None or not self.configuration.platform_file
        if self.folder:
            self._read_folders_machine(self.folder)
        elif site:
            self._read_slurms_machine(site, source)
        elif is_crossbar:
            self.configuration = self._configure(_CROSSBAR_LINKS)
        else:
            self._read_platform_file()
        if source:
            self.workload = self._build_workload(source, options, site)
        if site and self.workload and self._unit == "shared" and not self.follows_folder:
            site.note_for_shared_nodes({job.resources for job in self.workload.jobs})
        if self.workload and (outages := self.workload.origin.get("outages")):
            self._add_maintenance(outages)
        if is_crossbar and (needs_machine or options.traffic) and self.workload:
            self._make_crossbar(self.workload, options)
        elif options.memory_per_node and not is_crossbar:
            self.findings.note(
                "memory_per_node", "it is ignored; it only equips the machine of --nodes"
            )
        if options.traffic and not self.findings.error_count:
            self._add_traffic(options.traffic)

    def place(self, key: str = "") -> str:
        return ": ".join(filter(None, [str(self.path or "settings"), key]))

    def find(self, given: FilePath | None, named: str, key: str, option: str) -> Path | None:
        if given is not None:
            return self.files.find(os.fspath(given), None, option)
        if named:
            return self.files.find(named, self.path, self.place(key))
        self.findings.error(self.place(), f"'{key}' is missing, and so is {option}")
        return None

    def _read_keys(self) -> dict[str, Any]:
        if self.request.configuration is None:
            return dict[str, Any](_WITHOUT_CONFIGURATION)
        self.path = self.files.find(os.fspath(self.request.configuration), None, "configuration")
        document = self.path and read_document(self.path, self.files)
        if not (self.path and document):
            raise self.findings.failure()
        self.files.project_folder = self.path.parent
        self.files.looks_beside_first = "format_version" in document.values
        return dict(document.values)

    def _configure(self, of_machine: Mapping[str, Any]) -> Configuration:
        rules = _changes_of_rules(self.request.settings)  # their dots lead into no mapping
        others = {key: value for key, value in self.request.settings.items() if key not in rules}
        self.keys = with_values({**self.keys, **of_machine}, others) | rules
        fields = Fields(self.keys, self.place(), "", self.findings)
        fields.allow("workload", site_folder.KEY, *_changes_of_rules(self.keys))
        configuration = read_configuration(fields)
        fields.refuse_unknown_keys(str(key).partition(".")[0] for key in self.request.settings)
        fields.note_unknown_keys()
        return configuration

    def _find_named_files(self) -> dict[str, Path]:
        found = {
            key: self.files.find(name, self.path, self.place(key))
            for key, name in named_files(self.keys).items()
        }
        return {key: path for key, path in found.items() if path}

    def _read_options(self) -> WorkloadOptions:
        stated = Fields(self.keys, self.place(), "", self.findings).child("workload")
        values = {**(stated.values if stated else {}), **self.request.workload}
        fields = Fields(values, self.place("workload") if stated else "options", "", self.findings)
        errors_before = self.findings.error_count
        options = read_workload_options(fields)
        if self.findings.error_count > errors_before:
            raise self.findings.failure()
        return options

    def _read_folder(self, options: WorkloadOptions) -> SiteFolder | None:
        request, changes = self.request, _changes_of_rules(self.keys)
        if isinstance(self.keys.get(site_folder.KEY), Mapping):
            cause = "expected a folder; a change of its rules is one key, such as slurm.PreemptMode"
            raise InputError(f"{self.place(site_folder.KEY)}: {cause}")
        machines = [request.platform, request.nodes, request.slurm_conf, request.slurm]
        if machines.count(None) < len(machines) - 1:
            raise InputError("give only one of --platform, --nodes, --slurm-conf and --slurm")
        named = self.keys.get(site_folder.KEY) if machines.count(None) == len(machines) else None
        if request.slurm is None and named is None:
            for key in [*changes, *(["refused"] if options.caps_limits else [])]:
                self.findings.error(self.place(key), "it needs --slurm")
            return None
        if not (path := self.find(request.slurm, str(named), site_folder.KEY, "--slurm")):
            raise self.findings.failure()
        (read,) = hooks("site_folder")
        folder: SiteFolder = read(path, changes, self.files, options)
        return folder

    def _read_site(self) -> SlurmSite | None:
        request = self.request
        if self.folder:
            return self.folder.machine
        if not (
            request.nodes is None or (isinstance(request.nodes, Integral) and request.nodes > 0)
        ):
            raise InputError("--nodes: give a whole number of at least one node")
        if request.slurm_conf is None:
            return None
        from elastisim_py.formats.slurm import read_slurm_conf

        path = self.find(request.slurm_conf, "", "", "--slurm-conf")
        if not (site := path and read_slurm_conf(path, self.files)):
            raise self.findings.failure()
        return site

    def _open_source(self, options: WorkloadOptions) -> sources.Source | None:
        given = self.request.jobs
        try:
            if isinstance(given, Workload):
                return sources.open_workload(given)
            if isinstance(given, list | Mapping):
                values = given if isinstance(given, Mapping) else {"jobs": given}
                document = Fields(values, "the job list", "", self.findings)
                return sources.open_document(document, None, options, self.files)
            if self.folder and given is None and not self.configuration.jobs_file:
                return sources.open_workload(self.folder.recorded_jobs())
            if self.folder and not options.log.unit:  # a log replays on the site's real nodes
                options = structs.replace(options, log=structs.replace(options.log, unit="shared"))
            path = self.find(given, self.configuration.jobs_file, "jobs_file", "--jobs")
            return sources.open_file(path, options, self.files) if path else None
        except InputError as error:
            self.findings.add(error)
            return None

    def _read_slurms_machine(self, site: SlurmSite, source: sources.Source | None) -> None:
        self._unit = unit = (source.unit if source else "") or self._unit or "node"
        if unit == "node" and source and source.asks_for_resources:
            unit = "shared"
        if unit == "gpu":
            raise InputError(
                "with --slurm-conf, jobs replay by core or node; give --unit node, "
                "and --gpus-per-node if the log counts only GPUs"
            )
        keys = site.configuration(unit)
        name = self.request.scheduler
        if name and not split_script(name):  # the site's priorities hold under any policy
            keys["scheduler"] = name.partition(":")[0]
        self.configuration = self._configure(keys | self.keys if self.path else keys)
        self._read_platform(site.platform_xml(unit), str(self.request.slurm_conf), Path())

    def _read_folders_machine(self, folder: SiteFolder) -> None:
        """Other policies get the keys that `--slurm-conf` gives. These are never written out."""
        request, own = self.request, dict(self.keys)
        name = request.scheduler or self.configuration.scheduler or folder.policy
        self.follows_folder = name == folder.policy and not request.url
        keys = folder.machine.configuration("shared") | folder.keys
        if not split_script(name):
            keys["scheduler"] = name.partition(":")[0]
        if self.follows_folder:
            del keys["scheduler_options"]
        else:
            remark = (
                f"warning: only the policy {folder.policy} follows its QOS, limits and reservations"
            )
            self.findings.note(str(request.slurm or self.place(site_folder.KEY)), remark)
        self.configuration = self._configure(keys | own)
        self.keys = {"scheduler": folder.policy} | own
        self._unit = self._unit or "shared"
        self._read_platform(
            folder.machine.platform_xml("shared"), "the nodes of slurm.conf", Path()
        )

    def _read_platform_file(self) -> None:
        named = self.configuration.platform_file
        path = self.find(self.request.platform, named, "platform_file", _MACHINES)
        if path and (text := self.files.read_text(path)) is not None:
            self._read_platform(text, str(path), path.parent)

    def _read_platform(self, text: str, name: str, folder: Path) -> None:
        changes = self.request.platform_changes
        self.platform = read_platform(text, name, folder, self.findings, changes)
        if changes:
            self._unchanged_platform = read_platform(text, name, folder, Findings())
        is_rewritten = self.platform and (self.platform.profile_files or changes)
        self.platform_text = self.platform.portable_xml if self.platform and is_rewritten else text

    def _target(self, options: WorkloadOptions, site: SlurmSite | None) -> Target:
        hosts = self.platform.nodes if self.platform else ()
        selection = site.selection if site and self._unit == "shared" else None
        per_node = {
            CORES: options.log.cores_per_node,
            GPUS: options.log.gpus_per_node,
            MEMORY: options.memory_per_node,
        }
        return Target(
            nodes=len(hosts) or self.request.nodes,
            gpus={host.name: host.hardware.num_gpus for host in hosts},
            partitions=self.configuration.settings.partitions,
            narrows_jobs=options.shape == "narrow",
            hardware={host.name: host.hardware for host in hosts},
            per_node={name: amount for name, amount in per_node.items() if amount},
            cluster=self.configuration.settings.cluster_resources,
            shares_nodes=not selection or selection.shares_nodes,
            counts_memory=not selection or selection.counts_memory,
            node_mtbf=max(mtbf(self.configuration.settings) for mtbf in hooks("node_mtbf")),
        )

    def _build_workload(
        self, source: sources.Source, options: WorkloadOptions, site: SlurmSite | None
    ) -> Workload | None:
        target = self._target(options, site)
        try:
            workload = source.build(target)
            unit = workload.origin.get("unit", self._unit)
            if self._unit not in ("", unit) and not (self.folder and unit == "node"):
                cause = f"its sizes count {unit}s, not {self._unit}s; give --unit {unit}"
                raise InputError(f"{workload.source}: {cause}, or read its log anew")
            if (
                self.folder
                and self.follows_folder
                and self.platform
                and not self.findings.error_count
            ):
                workload = transform(workload, structs.replace(options, shape=""), target)
                workload = self.folder.for_its_policy(
                    workload, self.platform, self.configuration.settings
                )
            elif not self.findings.error_count:
                workload = with_default_partition(workload, target.partitions)
                workload = transform(workload, options, target)
        except InputError as error:
            self.findings.add(error)
            return None
        return workload

    def _add_maintenance(self, outages: list[list[float]]) -> None:
        windows = [{"start": start, "end": end} for start, end in outages]
        stated = self.keys.get("maintenance")
        self.keys["maintenance"] = [*(stated if is_list(stated) else ()), *windows]
        settings = self.configuration.settings
        added = (Maintenance(start=start, end=end) for start, end in outages)
        settings = structs.replace(settings, maintenance=(*settings.maintenance, *added))
        self.configuration = structs.replace(self.configuration, settings=settings)

    def _make_crossbar(self, workload: Workload, options: WorkloadOptions) -> None:
        """It comes after the jobs, which may say how large it is and how many GPUs it needs."""
        node = workload.per_node
        gpus = options.log.gpus_per_node or math.ceil(node.get(GPUS, 0))
        memory = options.memory_per_node or node.get(MEMORY, 0.0)
        cores = options.log.cores_per_node or math.ceil(node.get(CORES, 0))
        if not workload.asks_for_resources:
            cores = 0
            if options.memory_per_node:
                self.findings.note("memory_per_node", NOTHING_IS_ASKED)
            if options.log.cores_per_node and not workload.origin:  # it converts a log's sizes
                self.findings.note("cores_per_node", NOTHING_IS_ASKED)
        if workload.origin.get("unit") == "gpu":
            gpus = 1
        elif workload.origin and not gpus:
            asked = max((job.num_gpus_per_node_max for job in workload.jobs), default=0)
            gpus = max(asked, workload.gpus_per_node)
        if not (nodes := self.request.nodes or workload.nodes):
            self.find(None, "", "platform_file", _MACHINES)
        elif self.request.platform_changes:
            self._read_platform(
                crossbar_xml(nodes, gpus, cores=cores, memory=memory), "--nodes", Path()
            )
        else:
            self.platform = crossbar_platform(
                nodes, gpus, self.findings, cores=cores, memory=memory
            )
            self.platform_text = crossbar_xml(nodes, gpus, cores=cores, memory=memory)

    def _add_traffic(self, shares: TrafficShares) -> None:
        """It is sized before a sweep's changes of the platform, which it would otherwise undo."""
        from elastisim_py.project.times_alone import times_alone

        platform, unchanged = self.platform, self._unchanged_platform
        if not (platform and self.workload):
            return
        if unchanged and len(unchanged.nodes) >= len(platform.nodes):
            platform = unchanged
        if shares.io and not platform.servers:
            self.findings.error(platform.source, "io needs a host with pfs_host=true")
            return
        measure = partial(times_alone, platform, self.request.simgrid_flags)
        self.workload = add_traffic(self.workload, shares, len(platform.nodes), measure)


def _changes_of_rules(keys: Mapping[str, Any]) -> dict[str, Any]:
    prefix = f"{site_folder.KEY}."
    return {key: value for key, value in keys.items() if str(key).startswith(prefix)}
