"""Shortcuts change the cost of a run, and nothing else."""

import os

import pytest
from support.comparison import assert_same_tables
from support.contended_scenarios import ContendedScenario
from support.inputs import (
    GPUS,
    PFS_LINKS,
    cpu,
    flexible,
    gpu,
    idle,
    io,
    model,
    phase,
    platform_xml,
    rigid,
    sequence,
    traffic,
)
from support.interrupted_scenarios import interrupting, with_interruptions
from support.random_scenarios import RestlessScheduler, Scenario
from support.schedulers import acting
from support.shared_scenarios import CrowdingScheduler, SharedScenario

SEEDS = range(*map(int, os.environ.get("ELASTISIM_TEST_SEEDS", "0:90").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_scenario_gives_the_same_tables_and_calls(run, seed):
    assert_shortcuts_change_nothing(run, Scenario(seed))


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) * 4 // 9])
def test_our_solver_shares_links_as_simgrid_does(run, seed):
    assert_shortcuts_change_nothing(run, ContendedScenario(seed))


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 4])
def test_jobs_that_share_nodes_give_the_same_tables_and_calls(run, seed):
    assert_shortcuts_change_nothing(run, SharedScenario(seed), CrowdingScheduler)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 6])
@pytest.mark.parametrize(
    ("scenario", "kind"),
    [
        (Scenario, RestlessScheduler),
        (ContendedScenario, RestlessScheduler),
        (SharedScenario, CrowdingScheduler),
    ],
    ids=["random", "contended", "shared"],
)
def test_interruptions_checkpoints_and_failures_give_the_same(run, scenario, kind, seed):
    assert_shortcuts_change_nothing(run, with_interruptions(scenario(seed)), interrupting(kind))


def test_a_transfer_that_is_stopped_as_it_begins_uses_no_link(run):
    scenario = with_interruptions(Scenario(51))
    assert_shortcuts_change_nothing(run, scenario, interrupting(RestlessScheduler))


def assert_shortcuts_change_nothing(run, scenario, kind=RestlessScheduler):
    schedulers = kind(scenario), kind(scenario)
    scenario.settings["log_link_loads"] = True
    fast, slow = (
        run(scenario.jobs, scenario.platform, scheduler, shortcuts=shortcuts, **scenario.settings)
        for scheduler, shortcuts in zip(schedulers, (True, False), strict=True)
    )
    for ours, theirs in zip(*(scheduler.seen for scheduler in schedulers), strict=True):
        assert ours[0] == pytest.approx(theirs[0], rel=1e-9)
        assert ours[1] == pytest.approx(theirs[1], abs=1e-8), ours[0]
        assert ours[2] == theirs[2], ours[0]
    assert_same_tables(fast, slow)
    assert slow.summary["shortcuts"]["folded_task_runs"] == 0
    for table in fast.tables.values():
        assert "Time" not in table or table["Time"].is_monotonic_increasing


@pytest.mark.parametrize(
    ("transfer", "platform", "sizes"),
    [
        (io("pfs_write", 4e9), platform_xml(), 1),
        (traffic(8e9, "gather"), platform_xml(bb_bw="1GBps"), 2),
    ],
    ids=["file system", "backbone"],
)
def test_a_neighbour_arrives_on_a_shared_link_in_mid_transfer(ends, transfer, platform, sizes):
    # Alone, each takes 4 s. They share from t = 1 until the first has moved its last 3 GB.
    jobs = [rigid(sizes, model(transfer), submit) for submit in (0, 1)]
    assert ends(jobs, platform) == pytest.approx([7, 8])


@pytest.mark.parametrize(("decided", "applied"), [(0.74, 0.75), (0.75, 1.0), (0.76, 1.0)])
def test_a_decision_on_an_iterations_end_takes_the_next_stop(run_both, decided, applied):
    job = flexible(1, 2, model(phase(cpu(0.25e9), iterations=100)))
    grow = acting({decided: lambda jobs, nodes: jobs[0].assign(nodes[1])})
    assert list(run_both([job], scheduler=grow).resizes["Time"]) == [applied]


def test_a_tie_is_a_tie_even_where_the_iterations_round(run_both):
    job = flexible(1, 2, model(phase(idle(0.1), iterations=100)), submit=1e6)
    grow = acting({1e6 + 3: lambda jobs, nodes: jobs[0].assign(nodes[1])})
    resizes = run_both([job], scheduler=grow).resizes
    assert list(resizes["Time"]) == pytest.approx([1e6 + 3.1], abs=1e-6)


STEP = [gpu(4e9), traffic(1e9, "ring", "gpu"), cpu(1e9, "root_only")]


@pytest.mark.parametrize(
    "application",
    [
        lambda count: model(phase(cpu(1e9), iterations=count)),
        lambda count: model(phase(cpu(1e9, "odd_ranks"), iterations=count, barrier=False)),
        lambda count: model(phase(*STEP, iterations=count, barrier=False)),
        lambda count: model(sequence(sequence(*STEP, iterations=count), iterations=count)),
        lambda count: model(io("pfs_read", 1e9, "root_only"), sequence(*STEP, iterations=count)),
        lambda count: model(phase(idle(1), iterations=count, evolving_request="num_nodes")),
    ],
    ids=["even", "drifting", "drifting and meeting", "nested", "after I/O", "content as it is"],
)
@pytest.mark.parametrize("kind", ["moldable", "adaptive"])
def test_more_iterations_need_no_more_timers(run, application, kind):
    gpus = {"num_gpus_per_node_min": 4, "num_gpus_per_node_max": 4}
    few, many = (
        run([flexible(4, 4, application(count), 0, kind, **gpus)], platform_xml(props=GPUS))
        for count in (10, 10**7)
    )
    assert many.summary["shortcuts"]["timers"] == few.summary["shortcuts"]["timers"]
    assert many.summary["shortcuts"]["folded_task_runs"] >= 4 * 10**7


def test_a_day_of_iterations_on_4000_nodes_writes_only_its_changes(run):
    job = flexible(3980, 4000, model(phase(cpu(1e9), iterations=86_400)))
    grow = acting(
        {
            4000 * (step + 1) + 0.5: lambda jobs, nodes, step=step: jobs[0].assign(
                nodes[3980 + step]
            )
            for step in range(20)
        }
    )
    results = run([job], platform_xml(4000), grow)
    assert list(results.job_statistics["End Time"]) == [86_400]
    assert list(results.resizes["Time"]) == [4000 * step + 1 for step in range(1, 21)]
    assert len(results.node_utilization) == 3 * 4000
    assert results.summary["shortcuts"]["timers"] == 21


def test_the_summary_says_what_was_not_folded_and_why(run):
    tasks = (
        cpu(1e9, iterations=5),
        traffic(1e9, "ring", iterations=3),
        io("pfs_read", 1e9, "root_only"),
    )
    jobs = [rigid(2, model(*tasks)), rigid(2, model(traffic(1e11, "ring")), 1)]
    results = run(jobs, platform_xml(bb_bw="1GBps"), **PFS_LINKS)
    assert results.summary["shortcuts"]["folded_task_runs"] == 2 * 5
    assert results.summary["shortcuts"]["unfolded_task_runs"] == {
        "traffic crosses links that other jobs can reach": 2 * 3 + 2,
        "ranks use the file system apart from each other": 2,
    }
