"""The limits of QOS and associations, and the sets of jobs that they count.

Of each kind of limit, the first that is set holds: that of the partition's QOS, then of the job's
QOS, then of the associations from the user's up to root. The latter all hold together.
"""

from __future__ import annotations

from typing import Final, final

from elastisim_py.features.slurm.model import JobLimits, Limits
from elastisim_py.features.slurm.policy.accounts import Account, Quality
from elastisim_py.features.slurm.policy.machine import Counts
from elastisim_py.features.slurm.policy.masks import numbers, size

ANYWHERE: Final = -1  # for the nodes of a job that has none yet: the most favourable ones
ELSEWHERE: Final = 0  # or none that a set of jobs has already

# A limit's field, name in sacctmgr, and Slurm's reason. `{}` stands for the resource.
_OF_GROUPS: Final = {
    "jobs": ("GrpJobs", "GrpJobsLimit"),
    "submitted": ("GrpSubmitJobs", "GrpSubmitJobsLimit"),
    "accruing": ("GrpJobsAccrue", ""),
    "wall": ("GrpWall", "GrpWallLimit"),
    "tres": ("GrpTRES", "Grp{}"),
    "tres_minutes": ("GrpTRESMins", "Grp{}Minutes"),
    "tres_run_minutes": ("GrpTRESRunMins", "Grp{}RunMinutes"),
}
_OF_OWNERS: Final = {
    "jobs": ("MaxJobs", "MaxJobs@Limit"),
    "submitted": ("MaxSubmitJobs", "MaxSubmitJob@Limit"),
    "accruing": ("MaxJobsAccrue", ""),
    "tres": ("MaxTRES", "Max{}@"),
    "tres_run_minutes": ("MaxTRESRunMins", "Max{}RunMinutes@"),
}
_OF_JOBS: Final = {
    "wall": ("MaxWall", "MaxWallDurationPerJobLimit"),
    "tres": ("MaxTRESPerJob", "Max{}PerJob"),
    "tres_per_node": ("MaxTRESPerNode", "Max{}PerNode"),
    "tres_minutes": ("MaxTRESMinsPerJob", "Max{}MinutesPerJob"),
    "min_tres": ("MinTRESPerJob", "Min{}"),
}
_RESOURCES: Final = {
    "cpu": "Cpu",
    "mem": "Memory",
    "node": "Node",
    "billing": "Billing",
    "gres": "GRES",
    "license": "License",
}
_IRREGULAR: Final = {
    **{
        f"{whose}Grp{each}": f"{whose}Grp{each}Limit"
        for whose in ("QOS", "Assoc")
        for each in ("Cpu", "Node", "Mem")
    },
    **{
        f"{whose}GrpCpu{each}": f"{whose}GrpCPU{each}Limit"
        for whose in ("QOS", "Assoc")
        for each in ("Minutes", "RunMinutes")
    },
    **{
        f"{whose}Max{each}": f"{whose}Max{each}Limit"
        for whose in ("QOS", "Assoc")
        for each in (
            "CpuPerJob",
            "NodePerJob",
            "CpuMinutesPerJob",
            "CpuPerUser",
            "NodePerUser",
            "CpuPerAccount",
        )
    },
    "QOSGrpMemory": "QOSGrpMemLimit",
    "QOSMinCpu": "QOSMinCpuNotSatisfied",
    "QOSMaxJobsPerAccountLimit": "MaxJobsPerAccount",
    "QOSMaxSubmitJobPerAccountLimit": "MaxSubmitJobsPerAccount",
}


@final
class Group:
    """A set of jobs that some limit counts. `used` and `promised` are in seconds times counts.

    `promised` is what its running jobs may still use. The resource `wall` counts each job once.
    """

    def __init__(self, decays: bool) -> None:
        self.decays = decays
        self.submitted = 0
        self.accruing = 0
        self.running = 0
        self.counts: Counts = {}
        self.used: Counts = {}
        self.promised: Counts = {}
        self.counts_nodes = False
        self.counts_time = False
        self.nodes = 0
        self._jobs_on: dict[int, int] = {}

    def hold(self, counts: Counts, nodes: int, change: int) -> None:
        """A job has started (1) or left (-1). A node counts once, however many jobs are on it."""
        self.running += change
        add_to(self.counts, counts, float(change))
        if self.counts_nodes:
            for node in numbers(nodes):
                before = self._jobs_on.get(node, 0)
                self._jobs_on[node] = before + change
                if not (before and before + change):
                    self.nodes ^= 1 << node


