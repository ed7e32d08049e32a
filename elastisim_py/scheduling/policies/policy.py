"""A scheduler made of parts."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from elastisim_py.scheduling import Job, Node
from elastisim_py.scheduling.policies import orders, placements
from elastisim_py.scheduling.policies.dispatcher import Dispatcher, Parts
from elastisim_py.scheduling.policies.gates import Gate
from elastisim_py.scheduling.policies.resizes import NoResize
from elastisim_py.scheduling.policies.starts import Easy, Start

DEFAULT_WALLTIME = 86400.0

_Choose = Callable[[Job, list[Node], int], Iterable[Node]]


class Policy:
    """A `schedule(jobs, nodes, system)` function. Without arguments it is EASY backfilling.

    `order` may be a function from a job to its sort key. `placement` may be a function
    `(job, free nodes, count)` that returns the chosen nodes.
    """

    def __init__(
        self,
        *,
        order: orders.Order | Callable[[Job], Any] | None = None,
        start: Start | None = None,
        resize: NoResize | None = None,
        placement: placements.LowestIds | _Choose | None = None,
        gate: Gate | None = None,
        share_gpus: bool = False,
        default_walltime: float = DEFAULT_WALLTIME,
    ) -> None:
        if not 0 < default_walltime < math.inf:
            raise ValueError("default_walltime must be above 0")
        if callable(order):
            order = orders.ByFunction(order)
        if callable(placement):
            placement = placements.ByFunction(placement)
        self._parts: list[Any] = [
            order or orders.Arrival(),
            start or Easy(),
            resize or NoResize(),
            placement or placements.LowestIds(),
            gate or Gate(),
        ]
        self._share_gpus = share_gpus
        self._default_walltime = default_walltime
        self._dispatcher: Dispatcher | None = None

    def __call__(self, jobs: list[Job], nodes: list[Node], system: dict[str, Any]) -> None:
        cluster = system["cluster"]
        if self._dispatcher is None or self._dispatcher.cluster is not cluster:
            # Parts keep state, so each run gets fresh ones with the same options.
            parts = Parts(*map(replace, self._parts))
            self._dispatcher = Dispatcher(
                parts, nodes, cluster, self._default_walltime, share_gpus=self._share_gpus
            )
        self._dispatcher.call(jobs, system)
