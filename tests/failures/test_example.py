"""The example `node_failures`, as a user runs it."""

import subprocess
import sys

from support.inputs import ROOT

from elastisim_py import read_sweep


def study(out, *options):
    script = ROOT / "examples" / "node_failures" / "study.py"
    command = [sys.executable, script, "--out", out, "--seeds", "1", "--jobs", "3", *options]
    return subprocess.run(command, capture_output=True, text=True, check=True)


def test_without_a_trace_the_failures_are_called_a_stand_in(tmp_path):
    assert "stand-in for a real trace" in study(tmp_path).stdout
    assert "stand-in for a real trace" in (tmp_path / "report.html").read_text()


def test_all_jobs_get_through_a_fault_of_the_trace(tmp_path):
    (trace := tmp_path / "faults.csv").write_text("node,start,duration\n0,1d,30d\n")
    study(tmp_path, "--trace", trace)
    runs = read_sweep(tmp_path).runs
    assert list(runs["completed"]) == [3] * 3
    assert list(runs["failures"]) == [1] * 3
