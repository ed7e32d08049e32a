"""The built-in policy that comes nearest to the scheduler that slurm.conf sets up."""

from __future__ import annotations

import math
from typing import Any

from elastisim_py.formats.fields import shown
from elastisim_py.formats.slurm.lines import Record

_WEEK = 7 * 86400
_WEIGHTS = {
    "weight_age": "priorityweightage",
    "weight_size": "priorityweightjobsize",
    "weight_fairshare": "priorityweightfairshare",
    "weight_partition": "priorityweightpartition",
    "weight_qos": "priorityweightqos",
}


def read_policy(settings: Record) -> dict[str, Any]:
    """Keys of a configuration.

    Slurm's backfilling plans anew by priority in each cycle. `conservative` keeps its reservations
    whatever the priorities become, so `easy` is nearer.
    """
    backfills = _plug_in(settings, "schedulertype", "sched/backfill", "sched/builtin")
    keys: dict[str, Any] = {"scheduler": "easy" if backfills else "fcfs"}
    keys["scheduler_options"] = _priority_options(settings)
    if "overtimelimit" in settings and 0 < (minutes := settings.limit("overtimelimit")) < math.inf:
        keys["job_kill_grace_period"] = minutes * 60
    return keys


def _priority_options(settings: Record) -> dict[str, Any]:
    weights = {option: settings.count(key, 0) for option, key in _WEIGHTS.items()}
    is_multifactor = _plug_in(settings, "prioritytype", "priority/multifactor", "priority/basic")
    if not (is_multifactor and any(weights.values())):
        return {}
    return {
        "order": "multifactor",
        **weights,
        "favor_small": settings.flag("priorityfavorsmall"),
        "max_age": _finite_seconds(settings, "prioritymaxage", _WEEK),
        "half_life": _finite_seconds(settings, "prioritydecayhalflife", _WEEK),
        "calc_period": _finite_seconds(settings, "prioritycalcperiod", 300),
    }


def _finite_seconds(settings: Record, key: str, default: float) -> float:
    if (seconds := settings.seconds(key, default)) == math.inf:
        settings.refuse(key, "it must be a finite time")
    return seconds


def _plug_in(settings: Record, key: str, default: str, other: str) -> bool:
    """Whether the default one is chosen. Slurm lets the part before the slash be left out."""
    name = (settings.word(key) or default).rpartition("/")[2]
    if name not in (default.partition("/")[2], other.partition("/")[2]):
        settings.note(key, f"{shown(settings.text(key))} is not modelled; {default} stands in")
    return name != other.partition("/")[2]
