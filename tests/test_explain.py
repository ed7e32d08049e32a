"""`elastisim explain`, and the same parts in a report."""

import json
import random

import pytest
from support.inputs import (
    PFS_LINKS,
    ROOT,
    flexible,
    idle,
    io,
    known,
    model,
    phase,
    platform_xml,
    rigid,
    timed,
)
from support.policy_scenarios import PARTITIONS, WINDOWS, mixed_platform, random_jobs
from support.schedulers import acting, start_narrow

from elastisim_py import SimulationError, read_results, simulate
from elastisim_py.analysis.explanation.account import account_of_jobs, read_run
from elastisim_py.analysis.explanation.run_times import PARTS, run_parts
from elastisim_py.analysis.explanation.waits import wait_parts
from elastisim_py.analysis.report import write_report
from elastisim_py.cli import main

# Under FCFS on 4 nodes, job 2 fits until 100 s but stands behind job 1, which then fills them.
QUEUE = [timed(3, 100), timed(4, 50, 1), timed(1, 200, 2, eligible_time=10)]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def explain(out, capsys, monkeypatch):
    """The exit status and all that is printed, or with `--json` the document."""
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def explain(*words, folder=out):
        status = main(["explain", str(folder), *map(str, words)])
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in words else (status, printed.out + printed.err)

    return explain


def waits(account):
    return {part["reason"]: part["seconds"] for part in account["wait_parts"]}


def times(account):
    return {name: seconds for name, seconds in account["run_parts"].items() if seconds}


def test_a_wait_is_split_by_reason_and_names_what_held_it(run, out, explain):
    run(QUEUE, out=out, log_wait_reasons=True, log_link_loads=True)
    status, text = explain("--job", 2)
    assert (status, [" ".join(line.split()) for line in text.splitlines()]) == (
        0,
        [
            "Job 2 was submitted at 2 s.",
            "It started at 150 s, when job 1 ended, and completed at 350 s.",
            "",
            "Wait 148 s",
            "Priority 90 s 61% jobs ahead of it came first: job 1 (90 s)",
            "Resources 50 s 34% too little was free for it: job 1 (50 s)",
            "BeginTime 8 s 5% its eligible time had not come",
            "",
            "Start to end 200 s",
            "Work 200 s 100%",
        ],
    )
    assert waits(explain("--json")) == {"Resources": 149 / 3, "Priority": 30, "BeginTime": 8 / 3}


@pytest.mark.parametrize(
    ("scheduler", "keeps", "advice"),
    [("fcfs", False, "--set log_wait_reasons=true"), (start_narrow, True, "job.explain()")],
)
def test_without_reasons_the_tables_tell_what_they_can(run, out, explain, scheduler, keeps, advice):
    run(QUEUE, None, scheduler, out, log_wait_reasons=keeps)
    account = explain("--job", 2, "--json")
    assert waits(account) == {"NotEligible": 8, "EnoughFree": 90, "TooFewFree": 50}
    assert account["wait"] == 148
    assert advice in account["notes"][0]


def test_the_tables_and_the_policy_agree_on_when_nodes_were_short(explain, out):
    accounts = []
    for keeps in True, False:
        log, settings = ROOT / "workloads/sacct.txt", {"log_wait_reasons": keeps}
        results = simulate(jobs=log, scheduler="easy", settings=settings, out=out)
        accounts.append(explain("--json"))
        assert accounts[-1]["wait"] == pytest.approx(results.summary["metrics"]["mean_wait_time"])
    given, inferred = map(waits, accounts)
    expected = {"TooFewFree": given["Resources"], "EnoughFree": given["Reservation"]}
    assert inferred == pytest.approx(expected)


def test_on_shared_nodes_the_count_of_empty_nodes_tells_nothing(run, out, explain):
    jobs = [timed(1, 10, resources={"cores": 3})] * 2
    run(jobs, platform_xml(1, core="4"), out=out)
    assert waits(explain("--job", 1, "--json")) == {"Unexplained": 10}


def test_a_schedulers_own_reasons_stay_text(run, out, explain, tmp_path):
    def schedule(jobs, nodes, system):
        jobs[-1].explain("=<i>QOSMaxJobs", "None\x1b[2J")
        start_narrow(jobs, nodes, system)

    run([timed(4, 10), timed(4, 10)], None, schedule, out, log_wait_reasons=True)
    assert r"=<i>QOSMaxJobs 10 s 100% None\x1b[2J (10 s)" in " ".join(
        explain("--job", 1)[1].split()
    )
    write_report([out], tmp_path / "r.html")
    row = "<td>=&lt;i&gt;QOSMaxJobs</td><td>5 s</td><td>100.0%</td><td>1</td>"
    assert row in (tmp_path / "r.html").read_text()


