"""Runs an earlier release, from this clone's history, to measure against."""

from __future__ import annotations

import compileall
import subprocess
import sys
from pathlib import Path

from measure import ELASTISIM

ROOT = Path(__file__).resolve().parents[1]
FIRST_RELEASE = "b2d447a"


def unpack(commit: str, folder: Path) -> Path:
    """A commit that installation would compile is compiled, which takes minutes the first time."""
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    if (folder / "hatch_build.py").is_file():
        subprocess.run([sys.executable, "hatch_build.py"], cwd=folder, check=True)
    return folder


def elastisim_in(folder: Path) -> list[object]:
    """The command `elastisim` of the package in that folder, with its bytecode made beforehand."""
    compileall.compile_dir(folder / "elastisim_py", quiet=1)
    return ["env", f"PYTHONPATH={folder}", *ELASTISIM]
