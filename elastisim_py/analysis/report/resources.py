"""The section on each resource of a run whose jobs ask for `resources`."""

from __future__ import annotations

import pandas as pd

from elastisim_py.analysis.pages import Page, number, percent
from elastisim_py.analysis.report.comparison import Comparison
from elastisim_py.analysis.report.over_time import add_steps
from elastisim_py.model.request import IN_BYTES
from elastisim_py.model.resource_metrics import metric_keys, resource_noun

_STRANDED = (
    "what no job used while at least one waited that might have started. The rest of a node was "
    "too small, another resource was short, a job had the node alone, or the policy kept it free."
)
_BINARY_UNITS = {"PiB": 2**50, "TiB": 2**40, "GiB": 2**30, "MiB": 2**20, "KiB": 2**10}


def add_resources(page: Page, comparison: Comparison) -> None:
    """A table of all resources, and two charts of each that any job used."""
    rows = [
        {
            **({"Run": side.table.label} if comparison.by else {}),
            "Resource": resource_noun(name),
            "Capacity": _amount(name, total),
            "Used": percent(side.metrics.get(metric_keys(name)[0])),
            "Stranded": percent(side.metrics.get(metric_keys(name)[1])),
        }
        for side in comparison.timed
        if side.table.shares
        for name, total in side.table.shares.totals.items()
    ]
    if not rows:
        return
    page.heading("Resources")
    page.define({"Stranded": _STRANDED})
    page.table(pd.DataFrame(rows))
    each = [side.table.shares for side in comparison.sides]
    used = [name for s in each if s for name in s.totals if s.amounts[name].any()]
    for name in dict.fromkeys(used):
        courses = [100 * s.course(name) if s and name in s.totals else None for s in each]
        noun = resource_noun(name)
        for column, title in (("used", f"Use of {noun}"), ("stranded", f"Stranded {noun}")):
            series = [None if course is None else course[column] for course in courses]
            add_steps(page, comparison, title, f"{column.title()} (%)", series, wide=False)


def _amount(resource: str, amount: float) -> str:
    if resource not in IN_BYTES:
        return number(amount)
    unit = next((unit for unit, size in _BINARY_UNITS.items() if amount >= size), "B")
    return f"{number(amount / _BINARY_UNITS.get(unit, 1))} {unit}"
