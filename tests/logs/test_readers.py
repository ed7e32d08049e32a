"""Each log format, on small logs of our own whose jobs are known."""

import gzip
import json
import re
import subprocess
import sys

import pandas as pd
import pytest
from support.logs import lines, shapes

from elastisim_py import InputError, read_workload

SWF = """\
; MaxNodes: 4
; MaxProcs: 16
; UnixStartTime: 1700000000
; TimeZoneString: Europe/Berlin
1   0  5 100  8 -1 -1  6 200 -1 1 7 3 -1 2 -1 -1 -1
2  10 -1  -1 -1 -1 -1  4 100 -1 5 7 3 -1 2 -1 -1 -1
3  20  0 180 -1 -1 -1  4 100 -1 5 7 3 -1 2 -1 -1 -1
4  30 75  60 -1 -1 -1  2  50 -1 1 8 3 -1 1 -1  1  0
5  40  0  10 32 -1 -1 32  -1 -1 1 8 3 -1 1 -1 -1 -1
6  50  0  10  1 -1 -1
"""
SACCT = """\
JobID|JobName|User|Partition|State|Submit|Start|End|Elapsed|Timelimit|NNodes|NCPUS|AllocTRES
7_1|a|b|ann|gpu|COMPLETED|2024-03-13T10:00:00|2024-03-13T10:01:00|2024-03-13T11:01:00|01:00:00|1-00:00:00|1|8|cpu=8,gres/gpu:a100=1,gres/gpu=1,node=1
7_1.batch|batch|||COMPLETED|2024-03-13T10:01:00|2024-03-13T10:01:00|2024-03-13T11:01:00|01:00:00||1|8|cpu=8,node=1
7_1.0|run|||COMPLETED|2024-03-13T10:01:00|2024-03-13T10:01:00|2024-03-13T11:01:00|01:00:00||1|8|cpu=8,node=1
8|c|bob|cpu|CANCELLED by 5|2024-03-13T10:02:00|None|2024-03-13T10:03:00|00:00:00|10:00|1|0|
9|d|bob|cpu|REQUEUED|2024-03-13T10:03:00|2024-03-13T10:03:00|2024-03-13T10:04:00|00:01:00|Partition_Limit|2|16|cpu=16,node=2
9|d|bob|cpu|TIMEOUT|2024-03-13T10:04:00|2024-03-13T10:05:00|2024-03-13T10:15:20|00:10:20|10:00|2|16|cpu=16,node=2
10_[1-4]|e|bob|cpu|PENDING|2024-03-13T10:06:00|Unknown|Unknown|00:00:00|10:00|1|8|
"""
TABLE = """\
job_id,user,submit_time,start_time,end_time,nodes,limit
a1,zoë,2024-03-13 10:00:00,2024-03-13 10:00:30,2024-03-13 13:00:30,2,12000.5
a2,bob,2024-03-14 08:00:00,2024-03-14 08:00:00,2024-03-14 08:01:00,1,600
"""


def test_swf_replays_allocated_processors_and_accounts_for_each_row(read):
    workload = read(SWF)
    assert (workload.origin["unit"], workload.nodes) == ("core", 16)
    assert shapes(workload) == [(0, 8, 100, 200), (30, 2, 60, 50)]
    assert lines(workload, "skips") == {
        "run time -1": "6",
        "cancelled before start": "7",
        "it needs more than the machine has": "9",
        "not 18 fields": "10",
    }
    assert list(lines(workload, "repairs").values()) == ["8"]
    rows = workload.origin["rows"]
    assert (rows["read"], rows["imported"], rows["repaired"], rows["skipped"]) == (6, 2, 1, 4)
    assert workload.jobs[1].depends_on == (workload.jobs[0].name,) == ("1",)
    assert any("recorded use exceeds the machine: 40 cores" in note for note in workload.notes)


def test_swf_by_node_rounds_up_to_the_headers_nodes(read):
    workload = read(SWF, unit="node")
    assert (workload.nodes, [job.num_nodes_min for job in workload.jobs]) == (4, [2, 1])


