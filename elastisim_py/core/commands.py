"""What a scheduler can decide. `Simulation.apply` says in which order it is carried out."""

from __future__ import annotations

from typing import final

from mypy_extensions import mypyc_attr

from elastisim_py.core.job import Job
from elastisim_py.model.nodes import Allocation, NodeList

GpuIds = list[list[int]]


@mypyc_attr(allow_interpreted_subclasses=True)
class Command:
    """A decision."""


@final
class Start(Command):
    """Starts a pending job. What the two lists by rank leave open, the simulation chooses.

    `tasks` is for a job that asks for totals. `gpu_ids` has a GPU for each whole one or part of one
    that the job holds; it counts only where jobs ask for parts. `partition` is for the results,
    where a job has named several or none.
    """

    def __init__(
        self,
        job: Job,
        allocation: Allocation,
        tasks: list[int] | None = None,
        gpu_ids: GpuIds | None = None,
        partition: str = "",
    ) -> None:
        self.job = job
        self.allocation = allocation
        self.tasks = tasks
        self.gpu_ids = gpu_ids
        self.partition = partition


@final
class Resize(Command):
    """Moves a running job at its next stop. Its present allocation cancels an earlier resize."""

    def __init__(self, job: Job, allocation: Allocation, gpu_ids: GpuIds | None = None) -> None:
        self.job = job
        self.allocation = allocation
        self.gpu_ids = gpu_ids


@final
class Kill(Command):
    """Ends any job. One that is `preempted` counts as cancelled in favour of another."""

    def __init__(self, job: Job, preempted: bool = False) -> None:
        self.job = job
        self.preempted = preempted


@final
class Suspend(Command):
    """Stops a running job where it is, and frees its cores and GPUs. A planned resize is void."""

    def __init__(self, job: Job) -> None:
        self.job = job


@final
class Resume(Command):
    """Continues a suspended job on the nodes that it had."""

    def __init__(self, job: Job) -> None:
        self.job = job


@final
class Requeue(Command):
    """Makes a running or suspended job pending again. It is held for `delay` seconds.

    With `notice`, which may be infinite, a running job first writes a checkpoint. It leaves when
    that is written or the notice is over. One that cannot checkpoint works on for a finite notice.
    """

    def __init__(self, job: Job, notice: float = 0.0, delay: float = 0.0) -> None:
        self.job = job
        self.notice = notice
        self.delay = delay


@final
class Reject(Command):
    """Ends a pending job, for a reason that the results keep."""

    def __init__(self, job: Job, reason: str) -> None:
        self.job = job
        self.reason = reason


@final
class Explain(Command):
    """Says why a pending job waits from now on. `detail` names the job, reservation or limit."""

    def __init__(self, job: Job, reason: str, detail: str = "") -> None:
        self.job = job
        self.reason = reason
        self.detail = detail


@final
class SetPower(Command):
    """Boots nodes, or shuts down nodes that have no job. A call follows when that is over."""

    def __init__(self, nodes: NodeList, on: bool) -> None:
        self.nodes = nodes
        self.on = on


@final
class SetFrequency(Command):
    """Sets the speed of a job's cores from now on, relative to that which the platform states.

    Each node takes its `Power.pstate` for it. What is left of the walltime changes in proportion.
    """

    def __init__(self, job: Job, frequency: float) -> None:
        self.job = job
        self.frequency = frequency


@final
class WakeAt(Command):
    """Asks for a call at a time, unless another call comes first."""

    def __init__(self, time: float) -> None:
        self.time = time


@final
class WatchIo(Command):
    """Asks for the load of the file system at all later calls."""


@mypyc_attr(allow_interpreted_subclasses=True)
class Adjust(Command):
    """Changes how a job runs, but not its nodes. Features add their own kinds."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def carry_out(self) -> None:
        raise NotImplementedError


@final
class SetArguments(Adjust):
    """Replaces a job's runtime arguments, from the first iteration that no rank has begun."""

    def __init__(self, job: Job, arguments: dict[str, str]) -> None:
        self.job = job
        self.arguments = arguments

    def carry_out(self) -> None:
        job = self.job
        if self.arguments != job.runtime_arguments:
            job.runtime_arguments = self.arguments
            if job.execution is not None:
                job.execution.interrupt(new_arguments=True)
