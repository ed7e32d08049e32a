"""What jobs have of each resource, in a run in which some ask for `resources`."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from typing import Final, final

from elastisim_py.core.events import (
    Eligible,
    Ended,
    Interrupted,
    JobEvent,
    Observer,
    Resized,
    Started,
    Submitted,
)
from elastisim_py.core.job import UNKNOWN, Job
from elastisim_py.core.nodes import NodeObserver
from elastisim_py.core.simulation import Simulation
from elastisim_py.core.state import ClusterState
from elastisim_py.formats.table_writer import TableWriter
from elastisim_py.formats.tables import text_cell
from elastisim_py.model.host_names import HostLists
from elastisim_py.model.inventory import ALONE, ONE, Inventory, add, subtract
from elastisim_py.model.nodes import Amounts, NodeList, Share
from elastisim_py.model.platform import Health
from elastisim_py.model.request import CORES, DIVISIBLE, GPUS, MEMORY
from elastisim_py.model.resource_metrics import metric_keys
from elastisim_py.model.tables import SHARE_COLUMNS, SHARES, WAITING_PERIODS
from elastisim_py.model.text import number_text

_MOST_REMEMBERED: Final = 1 << 14


def capacities(inventory: Inventory, host_lists: HostLists) -> dict[str, object]:
    """The key `resources` of a summary."""
    layout = _Layout(inventory)
    kinds: dict[tuple[int, ...], list[int]] = {}
    for node, capacity in enumerate(inventory.capacities):
        kinds.setdefault(tuple(capacity), []).append(node)
    return {
        "total": layout.by_name(layout.total),
        "nodes": {
            host_lists.text(NodeList.of(nodes)): layout.by_name(layout.of_node(list(kind)))
            for kind, nodes in kinds.items()
        },
        "cluster": layout.by_name(layout.of_cluster(inventory.cluster)),
    }


@final
class _Layout:
    """One vector for all resources, with an entry for each of the `names`."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self.names = [*inventory.names, GPUS, *inventory.cluster_names]
        self.total = self.of_cluster(inventory.cluster)
        for capacity in inventory.capacities:
            add(self.total, self.of_node(capacity))

    def of_node(self, amounts: Amounts) -> Amounts:
        first_gpu = self._inventory.first_gpu
        entries = [*amounts[1:first_gpu], sum(amounts[first_gpu:])]
        return entries + [0] * len(self._inventory.cluster)

    def of_cluster(self, amounts: Amounts) -> Amounts:
        return [0] * self._inventory.first_gpu + amounts

    def by_name(self, amounts: Amounts) -> dict[str, object]:
        """In the users' units, and without zeros."""
        found: dict[str, object] = {}
        for index, amount in enumerate(amounts):
            name = self.names[index]
            unit = ONE if name in DIVISIBLE else 1
            if amount:
                found[name] = amount / unit if amount % unit else amount // unit
        return found


@final
class _Use:
    """The `amounts` that a share counts as, and the `cells` with which its row ends."""

    def __init__(self, layout: _Layout, amounts: Amounts, tasks: int, is_exclusive: bool) -> None:
        self.amounts = amounts
        named = layout.by_name(amounts)
        cells = [str(tasks), "1" if is_exclusive else "0"]
        cells += [str(named.pop(name, 0)) for name in SHARE_COLUMNS]
        cells.append(text_cell(json.dumps(named, ensure_ascii=False)) if named else "")
        self.cells = ",".join(cells)


@final
class _Queue:
    """The jobs that are `waiting`: those that nothing but the scheduler keeps from starting."""

    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self.waiting: set[int] = set()
        self._unmet: dict[int, set[int]] = {}  # by job, the parents that have not completed
        self._children: dict[int, list[Job]] = {}

    def submitted(self, job: Job) -> None:
        for parent in job.parents:
            has_ended = self._state.has_ended(parent)
            if not has_ended or parent in self._state.failed:
                self._unmet.setdefault(job.id, set()).add(parent)
            if not has_ended:
                self._children.setdefault(parent, []).append(job)
        self.enter_if_ready(job)

    def enter_if_ready(self, job: Job) -> None:
        is_pending = job.attempt is None and not job.has_ended
        if is_pending and job.is_eligible and not self._unmet.get(job.id):
            self.waiting.add(job.id)

    def ended(self, job: Job) -> None:
        self.waiting.discard(job.id)
        if job.parents:
            self._unmet.pop(job.id, None)
        if self._children:
            for child in self._children.pop(job.id, ()):
                if job.outcome == "completed" and child.id in self._unmet:
                    self._unmet[child.id].discard(job.id)
                    self.enter_if_ready(child)


