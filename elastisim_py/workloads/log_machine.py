"""The machine on whose shared nodes a log is replayed: as it is stated, or as the log shows it."""

from __future__ import annotations

import math
from contextlib import suppress

import numpy as np

from elastisim_py.formats.logs.log import Log
from elastisim_py.formats.logs.rows import Array, Rows, filled, is_known
from elastisim_py.model.errors import InputError
from elastisim_py.model.platform import Hardware
from elastisim_py.model.request import CORES, GPUS, MEMORY
from elastisim_py.model.site_rules import MOST_HOSTS, expand_hosts
from elastisim_py.model.text import counted
from elastisim_py.workloads.target import Target


def kinds_of_node(log: Log, target: Target, notes: list[str]) -> list[Hardware]:
    """Memory is never guessed, since too little of it would make jobs wait. Raises `InputError`."""
    if target.hardware:
        return list(dict.fromkeys(target.hardware.values()))
    node, guesses = dict(target.per_node), []
    for name, noun in ((CORES, "core"), (GPUS, "GPU")):
        if name not in node and (most := _most_on_a_node(log, name)):
            node[name] = most
            guesses.append((counted(most, noun), f"--{name}-per-node"))
    if not node.keys() & {CORES, GPUS} and log.unit != "node":
        raise InputError(
            f"{log.source}: --unit shared needs the size of a node, and the log has no column of "
            f"nodes; give --{log.unit}s-per-node, --platform or --slurm-conf"
        )
    if guesses:
        amounts, options = (" and ".join(part) for part in zip(*guesses, strict=True))
        notes.append(f"going by the log, a node has {amounts}. Give the real size with {options}")
    cores, gpus = int(node.get(CORES, 1)), int(node.get(GPUS, 0))
    return [Hardware(speed=0, cores=cores, num_gpus=gpus, memory=node.get(MEMORY, 0.0))]


def _most_on_a_node(log: Log, name: str) -> int:
    """0 if the log cannot tell. A few large nodes do not set the cores of all."""
    if name == CORES and {"core", "node"} <= log.machine.keys():
        return max(1, round(log.machine["core"] / log.machine["node"]))
    jobs = log.rows
    amounts = filled(jobs["cores"], jobs["requested_cores"]) if name == CORES else jobs["gpus"]
    each = amounts / jobs["nodes"]
    if not len(each := each[each > 0]):
        return 0
    return math.ceil(np.quantile(each, 0.999 if name == CORES else 1, method="higher"))


def number_of_nodes(
    log: Log, node: Hardware, peaks: dict[str, float], widest: int, notes: list[str]
) -> int:
    """For a machine whose size the user does not state."""
    if cores := log.machine.get("core"):
        return math.ceil(cores / node.cores)
    has = node.resources()
    needed = max([widest, *(math.ceil(peaks[name] / has[name] - 1e-9) for name in peaks)])
    named: set[str] = set()
    for hosts in set(log.rows["node_list"].tolist()) - {""}:
        with suppress(ValueError):
            named.update(expand_hosts(hosts, MOST_HOSTS - len(named)))
    use = "use" if is_known(log.rows["wait"]).any() else "demand"
    basis = "that it names" if len(named) >= needed else f"that its peak {use} fills"
    nodes = max(needed, len(named))
    notes.append(
        f"it does not state the machine's size; taking the {counted(nodes, 'node')} {basis}. "
        "Give the real one with --nodes, --platform or --slurm-conf"
    )
    return nodes


def peak_of(jobs: Rows, amounts: Array) -> float:
    """The most that the jobs held at one time. Those without a recorded wait start at once."""
    starts = jobs["submit"] + filled(jobs["wait"], 0)
    times = np.concatenate([starts + jobs["run_time"], starts])
    running = np.where(jobs["suspended"] > 0, 0, amounts)  # when they ran is not known
    held = np.cumsum(np.concatenate([-running, running])[np.argsort(times, kind="stable")])
    return float(max(held.max(), amounts.max()))
