"""The findings in plain words."""

from __future__ import annotations

from collections.abc import Iterator

from elastisim_py.analysis.pages import duration, percent
from elastisim_py.analysis.policy_change.analysis import Analysis, Group
from elastisim_py.analysis.policy_change.gap import SMALLEST_GAP
from elastisim_py.analysis.policy_change.verdicts import FEWEST_JOBS, Verdict

_OF_TIMES = {"higher": "longer", "lower": "shorter"}
_WORDS = {"iat": _OF_TIMES, "geo": {"higher": "larger", "lower": "smaller"}}
_SUBJECTS = {"iat": "interarrival times", "geo": "job geometries"}
_NOTABLE_WORK = 0.05


def conclusions(analysis: Analysis) -> list[str]:
    """Paragraphs, the answer first."""
    is_paired = analysis.pairs is not None
    verdict = analysis.overall.comparison.verdicts["qwt"]
    paragraphs = [
        f"{_answer(verdict)} {_wait_figures(analysis.overall)}",
        _evidence(analysis.overall, is_paired=is_paired),
        _cohorts(analysis),
        " ".join(_job_by_job(analysis)),
        " ".join(_workload(analysis.overall, is_paired=is_paired)),
        " ".join(_gaps_in_the_data(analysis.overall)),
    ]
    return [paragraph for paragraph in paragraphs if paragraph]


def _answer(verdict: Verdict) -> str:
    if verdict.finding == "too_few_jobs":
        return (
            f"There is no verdict on the waits: it takes {FEWEST_JOBS} jobs in each half of each "
            "period."
        )
    if verdict.direction is None:
        return "No change in the waits stands out from their ordinary variation."
    if verdict.direction == "mixed":
        below, above = "longer", "shorter"
        if verdict.below_main_crossing == "lower":
            below, above = above, below
        crossing = duration(verdict.main_crossing)
        what = f"those below {crossing} became {below}, and those above it {above}"
        if len(verdict.crossings) > 1:
            others = (value for value in verdict.crossings if value != verdict.main_crossing)
            what += f", as far as the other crossings, at {', '.join(map(duration, others))}"
    else:
        what = f"they became {_OF_TIMES[verdict.direction]}"
    if verdict.finding == "changed":
        return f"The waits changed: {what}."
    return f"The waits may have changed, but the evidence is weak. If so, {what}."


def _wait_figures(group: Group) -> str:
    first, second = group.comparison.quartiles["cp"]["qwt"].values()
    return (
        f"The median went from {duration(first.median)} to {duration(second.median)}, the third "
        f"quartile from {duration(first.q3)} to {duration(second.q3)}, and the mean from "
        f"{duration(first.mean)} to {duration(second.mean)}."
    )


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
            "Both runs have the same jobs and so share that variation. The control that counts is "
            f"to swap stretches of time between the runs: {often} of swaps give as wide a gap."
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
        return "No crossing of the wait ECDFs stands out, so the jobs are not split into cohorts."
    parts = []
    for name, cohort in analysis.cohorts.items():
        first, second = cohort.comparison.quartiles["cp"]["qwt"].values()
        parts.append(
            f"the median of the {name} waits ({first.jobs:,} jobs, then {second.jobs:,}) went from "
            f"{duration(first.median)} to {duration(second.median)}"
        )
    return (
        f"Split at {duration(analysis.split)}, {', and '.join(parts)}. The cohorts are chosen by "
        "their waits, so they describe the distribution and not what became of any one job."
    )


def _job_by_job(analysis: Analysis) -> Iterator[str]:
    changes, (first, second) = analysis.job_by_job, analysis.overall.periods
    if changes is None:
        if first.table is not second.table:
            yield "The jobs differ in id or submission, so they are not compared one by one."
        return
    yield (
        f"Job by job, the wait in the second run was longer for {changes.longer:,}, shorter for "
        f"{changes.shorter:,} and the same for {changes.same:,}. "
        f"On average, a job's wait changed by {_signed(changes.wait_change.mean)} and its "
        f"turnaround by {_signed(changes.turnaround_change.mean)}."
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


def _signed(seconds: float | None) -> str:
    return ("+" if seconds and seconds > 0 else "") + duration(seconds)
