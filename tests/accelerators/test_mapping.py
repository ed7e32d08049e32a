"""Which job gets which accelerator."""

import pytest
from support.accelerators import ACCELERATOR, alternating, call, star
from support.inputs import flexible, idle, model, phase, props_xml, rigid, timed
from support.schedulers import acting

from elastisim_py import SimulationError


def mapped(results):
    return list(results.accelerator_jobs["Accelerator"])


def test_round_robin_counts_only_jobs_that_use_one(run):
    job = alternating(0, 1, 1)
    jobs = [job, timed(1, 1), job, job, job]
    assert mapped(run(jobs, star(5, 3))) == [0, 1, 2, 0]
    first_two = run(jobs, star(5, 3), num_accelerators=2)
    assert mapped(first_two) == [0, 1, 0, 1]
    assert list(first_two.accelerator_utilization["Name"]) == ["n5", "n6"]


def test_least_loaded_goes_by_the_service_that_is_still_owed(run):
    jobs = [alternating(0, 5, 2), alternating(0, 2, 1), alternating(0, 3, 1)]
    jobs.append(alternating(9, 4, 1))  # 10 s against 5 s
    jobs.append(alternating(0, 1, 1, submit=7))  # 3 s against 4 s
    results = run(jobs, star(5, 2), accelerator_mapping="least_loaded")
    assert mapped(results) == [0, 1, 1, 1, 0]


def test_loads_that_differ_by_rounding_are_equal(run):
    jobs = [alternating(1, 0.1, 3), alternating(1, 0.3, 1), alternating(1, 1, 1)]
    assert mapped(run(jobs, star(3, 2), accelerator_mapping="least_loaded")) == [0, 1, 0]


def two_rooms():
    """n0, n1 and the accelerator `west` hang on one switch; n2, n3 and `east` on another."""
    lines = ['<router id="left"/><router id="right"/>']
    routes = [("left", "right")]
    for switch, names in {"left": ["n0", "n1", "west"], "right": ["n2", "n3", "east"]}.items():
        for name in names:
            props = props_xml({} if name.startswith("n") else ACCELERATOR)
            lines.append(f'<host id="{name}" speed="1Gf">{props}</host>')
            routes.append((name, switch))
    for a, b in routes:
        lines.append(f'<link id="{a}_link" bandwidth="1GBps" latency="1us"/>')
        lines.append(f'<route src="{a}" dst="{b}"><link_ctn id="{a}_link"/></route>')
    return f'<platform><zone id="site" routing="Floyd">{"".join(lines)}</zone></platform>'


def test_nearest_goes_by_the_routes(run):
    results = run([alternating(0, 1, 1)] * 4, two_rooms(), accelerator_mapping="nearest")
    assert list(results.accelerator_utilization["Name"]) == ["east", "west"]
    assert mapped(results) == [1, 1, 0, 0]


def test_nearest_follows_a_job_to_other_nodes(run):
    def move(jobs, nodes):
        jobs[0].assign(nodes[3])
        jobs[0].remove(nodes[0])

    job = flexible(1, 1, model(phase(call(2), iterations=2)))
    results = run([job], two_rooms(), acting({1: move}), accelerator_mapping="nearest")
    assert list(results.accelerator_requests["Accelerator"]) == [1, 0]


SCRIPT = """
def schedule(jobs, nodes, system):
    for job in system["cluster"].pending_jobs:
        job.assign(nodes[job.identifier])
        if job.uses_accelerator:
            job.assign_accelerator(int(job.accelerator_time > 3))
    if system["time"] == 1:
        names = system["cluster"].site["accelerator_names"]
        mapped = [job.assigned_accelerator for job in jobs]
        system["cluster"].notice(repr([names, mapped, system["accelerators"][1]]))
"""


def test_an_external_scheduler_chooses_and_sees_the_queues(run, tmp_path):
    script = tmp_path / "by_length.py"
    script.write_text(SCRIPT)
    jobs = [alternating(0, 2, 2), alternating(0, 4, 1), alternating(0, 2, 1), timed(1, 1)]
    settings = {"accelerator_mapping": "scheduler", "accelerator_mode": "exclusive"}
    results = run(jobs, star(4, 2), script, **settings)
    assert list(results.job_statistics["End Time"]) == [4, 8, 2, 1]
    seen = {"id": 1, "assigned_jobs": [0, 1], "holder": 0, "serving": 0, "queue": [1]}
    assert repr([["n4", "n5"], [1, 1, 0, None], seen]) in results.summary["notices"]


@pytest.mark.parametrize(("moved", "other_end"), [(1.5, 3), (2.5, 3.5)])
def test_a_move_frees_the_accelerator_once_its_call_is_through(run, moved, other_end):
    jobs = [alternating(1, 1, 2), alternating(0, 9, 1), alternating(1.2, 1, 1)]
    scheduler = acting({moved: lambda jobs, nodes: jobs[0].assign_accelerator(1)})
    results = run(jobs, star(3, 2), scheduler, accelerator_mode="exclusive")
    assert list(results.job_statistics["End Time"]) == [10, 9, other_end]


def test_a_choice_for_a_waiting_job_lasts_until_it_starts(run):
    jobs = [rigid(1, model(idle(2))), alternating(0, 1, 1)]
    scheduler = acting({1: lambda jobs, nodes: jobs[1].assign_accelerator(2)})
    assert mapped(run(jobs, star(1, 3), scheduler)) == [2]


def test_a_wrong_or_missing_choice_stops_the_run(run):
    jobs = [alternating(2, 1, 1)]
    wrong = acting({1: lambda jobs, nodes: jobs[0].assign_accelerator(1)})
    with pytest.raises(SimulationError, match="unknown accelerator 1; the ids run from 0 to 0"):
        run(jobs, star(1, 2), wrong, num_accelerators=1)
    with pytest.raises(SimulationError, match="gave job 0 no accelerator"):
        run(jobs, star(), accelerator_mapping="scheduler")
