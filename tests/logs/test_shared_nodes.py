"""`--unit shared`: what each job of a log asks for, and on what machine."""

import random
import re
from pathlib import Path

import pandas as pd
import pytest
from support.logs import lines, sacct, warnings

from elastisim_py import InputError, read_workload, simulate, write_project
from elastisim_py.cli import main

SHARING = Path(__file__).with_name("sharing_1")  # recorded from Slurm 22.05; see its about.txt
RECORDED = {"jobs": SHARING / "sacct.txt", "workload": {"unit": "shared"}}
MIB, GIB = 2**20, 2**30
TRES = "JobID|Submit|Start|End|ReqTRES|AllocTRES|SubmitLine"
NODE = {"unit": "shared", "nodes": 8, "cores_per_node": 8, "memory_per_node": "64GiB"}
CONF = """Licenses=Matlab:1
NodeName=a[1-2] CPUs=8 RealMemory=16000 Gres=gpu:a100:2,nic:1 Features=ib
NodeName=v1 CPUs=8 RealMemory=16000 Gres=gpu:v100:2
PartitionName=all Nodes=ALL Default=YES
"""


def requests(workload):
    return [(j.num_nodes_min, j.num_nodes_max, j.resources.document()) for j in workload.jobs]


def waits(results):
    return results.job_statistics["Wait Time"].tolist()


def on_slurm(tmp_path, log, conf=CONF):
    (tmp_path / "log").write_text(log)
    (tmp_path / "slurm.conf").write_text(conf)
    return simulate(
        jobs=tmp_path / "log",
        slurm_conf=tmp_path / "slurm.conf",
        workload={"unit": "shared"},
        scheduler="easy",
    )


@pytest.mark.parametrize(
    ("asked", "got", "line", "expected"),
    [
        ("cpu=6,mem=6G,node=2", "cpu=6,mem=6G,node=2", "", (2, 2, {"cores": 3, "memory": 3 * GIB})),
        ("cpu=7,node=2", "cpu=7,node=2", "", (2, 2, {"total": {"tasks": 7, "cores": 7}})),
        (
            "cpu=6,mem=6G,node=1",
            "cpu=6,mem=6G,node=2",
            "",
            (1, 6, {"total": {"tasks": 6, "cores": 6, "memory": 6 * GIB}}),
        ),
        (
            "cpu=12,mem=5G,node=1",
            "cpu=12,mem=15G,node=3",
            "sbatch -n3 -c 4 --mem=5G x.sh -c 2",
            (2, 3, {"memory": 5 * GIB, "total": {"tasks": 3, "cores": 12}}),
        ),
        ("cpu=2,node=2", "cpu=16,node=2", "", (2, 2, {"cores": 1, "exclusive": True})),
        (
            "cpu=8,node=1",
            "cpu=8,node=1",
            "sbatch --exclusive x",
            (1, 1, {"cores": 8, "exclusive": True}),
        ),
        ("cpu=3,node=1", "cpu=3,node=1", "sbatch --exclusive=user x", (1, 1, {"cores": 3})),
        ("cpu=3,node=1", "cpu=3,node=1", "sbatch x.sh --exclusive", (1, 1, {"cores": 3})),
        ("cpu=1,node=1", "cpu=2,node=1", "", (1, 1, {"cores": 2})),  # both threads of a core
        ("cpu=1,mem=64G,node=1", "cpu=1,node=1", "", (1, 1, {"cores": 1})),  # as under CR_Core
        (
            "cpu=10,gres/gpu=3,node=2",
            "cpu=10,gres/gpu:a100=3,gres/gpu=3,node=2",
            "",
            (2, 2, {"total": {"tasks": 3, "cores": 9.999, "gpus": 3}}),
        ),
        (
            "cpu=6,gres/gpu=1,node=1",
            "cpu=6,gres/gpu=2,node=2",
            "sbatch -n6 --gres=gpu:1 x",
            (1, 6, {"gpus": 1, "total": {"tasks": 6, "cores": 6}}),
        ),
    ],
)
def test_slurms_lists_become_a_request(read, asked, got, line, expected):
    assert requests(read(sacct(TRES, f"1|0|0|9|{asked}|{got}|{line}"), **NODE)) == [expected]


