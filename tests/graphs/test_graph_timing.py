"""Graphs whose course was worked out by hand."""

import pytest
from pytest import approx
from support.graphs import PLACEMENTS, dag, graph_task, on_workers, tree
from support.inputs import (
    SHARED,
    flexible,
    idle,
    model,
    needs_shared,
    phase,
    platform_xml,
    rigid,
    star_xml,
    traffic,
)

from elastisim_py import InputError, simulate

FAST = platform_xml(128, bw="100TBps", lat="0s")


def spans(results):
    return list(results.job_statistics["Makespan"])


def where(results, job=0):
    steps = results.graph_vertices.query("Job == @job")
    return dict(zip(steps["Vertex"], steps["Node"], strict=True))


def test_the_papers_tree_takes_340_alone_and_60_on_enough_workers(run_both):
    jobs = [on_workers(n, tree([4, 3]), placement) for n in (1, 32) for placement in PLACEMENTS]
    assert spans(run_both(jobs, FAST)) == approx([340e-6] * 4 + [60e-6] * 4, rel=1e-4)


def test_central_scheduling_pays_for_each_of_its_messages(run_both):
    """Each message takes 0.2 s of latency, and 1 s for each 1000 bytes."""
    graph = tree([2], init=1, aggregate=2, descriptor=1000, result=3000)
    job = on_workers(2, graph, "central", control_bytes=100)
    results = run_both([job], platform_xml(3, bw="1kBps", lat="0.1s"))
    messages = results.graph_messages[["Kind", "From", "To", "End"]].values.tolist()
    assert messages[:6] == [
        ["descriptor", "n0", "n1", approx(1.2)],
        ["control", "n1", "n0", approx(2.5)],
        ["control", "n0", "n1", approx(2.8)],
        ["descriptor", "n1", "n2", approx(4.0)],
        ["control", "n2", "n0", approx(7.4)],  # it shares n2's link with the result
        ["result", "n2", "n1", approx(10.3)],
    ]
    assert where(results) == {"r": "n1", "r.0": "n1", "r.1": "n2"}
    assert spans(results) == approx([12.3 + 0.2 + 3.1])


def test_a_worker_keeps_as_many_sub_tasks_as_it_is_told(run):
    graph = tree([4], init=1, aggregate=0)
    jobs = [on_workers(8, graph, "central", keep=keep) for keep in (0, 1, 3, 9)]
    results = run(jobs, FAST)
    assert spans(results) == approx([2, 2, 4, 5])
    assert [len(set(where(results, job).values())) for job in range(4)] == [5, 4, 2, 1]


def test_graphs_wait_at_the_scheduler_for_the_one_pool(run):
    stream = [{"arrival": t, "graph": tree([], init=2, aggregate=1)} for t in (10, 0, 1, 1.5)]
    ended = run([on_workers(2, stream, "central")], FAST).graph_runs.sort_values("Graph")
    assert list(ended["Arrival"]) == [0, 1, 1.5, 10]
    assert list(ended["End"]) == approx([3, 4, 6, 13])


def test_nearest_takes_the_helper_with_the_least_latency(run):
    latencies = ["1ms", "1ms", "50ms", "20ms", "2ms"]
    hosts = [('speed="1Gf"', {}, f'bandwidth="1GBps" latency="{lat}"') for lat in latencies]
    jobs = [on_workers(4, tree([2], init=1), placement) for placement in ("central", "nearest")]
    results = run(jobs, star_xml(hosts))
    assert [where(results, job)["r.1"] for job in (0, 1)] == ["n2", "n4"]


def test_data_costs_nothing_within_a_node_and_so_does_an_edge_without_data(run_both):
    heavy = dag(a=1, b=(2, {"a": 5e9}), c=(2, {"a": 5e9}))
    light = dag(a=1, b=(3, {"a": 1e9}), c=(2, {"a": 5e8}))
    bare = dag(a=1, b=(2, ["a"]), c=(2, ["a"]))
    results = run_both(
        [on_workers(2, g) for g in (heavy, light, bare)], platform_xml(6, lat="0.5ms")
    )
    assert spans(results) == approx([5, 4, 3], abs=1e-9)
    assert results.graph_messages[["Job", "Start", "End"]].values.tolist() == [
        approx([1, 1, 1.501])
    ]


def test_heft_fills_gaps_and_prefers_fast_nodes(run):
    # The ranks are a 9, b 5, c 4, d 3. On the second node, d fits before c's input is there.
    gap = dag(a=4, b=(5, ["a"]), c=(4, ["a"]), d=3)
    in_flops = {"vertices": [{"id": name, "flops": 4e9} for name in "abcde"]}
    hosts = [(f'speed="{speed}"', {}, 'bandwidth="1GBps"') for speed in ("1Gf", "4Gf")]
    results = run([on_workers(2, gap), on_workers(2, in_flops)], star_xml(hosts))
    assert spans(results) == approx([9, 4])
    assert results.graph_vertices.query("Job == 0 and Vertex == 'd'")["Start"].item() == 0
    assert sorted(where(results, 1).values()) == ["n0", "n1", "n1", "n1", "n1"]


def test_a_thief_takes_the_oldest_step_and_returns_its_result(run):
    graph = tree([3], init=1, aggregate=0, descriptor=1e8, result=2e8)
    results = run([on_workers(2, graph, "work_stealing")])
    assert where(results) == {"r": "n0", "r.0": "n0", "r.1": "n0", "r.2": "n1"}
    data = results.graph_messages.query("Kind != 'control'")
    assert list(data["End"]) == approx([1.1, 2.3], abs=1e-6)
    assert spans(results) == approx([3])


