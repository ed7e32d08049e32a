"""What a sweep's cases save in energy, emissions or cost, against how long their jobs wait."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice

import pandas as pd

from elastisim_py.analysis.pages import Page, look, scatter
from elastisim_py.analysis.pages.quantities import from_to, rough_percent
from elastisim_py.analysis.sweeps import series
from elastisim_py.analysis.sweeps.data import SweepData, differing_metrics
from elastisim_py.analysis.sweeps.layout import Layout, choose_layout
from elastisim_py.analysis.sweeps.wording import case_names, in_sentence, scale_of
from elastisim_py.formats.sweeps.folder import Label, label_text

_SAVED = ("emissions", "cost", "energy")
_MOST_SECTIONS = 6
_WAIT, _TURNAROUND = "mean_wait_time", "mean_turnaround_time"
_MOST_NAMED_POINTS = 24
_CASE = "Case"


def add_trade_offs(page: Page, sweep: SweepData) -> None:
    """Adds nothing unless the cases differ in energy, emissions or cost."""
    differing = differing_metrics(sweep)
    times = [_WAIT]
    if {"mean_run_time", "mean_interrupted_time"}.intersection(differing):
        times.append(_TURNAROUND)  # the wait is then not all that jobs lose
    pairs = [(time, saved) for saved in _SAVED if saved in differing for time in times]
    if not pairs:
        return
    layout = choose_layout(sweep.runs, sweep.axes, list(sweep.baseline))
    keys, sections = [*layout.colored, *layout.across], series.sections(sweep.table, layout)
    page.heading("Energy against waiting")
    page.paragraph(
        "A point is a case's mean over the seeds; the charts further down have the intervals. "
        "Lower left is better. A point is hollow if another case beats it on both axes."
    )
    if len(sections) > _MOST_SECTIONS:
        page.paragraph(f"These are {_MOST_SECTIONS} of {len(sections):,} settings.")
    for fixed, rows in islice(sections.items(), _MOST_SECTIONS):
        for time, saved in pairs:
            if len(cases := _cases(rows, keys, time, saved)) > 1:
                if time == _WAIT:
                    words = _in_words(cases, keys, saved, sweep.baseline)
                    page.paragraph(f"{fixed}: {words}" if fixed else words)
                _add_chart(page, cases, layout, time, saved, {"Setting": fixed} if fixed else {})


def _cases(rows: pd.DataFrame, keys: list[str], time: str, saved: str) -> pd.DataFrame:
    """The `keys`, and the means `x` of the time and `y` of the saving."""
    x, y = (rows[rows["metric"] == name].reset_index(drop=True) for name in (time, saved))
    return x[keys].assign(x=x["mean"], y=y["mean"]).dropna(subset=["x", "y"])


def _is_unbeaten(cases: pd.DataFrame) -> pd.Series[bool]:
    """Whether no other case is as low in both `x` and `y`, and lower in one."""
    points = cases[["x", "y"]].drop_duplicates().sort_values(["x", "y"])
    front = points[~(points["y"].cummin().shift() <= points["y"])]
    return cases["y"] == cases["x"].map(front.set_index("x")["y"])


def _in_words(
    cases: pd.DataFrame, keys: list[str], saved: str, baseline: Mapping[str, Label]
) -> str:
    """The lowest case against the baseline, if that is one case; or else against the quickest."""
    named = pd.DataFrame({"x": cases["x"], "y": cases["y"], "name": case_names(cases, keys)})
    other, lowest = (named.sort_values(order).iloc[0] for order in (["x", "y"], ["y", "x"]))
    which = "the case with the shortest wait"
    is_baseline = pd.Series(True, cases.index)
    for key in baseline.keys() & set(keys):
        is_baseline &= cases[key].map(label_text) == label_text(baseline[key])
    if is_baseline.sum() == 1:
        other, which = named[is_baseline].iloc[0], "the baseline"
    scale = scale_of(saved, cases["y"])
    if other["y"] == lowest["y"]:
        return f"{scale.label}: no case is lower than {which} ({other['name']})."
    saving = scale.text(other["y"] - lowest["y"])
    if lowest["y"] > 0:  # a cost can be negative
        saving = rough_percent(1 - lowest["y"] / other["y"])
    wait = "stays the same"
    if other["x"] != lowest["x"]:
        wait = f"goes {from_to(other['x'], lowest['x'])}"
    return (
        f"{scale.label}: the lowest case ({lowest['name']}) saves {saving} against {which} "
        f"({other['name']}), and the mean wait {wait}."
    )


def _add_chart(
    page: Page, cases: pd.DataFrame, layout: Layout, time: str, saved: str, about: dict[str, str]
) -> None:
    if layout.is_numeric:
        cases = cases.sort_values(layout.across, kind="stable")
    x, y = scale_of(time, cases["x"]), scale_of(saved, cases["y"])
    by = ", ".join(layout.colored) or None
    points = pd.DataFrame({x.title: cases["x"] / x.divisor, y.title: cases["y"] / y.divisor})
    points[_CASE], points["Unbeaten"] = case_names(cases, layout.across), _is_unbeaten(cases)
    if by:
        points[by] = case_names(cases, layout.colored)
    figure, shown = scatter(points, x.title, y.title, by=by, label=_CASE)
    for index, trace in enumerate(figure.data):
        own = shown[shown[by] == trace.name] if by else shown
        symbol = trace.marker.symbol
        symbols = [symbol if is_filled else f"{symbol}-open" for is_filled in own["Unbeaten"]]
        trace.marker.update(size=9, symbol=symbols)
        modes = ["markers"]
        if layout.is_numeric:
            modes.append("lines")
            trace.line = look.line(index) | {"width": 1}
        if len(shown) <= _MOST_NAMED_POINTS:
            modes.append("text")
            texts = cases.loc[own.index, layout.across[0]] if layout.is_numeric else own[_CASE]
            trace.update(hovertext=trace.text, text=list(map(str, texts)))
            trace.hovertemplate = trace.hovertemplate.replace("%{text}", "%{hovertext}")
            trace.update(textposition="top center", textfont={"size": 10}, cliponaxis=False)
        trace.mode = "+".join(modes)
    title = f"{y.label} against the {in_sentence(x.label)}"
    if layout.is_numeric:
        title += f", by {layout.across[0]}"
    page.chart(title, figure, shown, about=about)
