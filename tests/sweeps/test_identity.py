"""Each kind of file that a run reads is part of its identity, and nothing else is."""

import json
from pathlib import Path

import pytest
from support.sweeps import FCFS, JOBS

from elastisim_py.experiments.sweep import identity
from elastisim_py.experiments.sweep.attempts import Terms, load
from elastisim_py.experiments.sweep.store import Store
from elastisim_py.project.request import Request

FILES = {
    "jobs.json": json.dumps({"jobs": JOBS}),
    "log.swf": "; MaxProcs: 4\n1 0 0 10 2 -1 -1 2 20 -1 1 1 1 -1 1 -1 -1 -1\n",
    "graph.dot": "digraph g { a [size=1]; b [size=2]; a -> b; }",
    "spec.yaml": "jobs: 3\nnodes: 4\ngenerator: batch\nload: 1\nsize: 1\nrun_time: 5",
    "slurm.conf": "Include nodes.conf\nPartitionName=all Nodes=ALL Default=YES\n",
    "nodes.conf": "NodeName=n[1-4] CPUs=1\n",
    "mine.py": "import rules.deep\nfrom rules.deep import schedule",
    "rules/deep.py": "import tools\n" + FCFS,
    "tools.py": "",
    "data.txt": "5",
    "unused.py": "",
    "listening.yaml": "jobs_file: jobs.json\nzmq_url: ipc://own.ipc\nscheduling_interval: 1",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rules").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)


def loaded(**keys):
    request = Request(**{"jobs": "jobs.json", "nodes": 4} | keys)
    return load(request, Terms("", None, [Path("data.txt")], 0), Store(Path("out")))


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ({"jobs": "log.swf"}, "log.swf"),
        ({"jobs": "graph.dot"}, "graph.dot"),
        ({"jobs": "spec.yaml"}, "spec.yaml"),
        ({"slurm_conf": "slurm.conf", "nodes": None}, "nodes.conf"),
        ({"scheduler": "mine.py"}, "mine.py"),
        ({"scheduler": "mine.py"}, "tools.py"),
        ({}, "data.txt"),
    ],
)
def test_a_changed_file_changes_the_identity(keys, name):
    before = loaded(**keys).name
    Path("unused.py").write_text("# changed")
    assert loaded(**keys).name == before
    Path(name).write_text(FILES[name] + "\n")
    assert loaded(**keys).name != before


def test_the_order_of_settings_does_not_count_but_their_values_do():
    first, second = {"log_task_times": True}, {"job_kill_grace_period": 1}
    assert loaded(settings=first | second).name == loaded(settings=second | first).name
    assert loaded(settings=first).name != loaded(settings=second).name
    assert loaded(workload={"seed": 1}).name != loaded(workload={"seed": 2}).name


def test_a_plug_ins_source_counts(tmp_path, monkeypatch):
    Path("own-1.dist-info").mkdir()
    Path("own-1.dist-info/METADATA").write_text("Name: own\nVersion: 1\n")
    Path("own-1.dist-info/entry_points.txt").write_text("[elastisim_py.policies]\nown = own:make\n")
    monkeypatch.syspath_prepend(tmp_path)
    digests = set()
    for source in ("depth = 1", "depth = 2"):
        Path("own.py").write_text(source)
        identity._package_digest.cache_clear()
        digests.add(identity.code_digest("own:a=1"))
    assert len(digests) == 2


def test_runs_cannot_share_an_external_scheduler():
    assert "name a scheduler" in loaded(configuration="listening.yaml").result.error
