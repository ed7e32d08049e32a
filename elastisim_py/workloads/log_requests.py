"""What each job of a log asks for on shared nodes. docs/logs.md, "Shared nodes", has the rules."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from elastisim_py.formats.logs.log import OF_CLUSTER, OF_NODE, Log
from elastisim_py.formats.logs.rows import Array, Rows, filled, is_known, mapped, only_where
from elastisim_py.formats.units import size_text
from elastisim_py.model.errors import listed
from elastisim_py.model.inventory import ONE
from elastisim_py.model.request import CORES, GPUS, MEMORY, Request, named
from elastisim_py.model.text import counted
from elastisim_py.workloads.log_machine import kinds_of_node, number_of_nodes, peak_of
from elastisim_py.workloads.replay import evenly_on, on_each
from elastisim_py.workloads.target import Room, Target, mean_node

_HELD = (
    "held:"  # before the name of a column with each job's total of one of the machine's resources
)
_ADVICE = {CORES: "--cores-per-node", GPUS: "--gpus-per-node", MEMORY: "--memory-per-node"}


class _Shape(NamedTuple):
    """A job's recorded size. `fewest` is below `nodes` if it would have taken any number."""

    nodes: int
    fewest: int
    cores_per_task: int
    is_exclusive: bool
    has_node_memory: bool
    has_node_gpus: bool
    gpu_types: str
    features: str


