"""Batsim's profiles take the time that its definitions give."""

import pytest
from support.inputs import platform_xml, timed

from elastisim_py import InputError, read_workload

SPREAD = {"generation_strategy": "DefinedAmountsSpreadUniformly"}
SPREAD_BEFORE_5 = {"generation_strategy": "defined_amount_spread_uniformly"}
PARTS = {
    "nap": {"type": "delay", "delay": 2},
    "first": {"type": "parallel", "cpu": [3e9, 0, 0, 0]},
    "last": {"type": "parallel", "cpu": [0, 0, 0, 5e9]},
    "fault": {"type": "delay", "delay": 10, "ret": 1},
    "nested fault": {"type": "composed", "repeat": 2, "seq": ["last", "fault", "nap"]},
}
STORAGES = """<platform version="4.1"><zone id="z" routing="Full">
<host id="master_host" speed="1Gf"/><host id="n0" speed="1Gf"/>
<host id="fast" speed="0f"><prop id="role" value="storage"/></host>
<host id="slow" speed="0f"><prop id="role" value="storage"/></host>
<link id="f" bandwidth="10GBps" latency="0s"/><link id="s" bandwidth="100MBps" latency="0s"/>
<route src="n0" dst="fast"><link_ctn id="f"/></route>
<route src="n0" dst="slow"><link_ctn id="s"/></route></zone></platform>"""


def workload(profile, res=4, **job):
    profiles = {"p": profile, **PARTS}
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
        ({"type": "composed", "nb": 3, "seq": ["nap"]}, 6),
        ({"type": "ptask", "cpu": [1e9, 5e9, 0, 0]}, 5),
        ({"type": "ptask_homogeneous", "cpu": 8e9, "com": 0}, 8),
        ({"type": "ptask_homogeneous", "cpu": 8e9} | SPREAD_BEFORE_5, 2),
        ({"type": "sequential_composition", "repeat": 2, "seq": ["first", "last"]}, 16),
        ({"type": "composed", "repeat": 3, "seq": ["first"]}, 9),
        ({"type": "composed", "repeat": 3, "seq": ["nap", "fault", "nap"]}, 12),
        ({"type": "composed", "repeat": 3, "seq": ["first", "nested fault", "last"]}, 18),
        ({"type": "composed", "repeat": 3, "seq": ["nap"], "ret": 1}, 6),
        # The file system reads and writes 1 GB/s at once.
        ({"type": "ptask_on_storage_homogeneous", "bytes_to_read": 1e9, "bytes_to_write": 2e9}, 8),
        ({"type": "parallel_homogeneous_pfs", "bytes_to_read": 2e9, "bytes_to_write": 1e9}, 8),
    ],
)
def test_a_profiles_time(run, profile, seconds):
    assert run(workload(profile)).job_statistics["Makespan"][0] == pytest.approx(seconds, abs=1e-3)


def test_a_job_is_killed_at_its_walltime_as_in_batsim(run):
    results = run(workload({"type": "delay", "delay": 3}, walltime=1))
    assert results.job_statistics.loc[0, ["End Time", "Status"]].tolist() == [1, "killed"]
    assert results.job_details["Original ID"][0] == "7"


@pytest.mark.parametrize(
    "profile", [{"type": "delay", "delay": 4}, {"type": "composed", "seq": ["nap", "nap"]}]
)
@pytest.mark.parametrize(("walltime", "status"), [(4, "killed"), (4.001, "completed")])
def test_a_delay_that_equals_the_walltime_reaches_it(run, profile, walltime, status):
    results = run(workload(profile, walltime=walltime))
    assert results.job_statistics.loc[0, ["End Time", "Status"]].tolist() == [4, status]


def test_failed_jobs_are_counted():
    notes = read_workload(workload({"type": "composed", "seq": ["fault"]})).notes
    assert notes[0].startswith("1 job(s) end at a profile whose 'ret' is not 0")


def test_a_misspelt_key_of_a_job_gets_a_note(run, caplog):
    run(workload({"type": "delay", "delay": 3}, wall_time=2))
    assert "jobs[0]: 'wall_time' is ignored; did you mean 'walltime'?" in caplog.text


def reading(**keys):
    return workload({"type": "parallel_homogeneous_pfs", "bytes_to_read": 1e10} | keys, res=1)


@pytest.mark.parametrize(("keys", "seconds"), [({"storage": "fast"}, 1), ({"host": "slow"}, 100)])
def test_the_storage_names_one_host(ends, keys, seconds):
    assert ends(reading(**keys), STORAGES) == pytest.approx([seconds])


def test_among_several_storages_the_name_must_be_a_hosts(run):
    with pytest.raises(InputError, match="no storage host 'pfs', only fast, slow"):
        run(reading(), STORAGES)


def test_each_profile_uses_its_own_storage(ends):
    both = reading(storage="fast")
    both["profiles"]["q"] = reading(storage="slow")["profiles"]["p"]
    both["jobs"].append({"id": 8, "subtime": 0, "res": 1, "profile": "q"})
    assert ends(both, STORAGES) == pytest.approx([1, 101])


@pytest.mark.parametrize(
    ("role", "last_start"), [("master", 100), ("storage", 100), ("compute_node", 0)]
)
def test_roles_hold_for_any_workload(run, role, last_start):
    other = f"""<cluster id="M" prefix="m" suffix="" radical="0" speed="1Gf" bw="1GBps" lat="0s">
        <prop id="role" value="{role}"/></cluster><cluster """
    platform = platform_xml(2, pfs=None).replace("<cluster ", other, 1)
    results = run([timed(1, 100)] * 3, platform)
    assert list(results.job_statistics["Start Time"]) == [0, 0, last_start]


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
        ({"type": "ptask_homogeneous"}, "needs 'cpu', 'com' or both"),
        ({"type": "ptask_homogeneous", "cpu": 1, "generation_strategy": "x"}, "unknown value 'x'"),
        ({"type": "smpi"}, "'smpi' is not modelled"),
        ({"type": "delay", "delay": -1}, "profiles.p.delay"),
    ],
)
def test_a_wrong_profile_is_named(profile, message):
    with pytest.raises(InputError, match=message):
        read_workload(workload(profile))
