"""Everything that touches SimGrid: routes, and the parallel tasks that our solver leaves to it.

There is a single actor, which runs the kernel. With one actor SimGrid's `raw` contexts are safe for
Python, since the interpreter only ever sees one nested call, and they spare each call into SimGrid
two switches between threads.
"""

from __future__ import annotations

import math
import signal
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from heapq import heappop, heappush
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from elastisim_py.core.kernel import Activity, Kernel
from elastisim_py.model.errors import InputError, SimulationError
from elastisim_py.model.platform import Platform
from elastisim_py.resources.demands import Transfer, solvable

SPARE_SPEED = 2.0**30
_PLENTY_OF_CORES = "1000000"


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


class _Running(Activity):
    __slots__ = ("_simgrid", "ended", "handle", "least_time", "left", "started")

    def __init__(
        self, simgrid: SimGrid, handle: Any, ended: Callable[[bool], None], least_time: float
    ) -> None:
        super().__init__(simgrid.kernel)
        self._simgrid = simgrid
        self.handle = handle
        self.ended = ended
        self.left = 0.0  # once it has ended
        self.least_time = least_time
        self.started = simgrid.kernel.now

    def cancel(self) -> None:
        self._simgrid.cancel(self)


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

        self._host(self._platform.steady_host).add_actor("batch system", act)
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
        self, task: ParallelTask, ended: Callable[[bool], None], latency: float, least_time: float
    ) -> Activity:
        """`ended` is told whether the task has finished or was cancelled.

        A caller that knows the latency, and the least time after it, spares `may_finish_by` work.
        """
        if not self._running and self._engine.clock < self.kernel.now:
            self.advance(self.kernel.now)  # SimGrid's clock stands still while it has no work
        handle = self._module.this_actor.exec_init(*task).start()
        self._waited_for.push(handle)
        activity = self._running[handle] = _Running(self, handle, ended, least_time)
        if len(self._soonest) > 2 * len(self._running) + 64:
            self._soonest = sorted(e for e in self._soonest if e[2].handle in self._running)
        self._watch(activity, self.kernel.now + latency + least_time)
        return activity

    def _watch(self, activity: _Running, soonest: float) -> None:
        heappush(self._soonest, (soonest, next(self._sequence), activity))

    def cancel(self, activity: _Running) -> None:
        activity.left = self.left_of(activity)
        del self._running[activity.handle]
        self._waited_for.erase(activity.handle)
        activity.handle.cancel()
        activity.ended(False)

    def left_of(self, activity: Activity) -> float:
        assert isinstance(activity, _Running)
        is_running = activity.handle in self._running
        return float(activity.handle.remaining_ratio) if is_running else activity.left

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def advance(self, until: float) -> float:
        timeout = -1.0 if until == math.inf else max(0.0, until - self._engine.clock)
        try:
            handle = self._waited_for.wait_any_for(timeout)
        except self._module.TimeoutException:
            return until
        except (self._module.HostFailureException, self._module.CancelException):
            raise SimulationError(
                "a profile turned off a host or link that a job uses; failures are not modelled"
            ) from None
        while handle is not None:
            activity = self._running.pop(handle)
            self.kernel.ready.append(partial(activity.ended, True))  # once the clock has moved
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
