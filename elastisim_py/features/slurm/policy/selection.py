"""Chooses a job's nodes among those with room, as select/linear and select/cons_tres do.

Both take the runs of consecutive nodes that fit the job best, and nodes of low weight first.
"""

from __future__ import annotations

from typing import final

from elastisim_py.features.slurm.policy.machine import Machine, Shape
from elastisim_py.features.slurm.policy.masks import between, numbers, size, spans
from elastisim_py.model.nodes import Amounts


@final
class Choice:
    """A job's nodes. If it has tasks, `tasks` has their number on each."""

    def __init__(self, shape: Shape, wanted: int) -> None:
        self.nodes = 0
        self.tasks: dict[int, int] = {}
        self.nodes_wanted = wanted  # these three count down
        self.nodes_allowed = shape.max_nodes
        self.tasks_left = shape.tasks

    def is_complete(self) -> bool:
        """Whether it has all its nodes and tasks."""
        return self.nodes_wanted <= 0 and self.tasks_left <= 0

    def take(self, node: int, room: int) -> None:
        """Fills a node, but leaves a task for each of those to come."""
        self.nodes |= 1 << node
        self.nodes_wanted -= 1
        self.nodes_allowed -= 1
        if self.tasks_left:
            self.tasks[node] = min(room, self.tasks_left - max(0, self.nodes_wanted))
            self.tasks_left -= self.tasks[node]


@final
class _Stretch:
    """Consecutive nodes, with their free CPUs and their room for the job's tasks."""

    def __init__(self, start: int, stop: int) -> None:
        self.start = start
        self.stop = stop
        self.cpus = 0
        self.room = 0


