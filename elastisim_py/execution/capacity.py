"""Refuses a burst-buffer task whose bytes do not fit."""

from __future__ import annotations

import math

from elastisim_py.execution.layout import RankLayout
from elastisim_py.model.platform import NodeType
from elastisim_py.model.request import BURST_BUFFER
from elastisim_py.resources.operations import CannotRunError

_ROUNDING = 1 + 1e-12


def check_capacity(layout: RankLayout, amounts: list[float]) -> None:
    """`amounts` are the bytes of each rank of each cohort, in one iteration."""
    machine, shares, request = layout.machine, layout.allocation.shares, layout.spec.resources
    moved = list(zip(layout.cohorts, amounts, strict=True))
    striped = [
        (cohort, amount)
        for cohort, amount in moved
        if cohort.host.hardware.type is NodeType.COMPUTE_NODE_WIDE_STRIPED_BB
    ]
    stripes = (
        math.fsum(amount * len(cohort.ranks) for cohort, amount in striped) / layout.size.nodes
    )
    for cohort, amount in moved:
        host = cohort.host
        is_striped = host.hardware.type is NodeType.COMPUTE_NODE_WIDE_STRIPED_BB
        on_disk, place = stripes + (0.0 if is_striped else amount), f"on {host.name}"
        if shares is not None:
            share = machine.burst_buffer_of(shares[cohort.ranks[0]])
            _check(on_disk, share, place, "the job's share of that burst buffer is")
        _check(on_disk, host.hardware.burst_buffer_capacity, place, "that burst buffer holds")
    if request and machine.inventory and BURST_BUFFER in machine.inventory.cluster_names:
        total = math.fsum(amount * len(cohort.ranks) for cohort, amount in moved)
        share = dict(request.amounts + request.totals).get(BURST_BUFFER, 0.0)
        _check(total, share, "in all", "the job's share of the cluster's burst buffer is")


def _check(amount: float, limit: float, place: str, what: str) -> None:
    """A limit of 0 is none."""
    if limit and amount > limit * _ROUNDING:
        raise CannotRunError(f"it moves {amount:,.0f} bytes {place}, but {what} {limit:,.0f}")
