"""What is free on the nodes, now and as the running jobs reach their limits."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from typing import Final, final

from elastisim_py.features.slurm.policy.jobs import Run
from elastisim_py.features.slurm.policy.machine import Machine, Shape
from elastisim_py.features.slurm.policy.masks import numbers, size
from elastisim_py.features.slurm.policy.selection import Offer
from elastisim_py.model.inventory import add, subtract
from elastisim_py.model.nodes import Amounts

_REMEMBERED_CHANGES: Final = 64
_FIRST_WINDOW: Final = 30.0
_BLOCK: Final = 16  # so many runs are passed over at once


@final
class Vacancy:
    """The room that some `runs` leave; they are in the order of their `ends`.

    A node is `empty`, or `open` if some of its cores are free, or neither. Where suspended jobs
    overlap with others, what is `free` can be less than nothing.
    """

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.free: list[Amounts] = machine.inventory.capacities.copy()
        self.empty = machine.all
        self.open = 0
        self.runs: list[Run] = []
        self.ends: list[float] = []
        self.version = 0
        self._changes = [0] * _REMEMBERED_CHANGES  # the nodes of the latest versions
        self._is_original = False
        self._has_leftovers = False
        self._busy_from: list[int] = []
        self._blocks: list[int] = []

    @staticmethod
    def of_the_present(machine: Machine) -> Vacancy:
        """The one that may keep notes in the shapes."""
        vacancy = Vacancy(machine)
        vacancy._is_original = True
        return vacancy

    def copy(self) -> Vacancy:
        """One in which to try things."""
        other = Vacancy(self._machine)
        other.free, other.empty, other.open = self.free.copy(), self.empty, self.open
        other.runs, other.ends = self.runs.copy(), self.ends.copy()
        other._has_leftovers = self._has_leftovers
        return other

    def add(self, run: Run) -> None:
        """The run takes its share."""
        index = bisect_right(self.ends, run.end)
        self.ends.insert(index, run.end)
        self.runs.insert(index, run)
        self._book(run, True, False)

    def remove(self, run: Run, *, by_suspension: bool = False) -> None:
        """A suspended job gives up only its cores."""
        index = bisect_left(self.ends, run.end)
        while self.runs[index] is not run:
            index += 1
        del self.ends[index], self.runs[index]
        self._book(run, False, by_suspension)

    def _book(self, run: Run, takes: bool, only_cores: bool) -> None:
        capacities = self._machine.inventory.capacities
        empty = open_nodes = 0
        for node, amounts in run.amounts.items():
            free = self.free[node].copy()
            if takes:
                subtract(free, amounts)
            else:
                add(free, amounts[:2] if only_cores else amounts)
            self.free[node] = free
            if not takes and free == capacities[node]:
                empty |= 1 << node
            elif free[0] > 0 and free[1] > 0:
                open_nodes |= 1 << node
        self.empty = self.empty & ~run.nodes | empty
        self.open = self.open & ~run.nodes | open_nodes
        self._changes[self.version % _REMEMBERED_CHANGES] = run.nodes
        self.version += 1
        self._has_leftovers |= only_cores
        self._busy_from, self._blocks = [], []

    def offer(self, shape: Shape, among: int) -> Offer:
        """Of these nodes, all of which are suited to the shape."""
        used = self.roomy(shape) & among
        return Offer(self._machine, shape, self.empty & among | used, used, self.free)

    def roomy(self, shape: Shape) -> int:
        """The open nodes with room for a part of the shape."""
        if not self.open or (shape.needs_empty_nodes and not self._has_leftovers):
            return 0
        if not self._is_original:
            return self._with_room(shape, self.open)
        if shape.seen < 0 or self.version - shape.seen > _REMEMBERED_CHANGES:
            shape.roomy = self._with_room(shape, self.open)
        elif shape.seen < self.version:
            changed = 0
            for version in range(shape.seen, self.version):
                changed |= self._changes[version % _REMEMBERED_CHANGES]
            shape.roomy = shape.roomy & ~changed | self._with_room(shape, self.open & changed)
        shape.seen = self.version
        return shape.roomy

    def _with_room(self, shape: Shape, among: int) -> int:
        nodes = 0
        for node in numbers(among & shape.suited):
            if shape.need.room(self.free[node]):
                nodes |= 1 << node
        return nodes

    def busy_from(self) -> list[int]:
        """For each index of `runs`, and one more: the nodes of the runs from there on."""
        if not self._busy_from:
            busy, runs = [0] * (len(self.runs) + 1), self.runs
            for index in range(len(runs) - 1, -1, -1):
                busy[index] = busy[index + 1] | runs[index].nodes
            self._busy_from = busy
        return self._busy_from

    def next_on(self, nodes: int, index: int, stop: int) -> int:
        """The first of these `runs` that has any of the nodes, or else `stop`."""
        runs = self.runs
        if not self._blocks:
            self._blocks = [0] * (len(runs) // _BLOCK + 1)
            for each in range(len(runs)):
                self._blocks[each // _BLOCK] |= runs[each].nodes
        while index < stop:
            if index % _BLOCK == 0 and not self._blocks[index // _BLOCK] & nodes:
                index += _BLOCK
            elif runs[index].nodes & nodes:
                return index
            else:
                index += 1
        return stop


@final
class Forecast:
    """When a job that does not fit now will: Slurm's will-run test.

    select/linear tries again after each job's end. cons_tres ends the jobs in batches, whose
    windows double in length, or grow by `step`; so its answer can be later than it need be.
    """

    def __init__(self, machine: Machine, epoch: float, step: float) -> None:
        self._machine = machine
        self._epoch = epoch
        self._step = step
        self.time = 0.0  # of the last offer

    def offer(self, vacancy: Vacancy, shape: Shape, among: int, latest: float) -> Offer | None:
        """None if it does not fit by the `latest` time. Not all these nodes need be suited."""
        machine, runs, ends = self._machine, vacancy.runs, vacancy.ends
        suited = among & shape.suited
        if machine.is_linear:
            return self._after_each_end(vacancy, shape, suited, latest)
        free, roomy = vacancy.free, vacancy.roomy(shape) & among
        in_time, busy_from = bisect_right(ends, latest), vacancy.busy_from()
        if shape.needs_empty_nodes and size(suited & ~busy_from[in_time] | roomy) < shape.min_nodes:
            return None
        index, window, first_window_end = 0, _FIRST_WINDOW, -1.0
        while True:
            first = index = vacancy.next_on(among, index, in_time)
            if index == in_time:
                return None
            if first_window_end < 0:
                first_end = (ends[index] + 0.5) // 1  # Slurm keeps whole seconds
                first_window_end = first_end + window - (first_end + self._epoch) % window
            last_inside = bisect_right(ends, first_window_end + window) - 1
            index = vacancy.next_on(among, max(index, last_inside), len(runs))
            if index == len(runs):
                while not runs[index - 1].nodes & among:
                    index -= 1
            else:
                index += 1
            self.time = ends[index - 1]
            if self.time > latest:
                return None
            empty = suited & ~busy_from[index]
            if not shape.needs_empty_nodes:
                if free is vacancy.free:
                    free = free.copy()
                roomy |= _release(runs[first:index], shape, suited & ~empty, free)
            offer = Offer(machine, shape, empty | roomy, roomy & ~empty, free)
            if offer.suffices():
                if free is not vacancy.free:
                    for node in numbers(empty):
                        free[node] = machine.inventory.capacities[node]
                return offer
            window = window + self._step if self._step else window * 2
            while index < len(runs) and ends[index] > first_window_end + window:
                window = window + self._step if self._step else window * 2

    def _after_each_end(
        self, vacancy: Vacancy, shape: Shape, among: int, latest: float
    ) -> Offer | None:
        busy_from, found = vacancy.busy_from(), None
        low, high = 1, bisect_right(vacancy.ends, latest)
        middle = high
        while low <= high:
            offer = Offer(self._machine, shape, among & ~busy_from[middle], 0, vacancy.free)
            if offer.suffices():
                found, self.time, high = offer, vacancy.ends[middle - 1], middle - 1
            else:
                low = middle + 1
            middle = (low + high) // 2
        return found


def _release(runs: list[Run], shape: Shape, among: int, free: list[Amounts]) -> int:
    """Returns the nodes that have room afterwards."""
    roomy = 0
    for run in runs:
        nodes = run.nodes & among
        if nodes:
            for node in numbers(nodes):
                free[node] = free[node].copy()
                add(free[node], run.amounts[node])
                if shape.need.room(free[node]):
                    roomy |= 1 << node
    return roomy
