"""Puts a trace's outages on the nodes and the clock of a run."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from operator import itemgetter
from pathlib import Path

from elastisim_py.features.failures.settings import Failures, Replay
from elastisim_py.features.failures.traces import DAY, Trace, read_trace
from elastisim_py.formats.text_tables import as_time
from elastisim_py.formats.units import parse_time
from elastisim_py.model.errors import InputError, did_you_mean
from elastisim_py.model.host_names import natural_key
from elastisim_py.model.platform import Platform
from elastisim_py.model.site_rules import expand_hosts
from elastisim_py.project.inputs import Inputs

_LEAST_UNIX_TIME = 5e8  # in 1985; no run is 16 years long

Note = Callable[[str], None]


def read_replay(path: Path, failures: Failures, inputs: Inputs) -> Replay:
    """Raises `InputError`."""
    assert inputs.platform is not None
    assert inputs.workload is not None
    note = partial(inputs.findings.note, str(path))
    epoch = inputs.workload.origin.get("epoch")
    zone = inputs.workload.origin.get("zone") or inputs.options.log.zone
    trace = read_trace(path, inputs.files, failures.system, zone)
    if not trace.faults:
        note("it lists no failure")
        return Replay()
    if failures.trace_start:
        place = inputs.place("failures.trace_start")
        zero = _stated_zero(trace, failures.trace_start, "" if trace.is_foreign else zone, place)
    else:
        zero = _usual_zero(trace, None if trace.is_foreign or failures.trace_nodes else epoch, note)
    if trace.is_foreign or failures.trace_nodes:
        size, place = failures.trace_nodes, inputs.place("failures.trace_nodes")
        nodes = _foreign_nodes(trace, size, len(inputs.platform.nodes), note, place)
    else:
        nodes = _own_nodes(trace, inputs.platform)
    faults = [fault for fault in trace.faults if fault.end > zero or fault.start == zero]
    if past := len(trace.faults) - len(faults):
        note(f"{past:,} of its {len(trace.faults):,} outages are over before the run begins")
    outages = (
        (node, max(0.0, fault.start - zero), fault.end - zero, fault.health)
        for fault in faults
        for node in nodes[fault.nodes]
    )
    return Replay(tuple(sorted(outages, key=itemgetter(1, 0, 2))))


def _stated_zero(trace: Trace, text: str, zone: str, place: str) -> float:
    try:
        if not trace.has_dates:
            return parse_time(text)
        with suppress(ValueError):
            return _first_midnight(trace) + parse_time(text)
        return as_time(text, zone)
    except (ValueError, InputError) as error:
        raise InputError(f"{place}: {error}") from None


def _first_midnight(trace: Trace) -> float:
    return min(fault.start for fault in trace.faults) // DAY * DAY


def _usual_zero(trace: Trace, epoch: float | None, note: Note) -> float:
    """`epoch` is the Unix time at which the jobs' log begins, if the trace is of its cluster."""
    is_unix = min(fault.start for fault in trace.faults) >= _LEAST_UNIX_TIME
    if epoch and (trace.has_dates or is_unix):
        return epoch
    if trace.has_dates:
        zero = _first_midnight(trace)
        date = f"{datetime.fromtimestamp(zero, UTC):%Y-%m-%d}"
        note(f"the run begins with its first day, {date}; failures.trace_start sets another time")
        return zero
    if is_unix:
        note("warning: its times look like Unix times, but count from the run's start")
    return 0.0


def _own_nodes(trace: Trace, platform: Platform) -> dict[str, list[int]]:
    """The nodes that each cell means: by name, as a host list, or by number."""
    by_name = {node.name: number for number, node in enumerate(platform.nodes)}
    numbers = by_name
    if not any(map(str.isdecimal, by_name)):
        numbers = {str(number): number for number in by_name.values()} | by_name
    nodes: dict[str, list[int]] = {}
    for fault in trace.faults:
        if fault.nodes in nodes:
            continue
        try:
            names = [fault.nodes] if fault.nodes in numbers else expand_hosts(fault.nodes)
        except ValueError as error:
            raise InputError(f"{fault.place}: {error}") from None
        if unknown := next((name[:80] for name in names if name not in numbers), None):
            hint = did_you_mean(unknown, list(by_name)[:10_000]).rstrip("?")
            raise InputError(
                f"{fault.place}: the machine has no compute node {unknown!r}{hint}"
                f"{'?' if hint else '.'} For another cluster's trace, set failures.trace_nodes"
            )
        nodes[fault.nodes] = [numbers[name] for name in names]
    return nodes


def _foreign_nodes(
    trace: Trace, stated_size: int | None, machine: int, note: Note, place: str
) -> dict[str, list[int]]:
    """The machine stands for the first nodes of the traced cluster, so each fails as often."""
    names = sorted({fault.nodes for fault in trace.faults}, key=natural_key)
    if stated_size and stated_size < len(names):
        raise InputError(f"{place}: it is {stated_size:,}, but the trace names {len(names):,}")
    size = stated_size or max(trace.size or machine, len(names))
    if not (stated_size or trace.size):
        note(
            f"it names {len(names):,} nodes, but none that never failed. Its cluster is taken to "
            f"have {size:,}; if it had more, set failures.trace_nodes, or nodes fail too often"
        )
    if all(name.isdecimal() and len(name) < 10 and int(name) < size for name in names):
        numbers = {name: int(name) for name in names}
    else:
        numbers = {name: rank * size // len(names) for rank, name in enumerate(names)}
    if size > machine:
        kept = sum(numbers[fault.nodes] < machine for fault in trace.faults)
        share = f"{kept:,} of its {len(trace.faults):,} outages"
        note(f"the machine stands for {machine:,} of its {size:,} nodes, which have {share}")
    elif size < machine:
        note(f"it covers {size:,} of the machine's {machine:,} nodes; the others do not fail by it")
    return {name: [number] if number < machine else [] for name, number in numbers.items()}
