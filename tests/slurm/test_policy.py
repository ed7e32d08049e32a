"""Rules of the policy `slurm` on sites of our own: worked cases, and invariants of random ones."""

import random

import pytest
from support.slurm_recordings import jobs_of, starts_of, write_rows

from elastisim_py import simulate

EPOCH = 1_735_689_600
BATCH = "PartitionName=batch Nodes=ALL Default=YES"
PROGRAMS = "SuspendProgram=/sbin/off\nResumeProgram=/sbin/on"
SAVING = f"{BATCH}\n{PROGRAMS}\nSuspendTime=100"
POWER = {"idle": 100, "busy": 200, "off": 0, "boot": 150, "boot_time": 40}


def job(submit, seconds, options="", *, minutes=60, nodes=1, cpus=1, memory=100, **more):
    """A row of sacct, as if the job had started at once."""
    times = {key: str(EPOCH + submit) for key in ("Submit", "Eligible", "Start")}
    return {
        "User": "ann",
        "Account": "lab",
        "Partition": "batch",
        "QOS": "normal",
        "State": "COMPLETED",
        **times,
        "ElapsedRaw": str(seconds),
        "Timelimit": str(minutes),
        "ReqTRES": f"cpu={cpus},mem={memory}M,node={nodes}",
        "Reservation": "",
        "SubmitLine": f"sbatch {options} job.sh",
        **more,
    }


@pytest.fixture
def site(tmp_path):
    """Simulates rows of sacct on four nodes. Further keywords are tables of the folder."""

    def run(jobs, conf=f"{BATCH} OverSubscribe=EXCLUSIVE", shortcuts=True, power=None, **tables):
        (tmp_path / "slurm.conf").write_text(
            "AccountingStorageEnforce=limits\nSelectType=select/cons_tres\n"
            f"SelectTypeParameters=CR_Core_Memory\nNodeName=n[1-4] CPUs=4 RealMemory=4000\n{conf}\n"
        )
        write_rows(tmp_path / "sacct.txt", [{"JobID": str(n), **j} for n, j in enumerate(jobs, 1)])
        for name, text in tables.items():
            (tmp_path / f"{name}.txt").write_text(text)
        settings = {"shortcuts": shortcuts} | ({"power": power} if power else {})
        return simulate(slurm=tmp_path, settings=settings)

    return run


def test_a_cycle_in_which_nothing_can_have_changed_costs_nothing(site):
    def calls(days):
        jobs = [job(0, days * 86400, minutes=days * 1440, nodes=3), job(1, 60, nodes=4)]
        return site(jobs).summary["metrics"]["invocations"]

    assert calls(300) == calls(3) < 20


def test_a_default_memory_that_adds_up_to_a_whole_nodes_is_still_for_each_cpu(site):
    spread = {"AllocTRES": "cpu=8,mem=4000M,node=3"}
    jobs = [job(0, 600, "-N4 -n8", nodes=4, cpus=8, AllocTRES="cpu=8,mem=100M,node=4")]
    jobs.append(job(10, 60, "-n8", cpus=8, memory=4000, **spread))
    assert starts_of(site(jobs, f"DefMemPerCPU=500\n{BATCH}"))["2"] == 10


@pytest.mark.parametrize(("select", "end"), [("cons_tres", 500.5), ("linear", 420)])
def test_only_under_select_linear_does_the_limit_of_a_suspended_job_run_on(site, select, end):
    jobs = [job(0, 300, minutes=6, nodes=4, cpus=16)]
    jobs.append(job(200, 200, nodes=4, cpus=16, Partition="top"))
    conf = f"""{BATCH}
PartitionName=top Nodes=ALL PriorityTier=2
PreemptType=preempt/partition_prio
PreemptMode=SUSPEND,GANG
SelectType=select/{select}
SelectTypeParameters={"CR_Core" if select == "cons_tres" else ""}"""
    assert jobs_of(site(jobs, conf)).loc["1", "End Time"] == end


def whole(submit, seconds, nodes=1, **more):
    return job(submit, seconds, nodes=nodes, cpus=4 * nodes, **more)


def test_idle_nodes_are_switched_off_and_a_job_waits_for_their_boot(site):
    results = site([whole(0, 50), whole(1000, 60, 2, minutes=1)], SAVING, power=POWER)
    # The scans are at 51.5 s, 61.5 s and so on. The boot is from 1001 s to 1041 s.
    assert starts_of(results) == {"1": 0, "2": 1050}
    first = 50 * 200 + 101.5 * 100 + 3 * 101.5 * 100
    second = 2 * (40 * 150 + 9 * 100 + 60 * 200)
    metrics = results.summary["metrics"]
    assert metrics["energy"] == pytest.approx(first + second)
    assert metrics["mean_wait_by_reason"] == {"Configuring": 25}
    assert list(jobs_of(results)["Status"]) == ["completed"] * 2


@pytest.mark.parametrize(
    ("lines", "submit", "nodes", "start"),
    [
        ("SuspendExcNodes=n4", 1000, 1, 1000),  # a node that is on comes first
        ("SuspendExcNodes=n4", 1000, 2, 1050),
        ("SuspendExcNodes=n[1-3]:2,n4", 1000, 3, 1000),
        ("SuspendExcNodes=n[1-3]:2,n4", 1000, 4, 1050),
        ("PartitionName=login Nodes=n[3-4]\nSuspendExcParts=login", 1000, 2, 1000),
        ("PartitionName=warm Nodes=n[3-4] SuspendTime=INFINITE", 1000, 2, 1000),
        ("PartitionName=warm Nodes=n[3-4] SuspendTime=900", 850, 2, 850),
        ("PartitionName=warm Nodes=n[3-4] SuspendTime=900", 1000, 2, 1050),
        ("SuspendTimeout=500", 200, 1, 660),  # from 101.5 s, it takes no job until 611.5 s
        ("SuspendRate=1", 120, 2, 120),
        ("SuspendRate=0", 120, 2, 210),
        ("ResumeRate=1", 1000, 4, 1230),  # the count falls below a half in 40, 60 and 70 s
    ],
)
def test_the_keys_of_power_saving_move_a_start(site, lines, submit, nodes, start):
    results = site([whole(0, 50), whole(submit, 60, nodes)], f"{SAVING}\n{lines}", power=POWER)
    assert starts_of(results)["2"] == start


