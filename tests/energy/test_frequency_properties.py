"""Changes of frequency in random scenarios, against runs that get there in other ways."""

import os
import random
import re

import pytest
from support.comparison import assert_same_tables
from support.contended_scenarios import ContendedScenario
from support.interrupted_scenarios import interrupting, with_interruptions
from support.random_scenarios import RestlessScheduler, Scenario
from support.shared_scenarios import CrowdingScheduler, SharedScenario

from elastisim_py.scheduling import JobState

SEEDS = range(*map(int, os.environ.get("ELASTISIM_TEST_SEEDS", "0:6").split(":")))
BINARY, OTHERS = [0.25, 0.5, 1, 2], [0.37, 0.8, 1, 1.3]
STEPS = [{"frequency": step, "busy": 100 + 100 * step} for step in BINARY + OTHERS if step != 1]
POWER = {"idle": 100, "busy": 200, "frequencies": STEPS, "cpu_bound": 0.5}
KINDS = {
    "random": (Scenario, RestlessScheduler),
    "contended": (ContendedScenario, RestlessScheduler),
    "shared": (SharedScenario, CrowdingScheduler),
}
COURSE = ["job_statistics", "attempts", "resizes", "task_times"]


def draw(name, seed, *, interrupted):
    make, kind = KINDS[name]
    scenario = make(seed)
    scenario.settings |= {"power": POWER, "log_link_loads": True}
    if interrupted:
        return with_interruptions(scenario), interrupting(kind)
    return scenario, kind


def live(jobs):
    return [job for job in jobs if job.state not in (JobState.COMPLETED, JobState.KILLED)]


def changing(scheduler, seed, frequencies):
    """That scheduler, which now and then also sets the frequency of a job, whatever its state."""
    rng = random.Random(seed)

    def schedule(jobs, nodes, system):
        scheduler(jobs, nodes, system)
        for job in live(jobs):
            if rng.random() < 0.15:
                job.set_frequency(rng.choice(frequencies))

    return schedule


def all_at(scheduler, frequency_at, changes=()):
    """That scheduler, with a call at each of the `changes`, and all jobs at one frequency."""

    def schedule(jobs, nodes, system):
        scheduler(jobs, nodes, system)
        frequency = frequency_at(system["time"])
        for job in live(jobs):
            if job.frequency != frequency:
                job.set_frequency(frequency)
        if later := [time for time in changes if time > system["time"]]:
            system["cluster"].wake_at(later[0])

    return schedule


def without_walltimes(scenario):
    for job in scenario.jobs:
        job["walltime"] = 0


def assert_same_results(ours, theirs):
    """`power_draw` has a row for each change, and rounding shows in the mean of a short one."""
    joules = [results.summary["metrics"]["energy"] for results in (ours, theirs)]
    assert joules[0] == pytest.approx(joules[1], rel=1e-9)
    del ours.tables["power_draw"], theirs.tables["power_draw"]
    assert_same_tables(ours, theirs)


def assert_same_course(ours, theirs):
    """The tables of what happened when. Those of loads and energy may differ."""
    for results in (ours, theirs):
        for name in set(results.tables) - set(COURSE):
            del results.tables[name]
        results.summary["contention"] = None
    assert_same_tables(ours, theirs)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", KINDS)
def test_shortcuts_change_nothing(run, name, seed):
    scenario, kind = draw(name, seed, interrupted=seed % 2)
    for job in scenario.jobs[::3]:
        job["attributes"] = {"recorded_run_time": 1}  # so that its idling follows too
    schedulers, frequencies = (kind(scenario), kind(scenario)), OTHERS
    if scenario.binary:
        frequencies = BINARY
    fast, slow = (
        run(
            scenario.jobs,
            scenario.platform,
            changing(scheduler, seed, frequencies),
            shortcuts=shortcuts,
            **scenario.settings,
        )
        for scheduler, shortcuts in zip(schedulers, (True, False), strict=True)
    )
    for ours, theirs in zip(*(scheduler.seen for scheduler in schedulers), strict=True):
        assert ours[0] == pytest.approx(theirs[0], rel=1e-9)
        assert ours[1] == pytest.approx(theirs[1], abs=1e-8), ours[0]
        assert ours[2] == theirs[2], ours[0]
    assert_same_results(fast, slow)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3])
@pytest.mark.parametrize("name", KINDS)
def test_a_change_to_the_same_pstate_changes_nothing(run, name, seed):
    """All the same, it stops the folds and replaces the operations under way."""
    scenario, kind = draw(name, seed, interrupted=seed % 2)
    scenario.settings["shortcuts"] = seed % 3 != 1
    changed, plain = (
        run(scenario.jobs, scenario.platform, scheduler, **scenario.settings)
        for scheduler in (
            changing(kind(scenario), seed, [1.01, 1.02, 1.03]),
            changing(kind(scenario), seed, [1, 1, 1]),
        )
    )
    assert_same_results(changed, plain)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 6])
@pytest.mark.parametrize("name", KINDS)
def test_one_frequency_for_all_is_a_slower_platform(run, name, seed):
    scenario, kind = draw(name, seed, interrupted=seed % 2)
    without_walltimes(scenario)
    slower = re.sub(r'speed="(\d+)f"', lambda at: f'speed="{int(at[1]) / 2}f"', scenario.platform)
    assert slower != scenario.platform
    halved = all_at(kind(scenario), lambda time: 0.5)
    assert_same_course(
        run(scenario.jobs, scenario.platform, halved, **scenario.settings),
        run(scenario.jobs, slower, kind(scenario), **scenario.settings),
    )


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
@pytest.mark.parametrize("name", ["random", "contended"])
def test_changes_for_all_are_a_speed_profile_in_simgrid(run, tmp_path, name, seed):
    scenario, kind = draw(name, 3 * seed + 1, interrupted=False)  # never binary
    without_walltimes(scenario)
    jobs = without_busy_waits(scenario.jobs)
    rng = random.Random(seed)
    times = sorted(round(rng.uniform(0, 200), 3) for _ in range(40))
    profile = {0: 1} | {time: rng.choice(OTHERS[:3]) for time in times}

    def frequency_at(now):
        return profile[max(time for time in profile if time <= now)]

    platform = with_speed_profile(scenario.platform, profile, tmp_path)
    settings = scenario.settings | {"min_scheduling_interval": 0}
    assert_same_course(
        run(jobs, scenario.platform, all_at(kind(scenario), frequency_at, times), **settings),
        run(jobs, platform, all_at(kind(scenario), lambda time: 1, times), **settings),
    )


def with_speed_profile(platform, profile, folder):
    """SimGrid takes a file or a trace for only one host, so each has a copy."""
    points = "".join(f"{time} {value}\n" for time, value in profile.items())
    cluster = re.search(r'radical="0-(\d+)"', platform)
    if cluster is None:
        for host in re.findall(r'<host id="(n\d+)"', platform):
            (folder / f"{host}.txt").write_text(points)
        return re.sub(r'<host id="(n\d+)"', r'\g<0> speed_file="\1.txt"', platform)
    traces = "".join(
        f'<trace id="t{node}" periodicity="-1">\n{points}</trace>'
        f'<trace_connect kind="SPEED" trace="t{node}" element="n{node}"/>'
        for node in range(int(cluster[1]) + 1)
    )
    return platform.replace("</cluster>", f'</cluster><zone id="t" routing="Full">{traces}</zone>')


def without_busy_waits(value):
    """A profile slows them, and a frequency does not."""
    if isinstance(value, dict):
        return {key: without_busy_waits(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(without_busy_waits, value))
    return "idle" if value == "busy_wait" else value
