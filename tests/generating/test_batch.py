"""The batch generator, against what its specs ask for."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.inputs import SHARED, needs_shared

from elastisim_py import simulate
from elastisim_py.formats.fields import Fields
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.logs import read_log
from elastisim_py.model.errors import InputError
from elastisim_py.workloads.generators import Context, generate

HOUR, DAY = 3600, 86400
PLAIN = {
    "jobs": 2000,
    "nodes": 32,
    "size": {"distribution": "powers_of_two", "max": 16},
    "run_time": {"distribution": "exponential", "mean": HOUR},
}
# Table 3 of Sencan et al.: upper ends of the bins, percent of jobs, percent of node-hours.
TABLE = {
    "size": (
        [1, 4, 16, 64, 128, 1536],
        [80.12, 13.28, 4.33, 1.85, 0.28, 0.15],
        [17.80, 21.35, 22.54, 21.59, 9.58, 7.14],
    ),
    "run_time": (
        [hours * HOUR for hours in (1, 3, 6, 12, 24)],
        [78.30, 11.32, 3.80, 3.98, 2.60],
        [12.24, 20.54, 15.06, 25.03, 27.14],
    ),
}


def workload_of(spec, seed=0, nodes=None, gpus=None):
    files = InputFiles(Findings())
    fields = Fields(spec, "spec.yaml", "", files.findings)
    return generate(fields, Context(seed, nodes, gpus, None, files))


def jobs_of(spec, **context):
    return pd.DataFrame(
        {
            "submit": job.submit_time,
            "size": int(job.arguments.get("original_nodes", job.num_nodes_min)),
            "run_time": float(job.arguments["run_time"]),
            "limit": job.walltime,
            "gpus": job.num_gpus_per_node_min,
            "user": job.attributes.get("user"),
            "type": job.type.name.lower(),
        }
        for job in workload_of(spec, **context).jobs
    )


def load_of(jobs, nodes):
    return jobs["size"] @ jobs.run_time / (nodes * np.ptp(jobs.submit))


def test_constants():
    jobs = jobs_of({"jobs": 3, "size": 2, "run_time": 50, "interarrival": 10, "limit_factor": 2})
    assert jobs[["submit", "size", "run_time", "limit"]].to_numpy().tolist() == [
        [submit, 2, 50, 100] for submit in (0, 10, 20)
    ]


def test_a_seed_repeats_and_one_key_leaves_the_others_alone():
    jobs = jobs_of(PLAIN)
    assert jobs.equals(jobs_of(PLAIN))
    assert not jobs.run_time.equals(jobs_of(PLAIN, seed=1).run_time)
    other = jobs_of(PLAIN | {"size": 3, "users": 4, "types": {"malleable": 0.5}})
    assert other.run_time.equals(jobs.run_time)
    assert abs(jobs["size"].corr(jobs.run_time)) < 0.08


@pytest.mark.parametrize("cycle", [None, {"amplitude": 1}, [0, 0, 3, 1]])
@pytest.mark.parametrize("machine", [None, 100])
def test_arrivals_meet_the_load(cycle, machine):
    jobs = jobs_of(PLAIN | {"load": 0.7, "daily_cycle": cycle}, nodes=machine)
    # The last arrival cannot fall into hours without any.
    slack = 0.5 * DAY / np.ptp(jobs.submit) if isinstance(cycle, list) else 1e-6
    assert load_of(jobs, machine or 32) == pytest.approx(0.7, rel=slack)
    assert jobs.submit.is_monotonic_increasing


def test_arrivals_are_poisson_by_default():
    gaps = np.diff(jobs_of(PLAIN).submit)
    assert stats.kstest(gaps / gaps.mean(), "expon").pvalue > 0.01


def test_daily_cycles():
    spec = PLAIN | {"jobs": 20_000, "interarrival": 100}
    submits = jobs_of(spec | {"daily_cycle": {"amplitude": 0.5, "peak_hour": 15}}).submit
    by_day = (submits % DAY / HOUR).between(9, 21)
    assert by_day.mean() == pytest.approx(0.5 + 0.5 / np.pi, abs=0.005)
    assert submits.max() == pytest.approx(2e6, rel=0.01)
    quarters = jobs_of(spec | {"daily_cycle": [0, 1, 3, 0]}).submit % DAY // (6 * HOUR)
    assert quarters.value_counts(normalize=True).to_dict() == pytest.approx(
        {1: 0.25, 2: 0.75}, abs=0.01
    )


def test_limits_round_up_to_steps():
    spec = PLAIN | {"run_time": [10, 50, 60, 900, 2000], "limit_factor": 2}
    jobs = jobs_of(spec | {"limit_steps": [1000, 100]})
    limits = dict(zip(jobs.run_time, jobs.limit, strict=True))
    assert limits == {10: 100, 50: 100, 60: 1000, 900: 1000, 2000: 2000}


def test_users_follow_zipf():
    shares = jobs_of(PLAIN | {"users": 3}).user.value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({"user1": 6 / 11, "user2": 3 / 11, "user3": 2 / 11}, abs=0.03)


def test_jobs_are_cut_to_the_machine_with_a_note():
    workload = workload_of(PLAIN | {"size": [0.2, 2.5, 99], "gpus_per_node": 8}, nodes=8, gpus=4)
    assert {job.num_nodes_min for job in workload.jobs} == {1, 3, 8}
    assert workload.gpus_per_node == 4
    assert "more than 8 nodes" in workload.notes[0]
    assert "2,000 jobs drew more than 4 GPUs" in workload.notes[1]


def test_type_shares_are_exact():
    types = {"moldable": 0.1, "malleable": 0.2, "evolving": 0.15, "adaptive": 0.05}
    counts = Counter(jobs_of(PLAIN | {"types": types}).type)
    assert counts == {name: 2000 * share for name, share in (types | {"rigid": 0.5}).items()}


@pytest.mark.parametrize("kind", ["evolving", "adaptive"])
def test_a_request_comes_halfway(kind):
    """Alone on its machine, with perfect scaling: 4 nodes for 300 s, then what it asked for."""
    spec = {"jobs": 4, "nodes": 8, "interarrival": DAY, "size": 4, "run_time": 600}
    workload = workload_of(spec | {"types": {kind: 1}, "efficiency": 1, "resize_cost": 5})
    wanted = [int(job.arguments["later_nodes"]) for job in workload.jobs]
    assert len(set(wanted)) > 1
    ran = simulate(jobs=workload, scheduler="fcfs").job_statistics
    expected = [300 + 5 * (nodes != 4) + 300 * 4 / nodes for nodes in wanted]
    assert list(ran["End Time"] - ran["Start Time"]) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("count", [500, 1000, 5000])
def test_the_preset_has_the_shares_of_the_paper(seed, count):
    jobs = jobs_of({"preset": "perlmutter", "jobs": count}, seed=seed)
    work = jobs["size"] * jobs.run_time
    for column, (ends, of_jobs, of_hours) in TABLE.items():
        bins = np.searchsorted(ends, jobs[column])
        assert 100 * np.bincount(bins) / count == pytest.approx(of_jobs, abs=1)
        assert 100 * np.bincount(bins, work) / work.sum() == pytest.approx(of_hours, abs=3)
    assert set(jobs.gpus) == {4}


def test_the_preset_has_the_moments_of_the_paper():
    jobs = jobs_of({"preset": "perlmutter", "jobs": 40_000})
    hours = jobs.run_time / HOUR
    moments = [hours.mean(), hours.std(), jobs["size"].mean(), jobs["size"].std()]
    assert moments == pytest.approx([1.64, 3.70, 3.14, 16.88], rel=0.03)
    assert load_of(jobs, 1536) == pytest.approx(0.8)


def test_the_preset_says_when_it_cannot_hold():
    small = workload_of({"preset": "perlmutter"}, nodes=64, gpus=0)
    assert max(job.num_nodes_max for job in small.jobs) <= 64
    assert small.gpus_per_node == 0
    assert "sizes above 64 are left out" in small.notes[0]
    assert "miss the preset's shares" in workload_of({"preset": "perlmutter", "jobs": 5}).notes[0]


@pytest.fixture
def log(tmp_path):
    """For ten days: narrow jobs of 100 s at 9 and 10 o'clock, and a wide, long one at 10:30."""
    kinds = [(9 * HOUR, 100, 1, 600, 7), (10 * HOUR, 100, 1, 600, 7), (10.5 * HOUR, 0, 8, 5000, 9)]
    lines = ["; MaxProcs: 16"]
    for day in range(10):
        for at, run_time, size, limit, user in kinds:
            run_time = run_time or 4100 + 100 * day
            head = f"{len(lines)} {day * DAY + at:.0f} 0 {run_time} {size} -1 -1 {size} {limit}"
            lines.append(f"{head} -1 1 {user} -1 -1 -1 -1 -1 -1")
    (tmp_path / "small.swf").write_text("\n".join(lines))
    return str(tmp_path / "small.swf")


