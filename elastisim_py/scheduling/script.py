"""Runs a scheduler script that was written for the `elastisim_python` package, unchanged."""

from __future__ import annotations

import runpy
import sys
import traceback
from pathlib import Path
from types import ModuleType

from elastisim_py import scheduling
from elastisim_py.model.errors import InputError
from elastisim_py.scheduling import interface, job, node
from elastisim_py.scheduling.mirror import Schedule

_PACKAGE_FOLDER = str(Path(__file__).parent.parent)


def run_script(path: Path, url: str | None, usual_url: str, timeout: float) -> None:
    """`url`, if given, replaces the one that the script names."""
    served = False

    def pass_algorithm(schedule: Schedule, url_in_script: str | None = None, **named: str) -> None:
        nonlocal served
        served = True
        address = url or url_in_script or named.get("url") or usual_url
        interface.serve(schedule, address, timeout)

    setattr(interface, "pass_algorithm", pass_algorithm)  # noqa: B010 (mypy forbids assignment)
    setattr(scheduling, "pass_algorithm", pass_algorithm)  # noqa: B010
    _offer_as_elastisim_python()
    sys.argv = [str(path)]
    sys.path.insert(0, str(path.resolve().parent))
    names = runpy.run_path(str(path), run_name="__main__")
    if not served:
        if not callable(names.get("schedule")):
            raise InputError(f"{path}: it neither calls pass_algorithm nor defines schedule()")
        pass_algorithm(names["schedule"])


def _offer_as_elastisim_python() -> None:
    """Only in this process, so that an installed copy of that package is never shadowed."""
    package = ModuleType("elastisim_python")
    package.__path__ = []
    vars(package).update({name: getattr(scheduling, name) for name in scheduling.__all__})
    sys.modules[package.__name__] = package
    for name, module in (("job", job), ("node", node), ("interface", interface)):
        setattr(package, name, module)
        sys.modules[f"{package.__name__}.{name}"] = module


def users_traceback(error: BaseException) -> str:
    """The traceback of a scheduler's exception, without the frames that only led to its code."""
    report = traceback.TracebackException.from_exception(error)
    theirs = [
        frame
        for frame in report.stack
        if not frame.filename.startswith((_PACKAGE_FOLDER, "<frozen "))
    ]
    if theirs or isinstance(error, SyntaxError):
        report.stack[:] = theirs
    return "".join(report.format()).rstrip()
