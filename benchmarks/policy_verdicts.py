"""False alarms and power of the verdict of `elastisim analyze policy`.

    python benchmarks/policy_verdicts.py [--seeds 400] [LOG...]

The queues are M/M/1, by Lindley's recursion. Each log is cut at times when no policy is known to
have changed, as it is and with an effect planted in the waits after the cut.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
from measure import print_header, print_row

from elastisim_py.analysis.job_table import read_job_table
from elastisim_py.analysis.policy_change.gap import Floats, Sample
from elastisim_py.analysis.policy_change.statistics import ks_test
from elastisim_py.analysis.policy_change.verdicts import judge

Case = tuple[Sample, Sample]
Effect = Callable[[Floats], Floats]

WARM_UP = 5000
PERIOD_DAYS = (7, 14, 30, 60)
CUTS = 40


def lindley(gaps: Floats, services: Floats) -> Floats:
    walk = np.concatenate([[0], np.cumsum(services[:-1] - gaps[1:])])
    return walk - np.minimum.accumulate(walk)


def period(times: Floats, waits: Floats, start: float, length: float) -> Sample:
    inside = (times >= start) & (times < start + length)
    return Sample(waits[inside], (times[inside] - start) / length)


def queue(seed: int, jobs: int, before: float, after: float) -> Case:
    """One arrival per second. The load changes between two periods of about `jobs` jobs."""
    gaps, work = np.random.default_rng(seed).exponential(size=(2, WARM_UP + 3 * jobs))
    times = gaps.cumsum() - WARM_UP
    waits = lindley(gaps, work * np.where(times < jobs, before, after))
    return period(times, waits, 0, jobs), period(times, waits, jobs, jobs)


def two_runs(seed: int, jobs: int, before: float, after: float) -> Case:
    """The same jobs twice. Each run has a noise of its own in the run times."""
    rng = np.random.default_rng(seed)
    gaps, work = rng.exponential(size=(2, WARM_UP + 2 * jobs))
    times = gaps.cumsum() - WARM_UP
    first, second = (
        period(times, lindley(gaps, work * load * rng.uniform(0.8, 1.2, len(work))), 0, jobs)
        for load in (before, after)
    )
    return first, second


def cuts(path: str) -> Iterator[Case]:
    jobs = read_job_table(path).jobs.dropna(subset="wait")
    times, waits = jobs["submit"].to_numpy(float), jobs["wait"].to_numpy(float)
    for length in (86400 * days for days in PERIOD_DAYS):
        if times.max() - times.min() >= 3 * length:
            for cut in np.linspace(times.min() + length, times.max() - length, CUTS):
                yield period(times, waits, cut - length, length), period(times, waits, cut, length)


def plant(effect: Effect, cases: Iterable[Case]) -> Iterator[Case]:
    return ((first, Sample(effect(second.values), second.positions)) for first, second in cases)


def squeeze(waits: Floats, crossing: float) -> Floats:
    """Waits below the crossing grow, and those above it shrink."""
    return crossing * (waits / crossing) ** 0.4


def report(name: str, cases: Iterable[Case], *, paired: bool = False) -> None:
    rows, crossings = [], []
    for first, second in cases:
        verdict = judge(first, second, paired=paired)
        if verdict.finding != "too_few_jobs":
            fires = ks_test(first.values, second.values, "two_sided").p_value < 0.05
            findings = (verdict.finding == "changed", verdict.finding == "uncertain")
            rows.append((verdict.effect, fires, *findings, bool(verdict.crossings)))
            crossings += [verdict.main_crossing] if verdict.crossings else []
    if not rows:
        print_row(name, 0, "too short")
        return
    effect, *shares = np.mean(rows, axis=0)
    found = "{:.3g} to {:.3g}".format(*np.quantile(crossings, [0.1, 0.9])) if crossings else ""
    print_row(name, len(rows), f"{effect:.2f}", *(f"{share:.1%}" for share in shares), found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", metavar="LOG")
    parser.add_argument("--seeds", type=int, default=400)
    arguments = parser.parse_args()

    def drawn(model: Callable[..., Case], *parameters: float) -> Iterator[Case]:
        return (model(seed, *parameters) for seed in range(1000, 1000 + arguments.seeds))

    findings = ("changed", "uncertain", "crossing", "at (10 to 90%)")
    print_header("case", "trials", "mean effect", "KS p < 0.05", *findings)
    unchanged = [(5000, load, load) for load in (0.5, 0.8, 0.95)] + [(1000, 0.95, 0.95)]
    for jobs, before, after in unchanged + [(5000, 0.8, load) for load in (0.75, 0.7, 0.6)]:
        report(f"{jobs} jobs, load {before} to {after}", drawn(queue, jobs, before, after))
    crossed = plant(partial(squeeze, crossing=4), drawn(queue, 5000, 0.8, 0.8))
    report("5000 jobs, load 0.8, crossing at 4 s", crossed)
    for jobs, before, after in [(5000, 0.8, 0.8), (1000, 0.95, 0.95), (5000, 0.8, 0.78)]:
        name = f"two runs of {jobs} jobs, load {before} to {after}"
        report(name, drawn(two_runs, jobs, before, after), paired=True)
    logs = {path: list(cuts(path)) for path in arguments.logs}
    for path, cases in logs.items():
        report(path.rpartition("/")[2], cases)
    if every := [case for cases in logs.values() for case in cases]:
        report("all logs", every)
        for factor in (4, 16):
            report(f"all logs, waits times {factor}", plant(partial(np.multiply, factor), every))
        report("all logs, 600 s added", plant(partial(np.add, 600), every))
        report("all logs, crossing at 3600 s", plant(partial(squeeze, crossing=3600), every))


if __name__ == "__main__":
    main()
