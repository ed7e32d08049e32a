"""`--slurm DIR` as users give it: commands, changes of rules, refused jobs and bad input."""

import gzip
import re
import shutil

import pandas as pd
import pytest
from support.inputs import ROOT
from support.processes import elastisim, summary_in
from support.slurm_recordings import RECORDINGS, copy_of, jobs_of, rows_in, starts_of, write_rows

from elastisim_py import InputError, read_results, simulate

LIMITS = RECORDINGS / "limits_1"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def notes_of(caplog, folder, **settings):
    caplog.clear()
    with caplog.at_level("INFO", "elastisim_py"):
        simulate(slurm=folder, settings=settings)
    return caplog.text


def test_an_edited_copy_is_compared_with_today(tmp_path):
    edit(copy_of("limits_1", tmp_path) / "qos.txt", "|2|", "|4|")
    today = elastisim("run", "--slurm", LIMITS, "--out", "today", cwd=tmp_path)
    assert today.stderr == ""
    assert "of 13 starts, 100% within 5 s" in today.stdout
    assert re.search(r"QOS wide +mean wait 21.\d s, recorded 21.7 s \(3 jobs\)", today.stdout)
    assert re.search("Waiting for .*QOSMaxJobsPerUserLimit", today.stdout)
    elastisim("run", "--slurm", "limits_1", "--out", "proposed", cwd=tmp_path)
    verdict = elastisim("analyze", "policy", "today", "proposed", cwd=tmp_path).stdout
    assert re.search(r"fell by \d+%, from 38 s to 2[23] s", verdict)


@pytest.mark.parametrize("name", ["array_1", "qos_preempt_1", "gpus_1"])
def test_an_imported_project_gives_the_same_schedule(name, tmp_path):
    assert elastisim("import", "--slurm", RECORDINGS / name, "--out", tmp_path).returncode == 0
    imported = simulate(tmp_path / "configuration.yaml")
    assert imported.attempts.equals(simulate(slurm=RECORDINGS / name).attempts)


def test_a_sweep_varies_slurm_conf_a_qos_and_an_account(tmp_path):
    copy_of("limits_1", tmp_path)
    (tmp_path / "sweep.yaml").write_text("""
slurm: limits_1
vary:
  rules:
    today: {}
    conf: {slurm.SchedulerType: sched/builtin}
    qos: {slurm.qos.normal.MaxJobsPerUser: 4}
    account: {slurm.account.lab.GrpJobs: 1}
""")

    def sweep():
        assert elastisim("sweep", "sweep.yaml", "--out", "out", cwd=tmp_path).returncode == 0
        return pd.read_csv(tmp_path / "out/runs.csv").set_index("rules")

    runs = sweep()
    waits = runs["mean_wait_time"]
    assert waits["qos"] < waits["today"] != waits["conf"]
    alone = read_results(tmp_path / "out" / runs.loc["account", "folder"]).attempts
    assert (alone["Start"].to_numpy()[1:] >= alone["End"].to_numpy()[:-1]).all()
    edit(tmp_path / "limits_1/qos.txt", "|2|", "|4|")  # no earlier run may be reused
    assert sweep().loc["today", "mean_wait_time"] == waits["qos"]


@pytest.mark.parametrize(
    ("name", "key", "value", "file", "old", "new"),
    [
        ("backfill_1", "SchedulerParameters.bf_interval", 30, "slurm.conf", "bf_interval=1", None),
        ("fairtree_1", "PriorityWeightFairshare", 0, "slurm.conf", "Fairshare=10000", None),
        ("limits_1", "partition.batch.MaxTime", 2, "slurm.conf", "MaxTime=10", None),
        ("fairtree_1", "account.phys.Fairshare", 300, "assoc.txt", "phys|||3", "phys|||300"),
        ("limits_1", "user.u2.GrpJobs", 1, "assoc.txt", "u2||1||", "u2||1||1"),
    ],
)
def test_a_key_does_what_an_edit_does(name, key, value, file, old, new, tmp_path):
    folder = copy_of(name, tmp_path)
    edit(folder / file, old, new or f"{old.partition('=')[0]}={value}")
    by_key = starts_of(simulate(slurm=RECORDINGS / name, settings={f"slurm.{key}": value}))
    assert by_key == starts_of(simulate(slurm=folder))
    assert by_key != starts_of(simulate(slurm=RECORDINGS / name))


