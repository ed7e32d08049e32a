"""Finds a network's parameters from measured step times."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pandas import DataFrame
from scipy.optimize import least_squares

from elastisim_py.features.training.model import (
    GPU_LINK_BANDWIDTH,
    GPU_SPEED,
    NETWORK_BANDWIDTH,
    Parameters,
)

_Floats = NDArray[np.float64]

# Errors beyond this count about linearly, so that one disturbed measurement cannot drag the fit.
_NOISE = 0.05
# A parameter that is one unit from its usual value costs as much as this error in one row.
_PULL = 0.03
_STARTS = 6
_DIGITS = 6


class _Range(NamedTuple):
    """In the units of `_units`. Where the rows cannot tell, a parameter stays at `usual`."""

    usual: float
    least: float = 0.0
    most: float = np.inf


_RANGES = {
    "sample_flops": _Range(0.8),
    "update_flops": _Range(0.1),
    "host_contention": _Range(0.0, most=2.0),
    "jitter": _Range(0.0, most=1.0),
    "overlap": _Range(2 / 3, most=1.0),
    "local_bytes": _Range(0.05),
    "gradient_bytes": _Range(0.2),
    "link_contention": _Range(0.0, most=1.0),
    "connections": _Range(1.5, 1.0, 8.0),
    "latency": _Range(0.0),
}


def fit_parameters(rows: DataFrame) -> Parameters:
    """`rows` has nodes, gpus_per_node, batch_size and step_time. Their order does not matter."""
    columns = ["nodes", "gpus_per_node", "batch_size", "step_time"]
    nodes, gpus, batch_size, real = rows.sort_values(columns)[columns].to_numpy(float).T
    usual, least, most = np.array([_RANGES[name] for name in Parameters._fields]).T
    units = np.array(_units(batch_size, real))
    # One count of several nodes shows what the network costs, but not how that grows.
    shows_growth = len(set(nodes) - {1}) > 1
    is_free = shows_growth | ~np.isin(Parameters._fields, ["connections", "latency"])

    def parameters_at(point: _Floats) -> Parameters:
        values = usual.copy()
        values[is_free] = point
        return Parameters(*(values * units))

    def residuals(point: _Floats) -> _Floats:
        errors = np.log(parameters_at(point).step_time(nodes, gpus, batch_size) / real)
        return np.concatenate([errors, _PULL * (point - usual[is_free])])

    # The two maxima of a step leave the cost with several minima.
    factors = np.random.default_rng(0).lognormal(0.0, 0.7, (_STARTS, len(usual)))
    factors[0] = 1.0
    starts = np.clip((usual + 0.05) * factors, least + 0.01, most - 0.01)
    bounds = least[is_free], most[is_free]
    fits = (
        least_squares(
            residuals, start, bounds=bounds, loss="soft_l1", f_scale=_NOISE, ftol=1e-6, max_nfev=100
        )
        for start in starts[:, is_free]
    )
    best = min(fits, key=lambda fit: fit.cost)
    return Parameters(
        *(float(f"{value:.{_DIGITS}g}") for value in parameters_at(best.x.round(_DIGITS)))
    )


def _units(batch_size: _Floats, step_time: _Floats) -> Parameters:
    """Amounts are measured in typical steps, so that fast and slow networks are fitted alike."""
    step = float(np.median(step_time))
    return Parameters(*[1.0] * len(Parameters._fields))._replace(
        sample_flops=float(np.min(step_time / batch_size)) * GPU_SPEED,
        update_flops=step * GPU_SPEED,
        local_bytes=step * GPU_LINK_BANDWIDTH,
        gradient_bytes=step * NETWORK_BANDWIDTH,
        latency=step,
    )
