"""Resources in platforms, jobs files and settings, and their checks at load."""

import pickle
import random

import pytest
import yaml
from support.inputs import (
    DISKS,
    GPUS,
    ROOT,
    cpu,
    flexible,
    gpu,
    idle,
    model,
    platform_xml,
    rigid,
    star_xml,
    write_project,
)

import elastisim_py
from elastisim_py.cli import main
from elastisim_py.experiments.run import prepare
from elastisim_py.formats.units import parse_size, size_text
from elastisim_py.model.application import DURATION_MODEL
from elastisim_py.model.errors import InputError
from elastisim_py.project.request import Request

GIB = 2**30
NODE = GPUS | DISKS | {"memory": "16GiB", "gpu_type": "A100", "bb_capacity": "1TB"}
NODE |= {"features": "ib; avx512", "fpgas": "2"}
TWO_NODES = platform_xml(2, NODE, core=4)
LINK = 'bandwidth="1GBps"'


def asking(resources, **more):
    job = {"type": "rigid", "submit_time": 0, "application_model": model(idle(10))}
    return job | {"resources": resources} | more


@pytest.fixture
def load(tmp_path):
    def load(*jobs, platform=TWO_NODES, workload=None, **settings):
        path = write_project(tmp_path, jobs, platform, scheduler="easy", **settings)
        return prepare(Request(configuration=path, out=tmp_path / "out", workload=workload or {}))

    return load


@pytest.mark.parametrize(
    ("text", "size"),
    [
        *[("8GiB", 8 * GIB), ("16G", 16 * GIB), ("16g", 16 * GIB), ("2Gi", 2 * GIB)],
        *[("500MB", 5e8), ("1KB", 1000), ("1K", 1024), (" 1.5 TB ", 1.5e12), ("4e9", 4e9)],
    ],
)
def test_sizes(text, size):
    assert parse_size(text) == size == parse_size(size_text(size))


def test_a_nodes_resources(load):
    node = load(asking({"fpgas": 1})).scenario.platform.nodes[1]
    amounts = {"cores": 4, "memory": 16 * GIB, "gpus": 4, "burst_buffer": 1e12, "fpgas": 2}
    assert node.hardware.resources() == amounts
    assert (node.hardware.gpu_type, node.hardware.features) == ("A100", ("avx512", "ib"))
    assert dict(node.properties)["memory"] == "16GiB"


def test_properties_that_no_job_asks_for_tell_no_nodes_apart(load):
    hosts = [('speed="1Gf"', {"serial": n, "label": f"x{n}"}, LINK) for n in range(3)]
    nodes = load(asking({"cores": 1}), platform=star_xml(hosts)).scenario.platform.nodes
    assert len({node.hardware for node in nodes}) == 1
    assert [dict(node.properties)["serial"] for node in nodes] == ["0", "1", "2"]


def test_a_property_like_one_of_ours_is_noted_unless_a_job_asks_for_it(load):
    platform = platform_xml(1, {"memory2": "4GB"})
    assert "did you mean 'memory'" in load(asking({"cores": 1}), platform=platform).notes[0]
    assert not load(asking({"memory2": "1GB"}), platform=platform).notes


def test_a_size_that_cannot_be_read_stops_only_a_run_that_needs_it(load):
    hosts = [('speed="1Gf"', {"memory": size}, LINK) for size in ("4GB", "plenty")]
    assert "found 'plenty'" in load(asking({"cores": 1}), platform=star_xml(hosts)).notes[0]
    with pytest.raises(InputError, match=r"host 'n1': memory: expected a size"):
        load(asking({"memory": "1GB"}), platform=star_xml(hosts))