@pytest.mark.parametrize(
    ("memory", "each"),
    [
        *[("4Gn", 4 * GIB), ("500Mc", 1500 * MIB), ("8G", 4 * GIB), ("1.5Gn", 1.5 * GIB)],
        *[("4096", 2 * GIB), ("8 GiB", 4 * GIB), ("0n", None), ("0?", None), ("", None)],
    ],
)
def test_reqmem_counts_for_a_node_a_core_or_the_job(read, memory, each):
    workload = read(
        sacct("JobID|Submit|Elapsed|NNodes|NCPUS|ReqMem", f"1|0|9|2|6|{memory}"), **NODE
    )
    assert (requests(workload)[0][2].get("memory"), lines(workload, "repairs")) == (each, {})


def test_a_request_that_cannot_be_used_is_a_repair_and_changes_no_other_unit(read):
    log = sacct(
        "JobID|Submit|Elapsed|NNodes|NCPUS|ReqMem|Constraints",
        "1|0|9|1|2|lots|",
        "2|0|9|1|2|1G|a|b",
    )
    assert lines(read(log, **NODE), "repairs") == {
        "ReqMem cannot be read: it is not used": "2",
        "a constraint that is more than a list of features: it is not used": "3",
        "'|' inside Constraints": "3",
    }
    assert list(lines(read(log), "repairs")) == ["'|' inside Constraints"]


PODS = """name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,\
deletion_time,scheduled_time
a,1500,1024,1,600,,0,100,0
b,500,1024,1,600,T4|P100,0,100,0
c,500,1024,1,600,,0,100,0
d,2000,1024,0,0,,0,100,0
"""
SWF = "; MaxNodes: 4\n; MaxProcs: 32\n1 0 0 9 12 -1 -1 12 9 1024 1 1 1 1 1 1 -1 -1\n"
PBS = (
    "01/01/2025 00:00:09;E;1.s;ctime=1 start=1 end=9 exec_host=a/0*4+b/0*4 "
    "Resource_List.mem=2gb Resource_List.place=scatter:excl\n"
)
ACME = (
    "job_id,node_num,gpu_num,cpu_num,mem_per_pod_GB,submit_time,start_time,end_time,gpu_time\n"
    "x,2,16,8,10,0,0,9,144\n"
)
GRID_ENGINE = "q:h:g:u:n:1:a:0:1735689600:1735689600:1735689609:0:0" + ":0" * 18
GRID_ENGINE += ":NONE:d:smp:4:0:0:0:0:-l h_vmem=2G:0.0:NONE:0\n"
LSF = '"JOB_FINISH" "9" 1735689609 1 1 0 4 1735689600 0 0 1735689600 "u" "q" "rusage[mem=100]" ""'
LSF += ' "" "" "" "" "" "" "" 0 2 "2*a" "2*b" 64 1 "n"\n'


@pytest.mark.parametrize(
    ("log", "options", "expected"),
    [
        (SWF, {}, (2, 2, {"cores": 6, "memory": 6 * MIB})),
        (PBS, {}, (2, 2, {"cores": 4, "memory": GIB, "exclusive": True})),
        (LSF, {}, (2, 2, {"cores": 2, "memory": 100 * MIB})),
        (GRID_ENGINE, {}, (1, 1, {"cores": 4, "memory": 8 * GIB})),
        (ACME, {}, (2, 2, {"cores": 4, "gpus": 8, "memory": 10 * GIB})),
        (PODS, {}, (1, 1, {"cores": 1.5, "gpus": 0.6, "memory": GIB})),
        ("timestamp,duration,num_gpus\n0,9,16\n", {"gpus_per_node": 8}, (2, 2, {"gpus": 8})),
        (
            "submit,run_time,cores,ram\n0,9,2,3\n",
            {"columns": "memory=ram:GiB"},
            (1, 1, {"cores": 2, "memory": 3 * GIB}),
        ),
    ],
)
def test_each_format_gives_what_it_has(read, log, options, expected):
    assert requests(read(log, **NODE, **options))[0] == expected


