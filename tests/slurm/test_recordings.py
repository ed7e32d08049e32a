"""Replays of the recordings, against what the real Slurm did in them."""

import json
import random
from collections import Counter
from functools import cache

import pytest
from support.slurm_recordings import (
    RECORDINGS,
    copy_of,
    jobs_of,
    missed_starts,
    priorities_against_snapshots,
    recorded_starts,
    rows_in,
    snapshots_in,
    starts_of,
    write_rows,
)

from elastisim_py import simulate

NAMES = sorted(path.parent.name for path in RECORDINGS.glob("*/sacct.txt"))
# The number of starts that we miss. recordings/README.md has the causes.
MISSES = {"array_1": 4, "linear_1": 10, "partitions_1": 2, "power_1": 4}
MISSES |= {"qos_suspend_1": 6, "suspend_1": 1}


def settings_for(name):
    """The recorder's ResumeProgram takes 20 s."""
    power = {"idle": 100, "busy": 200, "boot_time": 20}
    return {"power": power} if name.startswith("power") else {}


@cache
def replay(name):
    return simulate(slurm=RECORDINGS / name, settings=settings_for(name))


@pytest.mark.parametrize("name", NAMES)
def test_jobs_start_when_they_did_in_slurm(name):
    missed = missed_starts(RECORDINGS / name, replay(name))
    assert len(missed) <= MISSES.get(name, 0), missed


def test_95_percent_of_all_starts_are_close_and_the_summaries_count_them():
    starts = close = 0
    for name in NAMES:
        recorded = recorded_starts(RECORDINGS / name)
        own = len(recorded.keys() - missed_starts(RECORDINGS / name, replay(name)).keys())
        figures = replay(name).summary["metrics"]["against_record"]
        assert (figures["starts"], figures["starts_within"]["5 s"]) == (len(recorded), own)
        starts, close = starts + len(recorded), close + own
    assert close >= 0.95 * starts


@pytest.mark.parametrize("name", [n for n in NAMES if (RECORDINGS / n / "sprio.txt").exists()])
def test_priorities_are_those_of_sprio_and_sshare(name):
    priorities, shares = priorities_against_snapshots(RECORDINGS / name)
    assert len(priorities) > 5
    wrong = [each for each in priorities if each[2] != pytest.approx(each[1], rel=0.01)]
    if "PriorityWeightFairshare" in (RECORDINGS / name / "slurm.conf").read_text():
        assert len(shares) > 30
        wrong += [each for each in shares if each[2] != pytest.approx(each[1], abs=1e-6)]
    # There, the usage of u2 and u4 differs by 0.3%, which is less than a second of their jobs.
    near_tie = {"7", "u2", "u4"} if name == "billing_1" else set()
    assert {who for (_, who), *_ in wrong} <= near_tie


def test_jobs_wait_for_the_reasons_that_squeue_gave():
    agreed = Counter()
    for path in RECORDINGS.glob("*/squeue.txt"):
        results = replay(path.parent.name)
        numbers, reasons = jobs_of(results)["ID"], list(results.wait_reasons.itertuples())
        epoch = results.summary["workload"]["epoch"]
        for time, lines in snapshots_in(path).items():
            for job, reason in (line.split("|") for line in lines):
                ours = [
                    row.Reason
                    for row in reasons
                    if row.Job == numbers.get(job) and row.Start <= time - epoch < row.End
                ]
                if ours and reason.isalpha() and reason != "None":  # not a sentence
                    agreed[reason, ours == [reason]] += 1
    assert sum(count for (_, same), count in agreed.items() if same) > 0.85 * agreed.total()
    assert len({reason for reason, same in agreed if same}) >= 15


def test_doubling_a_limit_shortens_the_wait_as_it_did_in_slurm():
    """With MaxJobsPerUser=4, the real mean wait of these jobs was 23 s."""
    change = {"slurm.qos.normal.MaxJobsPerUser": 4}
    changed = simulate(slurm=RECORDINGS / "limits_1", settings=change)
    assert replay("limits_1").summary["metrics"]["mean_wait_time"] == pytest.approx(38, abs=1)
    assert changed.summary["metrics"]["mean_wait_time"] == pytest.approx(23, abs=1)


