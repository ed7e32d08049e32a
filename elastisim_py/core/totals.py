"""The counters of a run."""

from __future__ import annotations

from typing import final


@final
class Totals:
    """They are always up to date, so that a run that fails has them too.

    The two mappings count by reason: why tasks did not fold, and why folds were cut short.
    """

    def __init__(self) -> None:
        self.invocations = 0
        self.reconfigurations = 0
        self.jobs_run = 0  # that have started and ended
        self.timers = 0
        self.folded_task_runs = 0
        self.unfolded_task_runs: dict[str, int] = {}
        self.fold_breaks: dict[str, int] = {}

    def note_fold_break(self, reason: str) -> None:
        self.fold_breaks[reason] = self.fold_breaks.get(reason, 0) + 1
