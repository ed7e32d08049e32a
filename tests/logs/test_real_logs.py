"""The real logs, against the counts and means that their SOURCES.md gives."""

import pytest
from support import textbook
from support.inputs import SHARED, needs_shared

from elastisim_py import InputError, cut_window, read_workload, simulate

pytestmark = needs_shared
DATA = SHARED / "data"
SONAR = (
    "JobID,JobIDRaw,User,Account,State,Start,End,,,,,,ElapsedRaw,,,,,,ReqCPUS,,ReqNodes,,Submit,,,"
    "TimelimitRaw,,NodeList,Partition,AllocTRES,Priority,JobName"
)
HABROK = (
    "JobID,JobName,User,Partition,NodeList,NNodes,NCPUS,,State,Submit,Start,End,Timelimit,Elapsed,"
    ",,,,,,,ReqTRES,AllocTRES,,,,,,,,,,,,,,Comment"
)
AUTOSUBMIT = "JobID,State,NCPUS,NNodes,Submit,Start,End,ConsumedEnergy,MaxRSS,AveRSS"
PHILLIPS = (
    "JobID,JobIDRaw,Cluster,Partition,QOS,Account,Group,GID,User,UID,Submit,Eligible,Start,End,"
    "Elapsed,ExitCode,State,NNodes,NCPUS,ReqCPUS,ReqMem,ReqTRES,AllocTRES,Timelimit,NodeList,"
    "JobName"
)
LOGS = [
    ("swf/KTH-*", None, "core", 27992, {}),
    ("swf/SDSC-*", None, "core", 10000, {"run time -1": 551}),
    ("swf/HPC2N-*", None, "core", 10000, {}),
    ("swf/CEA-*", None, "core", 10000, {}),
    ("swf/NASA-*", None, "core", 18239, {}),
    ("slurm/sacct/cirrus-*", None, "core", 11635, {}),
    ("slurm/sacct/sonar-gpu-*", SONAR, "core", 301, {"a step of a job": 301 - 122}),
    ("slurm/sacct/sonar-2024*", SONAR, "core", 96, {"a step of a job": 96 - 29}),
    ("slurm/sacct/habrok-*", HABROK, "core", 242, {"a step of a job": 242 - 100}),
    ("slurm/sacct/autosubmit-*", AUTOSUBMIT, "node", 5, {"a step of a job": 4}),
    ("slurm/sacct/slurm2sql.*", None, "core", 5, {"a step of a job": 3}),
    ("slurm/sacct/ubccr-*", None, "node", 3, {"a step of a job": 2}),
    ("slurm/sacct/nrel-*", None, "node", 1000, {}),
    ("slurm/sacct/*.json", None, "node", 1, {}),
    ("gpu-cluster/philly-pollux*", None, "gpu", 82247, {}),
    ("gpu-cluster/alibaba-*", None, "core", 500, {"never started (start None or Unknown)": 35}),
    ("gpu-cluster/format-samples/acme-*", None, "node", 2, {}),
    ("gpu-cluster/format-samples/helios*", None, "core", 3, {}),
    ("gpu-cluster/format-samples/philly*", None, "node", 1, {}),
    ("other-batch-systems/pbs.log", None, "core", 9, {}),
    ("other-batch-systems/[ls]??.log", None, "core", 2, {"another row repeats it": 1}),
    ("other-batch-systems/uge.log", None, "core", 2, {}),
    ("published-schedules/KTH*.swf.gz", None, "core", 28481, {}),
    ("published-schedules/lublin*", None, "core", 10000, {}),
    ("published-schedules/theta*", None, "core", 23911, {}),
    ("energy/batsim/easy/out_jobs.csv", None, "node", 801, {}),
    ("batsim/v4/test_batsim*", None, "node", 800, {}),
    ("batsim/v5/example*", None, "node", 250, {}),
]


