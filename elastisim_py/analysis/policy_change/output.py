"""An analysis as text, and as a folder of JSON, tidy tables and a page."""

from __future__ import annotations

import json
import textwrap
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd
from msgspec.structs import asdict

from elastisim_py.analysis.naming import setup_of
from elastisim_py.analysis.policy_change.analysis import Analysis
from elastisim_py.analysis.policy_change.comparison import SIDES, Comparison
from elastisim_py.analysis.policy_change.conclusions import conclusions
from elastisim_py.analysis.policy_change.page import draw
from elastisim_py.analysis.policy_change.periods import Period, describe
from elastisim_py.analysis.policy_change.statistics import MEASURES
from elastisim_py.analysis.policy_change.tables import verdict_table
from elastisim_py.formats.frames import write_csv
from elastisim_py.formats.staged_file import replacing

FORMAT_VERSION = 1
PAGE_NAME = "report.html"

Row = dict[str, object]


def as_text(analysis: Analysis) -> str:
    first, second = map(describe, analysis.overall.periods)
    table = verdict_table(analysis.overall.comparison)
    answer, *rest = conclusions(analysis).paragraphs()
    parts = [
        textwrap.fill(answer, 100),
        f"Before: {first}\nAfter:  {second}",
        *(textwrap.fill(paragraph, 100) for paragraph in rest),
        table.to_string(index=False),
    ]
    return "\n\n".join(parts)


def write_analysis(analysis: Analysis, folder: Path) -> dict[str, Any]:
    """Returns what `analysis.json` holds."""
    tables, page = _tables(analysis), draw(analysis)
    document = _document(analysis) | {"tables": [f"{stem}.csv" for stem in tables]}
    page.write(folder / PAGE_NAME)
    for stem, table in tables.items():
        write_csv(table, folder / f"{stem}.csv")
    with replacing(folder / "analysis.json") as staged:
        staged.write_text(json.dumps(document, indent=2) + "\n")
    return document


def _document(analysis: Analysis) -> dict[str, Any]:
    periods = zip(SIDES, analysis.overall.periods, strict=True)
    cohorts = {name: cohort.comparison for name, cohort in analysis.cohorts.items()}
    document: dict[str, Any] = msgspec.to_builtins(
        {
            "format_version": FORMAT_VERSION,
            "conclusions": conclusions(analysis).paragraphs(),
            "periods": {side: _period(period) for side, period in periods},
            **asdict(analysis.overall.comparison),
            "geometry_unit": analysis.overall.periods[0].geometry_unit or None,
            "projects_by": analysis.projects_by,
            "cohorts": {"split": analysis.split, **cohorts} if cohorts else None,
            "job_by_job": analysis.job_by_job,
        }
    )
    return document


def _tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    """By the file's stem."""
    makers = {"ks": _ks, "quartiles": _quartiles, "spearman": _spearman, "projects": _projects}
    tables = {
        stem: pd.DataFrame(
            {"cohort": cohort, **row}
            for cohort, group in analysis.groups.items()
            for row in rows_of(group.comparison)
        )
        for stem, rows_of in makers.items()
    }
    gains = analysis.gains
    groups = {"size": gains.by_size, "user": gains.by_user, "percentile": gains.by_percentile}
    for key, waits in groups.items():
        tables[f"waits_by_{key}"] = waits.reset_index(names=key)
    if analysis.pairs is not None:
        tables["job_by_job"] = analysis.pairs
    return {stem: table for stem, table in tables.items() if len(table)}


def _period(period: Period) -> Row:
    return {
        "source": period.table.label,
        "setup": setup_of(period.table),
        "start": period.start,
        "end": period.end,
        "epoch": period.table.epoch,
        "jobs": len(period.jobs),
        "work": period.work,
    }


def _ks(comparison: Comparison) -> list[Row]:
    return [
        {"scenario": scenario, "measure": measure, "alternative": alternative, **asdict(test)}
        for scenario, measures in comparison.ks.items()
        for measure, tests in measures.items()
        for alternative, test in tests.items()
    ]


def _quartiles(comparison: Comparison) -> list[Row]:
    return [
        {"scenario": scenario, "measure": measure, "period": side, **asdict(quartiles)}
        for scenario, measures in comparison.quartiles.items()
        for measure, sides in measures.items()
        for side, quartiles in sides.items()
    ]


def _spearman(comparison: Comparison) -> list[Row]:
    return [{"over": over, **pairs} for over, pairs in comparison.spearman.items()]


def _projects(comparison: Comparison) -> list[Row]:
    return [
        {
            "project": project.name,
            **{f"jobs_{side}": project.jobs[side] for side in SIDES},
            **{f"{m}_{side}": project.medians[side][m] for m in MEASURES for side in SIDES},
            **{f"{m}_ratio": project.ratios[m] for m in MEASURES},
        }
        for project in comparison.projects
    ]
