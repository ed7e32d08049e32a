"""Builds SimGrid's Python module once, keeps it as a wheel in the user's cache, and installs it.

`pip install simgrid` cannot do this: the build fails with pybind11 3, and the module that it makes
does not find the library beside it.
"""

from __future__ import annotations

import base64
import fcntl
import hashlib
import os
import re
import site
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from elastisim_py.model.errors import SetupError
from elastisim_py.project.system_packages import install_requirements

SIMGRID_VERSION = "4.1"
_SOURCE_SHA256 = "23ac24cb5b2467f1f051c992ec921b4a9f8f5ac2df16c489bd01bf1c44e6e817"
_BUILD_TOOLS = ["pybind11==2.13.6", "cmake>=3.24,<4", "ninja", "setuptools", "wheel"]
_SWITCHED_OFF = ["smpi", "java", "fortran", "model-checking", "sthread", "lto", "debug"]
_DIST_INFO = f"simgrid-{SIMGRID_VERSION}.dist-info"
_MEMORY_PER_COMPILER = 1.5e9

Report = Callable[[str], None]
Progress = Callable[[int, int], None]


def install_simgrid(report: Report, progress: Progress, *, rebuild: bool = False) -> None:
    if not rebuild and _import_problem() is None:
        report(f"SimGrid {SIMGRID_VERSION} is already installed.")
        return
    wheel = cached_wheel()
    try:
        wheel.parent.mkdir(parents=True, exist_ok=True)
        with (wheel.parent / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # a second `setup` waits for the first one's wheel
            if rebuild or not zipfile.is_zipfile(wheel):
                install_requirements(report)
                _build_wheel(wheel, report, progress)
        report(f"Installing {wheel}")
        _unpack(wheel)
    except OSError as error:
        raise SetupError(f"cannot install SimGrid: {error}") from None
    if problem := _import_problem():
        raise SetupError(f"SimGrid does not load: {problem}\nTry `elastisim setup --rebuild`")
    report(f"SimGrid {SIMGRID_VERSION} is installed.")


def cached_wheel() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "elastisim-py" / f"simgrid-{SIMGRID_VERSION}-{_wheel_tag()}.whl"


def _wheel_tag() -> str:
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    return f"{python}-{python}-{re.sub(r'[-.]', '_', sysconfig.get_platform())}"


def _import_problem() -> str | None:
    probe = [sys.executable, "-P", "-c", "import simgrid; print(simgrid.simgrid_version)"]
    result = subprocess.run(probe, capture_output=True, text=True)
    if result.returncode:
        return result.stderr.strip().rpartition("\n")[2] or "the import crashed"
    found = result.stdout.strip()
    return None if found.startswith(f"{SIMGRID_VERSION}.") else f"version {found} is in the way"


def _build_wheel(wheel: Path, report: Report, progress: Progress) -> None:
    log = wheel.with_name("build.log")
    log.write_text("")
    with tempfile.TemporaryDirectory(prefix="simgrid-build-") as scratch:
        work = Path(scratch)
        tools = work / "tools" / "bin"

        def run(*command: object) -> None:
            _run_logged([str(word) for word in command], work, tools, log, progress)

        report(f"Fetching SimGrid {SIMGRID_VERSION} and its build tools")
        run(sys.executable, "-m", "venv", tools.parent)
        run(tools / "pip", "install", *_BUILD_TOOLS)
        pinned = work / "source.txt"
        pinned.write_text(f"simgrid=={SIMGRID_VERSION} --hash=sha256:{_SOURCE_SHA256}\n")
        run(tools / "pip", "download", "--no-deps", "--no-build-isolation", "-r", pinned)
        run("cmake", "-E", "tar", "xf", f"simgrid-{SIMGRID_VERSION}.tar.gz")

        report(f"Building SimGrid (once, a few minutes; the log is {log})")
        run(
            *("cmake", "-GNinja", "-S", f"simgrid-{SIMGRID_VERSION}", "-B", "build"),
            *(f"-Denable_{feature}=OFF" for feature in [*_SWITCHED_OFF, "compile_optimizations"]),
            *("-Denable_python=ON", "-Dminimal-bindings=ON"),
            *(f"-D{name}_EXECUTABLE={tools / 'python'}" for name in ("PYTHON", "Python3")),
            f"-Dpybind11_DIR={next(tools.parent.glob('lib/*/*/pybind11/share/cmake/pybind11'))}",
            f"-DCMAKE_PROJECT_simgrid_INCLUDE={Path(__file__).with_name('simgrid_build.cmake')}",
            *("-DCMAKE_BUILD_WITH_INSTALL_RPATH=ON", "-DCMAKE_INSTALL_RPATH=$ORIGIN"),
        )
        run("ninja", "-C", "build", "-j", _parallel_compilers(), "python-bindings")
        built = work / "build" / "lib"
        _write_wheel(wheel, [*built.glob("simgrid.*.so"), *built.glob("libsimgrid.so.*")])


def _parallel_compilers() -> int:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return max(1, min(len(os.sched_getaffinity(0)), int(memory / _MEMORY_PER_COMPILER)))


def _run_logged(command: list[str], work: Path, tools: Path, log: Path, progress: Progress) -> None:
    path = f"{tools}{os.pathsep}{os.environ.get('PATH', '')}"
    with (
        log.open("a", buffering=1) as file,
        subprocess.Popen(
            command,
            cwd=work,
            env=os.environ | {"PATH": path, "NINJA_STATUS": "step %f/%t "},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process,
    ):
        for line in process.stdout or ():
            file.write(line)
            if step := re.match(r"step (\d+)/(\d+) ", line):
                progress(int(step[1]), int(step[2]))
    if process.returncode:
        ending = "\n".join(log.read_text().splitlines()[-12:])
        raise SetupError(f"building SimGrid failed. The end of {log}:\n{ending}")


def _write_wheel(wheel: Path, libraries: list[Path]) -> None:
    files = {library.name: library.read_bytes() for library in libraries}
    files[f"{_DIST_INFO}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: simgrid\nVersion: {SIMGRID_VERSION}\nLicense: LGPL-2.1\n"
    ).encode()
    files[f"{_DIST_INFO}/WHEEL"] = (
        f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {_wheel_tag()}\n"
    ).encode()
    record = ""
    for name, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        record += f"{name},sha256={digest},{len(content)}\n"
    files[f"{_DIST_INFO}/RECORD"] = f"{record}{_DIST_INFO}/RECORD,,\n".encode()
    unfinished = wheel.with_suffix(".partial")
    with zipfile.ZipFile(unfinished, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    unfinished.replace(wheel)


def _unpack(wheel: Path) -> None:
    """Installs without pip, which some environments (uv's, for one) do not have."""
    target = Path(sysconfig.get_path("platlib"))
    if not os.access(target, os.W_OK) and site.ENABLE_USER_SITE:
        target = Path(site.getusersitepackages())
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            # Writing over a library that a running simulation has mapped would crash that run.
            (target / name).unlink(missing_ok=True)
            archive.extract(name, target)
