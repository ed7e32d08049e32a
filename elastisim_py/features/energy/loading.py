"""Applies the setting `power` to a run's other inputs."""

from __future__ import annotations

import math
from functools import partial
from itertools import pairwise
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from elastisim_py.features.energy.figures import HOW_TO_STATE, with_figures, without_faulty_figures
from elastisim_py.features.energy.results import has_figures
from elastisim_py.features.energy.settings import EnergySettings, PowerKeys
from elastisim_py.formats.fields import Fields, as_number, is_list, shown
from elastisim_py.formats.structs import read_closed_struct
from elastisim_py.formats.units import POWER
from elastisim_py.model.bounds import Amount, Seconds
from elastisim_py.model.errors import InputError
from elastisim_py.model.power import CPU_LOAD, WATTS, PowerSeries, PowerState, Series
from elastisim_py.model.settings import Settings
from elastisim_py.model.text import counted
from elastisim_py.project.inputs import Inputs

_SERIES = ("cap", "carbon", "price")
_MOST_VALUE = 1e15
_MOST_ROWS = 100_000_000
_UNUSED_ENERGY = (
    "it records the jobs' energy. To count that, give the watts of a node, as in "
    "--set power.idle=100 --set power.busy=300"
)


class _CapStep(Struct, frozen=True, forbid_unknown_fields=True):
    time: Seconds
    watts: Amount


def complete_settings(settings: Settings, inputs: Inputs) -> Settings:
    """It also gives `inputs.platform` its figures. Faults go to the findings of `inputs`."""
    stated, platform = settings.of(EnergySettings).power, inputs.platform
    if not platform or inputs.findings.error_count:
        return settings
    if stated is None and not any(node.hardware.power for node in platform.nodes):
        if inputs.workload and inputs.workload.origin.get("has_energy"):
            inputs.findings.note(inputs.workload.source, _UNUSED_ENERGY)
        return settings
    keys, place = stated or PowerKeys(), inputs.place("power")
    parts = _parts_of_a_node(keys, inputs)
    platform = without_faulty_figures(platform, stated is not None, inputs.findings)
    inputs.platform = with_figures(platform, keys, parts, place, inputs.findings)
    if not has_figures(inputs.platform):
        if stated is not None and not inputs.findings.error_count:
            inputs.findings.error(place, f"no node has power figures; {HOW_TO_STATE}")
        return settings
    _check_jobs(inputs, keys)
    _note_recorded_energy(inputs, parts)
    if stated is None:
        return settings
    fields = Fields(asdict(keys), inputs.place(), "power", inputs.findings)
    paths = {key: path for key in _SERIES if (path := inputs.named_files.get(f"power.{key}"))}
    series = {key: _read_series(fields, key) for key in _SERIES if key not in paths}
    plain = {key: _as_recorded(each) for key, each in series.items() if each}
    plain |= {key: str(fields.get(key)) for key in paths}
    if (price := series.get("price")) and keys.price_unit == "mwh":
        series["price"] = replace(price, values=(price.values[0] / 1000,))
    _note_unused(keys, paths, inputs)
    if keys.start:  # YAML may have made a date of it, which a project could not write
        inputs.keys["power"] = {**inputs.keys["power"], "start": keys.start}
    if paths and inputs.workload:
        from elastisim_py.features.energy.alignment import series_in  # it imports pandas

        try:
            series |= series_in(paths, keys, inputs)
        except InputError as error:
            inputs.findings.add(error)
    settings = settings.including(EnergySettings(power=replace(keys, **plain)))
    return settings.including(PowerSeries(**series))


def _check_jobs(inputs: Inputs, keys: PowerKeys) -> None:
    if not (inputs.workload and (jobs := inputs.workload.jobs)):
        return
    for key, most in (WATTS, _MOST_VALUE), (CPU_LOAD, 1):
        for job in [job for job in jobs if key in job.attributes]:
            place = f"{inputs.workload.source}: jobs[{job.position}].attributes.{key}"
            if not job.is_replayed:
                inputs.findings.note(place, "it is ignored, since the job's tasks set its power")
            elif not 0 <= as_number(job.attributes[key]) <= most:
                found = shown(job.attributes[key])
                inputs.findings.error(place, f"expected a number from 0 to {most:g}, found {found}")
    if keys.interval and not all(isinstance(job.work, float) for job in jobs):
        submits = [job.submit_time for job in jobs]
        if (max(submits) - min(submits)) / keys.interval > _MOST_ROWS:
            cause = f"the table 'power_draw' could have more than {_MOST_ROWS:,} rows; lengthen it"
            inputs.findings.error(inputs.place("power.interval"), cause)


