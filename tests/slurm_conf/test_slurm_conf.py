"""slurm.conf and its neighbours, against Slurm's documented rules and cases worked by hand."""

import gzip
import random
from pathlib import Path

import pytest
from support.inputs import SHARED, io, model, needs_shared, rigid, timed, traffic

from elastisim_py import simulate
from elastisim_py.cli import main
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.platform.reader import read_platform
from elastisim_py.formats.slurm import read_slurm_conf
from elastisim_py.formats.slurm.series import find_series
from elastisim_py.model.errors import InputError
from elastisim_py.model.locality import localities
from elastisim_py.model.site_rules import expand_hosts

SITE = """ClusterName=Elm
TopologyPlugin=topology/tree
PriorityType = priority/multifactor  # as people write it
priorityweightage= 1000
PriorityWeightJobSize=50 PriorityFavorSmall=YES
PriorityDecayHalfLife=1-12
PreemptMode=REQUEUE
NodeName=DEFAULT Sockets=2 CoresPerSocket=2
NodeName=c[08-11] RealMemory=1000
NodeName=DEFAULT CoresPerSocket=4
NodeName=big \\
    Gres=gpu:a100:2,gpu:t4:1
PartitionName=DEFAULT MaxTime=2:00:00
PartitionName=admin Nodes=ALL Hidden=YES
PartitionName=wide Nodes=c[08-11],big MinNodes=2 MaxNodes=3 PriorityJobFactor=5
PartitionName=short Nodes="c[08-09]" Default=YES MaxTime=10 DefaultTime=5
PartitionName=closed Nodes=big State=DOWN
"""
TREE = """SwitchName=left Nodes=c[08-10]
SwitchName=right Nodes=c[11-12],big
SwitchName=top Switches=left,right
"""


@pytest.fixture
def findings():
    return Findings()


@pytest.fixture
def read(tmp_path, findings):
    def read(text, **beside):
        for name, content in {"slurm": text, **beside}.items():
            data = content if isinstance(content, bytes) else content.encode()
            (tmp_path / f"{name}.conf").write_bytes(data)
        site = read_slurm_conf(tmp_path / "slurm.conf", InputFiles(findings))
        assert (site is None) == bool(findings.error_count)
        findings.raise_errors()
        return site

    return read


def platform_of(site, unit="node"):
    findings = Findings()
    platform = read_platform(site.platform_xml(unit), "platform.xml", Path(), findings)
    findings.raise_errors()
    assert not findings.notes
    return platform


def gpus_of(site):
    return {node.name: node.hardware.num_gpus for node in platform_of(site).nodes}


def test_a_site_by_node(read):
    site = read(SITE, topology=TREE)
    assert (site.nodes, site.cores, site.cores_per_node) == (5, 24, 4)
    assert gpus_of(site) == {"big": 3, "c08": 0, "c09": 0, "c10": 0, "c11": 0}
    two_hours = {"max_walltime": 7200, "default_walltime": 7200}
    assert site.configuration("node") == {
        "scheduler": "easy",
        "scheduler_options": {
            "order": "multifactor",
            "weight_age": 1000,
            "weight_size": 50,
            "favor_small": True,
            "weight_fairshare": 0,
            "weight_partition": 0,
            "weight_qos": 0,
            "max_age": 604800,
            "half_life": 129600,
            "calc_period": 300,
            "site_cores": 24,
            "placement": "fewest_switches",
        },
        "partitions": [
            {"name": "short", "nodes": "c[08-09]", "priority": 1, "default": True}
            | {"max_walltime": 600, "default_walltime": 300},
            {"name": "wide", "nodes": "c[08-11],big", "min_nodes": 2, "max_nodes": 3, "priority": 5}
            | two_hours,
            {"name": "admin", "nodes": "c[08-11],big", "priority": 1} | two_hours,
        ],
        "pfs_read_links": ["PFS_read"],
        "pfs_write_links": ["PFS_write"],
    }


def test_a_site_by_core(read):
    site = read(SITE, topology=TREE)
    assert len(platform_of(site, "core").nodes) == 24
    short, wide, _ = site.configuration("core")["partitions"]
    assert short["nodes"] == "core[0-7]"
    assert (wide["nodes"], wide["min_nodes"], wide["max_nodes"]) == ("core[0-23]", 5, 16)


