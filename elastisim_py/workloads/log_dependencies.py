"""Finds the jobs that a log's `depends_on` refers to, although its ids need not be unique."""

from __future__ import annotations

from elastisim_py.formats.logs.rows import Rows
from elastisim_py.formats.logs.tally import Tally


def name_dependencies(jobs: Rows, tally: Tally) -> tuple[list[str], list[tuple[str, ...]]]:
    """A unique name for each job that another waits for, and each job's parents.

    An id can mean several jobs: the tasks of an array, or the attempts of a requeued job. Of those,
    a job waits for the ones that the log shows ended when it started. If it shows none, the latest
    earlier one counts, unless a `?` after the id marks it as one of several alternatives.
    """
    names, parents = [""] * len(jobs), [tuple[str, ...]()] * len(jobs)
    words = {word.rstrip("?") for text in set(jobs["depends_on"]) for word in text.split()}
    meant: dict[str, list[int]] = {word: [] for word in words}
    ids = jobs["id"].tolist() if words else []
    for position, own in enumerate(ids):
        for word in {own, own.partition("_")[0]} & words:
            meant[word].append(position)
    starts = jobs["submit"] + jobs["wait"]
    ends = starts + jobs["run_time"]
    taken: set[str] = set()

    def name_of(position: int) -> str:
        if not names[position]:
            name = ids[position]
            names[position] = f"{name} #{position}" if name in taken else name
            taken.add(name)
        return names[position]

    def parents_of(child: int, word: str) -> list[int]:
        others = meant[word.rstrip("?")]
        start = starts[child]
        ended = [p for p in others if ends[p] <= start and (starts[p], p) < (start, child)]
        earlier = [p for p in others if p < child and not word.endswith("?")]
        return ended or list({ids[position]: position for position in earlier}.values())

    lost = []
    for child, text in enumerate(jobs["depends_on"] if words else ()):
        found = [parents_of(child, word) for word in text.split()]
        parents[child] = tuple(dict.fromkeys(name_of(p) for some in found for p in some))
        if not all(found):
            lost.append(jobs.lines[child])
    tally.repair_lines(lost, "a dependency is dropped: it is on no earlier job of the log")
    return names, parents
