"""What a task does on a resource: `FixedWork` if nothing can interfere, or else `SharedWork`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from elastisim_py.core.kernel import Activity
from elastisim_py.resources.folding import FixedWork, Load


class SharedWork(NamedTuple):
    """Work whose length depends on what else runs. `reason` says why, for `summary.json`."""

    start: Callable[[], Activity]
    reason: str


class TimedWork(Activity):
    """Shared work with timers of its own, so that SimGrid does not know its load."""

    def loads(self) -> Iterator[Load]:
        """What those timers load at present."""
        raise NotImplementedError


Operation = FixedWork | SharedWork


class Action(NamedTuple):
    """One iteration of a task.

    Each cohort starts its `own` operations on arrival. If there is a `joint` one, all ranks then
    meet and run it together. A cohort is through when both kinds are.
    """

    own: Sequence[Sequence[Operation]]
    joint: Operation | None = None


class CannotRunError(Exception):
    """A task cannot run where its job was placed. Whoever catches it names job and task."""
