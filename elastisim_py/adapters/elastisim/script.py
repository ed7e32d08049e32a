"""Runs a scheduler script that was written for the `elastisim_python` package, unchanged."""

from __future__ import annotations

import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from elastisim_py.adapters.elastisim import serving
from elastisim_py.adapters.elastisim.client import Schedule
from elastisim_py.adapters.elastisim.cluster import Cluster
from elastisim_py.adapters.elastisim.protocol import InvocationType
from elastisim_py.adapters.elastisim.view import Gpu, GpuState, Job, Node
from elastisim_py.model.errors import InputError
from elastisim_py.model.job import JobState, JobType
from elastisim_py.model.platform import NodeState, NodeType

_PACKAGE_FOLDER = str(Path(__file__).parents[2])
_SUBMODULES = {
    "job": (Job, JobState, JobType, Node),
    "node": (Gpu, GpuState, Node, NodeState, NodeType),
    "interface": (Cluster, InvocationType, Job, Node, serving.pass_algorithm),
}


def run_script(path: Path, host: serving.Host) -> None:
    """Runs a script as the main program. `host` gets the `schedule` that it passes or defines."""
    has_passed = False

    def take(schedule: Schedule, url: str | None) -> None:
        nonlocal has_passed
        has_passed = True
        host(schedule, url)

    with _as_main_program(path, take):
        names = runpy.run_path(str(path), run_name="__main__")
        if not has_passed:
            if not callable(names.get("schedule")):
                raise InputError(f"{path}: it neither calls pass_algorithm nor defines schedule()")
            host(names["schedule"], None)


@contextmanager
def _as_main_program(path: Path, host: serving.Host) -> Iterator[None]:
    """All is undone afterwards, so that an installed `elastisim_python` is never shadowed."""
    modules = _elastisim_python()
    shadowed = {name: sys.modules[name] for name in modules if name in sys.modules}
    arguments, search_path = sys.argv, sys.path.copy()
    sys.modules.update(modules)
    sys.argv = [str(path)]
    sys.path.insert(0, str(path.resolve().parent))
    serving.hosts.append(host)
    try:
        yield
    finally:
        serving.hosts.pop()
        sys.argv, sys.path[:] = arguments, search_path
        for name in modules:
            sys.modules.pop(name, None)
        sys.modules.update(shadowed)


def _elastisim_python() -> dict[str, ModuleType]:
    package = ModuleType("elastisim_python")
    package.__path__ = []
    modules = {package.__name__: package}
    for name, members in _SUBMODULES.items():
        module = ModuleType(f"{package.__name__}.{name}")
        vars(module).update({member.__name__: member for member in members})
        vars(package).update({member.__name__: member for member in members}, **{name: module})
        modules[module.__name__] = module
    return modules


def users_traceback(error: BaseException) -> str:
    """The traceback of a scheduler's exception, without the frames that only led to its code."""
    report = traceback.TracebackException.from_exception(error)
    theirs = [
        frame
        for frame in report.stack
        if not frame.filename.startswith((_PACKAGE_FOLDER, "elastisim_py/", "<frozen "))
    ]
    if theirs or isinstance(error, SyntaxError):
        report.stack[:] = theirs
    return "".join(report.format()).rstrip()
