"""What an agent sees of the cluster, and the default observation that is made of it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from elastisim_py.policies.agent import RUNNING, WAITING, Snapshot


def row_type(columns: dict[str, str]) -> np.dtype[np.void]:
    return np.dtype(list(columns.items()), align=True)


_WAITING, _RUNNING = row_type(WAITING), row_type(RUNNING)

# The columns of the default observation, each with the value that becomes 1.
_TOPS = {
    **dict.fromkeys(["pick", "wait", "grow", "shrink", "fits"], 1.0),
    "age": 1e7,
    "estimate": 1e7,
    "per_mille": 1e3,
    "gpus": 1e4,
    "cores": 1e6,
    "progress": 1.0,
    "growth": 1e3,
    "free_per_mille": 1e3,
    "queue_length": 1e4,
}
_PICK, _WAIT, _GROW, _SHRINK, _FITS, _AGE, _ESTIMATE, _SIZE, _GPUS, _CORES = range(10)
_PROGRESS, _GROWTH, _FREE, _QUEUE = range(10, 14)
_SCALES = (1 / np.log1p(list(_TOPS.values()))).astype(np.float32)
NUM_FEATURES = len(_TOPS)


class View(NamedTuple):
    """The cluster at a choice of the agent. docs/learning.md describes the fields.

    The tables are read-only structured arrays, as in `view.waiting["estimate"]`.
    """

    time: float
    num_nodes: int
    busy_nodes: float
    queue_length: int
    waiting: NDArray[Any]
    running: NDArray[Any]
    resizable: NDArray[Any]
    mask: NDArray[np.bool_]
    wait_action: int


def view_of(snapshot: Snapshot, wait_action: int) -> View:
    return View(
        *snapshot[:4],
        np.frombuffer(snapshot.waiting, _WAITING),
        np.frombuffer(snapshot.running, _RUNNING),
        np.frombuffer(snapshot.resizable, _RUNNING),
        np.frombuffer(snapshot.mask, np.bool_),
        wait_action,
    )


def default_observation(view: View) -> NDArray[np.float32]:
    """A row for each action, so that one small network can score them all. Values are 0 to 1."""
    wait, mask, waiting = view.wait_action, view.mask, view.waiting
    per_mille = 1000 / view.num_nodes
    table = np.zeros((len(mask), NUM_FEATURES), np.float32)
    rows = table[: len(waiting)]
    rows[:, _PICK] = mask[: len(waiting)]
    rows[:, _FITS] = waiting["fits"]
    rows[:, _AGE] = view.time - waiting["submit_time"]
    rows[:, _ESTIMATE] = waiting["estimate"]
    rows[:, _SIZE] = waiting["nodes"] * per_mille
    rows[:, _GPUS] = waiting["gpus"]
    rows[:, _CORES] = waiting["cores"]
    table[wait, _WAIT] = mask[wait]
    if len(jobs := view.resizable):
        for kind, first in (_GROW, wait + 1), (_SHRINK, wait + 2):
            actions = slice(first, first + 2 * len(jobs), 2)
            rows = table[actions]
            rows[:, kind] = mask[actions]
            rows[:, _AGE] = view.time - jobs["start_time"]
            rows[:, _ESTIMATE] = jobs["expected_end"] - view.time
            rows[:, _SIZE] = jobs["nodes"] * per_mille
            rows[:, _PROGRESS] = jobs["progress"]
            rows[:, _GROWTH] = jobs["nodes"] / jobs["min_nodes"] - 1
    table[:, _FREE] = max(0.0, view.num_nodes - view.busy_nodes) * per_mille
    table[:, _QUEUE] = view.queue_length
    table += 1
    np.log(table, out=table)
    table *= _SCALES
    return np.minimum(table, 1, out=table)
