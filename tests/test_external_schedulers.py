"""Schedulers in other processes: ElastiSim's scripts, the wire, and faults on each side."""

import json
import re
import signal
import sys

import pytest
import zmq
from support.inputs import (
    GPUS,
    flexible,
    gpu,
    idle,
    model,
    phase,
    platform_xml,
    rigid,
    timed,
    write_project,
)
from support.processes import elastisim, finish, launch, summary_in, wait_until
from support.schedulers import acting, recording

from elastisim_py import SimulationError, read_results

INVOKE, SCHEDULED, FINALIZE = 0xFFEC4400, 0xFFEC4401, 0xFFEC44FF
JOBS = [timed(1, 5), timed(1, 50, 10)]
SCRIPT = """
import os, pathlib, time
from elastisim_python import JobState, pass_algorithm

def schedule(jobs, nodes, system):
    if system["time"] == 10:
        pathlib.Path("reached").touch()
        {at_ten}
    for job in jobs:
        if job.state == JobState.PENDING:
            job.assign(nodes[0])

pass_algorithm(schedule, "ipc://named_in_script")
"""
HABITS = """
from elastisim_python import InvocationType, JobState, JobType, NodeState, pass_algorithm
from elastisim_python.interface import pass_algorithm as same
from elastisim_python.node import GpuState
from extension.classes import Job, Node

def schedule(jobs, nodes, system):
    for thing in jobs + nodes:
        thing.__class__ = Job if hasattr(thing, "walltime") else Node
        thing.calls = getattr(thing, "calls", 0) + 1
    print("chatter")
    assert same is pass_algorithm and sorted(set(jobs)) == jobs and system["nodes"] is not None
    assert nodes[0].gpus[3].state is GpuState.FREE
    if system["invocation_type"] is InvocationType.INVOKE_JOB_SUBMIT:
        job = system["job"]
        assert (job.num_nodes is None) == (job.type is not JobType.RIGID)
        if job.attributes.get("doomed") == "true":
            return job.kill()
        job.assign([node for node in nodes if node.state is NodeState.FREE][: job.size()])
        job.assign_num_gpus_per_node(job.num_gpus_per_node_max)
    elif system["job_id"] == 1:
        assert jobs[0].calls == 5 and jobs[1].assigned_node_ids == {2}
    else:
        assert nodes[2].assigned_jobs == [jobs[1]] and nodes[2].assigned_job_ids == {1}

if __name__ == "__main__":
    pass_algorithm(schedule, url="ipc://named_in_script")
"""
CLASSES = """
import elastisim_python.job
from elastisim_python import Node as TheirNode

class Job(elastisim_python.job.Job):
    def size(self):
        return self.num_nodes or self.num_nodes_min

class Node(TheirNode):
    pass
"""


@pytest.fixture
def project(tmp_path):
    def project(at_ten="pass", jobs=JOBS, **settings):
        (tmp_path / "algorithm.py").write_text(SCRIPT.format(at_ten=at_ten))
        write_project(tmp_path, jobs, **{"zmq_url": "ipc://named_in_script"} | settings)

    return project


def assert_holds_the_first_job_only(folder):
    results = read_results(folder / "results")
    assert list(results.job_statistics["End Time"]) == [5]
    assert not results.summary["complete"]
    assert not list((folder / "results").glob(".*"))


def test_a_script_with_the_habits_of_real_ones_runs_unchanged(tmp_path):
    (tmp_path / "code" / "extension").mkdir(parents=True)
    (tmp_path / "code" / "algorithm.py").write_text(HABITS)
    (tmp_path / "code" / "extension" / "classes.py").write_text(CLASSES)
    jobs = [
        timed(2, 5),
        flexible(1, 2, model(idle(9))),
        timed(1, 1, 1, attributes={"doomed": True}),
    ]
    write_project(tmp_path, jobs, platform_xml(props=GPUS), zmq_url="ipc://named_in_script")

    result = elastisim(
        "configuration.json", "--scheduler", "code/algorithm.py", "--json", cwd=tmp_path
    )
    assert result.returncode == 0, result.stderr
    metrics = json.loads(result.stdout)["metrics"]
    assert (metrics["completed"], metrics["killed"]) == (2, 1)

    server = launch("schedule", "code/algorithm.py", cwd=tmp_path)
    assert (
        json.loads(elastisim("configuration.json", "--json", cwd=tmp_path).stdout)["metrics"]
        == metrics
    )
    assert finish(server)[0] == 0


