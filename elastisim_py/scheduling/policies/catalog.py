"""Policies by name, with options as `NAME:key=value,...`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, Field, fields
from typing import TYPE_CHECKING, Any, NamedTuple

from elastisim_py.model import policy_parts
from elastisim_py.model.errors import InputError, did_you_mean
from elastisim_py.model.features import features, offering
from elastisim_py.model.scheduler_names import read_options
from elastisim_py.model.text import as_flag
from elastisim_py.scheduling.policies.policy import DEFAULT_WALLTIME, Policy

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "elastisim_py.policies"

# The first choice of each part is its default.
_PARTS: dict[str, dict[str, Any]] = {
    "order": {
        "arrival": policy_parts.Arrival,
        "shortest_first": policy_parts.ShortestFirst,
        "widest_first": policy_parts.WidestFirst,
        "smallest_area": policy_parts.SmallestArea,
        "wfp3": policy_parts.Wfp3,
        "f1": policy_parts.F1,
        "multifactor": policy_parts.Multifactor,
        "attained_service": policy_parts.AttainedService,
    },
    "start": {
        "easy": policy_parts.Easy,
        "fcfs": policy_parts.Fcfs,
        "first_fit": policy_parts.FirstFit,
        "conservative": policy_parts.Conservative,
    },
    "resize": {
        "none": policy_parts.NoResize,
        "min": policy_parts.Min,
        "pref": policy_parts.Pref,
        "average": policy_parts.Average,
        "keep_pref": policy_parts.KeepPref,
        "progress": policy_parts.ByProgress,
    },
    "placement": {
        "lowest_ids": policy_parts.LowestIds,
        "pack": policy_parts.Pack,
        "spread": policy_parts.Spread,
        "fewest_switches": policy_parts.FewestSwitches,
    },
    "gate": {"none": policy_parts.NoGate, "io": policy_parts.IoGate, "rounds": policy_parts.Rounds},
    "estimates": {
        "walltime": policy_parts.Walltimes,
        "exact": policy_parts.Exact,
        "predicted": policy_parts.Predicted,
    },
    "preempt": {
        "none": policy_parts.NoPreemption,
        "priority": policy_parts.PreemptByPriority,
        "partition": policy_parts.PreemptByPartition,
        "order": policy_parts.PreemptByOrder,
    },
    "sleep": {"none": policy_parts.NoSleep, "idle": policy_parts.SleepWhenIdle},
    "cap": {
        "hold": policy_parts.CapByHolding,
        "frequency": policy_parts.CapByFrequency,
        "shrink": policy_parts.CapByShrinking,
        "ignore": policy_parts.IgnoreCap,
    },
    "shift": {
        "none": policy_parts.NoShift,
        "carbon": policy_parts.ShiftByCarbon,
        "price": policy_parts.ShiftByPrice,
    },
}
_COMMON_OPTIONS = {"share_gpus": False, "default_walltime": DEFAULT_WALLTIME}


class _Preset(NamedTuple):
    parts: dict[str, str]
    description: str
    options: Mapping[str, str] = {}


_PRESETS = {
    "fcfs": _Preset({"start": "fcfs"}, "Starts jobs strictly in order."),
    "first_fit": _Preset({"start": "first_fit"}, "Starts every job that fits; reserves nothing."),
    "easy": _Preset({}, "Backfills wherever the first waiting job is not delayed."),
    "easy_plus_plus": _Preset(
        {"start": "easy", "estimates": "predicted"},
        "EASY that predicts run times from users' last jobs, and backfills the shortest first.",
        {"backfill": "shortest_first"},
    ),
    "conservative": _Preset(
        {"start": "conservative"}, "Backfills wherever no waiting job is delayed."
    ),
    "malleable_min": _Preset(
        {"resize": "min"},
        "EASY. Starts jobs at their minimum, shrinks those furthest above it to start a waiting "
        "job, and grows the narrowest first.",
    ),
    "malleable_pref": _Preset(
        {"resize": "pref"},
        "EASY. Aims at the preferred size, and goes below it only to start a job.",
    ),
    "malleable_average": _Preset(
        {"resize": "average"},
        "EASY. Moves one node at a time to level (size - min) / (max - min).",
    ),
    "malleable_keep_pref": _Preset(
        {"resize": "keep_pref"},
        "EASY. Starts jobs only at their preferred size, and takes only what lies above it.",
    ),
    "topology_aware": _Preset(
        {"resize": "pref", "placement": "fewest_switches"},
        "malleable_pref that places and grows jobs under the fewest switches.",
    ),
    "io_aware": _Preset(
        {"resize": "pref", "gate": "io"},
        "malleable_pref that holds back I/O-heavy starts and expansions while the file system "
        "is saturated.",
    ),
    "progress_aware": _Preset(
        {"resize": "progress"},
        "EASY. Gives nodes where measured progress gains most, and spares jobs about to finish.",
    ),
    "tiresias": _Preset(
        {
            "order": "attained_service",
            "start": "first_fit",
            "placement": "spread",
            "gate": "rounds",
            "preempt": "order",
        },
        "Least attained service. In each round, jobs below a threshold of GPU-seconds pre-empt "
        "those above it.",
        {"preempt_mode": "checkpoint"},
    ),
}


def make_policy(text: str) -> Callable[..., object]:
    """The `schedule` function for `NAME` or `NAME:key=value,...`. Raises `InputError`."""
    name, options = _parse(text)
    if offering(name):
        advice = "it takes no options; change a rule with --set slurm.KEY=VALUE"
        raise InputError(
            f"policy '{name}': {advice if options else 'it runs only with --slurm DIR'}"
        )
    try:
        if name.lower() in _PRESETS:
            preset = _PRESETS[name.lower()]
            return _assemble(preset.parts | options, preset.options)
        return _from_plug_in(name, options)
    except ValueError as error:
        raise InputError(f"policy '{name}': {error}") from None


def is_built_in(text: str) -> bool:
    """Whether the name is one of ours, and not a plug-in's."""
    return text.partition(":")[0].strip().lower() in _PRESETS or offering(text) is not None


