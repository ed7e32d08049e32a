"""What a task does on a resource: `FixedWork` if nothing can interfere, or else `SharedWork`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import final

from mypy_extensions import mypyc_attr

from elastisim_py.core.kernel import Activity
from elastisim_py.resources.demands import Demand
from elastisim_py.resources.folding import FixedWork, Load


@final
class SharedWork:
    """Work whose length depends on what else runs. `reason` says why, for `summary.json`.

    `start` is told the part of it to do, which is 1 except at a restart. A flow has its `demand`.
    """

    def __init__(
        self, start: Callable[[float], Activity], reason: str, demand: Demand | None = None
    ) -> None:
        self.start = start
        self.reason = reason
        self.demand = demand


@final
class JointTransfer:
    """A flow of all of a job's ranks. With no other job on its links, it is the work `alone`."""

    def __init__(self, demand: Demand, alone: FixedWork) -> None:
        self.demand = demand
        self.alone = alone


@mypyc_attr(allow_interpreted_subclasses=True)
class TimedWork(Activity):
    """Shared work with timers of its own, so that no solver knows its load."""

    def loads(self) -> Iterator[Load]:
        """What those timers load at present."""
        raise NotImplementedError

    def change_speed(self) -> None:
        """The layout of its ranks has another frequency."""
        raise NotImplementedError


Operation = FixedWork | SharedWork


@final
class Action:
    """One iteration of a task.

    Each cohort starts its `own` operations on arrival. If there is a `joint` one, all ranks then
    meet and run it together. A cohort is through when both kinds are.

    If the task depends on the job's frequency, `remake` returns its action at the present one: with
    as many operations, in the same order. Those that it keeps go on undisturbed.
    """

    def __init__(
        self,
        own: Sequence[Sequence[Operation]],
        joint: Operation | JointTransfer | None = None,
        remake: Callable[[], Action] | None = None,
    ) -> None:
        self.own = own
        self.joint = joint
        self.remake = remake


class CannotRunError(Exception):
    """A task cannot run where its job was placed. Whoever catches it names job and task."""
