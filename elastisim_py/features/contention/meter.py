"""Follows the jobs' transfers, whether they run in the solver or inside a fold."""

from __future__ import annotations

from collections import defaultdict
from functools import partial

from elastisim_py.core.events import Ended, JobEvent, LeftNodes
from elastisim_py.core.kernel import Activity, window
from elastisim_py.execution.extension import Extension
from elastisim_py.features.contention.history import LinkHistory
from elastisim_py.features.contention.tables import JOB_CONTENTION
from elastisim_py.model.records import Sink
from elastisim_py.model.settings import Scenario
from elastisim_py.model.tasks import Resource
from elastisim_py.resources.demands import Demand
from elastisim_py.resources.folding import Fold
from elastisim_py.resources.machine import Machine

_ROUNDING = 1e-12  # of a transfer that was stopped just as it began


class _Account:
    """A job's folds with the time up to which it is counted, and flows, with what was left."""

    def __init__(self) -> None:
        self.folds: dict[Fold, float] = {}
        self.flows: dict[Activity, tuple[Demand, float]] = {}
        self.lost_to_placement = 0.0


def for_scenario(scenario: Scenario) -> Extension | None:
    return LinkMeter() if scenario.settings.log_link_loads else None


class LinkMeter(Extension):
    """Writes `job_contention` as the jobs end, and the tables of links when the run does."""

    def attach(self, machine: Machine, sink: Sink) -> None:
        self._machine = machine
        self._kernel = machine.kernel
        self._sink = sink
        self._accounts: defaultdict[int, _Account] = defaultdict(_Account)
        self._history = LinkHistory()
        if machine.uses_simgrid:
            machine.network.on_start = self._flow_started
            self._await_end_of_period()

    def fold_started(self, fold: Fold, job: int) -> None:
        if fold.repeat.work.transfers:
            account = self._accounts[job]
            account.folds[fold] = fold.clock.now
            fold.waiters.append(partial(self._count_fold, account, fold))

    def _flow_started(self, demand: Demand, flow: Activity) -> None:
        account = self._accounts[demand.tenant.job]
        account.flows[flow] = demand, self._machine.network.left_of(flow)
        flow.waiters.append(partial(self._count_flow, account, flow))

    def observe(self, event: JobEvent) -> None:
        if isinstance(event, LeftNodes) and not event.job.is_suspended:
            account = self._accounts[event.job.id]
            self._count(account)
            account.folds, account.flows = {}, {}  # none of the job's work runs
        if isinstance(event, Ended):
            job, machine = event.job.id, self._machine
            to_others = machine.network.time_lost.get(job, 0.0) if machine.uses_simgrid else 0.0
            to_placement = self._accounts.pop(job).lost_to_placement
            self._sink.add_row(JOB_CONTENTION, job, to_placement, to_others)

    def close(self) -> dict[str, object]:
        for account in self._accounts.values():
            self._count(account)
        self._history.write(self._sink, self._kernel.now)
        return {}

    def _await_end_of_period(self) -> None:
        """As a sample does, it comes just before its instant, so that it ties with no event."""
        end = self._history.end_of_period
        self._kernel.at(end - 3 * window(end), self._end_period)

    def _end_period(self) -> None:
        for account in self._accounts.values():
            self._count(account)
        self._history.next_period()
        self._await_end_of_period()

    def _count(self, account: _Account) -> None:
        for fold in list(account.folds):
            self._count_fold(account, fold)
        for flow in list(account.flows):
            self._count_flow(account, flow)

    def _count_fold(self, account: _Account, fold: Fold) -> None:
        since, now = account.folds.pop(fold, None), fold.clock.now
        if since is not None:
            for load, seconds in fold.repeat.seconds_of(Resource.NETWORK, since, now):
                if load.demand is not None:
                    self._add(account, load.demand, seconds * load.demand.rate_alone)
            if not fold.done:
                account.folds[fold] = now

    def _count_flow(self, account: _Account, flow: Activity) -> None:
        if flow in account.flows:
            (demand, before), left = account.flows.pop(flow), self._machine.network.left_of(flow)
            self._add(account, demand, before - left)
            if not flow.done:
                account.flows[flow] = demand, left

    def _add(self, account: _Account, demand: Demand, runs: float) -> None:
        if runs > _ROUNDING:
            account.lost_to_placement += runs * demand.placement_loss
            self._history.add(demand, runs)
