"""A comparison as tables to read."""

from __future__ import annotations

from itertools import combinations

import pandas as pd
from msgspec.structs import astuple

from elastisim_py.analysis.pages import number
from elastisim_py.analysis.policy_change.comparison import Comparison
from elastisim_py.analysis.policy_change.periods import Periods
from elastisim_py.analysis.policy_change.statistics import ALTERNATIVES, MEASURES

NAMES = {"iat": "Interarrival time", "geo": "Geometry", "qwt": "Wait"}
_SCENARIOS = {"cp": "Across the change", "ncp1": "Halves before", "ncp2": "Halves after"}


def with_unit(measure: str, periods: Periods) -> str:
    unit = f"{periods[0].geometry_unit}-s" if measure == "geo" else "s"
    return f"{NAMES[measure]} ({unit})"


def verdict_table(comparison: Comparison) -> pd.DataFrame:
    rows = []
    for measure, verdict in comparison.verdicts.items():
        gaps = {scenario: tests[measure]["two_sided"] for scenario, tests in comparison.ks.items()}
        finding = verdict.finding.replace("_", " ")
        rows.append(
            {
                "Measure": NAMES[measure],
                "KS across": gaps["cp"].statistic,
                "Halves before": gaps["ncp1"].statistic,
                "Halves after": gaps["ncp2"].statistic,
                "Chance": verdict.chance,
                "Finding": f"{finding}, {verdict.direction}" if verdict.direction else finding,
            }
        )
    table = pd.DataFrame(rows)
    return table.astype(dict.fromkeys(table.columns[1:-1], float))


def known_measures(comparison: Comparison) -> list[str]:
    """The measures that any job has, the wait first."""
    samples = comparison.quartiles["cp"]
    return [m for m in reversed(MEASURES) if any(side.jobs for side in samples[m].values())]


def ks_table(comparison: Comparison) -> pd.DataFrame:
    rows = [
        [
            NAMES[measure],
            title,
            *(
                f"{number(test.statistic)} ({number(test.p_value)})"
                for test in comparison.ks[scenario][measure].values()
            ),
        ]
        for measure in known_measures(comparison)
        for scenario, title in _SCENARIOS.items()
    ]
    headers = [f"KS {name} (p-value)" for name in ALTERNATIVES.values()]
    return pd.DataFrame(rows, columns=["Measure", "Comparison", *headers])


def quartile_table(comparison: Comparison, periods: Periods) -> pd.DataFrame:
    rows = [
        [
            with_unit(measure, periods),
            title,
            *(
                _change(first, second)
                for first, second in zip(
                    *map(astuple, comparison.quartiles[scenario][measure].values()), strict=True
                )
            ),
        ]
        for measure in known_measures(comparison)
        for scenario, title in _SCENARIOS.items()
    ]
    return pd.DataFrame(
        rows, columns=["Measure", "Comparison", "Jobs", "Q1", "Median", "Q3", "Mean"]
    )


def project_table(comparison: Comparison, projects_by: str) -> pd.DataFrame:
    measures = known_measures(comparison)
    rows = [
        [
            project.name,
            _change(*project.jobs.values()),
            _change(*(medians["qwt"] for medians in project.medians.values())),
            *(project.ratios[measure] for measure in measures),
        ]
        for project in comparison.projects
    ]
    headers = [f"{NAMES[measure]}: ratio" for measure in measures]
    return pd.DataFrame(
        rows, columns=[projects_by.capitalize(), "Jobs", "Median wait (s)", *headers]
    )


def spearman_table(comparison: Comparison) -> pd.DataFrame:
    overs = ("Jobs before", "Jobs after", "Projects' ratios")
    rows = [
        [over, *pairs.values()]
        for over, pairs in zip(overs, comparison.spearman.values(), strict=True)
    ]
    headers = [f"{NAMES[a]} and {NAMES[b].lower()}" for a, b in combinations(MEASURES, 2)]
    return pd.DataFrame(rows, columns=["Spearman correlation over", *headers])


def _change(first: float | None, second: float | None) -> str:
    return f"{number(first)} → {number(second)}"
