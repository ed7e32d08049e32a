"""Jobs and nodes as a `schedule` function sees them, and the decisions that it can take."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from copy import copy
from enum import Enum
from itertools import filterfalse
from operator import attrgetter, index
from typing import Any, Protocol

from elastisim_py.adapters.elastisim.protocol import Decision, NodeGroup, Record
from elastisim_py.model.job import JobState, JobType
from elastisim_py.model.platform import NodeState

ENDED = (JobState.COMPLETED, JobState.KILLED)

_LONGEST_NOTICE = 1e18  # JSON has no infinity
_NO_SERVICE = (0.0,) * 5
_identifier = attrgetter("identifier")
_STATES = {state.value: state for state in JobState}
# ElastiSim itself tells none of these.
_PLAIN_KIND: Record = {
    "speed": 0.0,
    "gpu_speed": 0.0,
    "gpu_type": "",
    "features": (),
    "resources": {},
    "properties": {},
    "power": None,
}


class Owner(Protocol):
    """What keeps the jobs and nodes of a run up to date. `decided` has the ids of changed jobs."""

    jobs: list[Job]
    nodes: list[Node]
    decided: set[int]
    wait_reasons: dict[int, tuple[str, str]]
    switched: dict[int, bool]  # by node, whether on
    now: float

    def observe_progress(self, job: Job) -> None: ...
    def observe_gpus(self, node: Node) -> None: ...


class Job:
    """One object stands for a job during the whole run, and a script may add attributes to it.

    The size fields that a job's type does not have are None.
    """

    kill_flag = False
    modified_runtime_args = False
    interruptions = 0
    is_suspended = False
    has_notice = False
    suspended_time = 0.0
    checkpoint: dict[str, float] | None = None
    _reject_reason: str | None = None
    _chosen_accelerator: int | None = None
    _node_ids: set[int] | None = None
    _tasks: list[int] | None = None
    _gpu_ids: list[list[int]] | None = None
    _interruption = ""
    _notice: bool | float = False
    _is_preempted = False
    _new_frequency: float | None = None

    def __init__(self, record: Record, owner: Owner) -> None:
        self._owner = owner
        self.identifier: int = record["id"]
        self.type = JobType(record["type"])
        self.submit_time: float = record["submit_time"]
        self.walltime: float = record["walltime"]
        self.num_nodes: int | None = record.get("num_nodes")
        self.num_nodes_min: int | None = record.get("num_nodes_min")
        self.num_nodes_max: int | None = record.get("num_nodes_max")
        self.num_gpus_per_node: int | None = record.get("num_gpus_per_node")
        self.num_gpus_per_node_min: int | None = record.get("num_gpus_per_node_min")
        self.num_gpus_per_node_max: int | None = record.get("num_gpus_per_node_max")
        self.total_phase_count: int = record["total_phase_count"]
        self.last_scheduling_point: int = record.get(
            "last_scheduling_point", self.total_phase_count - 1
        )
        self.num_nodes_pref: int | None = record.get("num_nodes_pref")
        self.depends_on: tuple[int, ...] = tuple(record.get("depends_on", ()))
        self.pfs_bytes: float | None = record.get("pfs_bytes")
        self.uses_accelerator = "accelerator_time" in record
        self.accelerator_time: float | None = record.get("accelerator_time", 0.0)
        self.resources: Record | None = record.get("resources")
        if "checkpoint" in record:
            self.checkpoint = {"interval": 0.0, "cost": 0.0, "restart": 0.0} | record["checkpoint"]
        self.arguments: dict[str, str] = dict(record.get("arguments", ()))
        self.attributes: dict[str, str] = dict(record.get("attributes", ()))

    def _update(self, record: Record) -> None:
        self.state = _STATES[record["state"]]
        self.start_time: float = record["start_time"]
        self.end_time: float = record["end_time"]
        self.wait_time: float = record["wait_time"]
        self.makespan: float = record["makespan"]
        self.turnaround_time: float = record["turnaround_time"]
        self.assigned_nodes = list(map(self._owner.nodes.__getitem__, record["assigned_nodes"]))
        self.assigned_num_gpus_per_node: int | None = record["assigned_num_gpus_per_node"]
        self.assigned_resources: list[Record] = record.get("assigned_resources", [])
        self.assigned_accelerator: int | None = record.get("assigned_accelerator")
        self.runtime_arguments: dict[str, str] = dict(record.get("runtime_arguments", ()))
        self._service: Sequence[float] = record.get("service", _NO_SERVICE)
        self._first_start_time = self.start_time
        self._frequency: float = record.get("frequency", 1.0)
        if "interruptions" in record:
            self.interruptions, self.is_suspended = record["interruptions"], record["is_suspended"]
            self.suspended_time = record["suspended_time"]
            self._first_start_time = record["first_start_time"]
        if self.has_notice or "has_notice" in record:
            self.has_notice = record.get("has_notice", False)
        self.eligible_time: float = record.get("eligible_time") or self.submit_time
        self._is_eligible: bool = record.get("is_eligible", True)
        self._node_ids = None
        self._update_progress(record)

    def _update_progress(self, record: Record) -> None:
        self._completed_phases: int = record["completed_phases"]
        self._measured: Sequence[float] | None = record.get("measured_iteration")

    def __getattr__(self, name: str) -> Any:
        """What it has had so far. A script may still set its own attributes of these names."""
        if name == "first_start_time":
            return self._first_start_time
        if name == "frequency":
            return self._frequency
        if name not in ("node_seconds", "gpu_seconds", "attained_service"):
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        node_seconds, gpu_seconds, since, nodes, gpus = self._service
        node_seconds += nodes * (self._owner.now - since)
        gpu_seconds += gpus * (self._owner.now - since)
        if name == "attained_service":
            return gpu_seconds or node_seconds
        return node_seconds if name == "node_seconds" else gpu_seconds

    @property
    def measured_iteration(self) -> tuple[float, int] | None:
        """The seconds that the latest iteration of a phase took, and on how many nodes."""
        self._owner.observe_progress(self)
        return (self._measured[0], int(self._measured[1])) if self._measured else None

    @property
    def completed_phases(self) -> int:
        self._owner.observe_progress(self)
        return self._completed_phases

    @completed_phases.setter
    def completed_phases(self, count: int) -> None:
        self._completed_phases = count

    @property
    def is_held(self) -> bool:
        """Whether it cannot start yet: before its `eligible_time`, or the end of its parents."""
        if not self._is_eligible:
            return True
        jobs = self._owner.jobs
        return any(p >= len(jobs) or jobs[p].state not in ENDED for p in self.depends_on)

    @property
    def assigned_node_ids(self) -> set[int]:
        if self._node_ids is None:
            self._node_ids = set(map(_identifier, self.assigned_nodes))
        return self._node_ids

    @assigned_node_ids.setter
    def assigned_node_ids(self, ids: set[int]) -> None:
        self._node_ids = ids

    @property
    def modified(self) -> bool:
        """Whether this call's reply will hold a decision on the job."""
        return self.identifier in self._owner.decided

    @modified.setter
    def modified(self, modified: bool) -> None:
        (self._owner.decided.add if modified else self._owner.decided.discard)(self.identifier)

    def assign(self, nodes: Node | Iterable[Node], *, tasks: Iterable[int] | None = None) -> None:
        """Appends nodes as the highest ranks. Those that the job has already are passed over.

        For a job that asks for totals, `tasks` may say how many each of these nodes takes.
        """
        added = self._decide_on(nodes)
        if tasks is not None:
            self._tasks = [*(self._tasks or ()), *map(index, tasks)]
        if self.assigned_nodes:
            held = set(self.assigned_nodes)
            added = [node for node in added if node not in held]
        self.assigned_nodes.extend(added)

    def assign_gpu_ids(self, gpu_ids: Iterable[Iterable[int]]) -> None:
        """For each rank, the device of each whole GPU or part of one that the job is to hold."""
        self._gpu_ids = [list(map(index, ids)) for ids in gpu_ids]
        self.modified = True

    def remove(self, nodes: Node | Iterable[Node]) -> None:
        removed = set(self._decide_on(nodes))
        self.assigned_nodes = list(filterfalse(removed.__contains__, self.assigned_nodes))

    def kill(self, *, preempted: bool = False) -> None:
        """Ends the job. One that is `preempted` counts as cancelled in favour of another."""
        self.modified = self.kill_flag = True
        self._is_preempted = bool(preempted)

    def explain(self, reason: str, detail: str = "") -> None:
        """Says why the job waits from now on. `detail` may name the job or limit that holds it."""
        self._owner.wait_reasons[self.identifier] = str(reason), str(detail)

    def suspend(self) -> None:
        """Stops a running job where it is. Others may have its cores and GPUs in the same call."""
        self._interrupt("suspend")

    def resume(self) -> None:
        """Continues a suspended job on the nodes that it had."""
        self._interrupt("resume")

    def requeue(self, notice: bool | float = False) -> None:
        """Puts a running or suspended job back in the queue, to start from its last checkpoint.

        Without `notice`, its nodes are free in the same call, and it can be assigned others. With
        it, the job first writes a checkpoint: for at most so many seconds, or if True to the end.
        """
        self._interrupt("requeue")
        self._notice = notice if isinstance(notice, bool) else min(float(notice), _LONGEST_NOTICE)
        if self.is_suspended:
            self._notice = False
        if not self._notice:
            self.assigned_nodes, self._node_ids = [], None

    def _interrupt(self, how: str) -> None:
        if self._interruption not in ("", how):
            raise RuntimeError(f"job {self.identifier} is already marked to {self._interruption}")
        self._decide_on(())
        self._interruption = how

    def reject(self, reason: str) -> None:
        """Ends a pending job for a reason that the results keep."""
        self.kill()
        self._reject_reason = reason

    def assign_num_gpus_per_node(self, assigned_num_gpus_per_node: int | None) -> None:
        changed = assigned_num_gpus_per_node != self.assigned_num_gpus_per_node
        self.assigned_num_gpus_per_node = assigned_num_gpus_per_node
        # A pending job's count travels with its nodes.
        if changed and self.type is not JobType.RIGID and self.state is not JobState.PENDING:
            self.modified = True

    def assign_accelerator(self, accelerator: int) -> None:
        """The job's next calls go to the accelerator of this id, whatever the mapping."""
        self.assigned_accelerator = self._chosen_accelerator = index(accelerator)
        self.modified = True

    def set_frequency(self, frequency: float) -> None:
        """From now on its cores run at that part of their speed, or at the next lower they have."""
        if not 0 < frequency < math.inf:
            raise ValueError(f"the frequency of job {self.identifier} must be above 0")
        self._frequency = self._new_frequency = float(frequency)
        self.modified = True

    def update_runtime_argument(self, key: str, value: object) -> None:
        self.runtime_arguments[key] = str(value)
        self.modified = self.modified_runtime_args = True

    def _decide_on(self, nodes: Node | Iterable[Node]) -> list[Node]:
        if self.kill_flag:
            raise RuntimeError(f"job {self.identifier} is already marked to be killed")
        listed = list(nodes) if isinstance(nodes, Iterable) else [nodes]
        if listed and not isinstance(listed[0], Node):
            raise TypeError(f"job {self.identifier} takes nodes from `nodes`, not {listed[0]!r}")
        self.modified = True
        self._node_ids = None
        return listed

    def _take_decision(self) -> Decision:
        gpus, new_arguments = self.assigned_num_gpus_per_node, self.modified_runtime_args
        accelerator = self._chosen_accelerator
        tasks, gpu_ids, self._tasks, self._gpu_ids = self._tasks, self._gpu_ids, None, None
        self.modified_runtime_args, self._chosen_accelerator = False, None
        interruption, self._interruption = self._interruption, ""
        frequency, self._new_frequency = self._new_frequency, None
        return Decision(
            self.identifier,
            list(map(_identifier, self.assigned_nodes)),
            None if gpus is None else int(gpus),  # it may be one of numpy's integers
            bool(self.kill_flag),
            new_arguments,
            dict(self.runtime_arguments) if new_arguments else None,
            self._reject_reason,
            accelerator,
            tasks,
            gpu_ids,
            interruption == "suspend",
            interruption == "resume",
            interruption == "requeue",
            interruption == "requeue" and self._notice,
            self._is_preempted,
            frequency,
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Job) and self.identifier == other.identifier

    def __lt__(self, other: Job) -> bool:
        return self.identifier < other.identifier

    def __hash__(self) -> int:
        return self.identifier

    def __repr__(self) -> str:
        return f"<job {self.identifier}: {self.type.name.lower()}, {self.state.name.lower()}>"