def test_parts_of_gpus_are_not_pooled_across_devices(read):
    workload = read(PODS, **NODE | {"nodes": 1, "gpus_per_node": 2})
    assert "1 job asked for a GPU type that no node has" in "".join(workload.notes)
    assert waits(simulate(jobs=workload, scheduler="easy")) == [0, 0, 100, 0]


@pytest.mark.parametrize(
    ("tres", "line", "expected"),
    [
        ("gres/gpu=2", "", [0, 0, 0]),
        ("gres/gpu:A100=2,gres/gpu=2", "", [0, 0, 100]),
        ("gres/gpu:v100=2,gres/gpu=2", "", [0, 100, 200]),
        ("gres/nic=1", "", [0, 0, 100]),
        ("license/matlab=1", "", [0, 100, 200]),
        ("license/ansys=1,gres/fpga=1", "", [0, 0, 0]),
        ("mem=9000M", "sbatch -C ib x", [0, 0, 100]),
        ("mem=9000M", "sbatch -C ib&new x", [0, 0, 100]),
    ],
)
def test_jobs_wait_for_each_resource_that_slurm_conf_states(tmp_path, tres, line, expected):
    rows = [f"{n}|0|0|100|cpu=1,node=1,{tres}|cpu=1,node=1,{tres}|{line}" for n in (1, 2, 3)]
    assert waits(on_slurm(tmp_path, sacct(TRES, *rows))) == expected


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("SelectTypeParameters=CR_Core_Memory", [0, 0, 100]),
        ("SelectTypeParameters=CR_Core", [0, 0, 0]),
        ("SelectType=select/linear", [0, 100, 200]),
    ],
)
def test_slurms_selection_says_what_is_shared(tmp_path, selection, expected):
    rows = [f"{n}|0|100|1|1|8000Mn" for n in (1, 2, 3)]
    log = sacct("JobID|Submit|Elapsed|NNodes|NCPUS|ReqMem", *rows)
    conf = (
        f"{selection}\nNodeName=n1 CPUs=8 RealMemory=16000\nPartitionName=p Nodes=ALL Default=YES"
    )
    assert waits(on_slurm(tmp_path, log, conf)) == expected


@pytest.mark.parametrize(
    ("parameters", "memory", "noted"),
    [
        ("CR_Core_Memory", "1G", []),
        ("CR_Core", "1G", []),
        ("CR_Core", "", []),
        ("CR_Core_Memory", "", ["DefMemPerCPU"]),
        ("CR_Core_Memory,CR_LLN", "1G", ["SelectTypeParameters"]),
        ("CR_Socket_Memory", "1G", ["SelectTypeParameters"]),
    ],
)
def test_only_keys_that_are_left_out_get_a_note(tmp_path, caplog, parameters, memory, noted):
    log = sacct("JobID|Submit|Elapsed|NNodes|NCPUS|ReqMem", f"1|0|9|1|1|{memory}")
    conf = f"SelectTypeParameters={parameters}\nDefMemPerCPU=1000\n{CONF}"
    on_slurm(tmp_path, log, conf)
    assert re.findall(r"(\w+) \(line", caplog.text) == noted


def test_the_jobs_wait_that_waited_under_slurm():
    results = simulate(**RECORDED, slurm_conf=SHARING / "slurm.conf", scheduler="conservative")
    record = pd.read_csv(SHARING / "sacct.txt", sep="|", index_col="JobName")
    recorded, ours = record["Start"] - record["Submit"], pd.Series(waits(results), record.index)
    assert list(ours.index[ours > 0]) == ["w4", "m1", "ex1", "ex3", "m2", "c8", "n30"]
    # Slurm put s2 on n2. Here it is on n1, which it keeps from ex3 for 10 s; m2 and c8 follow ex3.
    later = pd.Series({"ex3": 10, "m2": 10, "c8": 10}).reindex(record.index, fill_value=0)
    assert list(ours) == pytest.approx(list(recorded + later), abs=2)


