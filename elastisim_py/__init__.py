"""A batch-system simulator for rigid and malleable workloads."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from elastisim_py.compiled import use_compiled_modules as _use_compiled_modules
from elastisim_py.model.errors import ElastisimError, InputError, SetupError, SimulationError
from elastisim_py.model.version import VERSION as __version__  # noqa: N811

if TYPE_CHECKING:
    from elastisim_py.analysis.figures import plot
    from elastisim_py.analysis.results import Results, read_results
    from elastisim_py.analysis.sweeps import Sweep, read_sweep
    from elastisim_py.experiments.simulate import simulate
    from elastisim_py.experiments.sweep import sweep
    from elastisim_py.features.graphs.analysis.analysis import analyze_graph
    from elastisim_py.project.workloads import read_workload, write_project
    from elastisim_py.workloads.arrivals import cut_window, scale_load
    from elastisim_py.workloads.checkpoints import add_checkpoints
    from elastisim_py.workloads.elasticity import make_flexible
    from elastisim_py.workloads.shaping import shape_jobs
    from elastisim_py.workloads.workload import Workload

_use_compiled_modules()

__all__ = [
    "ElastisimError",
    "InputError",
    "Results",
    "SetupError",
    "SimulationError",
    "Sweep",
    "Workload",
    "__version__",
    "add_checkpoints",
    "analyze_graph",
    "cut_window",
    "make_flexible",
    "plot",
    "read_results",
    "read_sweep",
    "read_workload",
    "scale_load",
    "shape_jobs",
    "simulate",
    "sweep",
    "write_project",
]

# Imported on first use, so that the command line and schedulers start quickly.
_HOMES = {
    "analyze_graph": "features.graphs.analysis.analysis",
    "plot": "analysis.figures",
    "Results": "analysis.results",
    "read_results": "analysis.results",
    "simulate": "experiments.simulate",
    "Workload": "workloads.workload",
    "read_workload": "project.workloads",
    "write_project": "project.workloads",
    "cut_window": "workloads.arrivals",
    "scale_load": "workloads.arrivals",
    "add_checkpoints": "workloads.checkpoints",
    "make_flexible": "workloads.elasticity",
    "shape_jobs": "workloads.shaping",
    "sweep": "experiments.sweep",
    "Sweep": "analysis.sweeps",
    "read_sweep": "analysis.sweeps",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
