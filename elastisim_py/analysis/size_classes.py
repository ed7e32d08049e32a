"""Jobs in a few classes by their size."""

from __future__ import annotations

import numpy as np
import pandas as pd

_MOST_SIZES = 10


def nominal_size(jobs: pd.DataFrame) -> pd.Series[float]:
    """What a job asked for is the same under every policy; what it got stands in if need be."""
    return jobs["requested_size"].fillna(jobs["size"])


def size_classes(size: pd.Series[float], unit: str) -> pd.Series[str]:
    """Each size by itself if there are few, or else ranges between powers of two."""
    title = f"Job size ({'GPU' if unit == 'gpu' else unit}s)"
    sizes = np.unique(size.dropna())
    if len(sizes) <= _MOST_SIZES:
        classes = size.map({value: f"{value:.10g}" for value in sizes})
        return classes.astype(pd.CategoricalDtype([f"{v:.10g}" for v in sizes])).rename(title)
    powers = int(np.ceil(np.log2(max(sizes[-1], 2))))
    step = -(-powers // _MOST_SIZES)
    tops = [2**power for power in range(0, powers + step, step)]
    tops[-1] = min(tops[-1], max(int(np.ceil(sizes[-1])), 2))
    lows = [1, *(top + 1 for top in tops[:-1])]
    names = [f"{low}-{top}" if low < top else f"{top}" for low, top in zip(lows, tops, strict=True)]
    return pd.cut(size, [-np.inf, *tops], labels=names).rename(title)
