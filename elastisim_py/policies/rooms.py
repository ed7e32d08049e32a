"""Room on shared nodes: where there is some, and whether it is enough for a job."""

from __future__ import annotations

from typing import final

from elastisim_py.model.inventory import Need, add, deal_tasks, fewest_nodes, subtract
from elastisim_py.model.nodes import Amounts, Share
from elastisim_py.policies.site import Site


@final
class Room:
    """A node on which so many `tasks` of a job fit into `free`; 1 for a job without totals."""

    def __init__(self, node: int, tasks: int, free: Amounts) -> None:
        self.node = node
        self.tasks = tasks
        self.free = free


def largest_first(rooms: list[Room]) -> list[Room]:
    return sorted(rooms, key=lambda room: -room.tasks)


@final
class Supply:
    """Counts rooms, for a job that takes `least` to `most` nodes and has so many `tasks`, or 0."""

    def __init__(self, least: int, most: int, tasks: int) -> None:
        self.least = least
        self.most = most
        self.tasks = tasks
        self.nodes = 0
        self.room = 0
        # Only where the bound on nodes can bind: how many there are with each room.
        self._sizes: dict[int, int] | None = {} if most < tasks else None

    def change(self, before: int, after: int) -> None:
        """A node's room has changed."""
        self.nodes += int(after > 0) - int(before > 0)
        self.room += after - before
        if self._sizes is not None:
            self._sizes[before] = self._sizes.get(before, 0) - 1
            self._sizes[after] = self._sizes.get(after, 0) + 1

    def is_enough(self) -> bool:
        if self.nodes < self.least or self.room < self.tasks:
            return False
        if self._sizes is None or self.nodes <= self.most:
            return True
        return fewest_nodes(self.tasks, list(self._sizes.items())) <= self.most

    def is_all_it_takes(self) -> bool:
        return self.is_enough() if self.tasks else self.nodes >= self.most

    def count_to_take(self, rooms: list[Room]) -> int:
        """Of rooms that are enough: as many as it can use, but for a total as few as hold it."""
        if not self.tasks:
            return min(self.most, len(rooms))
        return max(self.least, fewest_nodes(self.tasks, [(room.tasks, 1) for room in rooms]))

    def shares_in(self, rooms: list[Room], need: Need) -> dict[int, Share]:
        """By node, in rooms that are enough. They are taken in their order, if that will do."""
        if not self.tasks:
            return {room.node: need.share(1, room.free) for room in rooms[: self.most]}
        taken = self._first_to_hold(rooms)
        if len(taken) > self.most:
            taken = self._first_to_hold(largest_first(rooms))
        tasks = deal_tasks(self.tasks, [room.tasks for room in taken])
        return {room.node: need.share(tasks[rank], room.free) for rank, room in enumerate(taken)}

    def _first_to_hold(self, rooms: list[Room]) -> list[Room]:
        count = found = 0
        while count < self.least or found < self.tasks:
            found += rooms[count].tasks
            count += 1
        return rooms[:count]


@final
class FreeRoom:
    """What is free on each node, with a tree for each class that finds the nodes with room."""

    def __init__(self, site: Site, capacities: list[Amounts]) -> None:
        self.on_node = [capacity.copy() for capacity in capacities]
        self.trees = [_Tree(each.nodes.numbers(), self.on_node) for each in site.classes]
        places = {
            node: (tree, position)
            for tree in self.trees
            for position, node in enumerate(tree.nodes)
        }
        self._tree_of = [places[node][0] for node in range(site.size)]
        self._position_of = [places[node][1] for node in range(site.size)]

    def take(self, node: int, amounts: Amounts) -> None:
        subtract(self.on_node[node], amounts)

    def give_back(self, node: int, amounts: Amounts) -> None:
        add(self.on_node[node], amounts)
        self._tree_of[node].raise_bounds(self._position_of[node])


@final
class _Tree:
    """A binary tree over nodes. Each branch bounds, entry by entry, what is free on those below it.

    Giving back raises the bounds at once. Taking leaves them too high, until a search notices.
    """

    def __init__(self, nodes: list[int], free: list[Amounts]) -> None:
        self.nodes = nodes
        self._leaves = 1 << (len(nodes) - 1).bit_length()
        nothing = [0] * len(free[0])
        self._bounds = [free[nodes[0]].copy() for _ in range(self._leaves)]
        self._bounds += [free[node] for node in nodes] + [nothing] * (self._leaves - len(nodes))

    def raise_bounds(self, position: int) -> None:
        at = self._leaves + position
        free, has_risen = self._bounds[at], True
        while at > 1 and has_risen:
            at >>= 1
            bound, has_risen = self._bounds[at], False
            for index in range(len(free)):
                if free[index] > bound[index]:
                    bound[index], has_risen = free[index], True

    def next_with_room(self, need: Need, position: int) -> int:
        """The first position from that one on, or -1."""
        if position >= len(self.nodes):
            return -1
        bounds = self._bounds
        at = self._leaves + position if position else 1
        while True:
            if need.room(bounds[at]):
                if at >= self._leaves:
                    return at - self._leaves
                at *= 2
                continue
            while at & 1:
                at >>= 1
                if not at:
                    return -1
                bound, left, right = bounds[at], bounds[2 * at], bounds[2 * at + 1]
                for index in range(len(bound)):
                    bound[index] = max(left[index], right[index])
            at += 1
