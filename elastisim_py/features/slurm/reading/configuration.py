"""The keys of slurm.conf that scheduling needs. `formats.slurm` reads the machine."""

from __future__ import annotations

import math
import re
from typing import Any

from msgspec import structs

from elastisim_py.features.slurm.model import (
    DAY,
    Configuration,
    Node,
    Partition,
    PowerSaving,
    Preemption,
    Priority,
    SchedulerParameters,
)
from elastisim_py.features.slurm.reading.cells import NO_LIMIT, Row
from elastisim_py.formats.fields import shown
from elastisim_py.formats.slurm import SlurmSite
from elastisim_py.formats.slurm.lines import Record
from elastisim_py.formats.slurm.partitions import SlurmPartition
from elastisim_py.model.errors import did_you_mean, listed
from elastisim_py.model.site_rules import expand_hosts

_MODES = ("OFF", "CANCEL", "REQUEUE", "SUSPEND", "GANG", "WITHIN", "PRIORITY")
_NEVER = ("bf_interval", "sched_interval")  # -1 turns these off
_AT_LEAST_ONE = ("bf_interval", "bf_resolution", "bf_window", "bf_max_job_test")
# From the manuals of Slurm 22.05 to 26.05. Slurm passes over a misspelt one in silence.
_OTHER_PARAMETERS = (
    "allow_zero_lic bb_array_stage_cnt bf_allow_magnetic_slot bf_busy_nodes bf_continue "
    "bf_hetjob_immediate bf_hetjob_prio bf_licenses bf_max_time bf_topopt_enable "
    "bf_topopt_iterations bf_yield_interval bf_yield_rpc_cnt bf_yield_sleep build_queue_timeout "
    "correspond_after_task_cnt defer_batch delay_boot disable_hetjob_steps disable_job_shrink "
    "enable_hetjob_steps enable_user_top extra_constraints ignore_constraint_validation "
    "ignore_numa ignore_prefer_validation max_array_tasks max_depend_depth max_rpc_cnt "
    "max_sched_time max_script_size max_submit_line_size max_switch_wait no_backup_scheduling "
    "no_env_cache nohold_on_prolog_fail preempt_reorder_count reduce_completing_frag requeue_delay "
    "requeue_on_resume_failure requeue_setup_env_fail salloc_wait_nodes sbatch_wait_nodes "
    "sched_min_interval spec_cores_first step_retry_count step_retry_time time_min_as_soft_limit "
    "whole_hetjob"
)
_CREDENTIAL_LIFETIME = 120
_FIRST_WITH_CONS_TRES_DEFAULT = (23, 11)


def read_configuration(machine: SlurmSite, version: str) -> Configuration:
    """Faults go to the findings."""
    keys = _row(machine.settings)
    release = tuple(map(int, re.findall(r"\d{1,4}", version)[:2]))
    is_linear = not machine.selection.shares_nodes
    if "selecttype" not in keys:
        is_linear = bool(release) and release < _FIRST_WITH_CONS_TRES_DEFAULT
    enforce = keys.flags("accountingstorageenforce")
    if "ALL" in enforce or "SAFE" in enforce:
        enforce |= {"LIMITS", "SAFE"} | ({"QOS"} if "ALL" in enforce else set())
    lifetime = re.search(r"cred_expire=(\d{1,9})", keys.word("authinfo"))
    parameters = _parameters(keys)
    delay = re.search(r"requeue_delay=(\d{1,9})", keys.word("schedulerparameters")) or lifetime
    nodes = _nodes(machine)
    return Configuration(
        cluster=keys.word("clustername"),
        nodes=nodes,
        partitions=tuple(_partition(partition, keys) for partition in machine.partitions),
        backfills=not keys.word("schedulertype").endswith("builtin") and parameters.bf_interval > 0,
        parameters=parameters,
        priority=_priority(keys),
        preemption=Preemption(
            type=_preempt_type(keys),
            mode=_modes(keys),
            exempt_time=keys.duration("preemptexempttime") or 0.0,
        ),
        is_linear=is_linear,
        counts_memory=machine.selection.counts_memory and not is_linear,
        enforce=enforce,
        requeues="jobrequeue" not in keys or keys.flag("jobrequeue"),
        requeue_delay=1.0 + (int(delay[1]) if delay else _CREDENTIAL_LIFETIME),
        kill_wait=float(keys.count("killwait", 30)),
        power_saving=_power_saving(machine, keys, nodes),
    )