@pytest.mark.parametrize(
    ("job", "sizes", "tasks"),
    [
        (asking({"cores": 3}), (1, 1, 0, 0), 0),
        (asking({"gpus": 0.25, "comment": "small"}, num_nodes=2), (2, 2, 1, 1), 0),
        (asking({"gpus": 2}, num_gpus_per_node=2), (1, 1, 2, 2), 0),
        (asking({"cores": "2"}, num_gpus_per_node=3, walltime=-1), (1, 1, 3, 3), 0),
        (flexible(1, 2, model(idle(1)), resources={"gpus": 2}), (1, 2, 2, 2), 0),
        (asking({"total": {"cores": 6}}), (1, 6, 0, 0), 6),
        (asking({"total": {"cores": 6, "gpus": 3}}, num_nodes=2), (2, 2, 0, 0), 3),
        (asking({"total": {"cores": 6}}, num_nodes_min=2), (2, 6, 0, 0), 6),
        (asking({"total": {"cores": 6}}, num_nodes_max=9, name=7), (1, 6, 0, 0), 6),
        (asking({"total": {"gpus": 0.5}}), (1, 1, 0, 0), 1),
        (asking({"total": {"gpus": 1, "memory": "1GB", "tasks": 4}}), (1, 4, 0, 0), 4),
    ],
)
def test_the_bounds_of_a_request(load, job, sizes, tasks):
    project = load(job)
    (spec,) = project.scenario.jobs
    nodes = spec.num_nodes_min, spec.num_nodes_max
    assert (*nodes, spec.num_gpus_per_node_min, spec.num_gpus_per_node_max) == sizes
    assert spec.resources.tasks == tasks
    assert not project.notes


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (asking(4), "resources: expected a mapping"),
        (asking({"cores": -1}), "resources.cores: expected a number from 0"),
        (asking({"cores": True}), "resources.cores: expected a number from 0"),
        (asking({"memory": "8 gigs"}), "resources.memory: expected a size"),
        (asking({"memory": "1e999"}), "resources.memory: expected a size"),
        (asking({"fpgas": 0.5}), "resources.fpgas: expected a whole number"),
        (asking({"gpus": 1.5}), "neither whole nor a part of one"),
        (asking({"gpus": 2}, num_gpus_per_node=0), "num_gpus_per_node: 0 contradicts"),
        (asking({"total": {"gpus": 2}}, num_gpus_per_node=1), "contradicts resources.total.gpus"),
        (asking({"cores": 1, "tasks": 2}), "resources.tasks: it belongs under 'total'"),
        (asking({"total": {"memory": "1GB"}}), "it needs 'tasks'"),
        (asking({"total": {"gpus": 4, "cores": 6}}), "total.cores: 6 cannot be cut into 4"),
        (asking({"total": {"fpgas": 3, "tasks": 2}}), "total.fpgas: 3 cannot be cut into 2"),
        (asking({"total": {"cores": 2, "matlab": 1}}), "or put it beside 'total'"),
        (asking({"cores": 1, "total": {"cores": 2}}), "both on each node and in total"),
        (asking({"total": {"cores": 1}}, num_nodes=2), "each of 2 nodes needs a task"),
        (flexible(1, 2, model(idle(1)), resources={"total": {"cores": 2}}), "only a rigid job"),
        (asking({"memroy": "1GB"}), "has no 'memroy'; did you mean 'memory'?"),
        (asking({"cpus": 1}), "did you mean 'cores'?"),
        (asking({"fpga": 1}), "did you mean 'fpgas'?"),
        (asking({"matlb": 1}), "did you mean 'matlab'?"),
        (asking({"gpu_type": "a10"}), "no node has the GPU type 'a10'; did you mean 'A100'?"),
        (asking({"features": ["IB", "ssd"]}), "feature 'ssd'; there are avx512, ib"),
        (asking({"cores": 5}), "it needs 5 of 'cores', but no node has more than 4"),
        (asking({"gpus": 8}), "it needs 8 of 'gpus', but no node has more than 4"),
        (asking({"burst_buffer": "10PB"}), "10PB of 'burst_buffer', but no node has more than 1TB"),
        (asking({"matlab": 3}), "it needs 3 of 'matlab', but the cluster has 2"),
        (asking({"cores": 1}, num_nodes=3), "it needs 3 nodes with these resources"),
        (asking({"total": {"cores": 9}}), "it has 9 tasks, but only 8 fit on the machine"),
        (asking({"total": {"cores": 5}}, num_nodes=1), "only 4 fit on 1 node"),
        (asking({"total": {"cores": 6, "tasks": 1}}), "a task needs 6 of 'cores'"),
    ],
)
def test_a_wrong_request_gets_one_message(load, job, message):
    with pytest.raises(InputError) as raised:
        load(job, cluster_resources={"matlab": 2})
    (problem,) = raised.value.problems
    assert "jobs.json: jobs[0]" in problem
    assert message in problem


