"""Follows the jobs and nodes of a run, and counts their energy. It sets no timer."""

from __future__ import annotations

from functools import partial
from typing import Any, final

from elastisim_py.core.events import Ended, FrequencyChanged, JobEvent, LeftNodes, Started
from elastisim_py.core.job import Job
from elastisim_py.core.kernel import window
from elastisim_py.core.nodes import NodeObserver
from elastisim_py.execution.extension import Extension, JobColumns
from elastisim_py.features.energy.accounts import Account
from elastisim_py.features.energy.results import POWER_STATES, write_series
from elastisim_py.features.energy.settings import EnergySettings, PowerKeys
from elastisim_py.features.energy.stays import (
    FlowSource,
    FoldSource,
    NodeSource,
    Site,
    Source,
    Stay,
)
from elastisim_py.features.energy.timeline import Timeline, nanowatts
from elastisim_py.model.application import Application
from elastisim_py.model.host_names import HostLists
from elastisim_py.model.nodes import NodeList
from elastisim_py.model.platform import Health
from elastisim_py.model.power import PowerSeries, PowerState, Series
from elastisim_py.model.records import Sink
from elastisim_py.model.settings import Scenario
from elastisim_py.model.tables import ENERGY
from elastisim_py.model.tasks import Resource
from elastisim_py.resources.demands import Demand, RateWatcher
from elastisim_py.resources.folding import Fold
from elastisim_py.resources.machine import Machine


@final
class _NodeStates(NodeObserver):
    """Keeps the timeline's idle watts in step with the nodes that boot, shut down or fail."""

    def __init__(self, site: Site, machine: Machine, sink: Sink) -> None:
        self.boots = 0
        self._sink = sink
        self._hosts = machine.hosts
        self._host_lists: HostLists | None = None  # most runs switch no node
        self._sleeping = 0
        self._site = site
        self._kernel = machine.kernel
        self._states = [PowerState.ON] * len(site.kinds)
        self._down: set[int] = set()
        self._drawn = [0] * len(site.kinds)
        self._update(0, len(site.kinds))

    def health_changed(self, node: int, health: Health) -> None:
        if (health is Health.DOWN) != (node in self._down):
            self._site.timeline.mark(self._kernel.now)
            self._down ^= {node}
            self._update(node, node + 1)

    def power_changed(self, nodes: NodeList, state: PowerState) -> None:
        self._site.timeline.mark(self._kernel.now)
        if state is PowerState.BOOTING:
            self.boots += nodes.size
        for start, stop in nodes.spans:
            self._sleeping += self._states[start:stop].count(PowerState.ON)
            self._states[start:stop] = [state] * (stop - start)
            self._update(start, stop)
        if state is PowerState.ON:
            self._sleeping -= nodes.size
        if self._host_lists is None:
            self._host_lists = HostLists([host.name for host in self._hosts])
        names = self._host_lists.text(nodes)
        self._sink.add_row(POWER_STATES, self._kernel.now, names, state.value, self._sleeping)

    def _update(self, start: int, stop: int) -> None:
        """The nodes are in one `PowerState`."""
        site, change = self._site, 0
        while start < stop:
            watts, until = site.kinds[start].usual, min(stop, site.run_ends[start])
            usual = nanowatts(watts.power.without_jobs(self._states[start], int(watts.gpus)))
            for node in range(start, until):
                drawn = nanowatts(watts.power.off) if node in self._down else usual
                change, self._drawn[node] = change + drawn - self._drawn[node], drawn
            start = until
        site.timeline.idle += change
        site.timeline.steady += change


