"""What a spec asks for, and what it refuses before anything runs."""

from pathlib import Path

import numpy as np
import pytest

from elastisim_py import InputError
from elastisim_py.experiments.sweep import sweep
from elastisim_py.experiments.sweep.plan import Planner
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.sweeps.spec import read_spec

BASE = {"jobs": "jobs.json", "nodes": 4}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("jobs.json", "a.xml", "mine.py"):
        Path(name).touch()


def plan(spec):
    files = InputFiles(Findings())
    runs = Planner(read_spec(spec, files), files).runs()
    files.findings.raise_errors()
    return runs


def test_keys_are_crossed_with_each_other_and_with_the_seeds():
    vary = {"scheduler.depth": [1, 9], "workload.parameters.jobs": [10], "settings.sensing": [True]}
    workload = {"load": 0.9, "parameters": {"users": 3}}
    runs = plan(
        BASE | {"scheduler": "conservative", "workload": workload, "vary": vary, "seeds": 2}
    )
    assert [(run.request.scheduler, run.seed) for run in runs] == [
        (f"conservative:depth={depth}", seed) for depth in (1, 9) for seed in (1, 2)
    ]
    last = runs[-1].request
    assert last.workload == {"load": 0.9, "parameters": {"users": 3, "jobs": 10}, "seed": 2}
    assert last.settings == {"sensing": True}
    assert workload == {"load": 0.9, "parameters": {"users": 3}}


@pytest.mark.parametrize("key", ["nodes, workload.load", ("nodes", "workload.load")])
def test_keys_that_change_together(key):
    runs = plan(BASE | {"vary": {key: [(8, 0.5), (16, 0.7)]}})
    assert [(r.request.nodes, r.request.workload["load"]) for r in runs] == [(8, 0.5), (16, 0.7)]
    assert runs[1].labels == {"nodes": 16, "workload.load": 0.7}


def test_named_variants():
    variants = {"as is": None, "new": {"platform": "a.xml", "settings": {"sensing": True}}}
    old, new = plan(BASE | {"settings": {"sensing_interval": 5}, "vary": {"site": variants}})
    assert (old.labels, old.request.nodes) == ({"site": "as is"}, 4)
    assert (new.request.nodes, new.request.platform) == (None, "a.xml")
    assert new.request.settings == {"sensing": True, "sensing_interval": 5}


def test_values_as_python_and_yaml_give_them():
    vary = {"nodes": 2 ** np.arange(2), "workload.load": [np.float64(0.5), "1e0"]}
    runs = plan({"jobs": Path("jobs.json"), "vary": vary, "seeds": range(3, 4)})
    assert [(*run.labels.values(), run.seed) for run in runs] == [
        (nodes, load, 3) for nodes in (1, 2) for load in (0.5, 1)
    ]


def test_files_are_found_beside_the_spec():
    Path("study").mkdir()
    Path("study/own.json").touch()
    Path("study/sweep.yaml").write_text("\ufeffjobs: own.json\r\nnodes: 4\r\n")
    assert plan("study/sweep.yaml")[0].request.jobs == "study/own.json"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seed": 3}, "there is no key 'seed'; did you mean 'seeds'"),
        ({"seeds": 0}, "seeds: expected a number of at least 1"),
        ({"seeds": [1, 1]}, "a seed stands twice"),
        ({"seeds": [1, 2.5, [3]]}, "seeds: expected whole numbers"),
        ({"seeds": 10**15}, "the limit is 100,000 runs"),
        ({"seeds": 999, "vary": {"nodes": list(range(1, 1000))}}, "998,001 runs, and the limit"),
        ({"seeds": 2, "workload": {"seed": 1}}, "give either this or 'seeds'"),
        ({"vary": ["nodes"]}, "vary: expected a mapping"),
        ({"vary": {"sheduler": ["easy"]}}, "did you mean 'scheduler'"),
        ({"vary": {"workload.seed": [1]}}, "list them under 'seeds'"),
        ({"vary": {"workload": {"load": [1]}}}, r"write `workload.load: \[...\]`"),
        ({"vary": {"nodes": 4}}, "vary.nodes: expected a list"),
        ({"vary": {"nodes": []}}, "it has no values"),
        ({"vary": {"nodes": [4, 4.0]}}, "a value stands twice"),
        ({"vary": {"nodes": [4, None]}}, r"nodes\[1\]: expected a value"),
        ({"vary": {"nodes": [4, 2.5]}}, "expected a whole number"),
        ({"vary": {"nodes, jobs": [[4]]}}, "expected a list of 2 values"),
        ({"vary": {"nodes": [4], "size": {"big": {"nodes": 8}}}}, "nodes is varied twice"),
        ({"vary": {"nodes": [4], "platform": ["a.xml"]}}, "cannot be crossed"),
        ({"vary": {"status": {"a": {}}}}, "the tables have a column of this name"),
        (
            {"vary": {"workload.parameters.size.mean": [1]}},
            "give all of 'workload.parameters.size'",
        ),
        ({"vary": {"jobs": ["jobs.json", "other.json"]}}, "there is no file 'other.json'"),
        ({"vary": {"scheduler": ["easy", "esay"]}}, "did you mean 'easy'"),
        ({"vary": {"scheduler": ["easy"], "scheduler.depth": [1]}}, "no option 'depth'"),
        ({"vary": {"scheduler.depth": [1]}}, "name the policy in this spec"),
        ({"scheduler": "mine.py", "vary": {"scheduler.depth": ["1,2"]}}, "key=value"),
        ({"scheduler": print}, "put it in a script"),
        ({"baseline": {"nodes": 4}}, "'nodes' is not varied"),
        ({"vary": {"nodes": [4, 8]}, "baseline": {"nodes": 6}}, "none of the varied values: 4, 8"),
        (
            {"vary": {"nodes, workload.load": [[4, 1], [4, 2]]}, "baseline": {"nodes": 4}},
            "it is ambiguous",
        ),
        ({"keep": ["resize"]}, "did you mean 'resizes'"),
        ({"files": ["."]}, "is a folder"),
        ({"metrics_window": "soon"}, "metrics_window: "),
        ({"format_version": 2}, "needs a newer elastisim-py"),
    ],
)
def test_a_wrong_spec_is_refused_and_nothing_is_written(keys, message):
    with pytest.raises(InputError, match=message) as raised:
        sweep(BASE | keys, "out")
    assert len(raised.value.problems) == 1
    assert not Path("out").exists()
