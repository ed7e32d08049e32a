"""Resources whose flows share them equally, which has a closed form: disks, and links to a PFS.

All flows of a lane move at one rate. So a lane keeps a single counter of the bytes served to each,
and a flow ends when the counter reaches its mark. A change costs the same however many flows run.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from heapq import heapify, heappop, heappush
from itertools import count

from elastisim_py.core.kernel import Activity, Kernel, Timer
from elastisim_py.model.platform import Hardware

Rates = Callable[[Sequence[int]], Sequence[float]]
READ, WRITE = range(2)


class Flows(Activity):
    """`number` equal flows that start together, after `latency`."""

    __slots__ = ("_server", "_waiting", "amount", "lane", "number")

    def __init__(
        self, server: Server, lane: int, amount: float, number: int = 1, latency: float = 0.0
    ) -> None:
        super().__init__(server.kernel)
        self._server = server
        self.lane = lane
        self.amount = amount
        self.number = number
        self._waiting: Timer | None = None
        if latency:
            self._waiting = self.kernel.at(self.kernel.now + latency, self._enter)
        else:
            self._enter()

    def _enter(self) -> None:
        self._waiting = None
        self._server.add(self)

    def cancel(self) -> None:
        if self._waiting:
            self.kernel.cancel(self._waiting)
        else:
            self._server.remove(self)


class Server:
    """A resource that flows share. A lane holds the flows of one kind, such as a disk's reads.

    `rates` turns the number of flows in each lane into the rate of one flow in each.
    """

    def __init__(self, kernel: Kernel, lanes: int, rates: Rates) -> None:
        self.kernel = kernel
        self._rates_for = rates
        self._numbers = [0] * lanes
        self._rates: Sequence[float] = [0.0] * lanes
        self._served = [0.0] * lanes
        self._marks: list[list[tuple[float, int, Flows]]] = [[] for _ in range(lanes)]
        self._sequence = count()
        self._updated = 0.0
        self._timer: Timer | None = None
        self._first_lane = 0

    @property
    def throughput(self) -> float:
        return sum(number * rate for number, rate in zip(self._numbers, self._rates, strict=True))

    def add(self, flows: Flows) -> None:
        self._catch_up()
        mark = self._served[flows.lane] + flows.amount
        heappush(self._marks[flows.lane], (mark, next(self._sequence), flows))
        self._numbers[flows.lane] += flows.number
        self._share()

    def remove(self, flows: Flows) -> None:
        self._catch_up()
        marks = self._marks[flows.lane]
        marks[:] = [entry for entry in marks if entry[2] is not flows]
        heapify(marks)
        self._numbers[flows.lane] -= flows.number
        self._share()

    def _finish_first(self) -> None:
        """The timer decides, not the counter: on a large clock the last bytes can take no time."""
        self._catch_up()
        lane = self._first_lane
        marks = self._marks[lane]
        self._served[lane] = max(self._served[lane], marks[0][0])
        while marks and marks[0][0] <= self._served[lane]:
            flows = heappop(marks)[2]
            self._numbers[lane] -= flows.number
            flows.finish()
        self._share()

    def _catch_up(self) -> None:
        elapsed = self.kernel.now - self._updated
        self._updated = self.kernel.now
        for lane, marks in enumerate(self._marks):
            self._served[lane] = self._served[lane] + self._rates[lane] * elapsed if marks else 0.0

    def _share(self) -> None:
        self.kernel.cancel(self._timer)
        if any(self._numbers):
            self._rates = self._rates_for(self._numbers)
            wait, self._first_lane = min(
                ((marks[0][0] - self._served[lane]) / self._rates[lane], lane)
                for lane, marks in enumerate(self._marks)
                if marks
            )
            self._timer = self.kernel.at(self.kernel.now + wait, self._finish_first)


def disk(kernel: Kernel, hardware: Hardware) -> Server:
    """SimGrid's disk model, whose own disks cannot be told that a job was killed.

    Reads and writes each have their bandwidth, and together the greater of the two. The shares are
    max-min fair.
    """
    read, write = hardware.disk_read_bandwidth, hardware.disk_write_bandwidth
    both = max(read, write)

    def rates(numbers: Sequence[int]) -> Sequence[float]:
        readers, writers = numbers
        if not (readers and writers):
            return (read / readers, 0.0) if readers else (0.0, write / writers)
        equal = both / (readers + writers)
        if read / readers < equal:
            return read / readers, (both - read) / writers
        if write / writers < equal:
            return (both - write) / readers, write / writers
        return equal, equal

    return Server(kernel, 2, rates)