def _nodes(machine: SlurmSite) -> tuple[Node, ...]:
    hosts, times = machine.host_names(), {}
    for field in ("suspend_time", "suspend_timeout", "resume_timeout"):
        key, highest = field.replace("_", ""), dict[str, float]()
        for partition in machine.partitions:
            if key in partition.line:
                seconds = _seconds(partition.line, key)
                highest |= {name: max(seconds, highest.get(name, 0.0)) for name in partition.nodes}
        if key in machine.settings:
            highest = dict.fromkeys(hosts, _seconds(machine.settings, key)) | highest
        times[field] = highest
    return tuple(
        Node(
            name=name,
            host=host,
            weight=machine.line_of(name).count("weight", 1),
            **{field: of_nodes[name] for field, of_nodes in times.items() if name in of_nodes},
        )
        for name, host in hosts.items()
    )


def _seconds(line: Record, key: str) -> float:
    never = key == "suspendtime" and line.word(key) in NO_LIMIT
    return math.inf if never else float(line.count(key, 0))


def _power_saving(machine: SlurmSite, keys: Row, nodes: tuple[Node, ...]) -> PowerSaving:
    if all(node.suspend_time == math.inf for node in nodes):
        return PowerSaving()
    if not (keys.text("suspendprogram") and keys.text("resumeprogram")):
        lines = [machine.settings, *(partition.line for partition in machine.partitions)]
        remark = "warning: SuspendTime has no effect without SuspendProgram and ResumeProgram"
        next(line for line in lines if "suspendtime" in line).note("suspendtime", remark)
        return PowerSaving()
    kept_on = []
    # A count belongs to all that stands between it and the count before it.
    for hosts, count in re.findall(r"(.+?)(?::(\d{1,9})(?:,|$)|$)", keys.text("suspendexcnodes")):
        try:
            names = tuple(expand_hosts(hosts))
        except ValueError as error:
            keys.refuse("suspendexcnodes", str(error))
            break
        if unknown := sorted(set(names) - {node.name for node in nodes}):
            remark = f"warning: SuspendExcNodes names no usable node with {listed(unknown, 5)}"
            keys.note("suspendexcnodes", remark)
        kept_on.append((names, int(count or len(names))))
    partitions = {p.name.lower(): tuple(p.nodes) for p in machine.partitions}
    for name in keys.words("suspendexcparts"):
        if name in partitions:
            kept_on.append((partitions[name], len(partitions[name])))
        else:
            keys.note("suspendexcparts", f"warning: partition {shown(name)} is missing or not up")
    return PowerSaving(
        is_on=True,
        suspend_rate=keys.count("suspendrate", 60),
        resume_rate=keys.count("resumerate", 300),
        kept_on=tuple(kept_on),
    )


def _row(line: Record) -> Row:
    return Row(line.settings.values(), line.findings)


def _parameters(keys: Row) -> SchedulerParameters:
    defaults = structs.asdict(SchedulerParameters())
    values: dict[str, Any] = {}
    others = []
    for key, prefix in (
        ("schedulerparameters", ""),
        ("dependencyparameters", ""),
        ("preemptparameters", "preempt_"),
    ):
        for item in keys.words(key):
            name, _, value = f"{prefix}{item}".partition("=")
            least = -1 if name in _NEVER else int(name in _AT_LEAST_ONE)
            if name not in defaults or name == "others":
                others.append(item)
                known = [*defaults, *_OTHER_PARAMETERS.split()]
                if key == "schedulerparameters" and name not in known:
                    keys.note(key, f"warning: {shown(name)} is unknown{did_you_mean(name, known)}")
            elif isinstance(defaults[name], bool):
                values[name] = True
            elif re.fullmatch(r"-?\d{1,10}", value) and int(value) >= least:
                values[name] = int(value) * (60 if name == "bf_window" else 1)
            else:
                keys.refuse(key, f"{name} needs a whole number from {least}, not {shown(value)}")
    return SchedulerParameters(**values, others=tuple(others))


