"""Windows, loads, flexibility and shaping, against cases worked out by hand."""

import random

import pytest

from elastisim_py import (
    InputError,
    cut_window,
    make_flexible,
    read_workload,
    scale_load,
    shape_jobs,
    simulate,
    write_project,
)


@pytest.fixture
def log(tmp_path):
    """A workload of rows (submit, wait, run time, limit, nodes)."""

    def log(rows, nodes):
        lines = ["submit,wait,run_time,limit,nodes", *(",".join(map(str, row)) for row in rows)]
        (tmp_path / "log.csv").write_text("\n".join(lines))
        return read_workload(tmp_path / "log.csv", nodes=nodes)

    return log


def random_rows(seed):
    rng = random.Random(seed)
    times = [rng.uniform(1, 900) for _ in range(60)]
    return [
        (rng.randrange(3000), 0, time, rng.choice([time, time / 2, time * 3]), rng.randint(1, 16))
        for time in times
    ]


def column(results, name):
    return results.job_statistics[name].tolist()


def test_the_scheduler_sees_the_request_and_a_replay_kills_none(log):
    seen = []

    def schedule(jobs, nodes, system):
        if not seen:
            seen.append(jobs[0].walltime)
            jobs[0].assign(nodes)

    results = simulate(jobs=log([(0, 7, 100, 60, 1)], 1), scheduler=schedule)
    assert (seen, column(results, "End Time"), column(results, "Status")) == (
        [60],
        [100],
        ["completed"],
    )
    assert results.job_details.loc[0, ["Walltime", "Recorded wait"]].tolist() == [60, 7]


def test_without_limits_backfilling_uses_the_true_times_and_says_so(log):
    rows = [(0, 0, 100, "", 1), (1, 0, 10, "", 2), (2, 0, 99, "", 1), (2, 0, 98, "", 1)]
    results = simulate(jobs=log(rows, 2), scheduler="easy")
    assert column(results, "Start Time") == [0, 100, 110, 2]
    assert any("true run times" in notice for notice in results.summary["notices"])


def test_a_window_starts_with_the_jobs_that_were_running_and_waiting(log):
    rows = [
        (0, 0, 50, 60, 2),  # over
        (10, 140, 30, 40, 2),  # waits until 150
        (20, 30, 100, 120, 2),  # runs from 50 to 150
        (120, 60, 5, 10, 1),
        (200, 0, 5, 10, 1),  # too late
    ]
    results = simulate(jobs=cut_window(log(rows, 2), "100..200"), scheduler="fcfs")
    details = results.job_details
    assert details["Original ID"].tolist() == ["3", "2", "4"]
    assert details["Walltime"].tolist() == [70, 40, 10]
    assert column(results, "End Time") == [50, 80, 85]
    assert column(results, "Wait Time") == details["Recorded wait"].tolist() == [0, 50, 60]


def test_a_load_scales_the_gaps_alone(log):
    workload = log([(100, 0, 10, 10, 2), (120, 0, 10, 10, 2), (200, 0, 10, 10, 4)], 4)
    scaled = scale_load(workload, load=0.8)  # from 80 / (4 * 100)
    assert [job.submit_time for job in scaled.jobs] == [100, 105, 125]
    assert scale_load(workload, factor=4).jobs == scaled.jobs
    assert scaled.table()["run_time"].tolist() == ["10"] * 3


@pytest.mark.parametrize(
    ("model", "size", "seconds"),
    [
        ({"efficiency": 0.8}, 16, 1000 / 1.6**2),
        ({"efficiency": 0.8}, 2, 1600),
        ({"serial_fraction": 0.2}, 16, 1000 * (0.2 + 0.8 / 16) / (0.2 + 0.8 / 4)),
        ({"serial_fraction": 0.0}, 1, 4000),
    ],
)
@pytest.mark.parametrize("kind", ["malleable", "moldable"])
def test_a_flexible_job_scales_by_its_model(log, kind, model, size, seconds):
    def schedule(jobs, nodes, system):
        if system["time"] == 0:
            jobs[0].assign(nodes[:size])

    options = {kind: 1, "min_factor": 0.25, "max_factor": 4} | model
    workload = make_flexible(log([(0, 0, 1000, 1000, 4)], 16), **options)
    results = simulate(jobs=workload, scheduler=schedule)
    assert column(results, "End Time") == pytest.approx([seconds])
    assert column(results, "Status") == ["completed"]


def test_a_resize_waits_for_a_point_and_costs_its_time(log):
    workload = log([(0, 0, 10, 10, 1), (0, 0, 100, 100, 1)], 2)
    options = {"efficiency": 1, "point_interval": 20, "resize_cost": 3}
    results = simulate(
        jobs=make_flexible(workload, malleable=1, **options), scheduler="malleable_pref"
    )
    assert column(results, "End Time")[1] == pytest.approx(20 + 3 + 80 / 2)
    assert results.job_details.loc[1, ["Resize time", "Node seconds"]].tolist() == [3, 20 + 43 * 2]


@pytest.mark.parametrize("seed", range(3))
def test_flexibility_changes_nothing_under_easy_and_kills_none_when_narrow(log, seed):
    rigid = log(random_rows(seed), 16)
    flexible = make_flexible(
        rigid, malleable=0.6, moldable=0.3, min_factor=0, resize_cost=9, seed=seed
    )
    before, after = (
        column(simulate(jobs=w, scheduler="easy"), "End Time") for w in (rigid, flexible)
    )
    assert after == pytest.approx(before)
    for policy in ("malleable_min", "malleable_average"):
        assert simulate(jobs=flexible, scheduler=policy).summary["metrics"]["completed"] == 60


