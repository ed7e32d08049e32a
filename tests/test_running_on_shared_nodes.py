"""How long tasks take on a share of a node, against closed forms."""

import pytest
from support.graphs import graph_task
from support.inputs import (
    DISKS,
    GPUS,
    STRIPES,
    cpu,
    flexible,
    gpu,
    idle,
    io,
    model,
    phase,
    platform_xml,
    rigid,
    star_xml,
    traffic,
)
from support.schedulers import acting

from elastisim_py import InputError, SimulationError
from elastisim_py.model.application import DURATION_MODEL
from elastisim_py.scheduling import JobState

LINK = 'bandwidth="1GBps" latency="0s"'


def machine(nodes=2, props=GPUS | DISKS, **cluster):
    return platform_xml(nodes, props, core=4, **cluster)


def job(nodes, *tasks, submit=0, **resources):
    return rigid(nodes, model(*tasks), submit, resources=resources)


def dealing(*tasks):
    def schedule(jobs, nodes, system):
        if jobs[0].state is JobState.PENDING:
            jobs[0].assign(nodes[: len(tasks)], tasks=tasks)

    return schedule


def test_each_job_computes_on_its_own_cores(ends):
    jobs = [job(1, cpu(6e9), cores=cores) for cores in (2, 1.5, 0.25, 0.25)]
    assert ends(jobs, machine(1)) == pytest.approx([3, 4, 24, 24])


def test_a_job_that_names_no_cores_computes_on_one(ends):
    jobs = [rigid(1, model(cpu(6e9))), job(1, cpu(6e9), gpus=1), job(1, cpu(6e9), cores=3)]
    assert ends(jobs, machine()) == pytest.approx([6, 6, 2])


def test_coupled_flops_and_a_busy_wait_use_all_cores(run_both):
    coupled = cpu(9e9, coupled=True) | traffic(2e9, "ring_clockwise")
    jobs = [job(2, coupled, idle(2) | {"type": "busy_wait"}, cores=3)]
    results = run_both(jobs, machine(), sensing=True, sensing_interval=2)
    assert list(results.job_statistics["End Time"]) == pytest.approx([5])
    assert list(results.cpu_utilization["n0"]) == pytest.approx([0, 0.75, 0.75])


def test_a_graphs_flops_use_all_cores(run_both):
    vertices = [{"id": "a", "flops": 3e9}, {"id": "b", "flops": 6e9, "parents": ["a"]}]
    chain = graph_task({"vertices": vertices})
    results = run_both([job(1, chain, cores=3)], machine(), sensing=True, sensing_interval=2)
    assert list(results.job_statistics["End Time"]) == pytest.approx([3])
    assert list(results.cpu_utilization["n0"]) == pytest.approx([0, 0.75])


def test_stripes_share_the_jobs_cores_and_no_others(ends):
    platform = machine(props=STRIPES | {"flops_per_byte": "10f"})
    # On each node, two stripes of 1 GB cost 20 Gflop.
    jobs = [job(2, io("bb_write", 2e9), cores=2), job(1, cpu(8e9), cores=2)]
    assert ends(jobs, platform) == pytest.approx([10, 4])


def test_a_profile_slows_all_cores_of_each_job(ends, tmp_path):
    (tmp_path / "half.txt").write_text("0 1\n1 0.5\n")
    platform = star_xml([('speed="1Gf" core="3" speed_file="half.txt"', {}, LINK)])
    jobs = [job(1, cpu(cores * 2e9), cores=cores) for cores in (2, 0.25, 0.25, 0.5)]
    assert ends(jobs, platform) == pytest.approx([3] * 4)


