"""The command, run as a user runs it."""

import json
import subprocess
import sys
import time

COMMAND = [sys.executable, "-m", "elastisim_py"]
PATIENCE = 120


def elastisim(*words, cwd=None, **more):
    return subprocess.run(
        [*COMMAND, *map(str, words)],
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        **more,
    )


def launch(*words, cwd=None):
    return subprocess.Popen(
        [*COMMAND, *map(str, words)],
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """The exit status and the standard error."""
    try:
        errors = process.communicate(timeout=PATIENCE)[1]
    finally:
        process.kill()
    return process.returncode, errors


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def summary_in(folder):
    return json.loads((folder / "summary.json").read_text())
