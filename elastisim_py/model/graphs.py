"""Task graphs."""

from elastisim_py.model.tasks import Task


class GraphTask(Task, frozen=True, kw_only=True):
    pass
