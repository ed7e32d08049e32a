"""A node as a scheduler sees it."""

from __future__ import annotations

from enum import Enum
from typing import TYPE_CHECKING

from elastisim_py.model.platform import NodeState, NodeType

if TYPE_CHECKING:
    from elastisim_py.scheduling.job import Job
    from elastisim_py.scheduling.mirror import Mirror
    from elastisim_py.scheduling.protocol import NodeGroup

__all__ = ["Gpu", "GpuState", "Node", "NodeState", "NodeType"]


class GpuState(Enum):
    FREE = 0
    ALLOCATED = 1


class Gpu:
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
        mirror: Mirror,
    ) -> None:
        self.identifier = identifier
        self.name = name
        self.locality = locality
        self.num_gpus = len(group.gpu_states)
        self.type = group.type
        self.state = group.state
        self._group = group
        self._mirror = mirror
        self._listed: _Lists | None = None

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
        self._mirror.observe_gpus(self)
        lists = self._lists()
        if lists.gpu_states != self._group.gpu_states:
            lists.gpu_states = self._group.gpu_states
            lists.gpus = [Gpu(gpu, GpuState(state)) for gpu, state in enumerate(lists.gpu_states)]
        return lists.gpus

    def _lists(self) -> _Lists:
        if self._listed is None or self._listed.group is not self._group:
            self._listed = _Lists(self._group, self._mirror.jobs)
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