def test_what_is_not_modelled_is_listed_with_its_line(read, findings):
    more = "PreemptType=preempt/none\nSlurmUser=slurm\nOverTimeLimit=UNLIMITED\nMaxTme=3\n"
    site = read(SITE + more, topology=TREE)
    lines = {setting.key: setting.place.rpartition(":")[2] for setting in site.unmodelled}
    assert lines == {"PreemptMode": "7", "RealMemory": "9", "OverTimeLimit": "20"}
    notes = "\n".join(findings.notes)
    for remark in ("PreemptMode (line 7)", "left out: closed", "ignored: c12", "mean 'MaxTime'"):
        assert remark in notes


@pytest.mark.parametrize(("tiers", "listed"), [((3, 3), False), ((3, 4), True)])
def test_tiers_matter_only_if_they_differ(read, tiers, listed):
    lines = (f"PartitionName=p{n} Nodes=a Priority={tier}" for n, tier in enumerate(tiers))
    site = read("\n".join(["NodeName=a", *lines]))
    assert bool(site.unmodelled) == listed
    assert tuple(p["priority"] for p in site.configuration("node")["partitions"]) == tiers


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *[("90", 5400), ("10:00", 600), ("10:01", 660), ("1:02:00", 3720), ("2-3", 183600)],
        *[("1-0:30", 88200), ("1-00:00:01", 86460), ("UNLIMITED", None), ("infinite", None)],
    ],
)
def test_times(read, text, seconds):
    site = read(f"NodeName=a\nPartitionName=p Nodes=a MaxTime={text}")
    assert site.configuration("node")["partitions"][0].get("max_walltime") == seconds


@pytest.mark.parametrize(
    ("text", "cpus"),
    [
        ("", 1),
        ("Procs=6", 6),
        ("Sockets=2 CoresPerSocket=3 ThreadsPerCore=2", 12),
        ("CPUs=6 Sockets=2 CoresPerSocket=3 ThreadsPerCore=2", 6),
        ("CPUs=7 Sockets=2 CoresPerSocket=3 ThreadsPerCore=2", 12),
        ("Boards=2 SocketsPerBoard=2 CoresPerSocket=5", 20),
    ],
)
def test_cpus(read, text, cpus):
    assert read(f"NodeName=a {text}").cores == cpus


def test_gpus(read, findings):
    site = read(
        "NodeName=a Gres=gpu\nNodeName=b Gres=mps:400,gpu:v100:4(S:0,1)\nNodeName=c,d",
        gres="NodeName=b,c Name=gpu File=/dev/nvidia[0-1]\nNodeName=c Name=gpu\nName=gpu Count=8",
    )
    assert gpus_of(site) == {"a": 1, "b": 4, "c": 3, "d": 0}
    assert "gives b, c another number of GPUs" in findings.notes[0]


def test_node_sets_and_nodes_that_are_down(read, findings):
    site = read(
        "NodeName=n[1-4] Features=old,ib\nNodeName=n[5-7]\nNodeName=n8 State=FUTURE\n"
        'DownNodes=n2 Reason="bad fan"\nNodeSet=fast Feature=ib\n'
        'PartitionName=p Nodes=fast,n[7-8]\nPartitionName=empty Nodes=""'
    )
    assert site.nodes == 6
    assert [p["nodes"] for p in site.configuration("node")["partitions"]] == ["n[1,3-4,7]"]
    assert "stay idle: n5, n6" in "\n".join(findings.notes)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("", {"scheduler": "easy", "scheduler_options": {}}),
        ("SchedulerType=sched/builtin", {"scheduler": "fcfs"}),
        ("PriorityType=priority/basic\nPriorityWeightAge=5", {"scheduler_options": {}}),
        ("OverTimeLimit=5", {"job_kill_grace_period": 300}),
    ],
)
def test_policies(read, text, keys):
    configuration = read(f"NodeName=a\n{text}").configuration("node")
    assert {key: configuration[key] for key in keys} == keys


