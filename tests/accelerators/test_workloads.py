"""The traffic patterns, the generator, and the study's machines."""

from collections import Counter

import pytest
from support.inputs import ROOT, model, platform_xml, rigid, traffic

from elastisim_py import InputError, simulate
from elastisim_py.analysis.pages import Page
from elastisim_py.features.accelerators.analysis.section import add_accelerators
from elastisim_py.model.patterns import Messages, TrafficPattern
from elastisim_py.project.loading import load_project
from elastisim_py.project.request import Request

MIX = ROOT / "workloads/accelerator_mix.yaml"
MACHINES = {512: "accelerated_dragonfly.xml", 686: "accelerated_fat_tree.xml"}


def pairs(pattern, size, amount=1.0):
    return {(a, b): n for a, b, n in Messages(TrafficPattern(pattern), size, amount).pairs()}


def test_a_sweep_runs_along_two_axes():
    steps = [(0, 1), (2, 3), (4, 5), (0, 2), (1, 3), (2, 4), (3, 5)]  # on a grid of 2 by 3
    assert pairs("sweep", 6, 14) == pytest.approx(dict.fromkeys(steps, 2))


def test_a_halo_goes_to_all_six_neighbours():
    flows = pairs("halo", 27)
    assert sorted(b for a, b in flows if a == 13) == [4, 10, 12, 14, 16, 22]
    assert len(flows) == 2 * 3 * 18
    assert len(pairs("halo", 7)) == 12  # a prime count makes a line


@pytest.mark.parametrize("pattern", ["halo", "sweep", "irregular"])
def test_patterns_spread_all_bytes_over_all_ranks(pattern):
    assert not pairs(pattern, 1)
    for size in range(2, 70):
        flows = pairs(pattern, size, 5e9)
        assert sum(flows.values()) == pytest.approx(5e9)
        assert {rank for pair in flows for rank in pair} == set(range(size))
        assert all(a != b for a, b in flows)


def test_irregular_traffic_has_hubs():
    received = Counter()
    for (_, receiver), amount in pairs("irregular", 128, 128).items():
        received[receiver] += amount
    assert max(received.values()) > 5


def test_a_halo_takes_the_time_of_its_fullest_link(ends):
    # Each of the 8 corners of a cube sends an eighth.
    assert ends([rigid(8, model(traffic(8e9, "halo")))], platform_xml(8)) == pytest.approx([1])


def generated(nodes=512, seed=1, **parameters):
    platform = ROOT / "platforms" / MACHINES[nodes]
    request = Request(
        jobs=MIX, platform=platform, workload={"seed": seed, "parameters": parameters}
    )
    return load_project(request, lambda _: True).scenario


@pytest.mark.parametrize("nodes", MACHINES)
@pytest.mark.parametrize("seed", range(2))
def test_the_mix_fills_the_machine_in_its_shares(nodes, seed):
    scenario = generated(nodes, seed, mix={"physics": 2, "learning": 1, "graph": 1})
    assert (len(scenario.platform.nodes), len(scenario.platform.accelerators)) == (nodes, 8)
    taken = Counter()
    for job in scenario.jobs:
        taken[job.name.partition("-")[0]] += job.num_nodes_min
    assert taken.total() == nodes
    shares = {"physics": nodes / 2, "learning": nodes / 4, "graph": nodes / 4}
    assert dict(taken) == pytest.approx(shares, abs=2)


def test_only_the_seed_changes_which_jobs_are_drawn():
    def jobs(**given):
        return [(job.name, job.num_nodes_min) for job in generated(**given).jobs]

    assert jobs() == jobs(task_time=7, steps=3) != jobs(seed=2)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"mix": "fysics"}, "did you mean 'physics'"),
        ({"mix": {"graph": 0}}, "no application has a share"),
        ({"mix": {"graph": -1}}, "at least 0"),
        ({"sizes": [2, 0.5]}, "whole numbers"),
        ({"sizes": [1000]}, "no job of these sizes fits"),
        ({"task_tim": 1}, "task_tim"),
        ({"applications": {"a": {}}, "mix": "a"}, "'application_model' is missing"),
    ],
)
def test_a_bad_spec_is_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        generated(**parameters)


def test_a_run_of_the_study_has_the_papers_utilization_and_a_report_section(tmp_path):
    results = simulate(
        jobs=MIX,
        platform=ROOT / "platforms" / MACHINES[512],
        settings={"num_accelerators": 3},
        workload={"parameters": {"task_time": 0.5, "steps": 2}},
    )
    metrics = results.summary["metrics"]
    assert metrics["mean_wait_time"] == 0
    by_formula = metrics["jobs"] * 2 * 0.5 / metrics["makespan"]
    assert metrics["cumulative_accelerator_utilization"] == pytest.approx(by_formula)
    assert results.accelerator_utilization["Utilization"].sum() == pytest.approx(by_formula)

    page = Page("A run")
    add_accelerators(page, results)
    page.write(tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text()
    assert "Who was served when" in text
    assert f"<dd>{by_formula:.1%}</dd>" in text
