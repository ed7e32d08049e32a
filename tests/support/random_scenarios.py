"""Seeded scenarios over all task types, job types and kinds of platform, and a restless scheduler.

In a *binary* scenario every duration is a binary fraction, so that events fall on one instant all
the time, and exactly.
"""

import random

from elastisim_py.scheduling import InvocationType, JobState, JobType, NodeState
from support.inputs import PFS_LINKS, flexible, platform_xml, rigid, star_xml

UNIT = 2**30
NODES = 8
SHARES = ["uniform", "uniform", "all_ranks", "root_only", "even_ranks", "odd_ranks"]
RINGS = ["all_to_all", "ring", "ring_clockwise", "ring_counter_clockwise"]
TOPOLOGIES = {
    "crossbar": {},
    "half duplex": {"sharing_policy": "SHARED"},
    "limiter": {"limiter_link": f"{1.5 * UNIT}Bps"},
    "backbone": {"bb_bw": f"{2 * UNIT}Bps"},
    "fat tree": {"topology": "FAT_TREE", "topo_parameters": "2;4,2;1,2;1,1"},
    "torus": {"topology": "TORUS", "topo_parameters": "2,2,2"},
    "dragonfly": {"topology": "DRAGONFLY", "topo_parameters": "2,1;1,1;2,1;2"},
    "star": None,
}


class Scenario:
    def __init__(self, seed):
        self.seed = seed
        self.rng = rng = random.Random(seed)
        self.binary = seed % 3 == 0
        self.kinds = ["idle", "busy_wait", "cpu", "cpu", "gpu", "sequence", "sequence"]
        self.kinds += rng.choice([[], ["bb_read", "bb_write"]])
        self.has_async = not self.binary and rng.random() < 0.3
        self.platform = self._platform()
        self.settings = self._settings()
        self.jobs = [self._job() for _ in range(rng.randint(3, 7))]

    def _amount(self, scale=1):
        rng = self.rng
        return scale * (rng.choice([0.25, 0.5, 1, 2]) if self.binary else rng.uniform(0.1, 2))

    def _platform(self):
        rng = self.rng
        props = {"num_gpus": 4, "flops_per_gpu": f"{UNIT}f", "gpu_to_gpu_bw": f"{UNIT}Bps"}
        props |= {"node_local_bb": "true", "bb_read_bw": f"{2 * UNIT}Bps"}
        props |= {"bb_write_bw": f"{UNIT}Bps"}
        if not self.binary and rng.random() < 0.15:
            props |= {"wide_striping": "true", "flops_per_byte": "0.5f"}
        topology = TOPOLOGIES[rng.choice(["crossbar"] * 3 + ["star"] + list(TOPOLOGIES))]
        latency = "0s" if self.binary else rng.choice(["5us", "2ms"])
        self.has_pfs = rng.random() < 0.6
        self.kinds += ["pfs_read", "pfs_write"] * self.has_pfs
        if topology is not None:
            pfs = f"{2 * UNIT}Bps" if self.has_pfs else None
            cluster = {"speed": f"{UNIT}f", "bw": f"{UNIT}Bps", "lat": latency} | topology
            return platform_xml(NODES, props, pfs, latency, **cluster)
        hosts = [
            (
                f'speed="{rng.choice([1, 2]) * UNIT}f"',
                props,
                f'bandwidth="{rng.choice([1, 2]) * UNIT}Bps" latency="{latency}"',
            )
            for _ in range(NODES)
        ]
        storage = f"""<host id="pfs" speed="0f"><prop id="pfs_host" value="true"/></host>
            <link id="read" bandwidth="{UNIT}Bps"/><link id="write" bandwidth="{UNIT}Bps"/>
            <route src="pfs" dst="switch" symmetrical="NO"><link_ctn id="read"/></route>
            <route src="switch" dst="pfs" symmetrical="NO"><link_ctn id="write"/></route>"""
        return star_xml(hosts, storage * self.has_pfs)

    def _settings(self):
        rng = self.rng
        return {
            "scheduling_interval": self._amount(2),
            "min_scheduling_interval": rng.choice([0, 0, 0, 0.5]),
            "schedule_on_scheduling_point": rng.random() < 0.3,
            "schedule_on_reconfiguration": rng.random() < 0.5,
            "allow_oversubscription": rng.random() < 0.1,
            "forward_io_information": rng.random() < 0.5,
            "log_task_times": rng.random() < 0.7,
            "sensing": rng.random() < 0.6,
            "sensing_interval": self._amount(2),
        } | (PFS_LINKS if self.has_pfs else {})

    def _formula(self, scale):
        factors = ["1", "1", "factor"] + ([] if self.binary else ["(0.3 + 1/num_nodes)"])
        return f"{self._amount(scale)!r} * {self.rng.choice(factors)}"

    def _task(self, depth, size):
        rng = self.rng
        kind = rng.choice(self.kinds if depth < 2 else [k for k in self.kinds if k != "sequence"])
        task = {"type": kind, "name": f"{kind}{rng.randrange(10**6)}"}
        task["iterations"] = rng.choice([1, 1, 1, 2, 5 - depth, "2 * factor"])
        task["synchronized"] = rng.random() < 0.2
        pattern = rng.choice(["uniform", "uniform", "root_only"] if self.binary else SHARES)
        amount = self._formula(1 if kind in ("idle", "busy_wait") else UNIT)
        if size and rng.random() < 0.15:
            scale = 1 if kind in ("idle", "busy_wait") else UNIT
            pattern, amount = "vector", [rng.choice([0, 0.5, 1]) * scale for _ in range(size)]
        if kind == "sequence":
            return task | {"tasks": self._tasks(depth + 1, size)}
        if kind in ("idle", "busy_wait"):
            return task | {"delay": amount, "pattern": pattern}
        if kind not in ("cpu", "gpu"):
            is_async = self.has_async and rng.random() < 0.5
            return task | {"bytes": amount, "pattern": pattern, "async": is_async}
        parts = rng.choice(["flops", "bytes", "both", "both"])
        if parts != "bytes":
            task |= {"flops": amount, "computation_pattern": pattern}
        if parts != "flops":
            patterns = RINGS + ["gather", "scatter", "master_worker"] * (kind == "cpu")
            task["communication_pattern"] = rng.choice(RINGS[2:] if self.binary else patterns)
            task["bytes"] = self._formula(UNIT) + " * num_nodes * num_gpus_per_node" * self.binary
        return task | {"coupled": rng.random() < 0.4}

    def _tasks(self, depth, size):
        return [self._task(depth, size) for _ in range(self.rng.randint(1, 3 - (depth > 0)))]

    def _phase(self, size):
        rng = self.rng
        phase = {"tasks": self._tasks(0, size), "iterations": rng.choice([1, 2, 5, 9])}
        phase |= {"barrier": rng.random() < 0.6, "scheduling_point": rng.random() < 0.8}
        requests = [None, None, "phase_iteration % 4 == 3 ? 5 - num_nodes : num_nodes", "2*factor"]
        return phase | {"evolving_request": rng.choice(requests)}

    def _job(self):
        rng = self.rng
        kind = rng.choice(["rigid", "moldable", "malleable", "malleable", "evolving", "adaptive"])
        size = rng.randint(1, 4) if kind == "rigid" else 0
        model = {"phases": [self._phase(size) for _ in range(rng.randint(1, 2))]}
        for key in ("on_init", "on_reconfiguration", "on_expansion"):
            if rng.random() < 0.35:
                model[key] = {"tasks": self._tasks(1, size), "iterations": rng.choice([1, 2])}
        submit = self._amount(rng.randint(0, 8))
        more = {"walltime": rng.choice([0, 0, self._amount(32)])}
        if size:
            return rigid(size, model, submit, num_gpus_per_node=rng.choice([1, 2, 4]), **more)
        more |= {"num_gpus_per_node_min": 1, "num_gpus_per_node_max": 4}
        return flexible(rng.randint(1, 2), rng.randint(3, 6), model, submit, kind, **more)


