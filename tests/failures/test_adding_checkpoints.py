"""The transformation that adds checkpoints."""

import random

import pytest
from scipy.optimize import minimize_scalar
from support.failures import job, segment_time
from support.inputs import idle, model, rigid

from elastisim_py import (
    InputError,
    add_checkpoints,
    cut_window,
    make_flexible,
    read_workload,
    shape_jobs,
    simulate,
    write_project,
)


def jobs_of(entries, nodes=None, **options):
    return read_workload({"jobs": entries}, nodes=nodes, **options).jobs


def test_young_and_daly_go_by_the_size_of_each_job():
    entries = [job(1, 10), job(4, 10), job(40_000, 10)]
    keys = {"checkpoint_cost": "5min", "node_mtbf": "24h"}
    young = jobs_of(entries, checkpoint_interval="young", **keys)
    assert [each.checkpoint.interval for each in young] == [7200, 3600, 36]
    daly = jobs_of(entries, checkpoint_interval="Daly", **keys)
    best = minimize_scalar(lambda w: segment_time(21600, w, 300, 0, 0) / w, bounds=(1e3, 1e4)).x
    assert daly[1].checkpoint.interval == pytest.approx(best, rel=1e-4)
    assert daly[2].checkpoint.interval == 86400 / 40_000


def test_totals_count_as_the_nodes_that_they_fill():
    entry = job(1, 10, resources={"total": {"gpus": 16}})
    del entry["num_nodes"]
    keys = {"checkpoint_interval": "young", "checkpoint_cost": 300, "node_mtbf": 86400}
    assert jobs_of([entry], gpus_per_node=4, **keys)[0].checkpoint.interval == 3600


def test_the_mtbf_is_that_of_the_failures():
    workload = {"checkpoint_interval": "young", "checkpoint_cost": 2}
    settings = {"failures": {"mtbf": 1e8}}
    results = simulate(jobs=[job(1, 50_000)], nodes=1, workload=workload, settings=settings)
    assert list(results.job_statistics["End Time"]) == [50_004]


def test_what_is_not_given_stays_as_the_job_has_it():
    entry = job(1, 10, checkpoint={"interval": 5, "cost": "1min", "restart": 3})
    checkpoint = jobs_of([entry], checkpoint_interval=2)[0].checkpoint
    assert (checkpoint.interval, checkpoint.cost, checkpoint.restart) == (2, 60, 3)


def test_an_estimate_grows_by_its_checkpoints():
    keys = {"checkpoint_interval": 100, "checkpoint_cost": 10}
    entry = job(1, 900, attributes={"estimate": 1000})
    assert jobs_of([entry], **keys)[0].attributes["estimate"] == "1090"


def test_a_request_grows_as_far_as_its_partition_admits():
    keys = {"checkpoint_interval": 100, "checkpoint_cost": 10}
    assert jobs_of([job(1, 900, walltime=1000)], **keys)[0].walltime == 1090
    settings = {"partitions": [{"name": "short", "max_walltime": 1000}]}
    results = simulate(
        jobs=[job(1, 1000, walltime=1000)], nodes=1, workload=keys, settings=settings
    )
    row = results.job_statistics.iloc[0]
    assert (row["Status"], row["End Time"]) == ("completed", 1090)


@pytest.mark.parametrize("more", [{}, {"communication": 0.1}])
def test_a_job_that_was_to_be_killed_is_killed_after_the_same_work(more):
    keys = {"checkpoint_interval": 100, "checkpoint_cost": 10, "restart_cost": 50} | more
    row = simulate(jobs=[job(1, 251, walltime=250)], nodes=1, workload=keys).job_statistics.iloc[0]
    assert (row["Status"], row["End Time"]) == ("killed", 270)


@pytest.mark.parametrize("seed", range(12))
def test_no_replayed_job_is_killed_whatever_else_transforms_it(seed, tmp_path):
    rng = random.Random(seed)
    rows = [f"{rng.uniform(0, 3000)},{rng.uniform(1, 2000)},{rng.randint(1, 4)}" for _ in range(25)]
    (log := tmp_path / "log.csv").write_text("\n".join(["submit,run_time,nodes", *rows]))
    workload = add_checkpoints(
        read_workload(log, nodes=8),
        checkpoint_interval=rng.uniform(20, 300),
        checkpoint_cost=rng.uniform(0, 40),
        restart_cost=rng.uniform(0, 200),
    )
    queues = [{"name": "wide", "min_nodes": 4}]
    workload, options = [
        (workload, {}),
        (cut_window(workload, "1500.."), {}),
        (shape_jobs(workload, queues, direction="wide"), {}),
        (make_flexible(workload, malleable=0.5, moldable=0.5), {"on_failure": "shrink"}),
    ][seed % 4]
    write_project(workload, tmp_path / "project")
    results = simulate(
        tmp_path / "project" / "configuration.yaml",
        scheduler="malleable_min" if options else rng.choice(["easy", "tiresias:threshold=500"]),
        workload=options,
        settings={"failures": {"mtbf": 3000, "repair": 100, "seed": seed}},
    )
    assert set(results.job_statistics["Status"]) == {"completed"}
    assert "node_failure" in set(results.attempts["Outcome"])


def test_only_malleable_jobs_are_told_to_shrink():
    entries = [rigid(2, model(idle(1)), on_failure="fail")] * 4
    workload = read_workload({"jobs": entries}, malleable=0.5, moldable=0.25, on_failure="shrink")
    choices = {(each.type.name, each.on_failure) for each in workload.jobs}
    assert choices == {("MALLEABLE", "shrink"), ("MOLDABLE", "fail"), ("RIGID", "fail")}
    assert "2 jobs cannot shrink" in workload.notes[-1]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"checkpoint_interval": "yung"}, "did you mean 'young'"),
        ({"checkpoint_interval": -5}, "checkpoint_interval: expected seconds"),
        ({"checkpoint_interval": 1e-9}, "it must be 0, or at least"),
        ({"checkpoint_interval": "daly", "checkpoint_cost": 1}, "need node_mtbf"),
        ({"checkpoint_interval": "daly", "node_mtbf": 1}, "need a checkpoint_cost above 0"),
        ({"on_failure": "retry"}, "on_failure: unknown value"),
    ],
)
def test_bad_keys_are_refused(keys, words):
    with pytest.raises(InputError, match=words):
        jobs_of([job(1, 1)], **keys)