def test_includes_come_from_beside_the_file(read):
    text = "ClusterName=elm\nNodeName=DEFAULT CPUs=2\ninclude /etc/slurm/%c.conf\nInclude more.conf"
    assert read(text, elm="NodeName=a[1-3]", more="NodeName=b").cores == 8


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", " \r\r").replace("\\ \r", "\\").encode("utf-16"),
        lambda text: gzip.compress(text.replace(" ", "\t").encode()),
    ],
)
def test_files_as_people_save_them(read, saved):
    plain, other = read(SITE, topology=TREE), read(saved(SITE), topology=saved(TREE))
    assert other.configuration("node") == plain.configuration("node")
    assert other.platform_xml("node") == plain.platform_xml("node")


@pytest.mark.parametrize(
    ("text", "topology", "message"),
    [
        ("ClusterName=x", "", "has no NodeName line"),
        ("JobID|State\n1|DONE", "", "slurm.conf:1: expected Key=value"),
        ("NodeName=a CPUs=many", "", ":1: CPUs: expected a whole number"),
        ("NodeName=a[3-1]", "", "rising ranges"),
        ("NodeName=a[1-9999]b[1-9999]", "", "more nodes than the limit"),
        ("NodeName=a\nNodeName=a", "", ":2: NodeName: 'a' is defined twice"),
        ("NodeName=a<b", "", "is no host name"),
        ("NodeName=a\nPartitionName=p Nodes=b", "", "no NodeName line defines 'b'"),
        ("NodeName=a\nPartitionName=p Nodes=a MaxTime=1h", "", "MaxTime: expected minutes"),
        ("NodeName=a\nPartitionName=p Nodes=a State=DOWN", "", "no partition is up"),
        ("NodeName=a\nInclude slurm.conf", "", "includes itself"),
        ("NodeName=a\nInclude nodes.conf", "", ":2: there is no file 'nodes.conf'"),
        ("NodeName=a", "SwitchName=s Switches=t", "no SwitchName line defines 't'"),
        ("NodeName=a", "SwitchName=s Switches=t Nodes=a\nSwitchName=t Switches=s", "a circle"),
    ],
)
def test_faults(read, text, topology, message):
    with pytest.raises(InputError, match=message):
        read(text, topology=topology)


@pytest.mark.parametrize("seed", range(20))
def test_names_survive(read, seed):
    rng = random.Random(seed)
    shapes = ["n{}", "n{:03}", "r{}n{:02}x", "{}-a--{}", "login"]
    names = {rng.choice(shapes).format(rng.randrange(13), rng.randrange(3)) for _ in range(60)}
    listed = ",".join(map(str, find_series(sorted(names), padded=True)))
    assert sorted(expand_hosts(listed)) == sorted(names)
    site = read(f"NodeName={listed}")
    assert gpus_of(site).keys() == names
    assert len(platform_of(site, "core").nodes) == len(names)


def test_scattered_names_give_way_to_numbers(read):
    site = read("NodeName=a[1-30]b[1-30]c[1-30]\nPartitionName=p Nodes=a1b2c[1-30]")
    assert site.platform_xml("node").count("<cluster") == 1
    assert site.configuration("node")["partitions"][0]["nodes"] == "node[30-59]"


def test_the_scheduler_sees_the_switches(read):
    platform = platform_of(read(SITE, topology=TREE))
    paths = dict(zip((node.name for node in platform.nodes), localities(platform), strict=True))
    assert {name: path[1:3] for name, path in paths.items()} == {
        **dict.fromkeys(["c08", "c09", "c10"], ("switch:top", "switch:left")),
        **dict.fromkeys(["c11", "big"], ("switch:top", "switch:right")),
    }


def test_a_fat_tree_becomes_a_tree(read, findings):
    leaves = "SwitchName=l0 Nodes=n[0-1]\nSwitchName=l1 Nodes=n[1-2]\n"
    spines = "SwitchName=s0 Switches=l[0-1]\nSwitchName=s1 Switches=l[0-1]"
    site = read("NodeName=n[0-3]", topology=leaves + spines)
    assert len(gpus_of(site)) == 4
    assert "switch:s1" not in site.platform_xml("node")
    assert all(part in "".join(findings.notes) for part in ("several switches", "top one: n3"))


