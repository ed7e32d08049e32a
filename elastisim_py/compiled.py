"""The modules that are compiled for speed, and how their compiled forms are found.

Installing the package compiles them with mypyc, if a C compiler is at hand (see `hatch_build.py`).
The result is used only while their sources are unchanged, so an edit takes effect at once. Results
are the same either way. `ELASTISIM_PURE_PYTHON=1` turns it off, as a debugger or profiler may need.
"""

from __future__ import annotations

import os
import sys
import zlib
from collections.abc import Sequence
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec
from types import ModuleType

PACKAGE_FOLDER = os.path.dirname(os.path.abspath(__file__))
FOLDER_NAME = "_compiled"
_PACKAGES = ("core", "policies", "features/slurm/policy")
_MODULES = (
    "adapters/elastisim/server",
    "execution/application",
    "execution/checkpoints",
    "execution/engine",
    "execution/frequency",
    "execution/layout",
    "execution/phase_walk",
    "execution/program",
    "execution/ranks",
    "execution/tasks",
    "experiments/episode",
    "experiments/stepping",
    "features/energy/accounts",
    "features/energy/course",
    "features/energy/meter",
    "features/energy/stays",
    "features/energy/timeline",
    "formats/table_writer",
    "formats/tables",
    "model/host_names",
    "model/inventory",
    "model/iterations",
    "model/nodes",
    "model/text",
    "recording/headline",
    "recording/interruptions",
    "recording/jobs",
    "recording/nodes",
    "recording/shares",
    "recording/wait_reasons",
    "resources/demands",
    "resources/fair_bottleneck",
    "resources/flow_solver",
    "resources/folding",
    "resources/network",
    "resources/operations",
    "resources/routes",
    "resources/work_clock",
)


def sources() -> list[str]:
    """The files to compile, relative to the package."""
    whole = [
        f"{package}/{name}"
        for package in _PACKAGES
        for name in os.listdir(os.path.join(PACKAGE_FOLDER, package))
        if name.endswith(".py") and name != "__init__.py"
    ]
    return sorted(whole + [f"{module}.py" for module in _MODULES])


def build_name() -> str:
    """A name that changes with the sources and with the interpreter."""
    checksum = size = 0
    for source in sources():
        with open(os.path.join(PACKAGE_FOLDER, source), "rb") as file:
            content = source.encode() + file.read()
        checksum, size = zlib.crc32(content, checksum), size + len(content)
    return f"build_{zlib.crc32(EXTENSION_SUFFIXES[0].encode(), checksum):08x}_{size}"


class _Finder:
    """Finds modules in a folder that holds each under its full name."""

    def __init__(self, folder: str) -> None:
        suffix = EXTENSION_SUFFIXES[0]
        self._paths = {
            name.removesuffix(suffix): os.path.join(folder, name) for name in os.listdir(folder)
        }

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        file = self._paths.get(name)
        if file is None:
            return None
        return ModuleSpec(name, ExtensionFileLoader(name, file), origin=file)


def use_compiled_modules() -> None:
    """Must be called before any of the modules is imported."""
    builds = os.path.join(PACKAGE_FOLDER, FOLDER_NAME)
    if os.path.isdir(builds) and not os.environ.get("ELASTISIM_PURE_PYTHON"):
        folder = os.path.join(builds, build_name())
        if os.path.isdir(folder):
            sys.meta_path.insert(0, _Finder(folder))


def is_in_use() -> bool:
    return any(isinstance(finder, _Finder) for finder in sys.meta_path)


if __name__ == "__main__":
    print(build_name())
