"""Finds the job of a log that samples belong to: by their node and time, or by their job's id."""

from __future__ import annotations

import re
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from elastisim_py.features.telemetry.analysis.store import Floats, Integers
from elastisim_py.features.telemetry.formats.columns import COMPUTE, JOB, NODE
from elastisim_py.formats.logs.log import Log
from elastisim_py.model.errors import InputError, listed
from elastisim_py.model.site_rules import expand_hosts

NO_JOB, SEVERAL_JOBS = -1, -2
_ABOUT = ["name", "user", "account"]


class Allocations:
    """`jobs` are those that may have used GPUs. Each holds nodes from `start` to before `end`."""

    def __init__(self, log: Log) -> None:
        self.jobs = jobs = _gpu_jobs(log)
        self.ids = pd.factorize(jobs["id"])  # a requeued job has several rows
        self.hosts: dict[str, int] = {}
        lists = {text: self._numbers(text, log.source) for text in jobs["node_list"].unique()}
        held = [lists[text] for text in jobs["node_list"]]
        hosts = np.fromiter(chain.from_iterable(held), np.int64)
        rows = np.repeat(np.arange(len(jobs)), list(map(len, held)))
        starts, ends = jobs["start"].to_numpy()[rows], jobs["end"].to_numpy()[rows]
        self.times = np.unique([starts, ends])

        # Each start adds a job to its node, and each end takes it off. Where that leaves one job,
        # the sum of the rows is that job's row.
        changes = np.concatenate([self._moments(hosts, starts), self._moments(hosts, ends)])
        order = np.argsort(changes)
        counts = np.repeat([1, -1], len(rows))[order].cumsum()
        sums = np.concatenate([rows, -rows])[order].cumsum()
        self._changes = changes[order]
        self._holders = np.select([counts == 1, counts > 1], [sums, SEVERAL_JOBS], NO_JOB)
        self._sizes = {text: len(numbers) for text, numbers in lists.items()}
        self.unknown_nodes: set[str] = set()

    def _numbers(self, text: str, place: str) -> list[int]:
        try:
            names = dict.fromkeys(name.lower() for name in expand_hosts(text))
        except ValueError as error:
            raise InputError(f"{place}: {error}") from None
        return [self.hosts.setdefault(name, len(self.hosts)) for name in names]

    def _moments(self, hosts: Integers, times: Floats) -> Integers:
        """Whole numbers that sort by node, then by time."""
        return hosts * (len(self.times) + 1) + np.searchsorted(self.times, times, "right")

    def holders(self, nodes: pd.Series[str], times: Floats) -> Integers:
        """The row of each sample's job, `NO_JOB` or `SEVERAL_JOBS`."""
        codes, names = pd.factorize(nodes)
        hosts = np.array(list(map(self._number_of, names.tolist())), np.int64)[codes]
        # Before the first change, the index -1 finds the last one, which leaves no job either.
        latest = np.searchsorted(self._changes, self._moments(hosts, times), "right") - 1
        return self._holders[latest]

    def _number_of(self, name: str) -> int:
        """An exporter's name for a node may have a domain and a port."""
        for spelling in (name, name.partition(":")[0], re.split("[.:]", name)[0]):
            if spelling.lower() in self.hosts:
                return self.hosts[spelling.lower()]
        self.unknown_nodes.add(name)
        return -1

    def host_of(self, path: Path) -> str | None:
        """The node in the name of a file, as in `dcgm_gpu-01_monday.csv`, or else of its folder."""
        return self._host_in(path.name) or self._host_in(path.absolute().parent.name)

    def _host_in(self, name: str) -> str | None:
        words = re.split(r"([-_. ])", name.lower())
        ends = range(0, len(words), 2)
        parts = ("".join(words[first : last + 1]) for first in ends for last in ends)
        return max(filter(self.hosts.__contains__, parts), key=len, default=None)

    def are_allocated(self, gpus: pd.DataFrame) -> pd.Series[bool]:
        """A log says how many GPUs a job had, but not which: on each node, the busiest count."""
        jobs = self.jobs
        nodes = jobs["node_list"].map(self._sizes)
        counts = np.ceil(jobs["gpus"] / nodes).groupby(jobs["id"]).max()
        ranks = gpus.groupby([JOB, NODE])[f"{COMPUTE}_mean"].rank(method="first", ascending=False)
        return ~(ranks > gpus[JOB].map(counts).astype(float))


def records_of(ids: pd.Series[str], log: Log, notes: list[str]) -> pd.DataFrame:
    """The name, user and account of each job, or empty texts.

    An id may be the log's own (`5_0`), or the number that Slurm tells the job itself (`8`).
    """
    named = pd.concat([log.jobs.set_index(key)[_ABOUT] for key in ("id", "raw_id")])
    named = named[~named.index.duplicated(keep="last")]
    if len(unknown := ids[~ids.isin(named.index)]):
        remark = f"{log.source}: it has no job {listed(unknown, 4)}"
        if (log.jobs["raw_id"] == "").all() and log.jobs["id"].str.contains(r"\d[_+]\d").any():
            remark += "; to find the tasks of arrays by their own numbers, ask sacct for JobIDRaw"
        notes.append(remark)
    return named.reindex(ids, fill_value="").set_axis(ids.index)


def _gpu_jobs(log: Log) -> pd.DataFrame:
    start = (log.epoch or 0.0) + log.jobs["submit"] + log.jobs["wait"]
    end = start + log.jobs["run_time"] + log.jobs["suspended"]  # a suspended job keeps its GPUs
    jobs = log.jobs[["id", "node_list", "gpus"]].assign(start=start, end=end)
    # A site that does not account for GPUs shows none for any job.
    jobs = jobs[jobs["gpus"] != 0] if (jobs["gpus"] > 0).any() else jobs.assign(gpus=np.nan)
    jobs = jobs[(jobs["node_list"] != "") & jobs["start"].notna()].drop_duplicates()
    if jobs.empty:
        raise InputError(
            f"{log.source}: no job in it has both a start and a list of nodes. "
            "With sacct, ask for JobID, Submit, Start, End, NodeList and AllocTRES"
        )
    return jobs
