"""Wrong input gets a message with file, place and cause; untidy input reads like clean input."""

import gzip
import json
import re

import pytest
import yaml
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
    star_xml,
    timed,
    traffic,
    write_project,
)
from support.processes import elastisim, summary_in

from elastisim_py import InputError, simulate
from elastisim_py.experiments.run import prepare
from elastisim_py.project.loading import Request

PLATFORM = platform_xml()
STAR = star_xml([('speed="1Gf"', {}, 'bandwidth="1GBps"')])


@pytest.fixture
def load(tmp_path):
    def load(jobs=(), platform=None, files=None, **settings):
        path = write_project(tmp_path, list(jobs), platform, **{"scheduler": "fcfs"} | settings)
        for name, content in (files or {}).items():
            (tmp_path / name).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
        return prepare(Request(configuration=path))

    return load


def nested(depth):
    return idle(1) if depth == 0 else sequence(nested(depth - 1))


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (timed(5, 1), r"jobs.json: jobs\[0\]: it needs 5 nodes, but the machine has 4"),
        (timed(0, 1), r"jobs\[0\].num_nodes: expected a number of at least 1, found 0"),
        (timed(1.5, 1), "expected a whole number"),
        (timed(1, 1, "soon"), r"submit_time: expected a number .* found 'soon'"),
        (timed(1, 1, float("nan")), "found nan"),
        (timed(1, 1, walltime=-5), "walltime: expected a number of at least 0"),
        (timed(1, 1, type="rigd"), "did you mean 'rigid'"),
        (timed(1, 1, num_gpus_per_node=1), r"1 GPU\(s\), but the machine has 0"),
        (timed(1, 1, arguments=[1]), "arguments: expected a mapping"),
        (flexible(3, 2, model()), r"num_nodes_min \(3\) is above"),
        (flexible(1, 2, model(), num_nodes_pref=3), "outside the job's bounds"),
        ({"type": "rigid", "submit_time": 0, "num_node": 1}, "is 'num_node' meant"),
        (rigid(1, None), "'application_model' is missing"),
        (7, r"jobs\[0\]: expected a mapping"),
        (rigid(1, "absent.json"), "application_model: there is no file 'absent.json'"),
        (rigid(1, model(gpu(1, name="train"))), "task 'train' .* no node has any"),
        (rigid(1, model(io("bb_read", 1))), "no node has node_local_bb=true"),
        (rigid(1, model(cpu("1e9 / num_node"))), r"tasks\[0\]: .* did you mean 'num_nodes'"),
        (rigid(1, model(cpu("1 +"))), r"tasks\[0\].flops: cannot read the formula"),
        (rigid(1, model(cpu(-1))), "expected a formula or a number of at least 0"),
        (rigid(1, model(cpu("x")), arguments={"x": "10 GB"}), "'10 GB' is not a number"),
        (rigid(1, model({"type": "cpu"})), "needs 'flops', 'bytes' or both"),
        (rigid(1, model({"type": "idle", "delay": 1})), "'pattern' is missing"),
        (rigid(1, model(cpu(1, "uniformly"))), "did you mean 'uniform'"),
        (rigid(2, model(cpu([1], "vector"))), "vector of 1 numbers, but needs 2"),
        (rigid(2, model(cpu([1, "x"], "vector"))), r"flops\[1\]: expected a number"),
        (rigid(2, model(traffic([1, 2], "matrix"))), "matrix of 2 numbers, but needs 4"),
        (flexible(2, 2, model(cpu([1, 1], "vector"))), "only rigid jobs"),
        (rigid(1, model(phase(idle(1), iterations="num_nodes"))), "can name only arguments"),
        (rigid(1, model(phase(idle(1), iterations="-1"))), "must not be negative"),
        (rigid(1, model(idle("phase_iteration"))), "only an evolving_request can name"),
        (rigid(1, model(phase(idle(1), barrier="maybe"))), "barrier: expected true or false"),
        (rigid(1, model(nested(40))), "nest more than 32 deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_job(load, job, message):
    with pytest.raises(InputError, match=message):
        load([job])


@pytest.mark.parametrize(
    ("platform", "message"),
    [
        (PLATFORM.replace("</cluster>", ""), r"platform.xml:\d+:\d+: broken XML: mismatched tag"),
        (PLATFORM.replace('ctn id="read"', 'ctn id="raed"'), "xml:14: .* unknown link 'raed'; did"),
        (PLATFORM.replace('gw_src="pfs"', 'gw_src="n0"'), "'n0' is not in the zone 'storage'"),
        (PLATFORM.replace('src="room"', 'src="rom"'), "unknown zone 'rom'"),
        (PLATFORM.replace('id="write"', 'id="read"'), "'read' is used twice"),
        (PLATFORM.replace(' symmetrical="NO"', ""), "there is a route from .* already"),
        (PLATFORM.replace(' speed="0f"', ""), "the attribute 'speed' is missing"),
        (PLATFORM.replace("<host ", "<hots ").replace("</host>", "</hots>"), "did you mean 'host'"),
        (PLATFORM.replace("0-3", "0-999999999"), "more than the limit"),
        (PLATFORM.replace("0-3", "3-0"), "rising ranges"),
        (platform_xml(bw="10GB"), "bw: expected a bandwidth such as"),
        (platform_xml(bw="0Bps"), "above 0"),
        (platform_xml(speed="1,5Gf", pstate="x", core="0"), "core: expected a whole number"),
        (platform_xml(topology="FAT_TREE", topo_parameters="2;4,4;1,2;1,1"), "room for 16 hosts"),
        (platform_xml(topology="TORUS", topo_parameters="2x2"), "topo_parameters: expected"),
        (platform_xml(props={"num_gpus": 2, "flops_per_gpu": "1Tf"}), "needs .*'gpu_to_gpu_bw'"),
        (platform_xml(props={"node_local_bb": "true"}), "needs the property 'bb_read_bw'"),
        (platform_xml(props={"pfs_targets": "psf"}), "'psf' is not a host with pfs_host=true"),
        (platform_xml(props={"batch_system": "true"}), "at most one host"),
        (platform_xml(props={"pfs_host": "true"}), "no compute node"),
        (PLATFORM.replace("<link ", '<router id="r"/><link ', 1), "both hosts and zones"),
        (STAR.replace('dst="switch"', 'dst="swich"'), "did you mean 'switch'"),
        (STAR.replace('speed="1Gf"', 'speed="1Gf" speed_file="x"'), "there is no file 'x'"),
        ("<platform>" + "<zone>" * 9999, "nested more than 64 deep"),
        (
            '<!DOCTYPE platform [<!ENTITY e SYSTEM "jobs.json">]><platform>&e;</platform>',
            "entity 'e'",
        ),
        (PLATFORM.replace('prefix="n"', 'prefix="n&e;"'), "entity 'e' is not expanded"),
    ],
    ids=lambda value: value[:30] if "<" not in value else "",
)
def test_a_bad_platform(load, platform, message):
    with pytest.raises(InputError, match=message):
        load(platform=platform)


LAUGHS = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("j.json", '{"jobs": [\n{"type": }]}', r"j.json:2:10: broken JSON"),
        ("j.json", " ", "the file is empty"),
        ("j.json", "[]", "expected a mapping"),
        ("j.json", "{}", "'jobs' is missing"),
        ("j.json", "[" * 100_000, "nested too deeply"),
        ("j.json", gzip.compress(b'{"jobs": []}')[:-9], "broken gzip"),
        ("j.json", bytes(range(256)), "not a text file"),
        ("j.yaml", "jobs:\n  - a: b: c", r"j.yaml:2:9: broken YAML"),
        ("j.yaml", "jobs:\n" + "- " * 100_000, "nested more than"),
        ("j.yaml", "jobs: &loop [*loop]", "inside its own value"),
        ("j.yaml", "jobs: []\njobs: []", "j.yaml:2:1: the key 'jobs' stands twice"),
        ("j.yaml", "jobs: !!bool maybe", "does not fit its"),
        ("j.yaml", "jobs: [{walltime: 10:00}]", "walltime: expected a number .* '10:00'"),
        ("j.yaml", LAUGHS, "aliases expand to more than"),
        ("j.yaml", "jobs: !!python/object/apply:os.getcwd []", "broken YAML"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_broken_file(load, name, content, message):
    with pytest.raises(InputError, match=message):
        load(files={name: content}, jobs_file=name)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"schedule_on_job_submit": False}, "periodically or on events"),
        ({"sensing": True}, "needs a 'sensing_interval'"),
        ({"scheduling_interval": -1}, "scheduling_interval: expected a number"),
        ({"pfs_read_links": ["raed"]}, "no link 'raed'; did you mean 'read'"),
        ({"scheduler": "absent.py"}, "no file 'absent.py'"),
        ({"node_utilization": False}, "node_utilization: expected the path .*'log_node_util"),
        ({"task_times": "True"}, "task_times: expected the path .*'log_task_times'"),
        ({"log_node_utilization": "never"}, "log_node_utilization: expected true or false"),
        ({"scheduler_timeout": float("inf")}, "scheduler_timeout: expected a number"),
        ({"accelerator_mode": "exclusve"}, "did you mean 'exclusive'"),
        ({"partitions": [{"name": "a", "min_nodes": 3, "max_nodes": 2}]}, r"\[0\]: min_nodes is"),
        ({"partitions": [{"name": "a", "max_node": 2}]}, "did you mean 'max_nodes'"),
        ({"maintenance": [{"start": 5, "end": 5}]}, "it must end after it starts"),
        ({"maintenance": [{"start": 5}]}, r"maintenance\[0\]: 'end' is missing$"),
        ({"format_version": 2}, "needs a newer"),
        ({"job_statistics": "same.csv", "resizes": "same.csv"}, "would overwrite another result"),
    ],
)
def test_a_bad_configuration(load, settings, message):
    with pytest.raises(InputError, match=message):
        load(**settings)