def test_no_package_takes_the_name_elastisim_python():
    assert "elastisim_python" not in sys.modules
    with pytest.raises(ModuleNotFoundError):
        __import__("elastisim_python")


@pytest.fixture
def bare_socket(tmp_path):
    with zmq.Context() as context, context.socket(zmq.PAIR) as socket:
        socket.linger, socket.rcvtimeo = 0, 60_000
        socket.connect(f"ipc://{tmp_path}/s")
        yield socket


def test_the_messages_on_the_wire(tmp_path, bare_socket):
    job = flexible(1, 2, model(phase(idle(2), iterations=3)), 1, arguments={"x": 1.5}, walltime=60)
    write_project(tmp_path, [job], platform_xml(2), zmq_url="ipc://s")
    simulator = launch("configuration.json", cwd=tmp_path)
    first = bare_socket.recv_json()
    assert first.items() >= {"code": INVOKE, "time": 1, "invocation_type": 1, "job_id": 0}.items()
    free = {"type": 0, "state": 0, "assigned_jobs": [], "gpus": []}
    assert first["nodes"] == [{"id": 0, **free}, {"id": 1, **free}]
    assert first["site"]["node_names"] == ["n0", "n1"]
    expected = {"id": 0, "state": 1, "type": 2, "walltime": 60, "num_nodes_max": 2, "end_time": -1}
    expected |= {"total_phase_count": 3, "assigned_nodes": [], "arguments": {"x": "1.5"}}
    assert first["jobs"][0].items() >= expected.items()
    assert not first["jobs"][0].keys() & {"num_nodes", "attributes", "runtime_arguments"}

    bare_socket.send_json(
        {"code": SCHEDULED, "jobs": [{"id": 0, "assigned_node_ids": [1], "z": 1}]}
    )
    second = bare_socket.recv_json()
    assert (second["time"], second["nodes"]) == (7, [{"id": 1, **free}])
    assert second["jobs"][0].items() >= {"state": 7, "makespan": 6, "completed_phases": 3}.items()
    bare_socket.send_json({"code": SCHEDULED, "jobs": None})
    assert bare_socket.recv_json() == {"code": FINALIZE}
    assert finish(simulator)[0] == 0


def reply(*decisions, **more):
    return json.dumps({"code": SCHEDULED, "jobs": decisions, **more}).encode()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (b"\xff garbage", "not a reply"),
        (b'{"code": 7, "jobs": []}', "unknown code 0x7"),
        (reply({"id": 1, "assigned_node_ids": "all"}), "$.jobs[0].assigned_node_ids"),
        (reply({"id": 9}), "job 9, which is unknown"),
        (reply({"id": -1}), "job -1, which is unknown"),
        (reply({"id": 0, "kill_flag": True}), "job 0, which has ended"),
        (reply({"id": 1, "assigned_node_ids": [4]}), "job 1 the unknown node 4"),
        (reply({"id": 1, "assigned_node_ids": [0, 1]}), "job 1 2 node(s), but it takes 1"),
        (reply({"id": 1}, {"id": 1}), "twice on job 1"),
        (reply(wake_at=10), "a call at 10.0 s, not ahead"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_reply_ends_the_run(tmp_path, bare_socket, answer, message):
    write_project(tmp_path, JOBS, zmq_url="ipc://s")
    simulator = launch("configuration.json", cwd=tmp_path)
    for each in (reply({"id": 0, "assigned_node_ids": [0]}), reply(), answer):
        bare_socket.recv()
        bare_socket.send(each)
    assert message in bare_socket.recv_json()["error"]
    status, errors = finish(simulator)
    assert (status, len(errors.splitlines())) == (1, 1)
    assert errors.startswith("error: at simulated time 10 s: ")
    assert message in errors
    assert_holds_the_first_job_only(tmp_path)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda j, n: j[2].assign(n[0]), r"job 2 node 0 \(n0\), which is busy with job 0"),
        (lambda j, n: j[0].assign(n[1]), r"job 0 node 1 \(n1\), which is busy with job 1"),
        (lambda j, n: [j[0].assign(n[2]), j[2].assign(n[2])], "which is reserved for job 0"),
        (lambda j, n: j[0].remove(n[0]), r"job 0 0 node\(s\), but it takes 1 to 2"),
        (lambda j, n: j[2].assign([n[2], n[2]]), r"node 2 \(n2\) twice"),
        (lambda j, n: j[0].assign_num_gpus_per_node(1), r"1 GPU\(s\) per node, but it takes 0"),
        (lambda j, n: [j[1].remove(n[1]), j[1].assign(n[2])], "a rigid job cannot change"),
    ],
)
def test_an_illegal_decision_names_job_node_and_time(run, action, message):
    jobs = [flexible(1, 2, model(phase(idle(9), iterations=2))), timed(1, 9), timed(1, 9, 3)]
    with pytest.raises(SimulationError, match=f"at simulated time 3 s: .*{message}"):
        run(jobs, scheduler=acting({3: action}))


