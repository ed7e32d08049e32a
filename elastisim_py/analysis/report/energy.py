"""Energy in a report: its figures, power over time, and who used most."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from elastisim_py.analysis import power
from elastisim_py.analysis.metrics import ENERGY_METRICS, metric_of
from elastisim_py.analysis.pages import Page, bars, duration, lines, look, number, percent
from elastisim_py.analysis.pages.quantities import counted, rough_percent
from elastisim_py.analysis.pages.timeline import Marks
from elastisim_py.analysis.report.comparison import CLOCK, SOURCE, UNIT_NAMES, Comparison, Side
from elastisim_py.analysis.report.over_time import MOST_STEPS, add_steps, steps_in_view
from elastisim_py.analysis.sweeps.wording import scale_of
from elastisim_py.model.power import PowerState

CAP = "Power cap"
SERIES = {"carbon": ("Carbon intensity", "g CO2e/kWh"), "price": ("Price", "per kWh")}

_MOST_JOBS, _MOST_USERS = 10, 20
_TERMS = {
    "Idle energy": "the part that is no job's: that of free nodes and cores, of nodes that are "
    "off, and of boots."
}


class Curves(NamedTuple):
    """Steps over time, by name, in the unit of `axis`. `remark` says if they became means.

    `sides` has the number of the side that each is from.
    """

    axis: str
    steps: dict[str, pd.Series[float]]
    sides: dict[str, int]
    remark: str


def power_curves(comparison: Comparison, most: int) -> tuple[Curves, Curves]:
    """What the sides drew, and their caps, in one unit."""
    each = [power.power_draw(side.table.results) for side in comparison.sides]
    parts, remark = steps_in_view(comparison, each, most)
    scale = scale_of("peak_power", [steps.max() for steps in parts if steps is not None])
    axis = f"Power ({scale.unit})"
    drawn = Curves(axis, {}, {}, remark)
    for index, (side, steps) in enumerate(zip(comparison.sides, parts, strict=True)):
        if steps is not None:
            name = side.table.label if comparison.by else "Drawn"
            drawn.steps[name], drawn.sides[name] = steps / scale.divisor, index
    caps = _curves_of(comparison, "cap", CAP, most)
    scaled = {name: steps / scale.divisor for name, steps in caps.steps.items()}
    return drawn, caps._replace(axis=axis, steps=scaled)


def series_curves(comparison: Comparison, key: str, most: int) -> Curves:
    """One of `SERIES`. A constant would make no chart, and has no steps."""
    label, unit = SERIES[key]
    curves = _curves_of(comparison, key, label, most)._replace(axis=f"{label} ({unit})")
    varies = any(steps.round(9).nunique() > 1 for steps in curves.steps.values())
    return curves if varies else curves._replace(steps={})


def _curves_of(comparison: Comparison, key: str, label: str, most: int) -> Curves:
    """Sides that met the same series share one curve: that of the side that lasts longest."""
    each = [power.power_series(side.table.results, key) for side in comparison.sides]
    known = {index: steps for index, steps in enumerate(each) if steps is not None}
    longest = max(known, key=lambda index: comparison.sides[index].end, default=0)
    is_shared = all(steps.equals(known[longest].head(len(steps))) for steps in known.values())
    if is_shared:
        each = [steps if index == longest else None for index, steps in enumerate(each)]
    parts, remark = steps_in_view(comparison, each, most)
    curves = Curves(label, {}, {}, remark)
    for index, (side, steps) in enumerate(zip(comparison.sides, parts, strict=True)):
        if steps is not None:
            name = label if is_shared else f"{label} of {side.table.label}"
            curves.steps[name], curves.sides[name] = steps, index
    return curves


def sleep_marks(side: Side, names: list[str] | None) -> list[Marks]:
    """For a timeline: the nodes that are not on."""
    results = side.table.results
    periods = power.sleep_periods(results, names) if results and names else None
    if periods is None:
        return []
    periods = periods[(periods["end"] >= side.start) & (periods["start"] <= side.end)]
    periods = periods.assign(height=1, end=periods["end"].clip(upper=side.end))
    is_off = periods["state"] == PowerState.OFF.value
    kinds = [
        Marks("the node is off", look.OFF, periods[is_off], "box"),
        Marks("it boots or shuts down", look.INK, periods[~is_off], "line"),
    ]
    return [marks for marks in kinds if len(marks.rows)]


def energy_table(runs: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    """The figures of energy as text, with a column for each run's metrics. It may have no rows."""
    rows = []
    for key in ENERGY_METRICS:
        values = [metrics.get(key) for metrics in runs.values()]
        if any(value is not None for value in values):
            scale = scale_of(key, values)
            texts = [number(None) if value is None else scale.text(value, 4) for value in values]
            rows.append([metric_of(key).label, *texts])
    return pd.DataFrame(rows, columns=["Metric", *runs])