def test_oversubscribing_jobs_still_share_a_cpu_and_gpus(ends):
    def schedule(jobs, nodes, system):
        for each in jobs:
            if each.state is JobState.PENDING:
                each.assign(nodes[each.identifier // 2])

    stacked = rigid(1, model(cpu(1e9), gpu(4e9)), num_gpus_per_node=4)
    jobs = [stacked, stacked, job(1, cpu(1e9), cores=1)]
    found = ends(jobs, platform_xml(props=GPUS), schedule, allow_oversubscription=True)
    assert found == pytest.approx([3, 4, 1])


def test_parts_of_gpus_give_parts_of_their_speed_and_are_sampled_so(run_both):
    jobs = [job(1, gpu(2e9), gpus=0.25), job(1, gpu(2e9), gpus=0.5), job(1, gpu(6e9), gpus=2)]
    results = run_both(jobs, machine(1), sensing=True, sensing_interval=2.5)
    assert list(results.job_statistics["End Time"]) == pytest.approx([8, 4, 3])
    assert list(results.gpu_utilization["n0"]) == pytest.approx([0, 2.75 / 4, 1 / 16, 1 / 16])
    samples = results.tables["gpu_samples"].query("timestamp == 2.5")
    assert list(samples["gpu_utilization"]) == [25, 50, 100, 100]


@pytest.mark.parametrize(
    ("nodes", "task"),
    [
        (2, traffic(8e9, "ring_clockwise")),
        (2, io("pfs_write", 4e9)),
        (1, io("pfs_write", 4e9)),
        (2, io("bb_write", 4e9)),
    ],
    ids=["link", "file system", "file system from one node", "disk"],
)
def test_a_neighbour_on_the_node_halves_the_rate(ends, nodes, task):
    # Alone, each takes 4 s. They share from t = 1 until the first has moved its last 3 GB.
    jobs = [job(nodes, task, submit=submit, cores=1) for submit in (0, 1)]
    assert ends(jobs, machine(nodes, pfs="100GBps")) == pytest.approx([7, 8])


def test_a_neighbour_on_one_node_delays_only_that_ranks_io(run_both):
    jobs = [
        job(2, io("pfs_write", 4e9, name="out"), cores=1),
        job(1, io("pfs_write", 1e9), cores=1),
    ]
    results = run_both(jobs, machine(pfs="100GBps"), log_task_times=True, log_link_loads=True)
    assert sorted(results.task_times.query("Job == 0")["Duration"]) == pytest.approx([4, 5])
    busiest = results.tables["link_usage"].iloc[0]
    assert (busiest["Jobs"], busiest["Bytes"]) == (2, pytest.approx(5e9))


def test_neighbours_fold_while_only_one_uses_the_links(run):
    steps = [cpu(1e9), gpu(1e9)], [cpu(1e9), traffic(2e9, "ring_clockwise")]
    jobs = [job(2, phase(*step, iterations=10**7), cores=2, gpus=2) for step in steps]
    results = run(jobs, machine())
    assert list(results.job_statistics["End Time"]) == pytest.approx([1e7, 1.5e7])
    assert results.summary["shortcuts"]["timers"] == 2


@pytest.mark.parametrize(
    ("task", "seconds"),
    [
        (cpu(8e9, "total"), 2),
        (gpu(8e9, "total"), 2),
        (gpu(3e9), 3),
        (idle("num_gpus + 10 * num_cores + 100 * num_gpus_per_node"), 344),
        (traffic(12e9, "all_to_all", "gpu"), 3),  # 1 GB for each pair of GPUs; 3 x 1 cross
        (traffic(4e9, "ring_clockwise", "gpu"), 1),
    ],
)
def test_ranks_with_unequal_shares(ends, task, seconds):
    jobs = [job(2, task, total={"gpus": 4, "cores": 4})]
    assert ends(jobs, machine(), dealing(1, 3)) == pytest.approx([seconds])


def test_new_ranks_expand_on_their_own_cores(ends):
    work = model(phase(cpu(2e9), iterations=2), on_expansion=phase(cpu("1e9 * num_cores * 5")))
    grow = acting({0.5: lambda jobs, nodes: jobs[0].assign(nodes[1])})
    assert ends([flexible(1, 2, work, resources={"cores": 2})], machine(), grow) == [7]


@pytest.mark.parametrize(
    ("props", "task", "resources", "cause"),
    [
        (DISKS, io("bb_write", 1e16), None, "that burst buffer holds 8,000,000,000"),
        (DISKS, io("bb_read", 3e9), {"burst_buffer": 2e9}, "share of that burst buffer is 2,0"),
        (STRIPES, io("bb_write", 18e9, "root_only"), None, "9,000,000,000 bytes on n0"),
    ],
)
def test_bytes_that_do_not_fit_a_burst_buffer_are_refused(run, props, task, resources, cause):
    platform = machine(props=props | {"bb_capacity": "8GB"})
    with pytest.raises(SimulationError, match=f"job 0 on 2 node.*{cause}"):
        run([rigid(2, model(task), resources=resources)], platform)


def test_stripes_fill_all_of_a_jobs_burst_buffers(ends):
    platform = machine(props=STRIPES | {"bb_capacity": "8GB"})
    assert ends([rigid(2, model(io("bb_write", 16e9, "root_only")))], platform) == [8]


def mixed_gpus(**speeds):
    kinds = [GPUS | {"gpu_type": name, "flops_per_gpu": speed} for name, speed in speeds.items()]
    return star_xml([('speed="1Gf"', kind, LINK) for kind in kinds])


def replayed(nodes, seconds, **resources):
    arguments = {"run_time": seconds}
    return rigid(nodes, DURATION_MODEL.document, arguments=arguments, resources=resources)


def test_the_platform_gives_each_type_of_gpu_its_speed(ends):
    jobs = [job(1, gpu(8e9), gpus=1, gpu_type=name) for name in ("old", "new")]
    jobs.append(job(2, gpu(8e9), gpus=2))
    assert ends(jobs, mixed_gpus(old="1Gf", new="4Gf")) == pytest.approx([8, 2, 4])


def test_a_jobs_own_speeds_choose_its_nodes_and_scale_its_time(ends):
    speeds = {"K80": 0, "P100": 0.5, "V100": 2}
    jobs = [
        replayed(2, 10, gpus=1, gpu_speeds=speeds),
        replayed(1, 10, gpus=1, gpu_speeds=speeds, gpu_type="v100"),
        job(1, gpu(1e9), idle(1), gpus=1, gpu_speeds={"p100": 0.25}),
    ]
    platform = mixed_gpus(k80="1Gf", t4="1Gf", p100="1Gf", v100="1Gf")
    assert ends(jobs, platform) == pytest.approx([20, 5, 5])


def test_speeds_scale_the_idling_of_a_job_without_gpu_tasks(ends):
    steps = model(phase(idle(5), iterations=2), on_init=phase(idle(3)))
    resources = {"gpus": 1, "gpu_speeds": {"k80": 0.5}}
    jobs = [job(1, idle(10), **resources), flexible(1, 1, steps, resources=resources)]
    assert ends(jobs, mixed_gpus(k80="1Gf")) == pytest.approx([20, 23])


@pytest.mark.parametrize("change", [{"malleable": 1}, {"moldable": 1}, {"communication": 0.5}])
def test_a_transformed_replay_keeps_its_speed(run, change):
    jobs = [replayed(1, 600, gpus=1, gpu_speeds={"k80": 0.5})]
    results = run(jobs, mixed_gpus(k80="1Gf"), workload=change)
    assert list(results.job_statistics["End Time"]) == pytest.approx([1200])


@pytest.mark.parametrize(
    ("speeds", "cause"),
    [
        ({"a": 0}, "no type has a speed above 0"),
        ({"a": -1}, r"gpu_speeds\.a: expected 0 or a number"),
        ({"a": "fast"}, "expected 0 or a number"),
        ({"a": 1, "A": 2}, "listed twice"),
    ],
)
def test_senseless_speeds_are_refused(run, speeds, cause):
    with pytest.raises(InputError, match=cause):
        run([replayed(1, 10, gpus=1, gpu_speeds=speeds)], mixed_gpus(a="1Gf"))
