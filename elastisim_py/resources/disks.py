"""SimGrid's model of a disk, whose own disks cannot be told that a job was killed.

Reads and writes each have their bandwidth, and together the greater of the two. The shares are
max-min fair, so all flows of a *lane*, the reads or the writes, move at one rate. A lane keeps a
single counter of the bytes served to each, and a flow ends when the counter reaches its mark. A
change costs the same however many flows run.
"""

from __future__ import annotations

from heapq import heapify, heappop, heappush
from itertools import count

from elastisim_py.core.kernel import Activity, Kernel, Timer
from elastisim_py.model.platform import Hardware

READ, WRITE = range(2)


class DiskFlow(Activity):
    """A `part` of a read or write. `left` is the bytes to go when it last began or paused."""

    __slots__ = ("_amount", "_disk", "lane", "left")

    def __init__(self, disk: Disk, lane: int, amount: float, part: float) -> None:
        super().__init__(disk.kernel)
        self._disk = disk
        self.lane = lane
        self._amount = amount
        self.left = amount * part
        disk.add(self)

    def cancel(self) -> None:
        self._disk.remove(self)

    def pause(self) -> None:
        self.left = self._disk.left_of(self)
        self.cancel()

    def resume(self) -> None:
        self._disk.add(self)

    def part_done(self) -> tuple[float, float]:
        return self._amount - self._disk.left_of(self), self._amount


class Disk:
    """The burst buffer of a node."""

    def __init__(self, kernel: Kernel, hardware: Hardware) -> None:
        self.kernel = kernel
        self._hardware = hardware
        self._rates = (0.0, 0.0)
        self._served = [0.0, 0.0]
        self._marks: list[list[tuple[float, int, DiskFlow]]] = [[], []]
        self._sequence = count()
        self._updated = 0.0
        self._timer: Timer | None = None
        self._first_lane = 0

    def add(self, flow: DiskFlow) -> None:
        self._catch_up()
        mark = self._served[flow.lane] + flow.left
        heappush(self._marks[flow.lane], (mark, next(self._sequence), flow))
        self._share()

    def remove(self, flow: DiskFlow) -> None:
        self._catch_up()
        marks = self._marks[flow.lane]
        marks[:] = [entry for entry in marks if entry[2] is not flow]
        heapify(marks)
        self._share()

    def left_of(self, flow: DiskFlow) -> float:
        self._catch_up()
        for mark, _, other in self._marks[flow.lane]:
            if other is flow:
                return max(0.0, mark - self._served[flow.lane])
        return flow.left

    def _finish_first(self) -> None:
        """The timer decides, not the counter: on a large clock the last bytes can take no time."""
        self._catch_up()
        lane = self._first_lane
        marks = self._marks[lane]
        self._served[lane] = max(self._served[lane], marks[0][0])
        while marks and marks[0][0] <= self._served[lane]:
            heappop(marks)[2].finish()
        self._share()

    def _catch_up(self) -> None:
        elapsed = self.kernel.now - self._updated
        self._updated = self.kernel.now
        for lane, marks in enumerate(self._marks):
            self._served[lane] = self._served[lane] + self._rates[lane] * elapsed if marks else 0.0

    def _share(self) -> None:
        self.kernel.cancel(self._timer)
        if any(self._marks):
            self._rates = self._rates_for(len(self._marks[READ]), len(self._marks[WRITE]))
            wait, self._first_lane = min(
                ((marks[0][0] - self._served[lane]) / self._rates[lane], lane)
                for lane, marks in enumerate(self._marks)
                if marks
            )
            self._timer = self.kernel.at(self.kernel.now + wait, self._finish_first)

    def _rates_for(self, readers: int, writers: int) -> tuple[float, float]:
        read, write = self._hardware.disk_read_bandwidth, self._hardware.disk_write_bandwidth
        if not (readers and writers):
            return (read / readers, 0.0) if readers else (0.0, write / writers)
        both = max(read, write)
        equal = both / (readers + writers)
        if read / readers < equal:
            return read / readers, (both - read) / writers
        if write / writers < equal:
            return (both - write) / readers, write / writers
        return equal, equal