@pytest.mark.parametrize(("pair", "links"), [("c[08-09]", 2), ("c[09-10]", 2), ("c08,big", 4)])
def test_a_message_takes_the_way_of_the_tree(read, run_both, pair, links):
    xml = read(SITE, topology=TREE).platform_xml("node")
    job = rigid(2, model(traffic(2 * 12_500, "ring_clockwise")))
    results = run_both([job], xml, partitions=[{"name": "p", "nodes": pair}])
    assert results.job_statistics["End Time"][0] == pytest.approx(links * 10e-6 + 1e-6)


def without_default(configuration):
    partitions = [keys | {"default": False} for keys in configuration["partitions"]]
    return configuration | {"partitions": partitions}


def test_a_note_gives_the_order_of_partitions_if_none_is_the_default(read, findings):
    read(SITE.replace("Default=YES", ""), topology=TREE)
    assert "the first of these that admits it: wide, short, admin" in "".join(findings.notes)


def test_without_a_default_jobs_find_their_partition(read, run):
    site = read(SITE, topology=TREE)
    jobs = [timed(2, 100), timed(2, 100, walltime=0), timed(3, 1000), timed(1, 8000)]
    results = run(jobs, site.platform_xml("node"), **without_default(site.configuration("node")))
    ran = results.job_statistics.set_index("ID")["Start Time"]
    assert [ran[0], ran[1], ran[2]] == [0, 100, 0]
    assert list(results.rejections["Job"]) == [3]


@pytest.mark.parametrize("unit", ["node", "core"])
@pytest.mark.parametrize("is_imported", [False, True])
def test_a_job_that_names_no_partition_tries_only_the_default(tmp_path, caplog, unit, is_imported):
    conf, log = tmp_path / "slurm.conf", tmp_path / "log.csv"
    conf.write_text(
        "NodeName=n[1-3] CPUs=4\nPartitionName=long Nodes=n3 Default=YES\n"
        "PartitionName=cpu Nodes=n[1-2] Default=YES MaxTime=60\n"
    )
    rows = ["0,10,3600,1,4,", "0,10,3601,1,4,", "0,10,3601,1,4,gone", "0,10,3601,1,4,long"]
    log.write_text("\n".join(["submit,run_time,limit,nodes,cores,partition", *rows]))
    if is_imported:
        words = ["import", log, "--slurm-conf", conf, "--unit", unit, "--out", tmp_path / "p"]
        assert main(list(map(str, words))) == 0
        results = simulate(tmp_path / "p/configuration.yaml")
    else:
        results = simulate(jobs=log, slurm_conf=conf, workload={"unit": unit})
        assert "3 job(s) name no partition of this machine" in caplog.text
    assert list(results.rejections["Job"]) == [1, 2]
    assert all("cpu: " in reason for reason in results.rejections["Reason"])


@pytest.mark.parametrize(
    ("unit", "favor_small", "starts"),
    [("core", "NO", [6, 9]), ("core", "YES", [9, 6]), ("node", "NO", [9, 6])],
)
def test_the_size_factor_counts_nodes_and_cpus(tmp_path, unit, favor_small, starts):
    """Slurm 22.05's sprio gives 469 for 3 CPUs on 3 of these nodes, and 250 for 4 CPUs on one."""
    conf, log = tmp_path / "slurm.conf", tmp_path / "log.csv"
    conf.write_text(
        f"NodeName=n[1-4] CPUs=4\nPriorityWeightJobSize=1000\nPriorityFavorSmall={favor_small}\n"
    )
    # The first two leave room for one of the last two at a time. By node, those have 0.47 and 0.5.
    sizes = ["4,12", "4,4", "3,3", "1,4"] if unit == "core" else ["1,4", "3,12", "3,3", "2,8"]
    times = ["0,100", "0,6", "1,3", "1,3"]
    log.write_text("\n".join(["submit,run_time,nodes,cores", *map("{},{}".format, times, sizes)]))
    results = simulate(jobs=log, slurm_conf=conf, workload={"unit": unit})
    assert list(results.job_statistics.sort_values("ID")["Start Time"][2:]) == starts


