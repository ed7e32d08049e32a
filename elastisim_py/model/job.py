"""A job as it is submitted."""

from __future__ import annotations

import math
from enum import Enum
from typing import Any, Literal

from msgspec import Struct, structs

from elastisim_py.model.application import DURATION_MODEL, RUN_TIME, Application, Phase
from elastisim_py.model.bounds import FieldError, Seconds
from elastisim_py.model.formula import Formula
from elastisim_py.model.request import GPUS, Request
from elastisim_py.model.text import number_text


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


# For the code that every job passes through: in Python 3.11, each look-up in an enum runs Python.
PENDING, RUNNING, COMPLETED = JobState.PENDING, JobState.RUNNING, JobState.COMPLETED
RIGID, MALLEABLE, ADAPTIVE = JobType.RIGID, JobType.MALLEABLE, JobType.ADAPTIVE

_HAS_SCHEDULING_POINTS = (JobType.MALLEABLE, JobType.ADAPTIVE)
SHORTEST_INTERVAL = 0.001
MAKES_REQUESTS = (JobType.EVOLVING, JobType.ADAPTIVE)
RESIZABLE = (JobType.MALLEABLE, JobType.EVOLVING, JobType.ADAPTIVE)
OnFailure = Literal["requeue", "fail", "shrink"]  # what a job does when it loses a node
NO_ARGUMENTS: dict[str, str] = {}  # one object for a million jobs; nothing changes a spec


class Checkpoint(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """After each `interval` of work a job spends `cost`, and each later run begins with `restart`.

    All are in seconds. With an interval of 0, it writes a checkpoint only when it is given notice.
    """

    interval: Seconds = 0.0
    cost: Seconds = 0.0
    restart: Seconds = 0.0

    def __post_init__(self) -> None:
        if 0 < self.interval < SHORTEST_INTERVAL:
            raise FieldError(f"it must be 0, or at least {SHORTEST_INTERVAL} s", "interval")

    def time_in(self, work: float) -> float:
        """What the checkpoints within so many seconds of work cost. None follows the last."""
        return max(0, math.ceil(work / self.interval) - 1) * self.cost if self.interval else 0.0


class JobSpec(Struct, frozen=True, kw_only=True, gc=False):
    """A job as its file describes it. `position` is its index there.

    Its `work` is an application, or for a rigid job a known run time in seconds.
    A rigid job's bounds are equal. A `num_nodes_pref` of 0 is none. The scheduler sees `walltime`,
    but the job may run until `kill_after` if that is longer. It does not start before its
    `eligible_time`, which is on the clock of `submit_time`.

    Without `resources` it holds whole nodes. GPUs that those name for each node are also in the
    bounds here, rounded up. Only a rigid job may ask for totals; its bounds on nodes may differ.
    """

    position: int
    type: JobType
    submit_time: float
    walltime: float
    num_nodes_min: int
    num_nodes_max: int
    num_gpus_per_node_min: int
    num_gpus_per_node_max: int
    work: Application | float
    own_arguments: dict[str, str]
    attributes: dict[str, str]
    num_nodes_pref: int = 0
    kill_after: float = 0.0
    name: str = ""
    depends_on: tuple[str, ...] = ()
    eligible_time: float | None = None
    resources: Request | None = None
    checkpoint: Checkpoint | None = None
    on_failure: OnFailure = "requeue"

    @property
    def application(self) -> Application:
        """The work as an application model."""
        return self.work if isinstance(self.work, Application) else DURATION_MODEL

    @property
    def arguments(self) -> dict[str, str]:
        """The values that `application` can name."""
        if isinstance(self.work, Application):
            return self.own_arguments
        return {RUN_TIME: number_text(self.work), **self.own_arguments}

    @property
    def is_replayed(self) -> bool:
        """Whether its work is known only as a time, for which the idling in its phases stands."""
        if isinstance(self.work, float):
            return True
        return RUN_TIME in self.own_arguments or "recorded_run_time" in self.attributes

    @property
    def has_totals(self) -> bool:
        """Whether it asks for totals, which its nodes may hold in unequal parts."""
        return self.resources is not None and self.resources.tasks > 0

    def gpus_per_node_on(self, nodes: int) -> int:
        """For estimates: the most that it may have, or its total spread evenly."""
        total = dict(self.resources.totals).get(GPUS, 0.0) if self.resources else 0.0
        return math.ceil(total / nodes) or self.num_gpus_per_node_max

    def running(
        self, application: Application, arguments: dict[str, str], **changes: Any
    ) -> JobSpec:
        """A copy with other work, and with any other fields changed."""
        work, own = work_of(changes.get("type", self.type), application, arguments)
        return structs.replace(self, work=work, own_arguments=own, **changes)

    def request_in(self, phase: Phase) -> Formula | None:
        return phase.evolving_request if self.type in MAKES_REQUESTS else None

    def has_points_in(self, phase: Phase) -> bool:
        is_malleable = self.type in _HAS_SCHEDULING_POINTS
        return is_malleable and phase.scheduling_point and not self.request_in(phase)


def work_of(
    job_type: JobType, application: Application, arguments: dict[str, str]
) -> tuple[Application | float, dict[str, str]]:
    """A spec's `work` and `own_arguments`: a run time, where that says all that the model does."""
    if job_type is not JobType.RIGID or not application.is_duration:
        return application, arguments
    try:
        seconds = float(arguments[RUN_TIME])
    except (KeyError, ValueError):
        return application, arguments
    if not 0 <= seconds < math.inf or number_text(seconds) != arguments[RUN_TIME]:
        return application, arguments  # schedulers must see the text as it was written
    others = {name: text for name, text in arguments.items() if name != RUN_TIME}
    return seconds, others or NO_ARGUMENTS
