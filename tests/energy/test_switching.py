"""Nodes that a scheduler, or the part `sleep`, switches off and on."""

import pytest
from support.inputs import flexible, idle, known, model, phase, platform_xml

from elastisim_py import SimulationError

POWER = {"idle": 100, "busy": 200, "off": 10, "boot": 150, "shutdown": 120}
POWER |= {"boot_time": 30, "shutdown_time": 5}
SHARES = [{}, {"resources": {"cores": 1}}]


def job(nodes, seconds, submit=0, **more):
    return known(nodes, seconds, submit, **{"walltime": seconds} | more)


def starts(results):
    return list(results.job_statistics["Start Time"])


@pytest.mark.parametrize("in_process", [True, False])
def test_a_scheduler_sees_each_state(run, tmp_path, in_process):
    script = tmp_path / "cycle.py"
    script.write_text("""
from elastisim_py.scheduling import pass_algorithm

def schedule(jobs, nodes, system):
    cluster, node = system["cluster"], nodes[0]
    cluster.notice(f"{system['time']:g} {node.power_state} {len(cluster.free_nodes())}")
    if system["time"] == 0:
        node.switch_off()
    elif system["time"] == 2:
        node.switch_on()
    elif node.power_state == "on":
        for job in list(cluster.pending_jobs)[:1]:
            job.assign(node)

pass_algorithm(schedule, "ipc:///tmp/elastisim.ipc")
""")
    jobs = [job(1, 10), job(1, 10, 2)]
    results = run(jobs, platform_xml(1), script, power=POWER, scheduler_in_process=in_process)
    seen = [notice for notice in results.summary["notices"] if notice[0].isdigit()]
    assert seen[:4] == ["0 on 1", "2 shutting_down 0", "5 booting 0", "35 on 1"]
    assert list(results.job_statistics["End Time"]) == [45, 55]


def start_then_switch_off(jobs, nodes, system):
    jobs[0].assign(nodes[0])
    nodes[0].switch_off()


def switch_off_then_start(jobs, nodes, system):
    if system["time"]:
        jobs[0].assign(nodes[0])
    nodes[0].switch_off()


def switch_off_under_a_suspended_job(jobs, nodes, system):
    if not system["time"]:
        jobs[0].assign(nodes[0])
        system["cluster"].wake_at(1)
    else:
        jobs[0].suspend()
        nodes[0].switch_off()


@pytest.mark.parametrize(
    ("schedule", "power", "message"),
    [
        (start_then_switch_off, POWER, r"switched off node 0 \(n0\), which job 0 has"),
        (switch_off_under_a_suspended_job, POWER, "which job 0 has"),
        (switch_off_then_start, POWER, r"job 0 node 0 \(n0\), which is off"),
        (lambda jobs, nodes, system: nodes[0].switch_off(), POWER, r"1 node\(s\) are switched off"),
        (start_then_switch_off, None, "no node has power figures"),
        ("easy:sleep=idle", None, "sleep=idle needs the nodes' power figures"),
    ],
)
def test_refusals(run, schedule, power, message):
    with pytest.raises(SimulationError, match=message):
        run([job(1, 10)], platform_xml(1), schedule, **({"power": power} if power else {}))


@pytest.mark.parametrize("more", SHARES)
@pytest.mark.parametrize("start", ["fcfs", "first_fit", "easy", "conservative"])
@pytest.mark.parametrize(("submit", "expected"), [(69, 69), (72, 105), (500, 530)])
def test_a_job_waits_for_a_boot(run, start, more, submit, expected):
    jobs = [job(4, 10, **more), job(3, 10, submit, **more), job(1, 10, submit, **more)]
    results = run(jobs, None, f"{start}:sleep=idle,idle_time=60", power=POWER)
    assert starts(results) == [0, expected, expected]


def test_switches_may_take_no_time(run):
    power = {"idle": 100, "busy": 200}
    results = run([job(4, 10), job(4, 10, 50)], None, "easy:sleep=idle,idle_time=0", power=power)
    assert starts(results) == [0, 50]
    assert results.summary["metrics"]["energy"] == 2 * 4 * 10 * 200


@pytest.mark.parametrize("more", SHARES)
def test_nodes_that_are_on_go_first(run, more):
    jobs = [job(3, 10, **more), job(1, 1000, **more), job(1, 10, 1010, **more)]
    results = run(jobs, None, "easy:sleep=idle,idle_time=60", power=POWER)
    assert starts(results)[2] == 1010
    assert results.attempts["Node list"].iloc[-1] == "n3"
    assert results.summary["metrics"]["boots"] == 0


@pytest.mark.parametrize("more", SHARES)
@pytest.mark.parametrize("start", ["easy", "conservative"])
@pytest.mark.parametrize(("ahead", "expected"), [("true", 1000), ("false", 1030)])
def test_nodes_boot_ahead_of_a_reservation(run, start, more, ahead, expected):
    jobs = [job(1, 1000, **more), job(4, 10, 200, **more)]
    results = run(jobs, None, f"{start}:sleep=idle,idle_time=60,boot_ahead={ahead}", power=POWER)
    assert starts(results) == [0, expected]
    # Three nodes idle, shut down, sleep, boot and work.
    others = 3 * (60 * 100 + 5 * 120 + (expected - 95) * 10 + 30 * 150 + 10 * 200)
    first = 1010 * 200 + (expected - 1000) * 100
    assert results.summary["metrics"]["energy"] == pytest.approx(first + others)


@pytest.mark.parametrize("more", SHARES)
@pytest.mark.parametrize(("seconds", "expected"), [(70, 930), (71, 1010)])
def test_a_backfilled_job_must_end_in_time_with_its_boot(run, more, seconds, expected):
    jobs = [job(1, 1000, **more), job(4, 10, 200, **more), job(1, seconds, 900, **more)]
    results = run(jobs, None, "easy:sleep=idle,idle_time=60", power=POWER)
    assert starts(results) == [0, 1000, expected]


@pytest.mark.parametrize("more", SHARES)
def test_nodes_boot_for_a_job_that_can_grow(run, more):
    steps = model(phase(idle("40 / num_nodes"), iterations=3))
    jobs = [job(1, 10), flexible(1, 4, steps, 500, **more)]
    results = run(jobs, None, "malleable_min:sleep=idle,idle_time=60", power=POWER)
    assert results.resizes[["Time", "To"]].values.tolist() == [[570, 4]]


def test_the_wait_for_a_boot_is_explained(run):
    jobs = [job(4, 10), job(4, 10, 500)]
    results = run(jobs, None, "easy:sleep=idle,idle_time=60", power=POWER, log_wait_reasons=True)
    assert results.wait_reasons.values[:, :4].tolist() == [[1, 500, 530, "Booting"]]
