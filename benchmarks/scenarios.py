"""Times the large conformance scenarios against a baseline, after checking the results.

python benchmarks/scenarios.py --peer PATH_TO_ELASTISIM
python benchmarks/scenarios.py shared_fat_tree contended_io+backbone   # against the first release

`+backbone` adds a backbone that limits nothing, but that all jobs share.
"""

from __future__ import annotations

import argparse
import os
import runpy
import signal
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from measure import ELASTISIM, Cost, finish, print_header, print_row, start
from releases import FIRST_RELEASE, elastisim_in, unpack

CONFORMANCE = Path(__file__).resolve().parents[2] / "shared" / "conformance"
BACKBONE = "+backbone"


def measure_case(
    case: Path, command: list[object], *, external: bool, checked: bool, backbone: bool
) -> tuple[Cost, float]:
    """The simulator's cost, and the CPU seconds of the external scheduler."""
    check = runpy.run_path(str(case.parents[1] / "check.py"))
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        check["copy_inputs"](case, work)
        if backbone:
            platform = work / "platform.xml"
            platform.write_text(
                platform.read_text().replace("<cluster ", '<cluster bb_bw="1PBps" ')
            )
        policy = (work / "policy").read_text().strip()
        script = [sys.executable, case.parents[1] / "scheduler.py", check["URL"], policy]
        processes = [start(script, work)] if external else []
        try:
            processes.append(
                start([*command, "configuration.json", "--log=root.thresh:warning"], work)
            )
            cost = finish(processes[-1])
            scheduler_seconds = finish(processes[0]).cpu_seconds if external else 0.0
        finally:
            for process in processes:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        if checked and (difference := check["compare"](case, work / "out")):
            sys.exit(f"{case.name}: the results differ from the recorded ones: {difference}")
    return cost, scheduler_seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", help="scenarios (default: all)")
    parser.add_argument("--peer", type=Path, help="the ElastiSim executable")
    parser.add_argument("--conformance", type=Path, default=CONFORMANCE, help="folder of check.py")
    parser.add_argument("--backbone", action="store_true", help=f"add {BACKBONE} to each name")
    arguments = parser.parse_args()
    folder = arguments.conformance.resolve()
    cases = {
        case.name: case
        for kind in ("large", "shared-links")
        for case in sorted(folder.glob(f"{kind}/*"))
    }
    names = arguments.names or [*cases, f"contended_io{BACKBONE}"]
    if arguments.backbone:
        names = [f"{name}{BACKBONE}" for name in arguments.names or cases]
    if not all(name.removesuffix(BACKBONE) in cases for name in names):
        parser.error(f"there are no such scenarios in {folder}")
    label = "ElastiSim" if arguments.peer else f"release {FIRST_RELEASE}"
    ratios = "times as fast", "by CPU time"
    print_header("scenario", label, "ours", *ratios, "scheduler's share", "peak MB (baseline)")
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.peer:
            baseline = [arguments.peer.resolve()]
        else:
            baseline = elastisim_in(unpack(FIRST_RELEASE, Path(scratch, "release")))
        for name in names:
            compare(
                name, cases[name.removesuffix(BACKBONE)], baseline, is_peer=bool(arguments.peer)
            )


def compare(name: str, case: Path, baseline: list[object], *, is_peer: bool) -> None:
    measure = partial(measure_case, case, backbone=name.endswith(BACKBONE))
    # ElastiSim prints six digits, too few for the check; the recorded results are its own.
    theirs, _ = measure(baseline, external=True, checked=not is_peer)
    runs = {name: measure(ELASTISIM, external=True, checked=True)}
    if _is_plain_fcfs(case):
        in_process = [*ELASTISIM, "--scheduler", "fcfs"]
        runs[f"{name}, built-in fcfs"] = measure(in_process, external=False, checked=True)
    for row, (ours, scheduler_seconds) in runs.items():
        print_row(
            row,
            f"{theirs.seconds:.1f} s ({theirs.cpu_seconds:.1f} CPU)",
            f"{ours.seconds:.2f} s ({ours.cpu_seconds:.2f} CPU)",
            f"{theirs.seconds / ours.seconds:.1f}",
            f"{theirs.cpu_seconds / ours.cpu_seconds:.1f}",
            f"{scheduler_seconds / ours.seconds:.0%}" if scheduler_seconds else "in process",
            f"{ours.megabytes:.0f} ({theirs.megabytes:.0f})",
        )


def _is_plain_fcfs(case: Path) -> bool:
    """On rigid jobs, the recording's `greedy` is first come, first served."""
    read = runpy.run_path(str(case.parents[1] / "check.py"))["read"]
    jobs = read(next((case / "expected").glob("job_statistics.*")))
    is_greedy = (case / "policy").read_text().strip() == "greedy"
    is_rigid = all(job["Type"] == "rigid" for job in jobs)
    return case.parent.name == "large" and is_greedy and is_rigid


if __name__ == "__main__":
    main()
