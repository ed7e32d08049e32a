"""`elastisim collect`, as an ordinary user of a real Slurm that the test starts."""

import json
import re
import sys
import time
from types import SimpleNamespace

import pytest
from support.inputs import ROOT
from support.processes import elastisim
from support.slurm_cluster import PATH, UnavailableError, configuration, slurm_cluster
from support.slurm_recordings import jobs_of, missed_starts, rows_in

from elastisim_py import simulate

USERS = ("annika", "bertrand")
NAMES = (*USERS, "geology", "volcano", "secret", "basalt", "job.sh")
NODES = "NodeHostname=ctl NodeAddr=127.0.0.1 Port=[17001-17002] CPUs=4 RealMemory=16000"
SLURM_CONF = f"""\
PriorityType=priority/multifactor
PriorityWeightFairshare=1000
NodeName=n[1-2] {NODES}
Include partitions.conf
SuspendExcNodes=n1
SuspendExcParts=volcano-own
PartitionName=
# Ask bertrand before you change this.
"""
PARTITIONS = """\
PartitionName=batch Nodes=ALL Default=YES MaxTime=10 OverSubscribe=EXCLUSIVE
PartitionName=volcano-own Nodes=n2 AllowAccounts=volcano AllowGroups=annika OverSubscribe=EXCLUSIVE
PartitionName=geologylab Nodes=n1
"""
ACCOUNTS = [
    "add account geology fairshare=3",
    "add account volcano parent=geology",
    "add user annika account=volcano MaxJobs=1",
    "add user bertrand account=geology",
]
JOBS = [
    ("annika", "-J secret|1 -N1 -t 1 job.sh 7"),
    ("annika", "-J secret2 -p volcano-own -t 1 job.sh 1"),  # waits for her limit
    ("bertrand", "-J secret3 --hold -t 1 job.sh 1"),  # sacct finds it only by its id
    ("bertrand", "-J secret4 -d afterok:1 -a 0-1%1 -t 1 job.sh 1"),
]


def date(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime(seconds))


