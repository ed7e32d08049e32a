"""Jitter, and the traffic that replayed jobs can be given."""

import pytest
from support.inputs import ROOT

from elastisim_py import InputError, read_workload, simulate, sweep, write_project
from elastisim_py.project.samples import write_example

TREE, DRAGONFLY = (ROOT / "platforms" / f"{name}_io.xml" for name in ("fat_tree", "dragonfly"))
SIZES = [1, 2, 5, 8, 20, 64]


@pytest.fixture
def log(tmp_path):
    """Jobs that never meet, each with a limit of just its run time."""
    rows = [f"{5000 * n},{600 + n},{600 + n},{size}" for n, size in enumerate(SIZES)]
    (tmp_path / "log").write_text("\n".join(["submit,run_time,limit,nodes", *rows]))
    return tmp_path / "log"


def run_times(results):
    assert set(results.job_statistics["Status"]) == {"completed"}
    return list(results.job_statistics["Makespan"])


@pytest.mark.parametrize(
    ("machine", "keys"),
    [
        ({"nodes": 64}, {"communication_pattern": "gather"}),
        ({"platform": TREE}, {}),
        ({"platform": TREE}, {"communication_pattern": "halo", "malleable": 0.5, "moldable": 0.5}),
        ({"platform": DRAGONFLY}, {"communication_pattern": "ring", "io_direction": "read"}),
    ],
)
def test_a_job_alone_keeps_its_run_time_and_spends_the_shares(log, machine, keys):
    workload = {"communication": 0.3, "io": 0.1, "traffic_steps": 3, "point_interval": 250}
    workload |= {"malleable": 0} | keys
    settings = {"log_task_times": True}
    results = simulate(jobs=log, workload=workload, settings=settings, **machine)
    recorded = [600 + n for n in range(len(SIZES))]
    assert run_times(results) == pytest.approx(recorded, rel=1e-5)
    tasks = results.task_times
    longest = tasks.groupby(["Job", "Task", "Node"])["Duration"].sum().groupby(level=[0, 1]).max()
    for job in range(1, len(SIZES)):
        assert longest[job, "communication"] == pytest.approx(0.3 * recorded[job], rel=1e-4)
        assert longest[job, "io"] == pytest.approx(0.1 * recorded[job], rel=1e-4)


def test_jobs_that_share_the_file_system_slow_each_other_and_are_not_killed(tmp_path):
    (tmp_path / "log").write_text("submit,run_time,limit,nodes\n" + "0,100,100,16\n" * 2)
    results = simulate(jobs=tmp_path / "log", nodes=32, workload={"io": 0.5})
    assert run_times(results) == pytest.approx([150, 150], rel=1e-3)


def test_a_written_project_keeps_its_traffic(log, tmp_path):
    write_project(read_workload(log, nodes=64, communication=0.5), tmp_path / "project")
    platform = tmp_path / "project" / "platform.xml"
    platform.write_text(platform.read_text().replace("100Gbps", "50Gbps"))
    results = simulate(tmp_path / "project" / "configuration.yaml", workload={"load": 0.01})
    assert run_times(results)[:2] == pytest.approx([600, 1.5 * 601], rel=1e-5)


def test_a_sweep_over_the_bandwidth_keeps_the_bytes(tmp_path):
    (tmp_path / "log").write_text("submit,run_time,nodes\n0,100,16\n")
    spec = {"jobs": str(tmp_path / "log"), "platform": str(TREE)}
    spec |= {"workload": {"communication": 0.4, "traffic_steps": 1}}
    study = sweep(spec | {"vary": {"platform.machine.bw": ["100Gbps", "25Gbps"]}}, tmp_path / "out")
    assert list(study.runs["mean_run_time"]) == pytest.approx([100, 60 + 4 * 40], rel=1e-5)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"communication": 0.7, "io": 0.4}, "together at most 1"),
        ({"communication": -0.1}, "communication"),
        ({"communication": 0.1, "communication_pattern": "rink"}, "ring"),
        ({"io": 0.1}, "pfs_host"),
        ({"jitter": -1}, "jitter"),
    ],
)
def test_wrong_keys_are_refused(log, keys, words):
    with pytest.raises(InputError, match=words):
        simulate(jobs=log, platform=ROOT / "platforms" / "fat_tree.xml", workload=keys)


def test_jitter_is_seeded_and_bounded_and_keeps_the_order(read):
    submits = [0, 0, 0, 0.5, 7, 7, 100]
    text = "submit,run_time,nodes\n" + "".join(f"{time},5,1\n" for time in submits)
    first, again, other = (
        [job.submit_time for job in read(text, jitter=2, seed=seed).jobs] for seed in (1, 1, 2)
    )
    assert first == again != other
    assert first == sorted(set(first))
    assert all(0 < new - old < 2 for new, old in zip(first, submits, strict=True))


def test_the_example_placement_runs_in_small(tmp_path):
    write_example("placement", tmp_path)
    for name, whole, small in [
        ("sweep.yaml", "seeds: 5", "seeds: 1"),
        ("sweep.yaml", "traffic_steps: 1000", "traffic_steps: 2"),
        ("workload.yaml", "jobs: 200", "jobs: 30"),
    ]:
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(whole, small))
    runs = sweep(tmp_path / "sweep.yaml", tmp_path / "out").runs.set_index("scheduler.placement")
    assert runs["mean_run_time"]["fewest_switches"] < runs["mean_run_time"]["lowest_ids"]
