"""Loading a project: typed settings, long jobs files, warnings of long runs, and lean imports."""

import json
import random
import re
import subprocess
import sys

import pytest
from support.inputs import flexible, idle, io, model, phase, rigid, timed

from elastisim_py import InputError, read_workload
from elastisim_py.formats import documents
from elastisim_py.model.settings import Settings
from elastisim_py.project.loading import Request, load_project

UNIX_TIME = 1_700_000_000


def load(jobs=(), **settings):
    return load_project(Request(jobs=list(jobs), nodes=4, settings=settings), lambda _: True)


def test_loose_spellings_give_the_same_settings():
    tidy = {"sensing": True, "sensing_interval": 1e3, "max_idle_invocations": 100}
    tidy |= {"accelerator_mapping": "least_loaded", "runtime_arguments": ["a"]}
    tidy |= {"partitions": [{"name": "7", "nodes": ["node[0-1]"], "max_nodes": 2}]}
    loose = {"sensing": "Yes", "sensing_interval": "1e3", "max_idle_invocations": 1e2}
    loose |= {"accelerator_mapping": "Least-Loaded", "runtime_arguments": "a", "shortcuts": None}
    loose |= {"partitions": [{"name": 7, "nodes": "node[0-1]", "max_nodes": "2"}]}
    settings = load(**tidy).scenario.settings
    assert settings == load(**loose).scenario.settings
    assert (settings.sensing_interval, settings.partitions[0].max_nodes) == (1000, 2)


def test_the_record_of_the_settings_has_no_key_that_changes_no_result():
    assert Settings(scheduler_in_process=True).recorded() == Settings().recorded()
    assert "log_node_utilization" not in Settings().recorded()
    assert Settings(log_node_utilization=False).recorded()["log_node_utilization"] is False


def random_job(rng):
    job = {"submit_time": rng.choice([0, 1.5, 7]), "application_model": "model.json"}
    if rng.random() < 0.5:
        job |= {"type": "rigid", "num_nodes": rng.randint(1, 4), "num_gpus_per_node": 0}
    else:
        job |= {"type": "malleable", "num_nodes_min": 1, "num_nodes_max": rng.randint(2, 4)}
    optional = {"walltime": 9, "kill_after": 11.5, "name": "n", "num_nodes_pref": 2}
    optional |= {"arguments": {"a": rng.choice([1, 1.0, "1", 1e22])}, "attributes": {"user": "u"}}
    return job | {key: value for key, value in optional.items() if rng.random() < 0.5}


def test_a_job_reads_the_same_tidy_or_not_and_in_a_short_or_long_file(tmp_path, monkeypatch):
    rng = random.Random(1)
    tidy = [random_job(rng) for _ in range(300)]
    untidy = [job | {"type": job["type"].upper()} for job in tidy]
    (tmp_path / "model.json").write_text(json.dumps(model(idle(1))))

    def table(jobs):
        (tmp_path / "jobs.json").write_text(json.dumps({"jobs": jobs}))
        return read_workload(tmp_path / "jobs.json").table()

    expected = table(untidy)
    assert set(expected["a"].dropna()) == {"1", "1.0", "1e+22"}
    assert table(tidy).equals(expected)
    monkeypatch.setattr(documents, "_LARGE", 0)
    monkeypatch.setattr(documents, "_ENTRIES_PER_PIECE", 7)
    assert table(tidy).equals(expected)
    assert table(tidy[:100] + untidy[100:110] + tidy[110:]).equals(expected)
    with pytest.raises(InputError, match=r"jobs\[300\]: 'num_nodes' is missing$"):
        table([*tidy, {"type": "rigid", "submit_time": 0, "application_model": "model.json"}])


def loop(task, iterations):
    return model(phase(task, iterations=iterations))


@pytest.mark.parametrize(
    ("jobs", "settings", "warning"),
    [
        ([timed(1, 9, UNIX_TIME)], {"scheduling_interval": 60}, "28,000,000 calls .* a Unix time"),
        ([timed(1, 9, UNIX_TIME)], {"sensing": True, "sensing_interval": 60}, "samples .* Unix"),
        ([timed(1, 100)], {"sensing": True, "sensing_interval": 1e-6}, "100,000,000 samples"),
        ([timed(4, 100)] * 9, {"scheduling_interval": 1e-4}, "9,000,000 calls"),
        ([rigid(1, loop(idle(1), 1e9))], {"scheduling_interval": 60}, "17,000,000 calls"),
        ([rigid(2, loop(idle(1), 1e9))], {"log_task_times": True}, "2,000,000,000 times"),
        ([rigid(1, loop(idle(1), 1e9))], {"shortcuts": False}, "without shortcuts"),
        ([rigid(1, loop(io("pfs_read", 1), 1e9))], {}, "shared resources"),
        ([flexible(1, 2, loop(idle(1), 1e8))], {"schedule_on_scheduling_point": True}, "points"),
        ([timed(1, 1e300)], {"scheduling_interval": 1e-300}, "inf calls"),
    ],
)
def test_a_long_run_is_announced(jobs, settings, warning):
    [note] = load(jobs, **settings).notes
    assert re.search(f"may take hours or days: .*{warning}", note)


@pytest.mark.parametrize(
    ("jobs", "settings"),
    [
        ([timed(1, 9, UNIX_TIME)], {}),
        ([timed(1, 9, 3e7)], {"scheduling_interval": 60}),
        ([timed(1, 100)], {"scheduling_interval": 1e-6, "min_scheduling_interval": 1}),
        ([rigid(1, loop(idle(1), 1e12))], {}),
        ([rigid(1, loop(idle(1), 1e12), walltime=100)], {"log_task_times": True}),
    ],
)
def test_a_run_that_only_looks_long_is_not(jobs, settings):
    assert not load(jobs, **settings).notes


def test_a_run_imports_no_library_or_feature_that_it_does_not_use(tmp_path):
    (tmp_path / "jobs.json").write_text(json.dumps({"jobs": [timed(1, 1)]}))
    program = (
        "import sys; from elastisim_py.cli import main;"
        "main(['run', '--jobs', 'jobs.json', '--nodes', '2']); print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    modules = set(output.splitlines()[-1].split())
    assert "elastisim_py.project.loading" in modules
    assert not modules & {"pandas", "pyarrow", "scipy", "yaml", "lxml", "zmq", "plotly"}
