"""A real Dask scheduler on 127.0.0.1, with two worker processes that cannot open the inputs."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.inputs import ROOT, cpu, model, rigid, star_xml
from support.processes import finish, launch, wait_until
from support.sweeps import (
    FCFS,
    PATIENT,
    living_members,
    stalled_group,
    write_spec,
    write_stalling_script,
)

from elastisim_py import SetupError, read_results
from elastisim_py.experiments.sweep import sweep
from elastisim_py.experiments.sweep.run_bundle import RunBundle, run_bundle

distributed = pytest.importorskip("distributed")

# Every Python process under a worker starts with this, and so finds nothing in the hidden folder.
BLINDFOLD = """
import os, sys

def refuse(event, arguments):
    if event in ("open", "os.mkdir", "os.listdir", "os.scandir", "os.chdir", "os.rename"):
        if isinstance(arguments[0], (str, os.PathLike)):
            if os.path.abspath(arguments[0]).startswith({hidden!r}):
                raise FileNotFoundError(arguments[0])

sys.addaudithook(refuse)
"""


@pytest.fixture(scope="module")
def hidden(tmp_path_factory):
    return tmp_path_factory.mktemp("hidden")


@pytest.fixture(scope="module")
def address(tmp_path_factory, hidden):
    home = tmp_path_factory.mktemp("workers")
    (home / "sitecustomize.py").write_text(BLINDFOLD.format(hidden=str(hidden)))
    environment = os.environ | {"PYTHONPATH": f"{home}{os.pathsep}{ROOT}"}
    local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    with ExitStack() as stack:

        def start(program, *words):
            command = [sys.executable, "-m", f"distributed.cli.{program}", *local, *words]
            process = subprocess.Popen(
                command, cwd=home, env=environment, stderr=subprocess.DEVNULL
            )
            stack.callback(process.wait)
            stack.callback(process.kill)

        card = home / "scheduler.json"
        start("dask_scheduler", "--port=0", f"--scheduler-file={card}")
        wait_until(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        for _ in range(2):
            start("dask_worker", address, "--nthreads=1", "--no-nanny", f"--local-directory={home}")
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            with pytest.raises(FileNotFoundError):
                client.submit(os.listdir, str(hidden)).result()
        yield address


def test_workers_get_their_inputs_and_return_their_results(hidden, address, monkeypatch):
    study = hidden / "study"
    variants = {
        "fcfs": {},
        "easy": {"scheduler": "easy"},
        "script": {"scheduler": str(study / "mine.py")},
        "profile": {"platform": "slow.xml", "jobs": "work.json"},
        "broken": {"scheduler": "broken.py"},
        "unreadable": {"jobs": "rules.py"},
    }
    spec = write_spec(study, vary={"what": variants}, files=["limits.txt"])
    monkeypatch.chdir(study)
    Path("mine.py").write_text("from rules import schedule\nassert open('limits.txt').read()\n")
    Path("rules.py").write_text(FCFS)
    Path("limits.txt").write_text("5")
    Path("broken.py").write_text("def schedule(*_):\n    1 / 0\n")
    Path("half.txt").write_text("0 0.5\n")
    host = ('speed="1Gf" speed_file="half.txt"', {}, 'bandwidth="1GBps" latency="0s"')
    Path("slow.xml").write_text(star_xml([host]))
    Path("work.json").write_text(json.dumps({"jobs": [rigid(1, model(cpu(1e10)))]}))

    runs = sweep(spec, "out", workers=1, cluster=address).runs
    assert list(runs["status"]) == ["done"] * 4 + ["failed"] * 2, list(runs["error"])
    assert list(runs["mean_wait_time"][:3]) == pytest.approx([70, 100 / 3, 70])
    assert list(read_results(runs["folder"][3]).job_statistics["End Time"]) == [20]
    assert "ZeroDivisionError" in runs["error"][4]


def test_a_worker_ends_the_run_of_a_killed_sweep(hidden, address, tmp_path):
    spec = write_spec(hidden / "killed", scheduler="stalling.py", settings=PATIENT)
    write_stalling_script(spec.parent, tmp_path)
    process = launch("sweep", spec, "--out", spec.parent / "out", "--cluster", address)
    try:
        wait_until(lambda: stalled_group(tmp_path))
        group = stalled_group(tmp_path)
    finally:
        process.kill()
        finish(process)
    wait_until(lambda: not living_members(group))


def test_a_worker_with_other_code_refuses():
    with pytest.raises(SetupError, match="Install the same on both"):
        run_bundle(RunBundle("easy", "another digest", b"", {}, "/"), None)