@pytest.mark.parametrize("name", NAMES)
def test_recorded_starts_nodes_and_priorities_decide_nothing(name, tmp_path):
    folder, draw = copy_of(name, tmp_path), random.Random(name)
    rows = rows_in(folder / "sacct.txt")
    for row in rows:
        row["Priority"] = str(draw.randrange(1, 10**6))
        if row["NodeList"] != "None assigned":
            delay = draw.randrange(1, 5000)
            row["Start"], row["End"] = (str(int(row[key]) + delay) for key in ("Start", "End"))
            row["NodeList"], row["Flags"] = f"n{draw.randint(1, 4)}", "SchedMain"
    write_rows(folder / "sacct.txt", rows)
    for snapshots in ("sprio.txt", "sshare.txt", "squeue.txt"):
        (folder / snapshots).unlink(missing_ok=True)
    scrambled = simulate(slurm=folder, settings=settings_for(name) | {"shortcuts": False})
    assert scrambled.attempts.equals(replay(name).attempts)
    assert scrambled.summary["metrics"]["against_record"]["starts_within"]["5 s"] <= 1


@pytest.mark.parametrize("name", ["preempt_1", "cancel_1", "nodedown_1", "qos_preempt_1"])
def test_the_same_jobs_are_interrupted_and_start_again_as_in_slurm(name):
    rows, results = rows_in(RECORDINGS / name / "sacct.txt"), replay(name)
    epoch, names = results.summary["workload"]["epoch"], jobs_of(results)["ID"]
    assert sorted(names.index) == sorted({row["JobID"] for row in rows})
    assert any(row["State"] in ("PREEMPTED", "NODE_FAIL") for row in rows)
    for job, number in names.items():
        recorded = [int(row["Start"]) - epoch for row in rows if row["JobID"] == job]
        ours = results.attempts.query(f"Job == {number}")["Start"]
        assert list(ours) == pytest.approx(recorded, abs=5), job


@pytest.mark.parametrize(
    ("name", "second"),
    [
        ("backfill_1", 73),
        ("depend_1", 73),  # three tasks of an array fill its throttle
        ("user_reservation_1", 73),  # a job ends in that very second
        ("drawn_dependencies_1", 73),
        ("drawn_tiers_3", 73),  # two jobs are suspended
    ],
)
def test_a_period_that_begins_later_goes_on_as_in_slurm(name, second, tmp_path):
    folder = copy_of(name, tmp_path)
    rows = rows_in(folder / "sacct.txt")
    since = min(int(row["Submit"]) for row in rows) + second
    write_rows(folder / "sacct.txt", [row for row in rows if int(row["End"]) >= since])
    (folder / "collect.json").write_text(json.dumps({"since": since, "until": since + 900}))
    assert missed_starts(folder, simulate(slurm=folder)) == {}


def test_without_preemption_a_requeued_job_runs_once_for_its_whole_time():
    results = simulate(slurm=RECORDINGS / "preempt_1", settings={"slurm.PreemptMode": "OFF"})
    assert len(results.attempts) == 11
    assert jobs_of(results).loc["1", "Makespan"] == 122


def test_the_results_name_the_partition_that_the_simulation_chose():
    recorded = {r["JobID"]: r["Partition"] for r in rows_in(RECORDINGS / "partitions_1/sacct.txt")}
    results = replay("partitions_1")
    queues = jobs_of(results)["Queue"]
    assert all(queues[job] == recorded[job] for job in starts_of(results))
    closed = {"slurm.partition.right.State": "DOWN"}
    moved = jobs_of(simulate(slurm=RECORDINGS / "partitions_1", settings=closed))["Queue"]
    assert (queues["2"], moved["2"]) == ("right", "left")  # it named both
