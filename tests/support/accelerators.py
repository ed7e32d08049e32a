"""Platforms and tasks with accelerators."""

from support.inputs import idle, model, phase, rigid, star_xml

ACCELERATOR = {"accelerator": "true"}


def call(delay, **more):
    return {"type": "accelerator", "delay": delay, **more}


def alternating(pause, delay, times, nodes=1, submit=0, **more):
    return rigid(nodes, model(phase(idle(pause), call(delay), iterations=times)), submit, **more)


def star(nodes=4, accelerators=1, latency="0s"):
    """All hang on one switch, by links of 1 GB/s that carry both directions."""
    link = f'bandwidth="1GBps" latency="{latency}"'
    hosts = [('speed="1Gf"', {}, link)] * nodes
    return star_xml(hosts + [('speed="0f"', ACCELERATOR, link)] * accelerators)


def with_accelerators(platform, count, bandwidth="1GBps"):
    """Adds them to one of the platforms of `support.inputs`."""
    names = [f"a{number}" for number in range(count)]
    host = '<host id="{}" speed="0f"><prop id="accelerator" value="true"/></host>'.format
    gateway = "n1" if "topology=" in platform else "nroom_router"
    parts = []
    for name in names:
        hop = f'<link_ctn id="{name}_cable"/>'
        parts.append(f'<link id="{name}_cable" bandwidth="{bandwidth}"/>')
        if "<cluster" in platform:
            ends = f'src="room" dst="{name}_bay" gw_src="{gateway}" gw_dst="{name}"'
            parts.append(f'<zone id="{name}_bay" routing="Full">{host(name)}</zone>')
            parts.append(f"<zoneRoute {ends}>{hop}</zoneRoute>")
        else:
            parts.append(f'{host(name)}<route src="{name}" dst="switch">{hop}</route>')
    before, end, after = platform.rpartition("</zone>")
    return "".join([before, *parts, end, after])