def test_sacct_steps_arrays_requeues_and_gpus(read):
    workload = read(SACCT, nodes=4)
    assert workload.origin["unit"] == "node"
    assert shapes(workload) == [(0, 1, 3600, 86400), (180, 2, 60, 60), (240, 2, 620, 600)]
    first, attempt, again = workload.jobs
    assert (first.num_gpus_per_node_min, attempt.num_gpus_per_node_min) == (1, 0)
    assert (first.attributes["original_id"], first.attributes["job_name"]) == ("7_1", "a|b")
    assert again.depends_on == (attempt.name,)
    assert list(lines(workload, "skips").values()) == ["3 4", "5", "8"]
    assert lines(workload, "repairs")["'|' inside JobName"] == "2"
    assert lines(workload, "repairs")["limit Partition_Limit"] == "6"


def cells_of(text):
    return [line.split("|") for line in text.replace("a|b", "ab").splitlines()]


def fixed_width(rows, *, ruler):
    widths = [max(map(len, column)) + 1 for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]] if ruler else rows
    return "".join(" ".join(map(str.rjust, row, widths)) + " \n" for row in rows)


@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize("separator", ["\t", ";", "☃", "^|^", "trailing", "fixed"])
def test_sacct_in_any_layout(read, separator, has_header):
    header, *rows = cells_of(SACCT)
    rows = [header, *rows] if has_header else rows
    if separator == "fixed":
        text = fixed_width(rows, ruler=has_header)
    elif separator == "trailing":
        text = "".join("|".join(row) + "|\n" for row in rows)
    else:
        text = "".join(separator.join(row) + "\n" for row in rows)
    options = {} if has_header else {"columns": ",".join(header)}
    assert shapes(read(text, **options)) == shapes(read(SACCT))


def test_overlapping_dumps_give_each_job_once(read):
    assert shapes(read(SACCT + SACCT)) == shapes(read(SACCT))


def test_sacct_counts_with_suffixes_groups_and_ids_saved_as_numbers(read):
    text = "JobID;Submit;ElapsedRaw;TimelimitRaw;NNodes\n1.0;0;1.500;20,160;2K\n2.0;5;30;1;3\n"
    assert shapes(read(text)) == [(0, 2048, 1500, 20160 * 60), (5, 3, 30, 60)]


def test_dependencies_come_from_the_submit_line(read):
    text = "JobID|Submit|Elapsed|NNodes|SubmitLine\n5_1|0|01:00|1|x\n5_2|0|01:00|1|x\n"
    workload = read(text + "6|1|01:00|1|sbatch -d afterok:5,afterany:4 run | tee\n")
    assert workload.jobs[2].depends_on == ("5_1", "5_2")
    assert any("a dependency is dropped" in reason for reason in lines(workload, "repairs"))


@pytest.mark.parametrize(
    ("cores", "unit"), [([1, 1, 72], "core"), ([36, 36, 72], "node"), ([24, 36, 72], "node")]
)
def test_jobs_that_share_nodes_replay_by_core(read, cores, unit):
    rows = (f"{i},0,10,{1 + n // 72},{n}\n" for i, n in enumerate(cores))
    assert read("JobID,Submit,ElapsedRaw,NNodes,NCPUS\n" + "".join(rows)).origin["unit"] == unit


def dated(form):
    pattern = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
    return re.sub(pattern, lambda match: f'"{pd.Timestamp(match[0]).strftime(form)}"', TABLE)


