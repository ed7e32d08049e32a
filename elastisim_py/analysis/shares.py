"""What the jobs of a run had of each resource, from its tables `shares` and `waiting_periods`."""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from elastisim_py.analysis.interruptions import read_interruptions, read_outages
from elastisim_py.analysis.node_intervals import (
    Array,
    cut_ranges,
    joined_stays,
    node_list_reader,
    node_names,
    ranges_of,
    read_attempts,
)
from elastisim_py.analysis.result_folder import ResultFolder
from elastisim_py.model.errors import InputError
from elastisim_py.model.platform import Health
from elastisim_py.model.request import CORES, GPUS
from elastisim_py.model.tables import SHARE_COLUMNS

_TABLES = ("attempts", "shares", "waiting_periods")
# A whole node, where shares are means over several resources. All up to 16 divide it.
_FINE_STEPS = 720720


class Shares:
    """`rows` has those of the table `shares`, with their attempts' `Start` and `End`.

    `amounts` has the same rows, and a column for each resource. `totals` has the machine's.
    """

    def __init__(self, results: ResultFolder) -> None:
        self._summary, self._path = results.summary, results.paths["shares"]
        attempts = read_attempts(results.paths["attempts"])[["Job", "Attempt", "Start", "End"]]
        self.rows = results.read("shares").merge(attempts, on=["Job", "Attempt"])
        self._waiting = results.read("waiting_periods")
        self._outages = read_outages(results)
        self._suspensions = read_interruptions(results).query("kept != ''")
        try:
            stated = self._summary["resources"]
            self.totals = {name: float(total) for name, total in stated["total"].items()}
            self._kinds = {nodes: dict(has) for nodes, has in stated["nodes"].items()}
            others = _amounts_in(self.rows["Others"], self.totals)
            self._kept = _amounts_in(self._suspensions["kept"], self.totals)
            columns = {
                name: self.rows[SHARE_COLUMNS[name]].fillna(0)
                if name in SHARE_COLUMNS
                else others[name]
                for name in self.totals
            }
        except (AttributeError, KeyError, TypeError, ValueError):
            problem = (
                "its column Others, the column Kept of interruptions, or 'resources' in its "
                "summary is not as a run writes it"
            )
            raise InputError(f"{self._path}: {problem}") from None
        self.amounts = pd.DataFrame(columns, index=self.rows.index)
        self._is_on_nodes = self.rows["Nodes"] > 0
        self._is_sharing = self._is_on_nodes & (self.rows["Exclusive"] == 0)

    @staticmethod
    def are_in(results: ResultFolder) -> bool:
        """Not for a run without `resources`, or one whose tables were not kept."""
        return results.has(*_TABLES)

    @property
    def has_sharing(self) -> bool:
        """Whether any job left the rest of its nodes to others."""
        return bool(self._is_sharing.any())

    @cached_property
    def size_resource(self) -> str | None:
        """What the sizes of the jobs are best counted in: GPUs or cores, if all have some."""
        named = self.amounts[self._is_on_nodes].all()
        return next((name for name in (GPUS, CORES) if named.get(name, False)), None)

    def used(self, resource: str) -> pd.DataFrame:
        """`id`, `attempt`, `start`, `end` and `size`: how much of it jobs had, and when.

        What a job kept while it was suspended has the attempt 0.
        """
        rows = self.rows
        size = self.amounts[resource] * rows["Nodes"].clip(lower=1)
        columns = {"id": "Job", "attempt": "Attempt", "start": "Start", "end": "End"}
        used = pd.DataFrame({key: rows[name] for key, name in columns.items()}).assign(size=size)
        kept = self._suspensions.assign(attempt=0, size=self._kept[resource])
        return pd.concat([used, kept.loc[kept["size"] > 0, used.columns]], ignore_index=True)

    def course(self, resource: str) -> pd.DataFrame:
        """The shares of it that were `used` and `stranded`, by the time from which they hold."""
        used, waiting = self.used(resource), self._waiting
        queue = pd.DataFrame({"start": waiting["Start"], "end": waiting["End"], "size": 1.0})
        parts = [used, self._down(resource), queue]
        edges = [rows[edge].to_numpy(float) for rows in parts for edge in ("start", "end")]
        times, place = np.unique(np.concatenate(edges), return_inverse=True)
        places = np.split(place, np.cumsum([2 * len(rows) for rows in parts[:-1]]))
        levels = []
        for rows, at in zip(parts, places, strict=True):
            # In thousandths all amounts are whole, so that the sums come back to 0.
            sizes = (rows["size"].to_numpy(float) * 1000).round()
            levels.append(np.bincount(at, np.append(sizes, -sizes), len(times)).cumsum() / 1000)
        share, down = ((level / self.totals[resource]).clip(0, 1) for level in levels[:2])
        stranded = (1 - share - down).clip(min=0) * (levels[2] > 0)
        course = pd.DataFrame({"used": share, "stranded": stranded}, index=times)
        return course.drop(index=np.inf, errors="ignore")

    def _down(self, resource: str) -> pd.DataFrame:
        """`start`, `end` and `size` of what was out of reach on nodes that were down."""
        down = self._outages[self._outages["state"] == Health.DOWN.value]
        if down.empty:
            return down.assign(size=0.0)
        capacity = pd.Series(self._capacities([resource])[:, 0], index=self.node_names)
        return down.assign(size=down["node"].map(capacity).fillna(0))

    def _capacities(self, resources: list[str]) -> Array:
        """A row for each node, and a column for each resource."""
        read = node_list_reader(self.node_names, self._path)
        capacity = np.zeros((len(self.node_names), len(resources)))
        for nodes, kind in self._kinds.items():
            for first, stop in read(nodes):
                capacity[first:stop] = [kind.get(name, 0) for name in resources]
        return capacity

    @cached_property
    def height_resources(self) -> list[str]:
        """What a job's part of a node is measured by: one that all name, or else all of them."""
        of_nodes = [name for name in self.totals if any(name in k for k in self._kinds.values())]
        sharing = self.amounts.loc[self._is_sharing, of_nodes]
        in_order = sorted(of_nodes, key=lambda name: name != GPUS)
        common = [name for name in in_order if sharing[name].all()]
        return common[:1] or [name for name in of_nodes if sharing[name].any()]

    @cached_property
    def node_names(self) -> list[str]:
        return node_names(self._summary, self._path)

    @cached_property
    def stays(self) -> pd.DataFrame:
        """Rows like `NodeIntervals.jobs`. Of each of the nodes, the job had `part` of `whole`."""
        names = self.node_names
        read = node_list_reader(names, self._path)
        resources = self.height_resources
        capacity = self._capacities(resources)
        rows = self.rows[self._is_on_nodes]
        ranges = ranges_of(rows.assign(Job=rows.index), read)
        unlike = np.flatnonzero(np.diff(capacity, axis=0).any(axis=1)) + 1
        ranges = cut_ranges(ranges, np.concatenate([[0], unlike, [len(names)]]))
        row, has = ranges["job"].to_numpy(), capacity[ranges["first"].to_numpy()]
        amounts = self.amounts[resources].to_numpy()[row]
        if len(resources) == 1:
            part, whole = np.round(1000 * amounts[:, 0]), np.round(1000 * has[:, 0])
        else:
            fractions = (amounts / np.where(has > 0, has, 1)).sum(axis=1)
            fractions /= (has > 0).sum(axis=1).clip(min=1)
            part, whole = np.floor(fractions * _FINE_STEPS + 1e-6), np.full(len(row), _FINE_STEPS)
        whole = whole.clip(min=1)
        part = np.where(self._is_sharing.to_numpy()[row], part.clip(min=1), whole)
        # A stay goes on through a resize if the job's part of the node is the same.
        keys = pd.DataFrame({"job": self.rows["Job"].to_numpy()[row], "part": part, "whole": whole})
        numbers = keys.groupby(list(keys.columns), sort=False).ngroup().to_numpy()
        stays = joined_stays(ranges.assign(job=numbers).reset_index(drop=True), len(names))
        by_number = keys.drop_duplicates(ignore_index=True).astype("int64")
        return stays.rename(columns={"job": "number"}).join(by_number, on="number")


def _amounts_in(cells: pd.Series[str], names: Iterable[str]) -> dict[str, Array]:
    """A column for each name, from cells of JSON."""
    codes, texts = pd.factorize(cells)
    parsed = [dict(json.loads(text or "{}")) for text in texts]
    return {name: np.array([each.get(name, 0) for each in parsed], float)[codes] for name in names}