@final
class EnergyMeter(Extension):
    """Writes the table `power_draw`, the jobs' `Energy`, and the run's figures of energy."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._keys: PowerKeys = scenario.settings.of(EnergySettings).power or PowerKeys()
        self._series: PowerSeries = scenario.settings.of(PowerSeries)
        self._accounts: dict[int, Account] = {}  # of the jobs that have run, until they end
        self._stays: dict[int, Stay] = {}
        self._timed: dict[object, NodeSource] = {}
        self._notices: list[str] = []

    def attach(self, machine: Machine, sink: Sink) -> None:
        jobs = self._scenario.jobs
        self._kernel = machine.kernel
        self._start: float = jobs[0].submit_time if jobs else 0.0
        self._timeline = Timeline(sink, self._start, self._series, self._keys.interval or 0.0)
        self._site = Site(machine.hosts, self._timeline, machine.allows_oversubscription)
        self._nodes = _NodeStates(self._site, machine, sink)
        self._sink = sink
        machine.on_load = self._load_changed
        if machine.uses_simgrid:
            machine.network.watch_computing = self._watch_flow

    def node_observer(self) -> NodeObserver | None:
        return self._nodes

    def job_columns(self) -> JobColumns:
        return {ENERGY: self._energy_of}

    def call_keys(self) -> dict[str, Any]:
        now = self._kernel.now
        return {"power": round(self._timeline.watts_at(now + window(now)), 6)}

    # Jobs.

    def observe(self, event: JobEvent) -> None:
        job = event.job
        if isinstance(event, Started):
            self._timeline.mark(self._kernel.now)
            self._begin_stay(job)
        elif isinstance(event, LeftNodes):
            self._end_stay(job)
            if isinstance(event, Ended):
                self._accounts.pop(job.id, None)
            elif job.attempt is not None:
                self._begin_stay(job)
        elif isinstance(event, FrequencyChanged) and job.id in self._stays:
            sources = self._stays[job.id].sources
            self._end_stay(job)
            self._begin_stay(job)
            for source in sources:
                self._switch(source, True)

    def _begin_stay(self, job: Job) -> None:
        account = self._accounts.get(job.id)
        if account is None:
            account = self._accounts[job.id] = Account(self._timeline)
        work = job.spec.work
        is_replay = not isinstance(work, Application) or (work.only_idles and job.spec.is_replayed)
        stay = self._stays[job.id] = Stay(self._site, job, account, is_replay)
        if not stay.is_steady:
            self._timeline.applications += 1

    def _end_stay(self, job: Job) -> None:
        stay = self._stays.pop(job.id, None)
        if stay is not None:
            self._timeline.mark(self._kernel.now)
            stay.end()
            if not stay.is_steady:
                self._timeline.applications -= 1

    def _energy_of(self, job: Job) -> float:
        """For a job that has ended. It is asked before this observer hears of that."""
        self._end_stay(job)
        account = self._accounts.get(job.id)
        return 0.0 if account is None else account.joules

    # Their work.

    def fold_started(self, fold: Fold, job: int) -> None:
        stay = self._stays.get(job)
        if stay is None or not stay.is_steady:
            fold.watcher = partial(self._switch_now, FoldSource(job, fold))
            if not fold.clock.is_paused:
                fold.watcher(True)

    def _watch_flow(self, demand: Demand) -> RateWatcher:
        return partial(self._rate_changed, FlowSource(demand))

    def _rate_changed(self, source: FlowSource, rate: float, time: float) -> None:
        if rate != source.rate:
            self._timeline.advance(time)
            source.rate = rate
            self._switch(source, rate > 0)

    def _load_changed(self, key: object, job: int, node: int, kind: Resource, busy: float) -> None:
        if (former := self._timed.pop(key, None)) is not None:
            self._switch_now(former, False)
        if busy:
            source = self._timed[key] = NodeSource(job, node, kind is Resource.GPU, busy)
            self._switch_now(source, True)

    def _switch_now(self, source: Source, is_on: bool) -> None:
        self._timeline.advance(self._kernel.now)
        self._switch(source, is_on)

    def _switch(self, source: Source, is_on: bool) -> None:
        source.stop()
        stay = self._stays.get(source.job)
        if stay is None or stay.is_steady:
            return
        if is_on:
            stay.sources[source] = None
            source.start(stay)
        else:
            stay.sources.pop(source, None)

    # The run.

    def close(self) -> dict[str, object]:
        timeline, series, pue = self._timeline, self._series, self._keys.pue
        timeline.close(self._kernel.now)
        write_series(self._sink, series, self._start, self._kernel.now)
        figures: dict[str, object] = {
            "energy": timeline.joules,
            "idle_energy": timeline.idle_joules,
            "peak_power": round(timeline.peak, 6),
            "boots": self._nodes.boots,
        }
        if pue is not None:
            figures["facility_energy"] = timeline.joules * pue
        if series.carbon is not None:
            kilograms = timeline.grams / 1000 * (pue or 1.0)
            is_known = self._covers_run(series.carbon, "carbon", "emissions")
            figures["emissions"] = kilograms if is_known else None
        if series.price is not None:
            is_known = self._covers_run(series.price, "price", "cost")
            figures["cost"] = timeline.cost * (pue or 1.0) if is_known else None
        if series.cap is not None:
            figures["time_above_cap"] = timeline.time_above_cap
        bounds = {
            "peak_power": (timeline.peak, timeline.peak_seen, "W"),
            "time_above_cap": (timeline.time_above_cap, timeline.time_seen_above_cap, "s"),
        }
        for key, (most, seen, unit) in bounds.items():
            if most > seen * (1 + 1e-9):
                self._notices.append(
                    f"{key} is an upper bound, since the jobs' iterations are too many to compare "
                    f"one by one; it lies between {seen:,.6g} and {most:,.6g} {unit}"
                )
        return figures

    def _covers_run(self, series: Series, key: str, metric: str) -> bool:
        end = self._timeline.time
        if series.end is None or end <= series.end + window(end):
            return True
        self._notices.append(
            f"warning: the run ends at {end:,.0f} s, but power.{key} is known only up to "
            f"{series.end:,.0f} s, so there is no figure for '{metric}'; give a longer series"
        )
        return False

    def notices(self) -> list[str]:
        return self._notices
