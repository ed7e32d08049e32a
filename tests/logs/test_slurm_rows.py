"""What the rows of Slurm's accounting mean: holds, parts of jobs, dependencies, broken cells."""

import json
import random

import pytest
from support.inputs import SHARED, needs_shared
from support.logs import T0, attribute, lines, sacct, shapes, warnings
from support.processes import elastisim

from elastisim_py import InputError, cut_window, read_workload, scale_load, simulate, write_project
from elastisim_py.analysis.job_table import read_job_table
from elastisim_py.analysis.metrics import metrics
from elastisim_py.formats import files

HEADER = "JobID|State|Submit|Start|End|ElapsedRaw|Timelimit|NNodes|SubmitLine"
HELD = "JobID|State|Submit|Eligible|Start|End|NNodes|SubmitLine"


def schedule(workload, scheduler="easy", **request):
    """Each job's start, end and node seconds."""
    results = simulate(jobs=workload, scheduler=scheduler, **request)
    table = results.job_statistics.merge(results.job_details, on="ID")
    return list(table[["Start Time", "End Time", "Node seconds"]].itertuples(False, None))


def eligible(workload):
    return [job.eligible_time for job in workload.jobs]


def test_eligible_counts_unless_a_simulated_dependency_or_requeue_explains_it(read):
    text = sacct(
        HELD,
        "1|NODE_FAIL|0|0|0|100|1|sbatch a",
        "2|COMPLETED|1|50|60|70|1|sbatch --begin=now+49 a",
        "3|COMPLETED|2|71|71|80|1|sbatch -d afterok:2 a",
        "4|COMPLETED|3|900|900|910|1|sbatch -H -d afterok:2 a",
        "5|COMPLETED|4|30|30|40|1|sbatch -d afterok:999 a",
        "6|COMPLETED|5|Unknown|30|40|1|sbatch a",
        "7|COMPLETED|6|800|30|40|1|sbatch a",
        "1|COMPLETED|100|221|221|300|1|sbatch a",
    )
    assert eligible(read(text)) == [None, 50, None, 900, 30, None, None, None]
    assert set(eligible(read(text, dependencies="drop"))) == {None}


def test_no_job_starts_before_it_is_eligible_and_reports_count_from_then(read, tmp_path):
    rows = ["1|COMPLETED|0|10|10|40|1|", "2|COMPLETED|0|20|44|50|1|"]
    results = simulate(jobs=read(sacct(HELD, *rows), nodes=1), out=tmp_path / "run")
    assert results.job_statistics["Start Time"].tolist() == [10, 40]
    assert results.job_details["Eligible time"].tolist() == [10, 20]
    waits = [metrics(read_job_table(tmp_path / name)) for name in ("run", "log")]
    assert [(m["mean_wait_time"], m["mean_eligible_wait_time"]) for m in waits] == [
        (25, 10),
        (27, 12),
    ]


def test_age_counts_from_the_end_of_a_dependency(read):
    rows = ["1|COMPLETED|0|0|76|76||4|", "2|FAILED|2|86|96|10||4|sbatch -d afterok:1 a"]
    workload = read(sacct(HEADER, *rows, "3|COMPLETED|6|76|86|10||4|"), nodes=4)
    runs = schedule(workload, "easy:order=multifactor,max_age=600,calc_period=60")
    assert [start for start, _, _ in runs] == [0, 86, 76]


@needs_shared
def test_a_real_slurm_held_and_started_its_jobs_at_the_replayed_times():
    workload = read_workload(SHARED / "slurm-recordings" / "depend_1" / "sacct.txt", nodes=8)
    recorded = [job.submit_time + float(job.attributes["recorded_wait"]) for job in workload.jobs]
    assert [start for start, _, _ in schedule(workload)] == pytest.approx(recorded, abs=1)
    assert sum(bool(job.depends_on) for job in workload.jobs) == 5


def test_a_hold_survives_an_import_a_window_and_another_load(read, tmp_path):
    rows = [
        "1|COMPLETED|0|0|0|9|1|",
        "2|COMPLETED|10|150|150|160|1|",
        "3|COMPLETED|200|230|230|240|1|",
    ]
    workload = read(sacct(HELD, *rows))
    write_project(workload, tmp_path / "project")
    assert eligible(read_workload(tmp_path / "project" / "jobs.json")) == [None, 150, 230]
    assert eligible(cut_window(workload, "100..")) == [50, 130]
    assert eligible(scale_load(workload, factor=2)) == [None, 145, 130]


