"""The example of queue limits, as a user runs it."""

import json
import subprocess
import sys

import pandas as pd
from support.inputs import ROOT
from support.logs_with_waits import write_swf

STUDY = ROOT / "examples" / "queue_limits" / "study.py"


def test_a_long_wide_job_is_shaped_and_keeps_its_geometry(tmp_path):
    log = write_swf(tmp_path / "log.swf", [0, 1, 2], 0, [64, 64, 2], [600, 20_000, 20_000])
    subprocess.run([sys.executable, STUDY, log, "--out", tmp_path], check=True, capture_output=True)
    jobs = pd.read_csv(tmp_path / "job_by_job.csv")
    assert list(jobs["size_second"]) == [64, 16, 2]
    assert list(jobs["limit_second"]) == [600, 80_000, 20_000]
    assert list(jobs["run_time_second"]) == [60, 240, 60]
    assert list(jobs["wait_change"]) == [0, 0, -60]
    found = json.loads((tmp_path / "analysis.json").read_text())
    assert found["ks"]["cp"]["geo"]["two_sided"]["statistic"] == 0
