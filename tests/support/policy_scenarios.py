"""Seeded jobs of all types, and a machine with rules, for the built-in policies."""

from support.inputs import GPUS, flexible, idle, io, model, phase, rigid, star_xml

PARTITIONS = [
    {"name": "short", "nodes": "n[0-7]", "max_walltime": 600, "max_running_jobs_per_user": 2},
    {"name": "long", "nodes": "n[4-11]", "max_nodes": 6},
]
WINDOWS = [{"nodes": "n[2-5]", "start": 300, "end": 450}, {"start": 900, "end": 1000}]


def random_jobs(rng, gpus=(0,)):
    jobs = []
    for number in range(50):
        least, preferred, most = sorted(rng.choice([1, 1, 1, 2, 3, 4, 6, 8]) for _ in range(3))
        tasks = [idle(f"{rng.uniform(2, 20)} * (0.2 + 1 / num_nodes)")]
        tasks += [io("pfs_write", 4e9, "all_ranks")] * (rng.random() < 0.3)
        request = rng.choice([None, "num_nodes + (phase_iteration % 2 ? 2 : -1)"])
        steps = phase(*tasks, iterations=rng.randint(1, 12), evolving_request=request)
        application = model(steps, on_reconfiguration=phase(idle(rng.choice([0, 3]))))
        more = {"name": f"j{number}", "attributes": {"user": rng.choice("abc")}}
        more["walltime"] = rng.choice([30, 200, 500, 800])
        if number and rng.random() < 0.1:
            more["depends_on"] = f"j{rng.randrange(number)}"
        kind = rng.choice(["rigid", "rigid", "moldable", "malleable", "evolving", "adaptive"])
        submit, count = 15 * number + rng.random(), rng.choice(gpus)
        if kind == "rigid":
            jobs.append(rigid(preferred, application, submit, num_gpus_per_node=count, **more))
        else:
            more |= {"num_gpus_per_node_min": count, "num_gpus_per_node_max": count}
            jobs.append(
                flexible(least, most, application, submit, kind, num_nodes_pref=preferred, **more)
            )
    return jobs


def mixed_platform():
    hosts = [('speed="1Gf"', GPUS if n % 4 else {}, 'bandwidth="1GBps"') for n in range(12)]
    storage = """<host id="pfs" speed="0f"><prop id="pfs_host" value="true"/></host>
        <link id="read" bandwidth="1GBps"/><link id="write" bandwidth="1GBps"/>
        <route src="pfs" dst="switch" symmetrical="NO"><link_ctn id="read"/></route>
        <route src="switch" dst="pfs" symmetrical="NO"><link_ctn id="write"/></route>"""
    return star_xml(hosts, storage)
