"""A scheduler made of parts."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

from elastisim_py.adapters.elastisim.view import Job, Node
from elastisim_py.policies.backfill import Easy, StartRule
from elastisim_py.policies.gates import Gate
from elastisim_py.policies.orders import Arrival, Order, OrderByFunction
from elastisim_py.policies.placements import LowestIds, PlaceByFunction, Placement
from elastisim_py.policies.resize import NoResize, ResizeRule
from elastisim_py.policies.scheduler import Parts, Scheduler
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
        order: Order | Callable[[Job], Any] | None = None,
        start: StartRule | None = None,
        resize: ResizeRule | None = None,
        placement: Placement | Choose | None = None,
        gate: Gate | None = None,
        share_gpus: bool = False,
        default_walltime: float = DEFAULT_WALLTIME,
    ) -> None:
        if not 0 < default_walltime < math.inf:
            raise ValueError("default_walltime must be above 0")
        self._sort_key = order if callable(order) else None
        self._choose = placement if callable(placement) else None
        self._parts: list[Any] = [
            order if isinstance(order, Order) else Arrival(),
            start or Easy(),
            resize or NoResize(),
            placement if isinstance(placement, Placement) else LowestIds(),
            gate or Gate(),
        ]
        self._options = bool(share_gpus), float(default_walltime)
        self._run: tuple[Replica, Scheduler] | None = None

    def __call__(self, jobs: list[Job], nodes: list[Node], system: dict[str, Any]) -> None:
        cluster = system["cluster"]
        if self._run is None or self._run[0].cluster is not cluster:
            replica, parts = Replica(nodes, cluster), self._new_parts()
            if self._sort_key:
                parts = parts._replace(order=OrderByFunction(replica.sort_key(self._sort_key)))
            if self._choose:
                parts = parts._replace(placement=PlaceByFunction(replica.choice(self._choose)))
            self._run = replica, Scheduler(parts, replica.state, replica.site, cluster.notice)
        replica, scheduler = self._run
        replica.apply(scheduler.decide(replica.advance(system)))

    def _new_parts(self) -> Parts:
        """Parts keep state, so each run gets fresh ones with the same options."""
        order, start, resize, placement, gate = map(_fresh, self._parts)
        return Parts(order, start, resize, placement, gate, *self._options)


def _fresh(part: Any) -> Any:
    """Compiled code takes only Python's own integers and truth values, not NumPy's."""
    plain: dict[str, Any] = {}
    for field in fields(part):
        for kind in (int, bool):
            if type(field.default) is kind:
                plain[field.name] = kind(getattr(part, field.name))
    return replace(part, **plain)


def parts_of(schedule: object) -> Parts | None:
    """The parts of a policy that calls no code of the user's, and so can read the state itself."""
    if type(schedule) is not Policy or schedule._sort_key or schedule._choose:
        return None
    return schedule._new_parts()