def test_a_folder_that_an_earlier_release_collected_replays():
    results = simulate(slurm=ROOT / "tests/stored/site_version_1")
    assert starts_of(results) == pytest.approx({"1": 1, "2": 8, "4_0": 8, "4_1": 10}, abs=1.5)


def test_two_files_are_enough_and_what_is_missing_is_noted(tmp_path):
    for name in ("slurm.conf", "sacct.txt"):
        shutil.copy(LIMITS / name, tmp_path)
    done = elastisim("check", "--slurm", tmp_path)
    assert "13 jobs on 8 nodes" in done.stdout
    assert "it has no assoc.txt" in done.stderr
    assert "qos.txt lacks these QOS, so they have no priority and no limits: high" in done.stderr


def test_the_dump_stands_in_for_the_tables_of_associations(tmp_path):
    for name in ("tree_1", "group_limits_2"):
        folder = copy_of(name, tmp_path)
        (folder / "assoc.txt").unlink()
        (folder / "assoc_parents.txt").unlink()
        assert starts_of(simulate(slurm=folder)) == starts_of(simulate(slurm=RECORDINGS / name))


def test_refused_jobs_are_counted_prominently(tmp_path):
    rule = "slurm.partition.batch.MaxTime=1"
    done = elastisim("run", "--slurm", LIMITS, "--set", rule, "--out", tmp_path)
    longer = sum(row["Timelimit"] != "00:01:00" for row in rows_in(LIMITS / "sacct.txt"))
    assert re.search(f"REFUSED +{longer} of the jobs.*PartitionTimeLimit {longer}", done.stdout)
    assert summary_in(tmp_path)["metrics"]["refused_by_reason"] == {"PartitionTimeLimit": longer}
    assert "MaxTime=1" in read_results(tmp_path).rejections["Reason"][0]


def test_a_capped_job_is_killed_only_if_it_needs_longer():
    rule = {"slurm.qos.wide.MaxWall": 1, "slurm.qos.normal.MaxWall": 1}
    jobs = jobs_of(simulate(slurm=LIMITS, settings=rule, workload={"refused": "cap"}))
    assert set(jobs["Walltime"]) == {60}
    assert list(jobs["Status"] == "killed") == list(jobs["Recorded run time"] > 60)


def test_a_shaped_job_keeps_its_work():
    rule = {"slurm.partition.batch.MaxNodes": 4}
    jobs = jobs_of(simulate(slurm=LIMITS, settings=rule, workload={"shape": "narrow"}))
    assert set(jobs["Status"]) == {"completed"}
    assert list(jobs.loc["11", ["Nodes", "Makespan", "Walltime"]]) == [4, 40, 120]


def test_only_the_unmodelled_settings_that_are_in_effect_are_listed(tmp_path, caplog):
    folder = copy_of("limits_1", tmp_path)
    with (folder / "slurm.conf").open("a") as file:
        file.write("CompleteWait=0\nPartitionName=unused Nodes=n1 OverSubscribe=FORCE:4\n")
    assert notes_of(caplog, folder) == ""
    changes = {"slurm.CompleteWait": 32, "slurm.partition.batch.OverSubscribe": "FORCE:2"}
    assert "in effect: CompleteWait; OverSubscribe=FORCE:2 in partition batch\n" in notes_of(
        caplog, folder, **changes
    )
    misspelt = {"slurm.SchedulerParameters.bf_intervall": 1}
    assert "did you mean 'bf_interval'" in notes_of(caplog, folder, **misspelt)
    assert "CR_Memory under select/linear" in notes_of(caplog, RECORDINGS / "linear_1")
    assert "time slices" in notes_of(caplog, RECORDINGS / "qos_suspend_1")


