"""Policies on nodes that jobs share: small cases worked out by hand, and random ones."""

import random
from collections import Counter, defaultdict

import pytest
from support.inputs import DISKS, GPUS, flexible, idle, model, phase, platform_xml, star_xml, timed

from elastisim_py import SimulationError
from elastisim_py.scheduling import JobState
from elastisim_py.scheduling.policies import make_policy

STARTS = ["fcfs", "first_fit", "easy", "conservative"]
GIB = 2**30


def sharing(seconds, submit=0, nodes=1, **resources):
    job = timed(nodes, seconds, submit, resources=resources)
    if nodes is None:
        del job["num_nodes"]
    return job


def cluster(nodes=2, core=4, **props):
    return platform_xml(nodes, props, pfs=None, core=core)


def hosts(*described):
    """Each is (cores, properties)."""
    link = 'bandwidth="1GBps"'
    return star_xml([(f'speed="1Gf" core="{cores}"', props, link) for cores, props in described])


def starts(results):
    return list(results.job_statistics["Start Time"])


def places(results):
    return list(results.tables["attempts"].sort_values(["Job", "Attempt"])["Node list"])


@pytest.mark.parametrize("policy", STARTS)
@pytest.mark.parametrize(
    ("name", "amounts", "props"),
    [
        ("cores", (3, 3, 2), {}),
        ("memory", ("12GiB", "12GiB", "8GiB"), {"memory": "16GiB"}),
        ("gpus", (3, 3, 2), GPUS),
        ("burst_buffer", ("3TB", "3TB", "2TB"), DISKS | {"bb_capacity": "4TB"}),
        ("fpga", (3, 3, 2), {"fpga": 4}),
    ],
)
def test_what_is_left_on_two_nodes_is_not_room_on_one(run, policy, name, amounts, props):
    jobs = [sharing(10 + n, **{name: amount}) for n, amount in enumerate(amounts)]
    assert starts(run(jobs, cluster(**props), policy)) == [0, 0, 10]


@pytest.mark.parametrize("policy", STARTS)
def test_a_part_of_a_gpu_must_fit_into_one_device(run, policy):
    jobs = [sharing(10 + n, gpus=part) for n, part in enumerate([0.6, 0.6, 0.4, 0.5])]
    assert starts(run(jobs, cluster(1, **GPUS | {"num_gpus": 2}), policy)) == [0, 0, 0, 10]


@pytest.mark.parametrize("name", ["cores", "gpus"])
@pytest.mark.parametrize("parts", [3, 6, 7])
def test_equal_parts_fill_a_core_or_gpu(run, name, parts):
    jobs = [sharing(10, **{name: 1 / parts})] * (parts + 1)
    assert starts(run(jobs, cluster(1, 1, **GPUS | {"num_gpus": 1}))) == [0] * parts + [10]


@pytest.mark.parametrize("policy", STARTS)
def test_jobs_wait_for_their_type_of_gpu_or_their_feature(run, policy):
    platform = hosts(
        (4, GPUS | {"gpu_type": "t4"}), (4, GPUS | {"gpu_type": "a100", "features": "ib"})
    )
    jobs = [sharing(10, gpus=3, gpu_type="A100"), sharing(10, gpus=2, features=["ib"])]
    results = run(jobs, platform, policy)
    assert (starts(results), places(results)) == ([0, 10], ["n1", "n1"])


@pytest.mark.parametrize("policy", STARTS)
def test_licences_are_counted_once_for_each_job(run, policy):
    jobs = [sharing(10, nodes=2, cores=1, matlab=2), sharing(20, cores=1, matlab=1)]
    jobs.append(sharing(5, cores=1, matlab=2))
    assert starts(run(jobs, cluster(), policy, cluster_resources={"matlab": 3})) == [0, 0, 10]


@pytest.mark.parametrize("policy", ["easy", "conservative"])
def test_backfilling_leaves_the_licences_of_a_reservation(run, policy):
    jobs = [sharing(10, cores=1, matlab=2), sharing(10, 1, cores=1, matlab=3)]
    jobs += [sharing(50, 2, cores=1, matlab=1), sharing(7, 3, cores=1, matlab=1)]
    assert starts(run(jobs, cluster(), policy, cluster_resources={"matlab": 3})) == [0, 10, 20, 3]


