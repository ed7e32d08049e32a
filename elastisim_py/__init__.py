"""A batch-system simulator for rigid and malleable workloads."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from elastisim_py.model.errors import ElastisimError, InputError, SetupError, SimulationError
from elastisim_py.model.version import VERSION as __version__  # noqa: N811

if TYPE_CHECKING:
    from elastisim_py.analysis.results import Results, read_results
    from elastisim_py.experiments.simulate import simulate

__all__ = [
    "ElastisimError",
    "InputError",
    "Results",
    "SetupError",
    "SimulationError",
    "__version__",
    "read_results",
    "simulate",
]

# Imported on first use, so that the command line and schedulers start quickly.
_HOMES = {
    "Results": "analysis.results",
    "read_results": "analysis.results",
    "simulate": "experiments.simulate",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