class SharedNodes:
    """A log on its machine. It leaves the log's `rows` with their `size` in nodes.

    Each job's totals are then in the columns `amounts`. Raises `InputError`.
    """

    def __init__(self, log: Log, target: Target, notes: list[str]) -> None:
        self._target, self._notes = target, notes
        self._kinds = kinds_of_node(log, target, notes)
        self._most: dict[str, float] = {}
        for kind in self._kinds:
            for name, amount in kind.resources().items():
                self._most[name] = max(amount, self._most.get(name, 0.0))
        log.rows = jobs = self._with_amounts(log)
        self.amounts = [name for name in jobs.columns if name.startswith(_HELD)]
        names = [name for name in (CORES, GPUS, MEMORY) if _HELD + name in jobs]
        peaks = {name: peak_of(jobs, jobs[_HELD + name]) for name in names}
        widest = int(jobs["size"].max())
        if not names:
            peaks = {CORES: peak_of(jobs, jobs["size"]) * self._most[CORES]}
        self.nodes = target.nodes or number_of_nodes(log, self._kinds[0], peaks, widest, notes)
        self._counts = Counter(target.hardware.values() or {self._kinds[0]: self.nodes})
        self.per_node = mean_node(self._counts)
        # The log's figures, such as its utilization, are those of its busiest resource.
        shares = [jobs[_HELD + name] / self.per_node[name] for name in names] or [jobs["size"]]
        jobs["node_share"] = max(shares, key=lambda share: float(share @ jobs["run_time"]))
        for name in names if is_known(jobs["wait"]).any() else ():
            if peaks[name] > (total := self.per_node[name] * self.nodes) * (1 + 1e-9):
                shown = size_text if name == MEMORY else "{:,.10g}".format
                notes.append(
                    f"warning: the recorded use of {_noun(name)} exceeds the machine: "
                    f"{shown(peaks[name])} at once, where it has {shown(round(total))}"
                )

    def _with_amounts(self, log: Log) -> Rows:
        jobs = log.rows.copy()
        cores = filled(filled(jobs["cores"], jobs["requested_cores"]), 0)
        gpus = filled(jobs["gpus"], 0)
        has_gpus = GPUS in self._most and gpus.any()
        # A host that states no cores has one.
        if self._most[CORES] == 1 and (has_gpus or (cores > jobs["nodes"]).any()):
            self._note_dropped(CORES, cores > 0)
            cores = np.zeros(len(jobs))
        by_gpus = gpus / self._most.get(GPUS, math.inf)
        fewest = np.fmax(1, np.ceil(np.fmax(cores / self._most[CORES], by_gpus)))
        jobs["size"] = nodes = np.ceil(filled(jobs["nodes"], fewest))
        memory = filled(jobs["node_memory"] * nodes, jobs["memory"])
        memory = filled(
            memory, jobs["core_memory"] * filled(jobs["cores"], jobs["requested_cores"])
        )
        stated = {CORES: cores, GPUS: gpus, MEMORY: filled(memory, 0)}
        if not self._target.counts_memory and stated.pop(MEMORY).any():
            self._notes.append(
                "memory limits nothing, since SelectTypeParameters does not count it"
            )
        for column in [name for name in jobs.columns if name.startswith((OF_NODE, OF_CLUSTER))]:
            known = self._target.cluster if column.startswith(OF_CLUSTER) else self._most
            name = _known(column.partition("/")[2], known) or column
            stated[name] = stated.get(name, 0) + filled(jobs[column], 0)
        for name, amounts in stated.items():
            if name not in self._most and name not in self._target.cluster:
                self._note_dropped(name, amounts > 0)
            elif amounts.any():
                jobs[_HELD + name] = amounts
        jobs["unused_gpus"] = only_where((gpus > 0) & (not has_gpus), gpus)
        jobs["is_exclusive"] = jobs["is_exclusive"] | self._got_whole_nodes(jobs)
        self._keep_known(jobs, "gpu_types", "GPU type", {kind.gpu_type for kind in self._kinds})
        self._keep_known(jobs, "features", "feature", {f for k in self._kinds for f in k.features})
        if has_gpus and not cores.any():
            return log.tally.skip(jobs, gpus == 0, "no GPUs, and cores are not counted")
        if not cores.any():
            self._notes.append("warning: without cores or GPUs to count, jobs hold whole nodes")
            jobs.fill("is_exclusive", True)
        return jobs

    def _got_whole_nodes(self, jobs: Rows) -> Array:
        """Slurm gives such a job more than it asked for, but so does rounding up to whole cores."""
        if not self._target.shares_nodes:
            return np.ones(len(jobs), bool)
        each = jobs["cores"] / jobs["nodes"]
        sizes = [kind.cores for kind in self._kinds] + [np.fmax.reduce(each)]
        is_more = jobs["cores"] > jobs["requested_cores"] + jobs["nodes"]
        return np.asarray(is_more & np.isin(each, sizes))

    def _note_dropped(self, name: str, asks: Array) -> None:
        if asks.any():
            advice = "" if self._target.hardware else _ADVICE.get(name, "")
            self._notes.append(
                f"{counted(asks.sum(), 'job')} asked for {_noun(name)}, which the machine does not "
                f"state, so that limits nothing{advice and f'; see {advice}'}"
            )

    def _keep_known(self, jobs: Rows, column: str, noun: str, known: Collection[str]) -> None:
        def kept(text: str) -> str:
            return " ".join(sorted({_known(name, known) for name in text.split()} - {""}))

        stated, jobs[column] = jobs[column], mapped(jobs[column], kept)
        if column == "gpu_types":  # any one of them will do
            stated = np.where(jobs[column] == "", stated, "")
        lacking = mapped(stated, lambda text: [n for n in text.split() if not _known(n, known)])
        if names := sorted({name for names in lacking.tolist() for name in names}):
            self._notes.append(
                f"{counted(int(np.count_nonzero(lacking)), 'job')} asked for a {noun} that no node "
                f"has, so that limits nothing: {listed(names)}"
            )

    def add_requests(self, jobs: Rows) -> Array:
        """Sets `request`, and `size` and `most_nodes` as its bounds. Returns the jobs too large."""
        nodes, fewest = jobs["size"], jobs["requested_nodes"]
        is_spread = (fewest < nodes) & ~jobs["is_exclusive"] & (jobs["job_line"] == 0)
        has_node_gpus = jobs["requested_gpus"] * nodes == jobs["gpus"] * fewest
        shapes = zip(
            nodes.astype(int).tolist(),
            np.where(is_spread, fewest, nodes).astype(int).tolist(),
            filled(jobs["cores_per_task"], 1).astype(int).tolist(),
            jobs["is_exclusive"].tolist(),
            is_known(jobs["node_memory"]).tolist(),
            has_node_gpus.tolist(),
            jobs["gpu_types"].tolist(),
            jobs["features"].tolist(),
            strict=True,
        )
        columns = {name.removeprefix(_HELD): jobs[name] for name in self.amounts}
        if CORES in columns:  # alone on its nodes, a job needs only what it asked for
            asked = np.fmin(columns[CORES], np.ceil(jobs["requested_cores"] / nodes) * nodes)
            columns[CORES] = np.where(jobs["is_exclusive"], asked, columns[CORES])
        totals = zip(*(column.tolist() for column in [nodes, *columns.values()]), strict=True)
        room = Room(self._counts, self._target.cluster)

        @cache
        def placed(
            shape: tuple[Any, ...], amounts: tuple[float, ...], has_parts: bool
        ) -> tuple[Request, int, int, int, bool]:
            job, held = _Shape(*shape), dict(zip(columns, amounts[1:], strict=True))
            request = _request(job, held, self._target.cluster)
            request = evenly_on(job.nodes, request) if has_parts else request
            least = most = job.nodes
            if job.fewest < job.nodes and request.tasks:
                most = request.tasks
                least = min(most, max(job.fewest, room.fewest_nodes(request)))
            fits = room.holds(request, least, most)
            if self._target.narrows_jobs and not fits:
                request, least, most = evenly_on(job.nodes, request), job.nodes, job.nodes
                fits = room.holds(request, 1, 1)
            return request, least, most, math.ceil(dict(request.amounts).get(GPUS, 0)), fits

        rows = np.array(list(map(placed, shapes, totals, (jobs["job_line"] > 0).tolist())), object)
        jobs["request"], jobs["most_nodes"] = rows[:, 0], rows[:, 2]
        jobs["size"], jobs["gpus_per_node"] = rows[:, 1].astype(float), rows[:, 3].astype(float)
        return ~rows[:, 4].astype(bool)


