"""The monitor's samples of each GPU, and their analysis."""

import pytest
from pytest import approx
from support.inputs import GPUS, flexible, gpu, idle, model, phase, platform_xml, rigid, sequence

from elastisim_py import SimulationError

PLATFORM = platform_xml(props=GPUS | {"gpu_memory": "16GiB"})
SENSING = {"sensing": True, "sensing_interval": 10}


def busy(seconds, **more):
    return gpu(f"{seconds} * 1e9 * num_gpus_per_node", **more)


def rows(results, *columns, **where):
    table = results.gpu_samples
    for column, value in where.items():
        table = table[table[column] == value]
    return [approx(row) for row in table[list(columns)].to_numpy().tolist()]


def test_a_planted_imbalance_between_nodes_is_found(run_both, analyze, tmp_path):
    # An iteration is as long as the interval, so samples of one instant would all be alike.
    uneven = gpu([40e9, 40e9, 10e9], "vector")
    jobs = [
        rigid(3, model(phase(uneven, iterations=20)), num_gpus_per_node=4),
        rigid(1, model(phase(busy(0.3), idle(0.1), iterations=500)), num_gpus_per_node=2),
    ]
    jobs[0]["arguments"] = {"gpu_memory": "48 * 2^30 / num_gpus"}
    run_both(jobs, PLATFORM, out=tmp_path / "run", **SENSING)
    printed = analyze(tmp_path / "run")
    planted, even = printed["jobs"].values()
    use = planted["gpu_utilization"]
    assert (use["inter_range"], use["inter_variance"]) == approx((0.75, 1250))
    assert (use["intra_range"], use["cv"], use["mac"]) == (0, 0, 0)
    assert planted["wasted_gpu_hours"] == approx(4 * 200 * 0.75 / 3600)
    assert planted["memory_utilization"]["peak"] == 25
    assert (even["gpus"], even["gpu_utilization"]["peak"]) == (2, 75)
    assert even["gpu_utilization"]["inter_range"] == even["gpu_utilization"]["cv"] == 0
    assert even["memory_utilization"]["peak"] is None
    assert printed["most_wasteful"] == ["0", "1"]


def test_a_sample_covers_the_time_that_the_job_held_the_gpu(run_both, analyze, tmp_path):
    work = sequence(sequence(busy(0.5), iterations=4), idle(3), iterations=100)
    jobs = [
        rigid(1, model(work), 6, num_gpus_per_node=1, walltime=15.5),
        rigid(1, model(idle(1), busy(1)), 12, num_gpus_per_node=1),
        rigid(1, model(idle(20))),
    ]
    results = run_both(jobs, PLATFORM, out=tmp_path / "run", **SENSING)
    columns = "timestamp", "job_id", "gpu_utilization", "sample_seconds"
    expected = [[10, 1, 50, 4], [14, 2, 50, 2], [20, 1, 40, 10], [21.5, 1, 100 / 3, 1.5]]
    assert rows(results, *columns) == expected
    job = analyze(tmp_path / "run")["jobs"]["1"]
    assert job["gpu_utilization"]["mean"] == approx(100 * 6.5 / 15.5)
    assert 3600 * job["gpu_hours"] == approx(results.job_details["GPU seconds"][1])


def test_jobs_on_one_node_are_told_apart(run_both):
    def share(jobs, nodes, system):
        for job in jobs:
            if job.state.name == "PENDING":
                job.assign(nodes[0])

    jobs = [rigid(1, model(busy(time)), num_gpus_per_node=3) for time in (4, 6)]
    results = run_both(jobs, PLATFORM, share, allow_oversubscription=True, **SENSING)
    assert rows(results, "gpu_utilization", "sample_seconds", job_id=0) == [[100, 4]] * 3
    assert rows(results, "gpu_utilization", "sample_seconds", job_id=1) == [[60, 10]] * 3


def test_a_resize_changes_the_gpus_and_their_memory(run_both):
    def shrink(jobs, nodes, system):
        [job] = jobs
        if system["time"] < 5:
            job.remove(list(job.assigned_nodes))
            job.assign(nodes[: 1 if system["time"] else 2])
            job.assign_num_gpus_per_node(2 if system["time"] else 1)

    bounds = {"num_gpus_per_node_min": 1, "num_gpus_per_node_max": 2}
    job = flexible(1, 2, model(phase(busy(3), idle(1), iterations=2)), **bounds)
    job["arguments"] = {"gpu_memory": "2^20 * num_nodes"}
    results = run_both([job], PLATFORM, shrink, schedule_on_scheduling_point=True, **SENSING)
    columns = "timestamp", "gpu_id", "gpu_utilization", "sample_seconds", "memory_used_mib"
    assert rows(results, *columns, node="n1") == [[4, 0, 75, 4, 2]]
    assert rows(results, *columns, node="n0") == [[8, 0, 75, 8, 1], [8, 1, 75, 4, 1]]


def test_what_a_run_must_have(run, refusal, tmp_path):
    job = rigid(1, model(busy(1)), num_gpus_per_node=1, arguments={"gpu_memory": "a lot"})
    run([job], PLATFORM, out=tmp_path / "run")
    assert "sensing_interval" in refusal(tmp_path / "run")
    with pytest.raises(SimulationError, match="job 0, bytes of memory on each GPU"):
        run([job], PLATFORM, **SENSING)
