"""Policies by name: options, the list, and other packages' policies."""

import copy
import json
import math
import os
from functools import partial

import numpy as np
import pytest
from support.inputs import timed, write_project
from support.processes import elastisim, summary_in

from elastisim_py import InputError
from elastisim_py.scheduling import policies
from elastisim_py.scheduling.policies import make_policy
from elastisim_py.testing import check_policy

PLUG_IN = '''
def last_nodes(fail_at="inf"):
    """Fills the machine from its far end."""

    def schedule(jobs, nodes, system):
        if system["time"] >= float(fail_at):
            raise KeyError("my own mistake")
        for job in system["cluster"].pending_jobs:
            job.assign(nodes[-job.num_nodes :])

    return schedule
'''


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("eazy", "no policy 'eazy'; did you mean 'easy'"),
        ("easy:order", "expected key=value"),
        ("easy:order=random", "none of arrival, shortest_first, widest_first"),
        ("easy:default_waltime=5", "did you mean 'default_walltime'"),
        ("easy:default_walltime=0", "must be above 0"),
        ("easy:depth=5", "belongs to start=conservative"),
        ("conservative:depth=1.5", "must be a whole number"),
        ("io_aware:saturated=nan", "must be a number of at least 0"),
        ("easy:share_gpus=maybe", "must be true or false"),
    ],
)
def test_a_wrong_name_or_option_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        make_policy(text)


def test_options_come_from_the_configuration_and_the_name_overrides_them(tmp_path):
    jobs = [timed(4, 100), timed(4, 30, 1), timed(4, 20, 2)]
    write_project(tmp_path, jobs, scheduler="easy", scheduler_options={"order": "shortest_first"})
    for words, wait in (([], 217), (["--scheduler", "easy:order=arrival"], 227)):
        elastisim("configuration.json", *words, cwd=tmp_path)
        assert summary_in(tmp_path / "results")["metrics"]["mean_wait_time"] == pytest.approx(
            wait / 3
        )


@pytest.fixture
def with_plug_in(tmp_path):
    (tmp_path / "mine.py").write_text(PLUG_IN)
    (info := tmp_path / "mine-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[elastisim_py.policies]\nlast = mine:last_nodes\n")
    write_project(tmp_path, [timed(1, 5), timed(1, 5, 7.5)])
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    return lambda *words: elastisim(*words, cwd=tmp_path, env=environment)


def test_another_package_adds_a_policy(with_plug_in, tmp_path):
    listed = json.loads(with_plug_in("schedule", "--list", "--json").stdout)
    assert listed["last"] == "Fills the machine from its far end."
    assert "depth=200" in listed["conservative"]
    assert with_plug_in("configuration.json", "--scheduler", "last").returncode == 0
    assert "0,n3,allocated" in (tmp_path / "results" / "node_utilization.csv").read_text()


def test_a_policys_exception_shows_its_own_traceback_and_the_time(with_plug_in):
    result = with_plug_in("configuration.json", "--scheduler", "last:fail_at=7")
    assert result.returncode == 1
    assert 'mine.py", line 7, in schedule' in result.stderr
    assert "simulated time 7.5 s" in result.stderr
    assert "mirror.py" not in result.stderr


def test_parts_are_plain_values_and_a_used_policy_can_be_copied():
    class Deep(policies.Conservative):
        pass

    assert repr(policies.Conservative(depth=3)) == "Conservative(depth=3)"
    order = policies.Multifactor(weight_age=np.int64(5), favor_small=np.True_)
    waits = []
    for start in policies.Conservative(depth=0), Deep(depth=np.int64(99)), Deep(depth=math.inf):
        policy = policies.Policy(order=order, start=start)
        check_policy(partial(policy))  # behind the protocol, where it keeps its run's state
        waits.append(check_policy(copy.deepcopy(policy)).summary["metrics"]["mean_wait_time"])
    assert waits[0] == waits[1] == waits[2]
