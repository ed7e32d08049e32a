"""The accounting of PBS, LSF and Grid Engine, and the tables of particular sites."""

import gzip

import pandas as pd
import pytest
from support.logs import T0, attribute, lines, shapes, warnings
from support.processes import elastisim

from elastisim_py import InputError, read_results, read_workload


def pbs(job, more, kind="E", start=60, end=660):
    times = f"ctime={T0} qtime={T0} start={T0 + start} end={T0 + end}"
    return f"01/01/2025 00:11:00;{kind};{job};user=ann queue=work {times} {more}\n"


def lsf(job, hosts='2 "2*n1" "2*n2"', start=T0 + 60, depends="", index=0):
    head = f'"JOB_FINISH" "10.1" {T0 + 660} {job} 1001 0 4 {T0} 0 0 {start} "ann" "work" ""'
    files = f'"{depends}" "" "login" "/home" "" "" "" "1.31" 1 "n1"'
    usage = f'64 1.0 "a ""b"" c" "run; echo" {"-1 " * 19}"" "lab" 0 4 "" "" {index} 0 0'
    tail = '"" "" "" "" 0 "" 0 "" -1 "/ann" "" "" "" -1 "" "" 0 "" 0 "" "" 0 0 3600 0 9'
    return f'{head} {files} {hosts} {usage} {tail} "select[type == any] " ""\n'


def grid_engine(job, options="-l h_rt=3600", factor=1, task=0, step="NONE", start=T0 + 60):
    times = ":".join(str(time * factor) for time in (T0, start, T0 + 660))
    head = f"work:n1:lab:ann:fit:{job}:sge:0:{times}:0:0:600{':0' * 17}"
    return f"{head}:NONE:dept:smp:4:{task}:0:0:0:{options}:0.0:{step}:0:0:0\n"


LIMIT = "Resource_List.walltime=01:00:00"
SYSTEMS = {
    "PBS": pbs("1.srv", f"exec_host=n1/0*2+n2/0*2 {LIMIT}"),
    "LSF": lsf(1),
    "Grid Engine": grid_engine(1),
}
SAVED = {
    "as it is": lambda text: text,
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "comments and blank lines": lambda text: f"# Version: 8\n\n{text}\n\n",
    "a title and a torn end": lambda text: f"Jobs of January\n{text}{text[:50]}",
    "twice": lambda text: text * 2,
}


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("saved", SAVED)
def test_accounting_reads_alike_however_it_was_saved(read, system, saved):
    workload = read(SAVED[saved](SYSTEMS[system]), unit="core")
    assert (workload.origin["format"], shapes(workload)) == (
        f"{system} accounting",
        [(0, 4, 600, 3600)],
    )
    expected = {"user": "ann", "queue": "work", "recorded_wait": "60"}
    assert workload.jobs[0].attributes.items() >= expected.items()
    assert workload.origin["rows"]["imported"] == 1


@pytest.mark.parametrize(
    ("more", "nodes", "cores", "gpus"),
    [
        ("exec_host=a/0+a/1+b/0 Resource_List.ncpus=1", 2, 3, 0),
        ("exec_host=a/0-3,6+b/0-7", 2, 13, 0),
        ("exec_host=a/0*8+a/1*8 Resource_List.nodect=2 Resource_List.ngpus=4", 1, 16, 4),
        ("exec_host=a/0*0 Resource_List.select=1:ncpus=48:ngpus=2", 1, 48, 2),
        ("Resource_List.nodes=2:ppn=8:gpus=1+big:ppn=4:gpus=1", 3, 20, 1),
        ('exec_host="0-4,6" Resource_List.nodect=6 Resource_List.ncpus=6 jobname="a b"', 6, 6, 0),
    ],
)
def test_the_sizes_of_pbs_torque_and_cobalt(read, more, nodes, cores, gpus):
    (by_node,), (by_core,) = (read(pbs(1, more), unit=unit).jobs for unit in ("node", "core"))
    sizes = by_node.num_nodes_min, by_core.num_nodes_min, by_node.num_gpus_per_node_min
    assert sizes == (nodes, cores, gpus)


def test_pbs_has_reruns_arrays_holds_and_other_events(read):
    host = "exec_host=a/0"
    workload = read(
        "01/01/2025 00:00:00;Q;1.srv;queue=work\n"
        + pbs("1.srv", host, "R", 0, 30)
        + pbs("1.srv", host, "E", 60, 660)
        + pbs("2[].srv", host)
        + pbs("2[1].srv", f"{host} etime={T0 + 50}")
    )
    assert [shape[2] for shape in shapes(workload)] == [30, 600, 600]
    assert workload.jobs[1].depends_on == (workload.jobs[0].name,)
    assert workload.jobs[2].eligible_time == 50
    assert list(lines(workload, "skips").values()) == ["1", "4"]


