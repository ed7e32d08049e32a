"""A scheduler made of parts."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from elastisim_py.adapters.elastisim.view import Job, Node
from elastisim_py.model import policy_parts as parts
from elastisim_py.policies.scheduler import Scheduler
from elastisim_py.scheduling.policies.replica import Choose, Replica

DEFAULT_WALLTIME = 86400.0


class Policy:
    """A `schedule(jobs, nodes, system)` function. Without arguments it is EASY backfilling.

    `order` may be a function from a job to its sort key. `placement` may be a function
    `(job, free nodes, count)` that returns the chosen nodes.
    """

    def __init__(
        self,
        *,
        order: parts.OrderPart | Callable[[Job], Any] | None = None,
        start: parts.StartPart | None = None,
        resize: parts.ResizePart | None = None,
        placement: parts.PlacementPart | Choose | None = None,
        gate: parts.GatePart | None = None,
        preempt: parts.PreemptionPart | None = None,
        share_gpus: bool = False,
        default_walltime: float = DEFAULT_WALLTIME,
    ) -> None:
        if not 0 < default_walltime < math.inf:
            raise ValueError("default_walltime must be above 0")
        self._sort_key = order if callable(order) else None
        self._choose = placement if callable(placement) else None
        self._parts = parts.Parts(
            parts.Arrival() if order is None or callable(order) else order,
            start or parts.Easy(),
            resize or parts.NoResize(),
            parts.LowestIds() if placement is None or callable(placement) else placement,
            gate or parts.NoGate(),
            bool(share_gpus),
            float(default_walltime),
            preempt or parts.NoPreemption(),
        )
        self._run: tuple[Replica, Scheduler] | None = None

    def __call__(self, jobs: list[Job], nodes: list[Node], system: dict[str, Any]) -> None:
        cluster = system["cluster"]
        if self._run is None or self._run[0].cluster is not cluster:
            replica, policy = Replica(nodes, cluster), _plain(self._parts)
            if self._sort_key:
                policy = policy._replace(order=parts.SortKey(replica.sort_key(self._sort_key)))
            if self._choose:
                policy = policy._replace(placement=parts.ChosenNodes(replica.choice(self._choose)))
            self._run = replica, Scheduler(policy, replica.state, replica.site, cluster.notice)
        replica, scheduler = self._run
        replica.apply(scheduler.decide(replica.advance(system)))

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the options, and nothing of a run."""
        return vars(self) | {"_run": None}


def parts_of(schedule: object) -> parts.Parts | None:
    """The parts of a policy that calls no code of the user's, and so can read the state itself."""
    if type(schedule) is not Policy or schedule._sort_key or schedule._choose:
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
