"""The options that several commands have for a run's inputs, and the project that they give."""

from __future__ import annotations

import gc
import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from elastisim_py.cli.printing import say
from elastisim_py.cli.workload_options import workload_keys

if TYPE_CHECKING:
    from elastisim_py.project.loading import Project

_LINES_SHOWN = 5


def add_machine(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--platform", metavar="XML", help="the machine, as a SimGrid platform")
    add("--nodes", metavar="N", type=int, help="or N equal nodes (by core, N cores) on one switch")
    add("--slurm-conf", metavar="FILE", help="or a slurm.conf, with its partitions and priorities")
    add("--slurm", metavar="DIR", help="or a folder from collect: a Slurm site with its jobs")
    parser.add_argument("--memory-per-node", metavar="SIZE", help="of --nodes, such as 256GiB")


def prepare_project(arguments: Namespace, **request: Any) -> Project:
    """`request` has the fields of a `Request` that the common options do not give."""
    gc.disable()  # importing and reading make millions of objects, and no garbage
    from elastisim_py.experiments.run import prepare
    from elastisim_py.project.request import Request

    names = ("jobs", "platform", "nodes", "slurm_conf", "slurm", "out")
    request |= {name: getattr(arguments, name) for name in names}
    request["workload"] = workload_keys(arguments) | request.get("workload", {})
    project = prepare(Request(**request))
    if arrow := sys.modules.get("pyarrow"):  # it would keep what reading a log took
        arrow.default_memory_pool().release_unused()
    gc.freeze()  # or the collection at exit would walk them all
    return project


def say_notes(project: Project) -> None:
    for note in project.notes:
        say(f"note: {note}")


def describe_rows(origin: dict[str, Any]) -> list[str]:
    """The lines that tell what became of a log's rows; none for other sources."""
    if not (rows := origin.get("rows")):
        return []
    counts = "{imported:,} imported ({repaired:,} repaired), {skipped:,} skipped".format(**rows)
    lines = [
        f"{origin['source']}: {origin['format']}, unit: {origin['unit']}",
        f"{rows['read']:,} rows read: {counts}",
    ]
    for key, verb in (("skips", "skipped"), ("repairs", "repaired")):
        for reason, entry in sorted(rows[key].items(), key=lambda item: -item[1]["count"]):
            numbers = entry["lines"].split(" ", _LINES_SHOWN)[:_LINES_SHOWN]
            where = ", ".join(numbers) + (", ..." if entry["count"] > _LINES_SHOWN else "")
            lines.append(f"  {verb} {entry['count']:,}: {reason} ({rows['counted_by']} {where})")
    return lines
