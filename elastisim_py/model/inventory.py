"""Resources as vectors of whole numbers, so that booking them is exact and quick.

A vector's first entry is the node's *tenancy*: a job that shares takes 1 of it, and one that wants
the node alone takes all. The named resources follow, and last the GPUs. Those have one entry, or
one for each device if any job asks for a part of one. Cores and GPUs count in thousandths.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Final, final

from msgspec.structs import replace

from elastisim_py.model.job import JobSpec
from elastisim_py.model.nodes import Amounts, Share
from elastisim_py.model.platform import Hardware
from elastisim_py.model.request import CORES, DIVISIBLE, GPUS, WHOLE_NODES, Request, named
from elastisim_py.model.tasks import Resource

ONE: Final = 1000  # core or GPU
ALONE: Final = 1 << 40  # all of a node's tenancy
_ANY_NUMBER: Final = 1 << 40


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


def _counted(name: str, amount: float, parts: int = 1) -> int:
    """One of so many equal parts, rounded down, but never to nothing."""
    whole = round(amount * ONE) if name in DIVISIBLE else math.ceil(amount)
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
        by_kind = {kind: self._vector(kind) for kind in kinds}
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

    def by_name(self, amounts: Amounts) -> dict[str, float]:
        """A node's vector in the users' units."""
        found = {name: _stated(name, amounts[1 + index]) for index, name in enumerate(self.names)}
        if self.length > self.first_gpu:
            found[GPUS] = _stated(GPUS, sum(amounts[self.first_gpu :]))
        return found

    def cluster_by_name(self, amounts: Amounts) -> dict[str, float]:
        return {name: _stated(name, amounts[n]) for n, name in enumerate(self.cluster_names)}

    def held(self, node: int, share: Share) -> Amounts:
        """What a share keeps from other jobs: all of the node, if it has that alone."""
        return self.capacities[node] if share.amounts[0] == ALONE else share.amounts

    def devices_in(self, amounts: Amounts) -> list[int]:
        """The numbers of the GPUs that a share is on. They are told apart only if `splits_gpus`."""
        return [gpu for gpu, part in enumerate(amounts[self.first_gpu :]) if part]


def _stated(name: str, amount: int) -> float:
    return amount / ONE if name in DIVISIBLE else float(amount)


@final
class Need:
    """A request in the vectors of one inventory.

    `tasks` is 0 for a job that needs the same on each node. `of_cluster` is empty if it needs
    nothing of the cluster's own. `unknown` names a resource that the machine lacks altogether.
    """

    def __init__(self, inventory: Inventory, request: Request, gpus: int) -> None:
        self.request = request
        self.tasks: int = request.tasks
        self.is_exclusive = not inventory.shares_nodes(request)
        self.of_cluster: Amounts = []
        self.unknown = ""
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
        self._shares: dict[int, Share] = {}

    def _enter(self, name: str, amount: float, tasks: int) -> None:
        inventory, counted = self._inventory, _counted(name, amount, tasks or 1)
        if name in inventory.cluster_names:
            self.of_cluster = self.of_cluster or [0] * len(inventory.cluster)
            self.of_cluster[inventory.cluster_names.index(name)] = _counted(name, amount)
        elif name == GPUS:
            self._gpus_per_node, self._gpus_per_task = (0, counted) if tasks else (counted, 0)
        elif name in inventory.names:
            vector = self._per_task if tasks else self._per_node
            vector[1 + inventory.names.index(name)] = counted
        elif amount:
            self.unknown = name

    def suits(self, hardware: Hardware) -> bool:
        """Whether a node has the type of GPU and the features. Letter case does not count."""
        types = _folded(self.request.gpu_types)
        if self.unknown or (types and hardware.gpu_type.casefold() not in types):
            return False
        return _folded(self.request.features) <= _folded(hardware.features)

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
        piece = min(ONE, self._gpus_per_node + self._gpus_per_task)
        devices = range(self._first_gpu, len(free) if gpus else 0)
        for _, index in sorted([(free[index], index) for index in devices]):
            amounts[index] = min(left, max(0, free[index]) // piece * piece)
            left -= amounts[index]
        share = Share(tasks, amounts, amounts[1] / ONE, gpus / ONE)
        if not (gpus and self._inventory.splits_gpus):
            self._shares[tasks] = share
        return share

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
            piece = min(ONE, self._gpus_per_node + self._gpus_per_task)
            usable = self._gpu_room(free, piece) * piece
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
