"""On random scenarios, energy adds up, and is the same with shortcuts and without."""

import os
import random
import re

import numpy as np
import pytest
from support.contended_scenarios import ContendedScenario
from support.inputs import props_xml
from support.interrupted_scenarios import interrupting, with_interruptions
from support.random_scenarios import RestlessScheduler, Scenario
from support.shared_scenarios import CrowdingScheduler, SharedScenario

SEEDS = range(*map(int, os.environ.get("ELASTISIM_TEST_SEEDS", "0:3").split(":")))
KINDS = {
    "random": (Scenario, RestlessScheduler),
    "contended": (ContendedScenario, RestlessScheduler),
    "shared": (SharedScenario, CrowdingScheduler),
}


def with_power(scenario):
    """Some nodes have a step above idle, even one downward, and some jobs are replays."""
    rng = scenario.rng
    choices = rng.choice([["100:200"], ["100:130:200"], ["100:130:200", "90:80:250", "50:150"]])

    def equip(match):
        return props_xml({"wattage_per_state": rng.choice(choices)}) + match[0]

    scenario.platform = re.sub('<prop id="num_gpus"', equip, scenario.platform)
    power = {"gpu_idle": 20, "gpu_busy": 170, "off": 7, "carbon": 360}
    power["frequencies"] = [{"frequency": 0.7, "busy": 140, "idle": 45}]
    scenario.settings["power"] = power | {"cap": 1700 if "0-7" in scenario.platform else 4900}
    for job in scenario.jobs:
        if rng.random() < 0.25:
            job["arguments"] = {"run_time": 1}
            job["attributes"] = rng.choice([{}, {}, {"watts_per_node": 333}, {"cpu_load": 0.5}])
    return scenario


def changing_frequencies(kind):
    class Changing(kind):
        def __init__(self, scenario):
            super().__init__(scenario)
            self.coin = random.Random(scenario.seed)

        def __call__(self, jobs, nodes, system):
            super().__call__(jobs, nodes, system)
            for job in system["cluster"].running_jobs:
                if self.coin.random() < 0.1:
                    job.set_frequency(self.coin.choice([0.7, 1]))

    return Changing


def joules_by(results, times):
    table = results.power_draw
    joules = np.cumsum(table["Power"].to_numpy()[:-1] * np.diff(table["Time"]))
    return np.interp(times, table["Time"], [0, *joules])


# In 7, 11 and 12 rates change where a latency ends. In 14 a fat pipe speeds up a shared flow.
@pytest.mark.parametrize("seed", sorted({*SEEDS, 7, 11, 12, 14}))
@pytest.mark.parametrize("is_interrupted", [False, True], ids=["plain", "interrupted"])
@pytest.mark.parametrize("kind", KINDS)
def test_energy_adds_up_and_needs_no_shortcut(run, kind, is_interrupted, seed):
    make, scheduler = KINDS[kind]
    scenario = with_power(with_interruptions(make(seed)) if is_interrupted else make(seed))
    scheduler = changing_frequencies(interrupting(scheduler)) if is_interrupted else scheduler
    settings = scenario.settings | {"sensing": False, "log_task_times": False}
    fast, slow = (
        run(scenario.jobs, scenario.platform, scheduler(scenario), shortcuts=shortcuts, **settings)
        for shortcuts in (True, False)
    )
    for results in fast, slow:
        metrics = results.summary["metrics"]
        parts = results.job_details["Energy"].sum() + metrics["idle_energy"]
        assert parts == pytest.approx(metrics["energy"], rel=1e-9)
        assert joules_by(results, np.inf) == pytest.approx(metrics["energy"], rel=1e-8)
        assert metrics["emissions"] == pytest.approx(metrics["energy"] / 1e7, rel=1e-9)
        assert results.power_draw["Power"].max() <= metrics["peak_power"] * (1 + 1e-6)
    ours, theirs = fast.summary["metrics"], slow.summary["metrics"]
    for key in "energy", "idle_energy", "peak_power":
        assert ours[key] == pytest.approx(theirs[key], rel=1e-7), key
    assert list(fast.job_details["Energy"]) == pytest.approx(list(slow.job_details["Energy"]))
    assert ours["time_above_cap"] == pytest.approx(theirs["time_above_cap"], abs=1e-6)
    times = slow.power_draw["Time"]
    assert list(fast.power_draw["Time"]) == pytest.approx(list(times), rel=1e-9)
    assert joules_by(fast, times) == pytest.approx(joules_by(slow, times), rel=1e-7)
