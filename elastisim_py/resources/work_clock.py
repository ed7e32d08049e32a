"""The time of some ranks, which stands still while they are paused."""

from __future__ import annotations

from typing import final

from elastisim_py.core.kernel import Kernel


@final
class WorkClock:
    """Folds and durations are in this time. It is the kernel's, less all pauses so far."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.is_paused = False
        self._behind = 0.0
        self._paused_at = 0.0

    @property
    def now(self) -> float:
        return self._paused_at if self.is_paused else self.kernel.now - self._behind

    def at(self, time: float) -> float:
        """What it shows at a time of the kernel's present instant."""
        if self.is_paused:
            return self._paused_at + (time - self.kernel.now)
        return time - self._behind

    def kernel_time(self, time: float) -> float:
        """When it will show that time, or would have without the pauses since."""
        return time + self._behind

    def pause(self) -> None:
        self._paused_at, self.is_paused = self.now, True

    def resume(self) -> None:
        self._behind, self.is_paused = self.kernel.now - self._paused_at, False
