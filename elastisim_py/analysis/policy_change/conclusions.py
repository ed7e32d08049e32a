"""The findings in plain words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from elastisim_py.analysis.naming import setup_of, unit_noun
from elastisim_py.analysis.pages import duration, percent
from elastisim_py.analysis.pages.quantities import (
    counted,
    from_to,
    in_a_row,
    number,
    rough_percent,
    signed_duration,
)
from elastisim_py.analysis.policy_change.analysis import Analysis, Group
from elastisim_py.analysis.policy_change.gains import Gains, regular_users
from elastisim_py.analysis.policy_change.gap import SMALLEST_GAP
from elastisim_py.analysis.policy_change.job_by_job import JobByJob, changes_over_time
from elastisim_py.analysis.policy_change.verdicts import FEWEST_JOBS, Verdict

_OF_TIMES = {"higher": "longer", "lower": "shorter"}
_WORDS = {"iat": _OF_TIMES, "geo": {"higher": "larger", "lower": "smaller"}}
_SUBJECTS = {"iat": "interarrival times", "geo": "job geometries"}
_NOTABLE_WORK = 0.05
_LEAST_FACTOR = 5  # beyond this, nobody would give a rise in percent


class Conclusions(NamedTuple):
    """Paragraphs, in the order in which they are printed. Any but the answer may be empty."""

    answer: str
    job_by_job: str
    gains: str
    evidence: str
    cohorts: str
    workload: str
    gaps_in_the_data: str

    def paragraphs(self) -> list[str]:
        return [paragraph for paragraph in self if paragraph]


def conclusions(analysis: Analysis) -> Conclusions:
    """Runs of the same jobs are compared job by job first, and others by their distributions."""
    overall, is_paired = analysis.overall, analysis.job_by_job is not None
    verdict = overall.comparison.verdicts["qwt"]
    evidence = _evidence(overall, is_paired=is_paired)
    if analysis.job_by_job:
        answer = " ".join(_paired_answer(analysis, analysis.job_by_job))
        evidence = f"{_paired_verdict(verdict)} {evidence}".strip()
    else:
        answer = f"{_verdict(verdict)} {_wait_figures(analysis.gains)}".strip()
    return Conclusions(
        answer,
        " ".join(_job_by_job(analysis)),
        " ".join(_who_gains(analysis)),
        evidence,
        _cohorts(analysis),
        " ".join(_workload(overall, is_paired=is_paired)),
        " ".join(_gaps_in_the_data(overall)),
    )


def _paired_answer(analysis: Analysis, changes: JobByJob) -> Iterator[str]:
    first, second = (period.table for period in analysis.overall.periods)
    before, after = setup_of(first), setup_of(second)
    if before == after:
        before, after = first.label, second.label
    opening, gains = f"From {before} to {after}", analysis.gains
    if gains.by_percentile.empty:
        yield f"{opening}, no job started in both runs, so no waits can be compared."
    elif not changes.longer and not changes.shorter:
        yield f"{opening}, no job's wait changed."
    else:
        mean, longest = gains.overall, gains.by_percentile.iloc[-1]
        joint = "But the" if mean["change"] * longest["change"] < 0 else "The"
        yield f"{opening}, the mean wait of the same jobs {_moved(mean, with_share=True)}."
        yield f"{joint} longest wait {_moved(longest)}."
    for count, own, other in (
        (changes.only_in_first, first, second),
        (changes.only_in_second, second, first),
    ):
        if count:
            jobs = counted(count, "job")
            yield f"This leaves out {jobs} of {own.label} that {other.label} does not have."
    if lost := changes.started_only_in_first + changes.started_only_in_second:
        yield f"It leaves out {counted(lost, 'job')} that started in one run only."
    means = changes.mean_wait_first, changes.mean_wait_second
    is_partial = lost or changes.only_in_first or changes.only_in_second
    if is_partial and means[0] is not None and means[1] is not None:
        own_means = pd.Series(
            {"first": means[0], "second": means[1], "change": means[1] - means[0]}
        )
        yield f"Over all jobs of each run, the mean {_moved(own_means, with_share=True)}."


def _moved(waits: pd.Series[float], *, with_share: bool = False) -> str:
    """Such as "rose by 73%, from 2.2 h to 3.8 h"."""
    if not waits["change"]:
        return f"stayed at {duration(waits['first'], 2)}"
    verb = "rose" if waits["change"] > 0 else "fell"
    if with_share and 0 < _LEAST_FACTOR * waits["first"] <= waits["second"]:
        verb += f" by a factor of {number(waits['second'] / waits['first'], 2)},"
    elif with_share and waits["first"] > 0:
        verb += f" by {rough_percent(waits['change'] / waits['first'])},"
    return f"{verb} {from_to(waits['first'], waits['second'])}"


def _verdict(verdict: Verdict) -> str:
    if verdict.finding == "too_few_jobs":
        return (
            f"There is no verdict on the waits: it takes {FEWEST_JOBS} jobs in each half of each "
            "period."
        )
    if verdict.direction is None:
        return "No change in the waits stands out from their ordinary variation."
    if verdict.finding == "changed":
        return f"The waits changed: {_shift(verdict)}."
    return f"The waits may have changed, but the evidence is weak. If so, {_shift(verdict)}."


def _paired_verdict(verdict: Verdict) -> str:
    """The test counts jobs and not hours, so it must not seem to deny a change of the mean."""
    if verdict.finding == "too_few_jobs":
        return "There are too few jobs to test the distribution of the waits."
    blind_spot = "The test counts jobs, not hours, so it hardly sees a few very long waits."
    if verdict.direction is None:
        return f"A test of the waits' distribution shows no steady shift. {blind_spot}"
    strength = "shows" if verdict.finding == "changed" else "gives weak evidence"
    return f"A test of the waits' distribution {strength} that {_shift(verdict)}. {blind_spot}"


def _shift(verdict: Verdict) -> str:
    if verdict.direction != "mixed":
        return f"they became {_OF_TIMES[str(verdict.direction)]}"
    below, above = "longer", "shorter"
    if verdict.below_main_crossing == "lower":
        below, above = above, below
    crossing = duration(verdict.main_crossing)
    what = f"those below {crossing} became {below}, and those above it {above}"
    if others := [value for value in verdict.crossings if value != verdict.main_crossing]:
        what += f". The direction also turns at {in_a_row(list(map(duration, others)))}"
    return what


def _wait_figures(gains: Gains) -> str:
    if gains.by_percentile.empty:
        return ""
    median, longest = gains.by_percentile.iloc[0], gains.by_percentile.iloc[-1]
    return (
        f"The median {_moved(median)}, the mean {_moved(gains.overall)}, and the longest wait "
        f"{_moved(longest)}."
    )


def _who_gains(analysis: Analysis) -> Iterator[str]:
    gains = analysis.gains
    if len(gains.by_size) > 1 and gains.by_size["change"].any():
        noun = unit_noun(analysis.overall.periods[0].table)
        sizes = gains.by_size.rename(lambda size: f"jobs of {size} {noun}{'s' * (size != '1')}")
        yield f"By size, {_extremes(sizes, 'no class')}."
    if len(users := gains.by_user) > 1 and users["change"].any():
        less, longer = (users["change"] < 0).sum(), (users["change"] > 0).sum()
        yield (
            f"Of {len(users):,} users with jobs before and after, the mean wait fell for {less:,} "
            f"and rose for {longer:,}."
        )
        regular = regular_users(users).rename(lambda name: f"user '{name}'")
        among = "them" if len(regular) == len(users) else f"those with {FEWEST_JOBS} jobs or more"
        yield f"Among {among}, {_extremes(regular, 'nobody')}."
    if gains.by_percentile["change"].any():
        high, higher = (gains.by_percentile.loc[[each]].iloc[0] for each in (95, 99))
        yield f"In the tail, the 95th percentile {_moved(high)}, and the 99th {_moved(higher)}."
        if analysis.pairs is None:
            yield "The periods have different jobs, so these figures include ordinary variation."


def _extremes(groups: pd.DataFrame, nobody: str) -> str:
    """The groups whose mean waits fell and rose most."""
    ordered = groups.sort_values("change", kind="stable")
    best, worst = ordered.iloc[0], ordered.iloc[-1]
    gain, loss = (
        f"{waits.name} ({from_to(waits['first'], waits['second'])})" for waits in (best, worst)
    )
    if best["change"] < 0 < worst["change"]:
        return f"the mean wait fell most for {gain}, and rose most for {loss}"
    if best["change"] < 0:
        return f"{nobody} loses, and the mean wait fell most for {gain}"
    if worst["change"] > 0:
        return f"{nobody} gains, and the mean wait rose most for {loss}"
    return f"{nobody} gains or loses"


def _evidence(group: Group, *, is_paired: bool) -> str:
    verdict = group.comparison.verdicts["qwt"]
    if verdict.effect is None or verdict.control is None or verdict.chance is None:
        return ""
    if verdict.effect < SMALLEST_GAP:
        return f"The ECDFs of the waits are nowhere as much as {SMALLEST_GAP} apart."
    ks = group.comparison.ks
    early, late = (ks[control]["qwt"]["two_sided"].statistic for control in ("ncp1", "ncp2"))
    often = "under 0.1%" if verdict.chance < 0.001 else percent(verdict.chance)
    text = (
        f"The ECDFs of the waits are up to {verdict.effect:.3f} apart. Between the halves of each "
        f"period, where no policy changed, they are {early:.3f} and {late:.3f} apart. "
    )
    if is_paired:
        return text + (
            "Runs of one workload share that variation, so the control that counts is to swap "
            f"stretches of time between the runs: {often} of swaps give as wide a gap."
        )
    text += f"Of all ways to deal stretches of time to two periods, {often} give as wide a gap."
    p_value = ks["cp"]["qwt"]["two_sided"].p_value
    if verdict.finding == "none" and p_value is not None and p_value < 0.05:
        text += " The small KS p-value proves nothing, since jobs that queue together wait alike."
    if verdict.finding == "none" and verdict.control > 0.2:
        text += " With waits this unsteady, even a large effect could go unseen."
    return text


def _cohorts(analysis: Analysis) -> str:
    if not analysis.cohorts:
        return ""
    parts = []
    for name, cohort in analysis.cohorts.items():
        first, second = cohort.comparison.quartiles["cp"]["qwt"].values()
        parts.append(
            f"the median of the {name} waits ({first.jobs:,} jobs, then {second.jobs:,}) went "
            f"{from_to(first.median, second.median)}"
        )
    return (
        f"Split at {duration(analysis.split)}, {', and '.join(parts)}. The cohorts are chosen by "
        "their waits, so they describe the distribution and not what became of any one job."
    )


def _job_by_job(analysis: Analysis) -> Iterator[str]:
    changes, (first, second) = analysis.job_by_job, analysis.overall.periods
    if changes is None or analysis.pairs is None:
        if first.table is not second.table:
            yield "The jobs differ in id or submission, so they are not compared one by one."
        return
    yield (
        f"Job by job, the wait became longer for {counted(changes.longer, 'job')}, shorter for "
        f"{changes.shorter:,}, and stayed the same for {changes.same:,}. "
        f"On average, a job's wait changed by {signed_duration(changes.wait_change.mean)} and its "
        f"turnaround by {signed_duration(changes.turnaround_change.mean)}."
    )
    stretches = changes_over_time(analysis.pairs)
    if len(stretches) > 1 and stretches.any():
        yield (
            f"Of {len(stretches)} stretches of time, the mean wait rose in "
            f"{(stretches > 0).sum()} and fell in {(stretches < 0).sum()}."
        )
    if changes.other_size:
        yield f"Jobs that started at another size: {changes.other_size:,}."
    if changes.started_only_in_first or changes.started_only_in_second:
        yield (
            f"Jobs that started in one run only: {changes.started_only_in_first:,} in the first, "
            f"{changes.started_only_in_second:,} in the second."
        )


def _workload(group: Group, *, is_paired: bool) -> Iterator[str]:
    verdicts = group.comparison.verdicts
    moved = [
        f"{subject} ({_WORDS[measure].get(direction, 'in shape')})"
        for measure, subject in _SUBJECTS.items()
        if (direction := verdicts[measure].direction)
    ]
    steady = [subject for key, subject in _SUBJECTS.items() if verdicts[key].finding == "none"]
    if moved:
        yield f"The workload differs between the periods in {' and '.join(moved)}."
    if steady:
        yield f"No change stands out in {' or '.join(steady)}."
    if is_paired:
        return
    before, after = (period.work for period in group.periods)
    growth = after / before - 1 if before else 0.0
    if abs(growth) >= _NOTABLE_WORK:
        more = "more" if growth > 0 else "less"
        yield f"The second period's jobs used {abs(growth):.0%} {more} of the machine's time."
    if verdicts["qwt"].direction and (moved or abs(growth) >= _NOTABLE_WORK):
        yield (
            "So the waits cannot be put down to the policy alone. To isolate it, simulate one "
            "period under both policies."
        )


def _gaps_in_the_data(group: Group) -> Iterator[str]:
    tables = dict.fromkeys(period.table for period in group.periods)
    yield from (f"Note on {table.label}: {n.rstrip('.')}." for table in tables for n in table.notes)
    before, after = (int(period.jobs["qwt"].isna().sum()) for period in group.periods)
    if before or after:
        yield (
            f"The waits leave out {before:,} jobs of the first period and {after:,} of the second, "
            "which never started or have no recorded wait."
        )
    before, after = (int(period.jobs["geo"].isna().sum()) for period in group.periods)
    if before or after:
        yield (
            f"The geometry is unknown for {before:,} jobs of the first period and {after:,} of the "
            "second, which have no time limit or no known size."
        )
