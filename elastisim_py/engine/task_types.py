"""What the ranks do for each task type, and whether that is known in advance and so may fold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from elastisim_py.engine.gpus import Request
from elastisim_py.engine.kernel import Activity
from elastisim_py.engine.operations import Action, CannotRunError, Live, Operation
from elastisim_py.engine.placement import Cohort, Placement
from elastisim_py.engine.sharing import READ, WRITE, Flows
from elastisim_py.engine.tracks import NOTHING, Load, Track
from elastisim_py.features.accelerators.engine import task as accelerator_task
from elastisim_py.features.accelerators.model import AcceleratorTask
from elastisim_py.features.graphs import engine as graphs
from elastisim_py.features.graphs.task import GraphTask
from elastisim_py.model import tasks
from elastisim_py.model.patterns import Messages, Shares
from elastisim_py.model.platform import NodeType
from elastisim_py.model.scope import Scope
from elastisim_py.model.tasks import Resource

_SHARED_LINKS = "traffic crosses links that other jobs can reach"


def action_of(task: tasks.Task, placement: Placement, scope: Scope) -> Action:
    return _ACTIONS[type(task)](task, placement, scope)


def _per_cohort(
    shares: Shares | None,
    placement: Placement,
    scope: Scope,
    operations: Callable[[Cohort, float], Sequence[Operation]],
) -> list[Sequence[Operation]]:
    amounts = zip(placement.cohorts, placement.amounts(shares, scope), strict=True)
    return [operations(cohort, amount) if amount else () for cohort, amount in amounts]


def _idle(task: tasks.Idle, placement: Placement, scope: Scope) -> Action:
    return Action(_per_cohort(task.delay, placement, scope, lambda _, delay: [Track(delay)]))


def _busy_wait(task: tasks.BusyWait, placement: Placement, scope: Scope) -> Action:
    def wait(cohort: Cohort, delay: float) -> list[Operation]:
        speed = cohort.host.hardware.speed
        return [_computation(placement, cohort, delay * speed, delay) if speed else Track(delay)]

    return Action(_per_cohort(task.delay, placement, scope, wait))


def _cpu(task: tasks.Cpu, placement: Placement, scope: Scope) -> Action:
    def compute(cohort: Cohort, flops: float) -> list[Operation]:
        return [_computation(placement, cohort, flops, _time_alone(cohort, flops))]

    if task.traffic is None:
        return Action(_per_cohort(task.flops, placement, scope, compute))
    messages = task.traffic.among_nodes(len(placement.nodes), scope)
    if task.coupled and task.flops:
        joint = _exchange(placement, messages, placement.amounts(task.flops, scope))
        return Action([()] * len(placement.cohorts), joint)
    return Action(
        _per_cohort(task.flops, placement, scope, compute), _exchange(placement, messages)
    )


def _time_alone(cohort: Cohort, flops: float) -> float:
    if flops and not cohort.host.hardware.speed:
        raise CannotRunError(f"{cohort.host.name} has the speed 0, so it would compute for ever")
    return flops and flops / cohort.host.hardware.speed


def _computation(placement: Placement, cohort: Cohort, flops: float, alone: float) -> Operation:
    if reason := placement.shared.get(Resource.CPU):
        simgrid = placement.machine.simgrid
        task = simgrid.parallel_task([cohort.host.name], [flops])
        return Live(partial(simgrid.start, task), reason)
    return Track(alone, (Load(Resource.CPU, 0.0, alone, 1.0, cohort.nodes),))


def _exchange(placement: Placement, messages: Messages, flops: Sequence[float] = ()) -> Operation:
    """One parallel task of all messages and, if they are coupled, of each cohort's flops."""
    work = list(zip(placement.cohorts, flops, strict=False))
    times = [_time_alone(cohort, amount) for cohort, amount in work]
    if not any(times) and next(messages.pairs(), None) is None:
        return NOTHING
    network, hosts = placement.machine.network, placement.hosts
    reason = placement.shared.get(Resource.NETWORK) if len(hosts) > 1 else None
    reason = reason or (placement.shared.get(Resource.CPU) if any(times) else None)
    if not reason and (passage := network.passage(hosts, messages)):
        start, duration = passage.latency, max([passage.duration, *times])
        end = start + duration
        loads = [Load(Resource.NETWORK, start, end, passage.link_seconds / (duration or 1))]
        for (cohort, _), time in zip(work, times, strict=True):
            loads.append(Load(Resource.CPU, start, end, time / (duration or 1), cohort.nodes))
        return Track(end, tuple(loads))
    by_rank = [0.0] * len(hosts)
    for cohort, amount in work:
        for rank in cohort.ranks:
            by_rank[rank] = amount
    if len({placement.machine.platform.site(host) for host in hosts}) > 1:
        for sender, receiver, _ in messages.pairs():
            network.require_route(hosts[sender], hosts[receiver])
    task = network.simgrid.parallel_task([host.name for host in hosts], by_rank, messages.pairs())
    return Live(partial(network.simgrid.start, task), reason or _SHARED_LINKS)


