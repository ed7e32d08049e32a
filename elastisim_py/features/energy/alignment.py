"""Puts the series from files on the clock of a run, and checks that they cover it."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from elastisim_py.features.energy.series_files import ANOTHER_ZONE, Floats, SeriesFile, read_series
from elastisim_py.features.energy.settings import PowerKeys
from elastisim_py.formats.text_tables import as_time
from elastisim_py.formats.units import parse_time
from elastisim_py.model.errors import InputError
from elastisim_py.model.power import Series
from elastisim_py.model.text import counted
from elastisim_py.project.inputs import Inputs

_LONGEST_GAP = 86400.0  # after a longer one, nothing is known
_LEAST_REGULAR = 0.8  # of the spacings are equal in a series in which others are gaps
_PACKED_DATE = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_ZONE_HINT = "set power.zone, such as UTC or Europe/Berlin"


def series_in(paths: dict[str, Path], keys: PowerKeys, inputs: Inputs) -> dict[str, Series]:
    """By the key that names each file. Raises `InputError`."""
    columns = {"carbon": keys.carbon_column, "price": keys.price_column, "cap": ""}
    files = {
        kind: read_series(path, inputs.files, kind, columns[kind], keys.zone, keys.price_unit or "")
        for kind, path in paths.items()
    }
    common = max((file.times[0] for file in files.values() if file.has_dates), default=0.0)
    series = {}
    for kind, file in files.items():
        zero = _zero(file, float(common), keys, inputs)
        series[kind] = _on_clock(file, zero, kind, inputs)
    return series


def _zero(file: SeriesFile, common: float, keys: PowerKeys, inputs: Inputs) -> float:
    """The file's time at the run's time 0. From `common` on, all dated files have values."""
    assert inputs.workload is not None
    if re.fullmatch(_PACKED_DATE, keys.start):
        cause = f"{keys.start} may be a date or seconds; write it as 2023-06-05 or as 230d"
        raise InputError(f"{inputs.place('power.start')}: {cause}")
    with suppress(ValueError):
        return (common if file.has_dates else 0.0) + parse_time(keys.start)
    if not file.has_dates:
        if keys.start:
            inputs.findings.note(str(file.path), "it has no dates, so power.start does not move it")
        return 0.0
    if keys.start:
        return _stated_date(file, keys, inputs.place("power.start"))
    origin = inputs.workload.origin
    if (epoch := origin.get("epoch")) is None:
        remark = f"the run's time 0 is its {_date(common, file)}; power.start sets another date"
        inputs.findings.note(str(file.path), remark)
        return common
    if file.lack_zone:
        raise InputError(f"{file.path}: the time zone of its dates is unclear; {_ZONE_HINT}")
    if not (origin.get("zone") or origin.get("format") == "SWF"):  # that has Unix times
        remark = "it names no time zone, so power's series take its dates for UTC"
        inputs.findings.note(inputs.workload.source, f"warning: {remark}; see --timezone")
    return float(epoch)


def _stated_date(file: SeriesFile, keys: PowerKeys, place: str) -> float:
    """If neither it nor the file names a zone, they are in the same."""
    try:
        time = as_time(keys.start, keys.zone or file.zone)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    lacks_zone = not (keys.zone or file.zone) and time != as_time(keys.start, ANOTHER_ZONE)
    if lacks_zone != file.lack_zone:
        subject = f"{place}: its time zone" if lacks_zone else f"{file.path}: its dates' time zone"
        raise InputError(f"{subject} is unclear; {_ZONE_HINT}")
    return time


def _date(time: float, file: SeriesFile) -> str:
    if not (file.has_dates and 0 <= time < 1e11):
        return f"{time:,.0f} s"
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}{'' if file.lack_zone else ' UTC'}"


def _on_clock(file: SeriesFile, zero: float, kind: str, inputs: Inputs) -> Series:
    assert inputs.workload is not None
    submits = [job.submit_time for job in inputs.workload.jobs] or [0.0]
    first, last = zero + min(submits), zero + max(submits)
    is_known = ~np.isnan(file.values)
    times, values, ends = file.times[is_known], file.values[is_known], _ends(file.times)[is_known]
    whole = f"{_date(times[0], file)} to {_date(ends[-1], file)}"
    begin = int(np.searchsorted(times, first, side="right")) - 1
    times, values, ends = (each[max(0, begin) :] for each in (times, values, ends))
    gaps = times[1:] - ends[:-1] if kind != "cap" else np.zeros(0)
    if len(long_gaps := np.flatnonzero(gaps > _LONGEST_GAP)):
        count = long_gaps[0] + 1
        whole += f", but not from {_date(ends[count - 1], file)} to {_date(times[count], file)}"
        times, values, ends, gaps = times[:count], values[:count], ends[:count], gaps[: count - 1]
    end = np.inf if kind == "cap" else ends[-1]  # a cap holds until another comes
    if begin < 0 or last >= end:
        raise InputError(
            f"{file.path}: it covers {whole}, while jobs are submitted from {_date(first, file)} "
            f"to {_date(last, file)}; give another series, or move the run with power.start"
        )
    if len(short_gaps := np.flatnonzero(gaps > 1e-3)):
        how_many = counted(len(short_gaps), "gap")
        inputs.findings.note(
            str(file.path),
            f"warning: it has {how_many} of up to {gaps.max() / 3600:.3g} h, "
            f"the first at {_date(ends[short_gaps[0]], file)}; the value before a gap holds in it",
        )
    changes = np.concatenate([[True], values[1:] != values[:-1]])
    on_clock = tuple((times[changes] - zero).tolist())
    known_until = float(end - zero) if end < np.inf else None
    return Series(on_clock, tuple(values[changes].tolist()), known_until)


def _ends(times: Floats) -> Floats:
    """Until when each row holds: the next one, or in a regular series for the usual time."""
    spacings = np.diff(times)
    if not len(spacings):
        return np.array([np.inf])
    ends = np.append(times[1:], times[-1] + spacings[-1])
    usual = float(np.median(spacings))
    if np.mean(np.isclose(spacings, usual)) < _LEAST_REGULAR:
        return ends
    # Months differ in length, and so do the days on which the clocks change.
    return np.where(ends - times > 1.5 * usual, times + usual, ends)
