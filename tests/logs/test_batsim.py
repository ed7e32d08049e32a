"""Batsim's profiles take the time that its definitions give."""

import pytest
from support.inputs import platform_xml

from elastisim_py import InputError, read_workload

SPREAD = {"generation_strategy": "DefinedAmountsSpreadUniformly"}


def workload(profile, res=4, **job):
    profiles = {"p": profile, "nap": {"type": "delay", "delay": 2}}
    return {
        "jobs": [{"id": 7, "subtime": 0, "res": res, "profile": "p"} | job],
        "profiles": profiles,
    }


# Nodes of 1 Gflop/s on links of 1 GB/s each way.
@pytest.mark.parametrize(
    ("profile", "seconds"),
    [
        ({"type": "DelayProfile", "delay": 3}, 3),
        ({"type": "parallel", "cpu": [1e9, 5e9, 0, 0], "com": [0] * 16}, 5),
        ({"type": "ParallelTaskProfile", "com": [0, 2e9, 1e9, 0, *[0] * 12]}, 3),
        ({"type": "parallel_homogeneous", "cpu": 2e9, "com": 1e9}, 3),
        ({"type": "parallel_homogeneous", "cpu": 4e9, "com": 1e9}, 4),
        ({"type": "parallel_homogeneous", "cpu": 0, "com": 0}, 0),
        ({"type": "parallel_homogeneous_total", "cpu": 0, "com": 4e9}, 3),
        ({"type": "ParallelTaskHomogeneousProfile", "com": 12e9} | SPREAD, 3),
        ({"type": "ParallelTaskHomogeneousProfile", "cpu": 8e9} | SPREAD, 2),
        ({"type": "composed", "repeat": 3, "seq": ["nap", "nap"]}, 12),
    ],
)
def test_a_profiles_time(run, profile, seconds):
    assert run(workload(profile)).job_statistics["Makespan"][0] == pytest.approx(seconds, abs=1e-3)


def test_a_job_is_killed_at_its_walltime_as_in_batsim(run):
    results = run(workload({"type": "delay", "delay": 3}, walltime=1))
    assert results.job_statistics.loc[0, ["End Time", "Status"]].tolist() == [1, "killed"]
    assert results.job_details["Original ID"][0] == "7"


def test_flexibility_rescues_no_job_from_its_walltime():
    (job,) = read_workload(workload({"type": "delay", "delay": 3}, walltime=2), moldable=1).jobs
    assert (job.num_nodes_min, job.kill_after) == (4, 0)


def test_the_master_runs_no_jobs(run):
    platform = platform_xml()
    master = '<zone id="m" routing="Full"><host id="master_host" speed="1f"/></zone><cluster '
    results = run(workload({"type": "delay", "delay": 1}), platform.replace("<cluster ", master, 1))
    assert results.summary["nodes"] == 4


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ({"type": "composed", "seq": ["p"]}, "in a circle"),
        ({"type": "composed", "seq": ["absent"]}, "profiles.p.seq: there is no profile 'absent'"),
        ({"type": "smpi"}, "'smpi' is not modelled"),
        ({"type": "delay", "delay": -1}, "profiles.p.delay"),
    ],
)
def test_a_wrong_profile_is_named(profile, message):
    with pytest.raises(InputError, match=message):
        read_workload(workload(profile))
