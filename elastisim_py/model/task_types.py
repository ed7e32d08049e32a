"""The task types, by the names that they have in files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from elastisim_py.model import tasks
from elastisim_py.model.features import features

_BUILT_IN: dict[str, type[tasks.Task]] = {
    "cpu": tasks.Cpu,
    "gpu": tasks.Gpu,
    "pfs_read": tasks.PfsRead,
    "pfs_write": tasks.PfsWrite,
    "bb_read": tasks.BurstBufferRead,
    "bb_write": tasks.BurstBufferWrite,
    "idle": tasks.Idle,
    "busy_wait": tasks.BusyWait,
    "sequence": tasks.Sequence,
}


class _TaskTypes(Mapping[str, type[tasks.Task]]):
    """The built-in types and those of the features, which are imported when they are looked up."""

    def __init__(self) -> None:
        self._features = {name: feature for feature in features() for name in feature.task_types}

    def __getitem__(self, name: str) -> type[tasks.Task]:
        if name in _BUILT_IN:
            return _BUILT_IN[name]
        feature = self._features[name]
        task_type: type[tasks.Task] = feature.load(feature.task_types[name])
        return task_type

    def __iter__(self) -> Iterator[str]:
        return iter([*_BUILT_IN, *self._features])

    def __len__(self) -> int:
        return len(_BUILT_IN) + len(self._features)


TASK_TYPES = _TaskTypes()
