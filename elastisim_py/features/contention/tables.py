"""The tables that a run writes with `log_link_loads`. docs/contention.md explains them."""

from elastisim_py.model.platform import Platform
from elastisim_py.model.settings import Settings
from elastisim_py.model.tables import Table

OTHER_JOBS = -1  # in the column `Job` of `link_loads`

LINK_USAGE = Table(
    "link_usage",
    {"Link": str, "Bandwidth": float, "Jobs": int, "Bytes": float}
    | {"Mean utilization": float, "Peak utilization": float},
)
LINK_LOADS = Table(
    "link_loads", {"Start": float, "End": float, "Link": str, "Job": int, "Utilization": float}
)
JOB_CONTENTION = Table(
    "job_contention", {"Job": int, "Lost to placement": float, "Lost to other jobs": float}
)
TABLES = (LINK_USAGE, LINK_LOADS, JOB_CONTENTION)


def tables_of_run(platform: Platform, settings: Settings) -> tuple[Table, ...]:
    return TABLES if settings.log_link_loads else ()
