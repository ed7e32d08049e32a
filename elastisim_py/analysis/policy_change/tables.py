"""A comparison as tables to read."""

from __future__ import annotations

from itertools import combinations

import pandas as pd
from msgspec.structs import astuple

from elastisim_py.analysis.pages import number
from elastisim_py.analysis.pages.quantities import UNKNOWN, durations, signed_duration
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
                "KS across": _rounded(gaps["cp"].statistic),
                "Halves before": _rounded(gaps["ncp1"].statistic),
                "Halves after": _rounded(gaps["ncp2"].statistic),
                "Chance": _rounded(verdict.chance),
                "Finding": f"{finding}, {verdict.direction}" if verdict.direction else finding,
            }
        )
    return pd.DataFrame(rows)


def gain_table(waits: pd.DataFrame, what: str) -> pd.DataFrame:
    """One of the tables of `Gains`. `what` says what its waits are."""
    columns = {str(waits.index.name): waits.index.tolist()}
    if "jobs_first" in waits:
        counts = waits[["jobs_first", "jobs_second"]].to_numpy()
        is_same = (counts[:, 0] == counts[:, 1]).all()
        columns["Jobs"] = [number(both[0]) if is_same else _change(*both) for both in counts]
    columns[what] = list(map(_change_of_time, waits["first"], waits["second"]))
    columns["Change"] = list(map(signed_duration, waits["change"]))
    return pd.DataFrame(columns)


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
                f"{_rounded(test.statistic)} ({_rounded(test.p_value)})"
                for test in comparison.ks[scenario][measure].values()
            ),
        ]
        for measure in known_measures(comparison)
        for scenario, title in _SCENARIOS.items()
    ]
    headers = [f"KS {name} (p-value)" for name in ALTERNATIVES.values()]
    return pd.DataFrame(rows, columns=["Measure", "Comparison", *headers])


def quartile_table(comparison: Comparison, periods: Periods) -> pd.DataFrame:
    rows = []
    for measure in known_measures(comparison):
        name, change = NAMES[measure], _change_of_time
        if measure == "geo":
            name, change = with_unit(measure, periods), _change
        for scenario, title in _SCENARIOS.items():
            first, second = map(astuple, comparison.quartiles[scenario][measure].values())
            jobs = _change(first[0], second[0])
            rows.append([name, title, jobs, *map(change, first[1:], second[1:])])
    headers = ["Measure", "Comparison", "Jobs", "First quartile", "Median", "Third quartile"]
    return pd.DataFrame(rows, columns=[*headers, "Mean"])


def project_table(comparison: Comparison, projects_by: str) -> pd.DataFrame:
    measures = known_measures(comparison)
    rows = [
        [
            project.name,
            _change(*project.jobs.values()),
            _change_of_time(*(medians["qwt"] for medians in project.medians.values())),
            *(project.ratios[measure] for measure in measures),
        ]
        for project in comparison.projects
    ]
    headers = [f"{NAMES[measure]}: ratio" for measure in measures]
    return pd.DataFrame(rows, columns=[projects_by.capitalize(), "Jobs", "Median wait", *headers])


def spearman_table(comparison: Comparison) -> pd.DataFrame:
    overs = ("Jobs before", "Jobs after", "Projects' ratios")
    rows = [
        [over, *pairs.values()]
        for over, pairs in zip(overs, comparison.spearman.values(), strict=True)
    ]
    headers = [f"{NAMES[a]} and {NAMES[b].lower()}" for a, b in combinations(MEASURES, 2)]
    return pd.DataFrame(rows, columns=["Rank correlation over", *headers])


def _change(first: float | None, second: float | None) -> str:
    return f"{number(first)} → {number(second)}"


def _change_of_time(first: float | None, second: float | None) -> str:
    return " → ".join(durations([first, second]))


def _rounded(share: float | None) -> str:
    if share is None:
        return UNKNOWN
    if 0 < share < 0.001:
        return "< 0.001"
    return f"{share:.3f}"
