"""The commands, the samples, and the Python interface."""

import contextlib
import json
import os
import pty
import re
import subprocess
import sys

import pytest
from support.inputs import ROOT, model, rigid, timed, traffic, write_project
from support.processes import COMMAND, elastisim, summary_in
from support.schedulers import start_narrow

import elastisim_py
from elastisim_py import rl, scheduling, simulate, testing
from elastisim_py.project.samples import command_of, write_example
from elastisim_py.scheduling import policies

EXAMPLES = sorted(path.name for path in (ROOT / "examples").iterdir())
# The studies, which start from a sweep or a script, run in the tests of their features.
SINGLE_RUNS = [name for name in EXAMPLES if command_of(name).startswith("elastisim run")]
COMMANDS = [
    *("setup", "init", "import", "generate", "check", "run", "schedule", "sweep", "report"),
    *("export", "validate", "validate dl", "analyze", "analyze policy", "analyze gpu"),
    *("analyze scaling", "analyze graph", "collect"),
]


@pytest.mark.parametrize("name", SINGLE_RUNS)
def test_each_example_becomes_a_project_that_runs(tmp_path, name):
    assert elastisim("init", tmp_path, "--example", name).returncode == 0
    assert elastisim("check", "configuration.yaml", cwd=tmp_path).returncode == 0
    result = elastisim("run", "configuration.yaml", "--json", cwd=tmp_path)
    summary = json.loads(result.stdout)
    assert summary == summary_in(tmp_path / "results")
    assert summary["complete"]
    assert summary["metrics"]["killed"] == 0


def test_every_platform_and_workload_is_in_an_example(tmp_path):
    for name in EXAMPLES:
        assert not any("../" in path.read_text() for path in write_example(name, tmp_path / name))
    samples = {
        path.name for folder in ("platforms", "workloads") for path in (ROOT / folder).iterdir()
    }
    assert samples <= {path.name for path in tmp_path.glob("*/*")}


@pytest.mark.parametrize("example", ["malleable", "evolving", "gpu_training"])
@pytest.mark.parametrize("policy", ["fcfs", "malleable_min"])
def test_a_sample_script_decides_as_the_built_in_policy(policy, example):
    configuration = ROOT / "examples" / example / "configuration.yaml"
    inside, script = (
        simulate(configuration, scheduler=scheduler)
        for scheduler in (policy, ROOT / "schedulers" / f"{policy}.py")
    )
    assert inside.node_utilization.equals(script.node_utilization)


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "crossbar.xml").write_text("mine")
    result = elastisim("init", tmp_path)
    assert (result.returncode, os.listdir(tmp_path)) == (2, ["crossbar.xml"])
    assert "exists already" in result.stderr


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_an_example(command):
    assert "example:\n  elastisim " in elastisim(*command.split(), "--help").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["chek"], "did you mean 'check'"),
        (["absent.json"], "there is no file 'absent.json'"),
        (["run"], "name a configuration"),
        (["run", "--jobs", "jobs.json"], "--platform or --nodes"),
        (["run", "--jobs", "jobs.json", "--nodes", "0"], "at least one node"),
        (["configuration.json", "--set", "sensng=true"], "did you mean 'sensing'"),
        (["configuration.json", "--out", "jobs.json"], "this is a file"),
        (["configuration.json", "--url", "nonsense"], "cannot use the socket nonsense"),
        (["schedule", "eazy"], "did you mean 'easy'"),
        (["init", "new", "--example", "gpu"], "there is no example 'gpu'"),
    ],
)
def test_a_wrong_command_line_is_explained(tmp_path, words, message):
    write_project(tmp_path, [])
    result = elastisim(*words, cwd=tmp_path)
    assert result.returncode == 2
    assert message in result.stderr


def imported_by(*words, cwd=None):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *words]
    log = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True).stderr
    return set(re.findall(r"\| +([\w.]+)$", log, re.MULTILINE))


def test_no_command_imports_what_it_does_not_use(tmp_path):
    heavy = {"pandas", "numpy", "zmq", "yaml", "tqdm"}
    assert not imported_by("--help") & (heavy | {"msgspec", "simgrid"})
    write_project(tmp_path, [timed(1, 1)])
    used = imported_by("run", "--jobs", "jobs.json", "--nodes", "2", cwd=tmp_path)
    assert "msgspec" in used
    assert not used & heavy


def test_a_run_before_setup_says_what_to_do(tmp_path):
    write_project(tmp_path, [rigid(2, model(traffic(1e6, "all_to_all")))])
    hidden = "import sys; sys.modules['simgrid'] = None; import elastisim_py.__main__"
    command = [sys.executable, "-c", hidden, "configuration.json"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert "`elastisim setup`" in result.stderr
    write_project(tmp_path, [timed(1, 1)])  # these jobs need no routes
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0


def test_the_progress_bar_shows_only_on_a_terminal(tmp_path):
    write_project(tmp_path, [timed(1, 1)], scheduler="fcfs")
    assert elastisim("configuration.json", cwd=tmp_path).stderr == ""
    screen, terminal = pty.openpty()
    subprocess.run([*COMMAND, "configuration.json"], cwd=tmp_path, stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as file, contextlib.suppress(OSError):
        while chunk := file.read(4096):
            shown += chunk
    assert b"/1 jobs" in shown


def test_simulate_calls_a_function_here_and_can_be_called_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    callers = set()

    def schedule(jobs, nodes, system):
        callers.add(os.getpid())
        start_narrow(jobs, nodes, system)

    for nodes, end in ((1, 10), (2, 5)):
        results = simulate(jobs=[timed(1, 5)] * 2, nodes=nodes, scheduler=schedule)
        assert results.job_statistics["End Time"].max() == end
    assert callers == {os.getpid()}
    assert not os.listdir()


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_a_functions_exception_reaches_the_caller_and_the_results_are_kept(tmp_path, error):
    def schedule(jobs, nodes, system):
        if system["time"] == 7:
            raise error
        start_narrow(jobs, nodes, system)

    with pytest.raises(error):
        simulate(jobs=[timed(1, 5), timed(1, 5, 7)], nodes=1, scheduler=schedule, out=tmp_path)
    summary = summary_in(tmp_path)
    assert (summary["complete"], summary["metrics"]["completed"]) == (False, 1)
    assert "simulated time 7 s" in summary["error"]


def test_the_public_names():
    """Whatever stands here must keep working in every later release."""
    exported = {
        elastisim_py: "ElastisimError InputError Results SetupError SimulationError Sweep Workload "
        "__version__ add_checkpoints analyze_graph cut_window make_flexible plot read_results "
        "read_sweep read_workload scale_load shape_jobs simulate sweep write_project",
        scheduling: "Cluster Gpu GpuState InvocationType Job JobState JobType Node NodeState "
        "Forecast NodeType pass_algorithm",
        rl: "AgentPolicy SchedulingEnv View default_observation",
        policies: "Arrival Average ByProgress Conservative Easy Fcfs FewestSwitches FirstFit "
        "AttainedService PreemptByOrder PreemptByPartition PreemptByPriority Rounds "
        "CapByFrequency CapByHolding CapByShrinking IgnoreCap ShiftByCarbon ShiftByPrice "
        "SleepWhenIdle "
        "Exact F1 Predicted SmallestArea Walltimes Wfp3 WidestFirst "
        "IoGate KeepPref LowestIds Min Multifactor NoResize Pack Policy Pref ShortestFirst "
        "Spread make_policy",
        testing: "check_policy start_times",
    }
    for module, names in exported.items():
        assert sorted(module.__all__) == sorted(names.split())
        assert all(hasattr(module, name) for name in module.__all__)
