"""`elastisim_py.sweep`: many runs, of which only the missing and the changed ones are simulated."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from elastisim_py.experiments.sweep.study import Study
from elastisim_py.project.request import FilePath

if TYPE_CHECKING:
    from elastisim_py.analysis.sweeps import Sweep

_log = logging.getLogger("elastisim_py")


def sweep(
    spec: FilePath | Mapping[str, Any],
    out: FilePath,
    *,
    workers: int | None = None,
    cluster: object = None,
) -> Sweep:
    """Runs what `spec` asks for and `out` does not hold yet, and returns the tables.

    `spec` is a file, or the mapping that would stand in one. `workers` is the number of local
    processes, by default one for each core. `cluster` is a Dask scheduler's address, a cluster or a
    client.

    Raises `InputError` if the spec is wrong or no run can be loaded. A failed run is only recorded.
    """
    study = Study(spec, out, _log.warning)
    with study.store.claim():
        result = study.run(workers, cluster)
    for note in [*result.notes, *result.failures]:
        _log.warning(note)
    return result