def test_a_fault_of_many_jobs_is_named_once(load):
    with pytest.raises(InputError, match=r"jobs\[1\].resources \(and 2 more\): ") as raised:
        load(asking({"cores": 1}), *[asking({"cores": 5})] * 3)
    assert len(raised.value.problems) == 1


def test_resources_must_meet_on_one_node(load):
    hosts = [
        ('speed="1Gf" core="8"', {"memory": "1GB", "features": "a"}, LINK),
        ('speed="1Gf" core="2"', {"memory": "9GB", "features": "b"}, LINK),
    ]
    for resources in ({"cores": 4, "memory": "4GB"}, {"features": "a,b"}):
        with pytest.raises(InputError, match=r"no node has .* and .* together"):
            load(asking(resources), platform=star_xml(hosts))


@pytest.mark.parametrize(
    ("job", "remark"),
    [
        (rigid(1, model(idle(1)), memory="8GB"), "did you mean 'resources.memory'?"),
        (rigid(1, model(idle(1)), Cores=2), "did you mean 'resources.cores'?"),
        (asking({"memory": 4000}), "a size without a unit counts bytes"),
        (asking({"cores": 1}, num_nodes_max=2), "'num_nodes_max' is ignored"),
        (asking({"features": "ib", "exclusive": False}), "holds whole nodes all the same"),
        (asking({"gpu_type": ["a100", "h100"]}), "no node has the GPU type 'h100'"),
    ],
)
def test_what_has_no_effect_is_noted(load, job, remark):
    (note,) = load(job).notes
    assert remark in note


def test_a_total_of_gpus_serves_gpu_tasks(load):
    work = model(gpu("1e9 / num_gpus_per_node"))
    assert not load(asking({"total": {"gpus": 6}}, application_model=work)).notes
    listed = model(cpu([1, 2], "vector"))
    with pytest.raises(InputError, match="so the job needs num_nodes"):
        load(asking({"total": {"cores": 2}}, application_model=listed))


def test_the_clusters_resources(load):
    stated = {"matlab": 10, "shared_burst_buffer": "100TB"}
    settings = load(asking({"matlab": 1}), cluster_resources=stated).scenario.settings
    assert settings.cluster_resources == {"matlab": 10, "shared_burst_buffer": 1e14}
    for wrong, message in (
        ({"fpgas": 1}, "also a property of hosts"),
        ({"memory": "1TB"}, "choose another name"),
        ({"matlab": "many"}, "cluster_resources.matlab: expected a whole number"),
        ("matlab", "expected a mapping"),
    ):
        with pytest.raises(InputError, match=message):
            load(asking({"cores": 1}), cluster_resources=wrong)


def test_the_standard_machine_is_equipped_from_the_command_line(tmp_path):
    write_project(tmp_path, [asking({"cores": 3, "memory": "8G", "matlab": 1})])
    machine = "--nodes 2 --cores-per-node 4 --memory-per-node 16G --gpus-per-node 1"
    words = [*machine.split(), "--set", 'cluster_resources={"matlab": "1k"}']
    assert main(["import", str(tmp_path / "jobs.json"), "--out", str(tmp_path / "p"), *words]) == 0
    scenario = prepare(Request(configuration=tmp_path / "p/configuration.yaml")).scenario
    has = scenario.platform.nodes[0].hardware.resources()
    assert has == {"cores": 4, "memory": 16 * GIB, "gpus": 1}
    assert scenario.settings.cluster_resources == {"matlab": 1024}