def test_the_components_of_a_job_start_together_and_a_child_waits_for_all(read):
    text = sacct(
        HEADER,
        "1|COMPLETED|0|0|600|600|01:00:00|2|",
        "2+0|COMPLETED|10|600|900|300|01:00:00|2|",
        "2+1|COMPLETED|10|600|1200|600|01:00:00|2|",
        "4|COMPLETED|20|1200|1300|100|01:00:00|1|sbatch -d afterok:2 a",
    )
    workload = read(text, nodes=4)
    assert schedule(workload) == [(0, 600, 1200), (600, 1200, 1800), (1200, 1300, 100)]
    assert attribute(workload, "original_id") == ["1", "2+0 2+1", "4"]
    by_own_number = read(text.replace("afterok:2", "afterok:3"), nodes=4)
    assert by_own_number.jobs[2].depends_on == ("2",)


@pytest.mark.parametrize("line", ["", "sbatch -d afterok:1 a"])
def test_what_holds_one_component_back_holds_all(read, line):
    rows = ["1|COMPLETED|0|0|0|500|1|", "2+0|COMPLETED|0|0|500|600|1|"]
    workload = read(sacct(HELD, *rows, f"2+1|COMPLETED|0|500|500|600|1|{line}"), nodes=4)
    assert schedule(workload)[1] == (500, 600, 200)
    assert bool(workload.jobs[1].depends_on) == bool(line)


def test_an_arrays_throttle_holds_its_tasks_just_after_a_dependency(read):
    line = "sbatch --array 0-2%1 -d afterok:1 a"
    tasks = [f"2_{n}|COMPLETED|0|{t}|{t}|{t + 20}|1|{line}" for n, t in enumerate([105, 125, 145])]
    workload = read(sacct(HELD, "1|COMPLETED|0|0|0|100|1|", *tasks), nodes=4)
    assert [start for start, *_ in schedule(workload)] == [0, 100, 125, 145]


def test_components_in_two_partitions_stay_apart_and_are_counted(tmp_path):
    text = sacct("JobID|Partition|Submit|ElapsedRaw|NNodes", "2+0|a|0|10|2", "2+1|b|0|10|2")
    (tmp_path / "log").write_text(text)
    partitions = [{"name": "a", "nodes": "node[0-1]"}, {"name": "b", "nodes": "node[2-3]"}]
    results = simulate(jobs=tmp_path / "log", nodes=4, settings={"partitions": partitions})
    assert results.summary["metrics"]["completed"] == 2
    assert "starts alone" in "".join(results.summary["workload"]["rows"]["repairs"])
    assert "may start at different times" in "".join(results.summary["notices"])


def test_a_job_is_eligible_when_its_last_dependency_ends(tmp_path):
    rows = ["1|0|100|2|", "2|10|20|1|1", "3|5|50|2|", "4|20|10|1|1 2", "5|900|10|1|1"]
    (tmp_path / "log").write_text("\n".join(["id|submit|run_time|nodes|depends_on", *rows]))
    results = simulate(jobs=tmp_path / "log", nodes=2, scheduler="fcfs", out=tmp_path / "run")
    assert list(results.job_statistics["Start Time"]) == [0, 100, 150, 170, 900]
    assert list(results.job_details["Eligible time"].fillna(-1)) == [-1, -1, 100, 170, -1]
    assert results.summary["metrics"]["mean_eligible_wait_time"] == (95 + 50) / 5
    assert metrics(read_job_table(tmp_path / "run"))["mean_eligible_wait_time"] == (95 + 50) / 5
    assert (
        "from eligibility  29 s"
        in elastisim("run", "--jobs", "log", "--nodes", "2", cwd=tmp_path).stdout
    )


RESIZED = {
    "each with its own times": ["1|RESIZING|0|0|100|100", "1|COMPLETED|100|100|600|500"],
    "the last with the whole": ["1|RESIZING|0|0|100|100", "1|COMPLETED|100|0|600|600"],
    "with one submit time": ["1|RESIZING|0|0|100|100", "1|COMPLETED|0|0|600|600"],
}


@pytest.mark.parametrize("rows", RESIZED.values(), ids=RESIZED)
@pytest.mark.parametrize("dumps", [1, 2])
def test_a_resized_job_changes_its_size_without_a_gap(read, rows, dumps):
    rows = [f"{rows[0]}|01:00:00|4|", f"{rows[1]}|01:00:00|2|"] * dumps
    others = ["2|COMPLETED|50|600|1600|1000|01:00:00|4|", "3|COMPLETED|60|100|150|50|01:00|2|"]
    workload = read(sacct(HEADER, *rows, *others), nodes=4)
    assert schedule(workload) == [(0, 600, 1400), (600, 1600, 4000), (100, 150, 100)]


