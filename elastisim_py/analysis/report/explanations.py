"""Why the jobs of runs waited, and what their time from start to end went into."""

from __future__ import annotations

import pandas as pd

from elastisim_py.analysis.explanation.account import Account, account_of_jobs
from elastisim_py.analysis.explanation.run_times import PARTS
from elastisim_py.analysis.explanation.waits import MEANINGS
from elastisim_py.analysis.pages import Page, bars, duration, percent, time_unit
from elastisim_py.analysis.report.comparison import SOURCE, Comparison

_MOST_REASONS = 15
_MOST_DETAILS = 3


def add_explanations(page: Page, comparison: Comparison) -> None:
    """A log tells neither, so it is left out."""
    accounts = {
        side.table.label: account_of_jobs(side.table, side.jobs)
        for side in comparison.sides
        if side.table.results and side.jobs["start"].notna().any()
    }
    if not accounts:
        return
    page.heading("Explanations")
    page.paragraph(
        "Means over the jobs that started. For one job, use the command elastisim explain."
    )
    waits = comparison.collect(_waits(accounts.get(side.table.label)) for side in comparison.sides)
    times = comparison.collect(_times(accounts.get(side.table.label)) for side in comparison.sides)
    _add_chart(page, comparison, "The wait, by reason", waits, "Reason")
    _add_chart(page, comparison, "From start to end, by part", times, "Part")
    _add_table(page, comparison, "Why jobs waited", waits)
    _add_table(page, comparison, "What their time went into", times)
    for label, account in accounts.items():
        for note in account["notes"]:
            page.paragraph(f"Note{f' on {label}' if comparison.by else ''}: {note}.")


def _waits(account: Account | None) -> pd.DataFrame | None:
    if account is None:
        return None
    parts = account["wait_parts"]
    rows = [
        {
            "Reason": part["reason"],
            "Mean time": part["seconds"],
            "Share": percent(part["seconds"] / account["wait"]),
            "Jobs": f"{part['jobs']:,}",
            "Meaning, for a job": MEANINGS.get(part["reason"], ""),
            "Held up most by": ", ".join(list(part["details"])[:_MOST_DETAILS]),
        }
        for part in parts[:_MOST_REASONS]
    ]
    if rest := sum(part["seconds"] for part in parts[_MOST_REASONS:]):
        figures = {"Mean time": rest, "Share": percent(rest / account["wait"])}
        rows.append(dict.fromkeys(rows[0], "") | {"Reason": "(other reasons)", **figures})
    return pd.DataFrame(rows)


def _times(account: Account | None) -> pd.DataFrame | None:
    if account is None:
        return None
    rows = [
        (PARTS[name], seconds, percent(seconds / account["start_to_end"]))
        for name, seconds in account["run_parts"].items()
        if seconds
    ]
    return pd.DataFrame(rows, columns=["Part", "Mean time", "Share"])


def _add_chart(page: Page, comparison: Comparison, title: str, rows: pd.DataFrame, x: str) -> None:
    if len(rows) > 1:
        unit, seconds = time_unit(rows["Mean time"].max())
        axis = f"Mean time of a job ({unit})"
        shown = rows[[SOURCE, x]].assign(**{axis: rows["Mean time"] / seconds})
        page.chart(title, *bars(shown, x, axis, by=comparison.by))


def _add_table(page: Page, comparison: Comparison, caption: str, rows: pd.DataFrame) -> None:
    if len(rows):
        rows = rows.assign(**{"Mean time": rows["Mean time"].map(duration)})
        rows = rows.loc[:, (rows != "").any()]
        page.table(rows if comparison.by else rows.drop(columns=SOURCE), caption)
