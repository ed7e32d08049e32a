"""workloads/training.yaml, against steps worked by hand and against its closed form."""

import random

import pytest
from training.samples import PLAIN, READ_RATE, training_job

from elastisim_py.features.training.model import Network, Parameters
from elastisim_py.formats.platform import crossbar_xml

ROUTE = 20e-6


def test_steps_worked_by_hand(run_both):
    # Ten samples make passes of 0.1 s, half of which can hide the all-reduce.
    cases = [
        (1, 1, {}, 0.1 + 0.02),
        (1, 2, {}, 0.05 + 0.4 / 2 + 0.02),
        (1, 4, {}, 0.05 + 0.4 * 3 / 4 + 0.02),
        (1, 4, {"local_bytes": 1e9, "host_contention": 0.4}, 0.1 * 1.3 + 0.02),
        (2, 1, {}, 0.05 + 0.1 + ROUTE + 0.02),
        (2, 1, {"connections": 3}, 0.05 + 0.3 + ROUTE + 0.02),
        (4, 1, {"connections": 3, "latency": 0.5}, 0.05 + 0.15 + ROUTE + 1 + 0.02),
        (4, 4, {}, 0.05 + 0.3 + ROUTE + 0.02),
        (4, 4, {"link_contention": 1}, 0.05 + 0.6 + ROUTE + 0.02),
        (4, 1, {"gradient_bytes": 1e6, "jitter": 1}, 0.1 * (1 + 1.386294361**0.5) + 0.02),
    ]
    jobs = [training_job(PLAIN._replace(**changes), n, gpus) for n, gpus, changes, _ in cases]
    times = run_both(jobs, crossbar_xml(4, 4)).job_statistics["Makespan"]
    assert list(times) == pytest.approx([case[-1] for case in cases])


def test_the_closed_form_equals_the_simulator(run_both):
    draw = random.Random(1)
    jobs, expected = [], []
    for _ in range(120):
        values = [draw.choice([0, 1, 1, 1]) * draw.random() for _ in Parameters._fields]
        scales = Parameters(1e11, 1e11, 2, 1, 1, 1e10, 1e9, 1, 8, 0.1)
        parameters = Parameters(*(v * scale for v, scale in zip(values, scales, strict=True)))
        nodes, gpus = draw.choice([1, 1, 2, 3, 5, 12]), draw.choice([1, 2, 3, 4, 8])
        batch_size, batches = draw.choice([0.5, 7, 64]), draw.randint(1, 3 * nodes * gpus)
        jobs.append(training_job(parameters, nodes, gpus, batch_size, batches))
        expected.append(float(Network(parameters, batch_size, batches).epoch_time(nodes, gpus)))
    times = run_both(jobs, crossbar_xml(12, 8)).job_statistics["Makespan"]
    assert list(times) == pytest.approx(expected, rel=1e-9, abs=1e-9)


def test_an_epoch_has_a_step_for_each_batch_of_a_gpu(run):
    no_traffic = PLAIN._replace(local_bytes=0)
    jobs = [training_job(no_traffic, 1, 4, batches=batches, epochs=3) for batches in (8, 9)]
    times = run(jobs, crossbar_xml(2, 4)).job_statistics["Makespan"]
    assert list(times) == pytest.approx([3 * 2 * 0.12, 3 * 3 * 0.12])


def test_formulas_fix_the_global_batch(run):
    job = training_job(PLAIN._replace(local_bytes=0), 1, 3)
    job["arguments"] |= {"batch_size": "256 / num_gpus", "batches": "196 * num_gpus"}
    times = run([job], crossbar_xml(2, 4)).job_statistics["Makespan"]
    assert list(times) == pytest.approx([196 * (2.56 / 3 + 0.02)])


def test_a_job_grows_between_epochs_and_only_the_new_node_reads_the_data(run):
    sizes = {"training_bytes": 1.5 * READ_RATE, "validation_bytes": 0.5 * READ_RATE}
    job = training_job(PLAIN, 1, 1, batches=100, epochs=2, **sizes)
    bounds = {"num_nodes_min": 1, "num_nodes_max": 2}
    job |= bounds | {"type": "malleable", "num_gpus_per_node_min": 1, "num_gpus_per_node_max": 1}
    results = run([job], crossbar_xml(2, 1), "malleable_min", log_task_times=True)

    tasks = results.task_times
    for name in ("read training set", "read validation set"):
        assert list(tasks["Node"][tasks["Task"] == name]) == ["node0", "node1"]
    assert list(results.resizes["Time"]) == pytest.approx([2 + 100 * 0.12], abs=0.01)
    end = 2 + 100 * 0.12 + 2 + 50 * 0.17
    assert list(results.job_statistics["End Time"]) == pytest.approx([end], abs=0.01)
