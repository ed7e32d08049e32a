"""The GPUs of a node and the link between them. Each serves one request at a time."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

from elastisim_py.core.kernel import Activity, Kernel, Priority, Timer

# Gets a GPU, the job that it serves or has served, and whether it does now.
GpuWatcher = Callable[[object, int, bool], None]


class Tally:
    """The seconds that one of a job's GPUs has been `busy` for it `since` some time.

    The job may have only a `part` of the GPU.
    """

    __slots__ = ("busy", "part", "since")

    def __init__(self, since: float, part: float) -> None:
        self.part = part
        self.since = since
        self.busy = 0.0


class Device:
    """`looks_free` guides the choice of GPUs.

    As in ElastiSim, it turns true when any request ends, even if a queued one then takes over.
    """

    def __init__(
        self, kernel: Kernel, tallies: dict[int, list[Tally]], watcher: GpuWatcher | None = None
    ) -> None:
        self._watcher = watcher
        self.looks_free = True
        self._tallies = tallies
        self._counted_until = 0.0
        self._kernel = kernel
        self._queue: deque[tuple[Request, float]] = deque()
        self._timer: Timer | None = None
        self._serving_since = 0.0

    @property
    def is_busy(self) -> bool:
        return bool(self._queue)

    def enqueue(self, request: Request, duration: float) -> None:
        self.looks_free = False
        self._queue.append((request, duration))
        if len(self._queue) == 1:
            self._serve_next()

    def withdraw(self, request: Request) -> None:
        if self._queue and self._queue[0][0] is request:
            self._kernel.cancel(self._timer)
            self._release()
        else:
            self._queue = deque(entry for entry in self._queue if entry[0] is not request)

    def left_of(self, request: Request) -> float | None:
        """The seconds that it has yet to be served here; None if that is over."""
        for place, (queued, duration) in enumerate(self._queue):
            if queued is request:
                served = 0.0 if place else self._kernel.now - self._serving_since
                return max(0.0, duration - served)
        return None

    def count_work(self, until: float) -> None:
        if self._queue and self._tallies:
            request = self._queue[0][0]
            gpu = request.chosen.index(self)
            self._tallies[request.job][gpu].busy += until - self._counted_until
            self._counted_until = until

    def _serve_next(self) -> None:
        if self._queue:
            self._serving_since = self._counted_until = self._kernel.now
            self._timer = self._kernel.at(self._kernel.now + self._queue[0][1], self._served)
            if self._watcher:
                self._watcher(self, self._queue[0][0].job, True)

    def _served(self) -> None:
        self._queue[0][0].part_served()
        self._release()

    def _release(self) -> None:
        self.count_work(self._kernel.now)
        request, _ = self._queue.popleft()
        if self._watcher:
            self._watcher(self, request.job, False)
        self.looks_free = True
        self._serve_next()


class Request(Activity):
    """Holds `number` of the `devices` for a `part` of `duration` each, free ones first.

    The choice waits for the end of the instant, so that jobs on one node claim in a fixed order.
    """

    __slots__ = ("_devices", "_duration", "_left", "_may_claim", "_seconds", "chosen", "job")

    def __init__(
        self,
        kernel: Kernel,
        devices: list[Device],
        number: int,
        duration: float,
        job: int,
        part: float,
    ) -> None:
        super().__init__(kernel)
        self._devices = devices
        self._duration = duration
        self._left = number
        self.job = job
        self.chosen: list[Device] = []
        self._seconds = [duration * part] * number  # that were left when it began or paused
        self._may_claim = False
        self.resume()

    def _claim(self) -> None:
        if not self._may_claim:
            return
        self._may_claim, self._left = False, len(self._seconds)
        self.chosen = sorted(self._devices, key=lambda device: not device.looks_free)[: self._left]
        for device, seconds in zip(self.chosen, self._seconds, strict=True):
            device.enqueue(self, seconds)

    def part_served(self) -> None:
        self._left -= 1
        if not self._left:
            self.finish()

    def cancel(self) -> None:
        for device in self.chosen:
            device.withdraw(self)
        self._may_claim, self.chosen = False, []

    def pause(self) -> None:
        self._seconds = self._seconds_left()
        self.cancel()

    def resume(self) -> None:
        self._may_claim = True
        self.kernel.defer(Priority.GPU_CLAIM, self._claim, self.job)

    def part_done(self) -> tuple[float, float]:
        return self._duration - max(self._seconds_left()), self._duration

    def _seconds_left(self) -> list[float]:
        left = [device.left_of(self) for device in self.chosen]
        return [seconds for seconds in left if seconds is not None] or self._seconds


class NodeGpus:
    """`tallies` has each metered job's GPUs, which it numbers from 0 whichever devices serve it."""

    def __init__(self, kernel: Kernel, count: int, watcher: GpuWatcher | None) -> None:
        self.tallies: dict[int, list[Tally]] = {}
        self.gpus = [Device(kernel, self.tallies, watcher) for _ in range(count)]
        self.link = [Device(kernel, {})]
