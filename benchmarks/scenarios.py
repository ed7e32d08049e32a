"""Times the four large conformance scenarios against a baseline, after checking the results.

python benchmarks/scenarios.py --peer PATH_TO_ELASTISIM
python benchmarks/scenarios.py contended_io      # the baseline is then our own --no-shortcuts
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

CONFORMANCE = Path(__file__).resolve().parents[2] / "shared" / "conformance"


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
    parser.add_argument(
        "--backbone",
        action="store_true",
        help="add a backbone that limits nothing, but that all jobs share",
    )
    arguments = parser.parse_args()
    large = arguments.conformance.resolve() / "large"
    cases = [large / name for name in arguments.names] or sorted(large.glob("*"))
    if not cases or not all(case.is_dir() for case in cases):
        parser.error(f"there are no such scenarios in {large}")
    peer = arguments.peer and arguments.peer.resolve()
    baseline = [peer] if peer else [*ELASTISIM, "--no-shortcuts"]
    label = "ElastiSim" if peer else "our own --no-shortcuts"

    print_header(
        "scenario", label, "ours", "times as fast", "scheduler's share", "peak MB (baseline)"
    )
    measure = partial(measure_case, backbone=arguments.backbone)
    for case in cases:
        # ElastiSim prints six digits, too few for the check; the recorded results are its own.
        theirs, _ = measure(case, baseline, external=True, checked=not peer)
        runs = {case.name: measure(case, ELASTISIM, external=True, checked=True)}
        if _is_plain_fcfs(case):
            in_process = [*ELASTISIM, "--scheduler", "fcfs"]
            runs[f"{case.name}, built-in fcfs"] = measure(
                case, in_process, external=False, checked=True
            )
        for name, (ours, scheduler_seconds) in runs.items():
            print_row(
                name,
                f"{theirs.seconds:.1f} s",
                f"{ours.seconds:.2f} s",
                f"{theirs.seconds / ours.seconds:.1f}",
                f"{scheduler_seconds / ours.seconds:.0%}" if scheduler_seconds else "in process",
                f"{ours.megabytes:.0f} ({theirs.megabytes:.0f})",
            )


def _is_plain_fcfs(case: Path) -> bool:
    """On rigid jobs, the recording's `greedy` is first come, first served."""
    read = runpy.run_path(str(case.parents[1] / "check.py"))["read"]
    jobs = read(next((case / "expected").glob("job_statistics.*")))
    is_greedy = (case / "policy").read_text().strip() == "greedy"
    return is_greedy and all(job["Type"] == "rigid" for job in jobs)


if __name__ == "__main__":
    main()
