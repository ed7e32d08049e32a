"""Checks a scheduler's commands. Messages give nodes the ids that schedulers know them by."""

from __future__ import annotations

import math
from collections import Counter
from typing import final

from elastisim_py.core.commands import GpuIds, Requeue, Resize, SetFrequency, SetPower, Start
from elastisim_py.core.job import Job, Plan
from elastisim_py.core.nodes import SharedNodes
from elastisim_py.core.resources import FreeResources
from elastisim_py.core.state import ClusterState
from elastisim_py.model.errors import SchedulerError, listed
from elastisim_py.model.inventory import covers, deal_tasks
from elastisim_py.model.job import PENDING, RESIZABLE
from elastisim_py.model.nodes import Allocation, NodeList
from elastisim_py.model.platform import Health, Platform
from elastisim_py.model.power import PowerState


def refusal(job: Job, what: str) -> SchedulerError:
    return SchedulerError(f"the scheduler gave job {job.id} {what}")


@final
class Validator:
    """Each method raises `SchedulerError` if a command cannot be carried out."""

    def __init__(self, platform: Platform, state: ClusterState) -> None:
        self._platform = platform
        self._state = state
        self._fewest_gpus: int = min(host.hardware.num_gpus for host in platform.nodes)

    def allocation_of(self, start: Start) -> Allocation:
        """What the job will hold."""
        job, allocation, resources = start.job, start.allocation, self._state.resources
        if job.state is not PENDING:
            raise refusal(job, "a start, but it is not pending")
        self._check_allocation(job, allocation)
        if allocation.nodes.has_repeats():
            raise self._twice(job, allocation.nodes)
        hint = "(see job.is_held, or --dependencies drop)"
        for parent in job.parents:
            if not self._state.has_ended(parent):
                cause = f"it depends on job {parent}, which has not ended"
                raise refusal(job, f"nodes, but {cause} {hint}")
        if not job.is_eligible:
            cause = f"it may not start before {job.eligible_time:.15g} s"
            raise refusal(job, f"nodes, but {cause} {hint}")
        self._check_available(job, allocation.nodes)
        if resources is None:
            return allocation
        lack = resources.need_of(job, allocation.gpus).lack_in_cluster(resources.in_cluster)
        if lack:
            raise refusal(job, f"nodes, but the cluster is short: {lack}")
        return self._with_shares(job, allocation, resources, start.tasks, start.gpu_ids)

    def check_running(self, job: Job, command: str) -> None:
        if job.attempt is None:
            cause = "it is suspended" if job.is_suspended else "it does not run"
            raise refusal(job, f"{command}, but {cause}")

    def check_requeue(self, requeue: Requeue) -> None:
        job = requeue.job
        if not job.is_suspended:
            self.check_running(job, "a requeue")
        if not (requeue.notice >= 0 and 0 <= requeue.delay < math.inf):
            raise refusal(job, "a requeue with a notice or a delay that is no time of at least 0 s")

    def check_resume(self, job: Job) -> None:
        """A job may go on where nodes drain."""
        if not job.is_suspended:
            raise refusal(job, "a resumption, but it is not suspended")
        books, resources, shares = self._state.nodes, self._state.resources, job.allocation.shares
        nodes = job.allocation.nodes
        if not books.can_give(nodes):
            for node in nodes.numbers():
                if books.health.get(node, Health.UP) not in (Health.UP, Health.DRAINING):
                    raise self._out_of_service(job, node)
                if not (books.is_idle(node) or isinstance(books, SharedNodes)):
                    raise self._taken(job, node)
        if resources is None or shares is None:
            return
        for rank, node in enumerate(nodes.numbers()):
            free = resources.open_to(job, node)
            if not covers(free, shares[rank].amounts):
                lack = resources.need_of(job, job.allocation.gpus).lack(shares[rank].tasks, free)
                raise refusal(job, f"{self._named(node)} again, but {lack}")

    def check_power(self, command: SetPower) -> None:
        self._check_figures("switched nodes")
        state = self._state
        are_idle = state.nodes.free.has_all(command.nodes)
        if command.on or (are_idle and len(state.placed) == state.running):
            return
        for job in state.placed.values():
            if job.is_suspended or not are_idle:
                held = {*job.allocation.nodes.numbers(), *job.assigned.nodes.numbers()}
                for node in sorted(held.intersection(command.nodes.numbers())):
                    cause = f"{self._named(node)}, which job {job.id} has"
                    raise SchedulerError(f"the scheduler switched off {cause}")

    def check_frequency(self, command: SetFrequency) -> None:
        self._check_figures(f"set the frequency of job {command.job.id}")
        if not 0 < command.frequency < math.inf:
            raise refusal(command.job, f"the frequency {command.frequency:g}, which is not above 0")

    def _check_figures(self, what: str) -> None:
        if self._platform.nodes[0].hardware.power is None:
            hint = "give the setting 'power', or wattage_per_state in the platform"
            raise SchedulerError(f"the scheduler {what}, but no node has power figures; {hint}")

    def check_resize(self, job: Job, allocation: Allocation) -> None:
        self.check_running(job, "a resize")
        self._check_allocation(job, allocation)
        if job.spec.type not in RESIZABLE and not allocation.equals(job.allocation):
            self._check_known(job, allocation.nodes)
            ids = listed(self._platform.node_ids[node] for node in allocation.nodes)
            kind = job.spec.type.name.lower()
            raise refusal(job, f"the nodes {ids}, but a {kind} job cannot change")

    def plan_of(self, resize: Resize) -> Plan:
        """For a job without a plan."""
        job, resources = resize.job, self._state.resources
        plan = Plan(job.allocation.nodes, resize.allocation)
        nodes, kept = plan.allocation.nodes, job.allocation.nodes.size - plan.dropped.size
        if plan.added.has_repeats() or nodes.size != kept + plan.added.size:
            raise self._twice(job, nodes)
        self._check_available(job, plan.added)
        if resources is not None:
            gpu_ids = resize.gpu_ids
            plan.allocation = self._with_shares(job, plan.allocation, resources, None, gpu_ids)
        return plan

    def _with_shares(
        self,
        job: Job,
        allocation: Allocation,
        resources: FreeResources,
        tasks: list[int] | None,
        gpu_ids: GpuIds | None,
    ) -> Allocation:
        need, nodes = resources.need_of(job, allocation.gpus), allocation.nodes.numbers()
        free = [resources.open_to(job, node) for node in nodes]
        if not need.tasks:
            tasks = [1] * len(nodes)
        elif tasks is None:
            tasks = deal_tasks(need.tasks, [need.room(amounts) for amounts in free])
        elif len(tasks) != len(nodes) or sum(tasks) != need.tasks or min(tasks) < 1:
            rule = f"it has {need.tasks}, and each of its {len(nodes)} node(s) takes at least one"
            raise refusal(job, f"the tasks {listed(tasks)}, but {rule}")
        if not resources.inventory.splits_gpus:
            gpu_ids = None
        if gpu_ids is not None and len(gpu_ids) != len(nodes):
            raise refusal(job, f"GPU ids for {len(gpu_ids)} of its {len(nodes)} node(s)")
        shares = []
        for rank, node in enumerate(nodes):
            hardware = resources.inventory.hardware[node]
            lack = need.mismatch(hardware)
            if not lack and need.room(free[rank]) < tasks[rank]:
                lack = need.lack(tasks[rank], free[rank])
            if lack:
                raise refusal(job, f"{self._named(node)}, but {lack}")
            share = need.share(tasks[rank], free[rank])
            if gpu_ids is not None:
                chosen = need.share_on(share, gpu_ids[rank])
                if chosen is None or not covers(free[rank], chosen.amounts):
                    given = f"the GPU ids {gpu_ids[rank]} of {self._named(node)}"
                    raise refusal(job, f"{given}, which are not {share.gpus:g} free 'gpus'")
                share = chosen
            shares.append(share)
        return Allocation(allocation.nodes, allocation.gpus, shares)

    def _check_available(self, job: Job, nodes: NodeList) -> None:
        books = self._state.nodes
        if books.any_asleep(nodes):
            raise self._asleep(job, nodes)
        if books.can_give(nodes):
            return
        self._check_known(job, nodes)
        for node in nodes.numbers():
            if node in books.health:
                raise self._out_of_service(job, node)
        raise self._taken(job, next(node for node in nodes.numbers() if not books.free.has(node)))

    def _asleep(self, job: Job, nodes: NodeList) -> SchedulerError:
        for state in PowerState:
            found = self._state.nodes.in_state(state, nodes)
            if found.size and state is not PowerState.ON:
                words = state.value.replace("_", " ")
                return refusal(job, f"{self._named(found.first)}, which is {words}")
        raise AssertionError("all of the nodes are on")

    def _out_of_service(self, job: Job, node: int) -> SchedulerError:
        return refusal(job, f"{self._named(node)}, which is {self._state.nodes.health[node].value}")

    def _taken(self, job: Job, node: int) -> SchedulerError:
        for other in self._state.placed.values():
            if other.is_suspended:
                continue
            if node in other.allocation.nodes.numbers():
                return refusal(job, f"{self._named(node)}, which is busy with job {other.id}")
            if node in other.assigned.nodes.numbers():
                return refusal(job, f"{self._named(node)}, which is reserved for job {other.id}")
        raise AssertionError(f"node {node} is not free, but no job has it")

    def _check_allocation(self, job: Job, allocation: Allocation) -> None:
        spec, nodes, gpus = job.spec, allocation.nodes, allocation.gpus
        if nodes.size > spec.num_nodes_max and nodes.has_repeats():
            raise self._twice(job, nodes)
        _check_bounds(job, nodes.size, "node(s)", spec.num_nodes_min, spec.num_nodes_max)
        least, most = spec.num_gpus_per_node_min, spec.num_gpus_per_node_max
        _check_bounds(job, gpus, "GPU(s) per node", least, most)
        if gpus > self._fewest_gpus:
            self._check_known(job, nodes)
            for node in nodes.numbers():
                has = self._platform.nodes[node].hardware.num_gpus
                if has < gpus:
                    raise refusal(job, f"{self._named(node)}, which has {has} of its {gpus} GPUs")

    def _check_known(self, job: Job, nodes: NodeList) -> None:
        count = self._state.nodes.count
        for start, stop in nodes.spans:
            if start < 0 or stop > count:
                unknown = start if start < 0 else max(start, count)
                raise refusal(job, f"the unknown node {unknown}; the ids run from 0 to {count - 1}")

    def _twice(self, job: Job, nodes: NodeList) -> SchedulerError:
        self._check_known(job, nodes)
        return refusal(job, f"{self._named(Counter(nodes.numbers()).most_common(1)[0][0])} twice")

    def _named(self, node: int) -> str:
        return f"node {self._platform.node_ids[node]} ({self._platform.nodes[node].name})"


def _check_bounds(job: Job, given: int, unit: str, least: int, most: int) -> None:
    if not least <= given <= most:
        bounds = str(least) if least == most else f"{least} to {most}"
        raise refusal(job, f"{given} {unit}, but it takes {bounds}")