@pytest.mark.parametrize("policy", STARTS)
def test_exclusive_jobs_and_those_without_resources_wait_for_empty_nodes(run, policy):
    jobs = [sharing(10, cores=3), sharing(20, cores=3), sharing(30, cores=1, exclusive=True)]
    assert starts(run([*jobs, timed(1, 5)], cluster(), policy)) == [0, 0, 10, 20]


@pytest.mark.parametrize(
    ("placement", "expected"), [("lowest_ids", "n[0-2]"), ("pack", "n[2,0]"), ("spread", "n[2,0]")]
)
def test_a_total_takes_as_many_nodes_as_it_needs(run, placement, expected):
    platform = hosts((2, {}), (1, {}), (4, {}))
    results = run(
        [sharing(10, nodes=None, total={"cores": 6})], platform, f"easy:placement={placement}"
    )
    assert places(results) == [expected]


def test_a_total_on_a_stated_number_of_nodes_waits_for_those_that_hold_it(run):
    jobs = [sharing(10 + n, cores=2) for n in range(3)] + [sharing(5, nodes=2, total={"cores": 6})]
    assert starts(run(jobs, cluster(3), "easy:placement=spread")) == [0, 0, 0, 10]


@pytest.mark.parametrize(
    ("placement", "expected"), [("lowest_ids", "n0"), ("pack", "n1"), ("spread", "n2")]
)
def test_placements(run, placement, expected):
    jobs = [sharing(9, cores=2, features=["a"]), sharing(9, cores=3, features=["b"])]
    platform = hosts((4, {"features": "a"}), (4, {"features": "b"}), (4, {}))
    results = run([*jobs, sharing(9, cores=1)], platform, f"easy:placement={placement}")
    assert places(results)[2] == expected


@pytest.mark.parametrize("policy", ["easy", "conservative"])
def test_a_long_job_backfills_only_beside_what_the_first_job_will_need(run, policy):
    jobs = [sharing(10, cores=2), sharing(10, 1, cores=3)]
    jobs += [sharing(99, 2, cores=2), sharing(99, 3, cores=1)]
    assert starts(run(jobs, cluster(1), policy)) == [0, 10, 20, 3]


def test_easy_binds_the_first_job_to_no_node(run):
    """Both nodes come free at 10. Either may be backfilled, but not both."""
    platform = hosts((4, {"features": "a"}), (4, {"features": "b"}))
    jobs = [sharing(10, nodes=2, cores=1), sharing(10, 1, cores=4)]
    jobs += [sharing(99, 2, cores=1, features=["a"]), sharing(99, 3, cores=1, features=["b"])]
    assert starts(run(jobs, platform, "easy")) == [0, 10, 2, 20]


def test_two_jobs_shrink_off_one_node_for_a_job_that_needs_all_of_it(run):
    steps = model(phase(idle(10), iterations=10))
    jobs = [flexible(1, 2, steps, walltime=200, resources={"cores": 2}) for _ in range(2)]
    jobs.append(sharing(5, 15, cores=4))
    policy = "malleable_min:placement=pack"
    results = run(jobs, cluster(), policy, schedule_on_reconfiguration=True)
    assert starts(results) == [0, 0, 20]
    assert list(results.tables["resizes"]["To"]) == [2, 2, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("resources", "cause"),
    [
        ({"cores": 3}, "node 0 .n0., but it needs 3 of 'cores', and can have 1"),
        ({"memory": 10 * GIB}, "it needs 10737418240 of 'memory', and can have 6442450944"),
        ({"gpus": 3}, "it needs 3 of 'gpus', and can have 1"),
        ({"cores": 1, "matlab": 1}, "the cluster is short: it needs 1 of 'matlab', and can have 0"),
        ({"cores": 1, "exclusive": True}, "it needs the node alone"),
    ],
)
def test_the_engine_refuses_an_overbooking_and_names_the_resource(run, resources, cause):
    def all_on_the_first(jobs, nodes, system):
        for job in system["cluster"].pending_jobs:
            job.assign(nodes[0])

    platform = cluster(**GPUS, memory="16GiB")
    with pytest.raises(SimulationError, match=f"gave job 1 .*{cause}"):
        run(
            [sharing(9, **resources)] * 2,
            platform,
            all_on_the_first,
            cluster_resources={"matlab": 1},
        )


