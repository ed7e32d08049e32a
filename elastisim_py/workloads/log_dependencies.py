"""Finds the jobs that a log's `depends_on` refers to, although its ids need not be unique."""

from __future__ import annotations

import pandas as pd

from elastisim_py.formats.logs.tally import Tally


def name_dependencies(jobs: pd.DataFrame, tally: Tally) -> pd.DataFrame:
    """A unique `parent_name` for each job that another waits for, and each job's `parents`.

    An id means the latest job before with that id, or else all tasks of that array so far.
    """
    names, parents = [""] * len(jobs), [tuple[str, ...]()] * len(jobs)
    wanted = {word for text in jobs["depends_on"].unique() for word in text.split()}
    latest: dict[str, int] = {}
    tasks: dict[str, dict[str, int]] = {}
    taken: set[str] = set()
    lost = []
    ids = jobs["id"].tolist() if wanted else []

    def name_of(position: int) -> str:
        if not names[position]:
            name = ids[position]
            names[position] = f"{name} #{position}" if name in taken else name
            taken.add(name)
        return names[position]

    for position, (own, text) in enumerate(zip(ids, jobs["depends_on"], strict=False)):
        for word in text.split():
            found = [latest[word]] if word in latest else list(tasks.get(word, {}).values())
            parents[position] += tuple(map(name_of, found))
            if not found:
                lost.append(jobs.index[position])
        if own in wanted:
            latest[own] = position
        if (array := own.partition("_")[0]) in wanted:
            tasks.setdefault(array, {})[own] = position
    tally.repair_lines(lost, "it depends on no earlier job of the log: the dependency is dropped")
    return pd.DataFrame({"parent_name": names, "parents": parents}, jobs.index)
