"""A job as it is submitted."""

from __future__ import annotations

from enum import Enum

from msgspec import Struct

from elastisim_py.model.application import Application, Phase
from elastisim_py.model.formula import Formula


class JobType(Enum):
    RIGID = 0
    MOLDABLE = 1
    MALLEABLE = 2
    EVOLVING = 3
    ADAPTIVE = 4


class JobState(Enum):
    PENDING = 1
    RUNNING = 4
    PENDING_RECONFIGURATION = 5
    IN_RECONFIGURATION = 6
    COMPLETED = 7
    KILLED = 8


_HAS_SCHEDULING_POINTS = (JobType.MALLEABLE, JobType.ADAPTIVE)
MAKES_REQUESTS = (JobType.EVOLVING, JobType.ADAPTIVE)
RESIZABLE = (JobType.MALLEABLE, JobType.EVOLVING, JobType.ADAPTIVE)


class JobSpec(Struct, frozen=True, kw_only=True, gc=False):
    """`position` is the job's index in its file.

    A rigid job's bounds are equal. A `num_nodes_pref` of 0 is none. The scheduler sees `walltime`,
    but the job may run until `kill_after` if that is longer.
    """

    position: int
    type: JobType
    submit_time: float
    walltime: float
    num_nodes_min: int
    num_nodes_max: int
    num_gpus_per_node_min: int
    num_gpus_per_node_max: int
    application: Application
    arguments: dict[str, str]
    attributes: dict[str, str]
    num_nodes_pref: int = 0
    kill_after: float = 0.0
    name: str = ""
    depends_on: tuple[str, ...] = ()

    def request_in(self, phase: Phase) -> Formula | None:
        return phase.evolving_request if self.type in MAKES_REQUESTS else None

    def has_points_in(self, phase: Phase) -> bool:
        is_malleable = self.type in _HAS_SCHEDULING_POINTS
        return is_malleable and phase.scheduling_point and not self.request_in(phase)