def test_a_resized_job_can_be_imported_cut_and_scaled(read, tmp_path):
    sizes = ["1|RESIZING|0|0|100|100||4|", "1|RESIZING|100|100|300|200||2|"]
    text = sacct(HEADER, *sizes, "1|COMPLETED|300|300|400|100||1|", "2|FAILED|200|200|300|100||1|")
    write_project(read(text, nodes=4), tmp_path / "project")
    workload = read_workload(tmp_path / "project" / "jobs.json", nodes=4)
    assert schedule(workload)[0] == (0, 400, 900)
    assert schedule(cut_window(workload, "150.."))[0] == (0, 250, 400)
    assert scale_load(workload, load=1000 / 4 / 400).jobs[1].submit_time == pytest.approx(400)


@pytest.mark.parametrize("scheduler", ["fcfs", "conservative", "malleable_min"])
def test_random_parts_keep_their_node_seconds(read, scheduler):
    rng, rows, expected = random.Random(3), [], []
    for job in range(1, 25):
        time, parts = job * 20, [(rng.randint(1, 3), rng.randint(1, 90)) for _ in range(2)]
        for number, (size, seconds) in enumerate(parts):
            own, state = (f"{job}+{number}", "FAILED") if job % 2 else (job, "RESIZING")
            rows.append(f"{own}|{state}|{time}|{time}|{time + seconds}|{seconds}|10:00|{size}|")
            time += 0 if job % 2 else seconds
        expected.append(sum(size * seconds for size, seconds in parts))
    runs = schedule(read(sacct(HEADER, *rng.sample(rows, len(rows))), nodes=6), scheduler)
    assert [work for _, _, work in runs] == pytest.approx(expected)


def test_a_suspended_job_runs_for_its_time_on_the_nodes(read):
    text = sacct("JobID|Submit|Start|End|Suspended|NNodes", "1|0|0|3600|00:50:00|1")
    workload = read(text)
    assert shapes(workload) == [(0, 1, 600, 600)]
    assert lines(workload, "repairs") == {"suspended: it runs without the pause": "2"}


def with_child(read, line):
    header = "JobID|JobIDRaw|JobName|User|State|Submit|Start|End|NNodes|SubmitLine"
    rows = [
        "15|15|x|ann|COMPLETED|0|0|10|1|",
        "16|16|x|bob|COMPLETED|0|0|20|1|",
        "17|17|y|ann|CANCELLED|0|None|5|1|",
        *(f"20_{task}|{23 - task}|z|ann|COMPLETED|0|0|30|1|" for task in (1, 2, 3)),
        f"30|30|x|ann|COMPLETED|1|40|50|1|{line}",
        "40|40|y|ann|COMPLETED|2|40|90|1|",
    ]
    return read(sacct(header, *rows))


@pytest.mark.parametrize(
    ("line", "parents"),
    [
        ("sbatch -o log.sh.out -d afterok:15 a.sh", "15"),
        ("sbatch -J prep.sh --dep=afterok:15 a.sh", "15"),
        ("sbatch -J two words --depend afterany:15:16 a.sh", "15 16"),
        ("/usr/bin/sbatch --exclusive --parsable -Hdafterok:15+1 a", "15"),
        ("sbatch --wrap sleep 2 -d AfterOK:15", "15"),
        ("sbatch --wrap=cut -d 15 file", ""),
        ("sbatch -d afterok:15 -d afterok:16 a.sh", "16"),
        ("sbatch --parsable train.py -d afterok:15", ""),
        ("sbatch -N 2 job --dependency=afterok:15", ""),
        ("sbatch --deadline=15 --delay-boot 15 a.sh", ""),
        ("sbatch -d afterok:20 a.sh", "20_1 20_2 20_3"),
        ("sbatch -d afterok:20_[1,3] a.sh", "20_1 20_3"),
        ("sbatch -d afterburstbuffer:21 a.sh", "20_2"),
        ("sbatch -d singleton a.sh", "15"),
        ("srun -d afternotok:16,singleton hostname", "16 15"),
    ],
)
def test_dependencies_as_sbatch_reads_them(read, line, parents):
    workload = with_child(read, line)
    assert " ".join(workload.jobs[5].depends_on) == parents
    assert not lines(workload, "repairs")


