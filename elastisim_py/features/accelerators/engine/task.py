"""What the ranks do for an `accelerator` task: meet, gather, wait to be served, get the result."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

from elastisim_py.core.kernel import Activity, Kernel, Process, Steps
from elastisim_py.execution.layout import RankLayout
from elastisim_py.features.accelerators.engine.device import Accelerator, Request, Tenant
from elastisim_py.features.accelerators.model import AcceleratorTask
from elastisim_py.model.errors import SimulationError
from elastisim_py.model.scope import Scope
from elastisim_py.resources.operations import Action, CannotRunError, SharedWork

Stage = Callable[[], Activity]

_SHARED = "jobs queue for accelerators"


def action(tenant: Tenant, task: AcceleratorTask, layout: RankLayout, scope: Scope) -> Action:
    machine, size = layout.machine, len(layout.nodes)
    (delay,) = task.delay.of([0], size, scope)
    gathered = task.gathered.of(range(size), size, scope) if task.gathered else [0.0] * size
    result = task.result.of([0], size, scope)[0] if task.result else math.fsum(gathered) / size

    @cache  # the scheduler may move the job between two calls
    def stages(accelerator: Accelerator) -> list[Stage]:
        try:
            gather = _transfer(layout, accelerator, gathered, inward=True)
            broadcast = _transfer(layout, accelerator, [result] * size, inward=False)
        except CannotRunError as error:
            raise SimulationError(f"job {layout.job}, {task.label}: {error}") from None
        return [*gather, partial(Request, accelerator, tenant, delay, size), *broadcast]

    call = SharedWork(lambda part: _Call(machine.kernel, stages(tenant.accelerator)), _SHARED)
    return Action([()] * len(layout.cohorts), call)


def _transfer(
    layout: RankLayout, accelerator: Accelerator, amounts: Sequence[float], *, inward: bool
) -> list[Stage]:
    """One activity of all the ranks' bytes, or none if there are none."""
    hosts, hub = [*layout.hosts, accelerator.host], len(amounts)
    transfers = [
        (rank, hub, amount) if inward else (hub, rank, amount)
        for rank, amount in enumerate(amounts)
        if amount
    ]
    if not transfers:
        return []
    network = layout.machine.network
    return [partial(network.start, network.demand(layout.tenant, hosts, transfers))]


class _Call(Activity):
    """Its stages, one after the other. A checkpoint saves no part of it."""

    __slots__ = ("_process", "_stage")

    def __init__(self, kernel: Kernel, stages: Sequence[Stage]) -> None:
        super().__init__(kernel)
        self._stage: Activity | None = None
        self._process = Process(kernel, self._run(stages))

    def _run(self, stages: Sequence[Stage]) -> Steps:
        for start in stages:
            self._stage = start()
            yield self._stage
        self.finish()

    def cancel(self) -> None:
        self._process.kill()
        if self._stage and not self._stage.done:
            self._stage.cancel()

    def pause(self) -> None:
        self._process.pause()
        if self._stage and not self._stage.done:
            self._stage.pause()

    def resume(self) -> None:
        if self._stage and not self._stage.done:
            self._stage.resume()
        self._process.resume()