def test_a_result_never_replaces_an_input(load, tmp_path):
    with pytest.raises(InputError, match="would overwrite an input"):
        load(job_statistics=str(tmp_path / "jobs.json"))


def test_all_errors_come_at_once_and_earlier_results_stay(tmp_path):
    write_project(tmp_path, [timed(1, 1)], scheduler="fcfs")
    elastisim("configuration.json", cwd=tmp_path)
    before = {path: path.read_bytes() for path in (tmp_path / "results").iterdir()}
    jobs = [
        timed(9, 1),
        rigid(1, model(cpu("wrok")), arguments={"work": 1}),
        rigid(1, model(gpu(1))),
    ]
    write_project(tmp_path, jobs, PLATFORM.replace('ctn id="read"', 'ctn id="x"'), scheduler="fcfz")
    for command in ("run", "check"):
        result = elastisim(command, "configuration.json", cwd=tmp_path)
        assert result.returncode == 2
        assert [line[:7] for line in result.stderr.splitlines()] == ["error: "] * 5
    assert {path: path.read_bytes() for path in (tmp_path / "results").iterdir()} == before


@pytest.mark.parametrize("words", [["--cfg=no/such:1"], ["--set", "pfs_read_links=room_link_9_UP"]])
def test_what_only_simgrid_can_refuse_ends_cleanly_too(tmp_path, words):
    write_project(tmp_path, [timed(1, 1)], scheduler="fcfs")
    result = elastisim("configuration.json", *words, cwd=tmp_path)
    assert result.returncode in (1, 2)
    assert result.stderr.startswith("error: ")
    assert len(result.stderr.splitlines()) <= 2
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("command", ["check", "run"])
def test_a_rigid_jobs_formulas_are_evaluated_ahead(tmp_path, command):
    write_project(tmp_path, [rigid(2, model(cpu("1 - num_nodes", name="t")))], scheduler="fcfs")
    result = elastisim(command, "configuration.json", "--json", cwd=tmp_path)
    assert "jobs[0]: job 0 on 2 node(s), task 't'" in json.loads(result.stdout)["errors"][0]