@final
class _DownNodes(NodeObserver):
    """`capacity` is what the nodes have that are down. It calls back before that changes."""

    def __init__(self, layout: _Layout, inventory: Inventory, before: Callable[[], None]) -> None:
        self.capacity = [0] * len(layout.names)
        self._layout = layout
        self._inventory = inventory
        self._before = before
        self._nodes: set[int] = set()

    def health_changed(self, node: int, health: Health) -> None:
        self._before()
        capacity = self._layout.of_node(self._inventory.capacities[node])
        if health is Health.DOWN:
            self._nodes.add(node)
            add(self.capacity, capacity)
        elif node in self._nodes:
            self._nodes.remove(node)
            subtract(self.capacity, capacity)


@final
class ShareRecorder(Observer):
    """Writes `shares` and `waiting_periods`, and sums up each resource's two metrics."""

    def __init__(
        self, writer: TableWriter, host_lists: HostLists, inventory: Inventory, run: Simulation
    ) -> None:
        self._write_share = writer.lines_of(SHARES)
        self._write_period = writer.lines_of(WAITING_PERIODS)
        self._host_lists = host_lists
        self._inventory = inventory
        self._kernel = run.kernel
        self._layout = _Layout(inventory)
        self._queue = _Queue(run.state)
        self._uses: dict[object, _Use] = {}
        self._of_jobs: dict[int, Amounts] = {}  # of those that run or are suspended
        self._used = [0] * len(self._layout.names)
        self._used_seconds = [0.0] * len(self._used)
        self._stranded_seconds = [0.0] * len(self._used)
        self._first_submission = self._counted_until = self._waiting_since = UNKNOWN
        self._down = _DownNodes(self._layout, inventory, self._count_time_in_run)
        run.state.nodes.observers.append(self._down)

    def observe(self, event: JobEvent) -> None:
        if self._kernel.now != self._counted_until:
            self._count_time()
        job = event.job
        if isinstance(event, Submitted):
            self._queue.submitted(job)
        elif isinstance(event, Started):
            self._queue.waiting.discard(job.id)
            if job.interruptions:
                self._release(job)
            self._take(job)
        elif isinstance(event, Ended):
            self._queue.ended(job)
            self._release(job)
        elif isinstance(event, Resized):
            self._release(job)
            self._take(job)
        elif isinstance(event, Interrupted):
            self._release(job)
            if job.is_suspended:
                self._of_jobs[job.id] = self._kept_by(job)
                add(self._used, self._of_jobs[job.id])
            self._queue.waiting.discard(job.id)
            self._queue.enter_if_ready(job)
        elif isinstance(event, Eligible):
            self._queue.enter_if_ready(job)

    def close(self) -> dict[str, object]:
        self._count_time()
        self._end_waiting_period()
        makespan = self._counted_until - self._first_submission
        figures: dict[str, object] = {}
        for index, name in enumerate(self._layout.names):
            if total := self._layout.total[index]:
                offered = total * makespan
                utilization, stranded = metric_keys(name)
                figures[utilization] = self._used_seconds[index] / offered if offered else None
                figures[stranded] = self._stranded_seconds[index] / offered if offered else None
        return figures

    def kept_text(self, job: Job) -> str:
        """What a suspended job keeps, in total, as JSON. Empty if that is nothing."""
        named = self._layout.by_name(self._kept_by(job))
        return json.dumps(named, ensure_ascii=False) if named else ""

    def _kept_by(self, job: Job) -> Amounts:
        inventory = self._inventory
        need = inventory.need(inventory.request_of(job.spec), job.allocation.gpus)
        kept = [0] * len(self._used)
        if inventory.cluster:
            add(kept, self._layout.of_cluster(need.of_cluster))
        for share in job.allocation.shares or ():
            add(kept, self._layout.of_node(inventory.kept_in_suspension(share.amounts)))
        return kept

    def _count_time_in_run(self) -> None:
        if self._first_submission != UNKNOWN:
            self._count_time()

    def _count_time(self) -> None:
        """Counts the time since the latest event, in which nothing has changed."""
        now = self._kernel.now
        if self._first_submission == UNKNOWN:
            self._first_submission = self._counted_until = now
        seconds = now - self._counted_until
        if not 0 < seconds < math.inf:
            return
        has_waiting = len(self._queue.waiting) > 0
        if not has_waiting:
            self._end_waiting_period()
        elif self._waiting_since == UNKNOWN:
            self._waiting_since = self._counted_until
        total = self._layout.total
        for index in range(len(total)):
            used = min(self._used[index], total[index])  # more only with oversubscription
            self._used_seconds[index] += used * seconds
            if has_waiting:
                free = max(0, total[index] - self._down.capacity[index] - used)
                self._stranded_seconds[index] += free * seconds
        self._counted_until = now

    def _end_waiting_period(self) -> None:
        if self._waiting_since != UNKNOWN:
            start, end = number_text(self._waiting_since), number_text(self._counted_until)
            self._write_period(f"{start},{end}\n")
            self._waiting_since = UNKNOWN

    def _take(self, job: Job) -> None:
        attempt, nodes, shares = job.attempt, job.allocation.nodes, job.allocation.shares
        assert attempt is not None and shares is not None
        before = f"{job.id},{attempt.number}"
        amounts = [0] * len(self._used)
        if nodes.size == 1:
            self._add_row(before, nodes, self._use(nodes.first, shares[0]), amounts)
        else:
            for use, alike in self._alike(nodes, shares):
                self._add_row(before, NodeList.of(alike), use, amounts)
        if self._inventory.cluster:
            need = self._inventory.need(self._inventory.request_of(job.spec), job.allocation.gpus)
            if any(need.of_cluster):
                use = _Use(self._layout, self._layout.of_cluster(need.of_cluster), 0, False)
                self._write_share(f"{before},0,,{use.cells}\n")
                add(amounts, use.amounts)
        self._of_jobs[job.id] = amounts
        add(self._used, amounts)

    def _release(self, job: Job) -> None:
        amounts = self._of_jobs.pop(job.id, None)
        if amounts is not None:
            subtract(self._used, amounts)

    def _add_row(self, before: str, nodes: NodeList, use: _Use, amounts: Amounts) -> None:
        """Also adds what the row stands for to `amounts`."""
        host_list = text_cell(self._host_lists.text(nodes))
        self._write_share(f"{before},{nodes.size},{host_list},{use.cells}\n")
        for index in range(len(amounts)):
            amounts[index] += nodes.size * use.amounts[index]

    def _alike(self, nodes: NodeList, shares: list[Share]) -> list[tuple[_Use, list[int]]]:
        """The nodes in groups that have equal shares."""
        groups: dict[str, tuple[_Use, list[int]]] = {}
        capacities = self._inventory.capacities
        alike: list[int] = []
        for rank, node in enumerate(nodes.numbers()):
            is_new = not alike or shares[rank] is not shares[rank - 1]
            if is_new or capacities[node] is not capacities[alike[-1]]:
                use = self._use(node, shares[rank])
                alike = groups.setdefault(use.cells, (use, []))[1]
            alike.append(node)
        return list(groups.values())

    def _use(self, node: int, share: Share) -> _Use:
        """A job that has a node alone, and names no cores or no memory, counts with all of them."""
        is_exclusive = share.amounts[0] == ALONE
        capacity = self._inventory.capacities[node]
        key: object = (share, id(capacity)) if is_exclusive else share
        use = self._uses.get(key)
        if use is None:
            if len(self._uses) >= _MOST_REMEMBERED:
                self._uses.clear()
            amounts = share.amounts.copy()
            if is_exclusive:
                for index, name in enumerate(self._inventory.names, 1):
                    if name in (CORES, MEMORY) and not amounts[index]:
                        amounts[index] = capacity[index]
            use = _Use(self._layout, self._layout.of_node(amounts), share.tasks, is_exclusive)
            self._uses[key] = use
        return use
