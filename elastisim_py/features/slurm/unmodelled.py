"""The settings that the policy `slurm` leaves out, if they are in effect for the jobs at hand."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator

from elastisim_py.features.slurm.model import Job, Site
from elastisim_py.formats.slurm import SlurmSite
from elastisim_py.model.errors import listed
from elastisim_py.model.job import JobSpec
from elastisim_py.model.platform import Platform
from elastisim_py.model.power import PowerSeries
from elastisim_py.model.settings import Settings
from elastisim_py.model.text import counted

_OFF = ("", "0", "no", "off", "none", "unlimited", "infinite", "-1", "default", "flat")
# Those that are in effect whenever they are set.
_KEYS = (
    "JobSubmitPlugins CliFilterPlugins PrioritySiteFactorPlugin FederationParameters CompleteWait "
    "Prolog Epilog PrologSlurmctld EpilogSlurmctld SuspendExcStates PowerDownOnIdle "
    "BurstBufferType MCSPlugin NodeFeaturesPlugins RequeueExit RequeueExitHold ExclusiveUser "
    "ExclusiveTopo MaxCPUsPerNode MaxCPUsPerSocket TopologyPlugin Topology"
)
_PARAMETERS = (
    "bf_busy_nodes bf_licenses bf_hetjob_immediate max_rpc_cnt defer_batch "
    "bf_topopt_enable sched_min_interval reduce_completing_frag nohold_on_prolog_fail "
    "preempt_reorder_count time_min_as_soft_limit"
)
_FLAGS = ("CALCULATE_RUNNING", "MAX_TRES_GRES")
_QOS_FLAGS = ("ENFORCEUSAGETHRESHOLD", "USAGEFACTORSAFE", "RELATIVE")
_RESERVATION_FLAGS = ("MAGNETIC", "TIME_FLOAT", "REPLACE", "REPLACE_DOWN")


def unmodelled_settings(site: Site, machine: SlurmSite, jobs: list[JobSpec]) -> Iterator[str]:
    """Each in a few words."""
    configuration = site.configuration
    used = {
        name
        for job in jobs
        for name in (job.attributes.get("partitions") or job.attributes.get("partition", "")).split(
            ","
        )
    }
    partitions = [p for p in configuration.partitions if p.name in used or "" in used]
    lines = [
        machine.settings,
        *(p.line for p in machine.partitions if p.name in used or "" in used),
    ]
    for key in _KEYS.split():
        if any(line.word(key.lower()).rpartition("/")[2] not in _OFF for line in lines):
            yield key
    for item in configuration.parameters.others:
        name, _, value = item.partition("=")
        is_negligible = name == "sched_min_interval" and value.isdecimal() and int(value) < 10**6
        if name in _PARAMETERS.split() and value != "0" and not is_negligible:
            yield name
    yield from (word for word in machine.selection.parameters if "socket" in word)
    memories = {kind.memory for kind in machine.kinds.values()}
    if (
        configuration.is_linear
        and "cr_memory" in machine.selection.parameters
        and len(memories) > 1
    ):
        yield "CR_Memory under select/linear, on unequal nodes"
    if configuration.priority.is_multifactor:
        yield from (
            f"PriorityFlags={flag}" for flag in _FLAGS if flag in configuration.priority.flags
        )
    for partition in partitions:
        if partition.oversubscribe.startswith("FORCE") and partition.oversubscribe != "FORCE:1":
            yield f"OverSubscribe={partition.oversubscribe} in partition {partition.name}"
    modes = configuration.preemption.mode
    names = {job.attributes.get("qos", "").lower() for job in jobs}
    qualities = [qos for qos in site.qos if qos.name in names]
    own_modes = [qos.preempt_mode or modes for qos in qualities]
    if (
        "GANG" in modes
        and configuration.preemption.type == "qos"
        and any("SUSPEND" in m for m in own_modes)
    ):
        yield "time slices between a job and those that it suspends by QOS"
    if any({"WITHIN", "PRIORITY"} & each for each in [modes, *own_modes]):
        yield "PreemptMode=WITHIN or PRIORITY"
    for qos in qualities:
        yield from (f"{flag} of QOS {qos.name}" for flag in _QOS_FLAGS if flag in qos.flags)
    groups = [each.group for each in site.associations] + [qos.group for qos in qualities]
    if "LIMITS" in configuration.enforce and any(g.tres_minutes or g.wall for g in groups):
        yield "for GrpTRESMins and GrpWall: earlier usage but for billing, and kills at the limit"
    for reservation in site.reservations:
        cpus = sum(machine.kinds[node].cores for node in reservation.nodes if node in machine.kinds)
        if dict(reservation.tres).get("cpu", cpus) < cpus:
            yield f"the cores that reservation {reservation.name} leaves to others"
        yield from (
            f"{flag} of reservation {reservation.name}"
            for flag in _RESERVATION_FLAGS
            if flag in reservation.flags
        )


def power_remarks(site: Site, platform: Platform, settings: Settings) -> Iterator[str]:
    """On power saving and a power cap, where the run cannot do what its inputs say."""
    configuration = site.configuration
    if settings.of(PowerSeries).cap is not None:
        yield "warning: the policy slurm does not keep power.cap"
    if not configuration.power_saving.is_on:
        return
    figures = {host.name: host.hardware.power for host in platform.nodes}
    for node in configuration.nodes:
        if (power := figures[node.host]) is None:
            yield (
                "SuspendTime is in effect, but here no node is switched off; for that, set "
                "power.idle, power.busy and power.boot_time"
            )
            return
        if node.suspend_time < math.inf and power.boot_time > node.resume_timeout:
            yield (
                f"warning: {node.name} boots in {power.boot_time:g} s, so Slurm would set it down "
                f"after ResumeTimeout={node.resume_timeout:g}; here, its job waits for the boot"
            )
            return


def unmodelled_options(jobs: list[Job]) -> Iterator[str]:
    """Those of recorded jobs, each with its number of jobs."""
    counts = Counter[str]()
    for job in jobs:
        options = job.options
        counts["heterogeneous jobs"] += "+" in job.id
        counts["--contiguous"] += options.contiguous
        counts["--exclusive=user, mcs or topo"] += options.exclusive not in ("", "yes")
        counts["counts and [...] in --constraint"] += (
            "*" in options.constraint or "[" in options.constraint
        )
    return (f"{what} ({counted(count, 'job')})" for what, count in counts.items() if count)


def missing_data(site: Site, jobs: list[JobSpec]) -> Iterator[str]:
    """Warnings on rules that need something which the folder lacks."""
    configuration, priority = site.configuration, site.configuration.priority

    def named(attribute: str) -> set[str]:
        return {job.attributes.get(attribute, "") for job in jobs} - {""}

    def some(names: set[str]) -> str:
        return listed(sorted(names), 5)

    weighs_shares = priority.is_multifactor and priority.weight_fairshare
    uses_qos = (
        priority.is_multifactor and priority.weight_qos
    ) or configuration.preemption.type == "qos"
    if not site.associations and (weighs_shares or "LIMITS" in configuration.enforce):
        yield "it has no assoc.txt, so all accounts and users have one share and no limits"
    elif weighs_shares or "LIMITS" in configuration.enforce:
        known = {(each.account, each.user) for each in site.associations}
        owners = {
            (job.attributes.get("account", "").lower(), job.attributes.get("user", "").lower())
            for job in jobs
        }
        if missing := sorted(f"{user} in {account}" for account, user in owners - known if account):
            yield f"these have no association, and get one share each: {listed(missing, 5)}"
    unknown = {name.lower() for name in named("qos")} - {qos.name for qos in site.qos}
    unknown |= {p.qos for p in configuration.partitions if p.qos} - {qos.name for qos in site.qos}
    if unknown and (uses_qos or "LIMITS" in configuration.enforce):
        yield f"qos.txt lacks these QOS, so they have no priority and no limits: {some(unknown)}"
    if unknown := named("reservation") - {reservation.name for reservation in site.reservations}:
        yield f"these reservations are unknown, so their jobs run anywhere: {some(unknown)}"
    groups = {name for partition in configuration.partitions for name in partition.allow_groups}
    if unknown := groups - dict(site.groups).keys():
        yield f"groups.txt lacks these of AllowGroups, so they admit all users: {some(unknown)}"