def test_an_unknown_name_may_be_a_runtime_argument_unless_it_looks_misspelt(load):
    def job(name):
        return rigid(1, model(idle(name)), arguments={"size": 1, "part1": 1})

    external = {"scheduler": "", "zmq_url": "ipc://socket"}
    for name in ("factor", "part2"):
        assert "the scheduler must set it" in load([job(name)], **external).notes[0]
    with pytest.raises(InputError, match="did you mean 'size'"):
        load([job("szie")], **external)
    assert not load([job("szie")], runtime_arguments=["szie"], **external).notes


def test_unknown_keys_are_ignored_with_a_note(load):
    job = rigid(1, model(idle(1, synchronised=True, colour="red")), waltime=5, project="x")
    platform = platform_xml(props={"num_gpu": 1, "rack": 2}, vendor="acme")
    notes = load([job], platform, sensing_intervall=1, x=1, _comment="why").notes
    meant = [note.rpartition("did you mean ")[2] for note in notes if "did you mean" in note]
    assert sorted(meant) == ["'num_gpus'?", "'sensing_interval'?", "'synchronized'?", "'walltime'?"]
    others = [re.search(r"'(\w+)' is ignored", n)[1] for n in notes if "did you mean" not in n]
    assert sorted(others) == ["colour", "project", "vendor", "x"]


