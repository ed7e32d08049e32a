"""Checks a scheduler's decisions before anything is done about them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from elastisim_py.engine.job import Job
from elastisim_py.engine.jobs import Jobs
from elastisim_py.engine.nodes import Nodes
from elastisim_py.features.accelerators.model import AcceleratorMapping
from elastisim_py.model.errors import listed
from elastisim_py.model.job import RESIZABLE, JobState, JobType
from elastisim_py.model.settings import Scenario
from elastisim_py.scheduling.protocol import Decision, SchedulerError


class Allocation(NamedTuple):
    nodes: Sequence[int]
    gpus: int


class Referee:
    def __init__(self, scenario: Scenario, jobs: Jobs, nodes: Nodes) -> None:
        self._hosts = scenario.platform.nodes
        self._may_share = scenario.settings.allow_oversubscription
        self._fewest_gpus = min(host.hardware.num_gpus for host in self._hosts)
        self._accelerators = len(scenario.accelerators)
        self._maps_jobs = scenario.settings.accelerator_mapping is not AcceleratorMapping.SCHEDULER
        self._jobs = jobs
        self._nodes = nodes

    def job_of(self, decision: Decision) -> Job:
        if job := self._jobs.unfinished.get(decision.id):
            return job
        cause = "has ended" if 0 <= decision.id < self._jobs.submitted else "is unknown"
        raise SchedulerError(f"the scheduler decided on job {decision.id}, which {cause}")

    def allocation(self, job: Job, decision: Decision) -> Allocation | None:
        """What the job is to run on; None if it is pending and is not to start yet."""
        spec, nodes, gpus = (
            job.spec,
            decision.assigned_node_ids,
            decision.assigned_num_gpus_per_node,
        )
        is_pending = job.state is JobState.PENDING
        prepares = decision.modified_runtime_args or decision.assigned_accelerator is not None
        if is_pending and not nodes and (nodes is None or prepares):
            return None
        wanted = Allocation(
            job.assigned_nodes if nodes is None else nodes,
            job.assigned_gpus if gpus is None or spec.type is JobType.RIGID else gpus,
        )
        self._check_nodes(job, wanted.nodes)
        _check_bounds(job, len(wanted.nodes), "node(s)", spec.num_nodes_min, spec.num_nodes_max)
        least, most = spec.num_gpus_per_node_min, spec.num_gpus_per_node_max
        _check_bounds(job, wanted.gpus, "GPU(s) per node", least, most)
        for node in wanted.nodes if wanted.gpus > self._fewest_gpus else ():
            if (has := self._hosts[node].hardware.num_gpus) < wanted.gpus:
                raise _refusal(
                    job, f"{self._named(node)}, which has {has} of its {wanted.gpus} GPUs"
                )
        if not (is_pending or spec.type in RESIZABLE or wanted == (job.nodes, job.gpus)):
            kind = spec.type.name.lower()
            raise _refusal(job, f"the nodes {listed(wanted.nodes)}, but a {kind} job cannot change")
        return wanted

    def accelerator(self, job: Job, decision: Decision) -> int | None:
        """None if the decision names none, or the job has no use for one."""
        chosen, count = decision.assigned_accelerator, self._accelerators
        if chosen is not None and not 0 <= chosen < count:
            known = f"the ids run from 0 to {count - 1}" if count else "there are none"
            raise _refusal(job, f"the unknown accelerator {chosen}; {known}")
        return chosen if job.uses_accelerator else None

    def require_accelerator(self, job: Job) -> None:
        if job.uses_accelerator and job.accelerator is None and not self._maps_jobs:
            raise _refusal(job, "no accelerator, though accelerator_mapping leaves that to it")

    def require_parents_ended(self, job: Job) -> None:
        for parent in job.parents:
            if parent in self._jobs.unfinished or parent >= self._jobs.submitted:
                cause = f"it depends on job {parent}, which has not ended"
                raise _refusal(job, f"nodes, but {cause} (see job.is_held, or --dependencies drop)")

    def require_available(self, job: Job, nodes: Sequence[int]) -> None:
        if not self._may_share and (conflict := self._nodes.first_conflict(job.id, nodes)):
            node, occupancy = conflict
            holders = [other for other in occupancy.running if other != job.id]
            use = (
                f"busy with job {holders[0]}"
                if holders
                else f"reserved for job {listed(occupancy.expected)}"
            )
            raise _refusal(job, f"{self._named(node)}, which is {use}")

    def _check_nodes(self, job: Job, nodes: Sequence[int]) -> None:
        count = self._nodes.count
        if nodes and not (min(nodes) >= 0 and max(nodes) < count):
            unknown = next(node for node in nodes if not 0 <= node < count)
            raise _refusal(job, f"the unknown node {unknown}; the ids run from 0 to {count - 1}")
        if len(set(nodes)) < len(nodes):
            raise _refusal(job, f"{self._named(Counter(nodes).most_common(1)[0][0])} twice")

    def _named(self, node: int) -> str:
        return f"node {node} ({self._hosts[node].name})"


def _check_bounds(job: Job, given: int, unit: str, least: int, most: int) -> None:
    if not least <= given <= most:
        bounds = str(least) if least == most else f"{least} to {most}"
        raise _refusal(job, f"{given} {unit}, but it takes {bounds}")


def _refusal(job: Job, what: str) -> SchedulerError:
    return SchedulerError(f"the scheduler gave job {job.id} {what}")
