"""Resources as vectors of whole numbers, so that booking them is exact and quick.

A vector's first entry is the node's *tenancy*: a job that shares takes 1 of it, and one that wants
the node alone takes all. The named resources follow, and last the GPUs. Those have one entry, or
one for each device if any job asks for a part of one. Cores and GPUs count in thousandths.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Final, final

from msgspec.structs import replace

from elastisim_py.model.job import JobSpec
from elastisim_py.model.nodes import Amounts, NodeList, Share
from elastisim_py.model.platform import Hardware
from elastisim_py.model.request import CORES, DIVISIBLE, GPUS, WHOLE_NODES, Request, named
from elastisim_py.model.tasks import Resource

ONE: Final = 1000  # core or GPU
ALONE: Final = 1 << 40  # all of a node's tenancy
_ANY_NUMBER: Final = 1 << 40
_ROUNDING: Final = 1e-3  # of a thousandth: 1.001 * 1000 is just below 1001


def add(amounts: Amounts, change: Amounts) -> None:
    for index in range(len(change)):
        amounts[index] += change[index]


def subtract(amounts: Amounts, change: Amounts) -> None:
    for index in range(len(change)):
        amounts[index] -= change[index]


def covers(amounts: Amounts, wanted: Amounts) -> bool:
    for index in range(len(wanted)):
        if wanted[index] and wanted[index] > amounts[index]:
            return False
    return True


def deal_tasks(tasks: int, rooms: list[int]) -> list[int]:
    """Each node takes one, then they fill up in order. The last also takes what finds no room."""
    dealt, left = [], tasks - len(rooms)
    for room in rooms:
        more = min(left, max(0, room - 1))
        dealt.append(1 + more)
        left -= more
    dealt[-1] += left
    return dealt


def fewest_nodes(tasks: int, kinds: list[tuple[int, int]]) -> int:
    """How many nodes hold so many tasks, if each kind has a room and a number of nodes.

    If all of them do not, it is one more than there are.
    """
    nodes = 0
    for room, count in sorted(kinds, reverse=True):
        if room and tasks <= room * count:
            return nodes + max(1, -(-tasks // room))
        tasks -= room * count
        nodes += count
    return nodes + 1


def _counted(name: str, amount: float, parts: int = 1) -> int:
    """One of so many equal parts, rounded down, but never to nothing."""
    whole = math.floor(amount * ONE + _ROUNDING) if name in DIVISIBLE else math.ceil(amount)
    return max(1, whole // parts) if amount else 0


@final
class Inventory:
    """All that a machine has to give: by node, and of the `cluster` as a whole.

    `names` are those of a node vector's entries from the second on, without the GPUs'.
    """

    def __init__(
        self, hardware: list[Hardware], cluster: Mapping[str, float], *, splits_gpus: bool
    ) -> None:
        self.hardware = hardware
        self.splits_gpus = splits_gpus
        kinds = list(dict.fromkeys(hardware))
        stated = [name for kind in kinds for name in kind.resources() if name != GPUS]
        self.names: list[str] = list(dict.fromkeys([CORES, *stated]))
        self.first_gpu = 1 + len(self.names)
        most_gpus: int = max([kind.num_gpus for kind in kinds])
        self.length = self.first_gpu + (most_gpus if splits_gpus else min(1, most_gpus))
        self.cluster_names = list(cluster)
        self.cluster: Amounts = [_counted(name, amount) for name, amount in cluster.items()]
        self._kinds = list(Counter(hardware).items())
        by_kind = {kind: self._vector(kind) for kind in kinds}
        self._by_kind = by_kind
        self.capacities = [by_kind[each] for each in hardware]  # by node; do not change them
        self._needs: dict[tuple[Request, int], Need] = {}
        self._with_core: dict[Request, Request] = {}

    def _vector(self, hardware: Hardware) -> Amounts:
        has = hardware.resources()
        vector = [ALONE] + [_counted(name, has.get(name, 0.0)) for name in self.names]
        gpus: int = hardware.num_gpus
        if gpus:
            vector += [ONE] * gpus if self.splits_gpus else [ONE * gpus]
        return vector + [0] * (self.length - len(vector))

    def request_of(self, spec: JobSpec) -> Request:
        """A job that shares nodes and computes holds one core of each, unless it names a number."""
        request: Request | None = spec.resources
        if request is None:
            return WHOLE_NODES
        if isinstance(spec.work, float) or Resource.CPU not in spec.application.resources:
            return request
        if request not in self._with_core:
            stated = dict(request.amounts + request.totals)
            completed = request
            if not stated.get(CORES) and self.shares_nodes(request):
                totals = tuple([pair for pair in request.totals if pair[0] != CORES])
                amounts = named(dict(request.amounts) | {CORES: 1.0})
                completed = replace(request, amounts=amounts, totals=totals)
            self._with_core[request] = completed
        return self._with_core[request]

    def shares_nodes(self, request: Request) -> bool:
        """A job that names no amount of a node's resources holds whole nodes."""
        names = [name for name, _ in request.amounts + request.totals]
        return not request.exclusive and any(name not in self.cluster_names for name in names)

    def need(self, request: Request, gpus: int) -> Need:
        """For a job with so many GPUs on each node, unless its request says otherwise."""
        key = request, gpus
        need = self._needs.get(key)
        if need is None:
            need = self._needs[key] = Need(self, request, gpus)
        return need

    def room_when_empty(self, need: Need, node: int) -> int:
        return 0 if need.mismatch(self.hardware[node]) else need.room(self.capacities[node])

    def fewest_nodes_for(self, need: Need) -> int:
        """For a total, on the empty machine."""
        suited = [(kind, count) for kind, count in self._kinds if not need.mismatch(kind)]
        return fewest_nodes(need.tasks, [(need.room(self._by_kind[k]), n) for k, n in suited])

    def speed_of(self, spec: JobSpec, nodes: NodeList) -> float:
        """A job's relative speed by its `gpu_speeds`. Its slowest node sets the pace."""
        request: Request | None = spec.resources
        if request is None or not request.gpu_speeds:
            return 1.0
        return min([request.speed_on(self.hardware[node].gpu_type) for node in nodes.numbers()])

    def by_name(self, amounts: Amounts) -> dict[str, float]:
        """A node's vector in the users' units."""
        found = {name: _stated(name, amounts[1 + index]) for index, name in enumerate(self.names)}
        if self.length > self.first_gpu:
            found[GPUS] = _stated(GPUS, sum(amounts[self.first_gpu :]))
        return found

    def cluster_by_name(self, amounts: Amounts) -> dict[str, float]:
        return {name: _stated(name, amounts[n]) for n, name in enumerate(self.cluster_names)}

    def part_of_node(self, node: int, share: Share) -> float:
        """The greatest part of any one resource that a share holds."""
        held, capacity, first = self.held(node, share), self.capacities[node], self.first_gpu
        parts = [held[index] / capacity[index] for index in range(first) if capacity[index]]
        return max([*parts, sum(held[first:]) / (sum(capacity[first:]) or 1)])

    def kept_in_suspension(self, amounts: Amounts) -> Amounts:
        """All of a share but its tenancy, its cores and its GPUs."""
        return [0, 0, *amounts[2 : self.first_gpu]] + [0] * (self.length - self.first_gpu)

    def freed_in_suspension(self, amounts: Amounts) -> Amounts:
        return [*amounts[:2], *[0] * (self.first_gpu - 2), *amounts[self.first_gpu :]]

    def held(self, node: int, share: Share) -> Amounts:
        """What a share keeps from other jobs: all of the node, if it has that alone."""
        return self.capacities[node] if share.amounts[0] == ALONE else share.amounts