def test_two_default_partitions_are_refused(run):
    with pytest.raises(InputError, match="partitions: only one of them can be the default"):
        run([timed(1, 1)], partitions=[{"name": name, "default": True} for name in "ab"])


@needs_shared
@pytest.mark.parametrize("unit", ["node", "core"])
@pytest.mark.parametrize(
    ("name", "nodes", "cores", "gpus"),
    [("tara", 10, 48, 0), ("cirrus", 407, 14880, 152), ("ubhpc", 217, 7968, 20)],
)
def test_real_sites_run(run, findings, unit, name, nodes, cores, gpus):
    site = read_slurm_conf(SHARED / "data/slurm/conf" / name / "slurm.conf", InputFiles(findings))
    assert (site.nodes, site.cores, sum(gpus_of(site).values())) == (nodes, cores, gpus)
    work = model(traffic(1e9, "ring"), io("pfs_write", 1e6))
    jobs = [rigid(size, work, walltime=600) for size in (2, 6, min(nodes - 4, 100))]
    results = run(jobs, site.platform_xml(unit), **without_default(site.configuration(unit)))
    assert list(results.job_statistics["Status"]) == ["completed"] * 3


SHARED_SITE = """SelectType=select/cons_tres
SelectTypeParameters=CR_Core,CR_LLN
DefMemPerCPU=500
Licenses=matlab:4,ansys
NodeName=a[1-2] Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 CoreSpecCount=1 \\
    RealMemory=9000 MemSpecLimit=1000 Features=ib,old TmpDisk=2
NodeName=a3 CPUs=8 Gres=gpu:A100:2(S:0),fpga:x:1,fpga:y:2,nvme:2G,lustre:no_consume:4G
NodeName=a4 CPUs=8 ThreadsPerCore=2 CpuSpecList=1-2 Gres=gpu:2
"""


def test_a_site_of_shared_nodes(read, findings):
    site = read(SHARED_SITE, gres="NodeName=a4 Name=gpu Type=t4 File=/dev/nvidia[0-1]")
    _, second, third, fourth = (node.hardware for node in platform_of(site, "shared").nodes)
    assert second.resources() == {"cores": 14, "memory": 8000 * 2**20, "tmp_disk": 2 * 2**20}
    assert third.resources() == {"cores": 8, "gpus": 2, "fpga": 3, "nvme": 2 * 2**30}
    assert (second.features, third.features) == (("ib", "old"), ("lustre",))
    assert (third.gpu_type, fourth.gpu_type, fourth.cores) == ("a100", "t4", 4)
    assert site.configuration("shared")["cluster_resources"] == {"matlab": 4, "ansys": 1}
    site.note_for_shared_nodes([])
    assert "RealMemory" not in "".join(findings.notes)
    assert {node.hardware.cores for node in platform_of(site).nodes} == {1}
    assert (site.cores, "cluster_resources" in site.configuration("node")) == (48, False)


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("SelectType=select/cons_tres", True),
        ("SelectType=select/cons_res SelectTypeParameters=CR_CPU_Memory", True),
        ("SelectType=select/cons_tres SelectTypeParameters=CR_Core,CR_LLN", False),
        ("SelectType=select/linear", False),
        ("SelectType=select/linear SelectTypeParameters=CR_Memory", True),
    ],
)
def test_whether_memory_is_consumed(read, text, counts):
    assert read(f"{text}\nNodeName=a").selection.counts_memory == counts


@pytest.mark.parametrize(
    "text",
    [
        *["RealMemory=lots", "RealMemory=10 MemSpecLimit=10", "CPUs=2 CoreSpecCount=2"],
        *["CpuSpecList=0-999999999", "Gres=gpu:a:b:c", "\nLicenses=a:b"],
    ],
)
def test_a_faulty_resource_stops_only_a_run_on_shared_nodes(tmp_path, text):
    (conf := tmp_path / "slurm.conf").write_text(f"NodeName=a {text}")
    assert len(simulate(jobs=[timed(1, 5)], slurm_conf=conf).attempts) == 1
    with pytest.raises(InputError, match=r"slurm.conf:\d: "):
        simulate(jobs=[timed(1, 5, resources={"cores": 1})], slurm_conf=conf)