@pytest.mark.parametrize(
    ("job", "note"),
    [
        (timed(1, 1, time_limit=5), "'time_limit' is ignored; did you mean 'walltime'?"),
        (timed(1, 1, gpus=2), "'gpus' is ignored; did you mean 'num_gpus_per_node'?"),
        (timed(1, 1, colour="4G"), "'colour' is ignored; data for the scheduler goes under"),
        (timed(1, 1, num_nodes_max=4), "'num_nodes_max' is ignored, since the job is rigid"),
        (
            flexible(1, 2, model(), num_nodes=2),
            "'num_nodes' is ignored, since the job is malleable",
        ),
    ],
)
def test_a_job_key_that_does_nothing_gets_one_note_for_all_jobs(load, job, note):
    [found] = load([job] * 3).notes
    assert f"jobs.json: jobs[0] (and 2 more): {note}" in found


def test_attributes_of_any_type_reach_the_scheduler_as_text(load):
    attributes = {"flag": True, "share": 0.5, "count": 3, "tags": ["a"], "nothing": None}
    found = load([timed(1, 1, attributes=attributes)]).scenario.jobs[0].attributes
    assert found == {"flag": "true", "share": "0.5", "count": "3", "tags": '["a"]'}


SAVINGS = {
    "BOM and CRLF": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "blank lines first": lambda text: f"\n\n{text}".encode(),
}


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
def test_files_as_people_save_them(tmp_path, save):
    job = rigid(2, model(gpu(4e9), traffic(2e9, "RING")), num_gpus_per_node=2, type="Rigid")
    path = write_project(tmp_path, [job], platform_xml(props=GPUS, bw="1 GBps"), scheduler="FCFS")
    for file in list(tmp_path.iterdir()):
        file.write_bytes(save(file.read_text()))
    assert simulate(path).job_statistics["End Time"][0] == pytest.approx(3)


def test_yaml_stands_wherever_json_does(tmp_path):
    (tmp_path / "model.yml").write_text(
        "phases:\n- tasks:\n  - {type: idle, delay: 1e1, pattern: total}"
    )
    (tmp_path / "jobs.yaml").write_text(yaml.safe_dump({"jobs": [rigid(2, "model.yml", "1e2")]}))
    (tmp_path / "settings").write_text("jobs_file: jobs.yaml\nscheduling_interval: 30\n")
    assert simulate(tmp_path / "settings", nodes=2).job_statistics["End Time"][0] == 125


def test_a_missing_input_is_taken_from_beside_the_configuration(tmp_path):
    project = tmp_path / "project"
    write_project(project, [rigid(1, "/absent/input/model.json")], jobs_file="input/jobs.json")
    (project / "model.json.gz").write_bytes(gzip.compress(json.dumps(model(idle(7))).encode()))
    result = elastisim("project/configuration.json", cwd=tmp_path)
    assert "'input/jobs.json' does not exist; using project/jobs.json" in result.stderr
    assert "using project/model.json.gz" in result.stderr
    assert summary_in(tmp_path / "results")["metrics"]["makespan"] == 7


def test_yaml_has_no_octal_numbers_and_may_override_what_it_merges(load):
    text = """
    a: &a {type: rigid, num_nodes: 1, submit_time: 5, application_model: {phases: []}}
    deeper: [[&b {<<: *a, submit_time: 0100}]]
    jobs: [{<<: *b}, *b]
    """
    jobs = load(files={"j.yaml": text}, jobs_file="j.yaml").scenario.jobs
    assert [job.submit_time for job in jobs] == [100, 100]
