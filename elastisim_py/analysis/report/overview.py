"""What was run, and the metrics."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial

import pandas as pd

from elastisim_py.analysis.metrics import ENERGY_METRICS, INTERRUPTION_METRICS, METRICS, metric_of
from elastisim_py.analysis.naming import setup_of, unit_noun
from elastisim_py.analysis.pages import Page, duration, number, percent
from elastisim_py.analysis.pages.quantities import (
    counted,
    durations,
    in_a_row,
    node_time,
    rough_percent,
)
from elastisim_py.analysis.report.comparison import Comparison, Side
from elastisim_py.analysis.sweeps.wording import scale_of
from elastisim_py.formats.windows import Window
from elastisim_py.model.resource_metrics import metric_keys, resource_noun, resource_of

_ALWAYS_SHOWN = ("jobs", "killed", "rejected")
_HEADLINE = (
    *(*_ALWAYS_SHOWN, "failed", "unfinished", "makespan", "node_utilization", "gpu_utilization"),
    *("goodput", "preemptions", "node_failures"),
    *("mean_wait_time", "mean_eligible_wait_time", "p95_wait_time", "mean_turnaround_time"),
    *("mean_bounded_slowdown", "reconfigurations", "user_fairness", "energy", "emissions", "cost"),
)
_LOSSES = ("killed", "rejected", "failed", "unfinished")
_FORMATS: dict[str, Callable[[float | None], str]] = {
    "s": duration,
    "share": percent,
    "node-s": node_time,
}
_UNIX_EPOCH = datetime.fromtimestamp(0, UTC)


def _metric_text(key: str, value: float | None) -> str:
    if key in ENERGY_METRICS and value is not None:
        return scale_of(key, [value]).text(value)
    return _FORMATS.get(metric_of(key).unit, partial(number, digits=3))(value)


def answer(comparison: Comparison) -> str:
    """How long the jobs waited and how full the machine was; of several sides, which did best."""
    sides = [side for side in comparison.sides if side.metrics["mean_wait_time"] is not None]
    if not sides:
        return "No job is known to have started, so there are no waits to report."
    if len(comparison.sides) == 1:
        return _answer_for_one(sides[0])
    sentences = [_ranked(sides, "mean_wait_time", "mean wait")]
    if min(sides, key=_by("max_wait_time")) is not min(sides, key=_by("mean_wait_time")):
        sentences.append(_ranked(sides, "max_wait_time", "maximum wait"))
    if any(side.metrics.get("mean_interrupted_time") for side in sides):
        sentences.append("But a wait ends at the first start, and jobs were interrupted after it.")
        sentences.append(_ranked(sides, "mean_turnaround_time", "mean turnaround"))
    started = [int(side.jobs["wait"].count()) for side in sides]
    if len(set(started)) > 1:
        sentences.append(
            f"Mind that these are not the same jobs: between {min(started):,} and "
            f"{max(started):,} started."
        )
    return " ".join(sentences)


def _by(key: str) -> Callable[[Side], float]:
    return lambda side: side.metrics[key] or 0.0


def _ranked(sides: Sequence[Side], key: str, what: str) -> str:
    ordered = sorted(sides, key=_by(key))
    values = [side.metrics[key] for side in ordered]
    texts = durations(values)
    labels = [side.table.label for side in ordered]
    if len(sides) == 1:
        return f"Only {labels[0]} tells of waits. Its {what} is {texts[0]}."
    if len(set(texts)) == 1:
        return f"The {what} is the same in {in_a_row(labels)}: {texts[0]}."
    ties = texts.count(texts[0])
    others = [f"{text} in {label}" for text, label in zip(texts, labels, strict=True)][ties:]
    return (
        f"The {what} is shortest in {in_a_row(labels[:ties])}: {texts[0]}, against "
        f"{in_a_row(others, 5)}."
    )


def _answer_for_one(side: Side) -> str:
    metrics, started = side.metrics, counted(side.jobs["wait"].count(), "job")
    mean, longest = (duration(metrics[f"{name}_wait_time"], 2) for name in ("mean", "max"))
    setup = setup_of(side.table)
    text = f"{'Under' if side.table.results and side.table.results.summary else 'In'} {setup}, "
    if metrics["max_wait_time"]:
        text += f"{started} waited {mean} on average, and {longest} at most."
    else:
        text += f"{started} started without waiting."
    if interrupted := metrics.get("mean_interrupted_time"):
        text += (
            f" After their start, they were interrupted for {duration(interrupted, 2)} on average."
        )
    shares = side.table.shares
    if shares and shares.has_sharing and metrics["node_utilization"] is not None:
        used = {name: metrics[metric_keys(name)[0]] or 0.0 for name in shares.totals}
        name = max(used, key=used.__getitem__)
        text += (
            f" Over {duration(side.end - side.start, 2)}, jobs used {rough_percent(used[name])} of "
            f"the {resource_noun(name)}, the busiest resource, and "
            f"{rough_percent(metrics[metric_keys(name)[1]] or 0.0)} stood unused while jobs waited."
        )
    elif (utilization := metrics["node_utilization"]) is not None:
        text += (
            f" Jobs held {rough_percent(utilization)} of the {unit_noun(side.table)}s over "
            f"{duration(side.end - side.start, 2)}."
        )
    losses = [f"{metrics[key]:,} {key}" for key in _LOSSES if metrics.get(key)]
    if losses:
        text += f" Not all completed: {in_a_row(losses)}."
    return text


def add_overview(page: Page, comparison: Comparison, window: Window | None) -> None:
    """The answer, what was run, and the main figures."""
    sides = comparison.sides
    page.answer(answer(comparison))
    for side in sides:
        page.paragraph(_description(side))
    if window:
        page.paragraph(
            f"Window {window.text}: the figures are of the jobs submitted in it, and utilization "
            "is over its length."
        )
    if len(sides) > 1:
        add_metrics(page, comparison)
        return
    shown = _shown(sides, _HEADLINE)
    page.figures({metric_of(key).label: _metric_text(key, each[0]) for key, each in shown.items()})


def add_metrics(page: Page, comparison: Comparison) -> None:
    """The table of all metrics."""
    page.heading("Metrics")
    page.paragraph(
        "Times are over the jobs that started, killed ones included. Utilization is the share of "
        "the machine that jobs held."
    )
    sides = comparison.sides
    keys = _with_resources(sides, METRICS)
    page.table(_table(sides, keys).reset_index(allow_duplicates=True))


def headline_table(comparison: Comparison) -> pd.DataFrame:
    """The main metrics as text, with a column for each side."""
    return _table(comparison.sides, _with_resources(comparison.sides, _HEADLINE))


def _with_resources(sides: Sequence[Side], keys: Iterable[str]) -> list[str]:
    """The resources' metrics follow the utilization of the nodes."""
    listed = list(keys)
    place = listed.index("node_utilization") + 1
    of_resources = [key for side in sides for key in side.metrics if resource_of(key) is not None]
    listed[place:place] = of_resources
    return list(dict.fromkeys(listed))