@pytest.mark.parametrize(
    ("option", "parents", "reason"),
    [
        ("after:15+5", (), "waits for a job's start"),
        ("afterok:3,afterok:15", ("15",), "not in the log"),
        ("afterany:17", (), "was skipped"),
        ("afterany:40", (), "submitted later"),
        ("afterok:16?afterok:15", ("15",), "the one that ended first"),
    ],
)
def test_a_dropped_dependency_has_its_true_reason(read, option, parents, reason):
    workload = with_child(read, f"sbatch -d {option} a.sh")
    (repair,) = lines(workload, "repairs")
    assert (workload.jobs[5].depends_on, reason in repair) == (parents, True)


def test_clusters_keep_their_jobs_apart_and_one_can_be_picked(read):
    rows = ["east|5|0|0|600|1|", "west|5|0|0|300|2|", "west|6|1|300|400|1|sbatch -d 5 a"]
    text = sacct("Cluster|JobID|Submit|Start|End|NNodes|SubmitLine", *rows)
    both = read(text)
    assert "2 clusters" in warnings(both)
    assert [job.name for job in both.jobs] == ["", "5", ""]
    assert shapes(read(text, cluster="east")) == [(0, 1, 600, 600)]
    with pytest.raises(InputError, match="did you mean 'west'"):
        read(text, cluster="wset")


WIDE = "JobID|JobName|User|State|Submit|Start|End|NNodes|Comment|Timelimit|SubmitLine"


@pytest.mark.parametrize("piece", [1 << 20, 70])
@pytest.mark.parametrize(
    "broken",
    [
        "2|a\nb|ann|COMPLETED|5|10|20|2||10:00|sbatch -d afterok:1 x",
        "2|a\n\nb|c\n|ann|COMPLETED|5|10|20|2||10:00|sbatch -d afterok:1 x",
        "2|a|ann|COMPLETED|5|10|20|2|one\ntwo|10:00|sbatch -d afterok:1 x",
        "2|a|ann|COMPLETED|5|10|20|2||10:00|sbatch --wrap cd 1\nls | wc\nrun -d afterok:1",
        "2|a\nb|ann|COMPLETED|5|10|20|2||10:00|sbatch --wrap cd\nrun -d afterok:1",
    ],
)
def test_a_line_break_inside_a_cell_is_mended(read, monkeypatch, broken, piece):
    monkeypatch.setattr(files, "_PIECE", piece + len(WIDE))
    sound = "{}|x|ann|COMPLETED|{}|10|15|1||10:00|sbatch x"
    workload = read("\n".join([WIDE, sound.format(1, 0), broken, sound.format(3, 6), ""]))
    assert shapes(workload) == [(0, 1, 5, 600), (5, 2, 10, 600), (6, 1, 5, 600)]
    assert workload.jobs[1].depends_on == ("1",)
    assert (workload.origin["rows"]["read"], workload.origin["rows"]["skipped"]) == (3, 0)


def test_a_last_line_that_was_cut_short_is_skipped(read):
    workload = read(f"{WIDE}\n1|x|ann|COMPLETED|0|10|15|1||10:00|sbatch x\n2|x|ann|COMPL")
    assert lines(workload, "skips") == {"its cells do not fit the columns": "3"}


def test_a_cut_cell_is_never_a_value(read):
    workload = read(
        "JobID Submit ElapsedRaw  Timelimit NNodes        AllocTRES            SubmitLine\n"
        "----- ------ ---------- ---------- ------ ---------------- ---------------------\n"
        "    1      0         10 14-00:00:+      1 cpu=8,gres/gpu=+              sbatch a\n"
        "   12      0         10   01:00:00      1 gres/gpu=2,node+ sbatch  -d afterok:1+\n"
    )
    assert shapes(workload) == [(0, 1, 10, 10), (0, 1, 10, 3600)]
    assert [(job.num_gpus_per_node_min, job.depends_on) for job in workload.jobs] == [
        (0, ()),
        (2, ()),
    ]
    assert "SubmitLine (1), Timelimit (1), AllocTRES (2)" in warnings(workload)


def test_sacct_json_has_holds_components_and_clusters(read):
    def job(number, offset):
        times = {"submission": T0, "eligible": T0 + 5, "start": T0 + 5, "end": T0 + 65}
        return {
            "job_id": number,
            "cluster": "east",
            "het": {"job_id": 7, "job_offset": {"set": True, "number": offset}},
            "state": {"current": ["COMPLETED"]},
            "time": times | {"elapsed": 60},
            "allocation_nodes": 2,
        }

    workload = read(json.dumps({"jobs": [job(7, 0), job(8, 1)]}), cluster="east")
    assert (shapes(workload), eligible(workload)) == ([(0, 4, 60, 60)], [5])
