"""The settings of a run, and all its inputs together."""

from __future__ import annotations

from functools import cached_property
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from elastisim_py.model.application import Application
from elastisim_py.model.bounds import Amount, Count, Seconds
from elastisim_py.model.features import hooks
from elastisim_py.model.inventory import Inventory
from elastisim_py.model.job import JobSpec
from elastisim_py.model.platform import Platform
from elastisim_py.model.site_rules import Maintenance, Partition
from elastisim_py.model.tasks import Resource

_Struct = TypeVar("_Struct", bound=Struct)


class Settings(Struct, frozen=True, kw_only=True):
    """How a run is simulated. Each field is the key of that name in docs/configuration.md.

    The annotations are all that reading and checking a key needs. A feature declares its keys in a
    struct of its own, and `of_features` has those structs.
    """

    scheduling_interval: Amount = 0.0
    min_scheduling_interval: Amount = 0.0
    schedule_on_job_submit: bool = False
    schedule_on_job_finalize: bool = False
    schedule_on_scheduling_point: bool = False
    schedule_on_reconfiguration: bool = False
    allow_oversubscription: bool = False
    clip_evolving_requests: bool = True
    job_kill_grace_period: Amount = 0.0
    forward_io_information: bool = False
    pfs_read_links: tuple[str, ...] = ()
    pfs_write_links: tuple[str, ...] = ()
    sensing: bool = False
    sensing_interval: Amount = 0.0
    log_task_times: bool = False
    show_progress_bar: bool = True
    shortcuts: bool = True
    scheduler_timeout: Amount = 60.0
    max_idle_invocations: Count = 10_000
    runtime_arguments: tuple[str, ...] = ()
    partitions: tuple[Partition, ...] = ()
    maintenance: tuple[Maintenance, ...] = ()
    cluster_resources: dict[str, Amount] = {}
    requeue_delay: Seconds = 0.0
    max_attempts: Count = 0
    log_node_utilization: bool = True
    log_link_loads: bool = False
    log_wait_reasons: bool = False
    scheduler_in_process: bool = False
    of_features: tuple[Any, ...] = ()

    def of(self, kind: type[_Struct]) -> _Struct:
        """The settings of one feature."""
        for settings in self.of_features:
            if isinstance(settings, kind):
                return settings
        return kind()

    def including(self, of_feature: Struct) -> Settings:
        """A copy in which `of` finds this value."""
        others = (each for each in self.of_features if type(each) is not type(of_feature))
        return msgspec.structs.replace(self, of_features=(*others, of_feature))

    def recorded(self) -> dict[str, Any]:
        """The settings as `summary.json` keeps them and schedulers get them.

        Where a scheduler runs changes no result, so it is left out. So is the default of a setting
        that is newer than the format, so that equal inputs keep giving equal bytes.
        """
        values: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        del values["scheduler_in_process"], values["of_features"]
        for kind in hooks("settings"):
            values |= msgspec.to_builtins(self.of(kind))
        if self.log_node_utilization:
            del values["log_node_utilization"]
        newer = "log_link_loads log_wait_reasons cluster_resources requeue_delay max_attempts"
        for key in newer.split():
            if not values[key]:
                del values[key]
        for partition in values["partitions"]:
            if not partition["default"]:
                del partition["default"]
        return values


class Scenario(Struct, frozen=True, dict=True):
    """All that a simulation needs.

    `jobs` is in the order of the job ids. `simgrid_flags` are `--cfg=` and `--log=` words.
    """

    platform: Platform
    jobs: list[JobSpec]
    settings: Settings
    dependencies: dict[int, tuple[int, ...]]
    simgrid_flags: tuple[str, ...] = ()

    @cached_property
    def applications(self) -> set[Application]:
        """The models that the jobs run. A known run time needs none."""
        return {job.work for job in self.jobs if isinstance(job.work, Application)}

    @cached_property
    def inventory(self) -> Inventory | None:
        """The resources that jobs can ask for. None if no job does, so all hold whole nodes."""
        requests = {job.resources for job in self.jobs if job.resources is not None}
        if not requests:
            return None
        hardware = [node.hardware for node in self.platform.nodes]
        splits_gpus = any(request.splits_gpus for request in requests)
        return Inventory(hardware, self.settings.cluster_resources, splits_gpus=splits_gpus)

    @cached_property
    def resources(self) -> frozenset[Resource]:
        """All that any job uses."""
        return frozenset().union(*(model.resources for model in self.applications))