def _shown(sides: Sequence[Side], keys: Iterable[str]) -> dict[str, list[float | None]]:
    """The sides' values of each metric that has something to say."""
    values = {key: [side.metrics.get(key) for side in sides] for key in keys}
    for key in ("failed", "unfinished", *INTERRUPTION_METRICS):
        if not any(values.get(key, ())):
            values.pop(key, None)
    if not any(side.has_interruptions for side in sides):
        values.pop("goodput", None)
    return {
        key: each
        for key, each in values.items()
        if key in _ALWAYS_SHOWN or each.count(None) < len(sides)
    }


def _table(sides: Sequence[Side], keys: Iterable[str]) -> pd.DataFrame:
    rows = [_row(key, each) for key, each in _shown(sides, keys).items()]
    table = pd.DataFrame(rows).set_index(0).rename_axis("Metric")
    return table.set_axis([side.table.label for side in sides], axis=1)


def _row(key: str, values: list[float | None]) -> list[str]:
    if metric_of(key).unit == "s":
        return [metric_of(key).label, *durations(values)]
    return [metric_of(key).label, *(_metric_text(key, value) for value in values)]


def _description(side: Side) -> str:
    table = side.table
    text = setup_of(table)
    if table.results and table.results.summary:
        text += f", simulated by {table.results.summary.get('simulator')}"
    if table.epoch is not None and 0 <= table.epoch < 1e11:
        text += f"; time 0 is {_UNIX_EPOCH + timedelta(seconds=table.epoch):%Y-%m-%d %H:%M} UTC"
    notes = "".join(f" Note: {note.rstrip('.')}." for note in table.notes)
    return f"{table.label}: {text}.{notes}"