def test_the_machine_is_inferred_but_for_its_memory():
    workload = read_workload(SHARING / "sacct.txt", unit="shared")
    assert (workload.nodes, workload.per_node) == (8, {"cores": 8})
    notes = "\n".join(workload.notes)
    assert "a node has 8 cores" in notes
    assert "17 jobs asked for memory, which the machine does not state" in notes


def test_an_imported_project_gives_the_same_results(tmp_path):
    machine = ["--unit", "shared", "--slurm-conf", str(SHARING / "slurm.conf")]
    assert main(["import", str(SHARING / "sacct.txt"), *machine, "--out", str(tmp_path / "a")]) == 0
    workload = read_workload(SHARING / "sacct.txt", unit="shared", memory_per_node="16000MiB")
    write_project(workload, tmp_path / "b")
    direct = simulate(**RECORDED, slurm_conf=SHARING / "slurm.conf", scheduler="conservative")
    for name in "ab":
        imported = simulate(tmp_path / name / "configuration.yaml", scheduler="conservative")
        assert waits(imported) == waits(direct)


@pytest.mark.parametrize(
    "options",
    [{"malleable": 1}, {"window": "60.."}, {"load": 0.5}, {"jitter": 5}, {"communication": 0.2}],
)
def test_transformations_keep_every_request(options):
    workload = read_workload(SHARING / "sacct.txt", unit="shared", **options)
    assert all(job.resources for job in workload.jobs)
    assert "leave out" not in "".join(workload.notes)
    assert "no traffic" not in "".join(workload.notes)
    statuses = simulate(jobs=workload, scheduler="easy").job_statistics["Status"]
    assert statuses.str.lower().tolist() == ["completed"] * len(workload.jobs)


def test_the_load_is_that_of_the_busiest_resource(read):
    log = "submit,run_time,cores,memory\n0,100,2,32G\n100,100,2,32G\n"
    workload = read(log, **NODE | {"nodes": 1}, load=0.5)
    assert [job.submit_time for job in workload.jobs] == [0, 200]


def test_a_job_that_is_too_large_is_left_out_or_narrowed(read):
    log = "submit,run_time,nodes,cores\n0,10,1,9\n0,10,4,30\n0,10,1,1\n"
    workload = read(log, **NODE | {"nodes": 2})
    assert "too large for the machine or its nodes: 2 jobs" in warnings(workload)
    narrowed = read(log, **NODE | {"nodes": 2}, shape="narrow")
    assert (requests(narrowed)[0], narrowed.jobs[0].work) == ((2, 2, {"cores": 7.5}), 20)


def test_a_resized_job_keeps_its_part_of_each_node(read):
    header = "JobID|State|Submit|Start|End|NNodes|NCPUS"
    workload = read(sacct(header, "1|RESIZING|0|0|10|4|8", "1|COMPLETED|10|10|30|2|4"), **NODE)
    assert requests(workload) == [(2, 4, {"cores": 2})]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs the size of a node.*give --gpus-per-node"),
        ({"gpus_per_node": 8, "columns": "memory=duration:hours"}, "'memory' cannot count hours"),
        ({"gpus_per_node": 8, "columns": "run_time=duration:GiB"}, "'run_time' cannot count GiB"),
        ({"gpus_per_node": 8, "nodes": 1}, "there is no job to replay"),
    ],
)
def test_bad_input_is_refused(read, options, message):
    with pytest.raises(InputError, match=message):
        read("timestamp,duration,num_gpus\n0,9,16\n", unit="shared", **options)


@pytest.mark.parametrize("seed", range(5))
def test_nodes_of_one_core_give_the_schedule_by_core(read, seed):
    rng = random.Random(seed)
    rows = [f"{n * 5},{rng.randint(1, 90)},{rng.randint(1, 12)}\n" for n in range(60)]
    log = "submit,run_time,cores\n" + "".join(rows)
    shared, by_core = (read(log, nodes=12, cores_per_node=1, unit=u) for u in ("shared", "core"))
    assert waits(simulate(jobs=shared)) == waits(simulate(jobs=by_core))
