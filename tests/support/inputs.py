"""Short ways to write platforms, tasks and jobs, with round numbers that make sums easy."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
CASES = ROOT / "tests" / "conformance" / "cases"
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is not here")

GPUS = {"num_gpus": 4, "flops_per_gpu": "1Gf", "gpu_to_gpu_bw": "1GBps"}
DISKS = {"node_local_bb": "true", "bb_read_bw": "2GBps", "bb_write_bw": "1GBps"}
STRIPES = DISKS | {"wide_striping": "true"}
PFS_LINKS = {"pfs_read_links": ["read"], "pfs_write_links": ["write"]}


def props_xml(props):
    return "".join(f'<prop id="{key}" value="{value}"/>' for key, value in props.items())


def platform_xml(nodes=4, props=None, pfs="1GBps", pfs_latency="0s", **cluster):
    """By default 1 Gflop/s nodes and 1 GB/s links without latency."""
    attributes = {"speed": "1Gf", "bw": "1GBps", "lat": "0s"} | cluster
    listed = " ".join(f'{key}="{value}"' for key, value in attributes.items())
    gateway = "n0" if "topology" in cluster else "nroom_router"
    storage = f"""
    <zone id="storage" routing="Full">
      <host id="pfs" speed="0f"><prop id="pfs_host" value="true"/></host>
    </zone>
    <link id="read" bandwidth="{pfs}" latency="{pfs_latency}"/>
    <link id="write" bandwidth="{pfs}" latency="{pfs_latency}"/>
    <zoneRoute src="storage" dst="room" gw_src="pfs" gw_dst="{gateway}" symmetrical="NO">
      <link_ctn id="read"/></zoneRoute>
    <zoneRoute src="room" dst="storage" gw_src="{gateway}" gw_dst="pfs" symmetrical="NO">
      <link_ctn id="write"/></zoneRoute>"""
    return f"""<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <zone id="site" routing="Full">
    <cluster id="room" prefix="n" suffix="" radical="0-{nodes - 1}" {listed}>
      {props_xml(props or {})}
    </cluster>{storage if pfs else ""}
  </zone>
</platform>
"""


def star_xml(hosts, extra=""):
    """`hosts` is a list of (attributes, properties, link attributes), around one switch."""
    lines = ['<platform version="4.1"><zone id="room" routing="Floyd"><router id="switch"/>']
    for number, (attributes, props, link) in enumerate(hosts):
        lines.append(f'<host id="n{number}" {attributes}>{props_xml(props)}</host>')
        lines.append(f'<link id="l{number}" {link}/>')
        lines.append(f'<route src="n{number}" dst="switch"><link_ctn id="l{number}"/></route>')
    return "\n".join([*lines, extra, "</zone></platform>"])


def idle(delay, pattern="uniform", **more):
    return {"type": "idle", "delay": delay, "pattern": pattern, **more}


def cpu(flops, pattern="uniform", **more):
    return {"type": "cpu", "flops": flops, "computation_pattern": pattern, **more}


def gpu(flops, pattern="uniform", **more):
    return cpu(flops, pattern, **more) | {"type": "gpu"}


def traffic(size, pattern, kind="cpu", **more):
    return {"type": kind, "bytes": size, "communication_pattern": pattern, **more}


def io(kind, size, pattern="uniform", asynchronous=False, **more):
    return {"type": kind, "bytes": size, "pattern": pattern, "async": asynchronous, **more}


def sequence(*tasks, **more):
    return {"type": "sequence", "tasks": list(tasks), **more}


def phase(*tasks, **more):
    return {"tasks": list(tasks), **more}


def model(*parts, **more):
    """From phases, or from the tasks of a single phase."""
    phases = [phase(*parts)] if parts and "type" in parts[0] else list(parts)
    return {"phases": phases, **more}


def rigid(nodes, application, submit=0, **more):
    job = {"type": "rigid", "submit_time": submit, "num_nodes": nodes}
    return job | {"application_model": application} | more


def flexible(least, most, application, submit=0, kind="malleable", **more):
    job = {"type": kind, "submit_time": submit, "num_nodes_min": least, "num_nodes_max": most}
    return job | {"application_model": application} | more


def timed(nodes, seconds, submit=0, **more):
    """A rigid job whose walltime is exact."""
    return rigid(nodes, model(idle(seconds)), submit, **{"walltime": seconds} | more)


def known(nodes, seconds, submit=0, **more):
    """A rigid job of known length, as from a log."""
    return rigid(nodes, model(idle("run_time")), submit, arguments={"run_time": seconds}, **more)


def write_project(folder, jobs, platform=None, **settings):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "jobs.json").write_text(json.dumps({"jobs": jobs}, indent=1))
    (folder / "platform.xml").write_text(platform or platform_xml())
    configuration = {
        "jobs_file": "jobs.json",
        "platform_file": "platform.xml",
        "schedule_on_job_submit": True,
        "schedule_on_job_finalize": True,
    }
    (folder / "configuration.json").write_text(json.dumps(configuration | settings))
    return folder / "configuration.json"
