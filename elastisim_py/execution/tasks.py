"""What the ranks do for each task type, and whether that is known in advance and so may fold.

At a lower frequency, a task has more flops instead of slower cores. So jobs that share a node each
keep their own frequency, and a load is still a number of busy cores.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

from elastisim_py.execution.capacity import check_capacity
from elastisim_py.execution.extension import ActionMaker
from elastisim_py.execution.layout import Cohort, RankLayout
from elastisim_py.model import tasks
from elastisim_py.model.patterns import Messages, Shares
from elastisim_py.model.platform import NodeType
from elastisim_py.model.scope import Scope
from elastisim_py.model.tasks import Resource
from elastisim_py.resources.demands import Demand, start_together
from elastisim_py.resources.disks import READ, WRITE, DiskFlow
from elastisim_py.resources.folding import NOTHING, FixedWork, Load
from elastisim_py.resources.gpus import Request
from elastisim_py.resources.network import Passage
from elastisim_py.resources.operations import (
    Action,
    CannotRunError,
    JointTransfer,
    Operation,
    SharedWork,
)

_FILE_SYSTEM = "ranks use the file system apart from each other"


def _per_cohort(
    shares: Shares | None,
    layout: RankLayout,
    scope: Scope,
    operations: Callable[[Cohort, float], Sequence[Operation]],
    by: Resource | None = None,
) -> list[Sequence[Operation]]:
    amounts, cohorts = layout.amounts(shares, scope, by), layout.cohorts
    return [operations(cohorts[i], amount) if amount else () for i, amount in enumerate(amounts)]


def _idle(task: tasks.Idle, layout: RankLayout, scope: Scope) -> Action:
    inventory, spec = layout.machine.inventory, layout.spec
    speed = 1.0 if inventory is None else inventory.speed_of(spec, layout.nodes)
    if speed != 1 and not spec.application.stands_for_gpu_work(task):
        speed = 1.0
    is_slowed = layout.slowdown != 1 and spec.is_replayed and spec.application.is_in_phases(task)
    slowdown = layout.slowdown if is_slowed else 1.0

    def sleep(cohort: Cohort, delay: float) -> list[Operation]:
        seconds = delay / speed * slowdown
        if spec.is_replayed and cohort.host.hardware.power is not None:
            return [FixedWork(seconds, (Load(Resource.ALL_HELD, 0.0, seconds, 1.0, cohort.nodes),))]
        return [FixedWork(seconds)]

    remake = partial(_idle, task, layout, scope) if spec.is_replayed else None
    return Action(_per_cohort(task.delay, layout, scope, sleep), None, remake)


def _busy_wait(task: tasks.BusyWait, layout: RankLayout, scope: Scope) -> Action:
    def wait(cohort: Cohort, delay: float) -> list[Operation]:
        speed = cohort.speed
        return [_computation(layout, cohort, delay * speed, delay) if speed else FixedWork(delay)]

    return Action(_per_cohort(task.delay, layout, scope, wait))


def _cpu(task: tasks.Cpu, layout: RankLayout, scope: Scope) -> Action:
    messages = None if task.traffic is None else task.traffic.among_nodes(len(layout.nodes), scope)
    if messages is not None and task.coupled and task.flops:
        coupled = _exchange(layout, messages, _flops(task, layout, scope))
        return Action([()] * len(layout.cohorts), coupled, partial(_cpu, task, layout, scope))
    own = _computations(task, layout, scope)
    joint = None if messages is None else _exchange(layout, messages)
    return Action(own, joint, lambda: Action(_computations(task, layout, scope), joint))


def _flops(task: tasks.Cpu, layout: RankLayout, scope: Scope) -> list[float]:
    """Of each rank of each cohort, at the job's frequency."""
    amounts, cohorts = layout.amounts(task.flops, scope, Resource.CPU), layout.cohorts
    return [flops / layout.frequency_on(cohorts[i].host) for i, flops in enumerate(amounts)]


def _computations(task: tasks.Cpu, layout: RankLayout, scope: Scope) -> list[Sequence[Operation]]:
    return [
        [_computation(layout, cohort, flops, _time_alone(cohort, flops))] if flops else ()
        for cohort, flops in zip(layout.cohorts, _flops(task, layout, scope), strict=True)
    ]


