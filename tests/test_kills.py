"""A killed job frees all that it held, at once."""

import pytest
from support.contending_tasks import SINGLE_TASKS
from support.inputs import (
    GPUS,
    cpu,
    flexible,
    gpu,
    idle,
    io,
    model,
    phase,
    platform_xml,
    rigid,
    sequence,
    timed,
    traffic,
)
from support.schedulers import acting, stack_up

# Each task takes 10 s alone on two nodes, and 20 s beside its twin.
CONTENDING = SINGLE_TASKS | {
    "sequence": (sequence(cpu(1e9), iterations=10), {}),
}


def kill_first(jobs, nodes):
    jobs[0].kill()


@pytest.mark.parametrize("by_walltime", [True, False], ids=["walltime", "scheduler"])
@pytest.mark.parametrize(("task", "props"), CONTENDING.values(), ids=CONTENDING)
def test_a_neighbour_speeds_up_at_once(run, task, props, by_walltime):
    job = rigid(2, model(task), num_gpus_per_node=int("num_gpus" in props))
    jobs = [job | {"walltime": 5 * by_walltime}, job]
    scheduler = acting({} if by_walltime else {5: kill_first}, stack_up)
    results = run(jobs, platform_xml(props=props), scheduler, allow_oversubscription=True)
    assert list(results.job_statistics["End Time"]) == pytest.approx([5, 12.5])
    assert list(results.job_statistics["Status"]) == ["killed", "completed"]


@pytest.mark.parametrize("task", [gpu(40e9), traffic(40e9, "ring", "gpu")], ids=["gpus", "link"])
@pytest.mark.parametrize(("victim", "expected"), [(0, [5, 15, 25]), (1, [10, 5, 20])])
def test_gpus_pass_to_the_next_in_the_queue(ends, task, victim, expected):
    jobs = [
        rigid(1, model(task), num_gpus_per_node=4, walltime=5 * (n == victim)) for n in range(3)
    ]
    found = ends(jobs, platform_xml(props=GPUS), stack_up, allow_oversubscription=True)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("walltime", "neighbour"), [(5, 13), (0.5, 11)], ids=["moving", "in latency"]
)
def test_a_kill_frees_the_file_system(ends, walltime, neighbour):
    job = rigid(1, model(io("pfs_read", 1e7)))
    platform = platform_xml(pfs="1MBps", pfs_latency="1s")
    assert ends([job | {"walltime": walltime}, job], platform) == pytest.approx(
        [walltime, neighbour]
    )


@pytest.mark.parametrize("during", ["on_reconfiguration", "on_expansion"])
def test_a_kill_during_a_reconfiguration(ends, during):
    application = model(
        phase(idle(1), iterations=9), **{during: phase(io("pfs_read", 99e9, "root_only"))}
    )
    jobs = [flexible(1, 2, application), rigid(1, model(io("pfs_read", 10e9))), timed(3, 1, 2)]

    def replace_first(jobs, nodes):
        jobs[0].kill()
        jobs[2].assign([nodes[0], *nodes[2:]])

    scheduler = acting({0.5: lambda jobs, nodes: jobs[0].assign(nodes[2]), 5: replace_first})
    assert ends(jobs, scheduler=scheduler) == pytest.approx([5, 12, 6])


def test_a_kill_frees_what_the_job_had_reserved(ends):
    jobs = [flexible(1, 4, model(phase(idle(100), iterations=2)), walltime=5), timed(3, 1, 2)]
    scheduler = acting({1: lambda jobs, nodes: jobs[0].assign(nodes[1:])})
    assert ends(jobs, scheduler=scheduler) == [5, 6]


def test_a_killed_fold_has_written_the_rows_of_its_finished_tasks(run_both):
    job = rigid(1, model(phase(idle(1, name="a"), idle(1, name="b"), iterations=50)), walltime=3)
    rows = run_both([job], log_task_times=True).task_times
    assert rows[["Time", "Task"]].values.tolist() == [[1, "a"], [2, "b"], [3, "a"]]


def test_every_job_is_killed_on_submission(run_both, tmp_path):
    def kill_all(jobs, nodes, system):
        system["job"].kill()

    results = run_both([timed(1, 10, at) for at in (0, 0, 3)], scheduler=kill_all, out=tmp_path)
    assert results.job_statistics["Wait Time"].isna().all()
    assert (tmp_path / "job_statistics.csv").read_text().endswith("2,rigid,3,-1,3,-1,-1,0,killed\n")
    assert results.summary["metrics"]["killed"] == 3
