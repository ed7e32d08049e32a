"""`elastisim analyze gpu`."""

from __future__ import annotations

import math
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import msgspec

from elastisim_py.cli.printing import say, show
from elastisim_py.cli.workload_options import add_log_options, log_options
from elastisim_py.features.telemetry.samples import MIB
from elastisim_py.formats.logs.options import is_zone
from elastisim_py.formats.units import SIZE
from elastisim_py.model.errors import InputError, listed

EXAMPLE = (
    "elastisim analyze gpu telemetry.parquet\n"
    "  elastisim analyze gpu dcgm-logs/ --log sacct.txt --timezone Europe/Berlin\n"
    "  elastisim analyze gpu results"
)
_PAGE_NAME = "report.html"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        metavar="PATH",
        type=Path,
        nargs="+",
        help="a tidy table, a log of DCGM or nvidia-smi, a folder of them, or a run's folder",
    )
    add(
        "--log",
        metavar="FILE",
        type=Path,
        help="a Slurm job log, which tells the job of a sample by its node and time "
        "(default: samples without a job_id are one job)",
    )
    add(
        "--gpu-memory",
        metavar="SIZE",
        help="the memory of one GPU, such as 80GiB, where the samples give no total",
    )
    add(
        "--telemetry-timezone",
        metavar="ZONE",
        default="",
        help="the zone of the samples' dates, if they name none and it is not the log's",
    )
    add(
        "--interval",
        metavar="SECONDS",
        type=float,
        default=1.0,
        help="between the samples of dcgmi dmon, which prints no times (default: 1)",
    )
    add(
        "--out",
        metavar="DIR",
        type=Path,
        default=Path("gpu-analysis"),
        help="the folder for the page and the tables (default: %(default)s)",
    )
    add_log_options(parser)


def main(arguments: Namespace) -> int:
    of_log, gpu_memory, out = log_options(arguments), _gpu_memory(arguments), arguments.out
    if (zone := arguments.telemetry_timezone) and not is_zone(zone):
        raise InputError(f"--telemetry-timezone: expected a zone such as UTC, found {zone!r}")
    if not 0 < arguments.interval < math.inf:
        raise InputError(f"--interval: expected seconds above 0, found {arguments.interval:g}")

    from tqdm import tqdm

    from elastisim_py.features.telemetry.analysis.page import as_text, gpu_page
    from elastisim_py.features.telemetry.analysis.study import study_gpus, table_paths
    from elastisim_py.features.telemetry.formats.files import find_sources
    from elastisim_py.features.telemetry.formats.reader import ReadOptions
    from elastisim_py.formats.logs import read_log

    notes: list[str] = []
    sources = find_sources(arguments.paths, table_paths(out).values(), arguments.log, notes)
    log = read_log(arguments.log, of_log) if arguments.log else None
    zone = zone or (log or of_log).zone
    options = ReadOptions(
        zone, of_log.day_first, of_log.gpus_per_node, arguments.interval, of_log.encoding
    )
    with tqdm(unit=" rows", unit_scale=True, leave=False, disable=None, delay=1) as bar:
        study = study_gpus(sources, options, log, gpu_memory, notes, bar.update)
    page = gpu_page(study, listed((path.absolute().name for path in arguments.paths), 3))
    study.write_tables(out)
    page.write(out / _PAGE_NAME)
    for note in study.notes:
        say(f"note: {note}")
    if arguments.json:
        # For 100,000 jobs, the json module would need a gigabyte. msgspec writes NaN as null.
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(study.as_json())) + b"\n")
    else:
        show(f"{as_text(study)}\n\nPlots and tables: {out / _PAGE_NAME}")
    return 0


def _gpu_memory(arguments: Namespace) -> float | None:
    """In MiB."""
    if (text := arguments.gpu_memory) is None:
        return None
    try:
        if not text.endswith("B"):
            raise ValueError(f"expected {SIZE.example}, found {text!r}")
        return SIZE.parse(text) / MIB
    except ValueError as error:
        raise InputError(f"--gpu-memory: {error}") from None
