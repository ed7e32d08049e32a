"""The whole comparison of two periods, for all their jobs or for one cohort."""

from __future__ import annotations

import pandas as pd
from msgspec import Struct

from elastisim_py.analysis.policy_change.gap import Sample
from elastisim_py.analysis.policy_change.periods import Periods
from elastisim_py.analysis.policy_change.statistics import (
    ALTERNATIVES,
    MEASURES,
    KsTest,
    Quartiles,
    finite,
    ks_test,
    quartiles,
    spearman,
)
from elastisim_py.analysis.policy_change.verdicts import Verdict, judge

SIDES = ("first", "second")
SCENARIOS = ("cp", "ncp1", "ncp2")
MOST_PROJECTS = 36


class Project(Struct, frozen=True):
    """`ratios` has each measure's median in the second period, divided by that in the first."""

    name: str
    jobs: dict[str, int]
    medians: dict[str, dict[str, float | None]]
    ratios: dict[str, float | None]


class Comparison(Struct, frozen=True):
    """Its fields are keys of the JSON, in docs/policy-changes.md."""

    verdicts: dict[str, Verdict]
    ks: dict[str, dict[str, dict[str, KsTest]]]
    quartiles: dict[str, dict[str, dict[str, Quartiles]]]
    spearman: dict[str, dict[str, float | None]]
    projects: list[Project]


def compare(periods: Periods, group: str, *, paired: bool) -> Comparison:
    """`group` is the column that names a job's project."""
    samples = {measure: scenario_samples(periods, measure) for measure in MEASURES}
    projects = _projects(periods, group)
    ratios = pd.DataFrame([project.ratios for project in projects], columns=list(MEASURES))
    tables = (periods[0].jobs, periods[1].jobs, ratios)
    return Comparison(
        verdicts={m: judge(*samples[m]["cp"], paired=paired) for m in MEASURES},
        ks={s: {m: _tests(*samples[m][s]) for m in MEASURES} for s in SCENARIOS},
        quartiles={s: {m: _quartiles(*samples[m][s]) for m in MEASURES} for s in SCENARIOS},
        spearman=dict(zip((*SIDES, "project_ratios"), map(spearman, tables), strict=True)),
        projects=projects,
    )


def scenario_samples(periods: Periods, measure: str) -> dict[str, tuple[Sample, Sample]]:
    first, second = (period.sample(measure) for period in periods)
    return {"cp": (first, second), "ncp1": first.halves(), "ncp2": second.halves()}


def project_column(periods: Periods) -> str:
    """Users stand in where the jobs have no accounts."""
    return "account" if all(period.jobs["account"].ne("").any() for period in periods) else "user"


def _tests(first: Sample, second: Sample) -> dict[str, KsTest]:
    return {name: ks_test(first.values, second.values, name) for name in ALTERNATIVES}


def _quartiles(first: Sample, second: Sample) -> dict[str, Quartiles]:
    return {"first": quartiles(first.values), "second": quartiles(second.values)}


def _projects(periods: Periods, group: str) -> list[Project]:
    """Those with the most jobs, of those that have jobs in both periods."""
    first, second = (period.jobs[period.jobs[group] != ""].groupby(group) for period in periods)
    counts = pd.concat({"first": first.size(), "second": second.size()}, axis=1, join="inner")
    before, after = first[list(MEASURES)].median(), second[list(MEASURES)].median()
    ratios = after / before
    return [
        Project(
            str(name),
            {side: int(counts[side][name]) for side in SIDES},
            {"first": _row(before, name), "second": _row(after, name)},
            _row(ratios, name),
        )
        for name in counts.sum(axis=1).nlargest(MOST_PROJECTS).index
    ]


def _row(table: pd.DataFrame, project: str) -> dict[str, float | None]:
    return {measure: finite(table[measure][project]) for measure in MEASURES}
