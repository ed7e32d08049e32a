"""`tiresias` against a plain loop over its rounds, and the example that runs Pollux's workloads."""

import random
import subprocess
import sys

import pytest
import yaml
from support.failures import job
from support.inputs import ROOT

from elastisim_py import read_sweep, simulate
from elastisim_py.features.training.model import Parameters

ROUND, RESTART, THRESHOLD = 60, 30, 3000


def ends_by_rounds(jobs, gpus):
    """Each round admits every job that fits, in the order of the two queues."""
    left = {number: length for number, (_, _, length) in enumerate(jobs)}
    service, demoted, ends, running, time = {}, {}, {}, set(), 0
    while left:
        present = [number for number in left if jobs[number][0] <= time]
        before, running, free = running, set(), gpus
        for number in sorted(present, key=lambda number: (demoted.get(number, -1), number)):
            size = jobs[number][1]
            if size > free:
                continue
            free -= size
            running.add(number)
            pause = RESTART if number in service and number not in before else 0
            had = service.get(number, 0)
            service[number] = had + size * ROUND
            if had < THRESHOLD <= service[number]:
                demoted[number] = time + (THRESHOLD - had) / size
            left[number] -= ROUND - pause
            if left[number] <= 0:
                ends[number] = time + ROUND + left.pop(number)
        time += ROUND
    return [ends[number] for number in range(len(jobs))]


@pytest.mark.parametrize("seed", range(30))
def test_all_jobs_end_as_in_a_loop_over_the_rounds(seed):
    rng = random.Random(seed)
    jobs = sorted(
        (rng.uniform(0, 6000), rng.choice([1, 2, 4, 6, 8, 12]), 20 * 100 ** rng.random())
        for _ in range(40)
    )
    entries = [
        job(None, length, submit, resources={"total": {"gpus": gpus}})
        | {"checkpoint": {"restart": RESTART}}
        for submit, gpus, length in jobs
    ]
    policy = f"tiresias:threshold={THRESHOLD}"
    results = simulate(jobs=entries, nodes=4, workload={"gpus_per_node": 4}, scheduler=policy)
    ends = results.job_statistics.sort_values("ID")["End Time"]
    assert list(ends) == pytest.approx(ends_by_rounds(jobs, 16))


def study(*options):
    script = ROOT / "examples" / "tiresias" / "study.py"
    return subprocess.run([sys.executable, script, *options], capture_output=True, text=True)


def test_the_example_accumulates_a_large_batch_over_passes(tmp_path):
    header = "name,time,application,num_replicas,batch_size\n"
    (tmp_path / "one.csv").write_text(header + "a,10,bert,8,384\n")
    assert study("--workloads", tmp_path, "--out", tmp_path / "out").returncode == 0
    bert = yaml.safe_load((ROOT / "workloads/t4_networks.yaml").read_text())["networks"]["bert"]
    fitted = Parameters(*(bert[name] for name in Parameters._fields))
    alone = fitted._replace(local_bytes=0, gradient_bytes=0, latency=0)
    step = fitted.step_time(2, 4, 12) + 3 * alone.step_time(2, 4, 12)
    turnaround = read_sweep(tmp_path / "out").runs["mean_turnaround_time"]
    assert list(turnaround) == pytest.approx([50 + 30 + 476 * step])

    (tmp_path / "one.csv").write_text(header + "a,10,bert,8,100\n")
    assert "one.csv: expected name" in study("--workloads", tmp_path).stderr
