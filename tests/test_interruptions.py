"""Suspending and requeueing jobs of known length, and their checkpoints."""

import random

import pytest
from support.inputs import known, platform_xml, write_project
from support.processes import elastisim

from elastisim_py import InputError, SimulationError, read_results
from elastisim_py.scheduling import InvocationType, JobState

EVERY_HOUR = {"interval": 3600, "cost": 300, "restart": 600}


def scripted(**moves):
    """Starts jobs on the first free nodes, and calls `at_50=function` with the jobs and nodes."""
    due = {float(key.removeprefix("at_")): move for key, move in moves.items()}

    def schedule(jobs, nodes, system):
        cluster = system["cluster"]
        move = due.pop(system["time"], None)
        if move:
            move(jobs, nodes)
        else:
            for job in cluster.pending_jobs:
                if job.num_nodes <= cluster.num_free_nodes and not job.is_held:
                    job.assign(cluster.free_nodes(job.num_nodes))
                    break
        if due:
            cluster.wake_at(min(due))

    return schedule


def stays(results):
    return [tuple(row) for row in results.attempts[["Job", "Start", "End", "Outcome"]].values]


def test_a_suspended_job_gives_way_at_once_and_keeps_its_walltime(run_both):
    def swap(jobs, nodes):
        jobs[0].suspend()
        jobs[1].assign(nodes)

    scheduler = scripted(at_30=swap, at_530=lambda jobs, _: jobs[0].resume())
    jobs = [known(4, 200, walltime=100), known(4, 500, 30)]
    results = run_both(jobs, None, scheduler)
    assert stays(results) == [
        (0, 0, 30, "suspended"),
        (1, 30, 530, "completed"),
        (0, 530, 600, "killed"),
    ]
    assert list(results.job_statistics.iloc[0][["Start Time", "End Time"]]) == [0, 600]


@pytest.mark.parametrize(
    ("notice", "left", "end"),
    [
        (False, 5000, 5000 + 600 + 6400 + 300),
        (True, 5300, 5300 + 600 + 5300 + 300),
        (400, 5300, 5300 + 600 + 5300 + 300),
        (100, 5100, 5100 + 600 + 6400 + 300),
    ],
)
def test_a_requeued_job_goes_on_from_its_checkpoint(run_both, notice, left, end):
    scheduler = scripted(at_5000=lambda jobs, _: jobs[0].requeue(notice))
    results = run_both([known(1, 10_000, checkpoint=EVERY_HOUR)], None, scheduler)
    assert stays(results) == [(0, 0, left, "requeued"), (0, left, end, "completed")]


@pytest.mark.parametrize(("notice", "end"), [(True, 140), (20, 160), (70, 100)])
def test_a_job_that_cannot_checkpoint_works_through_its_notice(ends, notice, end):
    scheduler = scripted(at_40=lambda jobs, _: jobs[0].requeue(notice))
    assert ends([known(1, 100, walltime=100)], None, scheduler) == [end]


@pytest.mark.parametrize(("work", "end"), [(3600, 3600), (7200, 7500), (7201, 7801), (0, 0)])
def test_no_checkpoint_follows_the_last_work(ends, work, end):
    assert ends([known(1, work, checkpoint=EVERY_HOUR)]) == [end]


def test_a_billion_checkpoints_are_one_timer(run):
    scheduler = scripted(at_300000001=lambda jobs, _: jobs[0].requeue())
    results = run([known(1, 2 * 10**9, checkpoint={"interval": 2, "cost": 1})], None, scheduler)
    assert results.job_statistics["End Time"][0] == 3e9 - 1 + 1
    assert results.summary["shortcuts"]["timers"] == 2


def test_a_job_moves_in_one_reply(run_both):
    def move(jobs, nodes):
        jobs[0].requeue()
        jobs[0].assign(nodes[1:3])

    results = run_both([known(2, 100)], None, scripted(at_10=move))
    assert list(results.attempts["Node list"]) == ["n[0-1]", "n[1-2]"]
    assert list(results.attempts["End"]) == [10, 110]


def second_by_second(work, checkpoint, moves):
    """The end of a job. `moves` has by time `requeue`, or the seconds of a suspension."""
    now = done = saved = since_checkpoint = writing = restarting = 0
    while done < work:
        move = moves.get(now)
        if move == "requeue":
            done, since_checkpoint, writing, restarting = saved, 0, 0, checkpoint["restart"]
        elif move:
            now += move
        now += 1
        if restarting:
            restarting -= 1
        elif writing:
            writing -= 1
            saved = saved if writing else done
        else:
            done, since_checkpoint = done + 1, since_checkpoint + 1
            if since_checkpoint == checkpoint["interval"]:
                since_checkpoint, writing = 0, checkpoint["cost"]
                saved = saved if writing else done
    return now


@pytest.mark.parametrize("seed", range(30))
def test_checkpoints_agree_with_a_count_of_each_second(ends, seed):
    rng = random.Random(seed)
    work = rng.randint(40, 90)
    checkpoint = {key: rng.randint(0, 6) for key in EVERY_HOUR}
    moves = {10 * n + rng.randint(1, 5): rng.choice(["requeue", 2, 4]) for n in range(4)}
    script = {}
    for time, move in moves.items():
        if move == "requeue":
            script[f"at_{time}"] = lambda jobs, _: jobs[0].requeue()
        else:
            script[f"at_{time}"] = lambda jobs, _: jobs[0].suspend()
            script[f"at_{time + move}"] = lambda jobs, _: jobs[0].resume()
    jobs = [known(1, work, checkpoint=checkpoint)]
    assert ends(jobs, None, scripted(**script)) == [second_by_second(work, checkpoint, moves)]


