"""Decides at a job's submission in which of its partitions it can ever start."""

from __future__ import annotations

import math
from typing import final

from elastisim_py.features.slurm.model import Site
from elastisim_py.features.slurm.policy.accounts import Account, Accounts, Quality
from elastisim_py.features.slurm.policy.jobs import YEAR, Demand, Entry, Part, figure
from elastisim_py.features.slurm.policy.limits import JobRules, Rulebook
from elastisim_py.features.slurm.policy.machine import Counts, Machine, Shape
from elastisim_py.features.slurm.policy.masks import size
from elastisim_py.features.slurm.policy.selection import Offer
from elastisim_py.model.job import JobSpec


@final
class Refusal:
    """Why a job can never start. Unless it `is_denied` at once, Slurm lets it wait for ever."""

    def __init__(self, reason: str, detail: str, is_denied: bool) -> None:
        self.reason = reason
        self.detail = detail
        self.is_denied = is_denied


@final
class Admission:
    """The site's partitions, accounts and limits, as far as they do not depend on other jobs."""

    def __init__(self, site: Site, machine: Machine) -> None:
        configuration = site.configuration
        enforce: frozenset[str] = configuration.enforce
        self.machine = machine
        self.accounts = Accounts(site)
        self.rulebook = Rulebook("LIMITS" in enforce, "SAFE" in enforce)
        self.parts = {
            rules.name: Part(rules, index, machine)
            for index, rules in enumerate(configuration.partitions)
        }
        self._default: str = configuration.partitions[0].name
        self._checks_qos = "QOS" in enforce
        self._bills_the_most = "MAX_TRES" in configuration.priority.flags
        self._groups: dict[str, tuple[str, ...]] = dict(site.groups)
        self._demands: dict[tuple[Part, Shape, int], Demand | None] = {}

    def partitions_of(self, spec: JobSpec) -> list[str]:
        """Those that it names, or else the default one."""
        attributes: dict[str, str] = spec.attributes
        named = attributes.get("partitions") or attributes.get("partition") or self._default
        return list(dict.fromkeys(named.split(",")))

    def entries(self, spec: JobSpec) -> list[Entry] | Refusal:
        """If no partition admits the job, the refusal is that of its first."""
        answers = [self.entry(spec, name) for name in self.partitions_of(spec)]
        entries = [answer for answer in answers if isinstance(answer, Entry)]
        first = answers[0]
        return first if isinstance(first, Refusal) and not entries else entries

    def entry(self, spec: JobSpec, partition: str) -> Entry | Refusal:
        """For one partition."""
        part = self.parts.get(partition)
        if part is None:
            return Refusal("PartitionDown", f"partition {partition} is missing or not up", True)
        attributes: dict[str, str] = spec.attributes
        account, qos = self.owner(spec, partition)
        refusal = self._without_access(part, account, qos, bool(attributes.get("reservation")))
        if refusal is not None:
            return refusal
        rules = self.rules(part, account, qos)
        longest = self._longest_limit(part, qos, rules)
        limit: float = spec.walltime or min(part.rules.default_time, longest)
        least_limit = min(limit, figure(spec, "time_min", math.inf))
        if least_limit <= longest:
            limit = min(limit, longest)
        elif limit > part.rules.max_time and "PARTITIONTIMELIMIT" not in qos.flags:
            detail = f"partition {partition}: MaxTime={part.rules.max_time / 60:.15g}"
            return Refusal("PartitionTimeLimit", detail, False)
        demand = self._demand(spec, part, qos, rules)
        if isinstance(demand, Refusal):
            return demand
        for each in rules.limits:
            if each.kind != "accruing" and each.refuses(
                demand.counts, min(limit, YEAR), rules.is_safe
            ):
                return Refusal(each.reason, each.detail, rules.denies)
        entry = Entry(demand, account, qos, rules, limit)
        entry.least_limit = min(least_limit, entry.limit)
        entry.names_its_nodes = "required_nodes" in attributes
        return entry

    def without_rules(self, spec: JobSpec) -> Entry | None:
        """For a job that was running before the rules held. None if no partition has room."""
        machine, names = self.machine, self.partitions_of(spec)
        request, gpus = machine.inventory.request_of(spec), spec.num_gpus_per_node_min
        shape = machine.shape(
            request, gpus, spec.num_nodes_min, spec.num_nodes_max, machine.is_linear
        )
        for part in sorted(self.parts.values(), key=lambda part: part.name not in names):
            demand = self._on(part, shape, part.nodes)
            if demand is not None:
                account, qos = self.owner(spec, part.name)
                return Entry(
                    demand, account, qos, self.rules(part, account, qos), spec.walltime or math.inf
                )
        return None

    def owner(self, spec: JobSpec, partition: str) -> tuple[Account, Quality]:
        """A job's association and QOS."""
        attributes: dict[str, str] = spec.attributes
        user = attributes.get("user", "").lower()
        account = self.accounts.of(attributes.get("account", "").lower(), user, partition.lower())
        name = attributes.get("qos", "").lower() or account.rules.default_qos or "normal"
        return account, self.accounts.qos(name)

    def rules(self, part: Part, account: Account, qos: Quality) -> JobRules:
        """The limits that bind such a job."""
        of_partition = self.accounts.qos(part.rules.qos) if part.rules.qos else None
        return self.rulebook.rules(account, qos, of_partition)

    def longest_time(self, spec: JobSpec, partition: str) -> float:
        """The longest limit, in whole minutes, that the rules on time leave a job of this size."""
        part = self.parts.get(partition)
        if part is None:
            return 0.0
        account, qos = self.owner(spec, partition)
        rules = self.rules(part, account, qos)
        longest, demand = (
            self._longest_limit(part, qos, rules),
            self._demand(spec, part, qos, rules),
        )
        for limit in rules.limits:
            amount = demand.counts.get(limit.resource, 0.0) if isinstance(demand, Demand) else 0.0
            if limit.kind.endswith("minutes") and amount:
                longest = min(longest, limit.most // amount * 60)
        return longest

    def _longest_limit(self, part: Part, qos: Quality, rules: JobRules) -> float:
        """The longest time for which such a job may ask."""
        longest: float = math.inf if "PARTITIONTIMELIMIT" in qos.flags else part.rules.max_time
        for limit in rules.limits:
            if limit.kind == "wall" and limit.is_per_job:
                longest = min(longest, limit.most)
        return longest

    def with_billing(self, counts: Counts, part: Part) -> Counts:
        """Adds `billing`; `wall`, which counts the job; and `exact_billing`, for fair share."""
        billing, largest = 0.0, 0.0
        for name, weight in part.rules.billing_weights or (("cpu", 1.0),):
            amount = counts.get(name, 0.0) * weight
            if self._bills_the_most and not name.startswith(("license/", "bb/")):
                largest = max(largest, amount)
            else:
                billing += amount
        billing += largest
        counts["exact_billing"], counts["billing"], counts["wall"] = billing, billing // 1, 1.0
        return counts

    def _without_access(
        self, part: Part, account: Account, qos: Quality, has_reservation: bool
    ) -> Refusal | None:
        rules, own, where = part.rules, account.rules, f"partition {part.name}"
        if self._checks_qos and own.qos and qos.name not in own.qos:
            return Refusal(
                "InvalidQOS", f"user {own.user} in {own.account} lacks QOS {qos.name}", True
            )
        if rules.allow_accounts:
            is_allowed = any(
                each.rules.account in rules.allow_accounts for each in account.lineage()
            )
        else:
            is_allowed = own.account not in rules.deny_accounts
        if not is_allowed:
            return Refusal(
                "AccountNotAllowed", f"{where} is closed to account {own.account}", False
            )
        if qos.name not in rules.allow_qos if rules.allow_qos else qos.name in rules.deny_qos:
            return Refusal("QOSNotAllowed", f"{where} is closed to QOS {qos.name}", False)
        # The members of a group that the folder lacks are unknown, so it admits everybody.
        is_member = any(
            own.user in self._groups.get(name, (own.user,)) for name in rules.allow_groups
        )
        if own.user != "root" and (rules.root_only or (rules.allow_groups and not is_member)):
            return Refusal("PartitionConfig", f"{where} is closed to user {own.user}", True)
        if not has_reservation and (rules.needs_reservation or "REQUIRESRESERVATION" in qos.flags):
            return Refusal(
                "PartitionConfig", f"{where} or QOS {qos.name} needs a reservation", True
            )
        return None

    def _demand(self, spec: JobSpec, part: Part, qos: Quality, rules: JobRules) -> Demand | Refusal:
        machine, where = self.machine, f"partition {part.name}"
        least: int = spec.num_nodes_min
        most: int = spec.num_nodes_max
        if "PARTITIONMINNODES" not in qos.flags:
            least = max(least, part.rules.min_nodes)
        if "PARTITIONMAXNODES" not in qos.flags and part.rules.max_nodes is not None:
            most = min(most, part.rules.max_nodes)
        request, gpus = machine.inventory.request_of(spec), spec.num_gpus_per_node_min
        is_whole = part.is_exclusive or machine.is_linear
        nodes = self._wanted_nodes(spec, part)
        demand = self._on(part, machine.shape(request, gpus, least, most, is_whole), nodes)
        if demand is None:
            unbound = machine.shape(request, gpus, spec.num_nodes_min, spec.num_nodes_max, is_whole)
            if self._on(part, unbound, nodes) is not None or least > size(part.nodes):
                return Refusal(
                    "PartitionNodeLimit", f"{where} gives no job this number of nodes", False
                )
            return Refusal("BadConstraints", f"the nodes of {where} cannot hold it", True)
        for limit in rules.limits:  # a job that can do with fewer nodes gets no more than these
            if limit.kind == "tres" and limit.resource == "node" and least <= limit.most < most:
                most = int(limit.most)
                shape = machine.shape(request, gpus, least, most, is_whole)
                demand = self._on(part, shape, nodes) or demand
        return demand

    def _wanted_nodes(self, spec: JobSpec, part: Part) -> int:
        attributes: dict[str, str] = spec.attributes
        machine = self.machine
        nodes = part.nodes & machine.satisfying(attributes.get("constraint", ""))
        if "excluded_nodes" in attributes:
            nodes &= ~machine.listed(attributes["excluded_nodes"])
        if "memory_per_node" in attributes:
            nodes &= machine.with_memory(figure(spec, "memory_per_node"))
        required = machine.listed(attributes.get("required_nodes", ""))
        return nodes & required if size(required) >= spec.num_nodes_min else nodes

    def _on(self, part: Part, shape: Shape, nodes: int) -> Demand | None:
        """None if the nodes cannot hold the shape even when they are empty."""
        key = part, shape, nodes
        if key not in self._demands:
            self._demands[key] = None
            machine, suited = self.machine, nodes & shape.suited
            fewest = shape
            if not shape.tasks and shape.min_nodes < shape.max_nodes:
                fewest = Shape(machine, shape.need, shape.min_nodes, shape.min_nodes)
            offer = Offer(machine, fewest, suited, 0, machine.inventory.capacities)
            if shape.min_nodes <= shape.max_nodes and offer.suffices():
                choice = offer.choose(False)
                counts = machine.counts_of(shape, choice.nodes, choice.tasks, shape.is_whole)
                requested = machine.counts_of(shape, choice.nodes, choice.tasks, False)
                requested["node"] = float(shape.min_nodes)
                self._demands[key] = Demand(
                    part,
                    shape,
                    nodes,
                    self.with_billing(counts, part),
                    self.with_billing(requested, part),
                )
        return self._demands[key]