def play(cluster):
    """Returns when the database has the end of all that can run."""
    reserve = "scontrol create reservation ReservationName=basalt Users=annika Nodes=n1"
    cluster.run(*reserve.split(), "StartTime=now+3600", "Duration=5")
    for user, options in JOBS:
        cluster.run("sbatch", *options.split(), user=user)
    deadline = time.monotonic() + 120
    while cluster.run("sacct", "--allusers", "--allocations").stdout.count("COMPLETED") < 4:
        assert time.monotonic() < deadline
        time.sleep(0.5)
    cluster.run("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=bertrand broke it")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The folders of several collections from one cluster, and what each command printed."""
    home = tmp_path_factory.mktemp("collected")
    files = {"slurm.conf": configuration(SLURM_CONF), "partitions.conf": PARTITIONS}
    try:
        with slurm_cluster(files, ACCOUNTS, USERS) as cluster:
            since = date(time.time() - 1)
            play(cluster)

            def collect(name, *options, path=PATH):
                words = [sys.executable, "-m", "elastisim_py", "collect", home / name, *options]
                environment = {"PATH": path, "PYTHONPATH": ROOT, "PYTHONDONTWRITEBYTECODE": "1"}
                return cluster.run(*words, user="annika", any_file=True, check=False, **environment)

            (home / "bin").mkdir()
            (home / "bin/sacctmgr").write_text("#!/bin/sh\necho Access denied >&2\nexit 1\n")
            (home / "bin/sacctmgr").chmod(0o755)
            period = ("--since", since, "--usage-days", "0")
            later = date(int(start_of_first_job(cluster)) + 3)
            done = {
                "whole": collect("whole", *period),
                "pieces": collect("pieces", *period, "--piece-hours", "0.001"),
                "anonymous": collect("anonymous", *period, "--anonymize"),
                "denied": collect("denied", *period, path=f"{home / 'bin'}:{PATH}"),
                "later": collect("later", "--since", later, "--usage-days", "1"),
                "empty": collect("empty", "--since", "2020-01-01", "--until", "2020-01-02"),
            }
    except UnavailableError as error:
        pytest.skip(str(error))
    for name in done.keys() - {"empty"}:
        assert done[name].returncode == 0, done[name].stderr
    return SimpleNamespace(home=home, done=done)


def start_of_first_job(cluster):
    return cluster.run("sacct", "--jobs=1", "--allocations", "--noheader", "--format=Start").stdout


def test_the_folder_replays_as_slurm_ran_it(site):
    folder = site.home / "whole"
    assert [row["JobID"] for row in rows_in(folder / "sacct.txt")].count("3") == 1
    results = simulate(slurm=folder)
    assert len(results.attempts) == 4
    assert missed_starts(folder, results) == {}
    assert {"AssocMaxJobsLimit", "Dependency"} <= set(results.wait_reasons["Reason"])
    assert jobs_of(results).loc["1", "Name"] == "secret|1"


def test_it_has_the_rules_and_what_happened_beside_the_jobs(site):
    folder = site.home / "whole"
    assert "PartitionName=volcano-own" in (folder / "slurm.conf").read_text()
    parents = {row["Account"]: row["ParentName"] for row in rows_in(folder / "assoc.txt")[::-1]}
    assert parents["volcano"] == "geology"
    assert [row["NodeName"] for row in rows_in(folder / "reservations.txt")] == ["n1"]
    assert [row["NodeName"] for row in rows_in(folder / "events.txt")] == ["n2"]
    assert rows_in(folder / "groups.txt") == [{"Group": "annika", "Users": "annika"}]
    assert json.loads((folder / "collect.json").read_text())["notes"] == []


def test_pieces_give_the_same_jobs(site):
    assert site.done["pieces"].stderr.count("jobs from") > 3
    whole, pieces = (rows_in(site.home / name / "sacct.txt") for name in ("whole", "pieces"))
    assert whole == pieces


def test_the_anonymous_folder_has_no_name_and_gives_the_same_schedule(site):
    def names_in(folder):
        text = "".join(path.read_text() for path in (site.home / folder).iterdir())
        return {name for name in (*NAMES, "sbatch") if name in text}

    assert names_in("whole") == {*NAMES, "sbatch"}
    assert names_in("anonymous") == set()
    conf = (site.home / "anonymous/slurm.conf").read_text()
    assert "SuspendExcNodes=n1\n" in conf
    assert re.search(r"SuspendExcParts=(\w+)", conf)[1] in re.findall(r"PartitionName=(\w+)", conf)
    whole, anonymous = (simulate(slurm=site.home / name) for name in ("whole", "anonymous"))
    assert anonymous.attempts.equals(whole.attempts)
    assert list(anonymous.wait_reasons["Reason"]) == list(whole.wait_reasons["Reason"])


def test_what_may_not_be_read_is_noted_and_the_rest_works(site, tmp_path):
    assert "assoc.txt is missing (sacctmgr failed: Access denied)" in site.done["denied"].stderr
    done = elastisim("run", "--slurm", site.home / "denied", "--out", tmp_path)
    assert "assoc.txt is missing" in done.stderr
    assert "4 completed" in done.stdout


def test_a_later_period_has_the_running_job_and_the_earlier_usage(site):
    (usage,) = rows_in(site.home / "later/usage.txt")
    assert (usage["User"], usage["BillingSeconds"]) == ("annika", str(3 * 4))
    results = simulate(slurm=site.home / "later")
    first = rows_in(site.home / "later/sacct.txt")[0]
    assert results.attempts.query("Job == 0")["Node list"].item() == first["NodeList"]
    assert results.summary["metrics"]["against_record"]["starts"] == 3


def test_a_period_without_jobs_writes_nothing(site):
    assert site.done["empty"].returncode
    assert "no job in this period" in site.done["empty"].stderr
    assert not (site.home / "empty").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("new --since 2025-01-01", "there is no command sacct; run this on the cluster"),
        ("new --since 1.2.25", "--since: expected a date"),
        ("new --since 2025-02-01 --until 2025-01-01", "is not before --until"),
        ("new --since 2025-01-01 --piece-hours 0", "--piece-hours: expected"),
        (". --since 2025-01-01", "it has files that collect did not write"),
    ],
)
def test_a_wrong_call_gets_one_message(options, message, tmp_path):
    (tmp_path / "mine.txt").write_text("kept")
    environment = {"PATH": str(tmp_path), "PYTHONPATH": str(ROOT)}
    done = elastisim("collect", *options.split(), cwd=tmp_path, env=environment)
    assert done.returncode
    assert re.fullmatch(f".*{message}.*\n", done.stderr)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
