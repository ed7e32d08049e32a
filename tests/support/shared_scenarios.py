"""Seeded scenarios in which jobs share nodes, and a scheduler that crowds them onto few."""

from elastisim_py.scheduling import JobState, JobType
from support.inputs import props_xml, rigid
from support.random_scenarios import RestlessScheduler, Scenario


class SharedScenario(Scenario):
    """Nodes of 4 cores and 4 GPUs. Some jobs hold them whole, and some ask for totals."""

    def __init__(self, seed):
        super().__init__(3 * seed + 2)  # never binary

    def _platform(self):
        platform = super()._platform().replace("<cluster ", '<cluster core="4" ')
        if self.seed % 4 == 0 and "wide_striping" not in platform:
            self.kinds += ["bb_write"]
            stripes = props_xml({"wide_striping": "true", "flops_per_byte": "3f"})
            platform = platform.replace('<prop id="num_gpus"', stripes + '<prop id="num_gpus"')
        return platform.replace('<host id="n', '<host core="4" id="n')

    def _settings(self):
        return super()._settings() | {"allow_oversubscription": False, "sensing": True}

    def _job(self):
        job, rng = super()._job(), self.rng
        if job["type"] != "rigid" and rng.random() < 0.3:
            job = rigid(rng.randint(2, 3), job["application_model"], job["submit_time"])
            job["num_gpus_per_node"] = 2
        if rng.random() < 0.15:
            return job
        job = {key: value for key, value in job.items() if "gpus" not in key}
        job["resources"] = {"cores": rng.choice([0.25, 1, 1.5, 2]), "gpus": rng.choice([1, 1, 2])}
        if self.seed % 5 == 0 and rng.random() < 0.5:
            job["resources"]["gpus"] = 0.25
        if job["type"] == "rigid" and rng.random() < 0.7:
            tasks = job["num_nodes"] + rng.randint(0, job["num_nodes"])
            job["resources"] = {"total": {"gpus": tasks, "cores": tasks}}
        job["resources"]["exclusive"] = rng.random() < 0.1
        return job


class CrowdingScheduler(RestlessScheduler):
    """Takes the first nodes that have room. It places one job in a call, so it need not count."""

    def __call__(self, jobs, nodes, system):
        self._look(jobs, nodes, system)
        rng = self.rng
        live = [job for job in jobs if job.state not in (JobState.COMPLETED, JobState.KILLED)]
        for job in rng.sample(live, min(1, len(live))):
            roomy = [node for node in nodes if _has_room(job, node)]
            if job.state is JobState.PENDING:
                self._start(job, roomy[::-1])
            elif rng.random() < 0.01:
                job.kill()
            elif job.state is JobState.RUNNING and rng.random() < 0.3:
                self._disturb(job, [node for node in roomy if node not in job.assigned_nodes])

    def _start(self, job, free):
        size = job.num_nodes or self.rng.randint(job.num_nodes_min, job.num_nodes_max)
        if size <= len(free):
            total = (job.resources or {}).get("total")
            tasks = total and [1 + (rank < total["tasks"] - size) for rank in range(size)]
            job.assign([free.pop() for _ in range(size)], tasks=tasks)
            if not total:
                job.assign_num_gpus_per_node(job.num_gpus_per_node_max)
            job.update_runtime_argument("factor", 1)

    def _disturb(self, job, free):
        size = len(job.assigned_nodes)
        if job.type in (JobType.RIGID, JobType.MOLDABLE) or self.rng.random() < 0.3:
            job.update_runtime_argument("factor", self.rng.choice([0.5, 1, 2]))
        elif free and size < job.num_nodes_max:
            job.assign(free[0])
        elif size > job.num_nodes_min:
            job.remove(self.rng.choice(job.assigned_nodes))


def _has_room(job, node):
    if not job.resources or job.resources.get("exclusive"):
        return node.free == node.resources
    wanted = {"cores": 2, "gpus": 2} if "total" in job.resources else job.resources
    whole_gpus = node.free_gpus.count(1) if node.free_gpus else node.free["gpus"]
    return node.free["cores"] >= wanted["cores"] and whole_gpus >= wanted["gpus"]