@pytest.mark.parametrize(
    ("words", "key"),
    [
        (["--cores-per-node", "4"], "cores_per_node"),
        (["--memory-per-node", "16G"], "memory_per_node"),
        (["--set", 'cluster_resources={"matlab": 1}'], "cluster_resources"),
    ],
)
@pytest.mark.parametrize("resources", [None, {"cores": 1}])
def test_what_no_job_can_ask_for_is_noted(tmp_path, capsys, words, key, resources):
    write_project(tmp_path, [asking(resources, num_nodes=1)])
    assert main(["check", "--jobs", str(tmp_path / "jobs.json"), "--nodes", "2", *words]) == 0
    assert (f"{key}: it limits nothing" in capsys.readouterr().err) == (resources is None)


def random_job(rng):
    resources = {"memory": f"{rng.randint(1, 999)}MB", "fpgas": 1, "gpu_type": ["a100"]}
    resources |= {"features": "ib", "exclusive": rng.random() < 0.5, "matlab": 1}
    resources = dict(rng.sample(sorted(resources.items()), rng.randint(0, 4)))
    if rng.random() < 0.5:
        total = rng.choice([{"cores": 4}, {"gpus": 2, "cores": 4}, {"gpus": 1, "tasks": 4}])
        sizes = rng.choice([{}, {"num_nodes": 2}, {"num_nodes_min": 2}, {"num_nodes_max": 1}])
        return asking(resources | {"total": total}, **sizes)
    resources |= {"gpus": rng.choice([0, 0.3, 2])}
    return rng.choice([asking(resources), flexible(1, 2, model(idle(1)), resources=resources)])


def test_a_written_project_keeps_every_request(tmp_path):
    rng = random.Random(16)
    workload = elastisim_py.read_workload({"jobs": [random_job(rng) for _ in range(200)]})
    (tmp_path / "machine.xml").write_text(TWO_NODES)
    settings = {"cluster_resources": {"matlab": 2}}
    folder = tmp_path / "project"
    elastisim_py.write_project(
        workload, folder, platform=tmp_path / "machine.xml", settings=settings
    )
    scenario = prepare(Request(configuration=folder / "configuration.yaml")).scenario
    again = elastisim_py.read_workload(folder / "jobs.json")
    assert again.table().equals(workload.table())
    assert [job.resources for job in scenario.jobs] == [job.resources for job in workload.jobs]
    assert pickle.loads(pickle.dumps(scenario)).platform.nodes == scenario.platform.nodes


def test_transformations_keep_requests_or_leave_their_jobs_alone(load):
    replay = {"application_model": DURATION_MODEL.document, "arguments": {"run_time": 60}}
    jobs = asking({"cores": 2}, **replay), asking({"total": {"cores": 4}}, submit_time=9, **replay)
    before = load(*jobs).scenario.jobs
    options = {"malleable": 1, "load_factor": 3, "window": "0..100", "shape": "narrow"}
    project = load(*jobs, workload=options)
    after = project.scenario.jobs
    assert [job.resources for job in after] == [job.resources for job in before]
    assert [(job.type.name, job.num_nodes_max) for job in after] == [("MALLEABLE", 2), ("RIGID", 4)]
    assert any("ask for totals" in note for note in project.notes)
    with pytest.raises(InputError, match="see load_factor"):
        load(*jobs, workload={"load": 0.9})


def test_the_guides_example_waits_as_it_says():
    page = (ROOT / "docs/shared-nodes.md").read_text()
    jobs = yaml.safe_load(page.split("```yaml")[1].split("```")[0])["jobs"]
    machine = {"nodes": 2, "workload": {"cores_per_node": 4, "memory_per_node": "16GiB"}}
    spread = jobs[2] | {"resources": {"total": {"cores": 2, "memory": "8GiB"}}}
    for third, wait in ((jobs[2], 100), (spread, 0)):
        results = elastisim_py.simulate(jobs=[*jobs[:2], third], **machine)
        assert list(results.job_statistics["Wait Time"]) == [0, 0, wait]