def describe_policies() -> dict[str, str]:
    """What `elastisim schedule --list` shows, by name."""
    described = {}
    for name, preset in _PRESETS.items():
        own = (f for part, choice in preset.parts.items() for f in fields(_PARTS[part][choice]))
        options = _listed((f.name, preset.options.get(f.name, _default(f))) for f in own)
        described[name] = preset.description + (f"\nOptions: {options}" if options else "")
    for feature in features():
        described |= {name: policy.description for name, policy in feature.policies.items()}
    for name, entry_point in _plug_ins().items():
        try:
            described[name] = (entry_point.load().__doc__ or "").strip().partition("\n")[0]
        except Exception as error:
            described[name] = f"It cannot be loaded: {error!r}"
    choices = [f"{part}={'|'.join(choices)}" for part, choices in _PARTS.items()]
    multifactor = _listed(
        (field.name, _default(field)) for field in fields(policy_parts.Multifactor)
    )
    lines = [*choices, _listed(_COMMON_OPTIONS.items()), f"With order=multifactor: {multifactor}"]
    lines.append("With start=easy: backfill=order|shortest_first")
    lines.append("With estimates=walltime or exact: estimate_factor=1")
    lines.append("With preempt: preempt_mode=requeue|checkpoint|suspend|cancel, notice=0")
    lines.append("With sleep=idle: idle_time=600, boot_ahead=true")
    lines.append("With cap=shrink: lead_time=600")
    lines.append("With shift: max_delay=21600, min_saving=0.05")
    return described | {"options of all built-in policies": "\n".join(lines)}


def _listed(options: Iterable[tuple[str, object]]) -> str:
    return ", ".join(
        f"{key}.NAME=N" if isinstance(value, dict) else f"{key}={value}".lower().removesuffix(".0")
        for key, value in options
    )


def _parse(text: str) -> tuple[str, dict[str, str]]:
    name, _, listed = text.partition(":")
    return name.strip(), read_options(listed.split(","), f"policy '{name}'")


def _assemble(options: dict[str, str], defaults: Mapping[str, str]) -> Policy:
    classes = {}
    for part, choices in _PARTS.items():
        choice = options.pop(part, next(iter(choices))).lower()
        if choice not in choices:
            raise ValueError(f"{part}={choice} is none of {', '.join(choices)}")
        classes[part] = choices[choice]
    values = dict[str, Any](_COMMON_OPTIONS)
    values |= {field.name: _default(field) for cls in classes.values() for field in fields(cls)}
    values |= {key: value for key, value in defaults.items() if key in values}
    for option, text in options.items():
        key, _, name = option.partition(".")
        if key not in values or bool(name) != isinstance(values[key], dict):
            raise ValueError(f"it has no option '{option}'{_hint(key, values)}")
        if name:
            values[key][name] = _convert(option, text, 0.0)
        else:
            values[key] = _convert(option, text, values[key])
    parts = {p: cls(**{f.name: values[f.name] for f in fields(cls)}) for p, cls in classes.items()}
    return Policy(**parts, **{key: values[key] for key in _COMMON_OPTIONS})


def _hint(key: str, known: dict[str, Any]) -> str:
    for part, choices in _PARTS.items():
        for choice, cls in choices.items():
            if key not in known and key in (field.name for field in fields(cls)):
                return f"; that belongs to {part}={choice}"
    return did_you_mean(key, [*known, *_PARTS])


def _default(field: Field[Any]) -> object:
    return field.default if field.default_factory is MISSING else field.default_factory()


def _convert(option: str, text: str, default: object) -> object:
    if isinstance(default, str):
        return text.lower()
    if isinstance(default, bool):
        if (flag := as_flag(text)) is None:
            raise ValueError(f"{option} must be true or false, not {text!r}")
        return flag
    convert = int if isinstance(default, int) else float
    try:
        if 0 <= (number := convert(text)) < math.inf:
            return number
    except ValueError:
        pass
    kind = "whole number" if convert is int else "number"
    raise ValueError(f"{option} must be a {kind} of at least 0, not {text!r}")


def _plug_ins() -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points

    found = entry_points(group=ENTRY_POINT_GROUP)
    return {point.name: point for point in found if point.name.lower() not in _PRESETS}


def _from_plug_in(name: str, options: dict[str, str]) -> Callable[..., object]:
    plug_ins = _plug_ins()
    if name not in plug_ins:
        hint = did_you_mean(name, [*_PRESETS, *plug_ins]) or "; see `elastisim schedule --list`"
        raise InputError(f"there is no policy '{name}'{hint}")
    try:
        schedule: Callable[..., object] = plug_ins[name].load()(**options)
    except Exception as error:
        raise ValueError(f"{plug_ins[name].value} raised {error!r}") from None
    return schedule
