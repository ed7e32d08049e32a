"""Finds out what SimGrid's build lacks on this machine, and installs it where that is allowed."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from elastisim_py.model.errors import SetupError

_COMPILER, _BOOST, _HEADERS, _VENV = "a C++ compiler", "Boost", "Python's headers", "ensurepip"
_PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
_PACKAGES = {
    "apt-get install -y": {
        _COMPILER: "g++",
        _BOOST: "libboost-dev",
        _HEADERS: f"{_PYTHON}-dev",
        _VENV: f"{_PYTHON}-venv",
    },
    "dnf install -y": {_COMPILER: "gcc-c++", _BOOST: "boost-devel", _HEADERS: f"{_PYTHON}-devel"},
    "pacman -S --needed --noconfirm": {_COMPILER: "gcc", _BOOST: "boost"},
}


def missing_requirements() -> list[str]:
    missing = []
    compiler = os.environ.get("CXX") or shutil.which("c++") or shutil.which("g++")
    if not compiler:
        missing += [_COMPILER, _BOOST]
    elif not _succeeds([*shlex.split(compiler), "-E", "-xc++", "-"], "#include <boost/any.hpp>"):
        missing.append(_BOOST)
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        missing.append(_HEADERS)
    if find_spec("ensurepip") is None:
        missing.append(_VENV)
    return missing


def install_requirements(report: Callable[[str], None]) -> None:
    """Installs what is missing as root or by password-free sudo; otherwise names the command."""
    missing = missing_requirements()
    if not missing:
        return
    lack = f"building SimGrid needs {', '.join(missing)}"
    commands = _install_commands(missing)
    if not commands:
        raise SetupError(f"{lack}. Install that, then run `elastisim setup` again")
    prefix = [] if os.geteuid() == 0 else ["sudo"]
    line = " && ".join(shlex.join(prefix + command) for command in commands)
    if not prefix or _succeeds(["sudo", "-n", "true"]):
        report(f"Installing system packages: {line}")
        for command in commands:
            subprocess.run(prefix + command, stdin=subprocess.DEVNULL, stdout=sys.stderr)
        if not missing_requirements():
            return
    raise SetupError(f"{lack}. Run this, then `elastisim setup` again:\n  {line}")


def _install_commands(missing: list[str]) -> list[list[str]]:
    for installer, packages in _PACKAGES.items():
        command = installer.split()
        if shutil.which(command[0]) and all(need in packages for need in missing):
            refresh = [["apt-get", "update"]] if command[0] == "apt-get" else []
            return [*refresh, command + [packages[need] for need in missing]]
    return []


def _succeeds(command: list[str], text: str = "") -> bool:
    try:
        return subprocess.run(command, input=text, text=True, capture_output=True).returncode == 0
    except OSError:
        return False
