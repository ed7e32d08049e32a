"""Reading platform files: the lines in messages, and XML as people write it."""

import re
from pathlib import Path

import pytest
from support.inputs import ROOT, model, platform_xml, rigid, traffic

from elastisim_py import InputError, simulate
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.platform import crossbar_platform, crossbar_xml, read_platform

PLATFORM = platform_xml()


def read(text):
    findings = Findings()
    platform = read_platform(text, "p.xml", Path(), findings)
    findings.raise_errors()
    return platform


@pytest.mark.parametrize("blank_lines", [0, 70_000])
def test_a_message_names_the_line_on_which_its_tag_begins(blank_lines):
    before = "<!-- <link/> &old; -->" + "\n" * blank_lines
    text = PLATFORM.replace("<link ", f'{before}<link id="x"\n\n bandwidth="fast"/><link ', 1)
    line = text[: text.index('<link id="x"')].count("\n") + 1
    with pytest.raises(InputError, match=f"^p.xml:{line}: <link id='x'>: bandwidth"):
        read(text)


def test_escapes_namespaces_and_a_stale_encoding_change_nothing():
    text = crossbar_xml(2).replace('prefix="node"', 'prefix="é&amp;&#65;"')
    text = text.replace("<platform ", '<platform xmlns="urn:simgrid" ')
    platform = read(f'<?xml version="1.0" encoding="ISO-8859-1"?>{text}')
    assert platform.nodes[0].name == "é&A0"


def test_a_dtd_is_not_read(tmp_path):
    dtd = tmp_path / "own.dtd"
    dtd.write_text('<!ATTLIST cluster core CDATA "0"> and then nonsense')
    text = f'<!DOCTYPE platform SYSTEM "{dtd}">' + PLATFORM[PLATFORM.index("<platform") :]
    assert len(read(text).nodes) == 4


@pytest.mark.parametrize("radical", ["0-3,2", "0,0"])
def test_a_host_named_twice(radical):
    with pytest.raises(InputError, match=r"the name 'n\d' is used twice"):
        read(PLATFORM.replace("0-3", radical))


@pytest.mark.parametrize("gpus", [0, 4])
def test_a_generated_platform_equals_its_file(gpus):
    generated, written = crossbar_platform(12, gpus, Findings()), read(crossbar_xml(12, gpus))
    assert generated.nodes == written.nodes
    assert generated.clusters == written.clusters
    assert generated.xml == written.xml.replace("\n", "") + "\n"


def test_routes_without_links_take_their_latency_alone(ends):
    platform = """<platform version="4.1"><zone id="z" routing="Vivaldi">
        <host id="a" speed="1Gf" coordinates="0 0 0"/>
        <host id="b" speed="1Gf" coordinates="100 0 0"/></zone></platform>"""
    assert ends([rigid(2, model(traffic(2e9, "all_to_all")))], platform) == pytest.approx([0.1])


def changed(**changes):
    findings = Findings()
    text = (ROOT / "platforms" / "fat_tree_io.xml").read_text()
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    platform = read_platform(text, "p.xml", Path(), findings, changes)
    findings.raise_errors()
    return platform


def test_a_change_sets_an_attribute_or_a_property():
    platform = changed(
        PFS_read__bandwidth="2GBps",
        machine__radical="0-7,10-65",
        machine__num_gpus="1",
        machine__flops_per_gpu="1Tf",
    )
    assert platform.link_bandwidths["PFS_read"] == 2e9
    assert (platform.nodes[-1].name, platform.nodes[-1].hardware.num_gpus) == ("node65", 1)
    assert 'bandwidth="2GBps"' in platform.xml


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("machin__bw", "1Gbps", "did you mean 'machine'"),
        ("PFS_read__bandwith", "1Gbps", "did you mean 'bandwidth'"),
        ("machine__bw", "fast", "<cluster id='machine'>: bw"),
    ],
)
def test_a_change_that_does_not_fit_is_refused(key, value, words):
    with pytest.raises(InputError, match=words):
        changed(**{key: value})


def test_gateways_that_are_slower_than_the_file_system_get_a_warning(tmp_path):
    text = (ROOT / "platforms" / "fat_tree_io.xml").read_text()
    write = {"type": "pfs_write", "bytes": 1e9, "pattern": "uniform"}

    def run(text, task=write):
        (tmp_path / "p.xml").write_text(text)
        results = simulate(jobs=[rigid(8, model(task))], platform=tmp_path / "p.xml")
        return "".join(results.summary["notices"]), results.summary["metrics"]["makespan"]

    notices, seconds = run(text)
    assert "gateway" not in notices and seconds == pytest.approx(8 / 25, rel=1e-3)
    behind_one = re.sub(r'"node\d+"', '"node63"', text)
    notices, seconds = run(behind_one)
    assert "one gateway, node63, caps the file system at 12.5 of its 40 GB/s" in notices
    assert seconds == pytest.approx(8 / 12.5, rel=1e-3)
    assert "gateway" not in run(behind_one, {"type": "idle", "delay": 1, "pattern": "uniform"})[0]


@pytest.mark.parametrize("name", ["fat_tree_io", "dragonfly_io"])
def test_io_aware_sees_the_load_behind_several_io_nodes(name):
    writer = model({"type": "pfs_write", "bytes": 2500e9, "pattern": "all_ranks"})
    jobs = [rigid(32, writer), rigid(32, writer) | {"submit_time": 20}]
    links = {"pfs_read_links": ["PFS_read"], "pfs_write_links": ["PFS_write"]}
    platform = ROOT / "platforms" / f"{name}.xml"
    results = simulate(jobs=jobs, platform=platform, scheduler="io_aware", settings=links)
    assert list(results.job_statistics["Start Time"]) == pytest.approx([0, 100], abs=5.1)


def test_a_cluster_of_fat_pipes_is_shared_and_gets_a_warning(run_both, caplog):
    jobs = [rigid(4, model({"type": "cpu", "bytes": 4e9, "communication_pattern": "all_to_all"}))]
    ends = {}
    for policy in "SPLITDUPLEX", "SHARED", "FATPIPE":
        assert "FATPIPE" not in caplog.text
        platform = f"""<platform version="4.1"><cluster id="c" prefix="n" radical="0-3" speed="1Tf"
            bw="1GBps" lat="0us" sharing_policy="{policy}"/></platform>"""
        ends[policy] = run_both(jobs, platform).job_statistics["End Time"][0]
    assert ends == pytest.approx({"SPLITDUPLEX": 1, "SHARED": 2, "FATPIPE": 2})
    assert "sharing_policy FATPIPE for SHARED" in caplog.text