VARIANTS = {
    "bom and crlf": ("\ufeff" + TABLE.replace("\n", "\r\n")),
    "cr": TABLE.replace("\n", "\r"),
    "utf-16": TABLE.encode("utf-16"),
    "windows": TABLE.encode("cp1252"),
    "gzip": gzip.compress(TABLE.encode()),
    "decimal commas": TABLE.replace(",", ";").replace(".", ","),
    "tabs": TABLE.replace(",", "\t"),
    "header case": TABLE.replace("submit_time", "Submit Time").replace("nodes", "NODES"),
    "title and blank rows": "Jobs of March, all queues\n\n" + TABLE.replace("\n", "\n,,,,,,\n\n"),
    "quoted line break": TABLE.replace("a2", '"a\n2"'),
    "day first": dated("%d.%m.%Y %H:%M:%S"),
    "month first": dated("%m/%d/%y %I:%M:%S %p"),
    "month name": dated("%b %d, %Y %H:%M:%S"),
    "ctime": dated("%a %b %d %H:%M:%S %Y"),
    "compact": dated("%Y%m%dT%H%M%SZ"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_reads_alike_however_it_was_saved(read, variant):
    workload = read(VARIANTS[variant])
    assert shapes(workload) == [(0, 2, 10800, 12000.5), (79200, 1, 60, 600)]
    assert workload.origin["epoch"] == 1710324000
    assert workload.jobs[0].attributes["user"] == "zoë"


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_swf_reads_alike_however_it_was_saved(read, separator):
    rows = (row if row[0] == ";" else separator.join(row.split()) for row in SWF.splitlines())
    workload = read(("\r\n\r\n".join(rows)).upper().encode("utf-16"))
    assert (shapes(workload), workload.nodes) == (shapes(read(SWF)), 16)


def test_day_and_month_are_never_guessed(read):
    text = "submit,run_time,nodes\n01/02/2024 10:00,5,1\n02/02/2024 10:00,5,1\n"
    with pytest.raises(InputError, match=r"log:2: submit is '01/02/2024 10:00'.*--date-order"):
        read(text)
    gaps = {order: read(text, date_order=order).jobs[1].submit_time for order in ("dmy", "mdy")}
    assert gaps == {"dmy": 86400, "mdy": 31 * 86400}


def test_a_zone_corrects_for_the_change_of_clocks(read):
    text = "submit,start,end,nodes\n2024-03-31 01:00,2024-03-31 01:30,2024-03-31 03:30,1\n"
    assert shapes(read(text))[0][2] == 7200
    assert shapes(read(text, timezone="Europe/Berlin"))[0][2] == 3600


def test_any_table_through_a_mapping_also_as_parquet(read, tmp_path):
    frame = pd.DataFrame(
        {"when": pd.to_datetime(["2024-01-01", "2024-01-02"]), "mins": [2, 3], "width": [4, 1]}
    )
    frame.to_parquet(tmp_path / "log.parquet")
    columns = "submit=when,run_time=mins:minutes,nodes=width"
    expected = [(0, 4, 120, 120), (86400, 1, 180, 180)]
    assert shapes(read(frame.to_csv(index=False), columns=columns)) == expected
    assert shapes(read_workload(tmp_path / "log.parquet", columns=columns)) == expected


@pytest.mark.parametrize("wrap", [lambda n: n, lambda n: {"set": True, "number": n}])
def test_sacct_json_old_and_new(read, wrap):
    tres = [("cpu", "", 8), ("node", "", 2), ("gres", "gpu:a100", 4), ("gres", "gpu", 4)]
    job = {
        "job_id": 12,
        "array": {"job_id": 11, "task_id": wrap(0)},
        "state": {"current": ["COMPLETED"]},
        "time": {"submission": 1e9, "start": 1e9 + 5, "end": 1e9 + 65, "elapsed": 60},
        "tres": {"allocated": [{"type": t, "name": n, "count": c} for t, n, c in tres]},
    }
    job["time"]["limit"] = wrap(2)
    pending = job | {"job_id": 13, "time": job["time"] | {"start": 0, "end": 0}}
    workload = read(json.dumps({"jobs": [job, pending, 5]}), "log.json")
    assert shapes(workload) == [(0, 2, 60, 120)]
    assert workload.jobs[0].num_gpus_per_node_min == 2
    assert workload.jobs[0].attributes["original_id"] == "11_0"
    assert sorted(lines(workload, "skips").values()) == ["2", "3"]


def test_phillys_attempts_add_up_and_its_gpus_do_not(read):
    def attempt(start, end):
        times = {"start_time": f"2017-10-07 01:{start}:00", "end_time": f"2017-10-07 01:{end}:00"}
        return times | {"detail": [{"gpus": ["gpu0", "gpu1"]}] * 2}

    job = {"jobid": "x", "submitted_time": "2017-10-07 01:09:00"}
    entries = [job | {"attempts": [attempt(10, 11), attempt(20, 23)]}, job | {"attempts": []}]
    workload = read(json.dumps(entries), unit="gpu")
    assert shapes(workload) == [(0, 4, 240, 240)]
    assert workload.jobs[0].attributes["recorded_wait"] == "60"


def test_acmes_duration_and_queue_are_not_what_they_seem(read):
    header = "job_id,node_num,gpu_num,submit_time,start_time,end_time,duration,queue,gpu_time\n"
    times = ",".join(f"2023-05-17 11:00:{second}+08:00" for second in ("00", "10", "18"))
    (job,) = read(f"{header}k,2,16,{times},18,10,1\n").jobs
    assert (job.arguments["run_time"], job.num_gpus_per_node_min) == ("8", 8)
    assert "queue" not in job.attributes


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("JobID|State|Start|End\n1|x|1|2\n", {}, r"lacks the submit time \(column Submit\)"),
        ("submit;run_time;nodes\n0;900;1\n1;1.200;1\n", {}, "log:3: .* thousands or decimals"),
        ("1|2|3\n4|5|6\n", {}, "no header.*--columns"),
        (TABLE, {"columns": "submit=sumbit_time"}, "did you mean 'submit_time'"),
        (TABLE, {"columns": "sumbit=x"}, "no field 'sumbit'"),
        (TABLE, {"unit": "core"}, "no column of cores"),
        (TABLE, {"timezone": "Mars"}, "expected a zone"),
        (TABLE.splitlines()[0], {}, "it has no rows"),
        ("submit,run_time,nodes\n0,-1,1\n", {}, r"run time -1 \(1, from line 2\)"),
        ("submit,run_time,nodes\n45000.25,1,1\n", {}, "spreadsheet's count of days"),
        ("submit,start,end,nodes\n45000,45000.5,45001,1\n", {}, "spreadsheet's count of days"),
        ("submit;run_time;nodes\n0;1,500;1\n", {}, "thousands or decimals"),
        ('submit,run_time,nodes,name\n0,1,1,"open\n0,1,1,x\n', {}, "log:2: a quote opens"),
        (b"\x1f\x8b broken", {}, "broken gzip"),
        (b"PAR1 broken", {}, "cannot be read as Parquet"),
        ('{"meta": {}, "errors": [], "jobs": []}', {}, "it has no rows"),
        pytest.param("x" * (3 << 20), {}, "longer than the limit", id="endless line"),
    ],
)
def test_a_log_that_cannot_be_replayed_says_why(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_a_cell_that_cannot_be_read_costs_its_row_alone(read):
    workload = read("submit,run_time,nodes\n0,5,1\n1,soon,1\n2,\uff15,1\n2024-02-30,5,1\n")
    assert shapes(workload) == [(0, 1, 5, 5)]
    assert lines(workload, "skips") == {
        "submit cannot be read": "5",
        "run_time cannot be read": "3 4",
    }


def test_a_table_with_some_of_slurms_names_keeps_its_own_columns_and_units(read):
    text = "job_id,submit,start,end,ncpus,ngpus,queue,time_limit\n1.5,0,50,150,2,1,gpu,3600\n"
    workload = read(text)
    assert shapes(workload) == [(0, 2, 100, 3600)]
    assert workload.jobs[0].attributes.items() >= {"queue": "gpu", "gpus": "1"}.items()
    assert any("in minutes" in note for note in read(text.replace("3600", "2")).notes)


@pytest.mark.parametrize("name", ["JobID", "job_id"])
def test_steps_stay_steps_beside_foreign_columns(read, name):
    rows = "".join(f"7{step},0,10,2,1\n" for step in ("", ".batch", ".0"))
    workload = read(
        f"{name},Submit,Runtime,NNodes,Minutes\n{rows}", columns="limit=Minutes:minutes"
    )
    assert shapes(workload) == [(0, 2, 10, 60)]


def test_a_mapped_column_of_slurms_keeps_its_unit(read):
    text = "JobID|Submit|ElapsedRaw|NNodes|TimelimitRaw\n1|0|10|1|60\n"
    assert shapes(read(text, columns="limit=TimelimitRaw")) == [(0, 1, 10, 3600)]


@pytest.mark.parametrize(
    ("cells", "columns", "gap"),
    [
        (["600000000", "200000000000"], "submit=submit:us", 199400),
        (["1706745540000", "1706745660000"], None, 120),
        (["202401312359", "202402010001"], None, 120),
        (["20240131", "20240201"], None, 86400),
    ],
)
def test_a_column_of_times_has_one_unit(read, cells, columns, gap):
    text = "submit,run_time,nodes\n" + "".join(f"{cell},1,1\n" for cell in cells)
    first, second = read(text, columns=columns).jobs
    assert second.submit_time - first.submit_time == gap


@pytest.mark.parametrize(
    ("option", "parents"),
    [
        ("-d afterok:10", 2),  # both attempts
        ("--dependency=10", 2),
        ("--dependency=aftercorr:20", 1),
        ("-d 21", 1),  # the raw id of 20_1
        ("-d 'afterok:20_1?afterok:20_2'", 1),
        ("-d singleton", 0),
        ("run.sh -d 10", 0),
    ],
)
def test_a_job_waits_for_what_slurm_made_it_wait_for(read, option, parents):
    rows = [
        "10|10|REQUEUED|0|0|100|",
        "20_1|21|COMPLETED|0|0|50|",
        "20_2|20|COMPLETED|0|0|9000|",
        f"30_1|30|COMPLETED|5|1100|10|sbatch {option} job.sh",
        "10|10|COMPLETED|100|100|1000|",
    ]
    header = "NNodes|JobID|JobIDRaw|State|Submit|Start|ElapsedRaw|SubmitLine\n"
    workload = read(header + "".join(f"1|{row}\n" for row in rows))
    assert len(workload.jobs[3].depends_on) == parents
    is_reported = any("dropped" in reason for reason in lines(workload, "repairs"))
    assert is_reported == ("singleton" in option or "?" in option)


def test_no_row_is_lost_to_a_stale_dump_a_hash_or_two_separators(read):
    header = "JobName|JobID|State|Submit|ElapsedRaw|NNodes|SubmitLine\n"
    rows = ["#a|1|COMPLETED|0|900|1|", "#a|1|RUNNING|0|60|1|", "a|b|2|FAILED|5|7|1|sbatch -J a|b"]
    assert shapes(read(header + "\n".join(rows))) == [(0, 1, 900, 900), (5, 1, 7, 7)]


def test_fractions_of_gpus_are_no_thousands(read):
    workload = read("submit,run_time,gpus\n0,1,1.500\n0,1,0.500\n")
    assert [job.num_nodes_min for job in workload.jobs] == [2, 1]


@pytest.mark.parametrize(("hosts", "unit"), [("abcd", "node"), ("aaad", "core")])
def test_node_lists_tell_small_nodes_from_shared_ones(read, hosts, unit):
    rows = (f"0,0,10,1,{cores},{host}\n" for cores, host in zip((8, 8, 8, 64), hosts, strict=True))
    text = "submit,start,end,nodes,cores,node_list\n" + "".join(rows)
    assert read(text).origin["unit"] == unit


def test_an_ordinary_swf_log_is_read_without_the_heavy_libraries(tmp_path):
    (tmp_path / "log.swf").write_text(SWF.rpartition("6  50")[0])
    program = (
        "import sys, elastisim_py; jobs = elastisim_py.read_workload(sys.argv[1], nodes=8).jobs;"
        "print(len(jobs), {'pandas', 'pyarrow', 'scipy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, tmp_path / "log.swf"]
    assert subprocess.check_output(command, text=True) == "2 set()\n"


@pytest.mark.parametrize("run_time", ["100", "100.5"])
def test_swf_reads_alike_with_and_without_a_row_that_is_out_of_order(read, run_time):
    text = SWF.replace("5 100  8", f"5 {run_time}  8")
    assert read(text.rpartition("6  50")[0]).jobs == read(text).jobs
    assert shapes(read(text))[0][2] == float(run_time)


def test_a_row_of_totals_is_no_job(read):
    workload = read("id,submit,run_time,nodes\n1,0,5,1\n2,9,5,2\nTotal,9,10,3\n")
    assert lines(workload, "skips") == {"a row of totals": "4"}