class GpuState(Enum):
    """Whether a GPU computes."""

    FREE = 0
    ALLOCATED = 1


class Gpu:
    """One of a node's GPUs."""

    def __init__(self, identifier: int, state: GpuState) -> None:
        self.identifier = identifier
        self.state = state


class Node:
    """One object stands for a node during the whole run, and a script may add attributes to it.

    Its lists are built when first read: most schedulers never look at them, and a trace can change
    nodes millions of times.
    """

    def __init__(
        self,
        identifier: int,
        name: str,
        locality: tuple[str, ...],
        group: NodeGroup,
        kind: Record,
        owner: Owner,
    ) -> None:
        self.identifier = identifier
        self.name = name
        self.position = 0  # in the natural order of the names, in which node2 is before node10
        self.locality = locality
        self.num_gpus = len(group.gpu_states)
        self.type = group.type
        self.state = group.state
        self._group = group
        self._kind = kind
        self._owner = owner
        self._listed: _Lists | None = None

    def __getattr__(self, name: str) -> Any:
        """What nodes of one kind have in common. A script may still set its own such attributes."""
        if name == "free":
            return self._free()
        if name == "health":
            return self._group.health.value
        if name == "power_state":
            return self._group.power_state.value
        if name == "free_gpus":
            return list(self._group.free_gpus)
        if name not in _PLAIN_KIND:
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        return copy(self._kind.get(name, _PLAIN_KIND[name]))

    def switch_off(self) -> None:
        """Shuts down a node that has no job. A call follows, unless that takes no time."""
        self._owner.switched[self.identifier] = False

    def switch_on(self) -> None:
        """Boots the node. A call follows, unless that takes no time and it can be had at once."""
        self._owner.switched[self.identifier] = True

    def _free(self) -> dict[str, float]:
        if self._group.free is not None:
            return dict(self._group.free)
        resources: dict[str, float] = self._kind.get("resources", {})
        return dict(resources) if self.state is NodeState.FREE else dict.fromkeys(resources, 0.0)

    @property
    def assigned_jobs(self) -> list[Job]:
        return self._lists().jobs

    @assigned_jobs.setter
    def assigned_jobs(self, jobs: list[Job]) -> None:
        self._lists().jobs = jobs

    @property
    def assigned_job_ids(self) -> set[int]:
        return self._lists().job_ids

    @assigned_job_ids.setter
    def assigned_job_ids(self, ids: set[int]) -> None:
        self._lists().job_ids = ids

    @property
    def gpus(self) -> list[Gpu]:
        self._owner.observe_gpus(self)
        lists = self._lists()
        if lists.gpu_states != self._group.gpu_states:
            lists.gpu_states = self._group.gpu_states
            lists.gpus = [Gpu(gpu, GpuState(state)) for gpu, state in enumerate(lists.gpu_states)]
        return lists.gpus

    def _lists(self) -> _Lists:
        if self._listed is None or self._listed.group is not self._group:
            self._listed = _Lists(self._group, self._owner.jobs)
        return self._listed

    def __repr__(self) -> str:
        return f"<node {self.identifier}: {self.state.name.lower()}>"


class _Lists:
    def __init__(self, group: NodeGroup, jobs: list[Job]) -> None:
        self.group = group
        self.jobs = [jobs[job] for job in group.jobs]
        self.job_ids = set(group.jobs)
        self.gpu_states: tuple[int, ...] = ()
        self.gpus: list[Gpu] = []
