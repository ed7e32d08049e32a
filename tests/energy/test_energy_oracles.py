"""Our joules against those of SimGrid's plug-in, and of runs that Batsim has recorded."""

import csv
import json
import os
import random
import re

import pytest
from support.inputs import (
    SHARED,
    cpu,
    flexible,
    idle,
    model,
    needs_shared,
    phase,
    rigid,
    sequence,
    star_xml,
    traffic,
)
from support.schedulers import stack_up

from elastisim_py import read_results, simulate
from elastisim_py.experiments.pipe import Order
from elastisim_py.experiments.run import prepare
from elastisim_py.experiments.run import run as run_order
from elastisim_py.project.request import Request
from elastisim_py.scheduling import JobState, Node, NodeState

SEEDS = range(*map(int, os.environ.get("ELASTISIM_TEST_SEEDS", "0:8").split(":")))
BATSIM = SHARED / "data" / "energy" / "batsim"
NODES = 5


def by_plugin(folder, jobs, platform, scheduler, **settings):
    """The joules from the time 0 to the run's end, when SimGrid does all of the computing."""
    (folder / "for_plugin.xml").write_text(platform)
    flags, said = ["--log=host_energy.thresh:info", "--log=root.fmt:%.12r%e%m%n"], []
    request = Request(
        jobs=jobs,
        platform=folder / "for_plugin.xml",
        scheduler="function",
        settings={"shortcuts": False, **settings},
        out=folder / "plugin",
        simgrid_flags=("--cfg=plugin:host_energy", *flags),
    )
    order = Order(prepare(request, calls_back=True), True)
    assert run_order(order, said.append, scheduler, owns_process=False).error is None
    clock, joules = re.search(r"([\d.]+) Total energy consumption: (\S+)", str(said)).groups()
    # SimGrid's clock stops with its last activity, after which all nodes idle.
    idle_watts = sum(map(float, re.findall(r'wattage_per_state" value="([^:]+)', platform)))
    end = read_results(folder / "plugin").summary["metrics"]["makespan"]
    return float(joules) + idle_watts * (end - float(clock))


def random_platform(rng, *, is_even=False):
    hosts = []
    for _ in range(NODES):
        watts = [rng.uniform(50, 100), rng.uniform(80, 130), rng.uniform(150, 300)]
        del watts[1 : rng.choice([1, 1, 2])]
        speed, cores = 1 if is_even else rng.choice([1, 1.5]), rng.choice([2, 4, 6])
        props = {"wattage_per_state": ":".join(map(str, watts))}
        hosts.append((f'speed="{speed}Gf" core="{cores}"', props, 'bandwidth="1GBps" latency="0s"'))
    return star_xml(hosts)


def random_tasks(rng, kinds, depth=0):
    tasks = []
    for kind in rng.choices(kinds, k=rng.randint(2, 3)):
        amount, pattern = rng.uniform(0.1, 2), rng.choice(["uniform", "root_only", "odd_ranks"])
        if kind == "sequence" and not depth:
            tasks.append(sequence(*random_tasks(rng, kinds, 1), iterations=rng.randint(2, 4)))
        elif kind in ("idle", "busy_wait"):
            tasks.append(idle(amount, pattern) | {"type": kind})
        elif kind == "traffic":
            tasks.append(traffic(amount * 1e9, rng.choice(["ring", "gather", "all_to_all"])))
        elif kind == "coupled":
            # The plug-in misses the start of a task on several hosts, unless others end just then.
            both = {"bytes": rng.uniform(0.1, 4) * 1e9, "communication_pattern": "ring"}
            tasks += [cpu(1e8, synchronized=True), cpu(amount * 1e9, pattern, coupled=True, **both)]
        else:
            tasks.append(cpu(amount * 1e9, pattern))
    return tasks


def random_jobs(rng, kinds, most_nodes=4):
    jobs = []
    for number in range(6):
        phases = model(phase(*random_tasks(rng, kinds), iterations=6, barrier=rng.random() < 0.5))
        submit, walltime = number and rng.uniform(0, 20), rng.choice([0, 0, rng.uniform(3, 20)])
        jobs.append(flexible(rng.randint(1, 2), most_nodes, phases, submit, walltime=walltime))
    return jobs


def growing(jobs, nodes, system):
    free = [node for node in nodes if node.state is NodeState.FREE]
    for job in jobs:
        if job.state is JobState.PENDING and len(free) >= job.num_nodes_min:
            job.assign([free.pop() for _ in range(job.num_nodes_min)])
    for job in jobs:
        if job.state is JobState.RUNNING and free and len(job.assigned_nodes) < job.num_nodes_max:
            job.assign(free.pop())


