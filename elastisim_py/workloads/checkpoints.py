"""Gives jobs checkpoints, and says what they do when they lose a node."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any, get_args

from msgspec import structs

from elastisim_py.formats.fields import Fields
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.units import split_names
from elastisim_py.model.errors import InputError
from elastisim_py.model.job import SHORTEST_INTERVAL, Checkpoint, JobSpec, JobType, OnFailure
from elastisim_py.model.site_rules import Partition
from elastisim_py.model.text import finite_number, number_text
from elastisim_py.workloads.replay import NEVER, is_doomed, on_recorded_nodes, with_time_to_save
from elastisim_py.workloads.target import Target, mean_node
from elastisim_py.workloads.workload import Workload, transformed

_TIMES = ("checkpoint_cost", "restart_cost", "node_mtbf")


def _young(cost: float, mtbf: float) -> float:
    """Young, "A first order approximation to the optimum checkpoint interval", CACM 1974."""
    return math.sqrt(2 * cost * mtbf)


def _daly(cost: float, mtbf: float) -> float:
    """Daly, "A higher order estimate of the optimum checkpoint interval ...", FGCS 2006."""
    if cost >= 2 * mtbf:
        return mtbf
    ratio = cost / (2 * mtbf)
    return _young(cost, mtbf) * (1 + math.sqrt(ratio) / 3 + ratio / 9) - cost


_RULES = {"young": _young, "daly": _daly}


def read_checkpoint_keys(fields: Fields) -> dict[str, Any]:
    """Those that are given. Times are in seconds."""
    keys: dict[str, Any] = {key: fields.seconds(key) for key in _TIMES if fields.has(key)}
    if word := fields.text("checkpoint_interval", "").strip().lower():
        key = "checkpoint_interval"
        is_rule = word[0].isalpha()
        keys[key] = (
            fields.choice(key, {r: r for r in _RULES}) if is_rule else fields.seconds(key)
        ) or 0.0
        if not is_rule and 0 < keys[key] < SHORTEST_INTERVAL:
            fields.refuse(f"it must be 0, or at least {SHORTEST_INTERVAL} s", key)
    if "node_mtbf" in keys and keys.get("checkpoint_interval") not in _RULES:
        remark = "it does nothing without the checkpoint_interval young or daly"
        fields.findings.note(fields.place("node_mtbf"), remark)
        del keys["node_mtbf"]
    return keys


def read_on_failure(fields: Fields) -> OnFailure | None:
    return fields.choice("on_failure", {word: word for word in get_args(OnFailure)}, required=False)


def add_checkpoints(
    workload: Workload,
    *,
    checkpoint_interval: float | str | None = None,
    checkpoint_cost: float | str | None = None,
    restart_cost: float | str | None = None,
    node_mtbf: float | str | None = None,
) -> Workload:
    """Lets every job checkpoint, at an interval in seconds, or at that of `"young"` or `"daly"`.

    Those two need `node_mtbf`. What is not given stays as in a job's own `checkpoint`, or is 0.
    Walltimes and estimates grow by the time that this takes.
    """
    times = dict(zip(_TIMES, (checkpoint_cost, restart_cost, node_mtbf), strict=True))
    findings = Findings()
    given = {"checkpoint_interval": checkpoint_interval, **times}
    keys = read_checkpoint_keys(Fields(given, "add_checkpoints", "", findings))
    findings.raise_errors()
    return checkpoints_for(workload, Target(), keys)


def checkpoints_for(workload: Workload, target: Target, keys: dict[str, Any]) -> Workload:
    rule = _RULES.get(keys.get("checkpoint_interval", ""))
    if rule:
        keys = {"node_mtbf": target.node_mtbf} | keys
        if not keys["node_mtbf"]:
            raise InputError("Young's and Daly's intervals need node_mtbf, or failures.mtbf")
    per_node = mean_node(Counter(target.hardware.values())) or {
        **workload.per_node,
        **target.per_node,
    }
    jobs = []
    for job in workload.jobs:
        own = job.checkpoint or Checkpoint()
        interval = keys.get("checkpoint_interval", own.interval)
        cost = keys.get("checkpoint_cost", own.cost)
        if rule and not cost:
            raise InputError("Young's and Daly's intervals need a checkpoint_cost above 0")
        if rule:
            interval = rule(cost, keys["node_mtbf"] / _usual_size(job, per_node))
            interval = min(max(interval, SHORTEST_INTERVAL), NEVER)
        restart = keys.get("restart_cost", own.restart)
        checkpoint = Checkpoint(interval=interval, cost=cost, restart=restart)
        jobs.append(_with_checkpoint(job, checkpoint, target.partitions))
    notes = []
    if not any(job.checkpoint and job.checkpoint.interval for job in jobs):
        notes.append("without a checkpoint_interval, jobs save their work only on notice")
    return transformed(workload, jobs, keys, *notes)


def _usual_size(job: JobSpec, per_node: dict[str, float]) -> int:
    """The nodes whose failure would strike it. Totals fill one node after another."""
    job = on_recorded_nodes(job)
    totals = job.resources.totals if job.resources else ()
    filled = (math.ceil(total / per_node[name]) for name, total in totals if per_node.get(name))
    return max(job.num_nodes_pref or job.num_nodes_min, *filled, 1)


def _with_checkpoint(
    job: JobSpec, checkpoint: Checkpoint, partitions: tuple[Partition, ...]
) -> JobSpec:
    """It asks for the time of its checkpoints, as far as its partitions still admit it."""

    def lengthened(limit: float) -> float:
        before = job.checkpoint.time_in(limit) if job.checkpoint else 0.0
        return limit + max(0.0, checkpoint.time_in(limit) - before)

    named = split_names(job.attributes.get("partition", ""))
    limits = (each.max_walltime for each in partitions if each.name in named or not named)
    most = min((limit for limit in limits if limit >= job.walltime), default=math.inf)
    changed = with_time_to_save(structs.replace(job, checkpoint=checkpoint), job)
    if is_doomed(job):  # it is still killed after the same work
        changed = structs.replace(changed, kill_after=lengthened(max(job.walltime, job.kill_after)))
    if estimate := finite_number(job.attributes.get("estimate")):
        attributes = job.attributes | {"estimate": number_text(lengthened(estimate))}
        changed = structs.replace(changed, attributes=attributes)
    return structs.replace(changed, walltime=min(lengthened(job.walltime), most))


def set_on_failure(workload: Workload, choice: OnFailure) -> Workload:
    """A job that cannot shrink keeps its own choice."""
    jobs, others = [], 0
    for job in workload.jobs:
        if choice != "shrink":
            jobs.append(structs.replace(job, on_failure=choice))
        elif job.type in (JobType.MALLEABLE, JobType.ADAPTIVE):
            # Its walltime runs on through each failure, and nobody knows how many there will be.
            kill_after = NEVER if job.walltime else 0.0
            jobs.append(structs.replace(job, on_failure=choice, kill_after=kill_after))
        else:
            jobs.append(job)
            others += 1
    notes = [f"{others:,} jobs cannot shrink, as they are not malleable"] if others else []
    return transformed(workload, jobs, {"on_failure": choice}, *notes)
