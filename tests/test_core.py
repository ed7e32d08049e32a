"""The core as its caller steps it, and its sets of nodes against Python's own sets and lists."""

import random
from types import SimpleNamespace

import pytest
from support.inputs import timed

from elastisim_py.core.commands import Explain, Kill, Start
from elastisim_py.core.events import Ended, Started, Submitted
from elastisim_py.core.simulation import Simulation
from elastisim_py.experiments.run import prepare
from elastisim_py.formats.table_writer import TableWriter
from elastisim_py.model.errors import SchedulerError
from elastisim_py.model.host_names import HostLists, names_in, natural_key
from elastisim_py.model.nodes import Allocation, NodeList, NodeSet
from elastisim_py.project.request import Request
from elastisim_py.recording.wait_reasons import WaitRecorder


@pytest.fixture
def simulation(tmp_path):
    """Jobs of 100 s on three of four nodes, submitted at 0 and at 10 s."""
    (tmp_path / "log.swf").write_text(
        "".join(f"{n + 1} {10 * n} 0 100 3 -1 -1 3 200 -1 1 1 1 -1 1 -1 -1 -1\n" for n in range(2))
    )
    request = Request(jobs=tmp_path / "log.swf", nodes=4, scheduler="fcfs", out=tmp_path)
    return Simulation(prepare(request).scenario)


def on(*nodes):
    return Allocation(NodeList.of(nodes), 0)


def test_the_caller_steps_from_decision_to_decision(simulation):
    seen, state = [], simulation.state
    while (point := simulation.advance()) is not None:
        seen.append((point.time, [type(event) for event in point.events], state.nodes.free.size))
        waiting = [job for job in state.jobs.values() if job.attempt is None]
        fits = waiting and state.nodes.free.size >= 3
        simulation.apply([Start(waiting[0], on(3, 1, 2))] if fits else [])
    assert seen == [
        (0, [Submitted], 4),
        (10, [Started, Submitted], 1),
        (100, [Ended], 4),
        (200, [Started, Ended], 4),
    ]
    assert simulation.advance() is None


def test_commands_are_checked_and_kills_go_first(simulation):
    first = simulation.advance().cause.job
    simulation.apply([Start(first, on(0, 1, 2))])
    second = simulation.advance().cause.job
    simulation.apply([Start(second, on(0, 1, 2)), Kill(first)])
    assert (first.outcome, first.end_time, second.start_time) == ("killed", 10, 10)
    simulation.advance()
    with pytest.raises(SchedulerError, match="job 0 a start, but it is not pending"):
        simulation.apply([Start(first, on(0, 1, 2))])


def test_the_reasons_of_a_wait_add_up_to_it(simulation):
    lines = []
    writer = TableWriter({"wait_reasons": lines.append}, SimpleNamespace(nodes=()))
    recorder = WaitRecorder(writer, simulation.kernel)
    simulation.state.observers.append(recorder)
    first = simulation.advance().cause.job
    second = simulation.advance().cause.job
    simulation.apply([Start(first, on(0, 1, 2)), Explain(second, "Resources", "job 0, first")])
    simulation.advance()
    simulation.apply([Explain(second, "Priority"), Start(second, on(0, 1, 2))])
    assert lines[1:] == ["0,0,10,Unexplained,\n", '1,10,110,Resources,"job 0, first"\n']
    assert recorder.close() == {"mean_wait_by_reason": {"Resources": 50, "Unexplained": 5}}


def test_a_node_outside_the_machine_is_refused(simulation):
    job = simulation.advance().cause.job
    with pytest.raises(SchedulerError, match="the unknown node 4"):
        simulation.apply([Start(job, on(2, 3, 4))])


def test_a_known_run_time_ends_as_the_application_does(run):
    jobs = [timed(2, 10), timed(4, 7, 1, walltime=5), timed(1, 0, 2), timed(1, 3, 2, walltime=3)]
    ends = [list(run(jobs, shortcuts=on).job_statistics["End Time"]) for on in (True, False)]
    assert ends[0] == ends[1] == [10, 15, 15, 18]


def some_nodes(rng, among):
    """Stretches of neighbours, in any order."""
    nodes = [node for node in among if rng.random() < 0.6]
    cuts = sorted(rng.choices(range(len(nodes) + 1), k=3))
    pieces = [nodes[a:b] for a, b in zip([0, *cuts], [*cuts, len(nodes)], strict=True)]
    rng.shuffle(pieces)
    return [node for piece in pieces for node in piece]


@pytest.mark.parametrize("seed", range(5))
def test_ranges_of_nodes_act_as_lists_and_sets(seed):
    rng = random.Random(seed)
    free, expected = NodeSet([0, 30], 30), set(range(30))
    for _ in range(200):
        nodes = some_nodes(rng, range(30))
        count = rng.randint(0, len(nodes))
        others = rng.choice([some_nodes(rng, range(30)), nodes[count:], nodes[:count]])
        ranges, other_ranges = NodeList.of(nodes), NodeList.of(others)
        for found, listed in [
            (ranges.without(other_ranges), [node for node in nodes if node not in others]),
            (ranges.followed_by(other_ranges), nodes + others),
            (ranges.last(count), nodes[len(nodes) - count :]),
            (free.select(ranges.spans, inside=True), [n for n in nodes if n in expected]),
            (free.lowest(min(count, free.size)), sorted(expected)[:count]),
        ]:
            assert (found.spans, found.size) == (NodeList.of(listed).spans, len(listed))
        assert ranges.followed_by(other_ranges).has_repeats() == bool({*nodes} & {*others})
        assert free.has_all(other_ranges) == expected.issuperset(others)
        taken = [node for node in others if node in expected]
        returned = [node for node in nodes if node not in expected]
        free.remove(NodeList.of(taken))
        free.add(NodeList.of(returned))
        expected = expected.difference(taken).union(returned)
        assert free.in_order().spans == NodeList.of(sorted(expected)).spans


ODD_NAMES = ["007", "8", "9", "NA", "=a1", "a[1]", "a,b", "%41", "a-1", "a-2", "r1n09x", "r1n10x"]


@pytest.mark.parametrize("names", [[f"node{n}" for n in range(120)], [*ODD_NAMES, "r2n01x", "z"]])
def test_host_lists_give_their_names_back(names):
    rng, names = random.Random(0), sorted(names, key=natural_key)
    for _ in range(100):
        nodes = some_nodes(rng, range(len(names)))
        lists, former = HostLists(names), NodeList.of(nodes)
        text = lists.text(former)
        assert names_in(text) == [names[node] for node in nodes]
        kept = nodes[: rng.randint(1, len(nodes))]
        resized = NodeList.of(kept + some_nodes(rng, set(range(len(names))) - set(kept))[:3])
        changed = lists.changed_text(text, former, resized, former.spans_in_common(resized))
        assert changed == lists.text(resized)


def test_host_lists_read_as_slurm_writes_them():
    lists = HostLists([f"node{n}" for n in range(12)])
    assert lists.text(NodeList.of([0, 1, 2, 3, 8, 9, 10, 5])) == "node[0-3,8-10,5]"
    assert lists.text(NodeList.of([7])) == "node7"
