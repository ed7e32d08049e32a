"""Runs a command as a whole process, and measures it."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ELASTISIM = [sys.executable, "-m", "elastisim_py"]

# A child inherits its parent's peak memory, so a small process of its own starts each command.
_LAUNCHER = """
import json, os, subprocess, sys, time
started = time.perf_counter()
process = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(process.pid, 0)
print(json.dumps([time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss]))
os._exit(bool(status))
"""


class Cost(NamedTuple):
    """`megabytes` is the peak resident memory of the command's largest process."""

    seconds: float
    cpu_seconds: float
    megabytes: float


def start(command: list[object], folder: Path) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-S", "-u", "-c", _LAUNCHER, *map(str, command)],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def finish(process: subprocess.Popen[str]) -> Cost:
    figures, errors = process.communicate()
    if process.returncode:
        sys.exit(f"{process.args[5:]} failed:\n{errors[-2000:]}")
    seconds, cpu_seconds, kilobytes = json.loads(figures)
    return Cost(seconds, cpu_seconds, kilobytes / 1024)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))