def _stated(name: str, amount: int) -> float:
    return amount / ONE if name in DIVISIBLE else float(amount)


@final
class Need:
    """A request in the vectors of one inventory.

    `tasks` is 0 for a job that needs the same on each node. `of_cluster` is empty if it needs
    nothing of the cluster's own.
    """

    def __init__(self, inventory: Inventory, request: Request, gpus: int) -> None:
        self.request = request
        self.tasks: int = request.tasks
        self.is_exclusive = not inventory.shares_nodes(request)
        self.of_cluster: Amounts = []
        self._unknown = ""
        self._inventory = inventory
        self._first_gpu = inventory.first_gpu
        self._per_node = [0] * inventory.length
        self._per_task = [0] * inventory.length
        self._per_node[0] = ALONE if self.is_exclusive else 1
        self._gpus_per_node = gpus * ONE
        self._gpus_per_task = 0
        for name, amount in request.amounts:
            self._enter(name, amount, 0)
        for name, amount in request.totals:
            self._enter(name, amount, self.tasks)
        self._entries = [
            index
            for index in range(inventory.first_gpu)
            if self._per_node[index] or self._per_task[index]
        ]
        self._gpu_piece = min(ONE, self._gpus_per_node + self._gpus_per_task)
        self._is_choosy = bool(self._unknown or request.gpu_types or request.features)
        self._shares: dict[int, Share] = {}

    def _enter(self, name: str, amount: float, tasks: int) -> None:
        inventory, counted = self._inventory, _counted(name, amount, tasks or 1)
        if name in inventory.cluster_names:
            self.of_cluster = self.of_cluster or [0] * len(inventory.cluster)
            self.of_cluster[inventory.cluster_names.index(name)] = _counted(name, amount)
        elif name == GPUS and amount:
            self._gpus_per_node, self._gpus_per_task = (0, counted) if tasks else (counted, 0)
        elif name in inventory.names:
            vector = self._per_task if tasks else self._per_node
            vector[1 + inventory.names.index(name)] = counted
        elif amount:
            self._unknown = name

    def mismatch(self, hardware: Hardware) -> str:
        """Why a node is not for it, even when empty; or nothing. Letter case does not count."""
        if not self._is_choosy:
            return ""
        if self._unknown:
            return f"it needs '{self._unknown}', which no node has"
        types = self.request.gpu_types
        if types and hardware.gpu_type.casefold() not in _folded(types):
            return f"it needs the gpu_type {' or '.join(types)}"
        for feature in self.request.features:
            if feature.casefold() not in _folded(hardware.features):
                return f"it needs the feature '{feature}'"
        return ""

    def room(self, free: Amounts) -> int:
        """How many of its tasks fit. For a job without tasks: 1 if it fits, or else 0."""
        room = _ANY_NUMBER if self.tasks else 1
        for index in self._entries:
            left = free[index] - self._per_node[index]
            if left < self._per_task[index] or left < 0:
                return 0
            if self._per_task[index]:
                room = min(room, left // self._per_task[index])
        if self._gpus_per_task:
            room = min(room, self._gpu_room(free, self._gpus_per_task))
        elif self._gpus_per_node and not self._gpu_room(free, self._gpus_per_node):
            return 0
        return min(room, self.tasks) if self.tasks else room

    def _gpu_room(self, free: Amounts, wanted: int) -> int:
        """How often `wanted` fits: whole GPUs on any devices, and a part within one."""
        piece, pieces = min(wanted, ONE), 0
        for index in range(self._first_gpu, len(free)):
            if free[index] >= piece:
                pieces += free[index] // piece
        return pieces // (wanted // piece)

    def share(self, tasks: int, free: Amounts) -> Share:
        """What so many tasks hold of a node with `room` for them. Parts go on the fullest GPUs."""
        share = self._shares.get(tasks)
        if share is not None:
            return share
        amounts = self._per_node.copy()
        for index in self._entries:
            amounts[index] += tasks * self._per_task[index]
        gpus = left = self._gpus_per_node + tasks * self._gpus_per_task
        piece = self._gpu_piece
        devices = range(self._first_gpu, len(free) if gpus else 0)
        for _, index in sorted([(free[index], index) for index in devices]):
            amounts[index] = min(left, max(0, free[index]) // piece * piece)
            left -= amounts[index]
        share = Share(tasks, amounts, amounts[1] / ONE, gpus / ONE)
        if not (gpus and self._inventory.splits_gpus):
            self._shares[tasks] = share
        return share

    def gpu_ids(self, share: Share) -> list[int]:
        """Where GPUs are split: the device of each whole GPU or part of one that a share holds."""
        ids: list[int] = []
        for gpu, amount in enumerate(share.amounts[self._first_gpu :]):
            if amount:
                ids += [gpu] * (amount // self._gpu_piece)
        return ids

    def share_on(self, share: Share, gpu_ids: list[int]) -> Share | None:
        """The same share on other devices. None if those are too many, too few or unknown."""
        devices = len(share.amounts) - self._first_gpu
        if len(gpu_ids) != len(self.gpu_ids(share)) or not all(0 <= n < devices for n in gpu_ids):
            return None
        amounts = share.amounts[: self._first_gpu] + [0] * devices
        for gpu in gpu_ids:
            amounts[self._first_gpu + gpu] += self._gpu_piece
        return Share(share.tasks, amounts, share.cores, share.gpus)

    def main_amount(self, free: Amounts) -> int:
        """What is free of GPUs if it needs any, or else of the first resource that it does need."""
        if self._gpu_piece:
            return sum(free[self._first_gpu :])
        return free[self._entries[1]] if len(self._entries) > 1 else 0

    def lack(self, tasks: int, free: Amounts) -> str:
        """For a message: which resource a node without room for so many tasks is short of."""
        inventory = self._inventory
        for index in self._entries[1:]:
            name = inventory.names[index - 1]
            wanted = self._per_node[index] + tasks * self._per_task[index]
            if free[index] < wanted:
                return _shortage(name, wanted, free[index])
        gpus = self._gpus_per_node + tasks * self._gpus_per_task
        if gpus and free[0] >= self._per_node[0]:
            usable = self._gpu_room(free, self._gpu_piece) * self._gpu_piece
            return _shortage(GPUS, gpus, usable)
        if self.is_exclusive:
            return "it needs the node alone, and another job is on it"
        return "another job has the node alone"

    def lack_in_cluster(self, free: Amounts) -> str:
        """The same for the cluster's own resources. Empty if there is enough of each."""
        for index, wanted in enumerate(self.of_cluster):
            if wanted > free[index]:
                return _shortage(self._inventory.cluster_names[index], wanted, free[index])
        return ""


def _shortage(name: str, wanted: int, free: int) -> str:
    needed, had = _stated(name, wanted), _stated(name, free)
    return f"it needs {needed:.15g} of '{name}', and can have {had:.15g}"


def _folded(names: Iterable[str]) -> set[str]:
    return {name.casefold() for name in names}