def add_to(sums: Counts, counts: Counts, times: float) -> None:
    """Adds a multiple of each count."""
    for name, amount in counts.items():
        sums[name] = sums.get(name, 0.0) + amount * times


@final
class Limit:
    """One limit on a `group`, or with `is_per_job` on each job. `kind` is a field of `Limits`."""

    def __init__(
        self, kind: str, resource: str, most: float, group: Group, is_per_job: bool
    ) -> None:
        self.kind = kind
        self.resource = resource
        self.most = most
        self.group = group
        self.is_per_job = is_per_job
        self.reason = ""
        self.detail = ""

    def refuses(self, counts: Counts, seconds: float, is_safe: bool) -> bool:
        """Whether such a job could not start even if it were the only one."""
        kind, amount = self.kind, counts.get(self.resource, 0.0)
        if kind in ("jobs", "submitted"):
            return self.most < 1
        if kind == "wall":
            return seconds > self.most and (self.is_per_job or is_safe)
        if kind == "min_tres":
            return amount < self.most
        if kind == "tres_per_node":
            return amount / counts["node"] > self.most
        if kind == "tres_minutes" and not (self.is_per_job or is_safe):
            return amount > 0 and self.most <= 0
        return amount * (1.0 if kind == "tres" else seconds / 60) > self.most

    def is_exceeded_by(self, counts: Counts, seconds: float, nodes: int, is_safe: bool) -> bool:
        """For a group's limit on resources, if the job started now."""
        group, resource = self.group, self.resource
        amount = counts.get(resource, 0.0)
        if not amount:
            return False
        if self.kind == "tres":
            if resource != "node":
                return group.counts.get(resource, 0.0) + amount > self.most + 1e-6
            if nodes == ELSEWHERE:
                return size(group.nodes) + amount > self.most
            return nodes != ANYWHERE and size(group.nodes | nodes) > self.most
        promised = group.promised.get(resource, 0.0) + amount * seconds
        if self.kind == "tres_run_minutes":
            return promised // 60 > self.most
        used, most = group.used.get(resource, 0.0), self.most * (1 if self.kind == "wall" else 60)
        return used >= most or (is_safe and used + promised > most)


@final
class JobRules:
    """The limits that bind the jobs of one association, QOS and partition, and all their groups."""

    def __init__(self, is_safe: bool) -> None:
        self.is_safe = is_safe
        self.denies = False  # DenyOnLimit
        self.min_priority_to_reserve = 0
        self.groups: list[Group] = []
        self.limits: list[Limit] = []
        self.on_running: list[Limit] = []
        self.on_resources: list[Limit] = []

    def of_kind(self, kind: str) -> list[Limit]:
        """Such as `submitted`."""
        return [limit for limit in self.limits if limit.kind == kind]

    def nodes_in_use(self) -> int:
        """Those that a job can share without counting against a limit on nodes."""
        nodes = 0
        for limit in self.on_resources:
            if limit.resource == "node":
                nodes |= limit.group.nodes
        return nodes

    def at_most_jobs(self) -> Limit | None:
        """A limit on the number of running jobs that is reached."""
        for limit in self.on_running:
            if limit.group.running >= limit.most:
                return limit
        return None

    def exceeded_by(self, counts: Counts, seconds: float, nodes: int) -> Limit | None:
        """A limit on resources that a start on these nodes would break."""
        for limit in self.on_resources:
            if limit.is_exceeded_by(counts, seconds, nodes, self.is_safe):
                return limit
        return None