def test_shares_are_exact_seeded_and_nested(log):
    workload = log(random_rows(0), 16)

    def chosen(share, seed):
        types = make_flexible(workload, malleable=share, seed=seed).table()["type"]
        return set(types.index[types == "malleable"])

    assert [len(chosen(share, 1)) for share in (0, 0.25, 1)] == [0, 15, 60]
    assert chosen(0.25, 1) < chosen(0.5, 1) == chosen(0.5, 1) != chosen(0.5, 2)


QUEUES = [
    {"name": "short", "min_nodes": 8, "max_walltime": 100},
    {"name": "long", "max_nodes": 2, "max_walltime": 5000},
]


@pytest.mark.parametrize(
    ("direction", "factor", "size"), [("narrow", 2, 2), ("narrow", 5, 1), ("wide", 2, 20)]
)
def test_shaping_keeps_nodes_times_time(log, direction, factor, size):
    workload = log([(0, 0, 150, 300, 5), (0, 0, 10, 50, 8)], 32)
    settings = {"partitions": QUEUES}
    assert simulate(jobs=workload, settings=settings).summary["metrics"]["rejected"] == 1
    shaped = shape_jobs(workload, QUEUES, direction=direction, factor=factor)
    results = simulate(jobs=shaped, settings=settings)
    assert results.job_details["Nodes"].tolist() == [size, 8]
    assert results.job_details["Walltime"].tolist() == [1500 / size, 50]
    assert column(results, "Makespan") == [750 / size, 10]


def test_shaping_keeps_a_job_that_is_wider_than_the_machine(tmp_path):
    (tmp_path / "log.csv").write_text("submit,run_time,nodes\n0,10,16\n")
    results = simulate(jobs=tmp_path / "log.csv", nodes=4, workload={"shape": "narrow"})
    assert column(results, "End Time") == [40]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"malleable": 50}, "shares from 0 to 1"),
        ({"malleable": 1, "efficiency": 0.9, "serial_fraction": 0.1}, "not both"),
        ({"maleable": 1}, "did you mean 'malleable'"),
        ({"window": "500..600"}, "no job is submitted in the window"),
        ({"window": "2024-01-01.."}, "has no dates"),
        ({"load": 0.9}, "all submitted at once"),
        ({"load": 0.9, "load_factor": 2}, "either a load or a factor"),
        ({"shape": "narrow", "shape_factor": 1}, "a factor above 1"),
        ({"parameters": {"jobs": 5}}, "no generator's spec"),
    ],
)
def test_a_wrong_option_is_explained(tmp_path, options, message):
    (tmp_path / "log.csv").write_text("submit,run_time,nodes\n0,10,1\n")
    with pytest.raises(InputError, match=message):
        read_workload(tmp_path / "log.csv", **options)


def test_running_jobs_go_on_under_any_order_and_after_an_import(log, tmp_path):
    workload = log([(0, 0, 500, 500, 2), (50, 450, 5, 5, 2), (150, 355, 5, 5, 1)], 2)
    write_project(make_flexible(workload, moldable=1), tmp_path / "project")
    settings = {"schedule_on_job_submit": False, "scheduling_interval": 1}
    for jobs in (workload, tmp_path / "project" / "jobs.json"):
        options = {"scheduler": "easy:order=shortest_first", "workload": {"window": "100.."}}
        results = simulate(jobs=jobs, nodes=2, settings=settings, **options)
        assert column(results, "End Time")[0] == pytest.approx(401)


def test_the_load_of_a_window_is_that_of_its_arrivals(log):
    workload = log([(0, 0, 9000, 9000, 1), (100, 0, 20, 20, 2), (200, 0, 20, 20, 2)], 4)
    assert scale_load(cut_window(workload, "100.."), load=0.4).jobs[-1].submit_time == 50


def test_an_imported_job_joins_the_partition_of_its_queue(tmp_path):
    (tmp_path / "log.csv").write_text("submit,run_time,nodes,queue\n" + "0,10,1,small\n" * 2)
    write_project(read_workload(tmp_path / "log.csv", nodes=2), tmp_path)
    settings = {"partitions": [{"name": "all"}, {"name": "small", "nodes": "node0"}]}
    assert column(simulate(tmp_path / "configuration.yaml", settings=settings), "End Time") == [
        10,
        20,
    ]
    with pytest.raises(InputError, match="its sizes count nodes, not cores"):
        simulate(tmp_path / "configuration.yaml", workload={"unit": "core"})


def test_shaping_finds_the_partition_that_has_the_gpus(tmp_path):
    (tmp_path / "log.csv").write_text("submit,run_time,nodes,gpus,queue\n0,10,2,4,gpu\n")
    (tmp_path / "slurm.conf").write_text(
        "NodeName=c[1-4]\nNodeName=g[1-2] Gres=gpu:2\n"
        "PartitionName=cpu Nodes=c[1-4]\nPartitionName=gpu Nodes=g[1-2] MaxNodes=1\n"
    )
    files = {"jobs": tmp_path / "log.csv", "slurm_conf": tmp_path / "slurm.conf"}
    results = simulate(**files, workload={"shape": "narrow"})
    assert (column(results, "End Time"), column(results, "Status")) == ([20], ["completed"])
