"""Jobs' priorities, and the usage that they and the limits on minutes rest on.

Both change only once in each `PriorityCalcPeriod`, counted from the controller's start.
"""

from __future__ import annotations

import math
import time
from typing import Final, final

from elastisim_py.features.slurm.model import DAY, Rules
from elastisim_py.features.slurm.policy.admission import Admission
from elastisim_py.features.slurm.policy.jobs import Entry, Run, SlurmJob, figure
from elastisim_py.features.slurm.policy.limits import Group, add_to

HIGHEST: Final = 0xFFFFFFFF
_FIRST_BASIC: Final = 0xFFFEFFFF
_LN_2: Final = 0.693  # as Slurm rounds it
_MONTHS: Final = {"MONTHLY": 1, "QUARTERLY": 3, "YEARLY": 12}


@final
class Priorities:
    """`next_calculation` is infinite under priority/basic, which has none."""

    def __init__(self, rules: Rules, admission: Admission, controller_start: float) -> None:
        site = rules.site
        self._keys = keys = site.configuration.priority
        self._admission = admission
        self._accounts = admission.accounts
        self._timed_groups = admission.rulebook.timed_groups
        self._epoch: float = rules.epoch
        self._begin: float = rules.begin
        self._is_multifactor: bool = keys.is_multifactor
        self._period: float = keys.calc_period
        self._weight_age = float(keys.weight_age)
        self._weight_fairshare = float(keys.weight_fairshare if keys.is_multifactor else 0)
        self._max_age: float = keys.max_age
        self._only_rise = "INCR_ONLY" in keys.flags
        self._accrues_always = "ACCRUE_ALWAYS" in keys.flags
        self._decay: float = 1 - _LN_2 / keys.half_life if keys.half_life else 1.0  # in a second
        thresholds = [each.min_priority_to_reserve for each in site.qos] + [
            each.min_priority_to_reserve for each in site.associations
        ]
        self._has_thresholds = (
            any(thresholds) or site.configuration.parameters.bf_min_prio_reserve > 0
        )
        self._next_basic = _FIRST_BASIC
        self._not_accruing: dict[Group, dict[int, SlurmJob]] = {}
        self._highest = {
            "PART": max([part.job_factor for part in site.configuration.partitions]),
            "QOS": max([qos.priority for qos in site.qos], default=0),
            "ASSOC": max([each.priority for each in site.associations], default=0),
        }
        self.last_calculation: float = self._begin - (self._begin - controller_start) % self._period
        self.next_calculation = (
            self.last_calculation + self._period if self._is_multifactor else math.inf
        )
        self._add_earlier_usage(rules)
        self._weigh_usage()

    def can_change(self) -> bool:
        """Whether the order of waiting jobs may differ after a calculation."""
        return bool(self._weight_age or self._weight_fairshare or self._keys.weight_job_size)

    def moves_limits(self) -> bool:
        """Whether a calculation may let a job pass a limit on minutes, or a priority threshold."""
        return bool(self._timed_groups) or self._has_thresholds

    def new_basic_priority(self) -> int:
        """Lower than any before."""
        self._next_basic -= 1
        return self._next_basic + 1

    # The priority of a job.

    def set_first(self, entry: Entry) -> None:
        """As a job joins the queue. Slurm counts its whole nodes' CPUs only after a try."""
        job, demand = entry.job, entry.demand
        if not self._is_multifactor:
            entry.priority = min(HIGHEST, max(1, job.basic_priority - int(job.nice)))
            return
        entry.priority = 0
        if job.core.submit_time > self.last_calculation:
            cpus = figure(job.core.spec, "requested_cores", demand.requested["cpu"])
            entry.fixed_priority = self._fixed_part(entry, cpus)
            self.update(entry, job.core.submit_time)
        entry.fixed_priority = self._fixed_part(entry, demand.counts["cpu"])
        if not entry.priority:
            self.update(entry, self.last_calculation)

    def update(self, entry: Entry, when: float) -> None:
        """From the job's age at that time, and its association's latest factor."""
        priority = entry.fixed_priority + self._weight_fairshare * entry.account.factor
        job = entry.job
        age = when - (job.submit_time if self._accrues_always else job.accrue_time)
        if age > 0:
            priority += self._weight_age * (age / self._max_age if age < self._max_age else 1.0)
        whole = min(HIGHEST, max(1, int(priority)))
        entry.priority = max(whole, entry.priority) if self._only_rise else whole

    def _fixed_part(self, entry: Entry, cpus: float) -> float:
        keys = self._keys
        priority: float = keys.weight_job_size * self._size_factor(entry, cpus) - entry.job.nice
        priority += keys.weight_partition * self._normalized("PART", entry.part.rules.job_factor)
        priority += keys.weight_qos * self._normalized("QOS", entry.qos.rules.priority)
        priority += keys.weight_association * self._normalized(
            "ASSOC", entry.account.rules.priority
        )
        for name, weight in keys.weight_tres:
            amount = entry.demand.requested.get(name, 0.0)
            if name == "cpu":
                amount = figure(entry.job.core.spec, "requested_cores", amount)
            whole = 1.0 if self._is_raw("TRES") else entry.part.capacity.get(name, 0.0)
            priority += weight * amount / whole if whole else 0.0
        return priority

    def _is_raw(self, kind: str) -> bool:
        return f"NO_NORMAL_{kind}" in self._keys.flags or "NO_NORMAL_ALL" in self._keys.flags

    def _normalized(self, kind: str, value: int) -> float:
        return value / (1 if self._is_raw(kind) else self._highest[kind] or 1)

    def _size_factor(self, entry: Entry, cpus: float) -> float:
        machine = self._admission.machine
        of_nodes, of_cpus = entry.shape.min_nodes / machine.count, cpus / machine.cpus
        if "SMALL_RELATIVE_TO_TIME" in self._keys.flags:
            factor = max(of_nodes, of_cpus) / max(1.0, entry.limit / 60)
        else:
            factor = (of_nodes + of_cpus) / 2
        return min(1.0, max(0.0, 1 - factor if self._keys.favor_small else factor))

    # Which jobs age.

    def begin_accrual(self, job: SlurmJob, now: float) -> None:
        """Under a limit on the jobs that age, it may have to wait for its turn."""
        rules = job.entries[0].rules
        for limit in rules.limits:
            if limit.kind == "accruing" and limit.group.accruing >= limit.most:
                self._not_accruing.setdefault(limit.group, {})[job.id] = job
                return
        job.accrue_time = now
        for group in rules.groups:
            group.accruing += 1

    def end_accrual(self, job: SlurmJob, now: float) -> None:
        """The job has started or ended, which may make room for another."""
        if job.accrue_time == math.inf:
            return
        job.accrue_time = math.inf
        groups = job.entries[0].rules.groups
        for group in groups:
            group.accruing -= 1
        for group in groups:
            waiting, before = self._not_accruing.get(group), group.accruing
            while waiting and group.accruing == before:
                other = waiting.pop(next(iter(waiting)))
                if other.is_ready and other.accrue_time == math.inf:
                    self.begin_accrual(other, now)
                    if other.id in waiting:
                        break

    # Usage.

    def calculate(self, now: float, runs: list[Run]) -> None:
        """Catches up with all calculations that were due by now."""
        first = self.next_calculation
        later = (now - first) // self._period
        last = first + later * self._period
        if self._weight_fairshare or self._timed_groups:
            is_reset = self._reset_number(last) != self._reset_number(self.last_calculation)
            self._decay_by(
                0.0 if is_reset else self._left_after(last - self.last_calculation), is_reset
            )
            each, rest = self._left_after(self._period), self._left_after(last - first)
            periods = later if each == 1 else (1 - rest) / (1 - each)
            for run in runs:
                seconds = max(0.0, first - max(run.charged_until, self._begin))
                decayed = seconds * self._left_after(seconds) * rest + self._period * each * periods
                self._charge(run, decayed, last)
            self._weigh_usage()
        self.last_calculation, self.next_calculation = last, last + self._period

    def run_begins(self, run: Run) -> None:
        """Books what it may use."""
        self._promise(run, 1.0)

    def run_ends(self, run: Run, now: float) -> None:
        """Books what it has used since the last calculation."""
        if self._is_multifactor:
            seconds = max(0.0, now - max(run.charged_until, self._begin))
            self._charge(run, seconds * self._left_after(seconds), now)
        self._promise(run, -1.0)

    def _promise(self, run: Run, sign: float) -> None:
        for group in run.entry.rules.groups:
            if group.counts_time:
                left = max(0.0, run.start + run.entry.limit - run.charged_until)
                add_to(group.promised, run.counts, sign * left)

    def _charge(self, run: Run, decayed: float, until: float) -> None:
        entry = run.entry
        factor = entry.qos.usage_factor
        if self._weight_fairshare:
            entry.account.charge(decayed * factor * run.counts["exact_billing"])
        for group in entry.rules.groups:
            if group.counts_time:
                seconds = decayed if group.decays else until - max(run.charged_until, self._begin)
                add_to(group.used, run.counts, max(0.0, seconds) * factor)
        self._promise(run, -1.0)
        run.charged_until = until
        self._promise(run, 1.0)

    def _left_after(self, seconds: float) -> float:
        return math.pow(self._decay, seconds)

    def _decay_by(self, factor: float, is_reset: bool) -> None:
        self._accounts.decay(factor)
        for group in self._timed_groups:
            if group.decays or is_reset:
                group.used = {name: amount * factor for name, amount in group.used.items()}

    def _weigh_usage(self) -> None:
        flags: frozenset[str] = self._keys.flags
        if not self._weight_fairshare:
            return
        if "NO_FAIR_TREE" in flags or "DEPTH_OBLIVIOUS" in flags:
            self._accounts.weigh_classically(
                self._keys.dampening_factor, "DEPTH_OBLIVIOUS" in flags
            )
        else:
            self._accounts.rank_by_fair_tree()

    def _reset_number(self, when: float) -> int:
        """It changes with each `PriorityUsageResetPeriod`, at midnight in UTC."""
        period: str = self._keys.usage_reset_period
        days = int((when + self._epoch) // DAY)
        if period in _MONTHS:
            date = time.gmtime(days * DAY)
            return (date.tm_year * 12 + date.tm_mon - 1) // _MONTHS[period]
        if period == "WEEKLY":
            return (days + 4) // 7  # from Sunday
        return days if period == "DAILY" else 0

    def _add_earlier_usage(self, rules: Rules) -> None:
        admission = self._admission
        for usage in rules.site.earlier_usage:
            middle = (usage.start + usage.end) / 2 - self._epoch
            if self._reset_number(middle) != self._reset_number(self._begin):
                continue
            account = self._accounts.of(usage.account, usage.user, usage.partition)
            qos = self._accounts.qos(usage.qos)
            amount = usage.billing_seconds * qos.usage_factor
            decayed = amount * self._left_after(max(0.0, self.last_calculation - middle))
            account.charge(decayed)
            for part in admission.parts.values():
                if part.name.lower() == usage.partition:
                    for group in admission.rules(part, account, qos).groups:
                        add_to(group.used, {"billing": 1.0}, decayed if group.decays else amount)