def test_a_stalled_run_tells_why_its_job_waited(run, out, explain):
    def schedule(jobs, nodes, system):
        jobs[-1].explain("Never")
        start_narrow(jobs[:1], nodes, system)

    with pytest.raises(SimulationError):
        run([timed(1, 10), timed(1, 10, 4)], None, schedule, out, log_wait_reasons=True)
    account = explain("--job", 1, "--json")
    assert (account["status"], waits(account)) == ("unfinished", {"Never": 6})
    assert "had not ended" in explain("--job", 1)[1]


def test_a_job_that_never_started_waited_until_its_end(run, out, explain):
    run([timed(1, 10)], None, acting({7: lambda jobs, _: jobs[0].kill()}, lambda *_: None), out)
    assert waits(explain("--job", 0, "--json")) == {"EnoughFree": 7}
    assert "It was killed at 7 s, without having started." in explain("--job", 0)[1]
    assert explain() == (0, "Means over 0 jobs that started.\n")


def test_interruptions_are_parts_of_the_time(run, out, explain):
    job = known(2, 100, checkpoint={"interval": 30, "cost": 2, "restart": 3})
    actions = {
        10: lambda jobs, _: jobs[0].suspend(),
        15: lambda jobs, _: jobs[0].resume(),
        44: lambda jobs, _: jobs[0].requeue(),  # 7 s after its first checkpoint
    }

    def after_a_pause(jobs, nodes, system):
        if not 44 <= system["time"] < 50:
            start_narrow(jobs, nodes, system)

    run(
        [job],
        None,
        acting(actions | {50: lambda *_: None}, after_a_pause),
        out,
        log_link_loads=True,
    )
    account = explain("--job", 0, "--json")
    assert times(account) == pytest.approx(
        {"work": 100, "lost_work": 7, "checkpoints": 6, "restarts": 3}
        | {"suspended": 5, "requeued": 6}
    )
    assert (account["start_to_end"], account["notes"]) == (127, [])


def test_resizing_is_a_part(run, out, explain):
    steps = model(phase(idle(10), iterations=3), on_reconfiguration=phase(idle(4)))
    grow = acting({5: lambda jobs, nodes: jobs[0].assign(nodes[1])})
    run([flexible(1, 2, steps)], None, grow, out)
    account = explain("--job", 0, "--json")
    assert times(account) == {"work": 30, "resizing": 4}
    assert account["run_parts"]["interference"] is None
    assert "log_link_loads" in account["notes"][0]


def test_interference_is_the_time_beyond_that_alone(run, out, explain):
    job = rigid(1, model(idle(5), io("pfs_write", 1e10)))
    alone = run([job], **PFS_LINKS).job_statistics["Makespan"][0]
    both = run([job, job], out=out, log_link_loads=True, **PFS_LINKS).job_statistics["Makespan"]
    assert both[0] > alone
    expected = {"work": alone, "interference": both[0] - alone}
    account = explain("--job", 0, "--json")
    assert times(account) == pytest.approx(expected)
    assert "If a job computes meanwhile" in account["notes"][0]


@pytest.mark.parametrize(
    ("kept", "expected"),
    [("job_progress", {"work": 106, "requeued": 5}), ("interruptions", {"work": 111})],
)
def test_parts_that_the_kept_tables_cannot_tell_count_as_work(run, out, explain, kept, expected):
    job = known(2, 100, checkpoint={"interval": 30, "cost": 2})
    pause = {10: lambda jobs, _: jobs[0].suspend(), 15: lambda jobs, _: jobs[0].resume()}
    summary = run([job], None, acting(pause), out).summary
    tables = {name: f"{name}.csv" for name in ("job_statistics", kept)}
    (out / "summary.json").write_text(json.dumps(summary | {"tables": tables}))
    account = explain("--job", 0, "--json")
    assert times(account) == expected
    assert (account["run_parts"]["checkpoints"], account["run_parts"]["resizing"]) == (None, None)
    assert all(part in " ".join(account["notes"]) for part in ("checkpoints", "resizing"))


def test_only_a_job_that_ran_before_has_made_room(run, out, explain):
    run([timed(4, 10), timed(1, 5, 1), known(1, 0, 2)], out=out)
    assert explain("--job", 1, "--json")["ended_at_its_start"] == [0]