KINDS = ["cpu", "cpu", "idle", "busy_wait", "traffic", "sequence"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["whole nodes", "coupled", "oversubscribed"])
def test_joules_are_those_of_simgrids_plugin(run, tmp_path, kind, seed):
    rng = random.Random(seed)
    platform = random_platform(rng, is_even=kind == "coupled")
    jobs = random_jobs(rng, KINDS + ["coupled"] * 3 * (kind == "coupled"))
    scheduler = stack_up if kind == "oversubscribed" else growing
    settings = {
        "allow_oversubscription": scheduler is stack_up,
        "schedule_on_reconfiguration": False,
    }
    expected = by_plugin(tmp_path, jobs, platform, scheduler, **settings)
    for shortcuts in True, False:
        results = run(jobs, platform, scheduler, shortcuts=shortcuts, **settings)
        assert results.summary["metrics"]["energy"] == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("seed", SEEDS)
def test_jobs_on_their_own_cores_draw_what_the_plugin_gives_as_many_ranks(run, tmp_path, seed):
    """SimGrid cannot set cores aside, so there a job on two cores is two jobs on one each."""
    rng = random.Random(seed)
    platform = re.sub(r'core="\d"', 'core="8"', random_platform(rng))
    kinds = ["cpu", "cpu", "idle", "sequence"]
    sharing, single = [], []
    for number in range(4):
        tasks, cores, nodes = random_tasks(rng, kinds), rng.randint(1, 2), rng.randint(1, 3)
        submit, phases = number and rng.uniform(0, 9), model(phase(*tasks, iterations=9))
        single += [rigid(nodes, phases, submit)] * cores
        scaled = re.sub(r'"flops": ([^,]+)', rf'"flops": "\1 * {cores}"', json.dumps(phases))
        sharing.append(rigid(nodes, json.loads(scaled), submit, resources={"cores": cores}))
    expected = by_plugin(tmp_path, single, platform, stack_up, allow_oversubscription=True)
    for shortcuts in True, False:
        results = run(sharing, platform, stack_up, shortcuts=shortcuts)
        assert results.summary["metrics"]["energy"] == pytest.approx(expected, rel=1e-8)


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def hosts_in(text):
    spans = [[int(end) for end in span.split("-")] for span in text.split()]
    return [host for span in spans for host in range(span[0], span[-1] + 1)]


@needs_shared
@pytest.mark.parametrize(
    ("name", "joules"),
    [
        ("easy", 48_909_070.4),
        ("opportunistic_shutdown", 35_848_025.09),
        ("inertial_shutdown", 29_002_113.76),
    ],
)
def test_batsims_starts_and_power_changes_give_its_joules(tmp_path, name, joules):
    # The runs used the first 32 of the platform's hosts.
    unused = r'(?s)<host id="host(3[2-9]|[4-9]\d|1\d\d)".*?</host>'
    (tmp_path / "platform.xml").write_text(
        re.sub(unused, "", (BATSIM / "platform.xml").read_text())
    )
    recorded = rows_of(BATSIM / name / "out_jobs.csv")
    recorded.sort(key=lambda row: float(row["submission_time"]))
    steps = [
        (float(row["time"]), row["new_pstate"], hosts_in(row["machine_id"]))
        for row in rows_of(BATSIM / name / "out_pstate_changes.csv")
        if row["new_pstate"] in ("-1", "-2")
    ]
    starts = [
        (float(row["starting_time"]), number, hosts_in(row["allocated_resources"]))
        for number, row in enumerate(recorded)
    ]
    starts.sort(key=lambda start: start[0])

    def replay(jobs, nodes, system):
        """A power change has only six digits, so it is made at the event that those stand for."""
        now, hosts = system["time"], sorted(nodes, key=lambda node: node.position)
        free = {n.position for n in nodes if n.state is NodeState.FREE and n.power_state == "on"}
        wanted = set()
        for start in [start for start in starts[:40] if start[0] <= now + 1e-5]:
            if start[1] < len(jobs) and free.issuperset(start[2]) and wanted.isdisjoint(start[2]):
                jobs[start[1]].assign([hosts[host] for host in start[2]])
                starts.remove(start)
            wanted.update(start[2])
        for step in [step for step in steps[:20] if step[0] == float(f"{now:.6g}")]:
            if step[1] == "-2" and (free - wanted).issuperset(step[2]):
                switch = Node.switch_off
            elif step[1] == "-1" and all(hosts[host].power_state == "off" for host in step[2]):
                switch = Node.switch_on
            else:
                continue
            for host in step[2]:
                switch(hosts[host])
            steps.remove(step)
        due = [start[0] for start in starts[:40]] + [s[0] for s in steps[:20] if s[0] % 60 == 0]
        if later := [time for time in due if time > now + 1e-5]:
            system["cluster"].wake_at(min(later))

    results = simulate(
        jobs=BATSIM / "medium_late.json", platform=tmp_path / "platform.xml", scheduler=replay
    )
    assert not steps
    assert results.summary["metrics"]["energy"] == pytest.approx(joules, rel=1e-6)
    by_job = [float(row["consumed_energy"]) for row in recorded]
    assert list(results.job_details["Energy"]) == pytest.approx(by_job, rel=1e-6)
