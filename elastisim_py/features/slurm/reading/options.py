"""The options of a submit line as values. `submit_line` has checked their forms."""

from __future__ import annotations

import re
from functools import cache

from elastisim_py.features.slurm.model import Options
from elastisim_py.features.slurm.reading.cells import as_amount
from elastisim_py.formats.slurm.lines import as_seconds


@cache
def read_options(pairs: frozenset[tuple[str, str]]) -> Options:
    """`pairs` has values by the long names of their options."""
    given = dict(pairs)

    def count(option: str) -> int:
        return int(given.get(option, 0))

    def size(option: str) -> float | None:
        return as_amount(given[option], "m") if option in given else None

    def names(option: str) -> tuple[str, ...]:
        return tuple(filter(None, given.get(option, "").split(",")))

    def flag(option: str) -> bool | None:
        return given[option].lower() == "yes" if option in given else None

    nodes = [int(as_amount(part)) for part in given.get("nodes", "0").split("-")]
    gpus = given.get("gpus-per-node") or given.get("gpus") or given.get("gpus-per-task")
    typed = re.search(r"gpu:([a-z][^:,]*)", f"{given.get('gres')},gpu:{gpus or ''}", re.IGNORECASE)
    return Options(
        dependency=given.get("dependency", "").lower(),
        kill_on_invalid_dependency=flag("kill-on-invalid-dep"),
        is_delayed="begin" in given or "hold" in given,
        array_throttle=int(given.get("array", "").partition("%")[2] or 0),
        partitions=names("partition"),
        reservations=names("reservation"),
        nice=count("nice"),
        requeue=flag("requeue"),
        time_limit=as_seconds(given.get("time", "")),
        time_min=as_seconds(given.get("time-min", "")),
        exclusive=given.get("exclusive", "").lower(),
        contiguous="contiguous" in given,
        min_nodes=nodes[0],
        max_nodes=max(nodes),
        tasks=count("ntasks"),
        tasks_per_node=count("ntasks-per-node"),
        cpus_per_task=count("cpus-per-task"),
        cpus_per_gpu=count("cpus-per-gpu"),
        memory_per_node=size("mem"),
        memory_per_cpu=size("mem-per-cpu"),
        memory_per_gpu=size("mem-per-gpu"),
        counts_gpus_in_total="gpus" in given or "gpus-per-task" in given,
        gpu_type=typed[1].lower() if typed else "",
        constraint=given.get("constraint", ""),
        required_nodes=given.get("nodelist", ""),
        excluded_nodes=given.get("exclude", ""),
    )