def _note_recorded_energy(inputs: Inputs, parts: int) -> None:
    """Where the run's joules will not be those of its log."""
    workload, platform = inputs.workload, inputs.platform
    if not (platform and workload and workload.origin.get("has_energy")):
        return
    note = partial(inputs.findings.note, workload.source)
    jobs = [job for job in workload.jobs if WATTS in job.attributes]
    if others := len(workload.jobs) - len(jobs):
        note(f"it has no energy for {others:,} of {len(workload.jobs):,} jobs, which count as busy")
    if parts > 1 or any(job.resources and not job.resources.exclusive for job in jobs):
        note(
            "its energy is that of whole nodes, so a job on a part of one draws that part of it. "
            "Where the rest of a node stood idle, that counts too little"
        )
    kinds = {node.hardware for node in platform.nodes}
    idle = parts * min(
        (kind.power.without_jobs(PowerState.ON, kind.num_gpus) for kind in kinds if kind.power),
        default=0.0,
    )
    if low := sum(as_number(job.attributes[WATTS]) < idle for job in jobs):
        note(
            f"warning: {counted(low, 'job')} drew less than an idle node's {idle:g} W. Its "
            "counters may cover only a part of a node, as those of RAPL do"
        )


def _note_unused(keys: PowerKeys, paths: dict[str, Path], inputs: Inputs) -> None:
    needs = {
        "carbon_column": ("carbon" in paths, "a file as power.carbon"),
        "price_column": ("price" in paths, "a file as power.price"),
        "price_unit": (keys.price is not None, "power.price"),
        **dict.fromkeys(["start", "zone"], (bool(paths), "a series in a file")),
    }
    for key, (is_used, needed) in needs.items():
        if getattr(keys, key) and not is_used:
            inputs.findings.note(inputs.place(f"power.{key}"), f"it is ignored without {needed}")


def _parts_of_a_node(keys: PowerKeys, inputs: Inputs) -> int:
    """The setting's watts are those of a real node, of which a simulated one may be a part."""
    origin = inputs.workload.origin if inputs.workload else {}
    unit = origin.get("unit")
    counts = {"core": keys.cores_per_node, "gpu": keys.gpus_per_node}
    for other, count in counts.items():
        if count and other != unit:
            place = inputs.place(f"power.{other}s_per_node")
            inputs.findings.note(place, f"it is ignored without --unit {other}")
    if unit not in counts:
        return 1
    key = f"{unit}s_per_node"
    count = counts[unit] or getattr(inputs.options.log, key)
    is_needed = keys.idle is not None or bool(origin.get("has_energy"))
    if is_needed and not count and (count := origin.get(key)):
        inputs.findings.note(
            inputs.place("power"),
            f"by the log, a node has {counted(count, unit)}, which share its watts. Each of them "
            f"is a simulated node; power.{key} sets another number",
        )
    if is_needed and not count:
        whose = "the log's" if keys.idle is None else "its"
        inputs.findings.error(
            inputs.place("power"),
            f"{whose} watts are those of a node, but each simulated node is one {unit}. Give "
            f"power.{key} to divide them (1 if they are those of one {unit}), or see --unit",
        )
    elif is_needed:
        inputs.keys["power"] = {**(inputs.keys.get("power") or {}), key: count}  # for a project
    return count or 1


def _read_series(fields: Fields, key: str) -> Series | None:
    value = fields.get(key)
    if value is None:
        return None
    if key == "cap" and is_list(value):
        return _read_cap_steps(fields)
    try:
        number = POWER.parse(value) if key == "cap" and isinstance(value, str) else as_number(value)
    except ValueError:
        number = math.nan
    if not (-_MOST_VALUE if key == "price" else 0) <= number <= _MOST_VALUE:
        expected = "a number" if key == "price" else "a number of at least 0"
        fields.refuse(f"expected {expected} or a file, found {shown(value)}", key)
        return None
    return Series((0.0,), (number,))


def _read_cap_steps(fields: Fields) -> Series | None:
    refusals = fields.findings.refusals
    entries = (read_closed_struct(_CapStep, entry) for _, entry in fields.children("cap"))
    steps = list(filter(None, entries))
    refuse = partial(fields.refuse, key="cap")
    if fields.findings.refusals > refusals:
        return None
    if not steps or steps[0].time:
        refuse("its first step must have the time 0; for no cap at first, give it many watts")
    elif any(step.time >= later.time for step, later in pairwise(steps)):
        refuse("the times of its steps must rise")
    else:
        return Series(tuple(step.time for step in steps), tuple(step.watts for step in steps))
    return None


def _as_recorded(series: Series) -> object:
    """The key's value in a run's summary, whatever types a program gave."""
    if len(series.times) == 1:
        return series.values[0]
    return [{"time": t, "watts": w} for t, w in zip(series.times, series.values, strict=True)]