def _time_alone(cohort: Cohort, flops: float) -> float:
    if flops and not cohort.speed:
        raise CannotRunError(f"{cohort.host.name} has the speed 0, so it would compute for ever")
    return flops and flops / cohort.speed


def _computation(layout: RankLayout, cohort: Cohort, flops: float, alone: float) -> Operation:
    if reason := layout.shared.get(Resource.CPU):
        demand = layout.machine.network.demand(layout.tenant, [cohort.host], (), [flops])
        demand.part_of_job = 1 / layout.nodes.size
        return _flow(layout, demand, reason)
    return FixedWork(alone, (Load(Resource.CPU, 0.0, alone, cohort.cores, cohort.nodes),))


def _flow(layout: RankLayout, demand: Demand, reason: str) -> SharedWork:
    return SharedWork(partial(layout.machine.network.start, demand), reason, demand)


def _exchange(
    layout: RankLayout, messages: Messages, flops: Sequence[float] = ()
) -> Operation | JointTransfer:
    """One parallel task of all messages and, if they are coupled, of each cohort's flops."""
    work = list(zip(layout.cohorts, flops, strict=False))
    times = [_time_alone(cohort, amount) for cohort, amount in work]
    if not any(times) and next(messages.pairs(), None) is None:
        return NOTHING
    network, hosts = layout.machine.network, layout.hosts
    reason = layout.shared.get(Resource.NETWORK) if len(hosts) > 1 else None
    reason = reason or (layout.shared.get(Resource.CPU) if any(times) else None)
    has_own_links = len(hosts) == 1 or not layout.tenant.shares_nodes
    if has_own_links and not reason and (passage := network.on_crossbar(hosts, messages)):
        duration = max([passage.duration, *times])
        return _alone(layout, Passage(passage.latency, duration, passage.link_seconds), times, None)
    by_rank = [0.0] * len(hosts)
    for cohort, amount in work:
        for rank in cohort.ranks:
            by_rank[rank] = amount
    demand = network.exchange(layout.tenant, hosts, messages, by_rank)
    if reason:
        return _flow(layout, demand, reason)
    return _joint_transfer(layout, demand, times)


def _joint_transfer(
    layout: RankLayout, demand: Demand, times: list[float]
) -> FixedWork | JointTransfer:
    passage = Passage(demand.latency, demand.duration, demand.link_seconds)
    if not demand.uses:
        return _alone(layout, passage, times, None)
    return JointTransfer(demand, _alone(layout, passage, times, demand))


def _alone(
    layout: RankLayout, passage: Passage, times: list[float], demand: Demand | None
) -> FixedWork:
    """An exchange that nothing disturbs. `times` are those that the cohorts compute in it."""
    start, end, duration = (
        passage.latency,
        passage.latency + passage.duration,
        passage.duration or 1.0,
    )
    loads = [Load(Resource.NETWORK, start, end, passage.link_seconds / duration, demand=demand)]
    for cohort, time in zip(layout.cohorts, times, strict=False):
        loads.append(Load(Resource.CPU, start, end, cohort.cores * time / duration, cohort.nodes))
    work = FixedWork(end, tuple(loads))
    work.latency = start
    return work


def _gpu(task: tasks.Gpu, layout: RankLayout, scope: Scope) -> Action:
    machine, shares = layout.machine, layout.allocation.shares
    if not layout.size.gpus:
        raise CannotRunError("the job was given no GPUs")
    reason = layout.shared.get(Resource.GPU)

    def hold(cohort: Cohort, duration: float, *, link: bool) -> Operation:
        if not reason:
            busy = () if link else (Load(Resource.GPU, 0.0, duration, cohort.gpus, cohort.nodes),)
            return FixedWork(duration, busy)
        node = machine.gpus_of(cohort.nodes.first)
        devices, number = (node.link, 1) if link else (node.gpus, int(cohort.gpus))
        return SharedWork(
            partial(Request, machine.kernel, devices, number, duration, layout.job), reason
        )

    def compute(cohort: Cohort, flops: float) -> list[Operation]:
        hardware, request = cohort.host.hardware, layout.spec.resources
        speed = hardware.gpu_speed * (request.speed_on(hardware.gpu_type) if request else 1.0)
        return [hold(cohort, flops / cohort.gpus / speed, link=False)]

    own = _per_cohort(task.flops, layout, scope, compute, Resource.GPU)
    if task.traffic is None:
        return Action(own)
    counts = [layout.allocation.gpus] * layout.nodes.size
    if shares is not None:
        counts = [math.ceil(share.gpus) for share in shares]
    on_pairs, messages = task.traffic.among_gpus(counts, scope)
    for index, cohort in enumerate(layout.cohorts):
        pair_bytes = on_pairs[math.ceil(cohort.gpus)]
        duration = pair_bytes and pair_bytes / cohort.host.hardware.gpu_link_bandwidth
        own[index] = [*own[index], hold(cohort, duration, link=True)]
    return Action(own, _exchange(layout, messages))