@pytest.mark.parametrize(("pattern", "columns", "unit", "read", "skips"), LOGS)
def test_each_log_imports_and_its_beginning_runs(pattern, columns, unit, read, skips):
    paths = sorted(DATA.glob(pattern))
    assert paths
    for path in paths:
        workload = read_workload(path, columns=columns)
        rows = workload.origin["rows"]
        assert (workload.origin["unit"], rows["read"]) == (unit, read)
        assert len(workload.jobs) == rows["imported"] == read - rows["skipped"]
        assert {reason: rows["skips"][reason]["count"] for reason in skips} == skips
        if len(workload.jobs) > 300:
            workload = cut_window(workload, f"..{workload.jobs[200].submit_time + 1}")
        metrics = simulate(jobs=workload, scheduler="easy").summary["metrics"]
        assert metrics["completed"] == len(workload.jobs)


@pytest.mark.parametrize(("pattern", "wait"), [("KTH-*", 15348), ("HPC2N-*", 19942)])
def test_the_recorded_waits_are_the_published_ones(pattern, wait):
    table = read_workload(next(DATA.glob(f"swf/{pattern}"))).table()
    assert round(table["recorded_wait"].astype(float).mean()) == wait


@pytest.mark.parametrize(("name", "count"), [("sonar-gpu-2025", 65), ("sonar-2024", 16)])
def test_the_jobs_with_gpus_are_the_counted_ones(name, count):
    workload = read_workload(DATA / f"slurm/sacct/{name}.parsable2.txt", columns=SONAR, unit="node")
    assert sum(job.num_gpus_per_node_min > 0 for job in workload.jobs) == count


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("slurm/sacct/gcm-*", "column Submit.*column NNodes"),
        ("slurm/sacct/hyak-*", "column Submit.*column Elapsed"),
        ("slurm/sacct/sonar-2024*", "--columns"),
        ("gpu-cluster/philly-vc*", "lacks the submit time"),
    ],
)
def test_what_cannot_be_replayed_is_refused(pattern, message):
    with pytest.raises(InputError, match=message):
        read_workload(next(DATA.glob(pattern)))


@pytest.mark.parametrize("platform", ["small_platform", "cluster512_pfs", "cluster_energy_128"])
@pytest.mark.parametrize("version", ["v4", "v5"])
def test_batsims_profiles_run_on_its_platforms(version, platform):
    jobs = DATA / "batsim" / version / "test_various_profile_types.json"
    results = simulate(jobs=jobs, platform=DATA / "batsim" / f"{platform}.xml")
    nodes = {"small_platform": 4, "cluster512_pfs": 512, "cluster_energy_128": 128}[platform]
    assert (results.summary["nodes"], results.summary["complete"]) == (nodes, True)
    assert results.job_statistics["Makespan"][0] == pytest.approx(20.2)


def test_the_start_of_kth_is_scheduled_as_by_the_textbooks_easy():
    workload = cut_window(read_workload(next(DATA.glob("swf/KTH-*"))), "..+8d")
    jobs = [
        (job.submit_time, job.num_nodes_min, float(job.arguments["run_time"]), job.walltime)
        for job in workload.jobs
    ]
    starts = simulate(jobs=workload, scheduler="easy").job_statistics["Start Time"]
    assert (starts > [job[0] for job in jobs]).sum() > 100
    assert starts.tolist() == textbook.easy(jobs, 100)[0]


def test_phillips_has_the_published_jobs_and_node_seconds():
    workload = read_workload(DATA / "published-schedules/phillips.sacct.gz", columns=PHILLIPS)
    node_seconds = sum(job.num_nodes_min * job.work for job in workload.jobs)
    assert (len(workload.jobs), node_seconds) == (4046, 4_841_527)


def test_cirrus_covers_its_last_days_of_submissions_and_is_overloaded_in_them():
    workload = read_workload(next(DATA.glob("slurm/sacct/cirrus-*")), nodes=13248, load=0.9)
    factor = workload.origin["transformations"][0]["load_factor"]
    start, end = (time * factor for time in workload.origin["covered"])
    new_year = 1704067200 - workload.origin["epoch"]  # the file holds the first quarter
    assert 0 <= start - new_year < 2 * 3600
    assert ((end - start) / 86400, factor < 1) == (pytest.approx(3.4, abs=0.05), True)


@pytest.mark.parametrize("pattern", ["swf/*", "published-schedules/*.swf.gz"])
def test_the_archives_logs_are_no_extracts(pattern):
    assert not any("covered" in read_workload(path).origin for path in DATA.glob(pattern))