@final
class Offer:
    """The `nodes` that have room for a part of a job. Those in `used` have only `free` left."""

    def __init__(
        self, machine: Machine, shape: Shape, nodes: int, used: int, free: list[Amounts]
    ) -> None:
        self.nodes = nodes
        self._machine = machine
        self._shape = shape
        self._used = used
        self._free = free

    def suffices(self) -> bool:
        """Whether the whole job fits."""
        shape = self._shape
        if size(self.nodes) < shape.min_nodes:
            return False
        if not shape.tasks:
            return True
        rooms = [(room, size(self.nodes & mask & ~self._used)) for room, mask in shape.rooms]
        if _most_tasks(rooms, shape.max_nodes) >= shape.tasks:
            return True
        if not self._used:
            return False
        rooms += [(self._room(node), 1) for node in numbers(self._used)]
        rooms.sort(reverse=True)
        return _most_tasks(rooms, shape.max_nodes) >= shape.tasks

    def choose(self, least_loaded_first: bool, preferred: int = 0, off: int = 0) -> Choice:
        """For an offer that suffices. Among nodes of one weight, the `preferred` come first.

        Those that are `off` all have the highest weight.
        """
        machine, shape = self._machine, self._shape
        weights = machine.weights
        if off:
            weights = [*[nodes & ~off for nodes in weights], off]
        if preferred:
            weights = [nodes & side for nodes in weights for side in (preferred, ~preferred)]
        if machine.is_linear:
            offer, lighter = self, 0
            for weight in weights[:-1]:
                lighter |= weight
                offer = Offer(
                    machine, shape, self.nodes & lighter, self._used & lighter, self._free
                )
                if offer.suffices() and (shape.tasks or size(offer.nodes) >= shape.max_nodes):
                    break
                offer = self
            return offer._fitted([machine.all])
        if least_loaded_first:
            order = sorted(numbers(self.nodes), key=self._load)
        elif machine.packs_serial_at_end and shape.is_serial:
            order = numbers(self.nodes)[::-1]
        else:
            return self._fitted(weights)
        by_weight = [node for weight in weights for node in order if weight >> node & 1]
        choice = self._in_order(by_weight)
        return choice if choice.is_complete() else self._fitted(weights)

    def _fitted(self, groups: list[int]) -> Choice:
        """If small nodes use up the job's number of nodes, it tries again without them."""
        choice = self._best_fit(self.nodes, groups)
        if choice.is_complete():
            return choice
        rooms = {node: self._room(node) for node in numbers(self.nodes)}
        nodes = self.nodes
        for smallest in sorted(set(rooms.values()))[:-1]:
            for node, room in rooms.items():
                if room == smallest and size(nodes) > self._shape.min_nodes:
                    nodes ^= 1 << node
            choice = self._best_fit(nodes, groups)
            if choice.is_complete():
                return choice
        return self._in_order(sorted(rooms, key=lambda node: -rooms[node]))

    def _new_choice(self) -> Choice:
        """A job with a range of nodes and no tasks gets as many as there are."""
        shape = self._shape
        return Choice(
            shape, shape.min_nodes if shape.tasks else min(shape.max_nodes, size(self.nodes))
        )

    def _in_order(self, nodes: list[int]) -> Choice:
        choice = self._new_choice()
        for node in nodes:
            if choice.nodes_allowed and not choice.is_complete():
                choice.take(node, self._room(node))
        return choice

    def _best_fit(self, nodes: int, groups: list[int]) -> Choice:
        choice = self._new_choice()
        for group in groups:
            stretches = self._stretches(nodes & group)
            while stretches and choice.nodes_allowed:
                self._take_from(stretches.pop(_best_stretch(stretches, choice)), choice)
                if choice.is_complete():
                    return choice
        return choice

    def _stretches(self, nodes: int) -> list[_Stretch]:
        stretches = [_Stretch(start, stop) for start, stop in spans(nodes)]
        if len(stretches) < 2:
            return stretches
        rooms = self._shape.rooms
        if len(rooms) == 1 and not self._used:  # all are alike
            for stretch in stretches:
                stretch.cpus = stretch.stop - stretch.start
                stretch.room = stretch.cpus * rooms[0][0]
            return stretches
        for stretch in stretches:
            for node in range(stretch.start, stretch.stop):
                stretch.cpus += self._cpus(node)
                if self._shape.tasks:
                    stretch.room += self._room(node)
        return stretches

    def _take_from(self, stretch: _Stretch, choice: Choice) -> None:
        start, stop = stretch.start, stretch.stop
        are_alike = len(self._shape.rooms) == 1 and not self._used
        if choice.nodes_wanted <= 1 and not (self._machine.is_linear or are_alike):
            best, fewest = -1, 0
            for node in range(start, stop):
                cpus = self._cpus(node)
                if (best < 0 or cpus < fewest) and self._room(node) >= choice.tasks_left:
                    best, fewest = node, cpus
            if best >= 0:
                start, stop = best, best + 1
        if not self._shape.tasks:
            count = min(choice.nodes_wanted, stop - start)
            choice.nodes |= between(start, start + count)
            choice.nodes_wanted -= count
            choice.nodes_allowed -= count
            return
        for node in range(start, stop):
            if not choice.nodes_allowed or choice.is_complete():
                return
            room = self._room(node)
            if choice.nodes_allowed > 1 or room >= choice.tasks_left:
                choice.take(node, room)

    def _left(self, node: int) -> Amounts:
        return self._free[node] if self._used else self._machine.inventory.capacities[node]

    def _room(self, node: int) -> int:
        return self._shape.need.room(self._left(node))

    def _cpus(self, node: int) -> int:
        """Those that the job could use. Memory for each task can leave it fewer than are free."""
        free, shape = self._left(node), self._shape
        if shape.is_whole or not shape.cores_per_task:
            return free[1]
        tasks = free[1] // shape.cores_per_task
        if shape.memory_per_task:
            tasks = min(tasks, free[self._machine.memory_index] // shape.memory_per_task)
        return tasks * shape.cores_per_task

    def _load(self, node: int) -> float:
        return -self._cpus(node) / self._machine.inventory.capacities[node][1]


def _most_tasks(rooms: list[tuple[int, int]], nodes: int) -> int:
    """`rooms` has the number of nodes with each room, the largest first."""
    tasks = 0
    for room, count in rooms:
        tasks += room * min(count, nodes)
        nodes -= min(count, nodes)
    return tasks


def _best_stretch(stretches: list[_Stretch], choice: Choice) -> int:
    """The smallest that takes all the rest, or else the largest."""
    best, best_cpus, best_suffices = -1, 0, False
    for index in range(len(stretches)):
        stretch = stretches[index]
        suffices = (
            stretch.stop - stretch.start >= choice.nodes_wanted
            and stretch.room >= choice.tasks_left
        )
        if suffices:
            is_better = not best_suffices or stretch.cpus < best_cpus
        else:
            is_better = best < 0 or stretch.cpus > best_cpus
        if is_better:
            best, best_cpus, best_suffices = index, stretch.cpus, suffices
    return best