def test_what_a_scheduler_sees(run):
    seen = []
    moves = scripted(
        at_10=lambda jobs, _: jobs[0].suspend(),
        at_25=lambda jobs, _: jobs[0].resume(),
        at_40=lambda jobs, _: jobs[0].requeue(),
    )

    def schedule(jobs, nodes, system):
        job, cluster = jobs[0], system["cluster"]
        lists = cluster.pending_jobs, cluster.running_jobs, cluster.suspended_jobs
        seen.append(
            (job.state, job.is_suspended, job.start_time, job.suspended_time, *map(len, lists))
        )
        if job.state is JobState.PENDING:
            assert system["invocation_type"] is InvocationType.INVOKE_JOB_SUBMIT
            assert not job.assigned_nodes
        moves(jobs, nodes, system)

    run([known(1, 100)], None, schedule)
    assert seen == [
        (JobState.PENDING, False, -1, 0, 1, 0, 0),
        (JobState.RUNNING, False, 0, 0, 0, 1, 0),
        (JobState.RUNNING, True, 0, 0, 0, 0, 1),
        (JobState.RUNNING, False, 0, 15, 0, 1, 0),
        (JobState.PENDING, False, -1, 0, 1, 0, 0),
        (JobState.COMPLETED, False, 40, 0, 0, 0, 0),
    ]


def test_a_suspended_job_keeps_its_memory_but_not_its_cores(run):
    def swap(jobs, nodes):
        jobs[0].suspend()
        jobs[1].assign(nodes)

    def run_with(memory):
        jobs = [known(1, 100, resources={"cores": 4, "memory": "6GiB"})]
        jobs.append(known(1, 10, 5, resources={"cores": 4, "memory": memory}))
        scheduler = scripted(at_5=swap, at_15=lambda jobs, _: jobs[0].resume())
        return run(jobs, platform_xml(1, {"memory": "8GiB"}, core=4), scheduler)

    assert list(run_with("2GiB").job_statistics["End Time"]) == [110, 15]
    with pytest.raises(SimulationError, match="of 'memory'"):
        run_with("3GiB")


def take_over(jobs, nodes):
    jobs[0].suspend()
    jobs[1].assign(nodes)


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (lambda jobs, _: jobs[0].resume(), r"job 0 node 0 \(n0\), which is busy with job 1"),
        (lambda jobs, _: jobs[0].suspend(), "job 0 a suspension, but it is suspended"),
        (lambda jobs, _: jobs[1].resume(), "job 1 a resumption, but it is not suspended"),
        (lambda jobs, _: jobs[2].requeue(), "job 2 a requeue, but it does not run"),
        (lambda jobs, _: jobs[1].requeue(-1), "no time of at least 0 s"),
        (lambda jobs, nodes: jobs[0].assign(nodes), "job 0 a resize, but it is suspended"),
        (lambda jobs, _: jobs[2].kill(), r"has not started or resumed job\(s\) 0"),
    ],
)
def test_impossible_commands_are_refused(run, later, message):
    jobs = [known(2, 100), known(4, 100, 5), known(4, 1, 6)]
    with pytest.raises(SimulationError, match=message):
        run(jobs, None, scripted(at_5=take_over, at_10=later))


def test_a_job_that_never_gets_further_ends_the_run(run):
    def schedule(jobs, nodes, system):
        if jobs[0].state is JobState.RUNNING:
            jobs[0].requeue()
        jobs[0].assign(nodes[0])
        system["cluster"].wake_at(system["time"] + 1)

    with pytest.raises(SimulationError, match="job 0 was interrupted 10,000 times in a row"):
        run([known(1, 100)], None, schedule)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"checkpoint": {"intervall": 5}}, r"jobs\[0\].checkpoint.*interval"),
        ({"checkpoint": {"cost": -1}}, r"jobs\[0\].checkpoint.cost"),
        ({"checkpoint": {"interval": 1e-9}}, "at least 0.001"),
        ({"checkpoint": 3600}, r"jobs\[0\].checkpoint"),
        ({"on_failure": "shrink"}, "only a malleable or adaptive job can shrink"),
    ],
)
def test_bad_keys_are_refused(run, keys, message):
    with pytest.raises(InputError, match=message):
        run([known(1, 100, **keys)])


def test_the_commands_work_over_a_socket(tmp_path):
    write_project(tmp_path, [known(1, 100, checkpoint={"cost": 5, "restart": 7})])
    (tmp_path / "script.py").write_text(
        """
def schedule(jobs, nodes, system):
    job, now = jobs[0], system["time"]
    for pending in system["cluster"].pending_jobs:
        pending.assign(nodes[0])
    if now in (10, 20, 30):
        {10: job.suspend, 20: job.resume, 30: lambda: job.requeue(notice=True)}[now]()
    if now < 30:
        system["cluster"].wake_at(now + 10)
"""
    )
    done = elastisim("configuration.json", "--scheduler", "script.py", "--out", "o", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert stays(read_results(tmp_path / "o")) == [
        (0, 0, 10, "suspended"),
        (0, 20, 35, "requeued"),
        (0, 35, 35 + 7 + 80, "completed"),
    ]