def test_lsf_has_slots_arrays_dependencies_and_other_events(read):
    workload = read(
        lsf(1, '5 "a" "a" "a" "b" "b"', index=1)
        + lsf(1, index=2)
        + lsf(2, depends="done(1[2]) && started(1)")
        + lsf(3, "0", start=0)
        + '"JOB_RESIZE" "10.1" 5\n'
    )
    assert [job.num_nodes_min for job in workload.jobs] == [5, 4, 4]
    assert workload.jobs[2].depends_on == ("1_2",)
    assert attribute(workload, "job_name")[0] == 'a "b" c'
    assert lines(workload, "skips")["cancelled before start"] == "4"


def test_grid_engine_has_milliseconds_tasks_and_steps(read):
    workload = read(
        grid_engine(1, "-l h_rt=1:30:00,gpu=1 -pe smp 4", task=1)
        + grid_engine(1, "-l h_rt=5400", factor=1000, task=2)
        + grid_engine(2, step="1.n1")
        + grid_engine(3, start=0)
        + f"{T0}:acct:{grid_engine(4, 'NONE')}"
    )
    assert shapes(workload) == [(0, 4, 600, 5400), (0, 4, 600, 5400), (0, 4, 600, 600)]
    assert attribute(workload, "original_id") == ["1_1", "1_2", "4"]
    assert list(lines(workload, "skips").values()) == ["3", "4"]


DUMP = f"""\
id_job,id_array_job,id_array_task,id_user,nodes_alloc,nodelist,state,timelimit,time_submit,\
time_eligible,time_start,time_end,tres_alloc
1,0,4294967294,7,3,"['a', 'b', 'c']",3,120,{T0},{T0},{T0},{T0 + 900},"1=120,2=8000,4=3"
3,2,1,7,1,d,6,4294967295,{T0},{T0 + 5},{T0 + 5},{T0 + 105},"1=40,4=1,1001=2,1002=2"
4,0,4294967294,7,0,None assigned,0,60,{T0},{T0},0,0,
5,0,4294967294,7,1,e,1,60,{T0},{T0},{T0 + 100},0,"1=40,4=1"
"""


@pytest.mark.parametrize("columns", [None, "id=id_job,limit=timelimit"])
def test_a_dump_of_slurms_job_table(read, columns):
    workload = read(DUMP, columns=columns, gpu_tres="1001,1002")
    assert shapes(workload) == [(0, 3, 900, 7200), (0, 1, 100, 100), (0, 1, 800, 3600)]
    assert attribute(workload, "original_id") == ["1", "2_1", "5"]
    assert (workload.jobs[1].num_gpus_per_node_min, workload.jobs[1].eligible_time) == (2, 5)
    assert "--gpu-tres 1001,1002" in warnings(read(DUMP))
    with pytest.raises(InputError, match="no job has the TRES 1005; it has 1001"):
        read(DUMP, gpu_tres=1005)


def test_jobs_on_one_node_share_it_although_only_their_requests_are_known(read):
    text = "submit,start,end,nodes,requested_cores,node_list\n" + "0,0,100,1,10,['a']\n" * 4
    workload = read(text)
    assert (workload.origin["unit"], workload.nodes) == ("core", 40)


@pytest.mark.parametrize("limits", [[120, 1440], [7200, 86400]])
def test_pm100_and_adastra_list_their_nodes(tmp_path, limits):
    start = pd.to_datetime([T0, T0], unit="s", utc=True)
    columns = {"job_id": [1, 2], "job_state": "COMPLETED", "nodes": [[7, 8, 9], [10]]}
    columns |= {"num_nodes_alloc": [3, 1], "num_gpus_alloc": [12, 4], "time_limit": limits}
    columns |= {"submit_time": start, "start_time": start, "end_time": start + pd.Timedelta("1h")}
    pd.DataFrame(columns).to_parquet(tmp_path / "jobs.parquet")
    workload = read_workload(tmp_path / "jobs.parquet")
    assert (shapes(workload), workload.gpus_per_node) == (
        [(0, 3, 3600, 7200), (0, 1, 3600, 86400)],
        4,
    )


def test_a_list_in_place_of_a_number_of_nodes_is_counted(read):
    assert shapes(read('submit,run_time,nodes\n0,5,"[7, 8]"\n1,5,[9]\n'))[0][1] == 2


def test_alcf(read):
    header = "JOB_NAME,QUEUED_TIMESTAMP,START_TIMESTAMP,END_TIMESTAMP,WALLTIME_SECONDS,NODES_USED"
    times = ",".join(f"2025-01-01 00:{minute}:00" for minute in ("00", "01", "11"))
    workload = read(f"{header}\n1.theta,{times},3600.0,3.0\n")
    assert (shapes(workload), attribute(workload, "recorded_wait")) == ([(0, 3, 600, 3600)], ["60"])


