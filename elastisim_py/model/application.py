"""An application model: the phases that a job runs through."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from msgspec import Struct

from elastisim_py.model.formula import Formula
from elastisim_py.model.patterns import SharePattern, Shares
from elastisim_py.model.tasks import Idle, Resource, Sequence, Task, walk

EVENT_PHASES = ("on_init", "on_reconfiguration", "on_expansion", "on_checkpoint", "on_restart")


class Phase(Struct, frozen=True):
    place: str
    tasks: tuple[Task, ...]
    iterations: Formula
    barrier: bool = True
    scheduling_point: bool = True
    evolving_request: Formula | None = None


class Application(Struct, frozen=True, eq=False, dict=True):
    """Jobs that name one file share one object, so what is derived from it is derived once.

    `document` is the model as its file has it, for writing it out again.
    """

    document: Mapping[str, Any]
    phases: tuple[Phase, ...]
    on_init: Phase | None = None
    on_reconfiguration: Phase | None = None
    on_expansion: Phase | None = None
    on_checkpoint: Phase | None = None
    on_restart: Phase | None = None

    @cached_property
    def is_duration(self) -> bool:
        """Whether it is `DURATION_MODEL`, perhaps read back from a file."""
        return self.document == DURATION_MODEL.document

    @cached_property
    def all_phases(self) -> list[Phase]:
        return [*self.phases, *filter(None, (getattr(self, key) for key in EVENT_PHASES))]

    @cached_property
    def tasks(self) -> list[Task]:
        return [task for phase in self.all_phases for task in walk(phase.tasks)]

    @cached_property
    def only_idles(self) -> bool:
        return all(isinstance(task, Idle | Sequence) for task in self.tasks)

    def stands_for_gpu_work(self, idle: Task) -> bool:
        """Without `gpu` tasks, the work is the idling in its phases, as in a replayed job."""
        return Resource.GPU not in self.resources and self.is_in_phases(idle)

    def is_in_phases(self, task: Task) -> bool:
        """False for the tasks of `on_init` and the like."""
        return any(each is task for phase in self.phases for each in walk(phase.tasks))

    @cached_property
    def resources(self) -> frozenset[Resource]:
        return frozenset(resource for task in self.tasks for resource in task.resources())

    @cached_property
    def asynchronous_resources(self) -> frozenset[Resource]:
        tasks = (task for task in self.tasks if task.asynchronous)
        return frozenset(resource for task in tasks for resource in task.resources())

    @cached_property
    def uneven_shares(self) -> list[Shares]:
        """One of each kind of the shares that treat ranks differently."""
        spreads = (spread for task in self.tasks for spread in task.spreads())
        uneven = (spread for spread in spreads if isinstance(spread, Shares) and not spread.is_even)
        return list({(shares.pattern, shares.listed): shares for shares in uneven}.values())


def _duration_model() -> Application:
    place, once = "the built-in model", Formula("1")
    delay = Shares("delay", SharePattern.UNIFORM, Formula(RUN_TIME))
    task = Idle(name="", place=place, iterations=once, delay=delay)
    document = {"phases": [{"tasks": [{"type": "idle", "delay": RUN_TIME, "pattern": "uniform"}]}]}
    return Application(document, (Phase(place, (task,), once),))


# How files and external schedulers see a job of known length: it idles for its argument `run_time`.
RUN_TIME = "run_time"
DURATION_MODEL = _duration_model()
