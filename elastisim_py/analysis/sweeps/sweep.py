"""A sweep's folder as pandas tables, and the files that are made of them."""

from __future__ import annotations

import os
import textwrap
from collections import Counter
from collections.abc import Sequence
from html import escape
from pathlib import Path

import pandas as pd

from elastisim_py.analysis.pages import Page
from elastisim_py.analysis.pages.quantities import counted, in_a_row
from elastisim_py.analysis.paper_tables import table_text
from elastisim_py.analysis.sweeps.data import SweepData, chosen_metric, keys_of, measured_metrics
from elastisim_py.analysis.sweeps.page import add_sweep
from elastisim_py.analysis.sweeps.tables import case_table, ranking_table, winners_table
from elastisim_py.analysis.sweeps.wording import answer, caveats
from elastisim_py.formats.frames import write_csv, write_parquet
from elastisim_py.formats.staged_file import replacing
from elastisim_py.formats.sweeps.folder import INDEX_NAME, REPORT_NAME, describe, read_index
from elastisim_py.model.errors import InputError

_MOST_SUMMARY_ROWS = 20


class Sweep(SweepData):
    """The results of a sweep.

    `runs` has a row for each run. `table` has one for each case and metric, with intervals and
    paired differences. `notes` says what to bear in mind, and `failures` why runs failed.
    """

    def write_report(
        self, path: str | os.PathLike[str] | None = None, *, metric: str | None = None
    ) -> None:
        """Writes one page that works offline, by default `report.html` in the sweep's folder.

        It opens with the ranking by `metric`.
        """
        page = Page(self.title)
        add_sweep(page, self, metric)
        page.write(self.folder / REPORT_NAME if path is None else Path(path))

    def write_table(
        self,
        path: str | os.PathLike[str],
        metrics: str | Sequence[str] = (),
        *,
        ranking: bool = False,
        by_setting: bool = False,
    ) -> None:
        """Writes the cases' means, or the ranking by one metric, to a `.tex` or `.md` file.

        With `by_setting`, there is a ranking for each setting in place of the overall one.
        """
        table, caption = paper_table(self, metrics, ranking=ranking, by_setting=by_setting)
        text = table_text(table, caption, Path(path))
        with replacing(Path(path)) as staged:
            staged.write_text(text, encoding="utf-8")

    def __repr__(self) -> str:
        counts = ", ".join(f"{n} {status}" for status, n in Counter(self.runs["status"]).items())
        return f"<Sweep of {len(self.runs)} runs: {counts}>"

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        parts = [
            f"<p><b>{escape(self.title)}</b>: {escape(repr(self).strip('<>'))}</p>",
            f"<p>{escape(answer(self))}</p>",
            *(f"<p>{escape(caveat)}</p>" for caveat in caveats(self)),
        ]
        if measured_metrics(self):
            parts.append(summary_table(self).to_html(index=False, border=0))
        parts += [f"<p>Note: {escape(note)}.</p>" for note in self.notes]
        return "\n".join(parts)


def is_sweep(folder: str | os.PathLike[str]) -> bool:
    """Whether the folder has a sweep's index."""
    return Path(folder, INDEX_NAME).is_file()


def read_sweep(folder: str | os.PathLike[str]) -> Sweep:
    """Reads the folder of a sweep, finished or not."""
    return Sweep(read_index(Path(folder)), Path(folder))


def summary_table(sweep: SweepData, metric: str | None = None) -> pd.DataFrame:
    """The top of the overall ranking; if there is none, the best of each setting."""
    ranking = sweep.ranking(metric, overall=True)
    if ranking.empty:
        return winners_table(sweep, sweep.ranking(metric)).head(_MOST_SUMMARY_ROWS)
    return ranking_table(sweep, ranking.head(_MOST_SUMMARY_ROWS))


def paper_table(
    sweep: SweepData, metrics: str | Sequence[str], *, ranking: bool, by_setting: bool
) -> tuple[pd.DataFrame, str]:
    """A table of text, and its caption."""
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    checked = [chosen_metric(sweep, name) for name in names] or [chosen_metric(sweep, None)]
    seeds = counted(sweep.runs["seed"].nunique(dropna=False), "seed")
    caption = f"{sweep.title}. Means over {seeds}; ± is half the width of a 95% interval."
    if not ranking and not by_setting:
        if sweep.baseline:
            caption += f" Differences are paired by seed, from {describe(sweep.baseline)}."
        return case_table(sweep, names), caption
    if len(checked) > 1:
        raise InputError(f"a ranking is by one metric, but {len(checked)} are named")
    caption += " Differences from the best are paired by seed."
    rows = sweep.ranking(checked[0], overall=not by_setting)
    if rows.empty:
        raise InputError(f"{sweep.folder}: too many runs are missing; rank each setting by itself")
    if not by_setting and (keys := keys_of(sweep)[1]):
        count = counted(rows["settings"].iloc[0], "setting")
        caption += f" Each value is a mean over {count} of {in_a_row(keys)}."
    return ranking_table(sweep, rows), caption


def as_records(table: pd.DataFrame) -> object:
    """A table's rows for JSON, where what is unknown is null."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def as_json(sweep: SweepData, metric: str | None = None) -> dict[str, object]:
    """What `--json` prints of any sweep."""
    document: dict[str, object] = {
        "answer": answer(sweep, metric),
        "caveats": caveats(sweep, metric),
    }
    for key, overall in (("ranking", False), ("overall_ranking", True)):
        document[key] = []
        if measured_metrics(sweep):
            document[key] = as_records(sweep.ranking(metric, overall=overall))
    return document | {"table": as_records(sweep.table)}


def write_tables(sweep: Sweep) -> None:
    """In the files, a run's folder starts at the sweep's, so that they may move together."""
    folders = [name and os.path.relpath(name, sweep.folder) for name in sweep.runs["folder"]]
    for name, frame in (("table", sweep.table), ("runs", sweep.runs.assign(folder=folders))):
        write_csv(frame, sweep.folder / f"{name}.csv")
        write_parquet(frame, sweep.folder / f"{name}.parquet")


def as_text(sweep: SweepData, metric: str | None = None) -> str:
    """The answer and the ranking, for a terminal."""
    text = textwrap.fill(answer(sweep, metric), 100, break_on_hyphens=False)
    if keys_of(sweep)[0] and measured_metrics(sweep):
        text += "\n\n" + summary_table(sweep, metric).to_string(index=False)
    if remarks := caveats(sweep, metric):
        text += "\n\n" + "\n".join(remarks)
    return text
