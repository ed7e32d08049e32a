"""Seeded scenarios in which jobs keep arriving on each other's links, on larger networks."""

import math

from support.inputs import platform_xml
from support.random_scenarios import RINGS, SHARES, UNIT, Scenario

PATTERNS = [*RINGS, "all_to_all", "all_to_all", "gather", "scatter", "halo", "irregular"]
FAT_TREES = ["2;4,6;1,2;1,1", "2;6,4;1,2;1,2", "3;4,3,2;1,2,2;1,1,2", "2;4,6;2,1;1,1", "1;24;1;1"]
DRAGONFLIES = ["2,1;2,1;2,1;3", "3,2;1,1;4,1;2", "2,1;3,2;2,1;2"]
NETWORKS = {
    "backbone": lambda rng: {"bb_bw": f"{rng.uniform(1, 4) * UNIT}Bps", "bb_lat": "3us"},
    "fat tree": lambda rng: {"topology": "FAT_TREE", "topo_parameters": rng.choice(FAT_TREES)},
    "dragonfly": lambda rng: {"topology": "DRAGONFLY", "topo_parameters": rng.choice(DRAGONFLIES)},
    "torus": lambda rng: {"topology": "TORUS", "topo_parameters": rng.choice(["4,3,2", "6,4"])},
    "fat pipe": lambda rng: {"bb_bw": f"{0.4 * UNIT}Bps", "bb_sharing_policy": "FATPIPE"},
}


class ContendedScenario(Scenario):
    """Few jobs run at a time, so that they are often alone, and fold, when another arrives."""

    def __init__(self, seed):
        super().__init__(3 * seed + 1)  # never binary

    def _platform(self):
        rng = self.rng
        self.kinds = ["cpu", "cpu", "cpu", "gpu", "idle", "sequence", "sequence"]
        self.has_async = rng.random() < 0.1
        self.has_pfs = rng.random() < 0.35
        self.kinds += ["pfs_write"] * self.has_pfs
        cluster = {"speed": f"{UNIT}f", "bw": f"{UNIT}Bps", "lat": rng.choice(["0s", "5us", "1ms"])}
        cluster |= list(NETWORKS.values())[self.seed // 3 % len(NETWORKS)](rng)
        if rng.random() < 0.3:
            cluster["limiter_link"] = f"{rng.uniform(1, 3) * UNIT}Bps"
        if rng.random() < 0.2:
            cluster["sharing_policy"] = "SHARED"
        props = {"num_gpus": 4, "flops_per_gpu": f"{UNIT}f", "gpu_to_gpu_bw": f"{8 * UNIT}Bps"}
        return platform_xml(24, props, f"{2 * UNIT}Bps" if self.has_pfs else None, **cluster)

    def _settings(self):
        return super()._settings() | {"allow_oversubscription": False}

    def _task(self, depth, size):
        task, rng = super()._task(depth, 0), self.rng
        if task["type"] == "cpu" and rng.random() < 0.8:
            task["communication_pattern"] = rng.choice(PATTERNS)
            task["bytes"] = self._formula(UNIT / 2) + " * num_nodes"
        if "flops" in task:
            task["computation_pattern"] = rng.choice(SHARES[:2] * 2 + SHARES)
        return task

    def _job(self):
        job, rng = super()._job(), self.rng
        job["submit_time"] = rng.uniform(0, 120)
        for key in ("num_nodes", "num_nodes_min", "num_nodes_max"):
            if key in job:
                job[key] = math.ceil(job[key] * 1.8)
        return job
