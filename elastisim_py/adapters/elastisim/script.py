"""Runs a scheduler script that was written for the `elastisim_python` package, unchanged."""

from __future__ import annotations

import sys
import threading
import traceback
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
_programs: list[ModuleType] = []  # Python clears those modules in order that outlive their entry


def run_script(path: Path, host: serving.Host) -> None:
    """Runs a script as this process's program. `host` gets the `schedule` that it has."""
    passing_threads: list[threading.Thread] = []

    def take(schedule: Schedule, url: str | None) -> None:
        passing_threads.append(threading.current_thread())
        host(schedule, url)

    serving.script_host = take
    _offer_as_elastisim_python()
    sys.argv = [str(path)]
    sys.path.insert(0, str(path.resolve().parent))
    # `runpy` would take the module away again, and files that it leaves open would lose their ends.
    main = ModuleType("__main__")
    main.__file__ = str(path)
    _programs.extend([sys.modules["__main__"], main])
    sys.modules["__main__"], names = main, vars(main)
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), names)
    for thread in passing_threads:
        if thread is not threading.current_thread():
            thread.join()
    if not passing_threads:
        if not callable(names.get("schedule")):
            raise InputError(f"{path}: it neither calls pass_algorithm nor defines schedule()")
        host(names["schedule"], None)


def _offer_as_elastisim_python() -> None:
    """Only in this process, so that an installed copy of that package is never shadowed."""
    package = sys.modules["elastisim_python"] = ModuleType("elastisim_python")
    package.__path__ = []
    for name, members in _SUBMODULES.items():
        module = ModuleType(f"{package.__name__}.{name}")
        vars(module).update({member.__name__: member for member in members})
        vars(package).update({member.__name__: member for member in members}, **{name: module})
        sys.modules[module.__name__] = module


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