def _gpu(task: tasks.Gpu, placement: Placement, scope: Scope) -> Action:
    machine, gpus = placement.machine, placement.gpus
    if not gpus:
        raise CannotRunError("the job was given no GPUs")
    reason = placement.shared.get(Resource.GPU)

    def hold(cohort: Cohort, duration: float, *, link: bool) -> Operation:
        if not reason:
            busy = () if link else (Load(Resource.GPU, 0.0, duration, gpus, cohort.nodes),)
            return Track(duration, busy)
        node = machine.gpus_of(cohort.nodes[0])
        devices, number = (node.link, 1) if link else (node.gpus, gpus)
        return Live(
            partial(Request, machine.kernel, devices, number, duration, placement.job), reason
        )

    def compute(cohort: Cohort, flops: float) -> list[Operation]:
        return [hold(cohort, flops / gpus / cohort.host.hardware.gpu_speed, link=False)]

    own = _per_cohort(task.flops, placement, scope, compute)
    if task.traffic is None:
        return Action(own)
    pair_bytes, messages = task.traffic.among_gpus(len(placement.nodes), gpus, scope)
    for index, cohort in enumerate(placement.cohorts):
        duration = pair_bytes and pair_bytes / cohort.host.hardware.gpu_link_bandwidth
        own[index] = [*own[index], hold(cohort, duration, link=True)]
    return Action(own, _exchange(placement, messages))


def _pfs(task: tasks.PfsIo, placement: Placement, scope: Scope) -> Action:
    transfer = partial(
        placement.machine.file_system.transfer, writing=isinstance(task, tasks.PfsWrite)
    )

    def move(cohort: Cohort, amount: float) -> list[Operation]:
        return [transfer([placement.hosts[rank] for rank in cohort.ranks], amount)]

    return Action(_per_cohort(task.size, placement, scope, move))


def _burst_buffer(task: tasks.BurstBufferIo, placement: Placement, scope: Scope) -> Action:
    machine, writing = placement.machine, isinstance(task, tasks.BurstBufferWrite)
    reason = placement.shared.get(Resource.BURST_BUFFER)

    def on_disk(node: int, amount: float) -> Operation:
        host = machine.hosts[node]
        hardware, whole_bytes = host.hardware, float(int(amount))
        if hardware.type is NodeType.COMPUTE_NODE:
            raise CannotRunError(f"{host.name} has no burst buffer")
        if reason:
            lane = WRITE if writing else READ
            return Live(partial(Flows, machine.disk(node), lane, whole_bytes), reason)
        bandwidth = hardware.disk_write_bandwidth if writing else hardware.disk_read_bandwidth
        return Track(whole_bytes / bandwidth)

    def move(cohort: Cohort, amount: float) -> list[Operation]:
        if cohort.host.hardware.type is not NodeType.COMPUTE_NODE_WIDE_STRIPED_BB:
            return [on_disk(cohort.nodes[0], amount)]
        stripe = amount / len(placement.nodes)
        scatter = _stripes_in_transit(placement, cohort.ranks[0], stripe, writing=writing)
        return [*(on_disk(node, stripe) for node in placement.nodes), Live(scatter, reason or "")]

    return Action(_per_cohort(task.size, placement, scope, move))


def _stripes_in_transit(
    placement: Placement, rank: int, stripe: float, *, writing: bool
) -> Callable[[], Activity]:
    network, hosts = placement.machine.network, placement.hosts
    others = (other for other in range(len(hosts)) if other != rank)
    transfers = [(rank, other, stripe) if writing else (other, rank, stripe) for other in others]
    flops = [host.hardware.flops_per_byte * stripe for host in hosts]
    for sender, receiver, _ in transfers:
        network.require_route(hosts[sender], hosts[receiver])
    for cohort in placement.cohorts:
        _time_alone(cohort, flops[cohort.ranks[0]])
    names, simgrid = [host.name for host in hosts], network.simgrid
    # Built at each start: one matrix kept for each rank would take the cube of the job's size.
    return lambda: simgrid.start(simgrid.parallel_task(names, flops, transfers))


_ACTIONS: dict[type[tasks.Task], Callable[[Any, Placement, Scope], Action]] = {
    tasks.Cpu: _cpu,
    tasks.Gpu: _gpu,
    tasks.PfsRead: _pfs,
    tasks.PfsWrite: _pfs,
    tasks.BurstBufferRead: _burst_buffer,
    tasks.BurstBufferWrite: _burst_buffer,
    tasks.Idle: _idle,
    tasks.BusyWait: _busy_wait,
    AcceleratorTask: accelerator_task.action,
    GraphTask: graphs.action,
}