def test_batsims_table_counts_what_was_allocated_and_skips_the_rejected(read):
    workload = read(
        "job_id,submission_time,requested_number_of_resources,requested_time,final_state,"
        "starting_time,execution_time,finish_time,allocated_resources\n"
        "1,0,2,-1,COMPLETED_SUCCESSFULLY,0,100,100,0-1 5\n2,10,4,100,REJECTED,-1,-1,-1,\n"
    )
    assert (shapes(workload), list(lines(workload, "skips").values())) == (
        [(0, 3, 100, 100)],
        ["3"],
    )


def test_our_export_replays_with_the_same_work_also_where_jobs_were_resized(tmp_path):
    (tmp_path / "log").write_text("submit,run_time,nodes\n0,600,2\n100,300,2\n150,200,3\n")
    flexible = ["--malleable", "1", "--scheduler", "malleable_min"]
    elastisim("run", "--jobs", "log", "--nodes", "4", *flexible, "--out", "a", cwd=tmp_path)
    elastisim("export", "a", "--format", "evalys", "--out", "jobs.csv", cwd=tmp_path)
    elastisim("run", "--jobs", "jobs.csv", "--nodes", "4", "--out", "b", cwd=tmp_path)
    first, second = (read_results(tmp_path / out) for out in "ab")
    assert first.summary["metrics"]["reconfigurations"] > 0
    work = [results.job_details["Node seconds"].tolist() for results in (first, second)]
    assert work[1] == pytest.approx(work[0])


ROW = "4 -1 -1 4 1000 -1 {} 1 1 -1 1 -1 -1 -1"


@pytest.mark.parametrize("summary", ["", f"1 0 0 300 {ROW.format(1)}\n"])
def test_the_parts_of_a_job_in_swf_are_one_job(read, summary):
    parts = f"1 0 0 100 {ROW.format(2)}\n1 -1 50 200 {ROW.format(3)}\n"
    workload = read(f"{summary}{parts}2 10 90 50 {ROW.format(1)}\n")
    assert shapes(workload) == [(0, 4, 300, 1000), (10, 4, 50, 1000)]


@pytest.mark.parametrize("more", ["7 8", "{4,4} q_1d 1:ppn=2"])
def test_swf_with_further_fields(read, more):
    workload = read(f"1 0 0 100 {ROW.format(1)} {more}\n")
    assert shapes(workload) == [(0, 4, 100, 1000)]
    assert any("past the 18th" in note for note in workload.notes)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("-- MySQL dump 10.19\nINSERT INTO `a_job_table` VALUES (1,2);\n", "a dump in SQL"),
        ('"JOB_NEW" "10.1" 1473960503 601\n', "lsb.events"),
        (f"{'=' * 62}\nqname        all.q\nhostname     n1\n", "qacct"),
        ('{"job_number":1,"owner":"ann","job_name":"fit"}\n' * 2, "Grid Engine 9"),
        ('{"job_name":"fit","account":"sge","job_number":1}\n', "Grid Engine 9"),
        ('{"submit":0,"run_time":5,"nodes":1}\n' * 2, "a table in JSON lines"),
        ("Job Id: 1.srv\n    Job_Name = fit\n", "qstat"),
        ("01/01/2025 00:00:00;0008;Server@srv;Job;1.srv;Job Queued\n", "PBS daemon"),
        ("JobId=1 UserId=ann(1) GroupId=lab(1) Name=fit\n", "job completion log"),
        ("JobId=1 JobName=fit\n   UserId=ann(1)\n", "scontrol"),
        ("   JOBID PARTITION     NAME     USER ST   TIME  NODES\n", "squeue"),
    ],
)
def test_a_file_that_cannot_be_used_is_named(read, text, kind):
    with pytest.raises(InputError, match=f"it is .*{kind}"):
        read(text)


def test_a_suspended_job_of_pbs_runs_for_the_walltime_that_it_used(read):
    workload = read(
        pbs("1.srv", "exec_host=n1/0*2 resources_used.walltime=00:10:00", end=6060)
        + pbs("2.srv", "exec_host=n1/1*2 resources_used.walltime=01:29:00", start=100, end=5500)
    )
    assert [shape[1:3] for shape in shapes(workload)] == [(1, 600), (1, 5400)]


def test_torque_lists_one_slot_for_all_the_ncpus_of_a_job(read):
    workload = read(pbs("1.srv", "exec_host=n1/0 Resource_List.ncpus=16"), unit="core")
    assert shapes(workload)[0][1] == 16


def test_a_part_of_another_size_is_counted(read):
    rows = [
        f"1 0 0 50 {n} -1 -1 {n} 500 -1 {status} 1 1 -1 1 -1 -1 -1\n"
        for n, status in ((2, 2), (4, 3))
    ]
    repairs = lines(read("".join(rows), "log.swf"), "repairs")
    assert repairs["a later part of another size: it runs at the size of the first"] == "2"
