"""The settings of a run, and all its inputs together."""

from __future__ import annotations

from msgspec import Struct

from elastisim_py.features.accelerators.model import AcceleratorMapping, AcceleratorMode
from elastisim_py.model.job import JobSpec
from elastisim_py.model.platform import Host, Platform
from elastisim_py.model.site_rules import Maintenance, Partition


class Settings(Struct, frozen=True, kw_only=True):
    """Each field is the configuration key of the same name; docs/configuration.md explains them."""

    scheduling_interval: float = 0.0
    min_scheduling_interval: float = 0.0
    schedule_on_job_submit: bool = False
    schedule_on_job_finalize: bool = False
    schedule_on_scheduling_point: bool = False
    schedule_on_reconfiguration: bool = False
    allow_oversubscription: bool = False
    clip_evolving_requests: bool = True
    job_kill_grace_period: float = 0.0
    forward_io_information: bool = False
    pfs_read_links: tuple[str, ...] = ()
    pfs_write_links: tuple[str, ...] = ()
    sensing: bool = False
    sensing_interval: float = 0.0
    log_task_times: bool = False
    show_progress_bar: bool = True
    shortcuts: bool = True
    scheduler_timeout: float = 60.0
    max_idle_invocations: int = 10_000
    runtime_arguments: tuple[str, ...] = ()
    partitions: tuple[Partition, ...] = ()
    maintenance: tuple[Maintenance, ...] = ()
    accelerator_mode: AcceleratorMode = AcceleratorMode.MULTI_TENANT
    accelerator_mapping: AcceleratorMapping = AcceleratorMapping.ROUND_ROBIN
    num_accelerators: int | None = None


class Scenario(Struct, frozen=True):
    """`jobs` is in the order of the job ids. `simgrid_flags` are `--cfg=` and `--log=` words."""

    platform: Platform
    jobs: list[JobSpec]
    settings: Settings
    dependencies: dict[int, tuple[int, ...]]
    simgrid_flags: tuple[str, ...] = ()

    @property
    def accelerators(self) -> tuple[Host, ...]:
        """Those that are in use."""
        return self.platform.accelerators[: self.settings.num_accelerators]
