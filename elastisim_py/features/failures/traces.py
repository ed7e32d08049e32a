"""Reads traces of node failures: a plain table, Los Alamos's table, and InfiniteHBD's events."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from elastisim_py.formats.documents import parse_json
from elastisim_py.formats.fields import Fields, is_list
from elastisim_py.formats.files import InputFiles, is_parquet
from elastisim_py.formats.findings import UnreadableError
from elastisim_py.formats.text_tables import (
    NoHeaderError,
    as_durations,
    as_numbers,
    as_times,
    column_key,
    decimal_mark,
    is_day_first,
    is_missing,
    read_table,
)
from elastisim_py.formats.text_tables.cells import refuse_first
from elastisim_py.formats.units import parse_time
from elastisim_py.model.errors import InputError, listed
from elastisim_py.model.host_names import natural_key
from elastisim_py.model.platform import Health

DAY = 86400.0

_COLUMNS = {
    "node": "node nodes nodename nodeid nodelist host hostname",
    "start": "start starts starttime timestart begin from",
    "end": "end ends endtime timeend until to",
    "duration": "duration durations",
    "state": "state",
}
_LANL_COLUMNS = {
    "node": "nodenumz",
    "start": "probstarted",
    "duration": "downtime",
    "system": "system",
    "size": "nodes",
}
_STATES = {"": Health.DOWN, "down": Health.DOWN}
_STATES |= dict.fromkeys(["draining", "drain", "drained"], Health.DRAINING)
_FOR_EVER = ["inf", "infinity", "never"]
_DATE = r"\d[-/.]\d+[-/.]\d|\d{8}T\d|\d.*[a-zA-Z]{3}|[a-zA-Z]{3}.*\d|^(?:19|20)\d{10}(?:\d\d)?$"
_WITH_UNIT = r"(?i)[\d.]+ ?(?:[wdhms]|min|ms)"


class Fault(NamedTuple):
    """An outage as its trace states it. `place` is its file and line."""

    place: str
    nodes: str
    start: float
    end: float
    health: Health = Health.DOWN


class Trace(NamedTuple):
    """If it `has_dates`, its times are Unix seconds.

    One that `is_foreign` is from another cluster than the simulated one, of `size` nodes if known.
    """

    faults: list[Fault]
    has_dates: bool = False
    is_foreign: bool = False
    size: int = 0


def read_trace(path: Path, files: InputFiles, system: str, zone: str) -> Trace:
    """`zone` is that of a plain table's dates. Raises `InputError`."""
    text = None
    if is_parquet(path):
        files.add_hash(path)
    elif (text := files.read_text(path)) is None:
        raise InputError  # the findings have the cause
    if text and re.match(r"\s*(\[\s*[\]{]|\{)", text):
        trace = _read_events(path, text, files)
    else:
        table = _read_table(path, text)
        if "probstarted" in map(column_key, table.columns):
            return _read_lanl(path, _columns(table, _LANL_COLUMNS), system)
        trace = _read_plain(path, _columns(table, _COLUMNS), zone)
    if system:
        raise InputError(f"{path}: 'system' is only for Los Alamos's table, which this is not")
    return trace


def _read_table(path: Path, text: str | None) -> pd.DataFrame:
    try:
        table = read_table(path, _is_header, text=text)
    except NoHeaderError:
        table = pd.DataFrame()
    if not _is_header(list(table.columns)):
        raise InputError(f"{path}:1: expected the columns node, start, and end or duration")
    return table


def _is_header(names: list[str]) -> bool:
    keys = set(map(column_key, names))
    found = {role for role, spellings in _COLUMNS.items() if keys & set(spellings.split())}
    is_plain = {"node", "start"} <= found and bool(found & {"end", "duration"})
    return is_plain or keys >= set(_LANL_COLUMNS.values())


def _columns(table: pd.DataFrame, roles: dict[str, str]) -> dict[str, pd.Series[str]]:
    """The column that has each role, or a blank one."""
    names = {column_key(name): name for name in table.columns}
    blank = pd.Series("", table.index, dtype="str")
    return {
        role: next((table[names[key]] for key in keys.split() if key in names), blank)
        for role, keys in roles.items()
    }


def _refuse(cells: pd.Series[str], are_wrong: pd.Series[bool], path: Path, cause: str) -> None:
    if are_wrong.any():
        refuse_first(cells[are_wrong], path, cause)


