"""A site's folder as the input of a run: its machine, its jobs and its rules."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import structs

from elastisim_py.features.slurm import folder as names
from elastisim_py.features.slurm.model import Rules, SlurmSettings
from elastisim_py.features.slurm.policy.admission import Admission
from elastisim_py.features.slurm.policy.machine import Machine
from elastisim_py.features.slurm.reading.jobs import read_jobs
from elastisim_py.features.slurm.reading.site import read_site, required_file
from elastisim_py.features.slurm.refused import with_refused_jobs_fitted
from elastisim_py.features.slurm.replay import workload_of
from elastisim_py.features.slurm.unmodelled import (
    missing_data,
    power_remarks,
    unmodelled_options,
    unmodelled_settings,
)
from elastisim_py.formats.files import InputFiles
from elastisim_py.model.errors import InputError
from elastisim_py.model.inventory import Inventory
from elastisim_py.model.platform import Platform
from elastisim_py.model.settings import Settings
from elastisim_py.project.site_folder import SiteFolder
from elastisim_py.workloads.options import WorkloadOptions
from elastisim_py.workloads.workload import Workload

POLICY = "slurm"
_WAITS = ("dependency", "array_throttle", "held", "delayed")


class SlurmFolder(SiteFolder):
    """What `elastisim collect` has written, with the `changes` of the keys `slurm.KEY`."""

    def __init__(
        self, path: Path, changes: Mapping[str, Any], files: InputFiles, options: WorkloadOptions
    ) -> None:
        before = set(files.hashes)
        self._path, self._files, self._options = path, files, options
        self._site, self.machine = read_site(path, files, changes, options.log)
        self.rule_files = [Path(name) for name in files.hashes if name not in before]
        self.policy = POLICY
        self.keys = {
            "log_wait_reasons": True,
            "requeue_delay": self._site.configuration.requeue_delay,
        }
        self._unmodelled_options: list[str] = []

    def recorded_jobs(self) -> Workload:
        path, log = required_file(self._path, names.JOBS), self._options.log
        jobs = read_jobs(path, self._files, self._site.configuration.cluster, log)
        self._unmodelled_options = list(unmodelled_options(jobs))
        workload = workload_of(jobs, self._site, self.machine, str(path), log.zone)
        if not workload.jobs:
            raise InputError(f"{path}: none of its jobs was ever eligible")
        return workload

    def for_its_policy(
        self, workload: Workload, platform: Platform, settings: Settings
    ) -> Workload:
        if self._options.drops_dependencies:
            jobs = [
                structs.replace(
                    job, attributes={k: v for k, v in job.attributes.items() if k not in _WAITS}
                )
                for job in workload.jobs
            ]
            workload = structs.replace(workload, jobs=jobs)
        findings, place = self._files.findings, str(self._path)
        findings.withdraw("not modelled, ")
        left_out = [
            *unmodelled_settings(self._site, self.machine, workload.jobs),
            *self._unmodelled_options,
        ]
        if left_out:
            findings.note(
                place, f"not modelled, and in effect: {'; '.join(dict.fromkeys(left_out))}"
            )
        for remark in missing_data(self._site, workload.jobs):
            findings.note(place, f"warning: {remark}")
        hardware = [node.hardware for node in platform.nodes]
        inventory = Inventory(hardware, settings.cluster_resources, splits_gpus=False)
        admission = Admission(self._site, Machine(self._site.configuration, platform, inventory))
        return with_refused_jobs_fitted(workload, admission, self._options)

    def note_on_power(self, settings: Settings, platform: Platform) -> None:
        for remark in power_remarks(self._site, platform, settings):
            self._files.findings.note(str(self._path), remark)

    def with_rules(self, settings: Settings, workload: Workload) -> Settings:
        site, epoch = self._site, workload.origin.get("epoch")
        if epoch is None:  # jobs without dates meet the site as it was when the period began
            epoch = site.since or site.controller_start or 0.0
        begin = (workload.origin.get("covered") or [0.0])[0]
        rules = Rules(site=site, epoch=float(epoch), begin=float(begin))
        return structs.replace(
            settings, of_features=(*settings.of_features, SlurmSettings(rules=rules))
        )