def test_an_absent_scheduler_gets_a_notice_and_then_a_time_out(tmp_path, project):
    project()
    result = elastisim("configuration.json", "--scheduler-timeout", "0.4", cwd=tmp_path)
    assert result.returncode == 1
    notice, error = result.stderr.splitlines()
    assert "waiting for a scheduler at ipc://named_in_script" in notice
    assert "within 0.4 s" in error
    assert not summary_in(tmp_path / "results")["complete"]


def test_a_slow_scheduler_is_not_a_dead_one(tmp_path, project):
    project("time.sleep(1.5)", scheduler_timeout=1)
    server = launch("schedule", "algorithm.py", cwd=tmp_path)
    assert "waiting for a simulator" in server.stderr.readline()
    assert elastisim("configuration.json", cwd=tmp_path).returncode == 0
    assert finish(server)[0] == 0


@pytest.mark.parametrize(
    ("at_ten", "shown"), [("os._exit(3)", ""), ("1 / 0", 'algorithm.py", line 8, in schedule')]
)
def test_a_scheduler_that_dies(tmp_path, project, at_ten, shown):
    project(at_ten)
    result = elastisim("configuration.json", "--scheduler", "algorithm.py", cwd=tmp_path)
    assert result.returncode == 1
    assert "at simulated time 10 s: the scheduler has closed" in result.stderr
    assert shown in result.stderr
    assert "client.py" not in result.stderr
    assert_holds_the_first_job_only(tmp_path)


def test_a_script_that_cannot_start(tmp_path, project):
    project("(")
    result = elastisim("configuration.json", "--scheduler", "algorithm.py", cwd=tmp_path)
    assert "SyntaxError" in result.stderr
    assert "ended with status 1 before it connected" in result.stderr


def test_a_script_that_cannot_start_costs_no_earlier_result(tmp_path, project):
    project()
    words = "configuration.json", "--scheduler", "algorithm.py"
    elastisim(*words, cwd=tmp_path)
    before = {path: path.read_bytes() for path in (tmp_path / "results").iterdir()}
    (tmp_path / "algorithm.py").write_text("import no_such_module")
    assert elastisim(*words, cwd=tmp_path).returncode == 2
    assert {path: path.read_bytes() for path in (tmp_path / "results").iterdir()} == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_the_finished_jobs(tmp_path, project, number):
    project("time.sleep(100)")
    simulator = launch("configuration.json", "--scheduler", "algorithm.py", cwd=tmp_path)
    wait_until((tmp_path / "reached").exists)
    simulator.send_signal(number)
    assert finish(simulator) == (130, "error: at simulated time 10 s: interrupted\n")
    assert_holds_the_first_job_only(tmp_path)


def test_a_client_whose_simulator_is_killed_exits(tmp_path, project):
    project(jobs=[timed(1, 5), timed(1, 1e12, 10)], scheduling_interval=10)
    server = launch("schedule", "algorithm.py", cwd=tmp_path)
    simulator = launch("configuration.json", cwd=tmp_path)
    wait_until((tmp_path / "reached").exists)
    simulator.kill()
    status, errors = finish(server)
    assert status == 1
    assert "the simulator" in errors
    assert "Traceback" not in errors
    finish(simulator)


def test_a_client_exits_when_the_socket_just_closes(tmp_path):
    server = launch("schedule", "fcfs", "--url", "ipc://s", cwd=tmp_path)
    with zmq.Context() as context, context.socket(zmq.PAIR) as socket:
        socket.bind(f"ipc://{tmp_path}/s")
        node = {"id": 0, "type": 0, "state": 0, "assigned_jobs": [], "gpus": []}
        socket.send_json(
            {"code": INVOKE, "time": 0, "invocation_type": 0, "jobs": [], "nodes": [node]}
        )
        assert socket.recv_json() == {"code": SCHEDULED, "jobs": []}
    status, errors = finish(server)
    assert status == 1
    assert "the simulator has closed its connection" in errors


