"""Finds the jobs that a log's `depends_on` refers to, although its ids need not be unique."""

from __future__ import annotations

import re

import numpy as np

from elastisim_py.formats.logs.log import AFTER_START, ALTERNATIVE, SINGLETON
from elastisim_py.formats.logs.rows import Array, Rows, only_where
from elastisim_py.formats.logs.tally import Tally

# Slurm notices a met dependency in its next pass, and holds a requeued job for two minutes.
_NOTICED_WITHIN, _REQUEUED_WITHIN = 60, 181
_MEMBER = re.compile(r"(?<=\d)[_+]\d+$")


class Dependencies:
    """Each job's `parents`, and in `names` a unique name for each job that is one.

    An id can mean several jobs: the tasks of an array, the components of a heterogeneous job, or
    the attempts of a requeued one. Of those, a job waits for the ones that the log shows ended when
    it started. If it shows none, the latest earlier one counts. `eligible` has each job's eligible
    time, or NaN where its submission or the ends of its parents explain that.
    """

    def __init__(self, jobs: Rows, tally: Tally) -> None:
        self.names, self.parents = [""] * len(jobs), [tuple[str, ...]()] * len(jobs)
        self.eligible: Array = only_where(jobs["eligible"] > jobs["submit"], jobs["eligible"])
        children = np.flatnonzero(jobs["depends_on"] != "").tolist()
        if not children:
            return
        self._jobs, self._ids, self._clusters = jobs, jobs["id"].tolist(), jobs["cluster"].tolist()
        starts = jobs["submit"] + jobs["wait"]
        self._starts = starts.tolist()
        self._ends = (starts + jobs["run_time"] + jobs["suspended"]).tolist()
        texts = set(jobs["depends_on"])
        words = {word.rstrip(ALTERNATIVE) for text in texts for word in text.split()}
        self._meant = self._rows_by_id(words | {_MEMBER.sub("", word) for word in words})
        self._namesakes = self._earlier_namesakes() if SINGLETON in words else {}
        self._skipped = {_MEMBER.sub("", own) for ids in tally.skipped_ids for own in ids}
        self._first_ends: dict[tuple[str, str], float] = {}  # of the tasks of each array
        for child in children:
            array = self._array_of(child)
            self._first_ends[array] = min(self._first_ends.get(array, np.inf), self._ends[child])
        self._taken: set[str] = set()
        self._dropped: dict[str, list[int]] = {}
        for child in children:
            self._resolve(child)
        for reason, rows in self._dropped.items():
            tally.repair_lines(jobs.lines[rows], f"a dependency is dropped: {reason}")

    def _rows_by_id(self, words: set[str]) -> dict[tuple[str, str], list[int]]:
        """By cluster and word. A task or component also has a number of its own."""
        meant: dict[tuple[str, str], list[int]] = {}
        for row, (own, raw) in enumerate(zip(self._ids, self._jobs["raw_id"], strict=True)):
            for word in {own, _MEMBER.sub("", own), *raw.split()} & words:
                meant.setdefault((self._clusters[row], word), []).append(row)
        return meant

    def _earlier_namesakes(self) -> dict[int, list[int]]:
        """For each singleton: the jobs of its name and user since the last such singleton."""
        jobs, found = self._jobs, {}
        since_last: dict[tuple[str, str, str], list[int]] = {}
        for row, key in enumerate(zip(self._clusters, jobs["user"], jobs["name"], strict=True)):
            if SINGLETON in jobs["depends_on"][row]:
                found[row] = since_last.pop(key, [])
            since_last.setdefault(key, []).append(row)
        return found

    def _resolve(self, child: int) -> None:
        parents: list[int] = []
        alternatives = []
        words = self._jobs["depends_on"][child].split()
        for word in words:
            rows = self._parents_by(word.rstrip(ALTERNATIVE), child)
            if not word.endswith(ALTERNATIVE):
                parents += rows
            elif rows:
                alternatives.append(rows)
        if alternatives:
            parents += min(alternatives, key=self._last_end)
        if len(alternatives) > 1:
            self._drop(child, "of its alternatives, only the one that ended first counts")
        self.parents[child] = tuple(dict.fromkeys(map(self._name_of, parents)))
        delay = _REQUEUED_WITHIN if self._ids[child] in words else _NOTICED_WITHIN
        if parents:
            end = self._last_end(parents)
            if not (self.eligible[child] > end + delay or self._was_throttled(child, end)):
                self.eligible[child] = np.nan

    def _array_of(self, row: int) -> tuple[str, str]:
        return self._clusters[row], self._ids[row].partition("_")[0]

    def _was_throttled(self, row: int, parents_end: float) -> bool:
        """Whether a task became eligible only when another of its array had ended."""
        first_end = self._first_ends[self._array_of(row)]
        return "_" in self._ids[row] and bool(parents_end < first_end <= self.eligible[row])

    def _parents_by(self, word: str, child: int) -> list[int]:
        if word == AFTER_START:
            return self._drop(child, "'after' waits for a job's start, which is not simulated")
        if word == SINGLETON:
            if not (self._jobs["name"][child] and self._jobs["user"][child]):
                return self._drop(child, "'singleton' needs the job's name and user")
            # Those that had ended before its submission still count, since they may be later here.
            return [row for row in self._namesakes[child] if not self._ran_beside(row, child)]
        rows = self._meant.get((self._clusters[child], word))
        whole = _MEMBER.sub("", word)
        if not rows and whole != word:  # aftercorr, or a component, of a job that has one row
            rows = self._meant.get((self._clusters[child], whole))
            rows = [row for row in rows or () if self._ids[row] == whole]
        if not rows:
            is_skipped = whole in self._skipped
            return self._drop(
                child, f"its job {'was skipped' if is_skipped else 'is not in the log'}"
            )
        start = self._starts[child]
        ended = [
            row
            for row in rows
            if self._ends[row] <= start and (self._starts[row], row) < (start, child)
        ]
        earlier = {self._ids[row]: row for row in rows if row < child}
        if not (ended or earlier):
            return self._drop(child, "its job was submitted later, and had not ended by its start")
        return ended or list(earlier.values())

    def _ran_beside(self, row: int, child: int) -> bool:
        return bool(self._ends[row] > self._starts[child])

    def _last_end(self, rows: list[int]) -> float:
        return float(max(self._ends[row] for row in rows))

    def _drop(self, child: int, reason: str) -> list[int]:
        self._dropped.setdefault(reason, []).append(child)
        return []

    def _name_of(self, row: int) -> str:
        if not self.names[row]:
            name = self._ids[row]
            self.names[row] = f"{name} #{row}" if name in self._taken else name
            self._taken.add(name)
        return self.names[row]