def test_a_scheduler_sees_what_is_free_and_deals_the_tasks(run):
    seen = {}

    def schedule(jobs, nodes, system):
        if jobs[0].state is JobState.PENDING:
            jobs[0].assign(nodes, tasks=[1, 3])
        seen[system["time"]] = [node.free for node in nodes], jobs[0].assigned_resources
        seen["node"] = nodes[0].speed, nodes[0].resources, nodes[0].properties, jobs[0].resources

    job = sharing(9, nodes=None, total={"cores": 4, "memory": 400})
    run([job], cluster(memory=1000), schedule, scheduling_interval=5)
    assert seen[5] == (
        [{"cores": 3, "memory": 900}, {"cores": 1, "memory": 700}],
        [{"tasks": 1, "cores": 1, "memory": 100}, {"tasks": 3, "cores": 3, "memory": 300}],
    )
    total = {"total": {"tasks": 4, "cores": 4, "memory": 400}}
    assert seen["node"] == (1e9, {"cores": 4, "memory": 1000}, {"memory": "1000"}, total)


def test_a_scheduler_that_knows_only_whole_nodes_runs_such_jobs_too(run):
    def schedule(jobs, nodes, system):
        free = system["cluster"].free_nodes()
        for job in system["cluster"].pending_jobs:
            if job.num_nodes <= len(free):
                job.assign([free.pop() for _ in range(job.num_nodes)])

    jobs = [sharing(10, nodes=None, total={"cores": 6}), sharing(10, cores=1)]
    assert starts(run(jobs, cluster(), schedule)) == [0, 10]


# Random workloads. The checks use the jobs' own figures, and the placements that a scheduler sees.

NODES = [(4, 8, 0), (4, 8, 0), (8, 8, 2), (8, 16, 2), (8, 16, 4), (4, 16, 4)]  # cores, memory, GPUs
LICENCES = 3


def mixed_platform():
    def properties(memory, gpus):
        return {"memory": memory} | (GPUS | {"num_gpus": gpus} if gpus else {})

    return hosts(*[(cores, properties(memory, gpus)) for cores, memory, gpus in NODES])


def random_jobs(rng, *, malleable, parts):
    jobs = []
    for number in range(40):
        resources = {"cores": rng.choice([1, 1, 2, 3, 4]), "memory": rng.choice([1, 1, 2, 7])}
        resources["gpus"] = rng.choice([0, 0, 1, 2, *[0.25, 0.6] * parts])
        kind, size, seconds = rng.random(), rng.choice([1, 1, 1, 2, 3]), rng.randint(3, 60)
        submit = 4 * number + rng.random()
        if kind < 0.15:
            tasks, size = rng.randint(3, 4), rng.choice([None, 2, 3])
            resources["gpus"] = min(1, resources["gpus"])
            resources = {"total": {"tasks": tasks} | {k: v * tasks for k, v in resources.items()}}
        resources |= {"matlab": rng.randint(1, 2)} if rng.random() < 0.2 else {}
        resources |= {"exclusive": True} if rng.random() < 0.1 else {}
        job = sharing(seconds, submit, size, **resources)
        if kind > 0.6 and malleable:
            steps = model(phase(idle(f"{seconds} / 5 / num_nodes"), iterations=5))
            kind = rng.choice(["malleable", "malleable", "moldable"])
            job = flexible(1, 4, steps, submit, kind, walltime=seconds + 1, resources=resources)
        if rng.random() < 0.1 and size:
            del job["resources"]
        jobs.append(job)
    return jobs


def watched(policy, shares):
    """The policy behind the protocol. It notes each job's tasks and GPUs on each node."""
    policy = make_policy(policy)

    def schedule(seen, nodes, system):
        for job in system["cluster"].changed_jobs:
            for node, held in zip(job.assigned_nodes, job.assigned_resources, strict=False):
                shares[job.identifier, node.name] = held["tasks"]
        policy(seen, nodes, system)

    return schedule


def amounts_of(job, tasks):
    resources = job.get("resources", {"exclusive": True})
    total = resources.get("total")
    each = {name: amount / total["tasks"] for name, amount in total.items()} if total else resources
    return Counter({name: each.get(name, 0) * tasks for name in ("cores", "memory", "gpus")})


