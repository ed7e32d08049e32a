"""The example `pack_or_spread`, as a user runs it."""

import subprocess
import sys

import pytest
from support.inputs import ROOT

from elastisim_py import read_sweep


def study(out, *options):
    script = ROOT / "examples" / "pack_or_spread" / "study.py"
    command = [sys.executable, script, "--out", out, "--seeds", "1", *options]
    return subprocess.run(command, capture_output=True, text=True)


def test_spreading_two_small_jobs_keeps_a_whole_node_from_the_third(tmp_path):
    (log := tmp_path / "log.csv").write_text("submit,run_time,gpus\n0,9000,1\n0,9000,1\n3000,9,8\n")
    assert study(tmp_path, "--log", log, "--nodes", "2").returncode == 0
    waits = read_sweep(tmp_path).runs.set_index("scheduler.placement")["max_wait_time"]
    assert dict(waits) == {"pack": 0, "spread": pytest.approx(6000, abs=60)}


def test_without_a_log_the_jobs_are_called_a_stand_in(tmp_path):
    assert "stand-in, not a real trace" in study(tmp_path, "--nodes", "14").stdout
    assert "stand-in, not a real trace" in (tmp_path / "report.html").read_text()


def test_a_log_without_gpus_is_refused(tmp_path):
    (log := tmp_path / "log.csv").write_text("submit,run_time,cores\n0,9,1\n5,9,1\n")
    result = study(tmp_path, "--log", log, "--nodes", "2", "--cores-per-node", "4")
    assert (result.returncode, "no job of it uses a GPU" in result.stderr) == (1, True)
