"""What a user asks to be simulated."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field

from elastisim_py.workloads.workload import Workload

FilePath = str | os.PathLike[str]


class Request(Struct, frozen=True, kw_only=True):
    """All but `configuration` override it. `workload` does so key by key.

    `jobs` is a file, the entries of a jobs file, a whole document (such as a spec), or a workload.
    `platform_changes` has new values for the platform's elements, by `ID.NAME`.
    """

    configuration: FilePath | None = None
    jobs: FilePath | list[Any] | Mapping[str, Any] | Workload | None = None
    platform: FilePath | None = None
    nodes: int | None = None
    slurm_conf: FilePath | None = None
    slurm: FilePath | None = None
    scheduler: str | None = None
    url: str | None = None
    out: FilePath | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    workload: Mapping[str, Any] = field(default_factory=dict)
    platform_changes: Mapping[str, str] = field(default_factory=dict)
    simgrid_flags: tuple[str, ...] = ()
