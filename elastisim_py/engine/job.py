"""A submitted job, as the batch system keeps it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import filterfalse
from typing import NamedTuple

from elastisim_py.engine.briefing import accelerator_time, pfs_bytes
from elastisim_py.engine.itinerary import Itinerary
from elastisim_py.engine.kernel import Timer
from elastisim_py.model.job import JobSpec, JobState, JobType
from elastisim_py.model.records import Usage
from elastisim_py.model.tasks import Resource
from elastisim_py.scheduling.protocol import Record

_UNKNOWN = -1.0


class Plan(NamedTuple):
    """A reconfiguration that waits for the job's next stop."""

    nodes: Sequence[int]
    gpus: int
    added: Sequence[int]
    dropped: Sequence[int]


class Job:
    def __init__(self, identifier: int, spec: JobSpec, parents: tuple[int, ...]) -> None:
        self.id = identifier
        self.spec = spec
        self.itinerary = Itinerary(spec)
        self.state = JobState.PENDING
        self.start_time: float | None = None
        self.end_time: float | None = None
        self.nodes: Sequence[int] = ()
        self.gpus = spec.num_gpus_per_node_min if spec.type is JobType.RIGID else 0
        self.plan: Plan | None = None
        self.runtime_arguments: dict[str, str] = {}
        self.parents = parents
        self.pfs_bytes = pfs_bytes(spec)
        self.uses_accelerator = Resource.ACCELERATOR in spec.application.resources
        self.accelerator_time = accelerator_time(spec)
        self.accelerator: int | None = None
        self.completed_phases = 0
        self.measured_iteration: tuple[float, int] | None = None
        self.walltime_timer: Timer | None = None
        self.usage = Usage()
        self._charged_until = 0.0

    def charge(self, now: float) -> None:
        """Brings `usage` up to date. It must be called before the job's nodes or state change."""
        seconds, usage = now - self._charged_until, self.usage
        self._charged_until = now
        usage.node_seconds += seconds * len(self.nodes)
        usage.gpu_seconds += seconds * len(self.nodes) * self.gpus
        if self.state is JobState.IN_RECONFIGURATION:
            usage.resize_time += seconds

    def plan_for(self, nodes: Sequence[int], gpus: int) -> Plan | None:
        """None if the job is like that already."""
        held = self.nodes
        common = min(len(held), len(nodes))
        if held[:common] == nodes[:common]:  # the usual case, and far quicker than sets
            is_same = len(held) == len(nodes) and gpus == self.gpus
            return None if is_same else Plan(nodes, gpus, nodes[common:], held[common:])
        added = list(filterfalse(set(held).__contains__, nodes))
        return Plan(nodes, gpus, added, list(filterfalse(set(nodes).__contains__, held)))

    def all_arguments(self) -> dict[str, str]:
        own = self.spec.arguments
        return own | self.runtime_arguments if self.runtime_arguments else own

    @property
    def assigned_nodes(self) -> Sequence[int]:
        return self.plan.nodes if self.plan else self.nodes

    @property
    def assigned_gpus(self) -> int:
        return self.plan.gpus if self.plan else self.gpus

    def progress(self) -> Record:
        measured = self.measured_iteration
        return {"completed_phases": self.completed_phases, "measured_iteration": measured}

    def record(self) -> Record:
        """The job as the protocol describes it."""
        spec, start, end = self.spec, self.start_time, self.end_time
        record: Record = {
            "id": self.id,
            "state": self.state.value,
            "type": spec.type.value,
            "walltime": spec.walltime,
            "submit_time": spec.submit_time,
            "start_time": _UNKNOWN if start is None else start,
            "end_time": _UNKNOWN if end is None else end,
            "wait_time": _UNKNOWN if start is None else start - spec.submit_time,
            "makespan": _UNKNOWN if start is None or end is None else end - start,
            "turnaround_time": _UNKNOWN if end is None else end - spec.submit_time,
            "assigned_nodes": self.assigned_nodes,
            "total_phase_count": self.itinerary.total,
            "last_scheduling_point": self.itinerary.last_scheduling_point,
            "pfs_bytes": self.pfs_bytes,
            **self.progress(),
        }
        if spec.type is JobType.RIGID:
            record["num_nodes"] = spec.num_nodes_min
            record["num_gpus_per_node"] = spec.num_gpus_per_node_min
            record["assigned_num_gpus_per_node"] = 0  # as in ElastiSim: nobody assigns them
        else:
            record["num_nodes_min"] = spec.num_nodes_min
            record["num_nodes_max"] = spec.num_nodes_max
            record["num_gpus_per_node_min"] = spec.num_gpus_per_node_min
            record["num_gpus_per_node_max"] = spec.num_gpus_per_node_max
            record["assigned_num_gpus_per_node"] = self.assigned_gpus
        if spec.num_nodes_pref:
            record["num_nodes_pref"] = spec.num_nodes_pref
        if self.uses_accelerator:
            record["accelerator_time"] = self.accelerator_time
            record["assigned_accelerator"] = self.accelerator
        if self.parents:
            record["depends_on"] = self.parents
        if spec.arguments:
            record["arguments"] = spec.arguments
        if spec.attributes:
            record["attributes"] = spec.attributes
        if self.runtime_arguments:
            record["runtime_arguments"] = self.runtime_arguments
        return record