def _priority(keys: Row) -> Priority:
    return Priority(
        is_multifactor=not keys.word("prioritytype").endswith("basic"),
        flags=keys.flags("priorityflags"),
        calc_period=max(60.0, keys.seconds("prioritycalcperiod", 300.0)),
        half_life=float(keys.seconds("prioritydecayhalflife", 7 * DAY)),
        usage_reset_period=keys.text("priorityusageresetperiod").upper() or "NONE",
        max_age=float(keys.seconds("prioritymaxage", 7 * DAY)),
        favor_small=keys.flag("priorityfavorsmall"),
        dampening_factor=keys.count("fairsharedampeningfactor", 1) or 1,
        weight_age=keys.count("priorityweightage", 0),
        weight_association=keys.count("priorityweightassoc", 0),
        weight_fairshare=keys.count("priorityweightfairshare", 0),
        weight_job_size=keys.count("priorityweightjobsize", 0),
        weight_partition=keys.count("priorityweightpartition", 0),
        weight_qos=keys.count("priorityweightqos", 0),
        weight_tres=keys.tres("priorityweighttres"),
    )


def _preempt_type(keys: Row) -> str:
    name = keys.word("preempttype").rpartition("/")[2] or "none"
    if name not in ("none", "partition_prio", "qos"):
        choices = "preempt/none, preempt/partition_prio or preempt/qos"
        keys.refuse("preempttype", f"expected {choices}, found {shown(keys.text('preempttype'))}")
    return name


def _modes(line: Row) -> frozenset[str]:
    modes = line.flags("preemptmode")
    for mode in sorted(modes.difference(_MODES)):
        line.refuse("preemptmode", f"expected {', '.join(_MODES)}, found {shown(mode)}")
    return modes


def _partition(partition: SlurmPartition, keys: Row) -> Partition:
    line = _row(partition.line)

    def allowed(key: str) -> tuple[str, ...]:
        return () if line.word(key) == "all" else line.words(key)

    sharing = (line.text("oversubscribe") or line.text("shared")).upper() or "NO"
    if not re.fullmatch(r"NO|EXCLUSIVE|(YES|FORCE)(:\d+)?", sharing):
        key = "oversubscribe" if "oversubscribe" in line else "shared"
        line.refuse(key, f"expected NO, EXCLUSIVE, YES[:N] or FORCE[:N], found {shown(sharing)}")
    memory = line if "defmempercpu" in line or "defmempernode" in line else keys
    return Partition(
        name=partition.name,
        nodes=tuple(partition.nodes),
        is_default=partition.is_default,
        tier=line.count("prioritytier", line.count("priority", 1)),
        job_factor=partition.job_factor,
        max_time=float(partition.max_time),
        default_time=float(partition.default_time),
        min_nodes=partition.min_nodes,
        max_nodes=None if partition.max_nodes == math.inf else int(partition.max_nodes),
        oversubscribe=sharing,
        least_loaded_first=line.flag("lln") or "cr_lln" in keys.words("selecttypeparameters"),
        preempt_mode=_modes(line),
        grace_time=float(line.count("gracetime", 0)),
        qos=line.word("qos"),
        allow_accounts=allowed("allowaccounts"),
        deny_accounts=line.words("denyaccounts"),
        allow_qos=allowed("allowqos"),
        deny_qos=line.words("denyqos"),
        allow_groups=allowed("allowgroups"),
        root_only=line.flag("rootonly"),
        needs_reservation=line.flag("reqresv"),
        billing_weights=line.tres("tresbillingweights", are_weights=True),
        default_memory_per_cpu=memory.most("defmempercpu") or 0,
        default_memory_per_node=memory.most("defmempernode") or 0,
    )