def test_a_stored_result_and_a_log_are_explained(explain, out):
    stored = ROOT / "tests/stored/version_1/results"
    figures, account = read_results(stored).summary["metrics"], explain("--json", folder=stored)
    assert sum(waits(account).values()) == pytest.approx(figures["mean_wait_time"])
    assert sum(times(account).values()) == pytest.approx(figures["mean_run_time"])
    details = simulate(jobs=ROOT / "workloads/sacct.txt", out=out).job_details
    assert explain("--original-id", details["Original ID"][3], "--json")["id"] == 3
    assert explain("--json")["run_parts"]["interference"] == 0
    simulate(jobs=ROOT / "workloads/sacct.txt", workload={"communication": 0.1}, out=out)
    assert explain("--json")["run_parts"]["interference"] is None


def test_wrong_inputs_get_a_message(run, out, explain):
    run(QUEUE, out=out)
    cases = {
        "there is no job 3; the ids run from 0 to 2": explain("--job", 3),
        "no finished job has the original id 'x'": explain("--original-id", "x"),
        "this is a sweep": explain(folder=ROOT / "tests/stored/sweep_version_1"),
        "must be replayed first": explain(folder=ROOT / "workloads/sacct.txt"),
        "no such file": explain(folder=out / "nothing"),
    }
    for message, (status, text) in cases.items():
        assert (status, message in text) == (2, True), text


def crowded(seed):
    """Jobs, a policy and settings. The seeds in turn share nodes, pre-empt and break nodes."""
    rng = random.Random(seed)
    jobs = random_jobs(rng)[:30]
    for job in jobs:
        job["attributes"]["priority"] = rng.randrange(3)
        job["submit_time"] /= 2
        if rng.random() < 0.15:
            job["eligible_time"] = job["submit_time"] + rng.uniform(1, 80)
        if rng.random() < 0.5:
            job["checkpoint"] = {"interval": 15, "cost": 1, "restart": 2}
        if seed % 2 and rng.random() < 0.7:
            job["resources"] = {"cores": rng.choice([0.25, 0.5, 1])}
    policy = rng.choice(["fcfs", "first_fit", "easy", "conservative", "malleable_pref"])
    if seed % 3:
        mode = rng.choice(["requeue", "checkpoint", "suspend", "cancel"])
        policy += f":preempt=priority,preempt_mode={mode}"
    settings = PFS_LINKS | {
        "partitions": rng.choice([[], PARTITIONS]),
        "maintenance": rng.choice([[], WINDOWS]),
        "schedule_on_reconfiguration": True,
        "log_link_loads": True,
    }
    if seed % 4 == 2:
        settings["failures"] = {"mtbf": 1500, "repair": 40, "seed": seed}
    return jobs, policy, settings


@pytest.mark.parametrize("seed", range(18))
def test_the_parts_add_up_to_the_wait_and_to_the_time_from_start_to_end(run, out, seed):
    jobs, policy, settings = crowded(seed)
    results = run(jobs, mixed_platform(), policy, out, log_wait_reasons=True, **settings)
    rows = results.job_statistics.set_index("ID")
    waited = rows["Start Time"].fillna(rows["End Time"]) - rows["Submit Time"]
    assert waited.any()

    table = read_run(out)
    given = wait_parts(table, table.jobs)
    assert not {"Unexplained", "TooFewFree", "EnoughFree", "NotEligible"} & set(given["reason"])
    means = {p["reason"]: p["seconds"] for p in account_of_jobs(table, table.jobs)["wait_parts"]}
    assert means == pytest.approx(results.summary["metrics"]["mean_wait_by_reason"])
    (out / "wait_reasons.csv").unlink()
    inferred = wait_parts(table, table.jobs)
    for parts in given, inferred:
        sums = parts.groupby("id")["seconds"].sum().reindex(rows.index, fill_value=0)
        assert list(sums) == pytest.approx(list(waited), abs=1e-9)
        assert parts["seconds"].sum() == pytest.approx(waited.sum())
    # Where the tables show that a job could not have started, the policy must not blame its order.
    by_order = given[given["reason"].isin(["Priority", "Reservation"])]
    rigid_ids = rows.index[rows["Type"] == "rigid"]
    for job, own in inferred[inferred["id"].isin(rigid_ids)].groupby("id"):
        possible = own["seconds"][own["reason"].isin(["EnoughFree", "Unexplained"])].sum()
        assert by_order["seconds"][by_order["id"] == job].sum() <= possible + 1e-6

    parts = run_parts(table, table.jobs)[list(PARTS)]
    assert (parts >= 0).all(axis=None)
    assert list(parts.sum(axis=1)) == pytest.approx(list(rows["Makespan"].dropna()), abs=1e-8)