def test_what_goes_together_in_a_log_still_does(log):
    jobs = jobs_of({"log": log, "jobs": 3000})
    narrow, wide = jobs[jobs["size"] == 1], jobs[jobs["size"] == 8]
    assert len(wide) == 3000 - len(narrow) == pytest.approx(1000, rel=0.1)
    assert (set(narrow.run_time), set(narrow.limit), set(narrow.user)) == ({100}, {600}, {"7"})
    assert wide.run_time.between(4100, 5000).all()
    assert wide.run_time.nunique() > 500
    assert wide.run_time.mean() == pytest.approx(4550, rel=0.01)
    assert (jobs.submit % DAY / HOUR).between(9, 11).all()
    assert jobs.submit.max() == pytest.approx(1000 * DAY, rel=0.05)


def test_keys_come_before_the_log(log):
    jobs = jobs_of({"log": log, "run_time": 7, "load": 0.5, "daily_cycle": [1]})
    assert set(jobs.run_time) == set(jobs.limit) == {7}
    assert load_of(jobs, 16) == pytest.approx(0.5)


@needs_shared
def test_jobs_like_those_of_kth():
    path = SHARED / "data/swf/KTH-SP2-1996-2.1-cln.swf.gz"
    real, drawn = read_log(path).jobs, jobs_of({"log": str(path), "jobs": 30_000})
    for column in ("size", "run_time", "limit"):
        assert stats.ks_2samp(real[column].dropna(), drawn[column]).statistic < 0.02
    assert load_of(drawn, 100) == pytest.approx(load_of(real, 100), rel=0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": None}, "'size' is missing"),
        ({"jobs": 0}, "jobs: expected a number of at least 1"),
        ({"jobs": 1e12}, "above the limit"),
        ({"nodes": None}, "give 'nodes'"),
        ({"load": 0}, "load: expected a number"),
        ({"load": 1, "interarrival": 0}, "all jobs arrive at once"),
        ({"run_time": 1e300}, "beyond the limit"),
        ({"laod": 1}, "did you mean 'load'"),
        ({"limit_factor": 0.5}, "must not fall below 1"),
        ({"limit_steps": ["1h"]}, "list of seconds"),
        ({"daily_cycle": {"amplitude": 2}}, "amplitude is from 0 to 1"),
        ({"daily_cycle": [0, 0]}, "a list of rates"),
        ({"types": {"rigid": 0.5, "malleable": 0.2}}, "add up to 0.7"),
        ({"types": {"maleable": 0.2}}, "did you mean 'malleable'"),
        ({"efficiency": 0.1}, "spec.yaml: efficiency must be"),
        ({"preset": "perlmuter"}, "did you mean 'perlmutter'"),
        ({"preset": "perlmutter", "log": "a.swf"}, "not both"),
        ({"log": "absent.swf"}, "there is no file"),
    ],
)
def test_faults(change, message):
    with pytest.raises(InputError, match=message):
        workload_of(PLAIN | change)
