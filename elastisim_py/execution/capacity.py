"""Refuses a burst-buffer task whose bytes do not fit."""

from __future__ import annotations

import math

from elastisim_py.execution.layout import RankLayout
from elastisim_py.model.platform import NodeType
from elastisim_py.resources.operations import CannotRunError

_ROUNDING = 1 + 1e-12


def check_capacity(layout: RankLayout, amounts: list[float]) -> None:
    """`amounts` are the bytes of each rank of each cohort, in one iteration."""
    machine, shares = layout.machine, layout.allocation.shares
    moved = list(zip(layout.cohorts, amounts, strict=True))
    striped = [
        (cohort, amount)
        for cohort, amount in moved
        if cohort.host.hardware.type is NodeType.COMPUTE_NODE_WIDE_STRIPED_BB
    ]
    in_stripes = math.fsum(amount * len(cohort.ranks) for cohort, amount in striped)
    for cohort, amount in moved:
        host = cohort.host
        is_striped = host.hardware.type is NodeType.COMPUTE_NODE_WIDE_STRIPED_BB
        on_disk = in_stripes / layout.size.nodes + (0.0 if is_striped else amount)
        if shares is not None:
            share = machine.burst_buffer_of(shares[cohort.ranks[0]])
            _check(on_disk, share, host.name, "the job's share of that burst buffer is")
        _check(on_disk, host.hardware.burst_buffer_capacity, host.name, "that burst buffer holds")


def _check(amount: float, limit: float, host: str, what: str) -> None:
    """A limit of 0 is none."""
    if limit and amount > limit * _ROUNDING:
        raise CannotRunError(f"it moves {amount:,.0f} bytes on {host}, but {what} {limit:,.0f}")
