"""Without an index, nvidia-smi lists its GPUs in turn: a burst of rows, then a pause."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from elastisim_py.model.errors import InputError

_MOST_GPUS = 32
_CLEAR_SHARE = 0.8
_SLOWEST_QUERY = 0.08  # seconds, for one GPU; a few milliseconds are usual
_CHECKED_TURNS = 10


def gpus_in_turn(times: NDArray[np.float64]) -> int | None:
    """The number of rows between two pauses, or None if the times do not tell."""
    gaps = np.abs(np.diff(times))
    if not gaps.any():
        return len(times) if len(times) <= _MOST_GPUS else None
    for count in range(2, min(_MOST_GPUS, len(gaps)) + 1):
        turns = gaps[: len(gaps) // count * count].reshape(-1, count)
        pauses = turns[:, -1] > 2 * turns[:, :-1].max(axis=1)
        if pauses.mean() >= _CLEAR_SHARE and np.median(turns[:, :-1]) < _SLOWEST_QUERY:
            return count
    usual = np.median(gaps)
    is_steady = np.mean(np.abs(gaps - usual) < usual / 2) >= _CLEAR_SHARE
    return 1 if is_steady and usual >= _SLOWEST_QUERY else None


def check_turns(
    times: NDArray[np.float64], lines: NDArray[np.int64], count: int, place: object
) -> None:
    """One lost row would give each later one to the wrong GPU. `times` begins with a first GPU."""
    gaps, size = np.abs(np.diff(times)), count * _CHECKED_TURNS
    if count > 1 and len(gaps) >= size:
        stretches = gaps[: len(gaps) // size * size].reshape(-1, _CHECKED_TURNS, count)
        usual = np.median(stretches, axis=1)
        if len(wrong := np.flatnonzero(usual[:, :-1].max(axis=1) > 2 * usual[:, -1])):
            raise InputError(
                f"{place}:{lines[wrong[0] * size]}: from about here the rows do not come in turns "
                f"of {count} GPUs, and they name none. Cut the file, or add index to --query-gpu"
            )