def test_another_policy_runs_on_the_same_folder_with_a_warning(caplog):
    results = simulate(slurm=LIMITS, scheduler="fcfs")
    assert results.job_statistics.sort_values("ID")["Start Time"].is_monotonic_increasing
    assert "only the policy slurm follows its QOS" in caplog.text


def test_files_read_the_same_as_people_save_them(tmp_path):
    folder = copy_of("limits_1", tmp_path)
    rows = rows_in(folder / "sacct.txt")
    for row in rows:
        for key in ("Submit", "Eligible", "Start", "End"):
            row[key] = pd.Timestamp(int(row[key]), unit="s").isoformat()
    write_rows(folder / "sacct.txt", rows[::-1])
    edit(folder / "qos.txt", "|2|", "|2.0|")
    edit(folder / "qos.txt", "1.000000", "1,000000")
    edit(folder / "qos.txt", "|", ";")
    for path in list(folder.iterdir()):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    (folder / "sacct.txt.gz").write_bytes(gzip.compress((folder / "sacct.txt").read_bytes()))
    (folder / "sacct.txt").unlink()
    assert starts_of(simulate(slurm=folder)) == starts_of(simulate(slurm=LIMITS))


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("slurm.conf", "bf_interval=1", "bf_interval=x", r"slurm.conf:23.*bf_interval needs"),
        ("slurm.conf", "=EXCLUSIVE", "=ALONE", r"slurm.conf:30.*expected NO, EXCLUSIVE"),
        ("slurm.conf", "PartitionName", "#", "it has no PartitionName line"),
        ("qos.txt", "node=4", "node:4", r"qos.txt:3.*expected a list such as cpu=8"),
        ("qos.txt", "high|100", "high|top", r"qos.txt:4.*Priority"),
        ("assoc_parents.txt", "lab|root", "lab|lab", "its parents go in a circle"),
        ("sacct.txt", "|00:03:00|", "|soon|", r"sacct.txt:10: Timelimit: expected a time"),
        ("sacct.txt", "|State|", "|Status2|", "it lacks the column State"),
        ("sacct.txt", "\n13|", "\n13_[1-99999999]|", "more tasks than the limit"),
        ("sacctmgr_dump.cfg", "Parent - 'lab'", "lab", "expected a line such as User"),
    ],
)
def test_a_fault_in_a_file_is_named_with_its_place(file, old, new, message, tmp_path):
    folder = copy_of("limits_1", tmp_path)
    edit(folder / file, old, new)
    with pytest.raises(InputError, match=message):
        simulate(slurm=folder)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"settings": {"slurm.qos.norml.Priority": 1}}, "no QOS 'norml'; did you mean 'normal'"),
        ({"settings": {"slurm.qos.normal.MaxJobsPerUsr": 1}}, "did you mean 'MaxJobsPerUser'"),
        ({"settings": {"slurm.PriorityWeightAg": 1}}, "did you mean 'PriorityWeightAge'"),
        ({"settings": {"slurm.account.lab": 1}}, "expected slurm.account.NAME.KEY"),
        ({"settings": {"slurm.user.u1.MaxJobs": "few"}}, "slurm.user.u1.MaxJobs"),
        ({"settings": {"slurm": {"PreemptMode": "OFF"}}}, "such as slurm.PreemptMode"),
        ({"nodes": 4}, "give only one of"),
        ({"scheduler": "slurm:depth=1"}, "it takes no options"),
        ({"slurm": RECORDINGS}, "it lacks slurm.conf"),
        ({"slurm": None, "jobs": LIMITS / "sacct.txt", "scheduler": "slurm"}, "only with --slurm"),
    ],
)
def test_a_wrong_request_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        simulate(**{"slurm": LIMITS} | given)
