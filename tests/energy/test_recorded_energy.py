"""A replayed job draws what its log recorded."""

import json

import pytest
from support.inputs import SHARED
from support.logs import attribute, lines, sacct

from elastisim_py import InputError, read_workload, simulate, write_project

POWER = {"idle": 100, "busy": 300}
HEADER = "JobID|State|Submit|Start|End|NNodes|NCPUS|ConsumedEnergyRaw"
TWO_JOBS = ("1|COMPLETED|0|0|100|2|8|50000", "2|COMPLETED|0|0|70|1|4|10001")
REAL = SHARED / "data/slurm/sacct/autosubmit-noheader.fixed.txt"


@pytest.fixture
def log(tmp_path):
    def write(*rows, header=HEADER):
        (tmp_path / "sacct.txt").write_text(sacct(header, *rows))
        return tmp_path / "sacct.txt"

    return write


def watts(workload):
    return [text and float(text) for text in attribute(workload, "watts_per_node")]


def energies(results):
    return results.job_details.sort_values("ID")["Energy"].tolist()


@pytest.mark.parametrize(
    ("nodes", "options"),
    [(3, {}), (12, {"unit": "core", "cores_per_node": 4}), (3, {"unit": "shared"})],
)
def test_a_replay_gives_the_joules_back(log, nodes, options):
    results = simulate(
        jobs=log(*TWO_JOBS),
        nodes=nodes,
        scheduler="easy",
        settings={"power": POWER},
        workload=options,
    )
    assert energies(results) == pytest.approx([50000, 10001], rel=1e-9)
    assert results.summary["metrics"]["energy"] == pytest.approx(60001 + 30 * 100, rel=1e-9)


@pytest.mark.parametrize(
    ("nodes", "options"), [(4, {"unit": "core"}), (1, {"unit": "shared"})], ids=["core", "shared"]
)
def test_jobs_that_shared_a_node_divide_its_joules(log, caplog, nodes, options):
    path = log("1|COMPLETED|0|0|100|1|1|24000", "2|COMPLETED|0|0|100|1|3|24000")
    options = options | {"cores_per_node": 4}
    results = simulate(
        jobs=path, nodes=nodes, scheduler="easy", settings={"power": POWER}, workload=options
    )
    assert energies(results) == pytest.approx([6000, 18000])
    assert "that of whole nodes" in caplog.text


def test_a_cap_plans_with_a_cores_part_of_the_watts(log):
    settings, options = {"power": POWER | {"cap": 700}}, {"unit": "core", "cores_per_node": 4}
    results = simulate(
        jobs=log(*TWO_JOBS), nodes=12, scheduler="easy", settings=settings, workload=options
    )
    assert results.job_statistics["Wait Time"].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *[("883.55K", 883.55), ("1.20M", 1200), ("0.01G", 10000), ("500", 0.5)],
        *[(cell, None) for cell in ("", "0", "-2", "4294967294", "18446744073709551614")],
        *[("18446.74P", None), ("281.47T", None), ("much", None)],
    ],
)
def test_cells_of_energy(log, cell, expected):
    header = HEADER.removesuffix("Raw")
    workload = read_workload(log(f"1|COMPLETED|0|0|1000|1|4|{cell}", header=header))
    assert watts(workload) == [expected and pytest.approx(expected)]


def test_an_overflow_is_told(log):
    workload = read_workload(log("1|COMPLETED|0|0|10|1|4|281474976710656"))
    assert lines(workload, "repairs") == {"over 100 kW for each node: its energy is not used": "2"}


def test_steps_count_only_where_one_covers_a_job_without_a_figure(log):
    path = log(
        *("1|COMPLETED|0|0|10|1|4|2000", "1.batch|COMPLETED|0|0|10|1|4|1900"),
        *("2|COMPLETED|0|0|10|1|4|", "2.batch|COMPLETED|0|0|10|1|4|1500"),
        *("2.0|COMPLETED|0|0|5|1|4|900", "3|COMPLETED|0|0|10|2|8|0"),
        *("3.batch|COMPLETED|0|0|10|1|4|1000", "3.extern|COMPLETED|0|0|10|2|8|2400"),
        *("4|COMPLETED|0|0|10|2|8|", "4.batch|COMPLETED|0|0|10|1|4|1000"),
    )
    assert watts(read_workload(path)) == [200, 150, 120, None]


