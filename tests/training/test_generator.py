"""The generator `dl_training`, and the study that uses it."""

import json
import subprocess
import sys

import pytest
from support.inputs import ROOT
from training.samples import MODEL, PLAIN, READ_RATE

from elastisim_py import InputError, read_sweep, simulate
from elastisim_py.features.training.formats.networks import networks_text
from elastisim_py.features.training.model import Network

# On one GPU, an epoch takes 12 s or 1,200 s.
NETWORKS = {"quick": Network(PLAIN, 10, 100), "slow": Network(PLAIN, 10, 10_000)}
LOG = """timestamp,duration,num_gpus,gpu_time,cluster
2017-10-01 00:00:00,600,1,600,a
2017-10-01 04:00:00,1,1,1,a
2017-10-01 01:00:00,60000,1,60000,a
2017-10-01 02:00:00,85,2,170,a
2017-10-01 03:00:00,50,128,6400,a
"""


@pytest.fixture
def draw(tmp_path):
    (tmp_path / "networks.yaml").write_text(networks_text(NETWORKS))
    (tmp_path / "log.csv").write_text(LOG)

    def draw(seed=0, **keys):
        spec = {"generator": "dl_training", "application_model": str(MODEL), "nodes": 8} | keys
        (tmp_path / "spec.json").write_text(json.dumps(spec))
        return simulate(jobs=tmp_path / "spec.json", scheduler="easy", workload={"seed": seed})

    return draw


def test_a_log_gives_sizes_lengths_and_the_pattern_of_arrivals(draw):
    results = draw(log="log.csv", jobs=4, load=0.5)
    jobs = results.job_statistics
    assert list(results.job_details["Name"]) == ["quick-0", "slow-1", "quick-2", "quick-3"]
    assert list(results.job_details["Nodes"]) == [1, 1, 2, 1]
    assert list(jobs["Makespan"]) == pytest.approx([600, 60000, 85.01, 12])
    span = (600 + 60000 + 2 * 85.01 + 12) / (8 * 0.5)
    assert list(jobs["Submit Time"]) == pytest.approx([0, span / 4, span / 2, span])
    assert "stand-in" not in json.dumps(results.summary)


def test_the_stand_in_is_labelled_meets_the_load_and_follows_the_seed(draw):
    first, again, other = (draw(seed, jobs=30, gpus_per_node=2) for seed in (1, 1, 2))
    assert "stand-in" in first.summary["workload"]["source"]
    assert first.job_details["Name"].str.startswith("stand-in").all()
    span = first.job_statistics["Submit Time"].max()
    assert first.job_details["GPU seconds"].sum() / (16 * span) == pytest.approx(0.9)
    assert first.job_statistics.equals(again.job_statistics)
    assert not first.job_statistics.equals(other.job_statistics)


def test_long_jobs_can_be_cut(draw):
    results = draw(log="log.csv", jobs=4, max_run_time=1200)
    assert list(results.job_statistics["Makespan"][:2]) == pytest.approx([600, 1200])


def test_networks_can_be_chosen_and_changed(draw):
    results = draw(log="log.csv", jobs=4, networks={"slow": {"training_bytes": 10 * READ_RATE}})
    assert results.job_statistics["Makespan"][0] == pytest.approx(1200 + 10, abs=0.01)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"log": "log.csv", "jobs": 5}, "5 jobs are to be drawn, but 4 ran on 1 to 8 GPUs"),
        ({"log": "absent.csv"}, "there is no file 'absent.csv'"),
        ({"networks": {"quik": None}}, "did you mean 'quick'"),
        ({"networks": {"quick": {"overlap": 2}}}, "networks.quick.overlap"),
        ({"networks": {"quick": {"batchsize": 2}}}, "did you mean 'batch_size'"),
        ({"load": 0}, "load"),
    ],
)
def test_faults_are_named(draw, keys, message):
    with pytest.raises(InputError, match=message):
        draw(**keys)


def test_the_study_runs_without_the_trace_and_says_so(tmp_path):
    study = ROOT / "examples/dl_malleability/study.py"
    words = [sys.executable, study, "--out", tmp_path, "--seeds", "1", "--jobs", "6"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=300, check=True)
    assert "generated stand-in" in done.stdout
    assert "generated stand-in" in (tmp_path / "report.html").read_text()
    runs = read_sweep(tmp_path).runs
    assert list(runs["completed"]) == [6] * 15
    resizes = runs.groupby("workload.malleable")["reconfigurations"].sum()
    assert resizes[0] == 0 < resizes[1]
