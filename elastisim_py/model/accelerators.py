"""Network accelerators."""

from elastisim_py.model.tasks import Task


class AcceleratorTask(Task, frozen=True, kw_only=True):
    pass
