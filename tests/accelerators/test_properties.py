"""What holds in every run: the bounds on drain time, and the same tables without shortcuts."""

import os
import random

import pytest
from support.accelerators import call, star, with_accelerators
from support.comparison import assert_same_tables
from support.inputs import idle, model, phase, rigid
from support.random_scenarios import UNIT, RestlessScheduler, Scenario

SEEDS = range(*map(int, os.environ.get("ELASTISIM_TEST_SEEDS", "0:6").split(":")))
MODES = ["multi_tenant", "exclusive"]
MAPPINGS = ["round_robin", "least_loaded", "nearest"]


def assert_one_at_a_time_in_order(results, *, exclusive):
    served = results.accelerator_requests.dropna()
    for _, requests in served.groupby("Accelerator"):
        assert (requests["Start"].to_numpy()[1:] >= requests["End"].to_numpy()[:-1]).all()
        assert exclusive or (requests["Arrival"].diff().dropna() > -1e-8).all()
    by_job = (served["End"] - served["Start"]).groupby(served["Job"]).sum()
    jobs = results.accelerator_jobs.set_index("Job")
    assert list(by_job.reindex(jobs.index, fill_value=0)) == pytest.approx(
        list(jobs["Service time"]), abs=1e-8
    )


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("seed", range(6))
def test_no_drain_time_is_below_its_bounds(run, seed, mode):
    rng = random.Random(seed)
    count, scale = rng.randint(1, 4), 10.0 ** rng.randint(-3, 1)
    shapes = [
        (rng.uniform(0, 3), scale * rng.random(), rng.random(), rng.randint(1, 6))
        for _ in range(rng.randint(1, 12))
    ]
    jobs = [
        rigid(2, model(phase(idle(startup)), phase(call(delay), idle(pause), iterations=times)))
        for startup, delay, pause, times in shapes
    ]
    settings = {"accelerator_mode": mode, "accelerator_mapping": MAPPINGS[seed % 3]}
    results = run(jobs, star(24, count), **settings)

    drain = results.summary["metrics"]["makespan"] * (1 + 1e-12)
    assert not results.job_statistics["Start Time"].any()
    assert drain >= max(s + times * (delay + pause) for s, delay, pause, times in shapes)
    assert drain >= sum(times * delay for _, delay, _, times in shapes) / count
    if mode == "exclusive":
        first_use = results.accelerator_requests.groupby("Job")["Start"].min()
        held = results.job_statistics["End Time"] - first_use
        assert list(held) == pytest.approx([times * (d + p) for _, d, p, times in shapes])
        assert drain >= held.sum() / count
    assert_one_at_a_time_in_order(results, exclusive=mode == "exclusive")


class WithAccelerators(Scenario):
    def _platform(self):
        self.count = self.rng.randint(1, 3)
        return with_accelerators(super()._platform(), self.count, f"{UNIT}Bps")

    def _settings(self):
        mode, mapping = self.rng.choice(MODES), self.rng.choice(MAPPINGS)
        return super()._settings() | {"accelerator_mode": mode, "accelerator_mapping": mapping}

    def _task(self, depth, size):
        task = super()._task(depth, size)
        if self.rng.random() < 0.35:
            size = f"{self._formula(UNIT / 4)} * num_nodes" if self.rng.random() < 0.5 else None
            common = {key: task[key] for key in ("name", "iterations", "synchronized")}
            return call(self._formula(1), bytes=size, **common)
        return task


class Remapping(RestlessScheduler):
    def _look(self, jobs, nodes, system):
        super()._look(jobs, nodes, system)
        self.accelerators = system.get("accelerators", [])
        self.seen[-1][2].append(self.accelerators)
        ended = {job.identifier for job in jobs if job.end_time >= 0}
        for each in self.accelerators:
            assert ended.isdisjoint([each["holder"], each["serving"], *each["queue"]])

    def _disturb(self, job, free):
        if self.accelerators and self.rng.random() < 0.2:
            job.assign_accelerator(self.rng.randrange(len(self.accelerators)))
        super()._disturb(job, free)


@pytest.mark.parametrize("seed", SEEDS)
def test_shortcuts_change_nothing_amid_kills_resizes_and_moves(run, seed):
    scenario = WithAccelerators(seed)
    schedulers = Remapping(scenario), Remapping(scenario)
    fast, slow = (
        run(scenario.jobs, scenario.platform, scheduler, shortcuts=shortcuts, **scenario.settings)
        for scheduler, shortcuts in zip(schedulers, (True, False), strict=True)
    )
    ours, theirs = ([facts for *_, facts in scheduler.seen] for scheduler in schedulers)
    assert ours == theirs
    assert_same_tables(fast, slow)
    if "accelerator_jobs" in fast.tables:
        exclusive = scenario.settings["accelerator_mode"] == "exclusive"
        assert_one_at_a_time_in_order(fast, exclusive=exclusive)
