"""The folder of `--slurm`, as loading a project needs it. A feature reads it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from elastisim_py.model.platform import Platform
from elastisim_py.model.settings import Settings
from elastisim_py.workloads.workload import Workload

if TYPE_CHECKING:
    from elastisim_py.formats.slurm import SlurmSite

KEY = "slurm"  # names the folder in a configuration, where `slurm.KEY` changes one of its rules


class SiteFolder:
    """A site's machine, rules and recorded jobs. All methods may raise `InputError`.

    `policy` follows its rules, and `keys` are the settings that it implies.
    """

    machine: SlurmSite
    rule_files: list[Path]
    policy: str
    keys: dict[str, Any]

    def recorded_jobs(self) -> Workload:
        """Only a run that names no other jobs needs them."""
        raise NotImplementedError

    def for_its_policy(
        self, workload: Workload, platform: Platform, settings: Settings
    ) -> Workload:
        """Caps or shapes the jobs that the rules refuse, and notes what the policy leaves out."""
        raise NotImplementedError

    def note_on_power(self, settings: Settings, platform: Platform) -> None:
        """Notes where its policy cannot follow the power figures or the rules that need them."""
        raise NotImplementedError

    def with_rules(self, settings: Settings, workload: Workload) -> Settings:
        """Adds the rules, on the workload's clock."""
        raise NotImplementedError
