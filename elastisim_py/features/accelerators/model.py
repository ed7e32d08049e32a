"""Network accelerators: the task that calls one, the ways to share them, and the result tables."""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, ClassVar

from elastisim_py.model.patterns import SharePattern, Shares
from elastisim_py.model.platform import Host, Platform
from elastisim_py.model.tables import Table
from elastisim_py.model.tasks import Resource, Task, TaskFields

REQUESTS = Table(
    "accelerator_requests",
    {"Job": int, "Accelerator": int, "Arrival": float, "Start": float, "End": float},
)
JOBS = Table(
    "accelerator_jobs",
    {
        "Job": int,
        "Accelerator": int,
        "Requests": int,
        "Startup time": float,
        "Queueing time": float,
        "Service time": float,
        "Classical time": float,
        "Held time": float,
    },
)
UTILIZATION = Table(
    "accelerator_utilization",
    {
        "Accelerator": int,
        "Name": str,
        "Requests": int,
        "Service time": float,
        "Held time": float,
        "Utilization": float,
    },
)
TABLES = (REQUESTS, JOBS, UTILIZATION)


class AcceleratorMode(StrEnum):
    MULTI_TENANT = "multi_tenant"
    EXCLUSIVE = "exclusive"


class AcceleratorMapping(StrEnum):
    ROUND_ROBIN = "round_robin"
    LEAST_LOADED = "least_loaded"
    NEAREST = "nearest"
    SCHEDULER = "scheduler"


class AcceleratorTask(Task, frozen=True, kw_only=True):
    """`gathered` is what each rank sends. Without a `result`, each gets the mean of that back."""

    tables: ClassVar[tuple[Table, ...]] = TABLES

    delay: Shares
    gathered: Shares | None
    result: Shares | None

    @classmethod
    def read(cls, fields: TaskFields) -> dict[str, Any]:
        def spread(key: str, pattern: SharePattern) -> Shares:
            return Shares(key, pattern, fields.formula(key))

        gathered = result = None
        if fields.has("bytes") and fields.has("pattern"):
            gathered = fields.shares("bytes", "pattern")
        elif fields.has("bytes"):
            gathered = spread("bytes", SharePattern.ALL_RANKS)
        if fields.has("result_bytes"):
            result = spread("result_bytes", SharePattern.UNIFORM)
        delay = spread("delay", SharePattern.UNIFORM)
        return {"delay": delay, "gathered": gathered, "result": result}

    def resources(self) -> set[Resource]:
        has_traffic = self.gathered or self.result
        return {Resource.ACCELERATOR, Resource.NETWORK} if has_traffic else {Resource.ACCELERATOR}

    def fault_on(self, platform: Platform, nodes: int) -> str:
        if platform.accelerators:
            return ""
        return "needs an accelerator, but no host has accelerator=true"

    def peers(self, platform: Platform) -> tuple[Host, ...]:
        if self.gathered or self.result:
            return platform.accelerators
        return ()


def summary_rows(metrics: Mapping[str, Any]) -> dict[str, str]:
    """The line on accelerators in a run's printed summary, if the run used any."""
    used = metrics.get("cumulative_accelerator_utilization")
    if used is None:
        return {}
    return {"Accelerators": f"{metrics['accelerators']:.0f}, cumulative utilization {used:.1%}"}