def test_the_energy_among_the_tres(log, tmp_path):
    header = "JobID|Submit|Start|End|AllocTRES"
    path = log("1|0|0|10|cpu=8,energy=4000,node=2", "2|0|0|10|cpu=4,node=1", header=header)
    assert watts(read_workload(path)) == [200, None]
    counts = {"cpu": 4, "energy": 2500, "node": 1}
    job = {
        "job_id": 1,
        "state": {"current": "COMPLETED"},
        "time": {"submission": 10, "start": 10, "end": 20, "elapsed": 10},
        "tres": {"allocated": [{"type": t, "name": "", "count": n} for t, n in counts.items()]},
    }
    (tmp_path / "jobs.json").write_text(json.dumps({"jobs": [job]}))
    assert watts(read_workload(tmp_path / "jobs.json")) == [250]


@pytest.mark.parametrize(
    ("columns", "expected"), [("energy=used:kWh", 250), ("watts_per_node=used", 0.5)]
)
def test_a_mapped_column(tmp_path, columns, expected):
    path = tmp_path / "jobs.csv"
    path.write_text("submit,run_time,nodes,used\n0,3600,2,0.5\n")
    assert watts(read_workload(path, columns=columns)) == [expected]
    with pytest.raises(InputError, match="'energy' cannot count hours"):
        read_workload(path, columns="energy=used:hours")


def test_resized_and_heterogeneous_jobs_keep_their_joules(log):
    path = log(
        *("1|RESIZING|0|0|10|4|16|0", "1|COMPLETED|10|10|30|2|8|16000"),
        *("2+0|COMPLETED|40|40|50|1|4|3000", "2+1|COMPLETED|40|40|50|3|12|4500"),
    )
    results = simulate(jobs=path, nodes=4, scheduler="easy", settings={"power": POWER})
    assert energies(results) == pytest.approx([16000, 7500])


def test_it_goes_through_a_project_and_a_transformation(log, tmp_path, caplog):
    write_project(read_workload(log(TWO_JOBS[0]), nodes=4), tmp_path / "project")
    caplog.clear()
    simulate(tmp_path / "project/configuration.yaml")
    assert "--set power.idle=" in caplog.text
    results = simulate(
        tmp_path / "project/configuration.yaml",
        scheduler="malleable_min",
        settings={"power": POWER},
        workload={"malleable": 1, "efficiency": 1, "point_interval": 10},
    )
    assert results.summary["metrics"]["makespan"] < 100
    assert energies(results) == pytest.approx([50000])


def test_notes_say_what_is_unused_unknown_or_too_low(log, caplog):
    path = log("1|COMPLETED|0|0|100|1|4|4000", "2|COMPLETED|0|0|100|1|4|")
    simulate(jobs=path, nodes=2, scheduler="easy")
    assert "--set power.idle=" in caplog.text
    results = simulate(jobs=path, nodes=2, scheduler="easy", settings={"power": POWER})
    assert energies(results) == pytest.approx([4000, 30000])
    assert "no energy for 1 of 2 jobs" in caplog.text
    assert "1 job drew less than an idle node's 100 W" in caplog.text
    caplog.clear()
    simulate(jobs=log("1|COMPLETED|0|0|100|1|4|0"), nodes=2, scheduler="easy")
    assert "power.idle" not in caplog.text


@pytest.mark.parametrize("has_column", [True, False])
def test_a_slurm_folder(log, tmp_path, has_column):
    (tmp_path / "slurm.conf").write_text(
        "SelectType=select/cons_tres\nNodeName=n[1-4] CPUs=4\n"
        "PartitionName=batch Nodes=ALL Default=YES OverSubscribe=EXCLUSIVE\n"
    )
    jobs = [(2, "50000"), (1, "15000"), (1, "18446744073709551614")]
    log(
        *(
            f"{n}|batch|COMPLETED|0|0|100|5|cpu={nodes},node={nodes}|"
            f"cpu={4 * nodes},energy={joules},node={nodes}|{joules}"
            for n, (nodes, joules) in enumerate(jobs, 1)
        ),
        header="JobID|Partition|State|Submit|Start|End|Timelimit|ReqTRES|AllocTRES|"
        + ("ConsumedEnergyRaw" if has_column else "Comment"),
    )
    results = simulate(slurm=tmp_path, settings={"power": POWER})
    assert energies(results) == pytest.approx([50000, 15000, 30000])


@pytest.mark.skipif(not REAL.exists(), reason="the shared data are absent")
def test_a_real_export():
    columns = "JobID,State,NCPUS,NNodes,Submit,Start,End,ConsumedEnergy,MaxRSS,AveRSS"
    results = simulate(
        jobs=REAL, scheduler="easy", settings={"power": POWER}, workload={"columns": columns}
    )
    assert energies(results) == pytest.approx([883_550])