@final
class Rulebook:
    """Finds the `JobRules` of jobs. Without `is_enforced`, they have no limits."""

    def __init__(self, is_enforced: bool, is_safe: bool) -> None:
        self._is_enforced = is_enforced
        self._is_safe = is_safe
        self._rules: dict[tuple[Account, Quality, Quality | None], JobRules] = {}
        self._groups: dict[tuple[object, str, str], Group] = {}
        self.timed_groups: list[Group] = []  # those with a limit on minutes

    def rules(self, account: Account, qos: Quality, of_partition: Quality | None) -> JobRules:
        """Equal rules are one object."""
        key = account, qos, of_partition
        if key not in self._rules:
            self._rules[key] = JobRules(self._is_safe)
            if self._is_enforced:
                qualities = (
                    [qos] if of_partition is None or of_partition is qos else [of_partition, qos]
                )
                self._fill(
                    self._rules[key],
                    account,
                    qualities[::-1] if "OVERPARTQOS" in qos.flags else qualities,
                )
        return self._rules[key]

    def _fill(self, rules: JobRules, account: Account, qualities: list[Quality]) -> None:
        taken: set[tuple[str, str, str]] = set()
        factor: float | None = None
        for qos in qualities:
            of_qos, owner = qos.rules, f"QOS {qos.name}"
            rules.denies |= "DENYONLIMIT" in qos.flags
            rules.min_priority_to_reserve = (
                rules.min_priority_to_reserve or of_qos.min_priority_to_reserve or 0
            )
            factor = of_qos.limit_factor if factor is None else factor
            taken |= self._add(rules, of_qos.group, (qos, "Grp", ""), owner, taken, 1.0)
            taken |= self._add(rules, of_qos.per_job, (qos, "Job", ""), owner, taken, 1.0)
            taken |= self._add(
                rules,
                of_qos.per_account,
                (qos, "PerAccount", account.rules.account),
                owner,
                taken,
                1.0,
            )
            taken |= self._add(
                rules, of_qos.per_user, (qos, "PerUser", account.rules.user), owner, taken, 1.0
            )
        taken |= {("", kind, name) for whom, kind, name in taken if whom.startswith("Per")}
        factor = 1.0 if factor is None else factor
        for each in account.lineage():
            own = each.rules
            owner = f"user {own.user} in {own.account}" if own.user else f"account {own.account}"
            rules.min_priority_to_reserve = (
                rules.min_priority_to_reserve or own.min_priority_to_reserve or 0
            )
            self._add(rules, own.group, (each, "Grp", ""), owner, taken, factor)
            if each is account:
                self._add(rules, own.per_user, (each, "", ""), owner, taken, factor)
                self._add(rules, own.per_job, (each, "Job", ""), owner, taken, factor)

    def _add(
        self,
        rules: JobRules,
        limits: Limits | JobLimits,
        key: tuple[object, str, str],
        owner: str,
        taken: set[tuple[str, str, str]],
        factor: float,
    ) -> set[tuple[str, str, str]]:
        """Returns the kinds of limit that are set. A group counts a job even if another's holds."""
        holder, whom, _ = key
        names = _OF_GROUPS if whom == "Grp" else _OF_JOBS if whom == "Job" else _OF_OWNERS
        found = set()
        for kind, (name, reason) in names.items():
            value = getattr(limits, kind)
            pairs = (
                value if isinstance(value, tuple) else () if value is None else (("wall", value),)
            )
            for resource, stated in pairs:
                group = self._group(key, rules, kind, resource)
                found.add((whom, kind, resource))
                if (whom, kind, resource) in taken:
                    continue
                most = float(stated) * (factor if kind == "tres" else 1.0)
                limit = Limit(kind, resource, most, group, whom == "Job")
                limit.reason = _reason(
                    isinstance(holder, Quality), reason.replace("@", whom), resource
                )
                text = (
                    f"{resource}={most:.15g}"
                    if "tres" in kind
                    else f"{most / 60 if kind == 'wall' else most:.15g}"
                )
                limit.detail = f"{owner}: {name}{whom if whom.startswith('Per') else ''}={text}"
                rules.limits.append(limit)
                if kind == "jobs":
                    rules.on_running.append(limit)
                elif whom != "Job" and kind not in ("submitted", "accruing"):
                    rules.on_resources.append(limit)
        return found

    def _group(
        self, key: tuple[object, str, str], rules: JobRules, kind: str, resource: str
    ) -> Group:
        holder, whom, _ = key
        if key not in self._groups:
            self._groups[key] = Group(
                not (isinstance(holder, Quality) and "NODECAY" in holder.flags)
            )
        group = self._groups[key]
        if whom == "Job":
            return group
        if group not in rules.groups:
            rules.groups.append(group)
        group.counts_nodes |= kind == "tres" and resource == "node"
        if (kind == "wall" or kind.endswith("minutes")) and not group.counts_time:
            group.counts_time = True
            self.timed_groups.append(group)
        return group


def _reason(is_of_qos: bool, pattern: str, resource: str) -> str:
    word = _RESOURCES.get(resource.partition("/")[0], "Unknown")
    reason = (
        "QOS" + pattern.format(word)
        if is_of_qos
        else "Assoc" + pattern.format(word.replace("Memory", "Mem"))
    )
    if reason in _IRREGULAR:
        reason = _IRREGULAR[reason]
    return reason.removeprefix("QOS") if "PerAccount" in reason else reason
