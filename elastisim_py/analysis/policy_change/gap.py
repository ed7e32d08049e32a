"""The gap between two periods' ECDFs, and how much of it chance explains.

Jobs that queue together wait alike, so a thousand waits may hold the evidence of ten. Here the unit
of evidence is therefore not the job but the stretch: an equal part of a period's time.
"""

from __future__ import annotations

from functools import cache
from itertools import combinations, product
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

STRETCHES = 8
PAIRED_STRETCHES = 12
SMALLEST_GAP = 0.01
_STANDARD_ERRORS = 3.0
_GRID_POINTS = 128


class Sample(NamedTuple):
    """One measure in one period. A job's position is its submission, from 0 to 1 of the period.

    An interarrival time reaches back to the position `since`.
    """

    values: Floats
    positions: Floats
    since: Floats | None = None

    def halves(self) -> tuple[Sample, Sample]:
        """A value that spans the middle is in neither, like one that spans the change."""
        early = self.positions < 0.5
        late = (self.positions if self.since is None else self.since) >= 0.5
        return (
            Sample(self.values[early], self.positions[early] * 2),
            Sample(self.values[late], self.positions[late] * 2 - 1),
        )


class Lobe(NamedTuple):
    """A peak of the gap. A positive height means that the second period's values are higher."""

    place: int
    height: float

    @property
    def direction(self) -> Literal["higher", "lower"]:
        return "higher" if self.height > 0 else "lower"


class Crossing(NamedTuple):
    """`strength` is the lower of the peaks on its two sides."""

    value: float
    strength: float


class Gap:
    """`paired` says that both samples are of the same jobs, so that their stretches correspond."""

    def __init__(self, first: Sample, second: Sample, *, paired: bool) -> None:
        self._paired = paired
        self._stretches = PAIRED_STRETCHES if paired else STRETCHES
        self._values, self._weights = np.unique(
            np.concatenate([first.values, second.values]), return_counts=True
        )
        # For each period and stretch, the number of jobs at or below each value.
        self._counts = np.array([self._cumulative_counts(sample) for sample in (first, second)])
        totals = self._counts.sum(axis=1)
        self._ecdfs = totals / totals[:, -1:]
        self._heights = self._ecdfs[0] - self._ecdfs[1]
        self.width = float(np.abs(self._heights).max())

    def chance(self) -> float:
        """The share of all ways to deal the stretches to two periods that give as wide a gap."""
        ranks = np.cumsum(self._weights)
        grid = np.unique(np.searchsorted(ranks, np.linspace(1, ranks[-1], _GRID_POINTS)))
        counts = np.concatenate(self._counts[:, :, grid])
        jobs, deals = counts[:, -1], _deals(self._paired)
        # A deal's gap is its first period's excess over the pooled ECDF, up to a factor.
        excess = deals @ (counts - np.outer(jobs, counts.sum(axis=0) / jobs.sum()))
        sizes = deals @ jobs
        products = sizes * (jobs.sum() - sizes)
        usable = products > 0
        widths = np.abs(excess, out=excess).max(axis=1)[usable] * jobs.sum() / products[usable]
        return float(np.mean(widths >= widths[0] - 1e-9))

    def lobes(self) -> list[Lobe]:
        """The widest point, and the peaks that stand out from the noise. Their signs alternate."""
        sizes = np.abs(self._heights)
        stands_out = sizes >= np.maximum(_STANDARD_ERRORS * self._standard_errors(), SMALLEST_GAP)
        stands_out[sizes.argmax()] = True
        indices = np.flatnonzero(stands_out)
        turns = np.flatnonzero(np.diff(np.sign(self._heights[indices]))) + 1
        peaks = [int(run[sizes[run].argmax()]) for run in np.split(indices, turns)]
        return [Lobe(peak, float(self._heights[peak])) for peak in peaks]

    def crossing(self, left: Lobe, right: Lobe) -> Crossing:
        """Noise can make ECDFs cross many times. This is the one that parts the lobes best."""
        between = slice(left.place, right.place)
        area = np.cumsum(np.sign(left.height) * self._heights[between] * self._weights[between])
        beyond = right.place - int(area[::-1].argmax())
        return Crossing(float(self._values[beyond]), min(abs(left.height), abs(right.height)))

    def _cumulative_counts(self, sample: Sample) -> Floats:
        rows, columns = self._stretches, len(self._values)
        stretch = np.minimum((sample.positions * rows).astype(int), rows - 1)
        cells = stretch * columns + np.searchsorted(self._values, sample.values)
        counts = np.bincount(cells, minlength=rows * columns).reshape(rows, columns)
        return counts.cumsum(axis=1, dtype=np.float64)

    def _standard_errors(self) -> Floats:
        """Of the gap at each value, from how the stretches scatter around their period."""
        first, second = (
            (counts - counts[:, -1:] * ecdf) / counts[:, -1].sum()
            for counts, ecdf in zip(self._counts, self._ecdfs, strict=True)
        )
        squares = (first - second) ** 2 if self._paired else first**2 + second**2
        errors: Floats = np.sqrt(squares.sum(axis=0) * self._stretches / (self._stretches - 1))
        return errors


@cache
def _deals(paired: bool) -> Floats:
    """A row for each deal, the true one first, with 1 for the stretches of the first period.

    Paired stretches only trade places. Mirror images give the same gap, and are left out.
    """
    if paired:
        stays = np.array([(1.0, *rest) for rest in product((1, 0), repeat=PAIRED_STRETCHES - 1)])
        return np.hstack([stays, 1 - stays])
    chosen = np.array([(0, *r) for r in combinations(range(1, 2 * STRETCHES), STRETCHES - 1)])
    deals = np.zeros((len(chosen), 2 * STRETCHES))
    np.put_along_axis(deals, chosen, 1, axis=1)
    return deals