def _pfs(task: tasks.PfsIo, layout: RankLayout, scope: Scope) -> Action:
    transfer, writing = layout.machine.file_system.transfer, isinstance(task, tasks.PfsWrite)
    demands: list[Demand] = []

    def move(cohort: Cohort, amount: float) -> list[Operation]:
        copies = len(cohort.ranks)
        demands.append(transfer(layout.tenant, cohort.host, copies, amount, writing, task.server))
        return [_flow(layout, demands[-1], layout.shared.get(Resource.PFS, _FILE_SYSTEM))]

    own = _per_cohort(task.size, layout, scope, move)
    if len(own) == 1 and demands and Resource.PFS not in layout.shared:
        return Action([()], _joint_transfer(layout, demands[0], []))
    start_together(demands, layout.nodes.size)
    return Action(own)


def _burst_buffer(task: tasks.BurstBufferIo, layout: RankLayout, scope: Scope) -> Action:
    machine, writing = layout.machine, isinstance(task, tasks.BurstBufferWrite)
    reason = layout.shared.get(Resource.BURST_BUFFER)
    demands: list[Demand] = []
    check_capacity(layout, layout.amounts(task.size, scope, None))

    def on_disk(node: int, amount: float) -> Operation:
        host = machine.hosts[node]
        hardware, whole_bytes = host.hardware, float(int(amount))
        if hardware.type is NodeType.COMPUTE_NODE:
            raise CannotRunError(f"{host.name} has no burst buffer")
        if reason:
            lane = WRITE if writing else READ
            return SharedWork(partial(DiskFlow, machine.disk(node), lane, whole_bytes), reason)
        bandwidth = hardware.disk_write_bandwidth if writing else hardware.disk_read_bandwidth
        return FixedWork(whole_bytes / bandwidth)

    def move(cohort: Cohort, amount: float) -> list[Operation]:
        if cohort.host.hardware.type is not NodeType.COMPUTE_NODE_WIDE_STRIPED_BB:
            return [on_disk(cohort.nodes.first, amount)]
        stripe = amount / len(layout.nodes)
        demands.append(_stripes_in_transit(layout, cohort.ranks[0], stripe, writing=writing))
        return [
            *(on_disk(node, stripe) for node in layout.nodes),
            _flow(layout, demands[-1], reason or ""),
        ]

    own = _per_cohort(task.size, layout, scope, move)
    start_together(demands, layout.nodes.size)
    computes = any(demand.computing_time for demand in demands)
    return Action(own, None, partial(_burst_buffer, task, layout, scope) if computes else None)


def _stripes_in_transit(layout: RankLayout, rank: int, stripe: float, *, writing: bool) -> Demand:
    network, hosts = layout.machine.network, layout.hosts
    others = (other for other in range(len(hosts)) if other != rank)
    transfers = [(rank, other, stripe) if writing else (other, rank, stripe) for other in others]
    flops = [host.hardware.flops_per_byte * stripe / layout.frequency_on(host) for host in hosts]
    for cohort in layout.cohorts:
        _time_alone(cohort, flops[cohort.ranks[0]])
    return network.demand(layout.tenant, hosts, transfers, flops)


ACTIONS: dict[type[tasks.Task], ActionMaker] = {
    tasks.Cpu: _cpu,
    tasks.Gpu: _gpu,
    tasks.PfsRead: _pfs,
    tasks.PfsWrite: _pfs,
    tasks.BurstBufferRead: _burst_buffer,
    tasks.BurstBufferWrite: _burst_buffer,
    tasks.Idle: _idle,
    tasks.BusyWait: _busy_wait,
}
