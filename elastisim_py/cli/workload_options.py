"""The options that read a log or transform jobs. Each is the key of its name under `workload`."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from elastisim_py.formats.logs import LogOptions

_READING = {
    "unit": ("core|node|gpu|shared", "what a simulated node stands for (default: from the log)"),
    "columns": ("LIST", "the columns of a log without a header, or FIELD=COLUMN,... for any table"),
    "date_order": ("dmy|mdy", "how to read dates such as 01/02/2024"),
    "timezone": ("ZONE", "of dates that name none, as Europe/Berlin (default: UTC)"),
    "encoding": ("NAME", "of a file that is neither UTF-8, UTF-16 nor Windows-1252, as cp1251"),
    "cluster": ("NAME", "only the jobs of this cluster, if the log has several"),
    "gpu_tres": ("IDS", "the TRES numbers of GPUs in a dump of Slurm's job table, as 1001,1002"),
    "cores_per_node": ("N", "turns cores into nodes and back, and equips shared nodes of --nodes"),
    "gpus_per_node": ("N", "turns GPUs into nodes, and equips the machine of --nodes"),
}
_TRANSFORMING = {
    "seed": ("N", "for all that is drawn (default: 0)"),
    "dependencies": ("keep|drop", "drop them, and holds, for a scheduler that knows none"),
    "outages": ("none|recorded", "replay the downtime that a log shows as maintenance windows"),
    "window": ("START..END", "only this time (seconds, 30d, dates), with the jobs under way"),
    "load": ("X", "scale the arrivals to this offered load, as 0.9"),
    "load_factor": ("X", "or let jobs arrive X times as fast"),
    "jitter": ("S", "delay each submission by up to S seconds, drawn from the seed"),
    "refused": ("reject|cap", "with --slurm, cap the time limit of a job that a rule refuses"),
    "shape": ("narrow|wide", "a job that no partition admits trades nodes for time, this way"),
    "shape_factor": ("X", "in steps of this factor (default: 2)"),
    "malleable": ("SHARE", "of the rigid jobs to make malleable, 0 to 1"),
    "moldable": ("SHARE", "of the rigid jobs to make moldable, 0 to 1"),
    "min_factor": ("X", "their least size, times the original (default: 0.5)"),
    "max_factor": ("X", "their greatest size (default: 2)"),
    "preferred_factor": ("X", "their preferred size (default: 1)"),
    "efficiency": ("X", "the speed per node that each doubling keeps (default: 0.9)"),
    "serial_fraction": ("X", "or the serial part in Amdahl's law"),
    "point_interval": ("S", "seconds between scheduling points (default: 60)"),
    "resize_cost": ("S", "seconds that a resize takes (default: 0)"),
    "checkpoint_interval": ("S|young|daly", "the work between two checkpoints of every job"),
    "checkpoint_cost": ("S", "the time that a checkpoint takes (default: 0)"),
    "restart_cost": ("S", "the time that a restart takes (default: 0)"),
    "node_mtbf": ("S", "for young and daly, as 365d (default: the setting failures.mtbf)"),
    "on_failure": ("requeue|fail|shrink", "what a job does when it loses a node"),
    "communication": ("SHARE", "of a replayed job's run time to spend on communication, 0 to 1"),
    "communication_pattern": ("NAME", "as ring or halo (default: all_to_all)"),
    "io": ("SHARE", "of its run time to spend on the file system, 0 to 1"),
    "io_direction": ("write|read", "of that I/O (default: write)"),
    "traffic_steps": ("N", "the steps over which a job spreads both (default: 20)"),
}


def add_log_options(parser: ArgumentParser) -> None:
    _add(parser, "reading a log", _READING)


def add_encoding(parser: ArgumentParser) -> None:
    """For a command that reads text but no log."""
    metavar, purpose = _READING["encoding"]
    parser.add_argument("--encoding", type=_encoding, default="", metavar=metavar, help=purpose)


def _encoding(name: str) -> str:
    from elastisim_py.formats.files import is_encoding

    if name and not is_encoding(name):
        raise ArgumentTypeError(f"expected an encoding such as cp1251, found {name!r}")
    return name


def add_transformations(parser: ArgumentParser) -> None:
    _add(parser, "transforming the jobs", _TRANSFORMING)


def _add(parser: ArgumentParser, title: str, options: dict[str, tuple[str, str]]) -> None:
    group = parser.add_argument_group(title)
    for key, (metavar, purpose) in options.items():
        group.add_argument(f"--{key.replace('_', '-')}", metavar=metavar, help=purpose)


def workload_keys(arguments: Namespace) -> dict[str, Any]:
    return _given(arguments, [*_READING, *_TRANSFORMING, "memory_per_node"])


def log_options(arguments: Namespace) -> LogOptions:
    from elastisim_py.formats.fields import Fields
    from elastisim_py.formats.findings import Findings
    from elastisim_py.formats.logs.options import read_log_options

    findings = Findings()
    options = read_log_options(Fields(_given(arguments, _READING), "options", "", findings))
    findings.raise_errors()
    return options


def _given(arguments: Namespace, keys: Iterable[str]) -> dict[str, Any]:
    return {key: value for key in keys if (value := getattr(arguments, key, None)) is not None}
