"""Everything that touches SimGrid: routes, and the parallel tasks that our solver leaves to it.

There is a single actor, which runs the kernel. With one actor SimGrid's `raw` contexts are safe for
Python, since the interpreter only ever sees one nested call, and they spare each call into SimGrid
two switches between threads.
"""

from __future__ import annotations

import math
import signal
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from heapq import heappop, heappush
from itertools import count
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from elastisim_py.core.kernel import Activity, Kernel, Timer, window
from elastisim_py.model.errors import InputError, SimulationError
from elastisim_py.model.platform import Platform
from elastisim_py.resources.demands import RateWatcher, Transfer, solvable

SPARE_SPEED = 2.0**30
_MEASURING_ERROR = 1 + 1e-6  # of a rate over a short time, which must not make a peak
_PLENTY_OF_CORES = "1000000"

# Gets a task's `since`, and whether it has finished or was cancelled.
Ended = Callable[[float, bool], None]


class Link(NamedTuple):
    name: str
    bandwidth: float
    is_fat_pipe: bool


class Route(NamedTuple):
    links: tuple[Link, ...]
    latency: float


class ParallelTask(NamedTuple):
    """The arguments of SimGrid's `exec_init`."""

    hosts: list[Any]
    flops: list[float]
    matrix: list[float]


class _Gauge:
    """For a task's `watcher`: its `usual` and its latest `rate`, and what was `left` of it."""

    def __init__(self, watcher: RateWatcher, usual: float) -> None:
        self.watcher = watcher
        self.usual = self.rate = usual
        self.left = 0.0


class _Running(Activity):
    """A `part` of a parallel task in SimGrid. `since` is only passed on, at its end."""

    def __init__(
        self, simgrid: SimGrid, handle: Any, part: float, since: float, ended: Ended
    ) -> None:
        super().__init__(simgrid.kernel)
        self._simgrid = simgrid
        self.handle = handle
        self.since = since
        self.ended = ended
        self.part = part
        self.left = 0.0  # while it does not run
        self.least_time = 0.0
        self.gauge: _Gauge | None = None
        self.started = self.moves_from = self._paused_at = self.kernel.now
        self._is_suspended = False
        self._suspension: Timer | None = None
        self._resumption: Timer | None = None

    def cancel(self) -> None:
        self.kernel.cancel(self._suspension)
        self.kernel.cancel(self._resumption)
        self._simgrid.drop(self)
        self.handle.cancel()
        self.ended(self.since, False)

    def pause(self) -> None:
        """SimGrid's latency runs on in a suspension, and the task then never gets its bound.

        So a task is suspended only past its latency, in which it uses nothing anyway. What was left
        of that is waited out here, after the pause.
        """
        self._paused_at = now = self.kernel.now
        self.kernel.cancel(self._resumption)
        self._simgrid.drop(self)
        if self._is_suspended or self._suspension:
            return
        safely_past = self.moves_from + 16 * math.ulp(self.moves_from)
        if self.moves_from > self.started and safely_past > now:
            self._suspension = self.kernel.at(safely_past, self._suspend)
        else:
            self._suspend()

    def resume(self) -> None:
        now = self.kernel.now
        self.started += now - self._paused_at
        self.moves_from += now - self._paused_at
        if self.moves_from > now or self._suspension:
            time = max(self.moves_from, self._suspension[0] if self._suspension else now)
            self._resumption = self.kernel.at(time, self._move_again)
        else:
            self._move_again()

    def part_done(self) -> tuple[float, float]:
        return 1.0 - self._simgrid.left_of(self), 1.0

    def _suspend(self) -> None:
        self._simgrid.catch_up()
        self.handle.suspend()
        self._is_suspended, self._suspension = True, None

    def _move_again(self) -> None:
        self._simgrid.catch_up()
        self.handle.resume()
        self._is_suspended = False
        self._simgrid.follow(self, self.kernel.now)


def _with_plenty_of_cores(xml: str) -> str:
    from lxml import etree

    root = etree.fromstring(xml.encode(), etree.XMLParser(resolve_entities=False))
    for element in root.iter("host", "cluster"):
        element.set("core", _PLENTY_OF_CORES)
    return f'<?xml version="1.0"?>{etree.tostring(root.getroottree(), encoding="unicode")}'