def assert_nothing_is_overbooked(results, jobs, shares):
    rows = results.node_utilization.drop_duplicates(["Time", "Node"], keep="last")
    for node, running in zip(rows["Node"], rows["Running jobs"], strict=True):
        ids = [] if running == "none" else [int(job) for job in running.split(";")]
        used = sum((amounts_of(jobs[job], shares.get((job, node), 1)) for job in ids), Counter())
        for name, capacity in zip(("cores", "memory", "gpus"), NODES[int(node[1:])], strict=True):
            assert used[name] <= capacity + 1e-9
        alone = [jobs[job].get("resources", {"exclusive": True}).get("exclusive") for job in ids]
        assert len(ids) < 2 or not any(alone)
    statistics, changes = results.job_statistics, defaultdict(int)
    for job, start, end in zip(jobs, statistics["Start Time"], statistics["End Time"], strict=True):
        if start >= 0:
            changes[start] += job.get("resources", {}).get("matlab", 0)
            changes[end] -= job.get("resources", {}).get("matlab", 0)
    held = 0
    for time in sorted(changes):
        held += changes[time]
        assert held <= LICENCES


@pytest.mark.parametrize("seed", range(30))
def test_any_mix_of_parts_overbooks_nothing(run, seed):
    rng = random.Random(seed)
    jobs = random_jobs(rng, malleable=True, parts=rng.random() < 0.5)
    options = {
        "order": ["arrival", "shortest_first", "multifactor"],
        "start": STARTS,
        "resize": ["none", "min", "pref", "average", "keep_pref", "progress"],
        "placement": ["lowest_ids", "pack", "spread", "fewest_switches"],
    }
    policy = "easy:" + ",".join(f"{part}={rng.choice(options[part])}" for part in options)
    partitions = [
        {"name": "a", "nodes": "n[0-3]", "max_nodes": 2},
        {"name": "b", "nodes": "n[2-5]"},
    ]
    settings = {
        "cluster_resources": {"matlab": LICENCES},
        "partitions": rng.choice([[], [], partitions]),
        "maintenance": rng.choice([[], [], [{"nodes": "n[1-3]", "start": 80, "end": 110}]]),
        "schedule_on_scheduling_point": rng.random() < 0.3,
        "schedule_on_reconfiguration": rng.random() < 0.7,
    }
    results, shares = run(jobs, mixed_platform(), policy, **settings), {}
    behind_protocol = run(jobs, mixed_platform(), watched(policy, shares), **settings)
    for name, table in results.tables.items():
        assert table.equals(behind_protocol.tables[name]), name
    assert_nothing_is_overbooked(results, jobs, shares)
    assert results.summary["metrics"]["completed"] >= 30


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("policy", ["easy", "conservative"])
def test_later_jobs_never_delay_the_first_waiting_job(run, policy, seed):
    """It starts no later than if no job had come after it, once it is first in the queue."""
    rng = random.Random(seed)
    jobs = random_jobs(rng, malleable=False, parts=seed % 2)
    policy += ":placement=" + rng.choice(["lowest_ids", "pack", "spread"])
    settings = {"cluster_resources": {"matlab": LICENCES}}
    times = starts(run(jobs, mixed_platform(), policy, **settings))
    checked = 0
    for number, job in enumerate(jobs):
        first_at = max([job["submit_time"], *times[:number]])
        passers = [later for later in range(number + 1, len(jobs)) if 0 <= times[later] < first_at]
        if times[number] > first_at and not passers:
            alone = starts(run(jobs[: number + 1], mixed_platform(), policy, **settings))
            assert times[number] == pytest.approx(alone[number])
            checked += 1
    assert checked


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("policy", [*STARTS[:3], "malleable_min", "malleable_average"])
def test_jobs_that_fill_their_nodes_run_as_on_whole_nodes(run, policy, seed):
    jobs = random_jobs(random.Random(seed), malleable=True, parts=False)
    whole = [job for job in jobs if "total" not in job.get("resources", {})]
    whole = [{key: job[key] for key in job.keys() - {"resources"}} for job in whole]
    filling = [job | {"resources": {"cores": 4}} for job in whole]
    settings = {"schedule_on_reconfiguration": True}
    expected = run(whole, cluster(4), policy, **settings).job_statistics
    assert run(filling, cluster(4), policy, **settings).job_statistics.equals(expected)