def _request(job: _Shape, held: dict[str, float], of_cluster: Collection[str]) -> Request:
    """`held` has the job's totals."""
    held = {name: amount for name, amount in held.items() if amount}
    once = {name: held.pop(name) for name in held.keys() & of_cluster}
    is_spread = job.fewest < job.nodes
    cores, gpus = held.get(CORES, 0.0), held.get(GPUS, 0.0)
    totals: dict[str, float] = {}
    if job.nodes > 1 and not job.is_exclusive:
        is_uneven = (is_spread and not job.has_node_gpus) or gpus % job.nodes
        if gpus >= job.nodes and gpus.is_integer() and is_uneven:
            totals[GPUS] = gpus
        if cores >= job.nodes and cores.is_integer() and (is_spread or totals or cores % job.nodes):
            totals[CORES] = cores
    tasks = int(totals.get(GPUS) or totals.get(CORES, 0))
    if GPUS not in totals and tasks % job.cores_per_task == 0 and is_spread:
        tasks = max(job.nodes, tasks // job.cores_per_task) if tasks else 0
    if totals and MEMORY in held and not job.has_node_memory:
        totals[MEMORY] = math.floor(held[MEMORY])
    if CORES in totals:
        totals[CORES] = cores * ONE // tasks * tasks / ONE  # a task has whole thousandths
    each = {name: held[name] for name in held.keys() - totals.keys()}
    return Request(
        amounts=named(on_each(each, job.nodes) | once),
        totals=named(totals),
        tasks=tasks,
        gpu_types=tuple(job.gpu_types.split()),
        features=tuple(job.features.split()),
        exclusive=job.is_exclusive,
    )


def _known(name: str, names: Collection[str]) -> str:
    """The machine's spelling of a name, or nothing."""
    return next((known for known in sorted(names) if known.casefold() == name.casefold()), "")


def _noun(name: str) -> str:
    return "GPUs" if name == GPUS else name