def test_runs_side_by_side_do_not_share_a_socket(tmp_path, project):
    project("time.sleep(1)")
    words = "configuration.json", "--scheduler", "algorithm.py", "--out"
    runs = [launch(*words, out, cwd=tmp_path) for out in "ab"]
    assert [finish(each)[0] for each in runs] == [0, 0]


def test_a_socket_in_use_is_not_taken_over(tmp_path, project):
    project()
    first = launch("configuration.json", cwd=tmp_path)
    assert "waiting" in first.stderr.readline()
    second = elastisim("configuration.json", "--out", "other", cwd=tmp_path)
    assert "another run is using" in second.stderr
    assert elastisim("schedule", "algorithm.py", cwd=tmp_path).returncode == 0
    assert finish(first)[0] == 0


def test_a_waiting_scheduler_ends_when_the_input_is_refused(tmp_path, project):
    project()
    server = launch("schedule", "algorithm.py", cwd=tmp_path)
    assert "waiting for a simulator" in server.stderr.readline()
    (tmp_path / "jobs.json").write_text("{")
    assert elastisim("configuration.json", cwd=tmp_path).returncode == 2
    status, errors = finish(server)
    assert status == 1
    assert "jobs.json" in errors


def test_with_a_node_come_the_jobs_that_hold_or_expect_it(run):
    """ElastiSim's own client links a node that it is sent only to the jobs that come with it."""
    checked = []

    def look(jobs, nodes, system):
        sent = {job["id"] for job in system["jobs"]}
        for node in system["nodes"]:
            users = [j for j in system["cluster"].running_jobs if node["id"] in j.assigned_node_ids]
            checked.extend(job.identifier in sent for job in users)

    # Its GPUs are at work in every other task, which changes its nodes but not the job.
    jobs = [rigid(2, model(gpu(1e13), idle(3), gpu(1e13), idle(3)), num_gpus_per_node=1)]
    run(jobs, platform_xml(props=GPUS), recording([], look), scheduling_interval=1)
    assert len(checked) > 4
    assert all(checked)


IN_PROCESS = """
import atexit, os, params
from elastisim_python import JobState, pass_algorithm

log = open(os.path.join(os.path.dirname(__file__), "log.txt"), "w")
atexit.register(log.write, "exit")

def schedule(jobs, nodes, system):
    log.write(f"{system['time']} ")
    for job in jobs:
        if job.state == JobState.PENDING:
            job.assign(nodes[params.NODE])

pass_algorithm(schedule, "ipc://named_in_script")
log.write("after ")
"""


def test_a_script_in_process_acts_as_in_its_own(run, tmp_path):
    (tmp_path / "script.py").write_text(IN_PROCESS)
    for node, in_process in [(1, False), (2, True), (10, True)]:
        (tmp_path / "params.py").write_text(f"NODE = {node}" + " " * node)
        results = run(
            JOBS, platform_xml(12), tmp_path / "script.py", scheduler_in_process=in_process
        )
        name = sorted(f"n{number}" for number in range(12))[node]
        assert list(results.attempts["Node list"]) == [name, name]
        assert (tmp_path / "log.txt").read_text() == "0.0 5.0 10.0 60.0 after exit"


@pytest.mark.parametrize("at_ten", ["pass", "1 / 0"])
def test_in_process_gives_the_same_bytes_and_says_the_schedulers_share(tmp_path, project, at_ten):
    project(at_ten)
    words = "configuration.json", "--scheduler", "algorithm.py", "--out"
    apart = elastisim(*words, "a", cwd=tmp_path)
    inside = elastisim(*words, "b", "--in-process", cwd=tmp_path)
    assert apart.returncode == inside.returncode == (at_ten != "pass")
    assert re.search(r"Time in scheduler +\d+%", inside.stdout)
    assert ('algorithm.py", line 8' in inside.stderr) == (at_ten != "pass")
    for path in (tmp_path / "a").glob("*" if at_ten == "pass" else "*.csv"):
        assert path.read_bytes() == (tmp_path / "b" / path.name).read_bytes()
