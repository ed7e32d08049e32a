"""Reading platform files: the lines in messages, and XML as people write it."""

from pathlib import Path

import pytest
from support.inputs import model, platform_xml, rigid, traffic

from elastisim_py import InputError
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
