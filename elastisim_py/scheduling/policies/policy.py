"""A scheduler made of parts."""

from __future__ import annotations

import math
import sys
from dataclasses import replace
from typing import Any

from elastisim_py.adapters.elastisim.view import Job, Node
from elastisim_py.model import policy_parts as parts
from elastisim_py.policies.scheduler import Scheduler
from elastisim_py.scheduling.policies.functions import (
    PARTS_WITH_FUNCTIONS,
    Function,
    argument_count,
    with_functions,
)
from elastisim_py.scheduling.policies.replica import Replica

DEFAULT_WALLTIME = 86400.0

_KINDS: dict[str, type] = {
    "order": parts.OrderPart,
    "start": parts.StartPart,
    "resize": parts.ResizePart,
    "placement": parts.PlacementPart,
    "gate": parts.GatePart,
    "preempt": parts.PreemptionPart,
    "estimates": parts.EstimatePart,
    "sleep": parts.SleepPart,
    "cap": parts.CapPart,
    "shift": parts.ShiftPart,
}
_EXAMPLES = {
    "order": "a part such as ShortestFirst()",
    "start": "a part such as Conservative()",
    "resize": "a part such as Pref()",
    "placement": "a part such as Pack()",
    "gate": "a part such as IoGate() (a function goes to admit)",
    "preempt": "a part such as PreemptByPriority()",
    "estimates": "a part such as Exact()",
    "sleep": "a part such as SleepWhenIdle()",
    "cap": "a part such as CapByFrequency()",
    "shift": "a part such as ShiftByCarbon()",
}


class Policy:
    """A `schedule(jobs, nodes, system)` function. Without arguments it is EASY backfilling.

    Each part is one of its classes, or for some a function, as docs/schedulers.md describes.
    `reservations` has the start that the last call has planned for waiting jobs, by job.
    """

    def __init__(
        self,
        *,
        order: parts.OrderPart | Function | None = None,
        start: parts.StartPart | None = None,
        resize: parts.ResizePart | Function | None = None,
        placement: parts.PlacementPart | Function | None = None,
        gate: parts.GatePart | None = None,
        preempt: parts.PreemptionPart | None = None,
        estimates: parts.EstimatePart | Function | None = None,
        admit: Function | None = None,
        sleep: parts.SleepPart | None = None,
        cap: parts.CapPart | None = None,
        shift: parts.ShiftPart | None = None,
        share_gpus: bool = False,
        default_walltime: float = DEFAULT_WALLTIME,
    ) -> None:
        if not 0 < default_walltime < math.inf:
            raise ValueError("default_walltime must be above 0")
        self._functions: dict[str, Function] = {}
        self._parts = parts.Parts(
            self._checked("order", order) or parts.Arrival(),
            self._checked("start", start) or parts.Easy(),
            self._checked("resize", resize) or parts.NoResize(),
            self._checked("placement", placement) or parts.LowestIds(),
            self._checked("gate", gate) or parts.NoGate(),
            bool(share_gpus),
            float(default_walltime),
            self._checked("preempt", preempt) or parts.NoPreemption(),
            self._checked("estimates", estimates) or parts.Walltimes(),
            self._checked("admit", admit),
            self._checked("sleep", sleep) or parts.NoSleep(),
            self._checked("cap", cap) or parts.CapByHolding(),
            self._checked("shift", shift) or parts.NoShift(),
        )
        self.reservations: dict[Job, float] = {}
        self._run: tuple[Replica, Scheduler] | None = None

    def _checked(self, name: str, given: object) -> Any:
        """The part, or None for its default or a function. Raises `TypeError`."""
        if given is None or isinstance(given, _KINDS.get(name, ())):
            return given
        kind = given if isinstance(given, type) else type(given)
        for other, base in _KINDS.items():
            if issubclass(kind, base):
                raise TypeError(f"{name} cannot be {given!r}; write {other}={kind.__name__}()")
        if callable(given) and name in PARTS_WITH_FUNCTIONS:
            argument_count(name, given)
            self._functions[name] = given
            return None
        wanted = [_EXAMPLES[name]] if name in _EXAMPLES else []
        if name in PARTS_WITH_FUNCTIONS:
            wanted.append("a function")
        hint = "; make_policy takes names" if isinstance(given, str) else ""
        raise TypeError(f"{name} must be {' or '.join(wanted)}, not {given!r}{hint}")

    def __call__(self, jobs: list[Job], nodes: list[Node], system: dict[str, Any]) -> None:
        cluster = system["cluster"]
        if self._run is None or self._run[0].cluster is not cluster:
            replica = Replica(nodes, cluster)
            policy = with_functions(_plain(self._parts), self._functions, replica)
            self._run = replica, Scheduler(policy, replica.state, replica.site, cluster.notice)
            self.reservations = {}
        replica, scheduler = self._run
        commands = scheduler.decide(replica.advance(system))
        planned = scheduler.reservations()
        self.reservations = {replica.views[job]: start for job, start in planned.items()}
        replica.apply(commands)

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the options, and nothing of a run."""
        return vars(self) | {"_run": None, "reservations": {}}


def parts_of(schedule: object) -> parts.Parts | None:
    """The parts of a policy that calls no code of the user's, and so can read the state itself."""
    if type(schedule) is not Policy or schedule._functions:
        return None
    return _plain(schedule._parts)


def _plain(policy: parts.Parts) -> parts.Parts:
    """Compiled code takes only Python's own integers and truth values, not NumPy's."""
    order, start = policy.order, policy.start
    if isinstance(order, parts.Multifactor):
        order = replace(order, favor_small=bool(order.favor_small))
    if isinstance(start, parts.Conservative):
        start = replace(start, depth=int(min(start.depth, sys.maxsize)))
    return policy._replace(order=order, start=start)
