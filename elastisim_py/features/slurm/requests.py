"""What a recorded job asked of its nodes, from its ReqTRES and its submit line."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from elastisim_py.features.slurm.model import Configuration, Job, Options, Partition, Tres
from elastisim_py.formats.slurm import SlurmSite
from elastisim_py.formats.slurm.resources import MIB
from elastisim_py.model.request import CORES, GPUS, MEMORY, Request, named


class Size(NamedTuple):
    """A job's request with its bounds on nodes. `node_memory` is needed, but is not consumed."""

    request: Request
    min_nodes: int
    max_nodes: int
    gpus_per_node: int
    node_memory: float


class Requests:
    """sacct has only totals. How they lie on the nodes comes from the submit line, or is guessed.

    Of what a job got, only the amounts count: they tell of `--exclusive` and of whole cores.
    """

    def __init__(
        self, configuration: Configuration, machine: SlurmSite, jobs: Iterable[Job]
    ) -> None:
        self._configuration = configuration
        self._partitions = {partition.name: partition for partition in configuration.partitions}
        self._kinds = {
            p.name: {machine.kinds[node] for node in p.nodes} for p in configuration.partitions
        }
        self._all_kinds = set(machine.kinds.values())
        self._licences = {name.lower(): name for name in machine.licences}
        self._gres = {name for kind in self._all_kinds for name, _ in kind.counts}
        self.size = cache(self._size)
        # Where all jobs had whole nodes, that was the partition's rule and not their wish.
        got = {
            (job.attempts[-1].partition, job.attempts[-1].allocated)
            for job in jobs
            if job.first_start is not None
        }
        self._were_shared = {name for name, tres in got if not self._is_whole(name, dict(tres))}

    def _is_whole(self, partition: str, got: dict[str, float]) -> bool:
        cpus = [kind.cores for kind in self._kinds.get(partition) or self._all_kinds]
        each = got["cpu"] / got["node"]
        return each in cpus or (got["node"] > 1 and min(cpus) <= each)

    def _size(
        self, names: tuple[str, ...], requested: Tres, allocated: Tres, options: Options
    ) -> Size:
        """`names` are the job's partitions, the recorded one first."""
        asked, got = dict(requested), dict(allocated)
        partitions = [self._partitions[name] for name in names if name in self._partitions]
        gpus = asked.get("gres/gpu") or sum(
            n for key, n in requested if key.startswith("gres/gpu:")
        )
        cpus = max(asked["cpu"], gpus * options.cpus_per_gpu, 1)
        is_whole = self._is_whole(names[0], got)
        if cpus < got["cpu"] and not is_whole and not options.counts_gpus_in_total:
            cpus = got["cpu"]  # all threads of its cores
        is_exclusive = options.exclusive == "yes" or self._configuration.is_linear
        is_exclusive |= bool(partitions) and all(p.oversubscribe == "EXCLUSIVE" for p in partitions)
        is_exclusive |= (
            is_whole
            and got["cpu"] > cpus
            and names[0] in self._were_shared
            and not options.counts_gpus_in_total
        )
        least, most = self._bounds(asked, got, options, cpus, gpus)
        tasks = _tasks(options, least, most, cpus, gpus)
        on_each: dict[str, float] = {}
        in_total: dict[str, float] = {}

        def spread(name: str, total: float, is_per_node: bool) -> None:
            if tasks and not is_per_node:
                in_total[name] = total
            elif total:
                on_each[name] = total / least if name == CORES else math.ceil(total / least)

        if tasks and options.counts_gpus_in_total and cpus < tasks and not options.tasks:
            on_each[CORES] = cpus  # one task on each node that its GPUs are on
        else:
            spread(CORES, cpus, False)
        if gpus:
            spread(GPUS, gpus, not (options.counts_gpus_in_total and tasks == gpus))
        memory, is_per_node = self._memory(asked, got, options, partitions, cpus, gpus, least)
        if memory == math.inf:
            is_exclusive |= self._configuration.counts_memory
        elif memory and self._configuration.counts_memory:
            spread(MEMORY, memory * MIB, is_per_node)
        for key, amount in requested:
            kind, _, name = key.partition("/")
            if kind == "license" and name in self._licences:
                on_each[self._licences[name]] = amount
            elif kind == "gres" and name in self._gres:
                spread(name, amount, True)
        types = [key.partition(":")[2] for key in asked if key.startswith("gres/gpu:")]
        request = Request(
            amounts=named(on_each),
            totals=named(in_total),
            tasks=tasks,
            gpu_types=tuple(types or filter(None, [options.gpu_type])) if gpus else (),
            exclusive=is_exclusive,
        )
        is_only_needed = is_per_node and memory < math.inf and not self._configuration.counts_memory
        return Size(
            request,
            least,
            most,
            int(on_each.get(GPUS, 0)),
            memory / least if is_only_needed else 0.0,
        )

    def _bounds(
        self,
        asked: dict[str, float],
        got: dict[str, float],
        options: Options,
        cpus: float,
        gpus: float,
    ) -> tuple[int, int]:
        """As many nodes as the job asked for, unless its submit line or the record says more."""
        if options.min_nodes:
            return options.min_nodes, options.max_nodes
        nodes = max(1, int(asked["node"]))
        if options.tasks_per_node:
            return nodes, nodes
        if options.counts_gpus_in_total and gpus:
            return 1, max(1, min(options.tasks or int(gpus), int(gpus)))
        if options.tasks and not gpus:
            return 1, options.tasks
        if got["node"] > nodes and not gpus:
            return nodes, max(nodes, int(cpus))
        return (int(got["node"]),) * 2 if got["node"] > nodes else (nodes, nodes)

    def _memory(
        self,
        asked: dict[str, float],
        got: dict[str, float],
        options: Options,
        partitions: list[Partition],
        cpus: float,
        gpus: float,
        nodes: int,
    ) -> tuple[float, bool]:
        """The MiB on `nodes` nodes, infinite for all, and whether it is the same on each."""
        if options.memory_per_node is not None:
            return options.memory_per_node * nodes or math.inf, True
        if options.memory_per_cpu:
            return options.memory_per_cpu * cpus, False
        if options.memory_per_gpu and gpus:
            return options.memory_per_gpu * gpus, False
        memory, default = asked.get("mem", 0.0), (partitions or self._configuration.partitions)[0]
        each, per_cpu = memory / max(1, asked["node"]), memory / max(1, asked["cpu"])
        has_grown = got["cpu"] > asked["cpu"] or got["node"] > asked["node"]
        follows_cpus = got.get("mem") == per_cpu * got["cpu"]
        is_default = per_cpu == default.default_memory_per_cpu
        if memory and ((has_grown and follows_cpus) or (is_default and not has_grown)):
            return per_cpu * cpus, False
        # For a job that names none, and has no default, Slurm records all of a node's.
        if not memory or any(each * MIB == kind.memory for kind in self._all_kinds):
            if "mem" in got and memory:
                return math.inf, True
            if default.default_memory_per_cpu:
                return default.default_memory_per_cpu * cpus, False
            return default.default_memory_per_node * nodes or math.inf, True
        if is_default and "mem" not in got:
            return per_cpu * cpus, False
        return each * nodes, True


def _tasks(options: Options, least: int, most: int, cpus: float, gpus: float) -> int:
    """Into how many equal parts the job's totals are cut. 0 if each node has the same."""
    if most == 1 or options.tasks_per_node:
        return 0
    if options.counts_gpus_in_total and gpus >= least:
        return int(gpus)
    tasks = options.tasks or int(cpus // (options.cpus_per_task or 1))
    if tasks <= least or (not options.tasks and least == most and cpus % least == 0):
        return 0
    return tasks