class RestlessScheduler:
    """Starts, resizes, reorders, steers and kills at random, and keeps all that it was shown."""

    def __init__(self, scenario):
        self.rng = random.Random(scenario.seed)
        self.may_share = scenario.settings["allow_oversubscription"]
        self.seen = []

    def __call__(self, jobs, nodes, system):
        self._look(jobs, nodes, system)
        rng = self.rng
        free = [node for node in nodes if node.state is NodeState.FREE or self.may_share]
        rng.shuffle(free)
        for job in jobs:
            is_asking = system.get("job") is job and "evolving_request" in system
            if job.state is JobState.PENDING:
                self._start(job, free)
            elif job.state in (JobState.COMPLETED, JobState.KILLED):
                continue
            elif rng.random() < 0.004:
                job.kill()
            elif is_asking or rng.random() < 0.15:
                self._disturb(job, free)

    def _look(self, jobs, nodes, system):
        loads = [system.get(f"pfs_{way}_utilization", 0) / UNIT for way in ("read", "write")]
        facts = [system["invocation_type"], system.get("job_id"), system.get("evolving_request")]
        facts += [(job.state, job.completed_phases, sorted(job.assigned_node_ids)) for job in jobs]
        facts += [(node.state, [gpu.state for gpu in node.gpus]) for node in nodes]
        assert isinstance(facts[0], InvocationType)
        self.seen.append((system["time"], loads, facts))

    def _start(self, job, free):
        size = job.num_nodes or self.rng.randint(job.num_nodes_min, job.num_nodes_max)
        if size <= len(free):
            job.assign([free.pop() for _ in range(size)])
            job.assign_num_gpus_per_node(self.rng.choice([1, 2, 4]))
            job.update_runtime_argument("factor", 1)

    def _disturb(self, job, free):
        rng = self.rng
        move = rng.choice(["steer", "grow", "shrink", "reorder", "gpus"])
        size = len(job.assigned_nodes)
        if move == "steer" or job.type in (JobType.RIGID, JobType.MOLDABLE):
            job.update_runtime_argument("factor", rng.choice([0.5, 1, 2]))
        elif move == "grow" and free and size < job.num_nodes_max:
            job.assign(free.pop())
        elif move == "shrink" and size > job.num_nodes_min:
            job.remove(rng.choice(job.assigned_nodes))
        elif move == "reorder":
            job.assigned_nodes.reverse()
            job.modified = True
        elif move == "gpus":
            job.assign_num_gpus_per_node(rng.choice([1, 2, 4]))