def add_energy(page: Page, comparison: Comparison) -> None:
    """Adds nothing unless a run had power figures."""
    sides = [side for side in comparison.sides if side.metrics.get("energy") is not None]
    if not sides:
        return
    page.heading("Energy")
    page.define(_TERMS)
    page.paragraph(" ".join(_in_words(sides)))
    table = energy_table({side.table.label: side.metrics for side in sides})
    if comparison.by:
        page.table(table)
    else:
        page.figures(dict(table.itertuples(index=False, name=None)))
    _add_curves(page, comparison, "Power over time", *power_curves(comparison, MOST_STEPS))
    for key, (label, _) in SERIES.items():
        _add_curves(page, comparison, label, series_curves(comparison, key, MOST_STEPS))
    sleeping = [power.sleeping_nodes(side.table.results) for side in comparison.sides]
    noun = f"{UNIT_NAMES[sides[0].table.unit]}s"
    add_steps(page, comparison, f"{noun} that are off, boot or shut down", noun, sleeping)
    _add_consumers(page, comparison)


def _in_words(sides: list[Side]) -> Iterator[str]:
    first, *others = sides
    energy = first.metrics["energy"] or 0.0
    subject = f"In {first.table.label}, the" if others else "The"
    text = f"{subject} nodes used {scale_of('energy', [energy]).text(energy)}"
    if energy:
        text += f", and {rough_percent((first.metrics['idle_energy'] or 0.0) / energy)} was idle"
    yield f"{text}."
    for side in others if energy else ():
        change = (side.metrics["energy"] or 0.0) / energy - 1
        amount = f"{rough_percent(change)} {'more' if change > 0 else 'less'}"
        yield f"In {side.table.label}, they used {amount if abs(change) > 1e-9 else 'as much'}."
    yield "These figures are of the whole run, from its first submission to its end."


def _add_curves(
    page: Page, comparison: Comparison, title: str, curves: Curves, caps: Curves | None = None
) -> None:
    if not curves.steps:
        return
    limits = caps.steps if caps else {}
    time, every = comparison.time_title, curves.steps | limits
    rows = pd.concat(
        pd.DataFrame({SOURCE: name, time: steps.index / comparison.seconds, curves.axis: steps})
        for name, steps in every.items()
    ).reset_index(drop=True)
    figure, data = lines(rows, time, curves.axis, by=SOURCE, steps=True)
    sides = curves.sides | (caps.sides if caps else {})
    for trace in figure.data:
        is_common = trace.name == CAP or (caps is None and len(every) == 1)
        trace.line.color = look.INK if is_common else look.color(sides[trace.name])
        trace.line.update(width=1.2, dash="dash" if trace.name in limits else "solid")
    figure.update_xaxes(range=[edge / comparison.seconds for edge in comparison.span])
    figure.update_yaxes(rangemode="tozero")
    figure.update_layout(height=260, showlegend=len(every) > 1)
    title += f" ({curves.remark})" if curves.remark else ""
    page.chart(title, figure, data, wide=True, clock=CLOCK)


def _add_consumers(page: Page, comparison: Comparison) -> None:
    each = [_with_energy(side) for side in comparison.sides]
    by_user = comparison.collect(
        None if jobs is None else jobs.groupby("user", as_index=False)[["energy"]].sum()
        for jobs in each
    )
    if len(by_user) and (by_user := by_user[by_user["user"] != ""])["user"].nunique() > 1:
        totals = by_user.groupby("user")["energy"].sum().sort_values(ascending=False, kind="stable")
        rows = pd.DataFrame({"user": totals.index[:_MOST_USERS]}).merge(by_user, on="user")
        scale = scale_of("energy", rows["energy"])
        rows[scale.title] = rows.pop("energy") / scale.divisor
        which = f": the {_MOST_USERS} who used most" if len(totals) > _MOST_USERS else ""
        chart = bars(rows.rename(columns={"user": "User"}), "User", scale.title, by=comparison.by)
        page.chart(f"Energy by user{which}", *chart, wide=True)
    if not comparison.by and (jobs := each[0]) is not None and jobs["energy"].any():
        _add_jobs(page, jobs, comparison.sides[0])


def _with_energy(side: Side) -> pd.DataFrame | None:
    joules = power.job_energies(side.table.results)
    return None if joules is None else side.jobs.assign(energy=side.jobs["id"].map(joules))


def _add_jobs(page: Page, jobs: pd.DataFrame, side: Side) -> None:
    most = jobs[jobs["energy"] > 0].nlargest(_MOST_JOBS, "energy")
    scale = scale_of("energy", most["energy"])
    watts = most["energy"] / most["run_time"]
    power_scale = scale_of("peak_power", watts)
    columns = {
        "Job": most["id"].astype(str),
        "ID in the log": most["original_id"],
        "User": most["user"],
        f"{UNIT_NAMES[side.table.unit]}s at start": most["size"].map(number),
        "Run time": most["run_time"].map(duration),
        "Mean power": watts.map(power_scale.text),
        "Energy": most["energy"].map(scale.text),
        "Share of the jobs' energy": (most["energy"] / jobs["energy"].sum()).map(percent),
    }
    table = pd.DataFrame({name: cells for name, cells in columns.items() if cells.any()})
    page.table(table, f"The {counted(len(most), 'job')} that used most")