class SimGrid:
    """A `kernel.Solver`. A process can make only one.

    If it has `spare_hosts` to stand for the jobs' cores, the nodes' own CPUs are never full.
    """

    def __init__(
        self, kernel: Kernel, platform: Platform, flags: Iterable[str], spares: int = 0
    ) -> None:
        import simgrid

        self.kernel = kernel
        self._module = simgrid
        self._platform = platform
        self.spare_hosts = [f"cores of a job <{number}>" for number in range(spares)]
        self._engine = self._load(flags)
        self._host = cache(simgrid.Host.by_name)
        self._links: dict[str, Link] = {}
        self._waited_for = simgrid.ActivitySet()
        self._running: dict[Any, _Running] = {}
        self._gauges: dict[_Running, _Gauge] = {}  # those of them that have a watcher
        # A heap, by the time before which each cannot end. It may hold some that have ended.
        self._soonest: list[tuple[float, int, _Running]] = []
        self._sequence = count()
        self._is_fine = False
        self._counted: list[Any] | None = None

    def _load(self, flags: Iterable[str]) -> Any:
        interrupt = signal.getsignal(signal.SIGINT)
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "platform.xml")
            xml = self._platform.xml
            copy.write_text(_with_plenty_of_cores(xml) if self.spare_hosts else xml, "utf-8")
            try:
                ours = ["--log=root.thresh:warning", "--cfg=contexts/factory:raw"]
                engine = self._module.Engine(["elastisim", *ours, *flags])
                engine.set_config("host/model:ptask_L07")
                engine.load_platform(str(copy))
                if self.spare_hosts:
                    zone = engine.netzone_root.add_netzone_empty("<cores of jobs>")
                    for name in self.spare_hosts:
                        zone.add_host(name, SPARE_SPEED)
                engine.netzone_root.seal()  # routes are known only then
            except Exception as error:
                cause = str(error).replace(str(copy), self._platform.source).partition("\n")[0]
                raise InputError(
                    f"SimGrid refuses {' '.join([self._platform.source, *flags])}: {cause}"
                ) from None
            finally:
                signal.signal(signal.SIGINT, interrupt)  # SimGrid's own handler ends the process
        return engine

    def run(self, main: Callable[[], None]) -> None:
        """Calls `main` inside the actor, where alone activities can start."""
        errors: list[BaseException] = []

        def act() -> None:
            try:
                main()
            except BaseException as error:  # it must not pass through SimGrid's frames
                errors.append(error)

        self._host(self._platform.actor_host).add_actor("batch system", act)
        self._engine.run()
        for error in errors:
            if isinstance(error, self._module.ActorKilled):
                raise SimulationError("the running jobs wait for a host or link that never serves")
            raise error

    def resolve_picoseconds(self) -> None:
        """By default, any event ends the latencies that have less than a nanosecond left."""
        if not self._is_fine:
            self._is_fine = True
            self._engine.set_config("precision/timing:1e-13")

    def route(self, source: str, destination: str) -> Route:
        names, latency = self.link_names(source, destination)
        return Route(tuple(map(self.link, names)), latency)

    def link_names(self, source: str, destination: str) -> tuple[list[str], float]:
        """The links of a route, and its latency."""
        links, latency = self._host(source).route_to(self._host(destination))
        return [link.name for link in links], latency

    def link(self, name: str) -> Link:
        """Raises KeyError for an unknown name."""
        if name not in self._links:
            link = self._module.Link.by_name_or_null(name)
            if link is None or link.get_sharing_policy().name == "SPLITDUPLEX":
                raise KeyError(name)
            is_fat_pipe = link.get_sharing_policy().name == "FATPIPE"
            self._links[name] = Link(name, link.bandwidth, is_fat_pipe)
        return self._links[name]

    def links(self, keep: Callable[[str], bool]) -> list[Any]:
        return [link for link in self._engine.all_links if keep(link.name)]

    def cores(self, name: str) -> int:
        return int(self._host(name).core_count)

    def link_load(self, name: str) -> float:
        return float(self._module.Link.by_name(name).load)

    def summed_utilization(self, is_counted: Callable[[str], bool]) -> float:
        if not self._running:
            return 0.0
        if self._counted is None:
            self._counted = self.links(is_counted)
        return math.fsum(link.load / link.bandwidth for link in self._counted)

    def host_load(self, name: str) -> float:
        return float(self._host(name).load)

    def parallel_task(
        self, hosts: Sequence[str], flops: Sequence[float] = (), transfers: Iterable[Transfer] = ()
    ) -> ParallelTask:
        size = len(hosts)
        matrix = [0.0] * (size * size)
        for sender, receiver, amount in transfers:
            matrix[sender * size + receiver] += solvable(amount)
        return ParallelTask(
            list(map(self._host, hosts)), list(map(solvable, flops)) or [0.0] * size, matrix
        )

    def start(
        self,
        task: ParallelTask,
        part: float,
        since: float,
        ended: Ended,
        latency: float,
        least_time: float,
    ) -> Activity:
        """Runs a `part` of a task.

        A caller that knows the least time after the latency spares `may_finish_by` work.
        """
        self.catch_up()
        hosts, flops, matrix = task
        if part != 1:
            flops, matrix = ([solvable(each * part) for each in given] for given in (flops, matrix))
        handle = self._module.this_actor.exec_init(hosts, flops, matrix).start()
        activity, now = _Running(self, handle, part, since, ended), self.kernel.now
        activity.moves_from, activity.least_time = now + latency, least_time * part
        self.follow(activity, activity.moves_from + activity.least_time if least_time else now)
        return activity

    @contextmanager
    def latencies_times(self, factor: float, links: Iterable[str]) -> Iterator[None]:
        """A task takes its latency from the links as it starts, and has no other way to skip it.

        SimGrid sets the TCP windows of all tasks anew when the latencies are put back.
        """
        usual = [(link, link.latency) for link in map(self._module.Link.by_name, links)]
        for link, latency in usual:
            link.set_latency(latency * factor)
        yield
        for link, latency in usual:
            link.set_latency(latency)

    def times_of(self, activity: Activity) -> tuple[float, float]:
        """Its `since`, and what is left of its latency."""
        assert isinstance(activity, _Running)
        return activity.since, max(0.0, activity.moves_from - self.kernel.now)

    def catch_up(self) -> None:
        """SimGrid's clock stands still while it has no work."""
        if not self._running and self._engine.clock < self.kernel.now:
            self.advance(self.kernel.now)

    def follow(self, activity: _Running, soonest: float) -> None:
        """Waits for its end, which cannot come before that time."""
        self._waited_for.push(activity.handle)
        self._running[activity.handle], activity.left = activity, 0.0
        if len(self._soonest) > 2 * len(self._running) + 64:
            self._soonest = sorted(e for e in self._soonest if e[2].handle in self._running)
        self._watch(activity, soonest)
        self._begin_measuring(activity)

    def watch_rate(self, activity: Activity, watcher: RateWatcher, usual: float) -> None:
        """SimGrid tells no rates. A task has the `usual` one until time passes and shows it."""
        assert isinstance(activity, _Running)
        activity.gauge = _Gauge(watcher, usual)
        self._begin_measuring(activity)

    def _begin_measuring(self, activity: _Running) -> None:
        if (gauge := activity.gauge) is not None:
            self._gauges[activity], gauge.left = gauge, self.left_of(activity)
            if activity.moves_from <= self.kernel.now:
                gauge.watcher(gauge.rate, self.kernel.now)

    def _measure(self, start: float, end: float) -> None:
        """Tells the watchers the mean rates between two times, in the order of time."""
        news = []
        for activity, gauge in list(self._gauges.items()):
            since, before = max(start, activity.moves_from), gauge.left
            gauge.left = self.left_of(activity)
            if end - since > window(end):
                rate = (before - gauge.left) / (end - since)
                is_noise = gauge.usual < rate < gauge.usual * _MEASURING_ERROR
                gauge.rate = gauge.usual if is_noise else rate
            if since <= end:
                news.append((since, gauge.watcher, gauge.rate))
            if activity.done:
                news.append((end, self._gauges.pop(activity).watcher, 0.0))
        for time, watcher, rate in sorted(news, key=itemgetter(0)):
            watcher(rate, time)

    def _watch(self, activity: _Running, soonest: float) -> None:
        heappush(self._soonest, (soonest, next(self._sequence), activity))

    def drop(self, activity: _Running) -> None:
        """Undoes `follow`."""
        activity.left = self.left_of(activity)
        if self._running.pop(activity.handle, None):
            self._waited_for.erase(activity.handle)
        if gauge := self._gauges.pop(activity, None):
            gauge.watcher(0.0, self.kernel.now)

    def left_of(self, activity: Activity) -> float:
        assert isinstance(activity, _Running)
        is_running = activity.handle in self._running
        return activity.part * activity.handle.remaining_ratio if is_running else activity.left

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def advance(self, until: float) -> float:
        if not self._gauges:
            return self._run_until(until)
        # Rates also change where a latency ends, so they are measured up to there.
        now = self.kernel.now
        starts = (activity.moves_from for activity in self._running.values())
        reached = self._run_until(min([until, *(t for t in starts if t > now + window(now))]))
        self._measure(now, max(now, reached))
        return reached

    def _run_until(self, until: float) -> float:
        timeout = -1.0 if until == math.inf else max(0.0, until - self._engine.clock)
        try:
            handle = self._waited_for.wait_any_for(timeout)
        except self._module.TimeoutException:
            return until
        while handle is not None:
            activity = self._running.pop(handle)
            ended = partial(activity.ended, activity.since, True)
            self.kernel.ready.append(ended)  # once the clock has moved
            activity.finish()
            handle = self._waited_for.test_any()
        return min(until, float(self._engine.clock))

    def may_finish_by(self, time: float) -> bool:
        return self.one_finishing_by(time) is not None

    def one_finishing_by(self, time: float) -> Activity | None:
        """Judged by each activity's mean rate so far: to ask SimGrid would move its clock."""
        now, soonest, found = self.kernel.now, self._soonest, None
        asked = []
        while soonest and soonest[0][0] <= time and not found:
            activity = heappop(soonest)[2]
            if activity.handle in self._running:
                left = activity.handle.remaining_ratio
                asked.append((activity, now + left * activity.least_time))
                if left < 1 and left * (now - activity.started) <= (1 - left) * (time - now):
                    found = activity
        for entry in asked:
            self._watch(*entry)
        return found

    def update_loads(self) -> None:
        """Makes SimGrid share the resources anew, which it otherwise does only as time passes."""
        if self._running:
            self.advance(self._engine.clock)
