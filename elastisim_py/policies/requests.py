"""What a policy asks for beside its decisions on jobs."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import final

from elastisim_py.core.commands import Command, WakeAt, WatchIo


@final
class Requests:
    """Collects a call's requests: for another call, for the PFS load, and to tell the user."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self.watches_io = False
        self._wake_time = math.inf
        self._notify = notify
        self._said: set[str] = set()

    def wake_at(self, time: float) -> None:
        """Asks for a call at that time, unless another comes first."""
        self._wake_time = min(self._wake_time, time)

    def notice(self, text: str) -> None:
        """Tells the user something, once."""
        if text not in self._said:
            self._said.add(text)
            self._notify(text)

    def add_to(self, commands: list[Command]) -> None:
        """Ends the call."""
        if self._wake_time < math.inf:
            commands.append(WakeAt(self._wake_time))
            self._wake_time = math.inf
        if self.watches_io:
            commands.append(WatchIo())