def test_a_job_whose_node_fails_in_its_boot_gets_another(site):
    jobs = [whole(0, 50), whole(1000, 60), whole(1001, 5, options="-d after:2")]
    jobs[2]["Eligible"] = str(EPOCH + 1050)
    events = f"NodeName|Start|End|State\nn1|{EPOCH + 1020}|{EPOCH + 5000}|DOWN\n"
    starts = starts_of(site(jobs, SAVING, power=POWER, events=events))
    assert (starts["2"], starts["3"]) == (1080, 1140)


@pytest.mark.parametrize(
    ("conf", "power", "note", "start"),
    [
        (SAVING, None, "set power.idle, power.busy and power.boot_time", 1000),
        (f"{BATCH}\nSuspendTime=100", POWER, "no effect without SuspendProgram", 1000),
        (BATCH, POWER | {"cap": 450}, "does not keep power.cap", 1000),
        (SAVING, POWER | {"boot_time": 90}, "set it down after ResumeTimeout=60", 1110),
        (f"{SAVING}\nSuspendExcNodes=m1", POWER, "no usable node with m1", 1050),
    ],
)
def test_what_power_saving_cannot_do_is_noted(site, caplog, conf, power, note, start):
    assert starts_of(site([whole(0, 50), whole(1000, 60)], conf, power=power))["2"] == start
    assert note in caplog.text


def random_site(seed):
    draw = random.Random(seed)
    jobs, clock = [], 0
    for number in range(1, 61):
        clock += draw.choice([0, 1, 20, 200]) if jobs else 0
        nodes, seconds = draw.choice([1, 1, 1, 2, 3, 4]), draw.randint(1, 900)
        more = {"User": draw.choice(["ann", "bob", "cy"]), "QOS": draw.choice(["normal", "few"])}
        more["Partition"] = draw.choice(["batch", "batch", "top"])
        options = draw.choice(["", "", "--exclusive", f"-d afterany:{draw.randint(1, number)}"])
        if options.endswith(f":{number}"):
            options = ""
        if draw.random() < 0.1:
            more["Reservation"] = "course"
        size = {"nodes": nodes, "cpus": nodes * draw.randint(1, 4)}
        size["memory"] = nodes * draw.choice([500, 1500, 3000])
        jobs.append(job(clock, seconds, options, minutes=draw.randint(15, 40), **size, **more))
    parameters = ["bf_interval=7", "bf_window=20", "bf_max_job_test=5", "bf_max_job_user=3"]
    parameters += ["default_queue_depth=2", "bf_min_age_reserve=200", "bf_resolution=10", "defer"]
    conf = f"""{BATCH} OverSubscribe={draw.choice(["NO", "EXCLUSIVE"])}
PartitionName=top Nodes=n[2-4] PriorityTier=2
PreemptType=preempt/partition_prio
PreemptMode={draw.choice(["OFF", "REQUEUE", "CANCEL", "SUSPEND,GANG"])}
PriorityWeightFairshare=1000
PriorityWeightAge={draw.choice([0, 100000])}
SchedulerParameters={",".join(draw.sample(parameters, 2))}"""
    down = f"{EPOCH + draw.randint(0, 2000)}|{EPOCH + 2500}|{draw.choice(['DOWN', 'DRAIN'])}"
    if seed >= 12:
        conf += f"\n{PROGRAMS}\nSuspendTime={draw.choice([0, 20])}\nResumeRate={draw.randint(0, 2)}"
        conf += f"\nSuspendTimeout={draw.choice([0, 30])}"
    return {
        "jobs": jobs,
        "conf": conf,
        "power": POWER | {"shutdown_time": draw.choice([0, 50])} if seed >= 12 else None,
        "qos": "Name|GrpJobs\nnormal|\nfew|2\n",
        "events": f"NodeName|Start|End|State\nn2|{down}\n",
        "reservations": f"Name|Start|End|NodeName\ncourse|{EPOCH + 3000}|{EPOCH + 9000}|n[1-2]\n",
    }


@pytest.mark.parametrize("seed", range(20))
def test_random_sites_keep_their_rules_and_the_shortcuts_change_no_start(site, seed):
    given = random_site(seed)
    results = site(**given)
    assert results.attempts.equals(site(**given, shortcuts=False).attempts)
    jobs, rows = jobs_of(results), dict(enumerate(given["jobs"]))
    assert len(jobs) == len(rows)
    few = results.attempts[[rows[n]["QOS"] == "few" for n in results.attempts["Job"]]]
    assert max(((few["Start"] <= t) & (t < few["End"])).sum() for t in few["Start"]) <= 2
    waits = results.wait_reasons.eval("End - Start").groupby(results.wait_reasons["Job"]).sum()
    for _, ran in jobs.dropna(subset="Start Time").iterrows():
        row = rows[ran["ID"]]
        assert waits.get(ran["ID"], 0) == pytest.approx(ran["Wait Time"])
        assert not row["Reservation"] or 3000 <= ran["Start Time"] <= 9000
        if parent := row["SubmitLine"].partition("afterany:")[2].removesuffix(" job.sh"):
            assert ran["Start Time"] >= jobs.loc[parent, "End Time"]
