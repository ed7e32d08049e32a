"""What a sweep's cases save in energy, emissions or cost, against how long their jobs wait."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from elastisim_py.analysis.pages import Page, look, scatter
from elastisim_py.analysis.pages.quantities import from_to, rough_percent
from elastisim_py.analysis.sweeps.data import SweepData, differing_metrics
from elastisim_py.analysis.sweeps.layout import Layout
from elastisim_py.analysis.sweeps.wording import case_names, in_sentence, scale_of

_SAVED = ("energy", "emissions", "cost")
_WAIT, _TURNAROUND = "mean_wait_time", "mean_turnaround_time"
_MOST_NAMED_POINTS = 24
_CASE = "Case"


def trade_offs(sweep: SweepData) -> list[tuple[str, str]]:
    """Pairs of a time and a saving. Where jobs run slower, the wait is not all that they lose."""
    differing = differing_metrics(sweep)
    times = [_WAIT]
    if {"mean_run_time", "mean_interrupted_time"}.intersection(differing):
        times.append(_TURNAROUND)
    return [(time, saved) for saved in _SAVED if saved in differing for time in times]


def add_trade_offs(
    page: Page, sweep: SweepData, rows: pd.DataFrame, layout: Layout, fixed: str
) -> None:
    """`rows` are those of the sweep's table in which the values that `fixed` names hold."""
    keys = [*layout.colored, *layout.across]
    pairs = {pair: _cases(rows, keys, *pair) for pair in trade_offs(sweep)}
    pairs = {pair: cases for pair, cases in pairs.items() if len(cases) > 1}
    if not pairs:
        return
    page.heading(f"Energy against waiting{fixed and f': {fixed}'}")
    sentences = [
        sentence
        for (time, saved), cases in pairs.items()
        if time == _WAIT
        for sentence in _in_words(cases, keys, saved)
    ]
    page.paragraph(" ".join(sentences))
    page.paragraph(
        "A point is a case's mean over the seeds; the charts further down have the intervals. "
        "Lower left is better. A point is filled unless another case is better in both."
    )
    for (time, saved), cases in pairs.items():
        _add_chart(page, cases, layout, time, saved, {"Setting": fixed} if fixed else {})


def _cases(rows: pd.DataFrame, keys: list[str], time: str, saved: str) -> pd.DataFrame:
    """The `keys`, and the means `x` of the time and `y` of the saving."""
    x, y = (rows[rows["metric"] == name].reset_index(drop=True) for name in (time, saved))
    return x[keys].assign(x=x["mean"], y=y["mean"]).dropna(subset=["x", "y"])


def is_unbeaten(cases: pd.DataFrame) -> pd.Series[bool]:
    """Whether no other case is as low in both `x` and `y`, and lower in one."""
    points = cases[["x", "y"]].drop_duplicates().sort_values(["x", "y"])
    front = points[~(points["y"].cummin().shift() <= points["y"])]
    return cases["y"] == cases["x"].map(front.set_index("x")["y"])


def _in_words(cases: pd.DataFrame, keys: list[str], saved: str) -> Iterator[str]:
    named = cases.assign(name=case_names(cases, keys))
    quickest, lowest = (named.sort_values(order).iloc[0] for order in (["x", "y"], ["y", "x"]))
    scale = scale_of(saved, cases["y"])
    label = in_sentence(scale.label)
    if quickest["y"] == lowest["y"]:
        yield f"The lowest {label} and the shortest wait come together, in {lowest['name']}."
        return
    saving = scale.text(quickest["y"] - lowest["y"])
    if lowest["y"] > 0:  # a cost can be negative
        saving = rough_percent(1 - lowest["y"] / quickest["y"])
    yield (
        f"Against the case with the shortest wait ({quickest['name']}), that with the lowest "
        f"{label} ({lowest['name']}) saves {saving}, and the mean wait goes "
        f"{from_to(quickest['x'], lowest['x'])}."
    )


def _add_chart(
    page: Page, cases: pd.DataFrame, layout: Layout, time: str, saved: str, about: dict[str, str]
) -> None:
    if layout.is_numeric:
        cases = cases.sort_values(layout.across, kind="stable")
    x, y = scale_of(time, cases["x"]), scale_of(saved, cases["y"])
    by = ", ".join(layout.colored) or None
    points = pd.DataFrame({x.title: cases["x"] / x.divisor, y.title: cases["y"] / y.divisor})
    points[_CASE], points["Unbeaten"] = case_names(cases, layout.across), is_unbeaten(cases)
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