def _read_plain(path: Path, cells: dict[str, pd.Series[str]], zone: str) -> Trace:
    is_date = cells["start"].str.contains(_DATE) & ~cells["start"].str.fullmatch(_WITH_UNIT)
    share = is_date.mean()  # most rows decide, so that the odd one is refused; at a tie, the first
    has_dates = bool(is_date.iloc[0] if share == 0.5 else share > 0.5)
    mark = decimal_mark(cells[role] for role in ("start", "end", "duration"))
    times = {"duration": _seconds(cells["duration"], path, mark)}
    if has_dates:
        day_first = is_day_first([cells["start"], cells["end"]], path)
        _refuse(cells["start"], ~is_date, path, "but other rows have a date")
        for role in ("start", "end"):
            stated = cells[role].where(~cells[role].str.lower().isin(_FOR_EVER), "")
            times[role] = as_times(stated, path, day_first=day_first, zone=zone)
    else:
        times |= {role: _seconds(cells[role], path, mark) for role in ("start", "end")}
    start, stated_end, by_duration = (
        times["start"],
        times["end"],
        times["start"] + times["duration"],
    )
    states = cells["state"].str.lower()
    _refuse(cells["node"], cells["node"] == "", path, "but each row needs a node")
    _refuse(cells["start"], start.isna(), path, "but each row needs a start")
    _refuse(cells["end"], stated_end < start, path, "which is before the start")
    _refuse(cells["duration"], (stated_end - by_duration).abs() > 1, path, "unlike end - start")
    _refuse(cells["state"], ~states.isin(_STATES), path, "neither down nor draining")
    end = stated_end.fillna(by_duration).fillna(math.inf)
    faults = map(Fault, _places(path, start), cells["node"], start, end, states.map(_STATES))
    return Trace(list(faults), has_dates)


def _places(path: Path, column: pd.Series[float]) -> list[str]:
    return [f"{path}:{line}" for line in column.index]


def _seconds(cells: pd.Series[str], path: Path, mark: str) -> pd.Series[float]:
    """NaN for a time that is not stated, or never comes."""
    seconds = as_durations(cells, path, mark=mark)
    is_stated = ~(is_missing(cells) | cells.str.lower().isin(_FOR_EVER))
    for line, text in cells[is_stated & ~(seconds >= 0)].items():
        try:
            seconds.loc[line] = parse_time(text)  # type: ignore[call-overload]
        except ValueError:
            refuse_first(cells[cells.index == line], path, "not a time such as 90, 2h or 1:30:00")
    return seconds


def _read_lanl(path: Path, cells: dict[str, pd.Series[str]], system: str) -> Trace:
    systems = sorted(set(cells["system"]), key=natural_key)
    if system not in systems and (system or len(systems) > 1):
        raise InputError(f"{path}: set failures.system to one of its {listed(systems, 30)}")
    if system:
        cells = {role: column[cells["system"] == system] for role, column in cells.items()}
    _refuse(cells["node"], is_missing(cells["node"]), path, "so no node can be failed for it")
    start = as_times(cells["start"], path, day_first=False)
    # The dates are local, and so an hour off across a change of the clocks; the minutes are not.
    minutes = as_numbers(cells["duration"], path)
    _refuse(cells["start"], start.isna(), path, "but each row needs a start")
    _refuse(cells["duration"], ~(minutes >= 0), path, "not a number of minutes")
    faults = map(Fault, _places(path, start), cells["node"], start, start + 60 * minutes)
    size = np.nan_to_num(as_numbers(cells["size"], path, whole=True).max())
    return Trace(list(faults), has_dates=True, is_foreign=True, size=int(size))


def _read_events(path: Path, text: str, files: InputFiles) -> Trace:
    """A node is down while more of its faults have started than ended, whichever ends first."""
    try:
        entries = parse_json(text)
    except UnreadableError as error:
        raise InputError(f"{path}{error.position}: {error}") from None
    if not is_list(entries):
        raise InputError(f"{path}:1: expected a list of node_id, event_time and event_type")
    findings, events = files.findings, []
    refusals = findings.refusals
    lines = _lines_of_entries(text)
    for entry in entries:
        place = f"{path}:{lines.pop() if lines else 1}"
        if fields := Fields.of(entry, place, "", findings):
            ends = fields.choice("event_type", {"fault_start": False, "fault_end": True})
            events.append((fields.number("event_time") * DAY, ends, fields.text("node_id"), place))
    if findings.refusals > refusals:
        raise InputError  # the findings have the causes
    faults: list[Fault] = []
    under_way: dict[str, list[Fault]] = defaultdict(list)
    for time, ends, node, place in sorted(events):
        if not ends:
            under_way[node].append(Fault(place, node, time, math.inf))
        elif under_way[node]:
            faults.append(under_way[node].pop()._replace(end=time))
        else:
            raise InputError(f"{place}: a fault of {node[:60]!r} ends, but none has started")
    faults += [fault for unrepaired in under_way.values() for fault in unrepaired]
    return Trace(faults, is_foreign=True)


def _lines_of_entries(text: str) -> list[int]:
    """The line on which each mapping of a JSON list begins, the last first."""
    lines, line, depth = [], 1, 0
    for token in re.findall(r'"(?:[^"\\]|\\.)*+"|[{}\n]', text):
        if token == "{" and not depth:
            lines.append(line)
        line += token == "\n"
        depth += {"{": 1, "}": -1}.get(token, 0)
    return lines[::-1]
