"""Adds checkpoints and failures to a random scenario, and interruptions to its scheduler."""

import random

from elastisim_py.scheduling import JobState


def with_interruptions(scenario):
    rng, amount = scenario.rng, scenario._amount
    for job in scenario.jobs:
        if rng.random() < 0.8:
            cost, restart = (rng.choice([0, amount(), amount()]) for _ in range(2))
            interval = rng.choice([0, amount(2), amount(8), amount(8)])
            job["checkpoint"] = {"interval": interval, "cost": cost, "restart": restart}
        for key in ("on_checkpoint", "on_restart"):
            if rng.random() < 0.25:
                job["application_model"][key] = {"tasks": scenario._tasks(2, 0)}
        if job["type"] == "malleable" and rng.random() < 0.7:
            job["on_failure"] = "shrink"
    if rng.random() < 0.5:
        failures = {"mtbf": 200, "repair": rng.choice([0, 5]), "seed": scenario.seed}
        scenario.settings["failures"] = failures | {"max_attempts": 4}
    return scenario


def interrupting(kind):
    """A scheduler of that kind, which at some of its calls interrupts or resumes a job instead."""

    class Interrupting(kind):
        def __init__(self, scenario):
            super().__init__(scenario)
            self.dice = random.Random(scenario.seed)
            self.requeues = 8

        def __call__(self, jobs, nodes, system):
            dice, cluster = self.dice, system["cluster"]
            running, suspended = list(cluster.running_jobs), list(cluster.suspended_jobs)
            taken = {node for job in running for node in job.assigned_nodes}
            taken |= {node for node in nodes if node.assigned_jobs}
            ready = [job for job in suspended if taken.isdisjoint(job.assigned_nodes)]
            if ready and dice.random() < 0.4:
                dice.choice(ready).resume()
            elif running and dice.random() < (0.2 if system.get("job") in running else 0.08):
                stopped = [job for job in running if job is system.get("job")]
                self._interrupt(dice.choice(stopped or running + suspended))
            else:
                up = [node for node in nodes if node.health == "up"]
                super().__call__([job for job in jobs if not job.is_suspended], up, system)
                return
            self._look(jobs, nodes, system)

        def _interrupt(self, job):
            dice = self.dice
            if dice.random() < 0.3:
                job.update_runtime_argument("factor", dice.choice([0.5, 1, 2]))
            if self.requeues and dice.random() < 0.5:
                self.requeues -= 1
                job.requeue(notice=dice.choice([False, True, True, 1.0]))
            elif not job.is_suspended and job.state is not JobState.PENDING:
                job.suspend()

    return Interrupting