def crossing(submit=0):
    """One transfer of 1 GB from time 1 to 2, on the critical path."""
    graph = dag(a=1, b=(10, {"a": 2e9}), c=(9.5, {"a": 1e9}))
    return on_workers(2, graph, submit=submit)


def test_messages_contend_with_other_jobs(run_both):
    other = rigid(2, model(idle(1), traffic(2e9, "all_to_all")))
    results = run_both([crossing(), other, crossing(100)], platform_xml(bb_bw="1GBps"))
    assert spans(results) == approx([12.5, 4, 11.5])


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_a_kill_ends_vertices_messages_and_arrivals(run, placement):
    graph = tree([3], init=0.1, aggregate=50, descriptor=4e9, result=0)
    stream = [{"arrival": time, "graph": graph} for time in (0, 9)]
    doomed = on_workers(2, stream, placement) | {"walltime": 2}
    after = rigid(2, model(traffic(1e9, "all_to_all")), submit=2)
    results = run([doomed, after, rigid(1, model(idle(99)))], platform_xml(6, bb_bw="1GBps"))
    jobs = results.job_statistics
    assert list(jobs["Status"]) == ["killed", "completed", "completed"]
    assert list(jobs["End Time"]) == approx([2, 99, 3])
    assert not (results.graph_vertices["End"] > 2).any()
    assert list(results.graph_runs["End"].isna()) == [True]


def test_a_job_resizes_between_graphs(run_both):
    def grow(jobs, nodes, system):
        for job in jobs:
            if job.start_time < 0:
                job.assign(nodes[0])
            elif len(job.assigned_nodes) == 1:
                job.assign(nodes[1:])

    job = flexible(1, 4, model(phase(graph_task(dag(a=1, b=1, c=1, d=1)), iterations=3)))
    results = run_both([job], scheduler=grow, schedule_on_scheduling_point=True)
    assert results.graph_runs[["Run", "Workers", "End"]].values.tolist() == [
        approx([0, 1, 4]),
        approx([1, 4, 5]),
        approx([2, 4, 6]),
    ]


def test_vertices_slow_down_on_a_shared_cpu(run):
    def together(jobs, nodes, system):
        for job in jobs:
            if job.start_time < 0:
                job.assign(nodes[0])

    jobs = [on_workers(1, dag(a=work)) for work in (1, 3)]
    assert spans(run(jobs, scheduler=together, allow_oversubscription=True)) == approx([2, 4])


def test_samples_show_vertices_and_messages(run_both):
    results = run_both([crossing()], platform_xml(2, pfs=None), sensing=True, sensing_interval=0.75)
    assert results.cpu_utilization.values[1:4, 1:].tolist() == [[1, 0], [1, 0], [1, 1]]
    assert list(results.network_activity.values[1:4, 1]) == approx([0, 0.5, 0])


def test_many_messages_between_two_nodes_all_arrive_at_the_links_pace(run):
    graph = tree([201], init=1, aggregate=0, descriptor=1e6, result=0)
    results = run([on_workers(2, graph)])
    sent = results.graph_messages
    assert (len(sent), sent["End"].max()) == (100, approx(1.1))


def test_a_graph_runs_late_on_the_clock_too(run):
    jobs = [on_workers(8, tree([3], init=1, aggregate=0), p, submit=3e7) for p in PLACEMENTS]
    assert spans(run(jobs, platform_xml(40, lat="1us"))) == approx([2, 2, 2, 2], abs=1e-3)


@pytest.mark.parametrize("clock", [0, 3e7])
def test_vertices_of_microseconds_keep_their_times_after_a_year(run_both, clock):
    """b ends 3 µs after a, and must not hold up a's child. A message to e takes 2 + 1 µs."""
    apart = dag(a=20e-6, b=23e-6, c=(20e-6, ["a"]))
    fork = dag(a=20e-6, d=(20e-6, {"a": 9e3}), e=(19e-6, {"a": 1e3}))
    streams = ([{"arrival": 1, "graph": graph}] for graph in (apart, fork))
    jobs = [on_workers(2, stream, submit=clock) for stream in streams]
    steps = run_both(jobs, platform_xml(lat="1us")).graph_vertices.sort_values(["Job", "Vertex"])
    assert list((steps["End"] - clock - 1) * 1e6) == approx([20, 23, 40, 20, 40, 42], abs=0.02)


@pytest.mark.parametrize("clock", [0, 1.7e9])
def test_a_graphs_finer_precision_leaves_other_jobs_alone(ends, clock):
    talk = model(traffic(1e8 / 3, "all_to_all", iterations=9))
    others = [rigid(2, talk, submit=clock + n / 70) for n in range(2)]
    platform = platform_xml(5, lat="1.3us", bb_bw="1GBps")
    late = [rigid(1, model(task), submit=clock + 0.1) for task in (idle(1), graph_task(dag(a=1)))]
    without, beside = (ends([*others, job], platform) for job in late)
    assert beside == approx(without, rel=1e-15, abs=1e-12)


def test_central_placement_needs_a_worker():
    with pytest.raises(InputError, match="needs at least 2 nodes"):
        simulate(jobs=[on_workers(0, tree([2]), "central")], nodes=2)


@needs_shared
def test_the_robot_takes_its_critical_path():
    robot = SHARED / "data" / "dags" / "robot.stg"
    assert [spans(simulate(jobs=robot, nodes=n)) for n in (1, 32)] == [[2483], [569]]
